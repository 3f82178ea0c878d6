"""Reads the state of a sheet that calamine omits: hidden rows and columns, and formulas without a saved value."""

import io
import re
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

from xlsxwriter.utility import xl_cell_to_rowcol

from eqgen.data.readers.cell_formats import iter_ods_hidden_indices, open_xls_workbook
from eqgen.data.readers.grid import MAX_COLUMNS, CellIndex

_HIDDEN_ELEMENT = re.compile(rb'<(?:\w+:)?(row|col) ([^<>]*\bhidden="(?:1|true)"[^<>]*)>')
_ATTRIBUTE = re.compile(rb'(\w+)="([^"]*)"')
_FORMULA_CELL = re.compile(rb'<c r="([A-Z]{1,3}\d{1,9})"([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


class SheetState(NamedTuple):
    """0-based indices into a grid."""

    hidden_rows: list[int]
    hidden_columns: list[int]
    unsaved_formulas: list[CellIndex]


def read_sheet_state(content: bytes, sheet_name: str, row_count: int) -> SheetState:
    """Return the state of the first `row_count` rows of a sheet in the workbook `content`."""
    if not is_zipfile(io.BytesIO(content)):
        with suppress(Exception):  # xlrd rejects some files that calamine reads, and has no common exception type.
            sheet = open_xls_workbook(content).sheet_by_name(sheet_name)
            rows, columns = (
                [i for i, v in info.items() if v.hidden] for info in (sheet.rowinfo_map, sheet.colinfo_map)
            )
            return SheetState(rows, columns, [])
    elif "content.xml" in (archive := ZipFile(io.BytesIO(content))).namelist():
        xml = archive.read("content.xml")
        limits = (("row", row_count), ("column", MAX_COLUMNS))
        rows, columns = (list(iter_ods_hidden_indices(xml, sheet_name, axis, limit)) for axis, limit in limits)
        return SheetState(rows, columns, [])
    else:
        with suppress(KeyError, StopIteration):  # A binary workbook, or one whose parts have other names.
            return _read_xlsx_state(archive, sheet_name)
    return SheetState([], [], [])


def _read_xlsx_state(archive: ZipFile, sheet_name: str) -> SheetState:
    """Scan the sheet's XML: openpyxl reports hidden rows only after loading every cell of the workbook."""
    workbook = fromstring(archive.read("xl/workbook.xml"))
    targets = {
        link.get("Id"): link.get("Target", "") for link in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    sheet = next(sheet for sheet in workbook.iterfind(".//{*}sheet") if sheet.get("name") == sheet_name)
    target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

    state = SheetState([], [], [])
    for tag, text in _HIDDEN_ELEMENT.findall(xml) if b"hidden=" in xml else ():
        numbers = {key: int(value) for key, value in _ATTRIBUTE.findall(text) if value.isdigit()}
        if tag == b"col":
            state.hidden_columns.extend(range(numbers.get(b"min", 1) - 1, min(numbers.get(b"max", 0), MAX_COLUMNS)))
        elif b"r" in numbers:
            state.hidden_rows.append(numbers[b"r"] - 1)
    formulas = _FORMULA_CELL.findall(xml) if b"<f" in xml else []
    # Some libraries save 0 for every formula, and ask Excel to calculate them on opening.
    has_placeholders = workbook.find("{*}calcPr[@fullCalcOnLoad]") is not None and all(f[2] == b"0" for f in formulas)
    for address, attributes, value in formulas:
        if has_placeholders or not (value or b't="str"' in attributes):
            state.unsaved_formulas.append(xl_cell_to_rowcol(address.decode()))
    return state
