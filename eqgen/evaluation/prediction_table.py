"""Joins the result columns of a prediction to the table of cases, as a DataFrame or with its cells verbatim."""

from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.data import Column
from eqgen.data.cells import CellKind, Cells
from eqgen.data.headers import format_header, split_header
from eqgen.data.readers.case_table import CaseTable

if TYPE_CHECKING:
    import pandas as pd

type NamedColumn = tuple[Any, Any]
"""A header and its values."""

_MAX_EXACT_INTEGER = 1e15


def build_result_frame(cases: CaseTable | None, results: list[NamedColumn], target_name: str) -> pd.DataFrame:
    """Return `cases` and then `results`, with quantities as numbers and labels as text."""
    import pandas as pd

    columns = [_convert_column(cases, column, target_name) for column in cases.table.columns] if cases else []
    frame = pd.concat([pd.Series(values, name=header) for header, values in columns + results], axis="columns")
    if cases and (original := cases.source.grid.original_frame) is not None and original.index.dtype.kind not in "iu":
        frame.index = original.index[cases.layout.rows - 1]  # An unnamed index of labels is in no column.
    return frame


def build_verbatim_table(cases: CaseTable | None, results: list[NamedColumn]) -> tuple[list[list[Any]], pd.DataFrame]:
    """Return the header rows and the body of `cases` and then `results`, with every cell of `cases` as typed."""
    import pandas as pd

    result_headers, result_columns = zip(*results, strict=True)
    header_rows: list[list[Any]] = [[]]
    columns = []
    if cases:
        variables, grid = cases.layout.variables, cases.source.grid
        positions = range(0 if grid.delimiter else min(variables), max(variables) + 1)  # With the empty ones between.
        columns = [pd.Series(_get_cells(cases, position), dtype=object) for position in positions]
        headers = [_get_cells(cases, position, headers=True) for position in positions]
        header_rows = [list(row) for row in zip(*headers, strict=True)]
        header_rows = header_rows or [[format_header(variables[p]) if p in variables else "" for p in positions]]
    for index, row in enumerate(header_rows):
        row += [""] * len(result_headers) if index else result_headers
    return header_rows, pd.concat([*columns, *map(pd.Series, result_columns)], axis="columns")


def _get_cells(cases: CaseTable, position: int, *, headers: bool = False) -> Cells:
    """Return the original cells at `position`, with 300 for the 300.0 that a workbook stores."""
    cells = cases.get_original_cells(position, headers=headers)
    if cases.source.grid.origin.sheet:
        cells[:] = [int(c) if isinstance(c, float) and c.is_integer() and abs(c) < 1e16 else c for c in cells]
    return cells


def _convert_column(cases: CaseTable, column: Column, target_name: str) -> NamedColumn:
    grid, is_input = cases.source.grid, column.position in cases.numeric_positions
    if grid.original_frame is not None:
        series = grid.original_frame.iloc[cases.layout.rows - 1, column.position].reset_index(drop=True)
        if not is_input or series.dtype.kind in "iuf":
            return series.name, series
        return series.name, _convert_numbers(column, _get_cells(cases, column.position))
    headers, cells = _get_cells(cases, column.position, headers=True), _get_cells(cases, column.position)
    header = str(headers[0]) if len(headers) == 1 and headers[0] != "" else format_header(column.variable)
    is_quantity = is_input or column.name == target_name or bool(split_header(column.variable.header).unit)
    if column.is_numeric and (is_quantity or _is_lossless(cases, column, cells)):
        return header, _convert_numbers(column, cells)
    return header, np.array(list(map(str, cells)), dtype=object)


def _is_lossless(cases: CaseTable, column: Column, cells: Cells) -> bool:
    """Return whether the numbers of `column` print as `cells`. Otherwise they may be labels, such as 007 or 1.10."""
    grid, is_number = cases.source.grid, ~np.isnan(column.values)
    if (column.texts != "").any() or (np.abs(column.values) >= _MAX_EXACT_INTEGER).any():
        return False
    if not grid.delimiter:  # A workbook's cells are typed, and only the format 000 marks a number as a label.
        stored_cells = grid.cells[cases.layout.rows[is_number], column.position]
        is_padded = any(isinstance(cell, str) and cell[0] == "0" and cell[1:2].isdigit() for cell in cells[is_number])
        return not is_padded and not any(isinstance(cell, str) for cell in stored_cells)
    if (grid.kinds[cases.layout.rows[~is_number], column.position] == CellKind.NUMBER).any():  # The label -999.
        return False
    texts = [str(cell).strip() for cell in cells[is_number]]
    printed = [repr(value).replace(".", cases.dialect.decimal) for value in column.values[is_number].tolist()]
    return texts == printed or texts == [text.removesuffix(f"{cases.dialect.decimal}0") for text in printed]


def _convert_numbers(column: Column, cells: Cells) -> Any:
    """Return the values of `column`, as nullable integers if all are whole. An invalid cell keeps its text."""
    import pandas as pd

    if (is_text := column.texts != "").any():
        return np.where(is_text, cells, column.values)
    filled = column.values[~np.isnan(column.values)]
    is_whole = (np.abs(filled) < _MAX_EXACT_INTEGER).all() and (filled == np.round(filled)).all()
    return pd.array(column.values, dtype="Int64") if is_whole else column.values
