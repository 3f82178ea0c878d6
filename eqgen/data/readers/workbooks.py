"""Reads one sheet of an Excel or OpenDocument workbook into a grid."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import CellKind, Cells, Origin
from eqgen.data.readers.cell_formats import iter_ods_merged_ranges, read_percent_cells
from eqgen.data.readers.grid import Grid, check_byte_count, check_shape, create_size_error
from eqgen.data.readers.sheet_state import SheetState, read_sheet_state

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MIN_TABLE_ROW_COUNT = 10
_CHUNK_BYTE_COUNT = 1 << 22
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*><[vfi]')


def read_workbook(content: bytes, origin: Origin, sheet: str | None) -> Grid:
    """Read `sheet`, a name or a 1-based number, or if it is None the one visible sheet that holds a table."""
    try:
        if content.startswith(ZIP_SIGNATURE):
            _check_size(zipfile.ZipFile(io.BytesIO(content)), origin)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None:
            return _read_sheet(book, content, Origin(origin.name, _resolve_sheet_name(sheet, book.sheet_names, origin)))
        worksheets = [entry for entry in book.sheets_metadata if entry.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [entry.name for entry in worksheets if entry.visible == calamine.SheetVisibleEnum.Visible]
        return _select_sheet([_read_sheet(book, content, Origin(origin.name, name)) for name in names], origin)
    except calamine.PasswordError:
        raise InputError(f"{origin} is protected by a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ParseError) as exc:
        if "limit exceeded" in str(exc):
            raise create_size_error(origin) from None
        raise InputError(f"{origin} is damaged or is not a workbook ({exc}). Open it and save it again.") from None


def list_sheet_names(path: Path) -> list[str]:
    """Return the sheets of the file at `path`, or [] if it is not a workbook that `read_workbook` can open."""
    with suppress(InputError, calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_byte_count(Origin(path.name), sum(member.file_size for member in archive.infolist()))
        return calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())).sheet_names
    return []


def normalize_cell(cell: Any) -> str | float:
    """Convert dates, times and booleans to text, because they are not measurements."""
    return cell if type(cell) in (str, float, int) else str(cell)


def _check_size(archive: zipfile.ZipFile, origin: Origin) -> None:
    """calamine allocates every cell up to the last filled one, so one distant value can cost gigabytes."""
    check_byte_count(origin, sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            row_count = column_count = 0
            with archive.open(name) as member:
                while chunk := member.read(_CHUNK_BYTE_COUNT):
                    if cells := _FILLED_CELL.findall(chunk):
                        row_count = max(row_count, int(cells[-1][1]))
                        last = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
                        column_count = max(column_count, xl_cell_to_rowcol(f"{last.decode()}1")[1] + 1)
                        check_shape(origin, row_count, column_count)


def _resolve_sheet_name(sheet: str, names: list[str], origin: Origin) -> str:
    for name in names:
        if name.strip().casefold() == sheet.strip().casefold():
            return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f'{origin} has no sheet "{sheet}". Its sheets are {format_list(names, quoted=True)}.')


def _select_sheet(grids: list[Grid], origin: Origin) -> Grid:
    """Return the grid with the most rows of two or more numbers. Raise InputError if several hold a table."""
    sizes = {grid: int(((grid.kinds == CellKind.NUMBER).sum(axis=1) >= 2).sum()) for grid in grids if grid.cells.size}
    option = format_option("sheet")
    if not sizes:
        raise InputError(f"{origin} is empty. If the tests are on a hidden sheet, name it with {option}.")
    if len(tables := [grid for grid, size in sizes.items() if size >= _MIN_TABLE_ROW_COUNT]) > 1:
        sheets = format_list([f'"{grid.origin.sheet}" ({sizes[grid]:,} rows)' for grid in tables])
        raise InputError(f"{origin} has tables on the sheets {sheets}. Choose one with {option}.")
    selected = max(sizes, key=lambda grid: sizes[grid])
    if other_sheets := [grid.origin.sheet for grid in sizes if grid is not selected]:
        note = Message("data.sheet_selected", sheet=selected.origin.sheet, other_sheets=other_sheets)
        return replace(selected, notes=(note, *selected.notes))
    return selected


def _read_sheet(book: calamine.CalamineWorkbook, content: bytes, origin: Origin) -> Grid:
    try:
        sheet = book.get_sheet_by_name(str(origin.sheet), load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet = book.get_sheet_by_name(str(origin.sheet), load_merged_cells=False)
        merges = list(iter_ods_merged_ranges(content, str(origin.sheet)))
    last_row, last_column = sheet.end or (-1, -1)
    check_shape(origin, last_row + 1, last_column + 1)
    rows = [[normalize_cell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    cells = np.array(rows, dtype=object).reshape(len(rows), len(rows[0]) if rows else 0)
    notes = _apply_sheet_state(cells, read_sheet_state(content, str(origin.sheet), len(cells)))
    for (top, left), (bottom, right) in merges:
        # A merged value is copied to every row that it spans, but only text (a heading) to every column.
        if (span := cells[top : bottom + 1, left : right + 1]).size:
            span[:, : None if isinstance(span[0, 0], str) else 1] = span[0, 0]
    if columns := sorted({left for (top, left), (bottom, _) in merges if bottom > top}):
        notes += (Message("data.merged_cells", columns=list(map(xl_col_to_name, columns))),)
    return Grid(origin, cells, find_percent_cells=cache(partial(read_percent_cells, content, origin)), notes=notes)


def _apply_sheet_state(cells: Cells, state: SheetState) -> tuple[Message, ...]:
    """Clear the formulas without a saved value from `cells`. Return notes on them, and on hidden filled cells."""
    notes = []
    if state.unsaved_formulas:
        rows, columns = np.array(state.unsaved_formulas).T
        is_in_grid = (rows < cells.shape[0]) & (columns < cells.shape[1])
        cells[rows[is_in_grid], columns[is_in_grid]] = ""
        letters = list(map(xl_col_to_name, np.unique(columns).tolist()))
        notes.append(Message("data.unsaved_formulas", count=len(rows), columns=letters, rows=np.unique(rows) + 1))
    if hidden := sorted(row for row in state.hidden_rows if row < len(cells) and (cells[row] != "").any()):
        notes.append(Message("data.hidden_rows", count=len(hidden), rows=np.array(hidden) + 1))
    if hidden := sorted(i for i in state.hidden_columns if i < cells.shape[1] and (cells[:, i] != "").any()):
        notes.append(Message("data.hidden_columns", count=len(hidden), columns=list(map(xl_col_to_name, hidden))))
    return tuple(notes)
