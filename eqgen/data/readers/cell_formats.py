"""Reads the cell formats that calamine omits: percentages, zero padding, and OpenDocument's merged cells."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile, is_zipfile

from eqgen.core.errors import InputError
from eqgen.data.cells import Origin
from eqgen.data.readers.grid import CellIndex

_PERCENT_STYLE = re.compile(rb'%|numFmtId="(9|10)"')
_PADDING_STYLE = re.compile(rb'formatCode="0[0.]+"|numFmtId="2"')  # The built-in format 2 is 0.00.
_PADDING_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def read_percent_cells(content: bytes, origin: Origin) -> set[CellIndex]:
    """Return the cells that the workbook `content` displays as percentages: it stores 1.5% as 0.015."""
    sheet_name = str(origin.sheet)
    try:
        if not is_zipfile(io.BytesIO(content)):
            return _read_xls_percent_cells(content, sheet_name)
        archive = ZipFile(io.BytesIO(content))
        if "content.xml" in archive.namelist():
            cells = _iter_ods_cells(archive.read("content.xml"), sheet_name)
            return {index for cell, indices in cells if cell.get(_ODS_VALUE_TYPE) == "percentage" for index in indices}
        if "xl/workbook.xml" in archive.namelist() and "xl/styles.xml" not in archive.namelist():
            return set()
        xlsx_cells = _iter_xlsx_cells(content, sheet_name, _PERCENT_STYLE)
        return {index for index, cell in xlsx_cells if cell.value and _is_percent_format(cell.number_format)}
    except Exception as error:  # These libraries have no common exception type for an unreadable file.
        problem = f"the cell formats cannot be read ({error}), so 0.015 could stand for 1.5%"
        raise InputError(f"{origin}: {problem}. Save it as .xlsx or CSV.") from None


def read_padded_numbers(content: bytes, sheet_name: str) -> dict[CellIndex, str]:
    """Return the displayed text of xlsx numbers such as 007 and 1.10, unless their format rounds the value."""
    texts = {}
    for index, cell in _iter_xlsx_cells(content, sheet_name, _PADDING_STYLE):
        if type(cell.value) in (int, float) and (match := _PADDING_FORMAT.fullmatch(cell.number_format)):
            text = f"{cell.value:0{len(match[0]) + (cell.value < 0)}.{len(match[2] or '')}f}"
            if float(text) == cell.value:
                texts[index] = text
    return texts


def iter_ods_merged_ranges(content: bytes, sheet_name: str) -> Iterator[tuple[CellIndex, CellIndex]]:
    """Yield the first and the last cell of each non-empty merged range in the OpenDocument workbook `content`."""
    xml = ZipFile(io.BytesIO(content)).read("content.xml")
    for cell, indices in _iter_ods_cells(xml, sheet_name) if b"-spanned" in xml else ():
        height, width = (int(cell.get(f"{_ODS_TABLE}number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
        if height * width > 1:
            yield from (((top, left), (top + height - 1, left + width - 1)) for top, left in indices)


def iter_ods_hidden_indices(xml: bytes, sheet_name: str, axis: str, limit: int) -> Iterator[int]:
    """Yield the indices below `limit` that are hidden or filtered out. `axis` is "row" or "column"."""
    for table in _iter_ods_tables(xml, sheet_name) if b":visibility=" in xml else ():
        for element, indices in _iter_ods_repeats(table.iter(f"{_ODS_TABLE}table-{axis}"), f"{axis}s"):
            if element.get(f"{_ODS_TABLE}visibility", "visible") != "visible":
                yield from range(indices.start, min(indices.stop, limit))


def open_xls_workbook(content: bytes) -> Any:
    from xlrd import open_workbook

    return open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())


def _is_percent_format(number_format: str) -> bool:
    """A quoted or escaped % is only a label, and does not multiply by 100."""
    return "%" in re.sub(r'"[^"]*"|[\\_].', "", number_format)


def _iter_xlsx_cells(content: bytes, sheet_name: str, style: re.Pattern[bytes]) -> Iterator[tuple[CellIndex, Any]]:
    """Yield the non-empty openpyxl cells. This second parse is slow, so it is skipped if no style matches `style`."""
    if not style.search(ZipFile(io.BytesIO(content)).read("xl/styles.xml")):
        return
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # They concern features that openpyxl would lose on saving.
        sheet = load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet_name]
        sheet.reset_dimensions()  # Some programs record them incorrectly.
        yield from (((c.row - 1, c.column - 1), c) for row in sheet.iter_rows() for c in row if c.value is not None)


def _read_xls_percent_cells(content: bytes, sheet_name: str) -> set[CellIndex]:
    book = open_xls_workbook(content)
    sheet = book.sheet_by_name(sheet_name)
    is_percent = [_is_percent_format(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
    indices = product(range(sheet.nrows), range(sheet.ncols))
    return {index for index in indices if is_percent[sheet.cell_xf_index(*index)]}


def _iter_ods_tables(xml: bytes, sheet_name: str) -> Iterator[Element]:
    tables = fromstring(xml).iter(f"{_ODS_TABLE}table")
    return (table for table in tables if table.get(f"{_ODS_TABLE}name") == sheet_name)


def _iter_ods_cells(xml: bytes, sheet_name: str) -> Iterator[tuple[Element, Iterator[CellIndex]]]:
    """Yield each non-empty cell element, with the indices over which it is repeated."""
    for table in _iter_ods_tables(xml, sheet_name):
        for row, rows in _iter_ods_repeats(table.iter(f"{_ODS_TABLE}table-row"), "rows"):
            for cell, columns in _iter_ods_repeats(row, "columns"):
                if cell.get(_ODS_VALUE_TYPE):
                    yield cell, product(rows, columns)


def _iter_ods_repeats(elements: Iterable[Element], axis: str) -> Iterator[tuple[Element, range]]:
    stop = 0
    for element in elements:
        start, stop = stop, stop + int(element.get(f"{_ODS_TABLE}number-{axis}-repeated", 1))
        yield element, range(start, stop)
