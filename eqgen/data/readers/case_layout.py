"""Finds the headers and the rows of a table of cases.

A row of tests is recognized by its numbers. A case may have none, so the header is identified by the names of the
equation's variables, and every non-empty row below it is a case.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import CellKind
from eqgen.data.headers import parse_headers
from eqgen.data.readers import layout as layouts
from eqgen.data.readers.case_source import CaseSource
from eqgen.data.readers.grid import Grid
from eqgen.data.readers.layout import Layout, is_column_numbering, is_unit_row, join_header_rows, mask_text_rows
from eqgen.data.readers.rows import check_row_lengths, drop_empty_and_header_rows
from eqgen.data.readers.table_reader import resolve_variables
from eqgen.expressions import Variable
from eqgen.units import read_unit

type VariablePredicate = Callable[[Variable], bool]


@dataclass(frozen=True, eq=False)
class CaseLayout:
    """Indices into a grid. `variables` is keyed by column, and `row_errors` by index into `rows`."""

    header_rows: tuple[int, ...]
    rows: IntArray
    variables: dict[int, Variable]
    row_errors: dict[int, str]
    notes: tuple[str, ...]


def find_case_layout(source: CaseSource, is_expected: VariablePredicate) -> CaseLayout:
    """Return the layout of `source`. `is_expected` returns whether the equation names a column's variable."""
    grid = source.grid
    if not grid.kinds.any():
        raise InputError(f"{grid.origin} is empty.")
    numeric_columns = layouts.find_numeric_columns(grid)
    header_rows = _select_header_rows(source, numeric_columns, is_expected)
    layout = layouts.build_layout(grid, header_rows, numeric_columns, source.read_options.header_row)
    rows, row_notes = _find_case_rows(source, layout)

    # A column that only a title fills is dropped. A side table is kept but named last, so it takes no input's name.
    is_filled = grid.kinds[layout.first_data_row :].any(axis=0) | grid.kinds[list(header_rows[-1:])].any(axis=0)
    columns = np.flatnonzero(is_filled | (grid.original_frame is not None))
    texts = join_header_rows(grid, header_rows, columns, numeric_columns, source.read_options.header_row)
    headers = dict(zip(columns.tolist(), texts, strict=True))
    order = [*layout.columns.tolist(), *np.setdiff1d(columns, layout.columns).tolist()]
    variables, unit_notes = resolve_variables([headers[column] for column in order], source.read_options, grid.origin)

    length_errors, length_notes = check_row_lengths(grid, layout, rows)
    row_errors = _find_second_table(grid, layout, rows, is_expected) | length_errors
    layout_notes = [note for note in layout.notes if note.code != "data.side_table"]
    notes = (*grid.notes, *layout_notes, *row_notes, *length_notes, *unit_notes)
    return CaseLayout(header_rows, rows, dict(sorted(zip(order, variables, strict=True))), row_errors, notes)


def _select_header_rows(
    source: CaseSource, numeric_columns: IntArray, is_expected: VariablePredicate
) -> tuple[int, ...]:
    """Return the fewest rows that name the most expected variables and state the most of their units."""
    grid, columns = source.grid, np.flatnonzero(source.grid.kinds.any(axis=0))

    @cache
    def score_header(header_rows: tuple[int, ...]) -> tuple[int, int]:
        with suppress(InputError):  # `rename` or `units` names a column that these rows lack.
            headers = join_header_rows(grid, header_rows, columns, numeric_columns, source.read_options.header_row)
            variables = list(filter(is_expected, resolve_variables(headers, source.read_options, grid.origin)[0]))
            return len(variables), sum(bool(variable.unit) for variable in variables)
        return 0, 0

    candidates = []
    for rows in layouts.list_header_candidates(grid, numeric_columns, source.read_options.header_row):
        # A first case of 1, 2, 3 does not number the columns, and N/A is not newtons per ampere.
        while len(rows) > 1 and CellKind.TEXT not in grid.kinds[rows[-1], numeric_columns]:
            rows = rows[:-1]
        candidates.append(rows)
    splits = [(rows[:length], rows[length:]) for rows in candidates for length in range(bool(rows), len(rows) + 1)]
    header_rows, lower_rows = max(splits, key=lambda split: score_header(split[0]))
    name_count, unit_count = score_header(header_rows)
    if not name_count:
        return candidates[0] if CellKind.NUMBER in grid.kinds else min(filter(None, candidates), default=())[:1]
    for index, row in reversed(list(enumerate(lower_rows))):
        texts = grid.get_texts(row, numeric_columns)
        # Bracketed text such as (tbc) parses as a unit, so it counts only if a unit is still missing.
        may_be_units = unit_count < name_count or any(map(_is_known_unit, texts))
        is_description = len(set(texts)) == len(texts) > 1 and all(re.search(r"[^\W\d_]{4}", text) for text in texts)
        if is_column_numbering(texts) or is_description or (may_be_units and is_unit_row(texts)):
            return header_rows + lower_rows[: index + 1]
    return header_rows


def _is_known_unit(text: str) -> bool:
    return read_unit(text.strip("()[]")).is_known


def _find_case_rows(source: CaseSource, layout: Layout) -> tuple[IntArray, list[str]]:
    """Return the rows below the headers, and notes. Only a DataFrame keeps empty rows and repeated headers."""
    grid, notes = source.grid, []
    is_case = np.arange(len(grid.cells)) >= layout.first_data_row
    is_case[list(source.excluded_rows)] = False
    if grid.first_row:
        is_empty = ~grid.kinds.any(axis=1)
        is_case[np.flatnonzero(~is_empty)[-1] + 1 :] = False
        notes = drop_empty_and_header_rows(
            grid, layout, is_case, is_empty, mask_text_rows(grid, layout.numeric_columns)
        )
    if not is_case.any():
        raise InputError(f"{grid.origin} has no cases below its headers. Check {format_option('header_row')}.")
    return np.flatnonzero(is_case), notes


def _find_second_table(grid: Grid, layout: Layout, rows: IntArray, is_expected: VariablePredicate) -> dict[int, str]:
    """Return an error for each row from a second header on, because its columns or units may differ."""

    @cache
    def count_expected(texts: tuple[str, ...]) -> int:
        return sum(map(is_expected, parse_headers(texts)))

    headers = [tuple(grid.get_texts(row, layout.numeric_columns)) for row in layout.header_rows]
    min_name_count = 2 if max(map(count_expected, headers), default=0) > 1 else 1
    for index in np.flatnonzero(mask_text_rows(grid, layout.numeric_columns)[rows]).tolist():
        row = rows[index]
        if (texts := tuple(grid.get_texts(row, layout.numeric_columns))) in headers:
            continue
        words = list(compress(texts, grid.kinds[row, layout.numeric_columns] == CellKind.TEXT))
        follows_empty_row = index > 0 and not grid.kinds[row - 1].any()
        is_header = follows_empty_row and len({word for word in words if word[0].isalpha()}) == len(texts) > 1
        is_units = len(words) > 1 and is_unit_row(words) and all(map(_is_known_unit, words))
        if is_header or is_units or count_expected(texts) >= min_name_count:
            error = Message("data.case_in_second_table", row=row + grid.first_row)
            return dict.fromkeys(range(index, len(rows)), error)
    return {}
