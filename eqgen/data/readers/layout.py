"""Locates the table in a grid: its header rows and its columns. Joins a multi-row header into one per column."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise, takewhile

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message, filter_messages
from eqgen.core.options import format_option
from eqgen.data.cells import CellKind
from eqgen.data.headers import split_header
from eqgen.data.readers.grid import Grid
from eqgen.data.symbols import MAX_SYMBOL_LENGTH, find_symbol, is_symbol
from eqgen.units import read_unit

_HEADER_SEARCH_DATA_ROWS = 8  # The search for the main header row stops at this many data rows.
_MAX_HEADER_SEARCH_ROWS = 50
_MAX_HEADER_LEVELS = 2  # Above the main header row, and again below it.
_MAX_LABEL_LENGTH = 50  # A longer text is a description, whatever symbols it mentions.
_MIN_NUMBERING_LENGTH = 5  # A shorter row of 1, 2, 3, ... may be data.


@dataclass(frozen=True, eq=False)
class Layout:
    """Indices into a grid. Rows are classified by their cells in `numeric_columns`."""

    header_rows: tuple[int, ...]
    first_data_row: int
    columns: IntArray
    numeric_columns: IntArray
    notes: tuple[Message, ...]


def find_layout(grid: Grid, header_row: int | None) -> Layout:
    """Return the layout of a table of tests. `header_row` is as in `ReadOptions`."""
    if CellKind.NUMBER not in grid.kinds:
        problem = "holds no numbers. Check that it is the right file and that the tests are in it, one to a row."
        causes = filter_messages(grid.notes, "data.unsaved_formulas")
        raise InputError("\n".join([f"{grid.origin} {problem if grid.kinds.any() else 'is empty.'}", *causes]))
    numeric_columns = find_numeric_columns(grid)
    return build_layout(grid, _find_header_rows(grid, numeric_columns, header_row), numeric_columns, header_row)


def build_layout(grid: Grid, header_rows: tuple[int, ...], numeric_columns: IntArray, header_row: int | None) -> Layout:
    """Return the layout under `header_rows`. The option `header_row` only suppresses the note on missing headers."""
    start = header_rows[-1] + 1 if header_rows else 0
    columns, notes = _find_columns(grid, header_rows, start)
    if not header_rows and header_row is None:
        notes.insert(0, Message("data.no_headers"))
    if header_rows and len(skipped := np.flatnonzero(grid.kinds[: header_rows[0]].any(axis=1))):
        notes.insert(0, Message("data.rows_above_headers", rows=skipped + grid.first_row))
    if len(header_rows) > 1:
        notes.append(Message("data.header_rows_joined", rows=np.array(header_rows) + grid.first_row))
    return Layout(header_rows, start, columns, np.intersect1d(numeric_columns, columns), tuple(notes))


def find_numeric_columns(grid: Grid) -> IntArray:
    """Return the non-empty columns with at least half as many numbers as the column that has most."""
    counts = (grid.kinds == CellKind.NUMBER).sum(axis=0)
    return np.flatnonzero(2 * counts >= counts.max() if counts.any() else grid.kinds.any(axis=0))


def list_header_candidates(grid: Grid, numeric_columns: IntArray, header_row: int | None) -> list[tuple[int, ...]]:
    """Return the header rows that a table of tests would have, then an alternative around each text row up to there."""
    default = _find_header_rows(grid, numeric_columns, header_row)
    if header_row is not None or grid.first_row == 0:
        return [default]
    top_rows = grid.kinds[: min(default[-1] + 1 if default else len(grid.cells), _MAX_HEADER_SEARCH_ROWS)]
    text_rows = np.flatnonzero((top_rows[:, numeric_columns] == CellKind.TEXT).any(axis=1)).tolist()
    return list(dict.fromkeys([default, *(_expand_header(grid, numeric_columns, row) for row in text_rows), ()]))


def mask_numeric_rows(grid: Grid, columns: IntArray) -> BoolArray:
    """Return the mask of rows with a number in more than half of `columns`."""
    return 2 * (grid.kinds[:, columns] == CellKind.NUMBER).sum(axis=1) > len(columns)


def mask_text_rows(grid: Grid, columns: IntArray, rows: int | slice = slice(None)) -> BoolArray:
    """Return which of `rows` have text and no number in `columns`."""
    kinds = grid.kinds[rows, columns]
    return (kinds == CellKind.TEXT).any(axis=-1) & ~(kinds == CellKind.NUMBER).any(axis=-1)


def is_column_numbering(texts: list[str]) -> bool:
    """Return whether the row `texts` only numbers the columns: (1), (2), (3), or pandas' 0, 1, 2."""
    digits = [text.strip("()[]") for text in texts]
    if len(digits) < 3 or not all(text.isdecimal() and len(text) < 5 for text in digits):
        return False
    return int(digits[0]) <= 4 and all(right == left + 1 for left, right in pairwise(map(int, digits)))


def is_unit_row(texts: list[str]) -> bool:
    """Return whether two thirds of `texts` are units. Letters such as d, h and V alone are more often symbols."""
    filled = [text for text in texts if text]
    units = [text for text in filled if _is_bracketed(text) or read_unit(text).is_known]
    has_unambiguous_unit = any(not text.isdecimal() and (len(text) > 1 or text in "%°ms") for text in units)
    return has_unambiguous_unit and 3 * len(units) >= 2 * len(filled)


def join_header_rows(
    grid: Grid, header_rows: tuple[int, ...], columns: IntArray, numeric_columns: IntArray, header_row: int | None
) -> list[str]:
    """Return one header for each of `columns`, from rows of groups, symbols, descriptions and units.

    If the option `header_row` is set, the first row wins in every column that it names uniquely.
    """
    is_numeric = np.isin(columns, numeric_columns).tolist()
    rows = [grid.get_texts(row, columns) for row in header_rows]
    rows = [row for row in rows if not is_column_numbering(list(compress(row, is_numeric)))] or [[""] * len(columns)]
    if len(header_rows) == 1:
        return rows[0]
    units = [""] * len(columns)
    if len(rows) > 1 and (unit_rows := [row for row in rows if is_unit_row(list(compress(row, is_numeric)))]):
        rows = [row for row in rows if row is not unit_rows[-1]]
        for position, text in enumerate(unit_rows[-1]):
            unit = read_unit(text[1:-1] if _is_bracketed(text) else text).label
            if not any(row[position] for row in rows) and not read_unit(unit).is_known:
                rows[-1][position] = text
            elif text != rows[-1][position] and text.lower().strip(":") not in ("unit", "units"):
                units[position] = unit
    levels = [_fill_group_headings(upper, rows[-1]) for upper in rows[:-1]] + rows[-1:]
    counts = [Counter(level) for level in levels]
    order = sorted(range(len(levels)), key=lambda index: (_score_header_row(levels[index]), index), reverse=True)
    symbol_levels = [index for index in order if _is_symbol_row(levels[index])]
    if header_row:
        order, symbol_levels = sorted(order, key=bool), []
    return [
        _select_header([level[i] for level in levels], counts, order, symbol_levels, unit)
        for i, unit in enumerate(units)
    ]


def _is_symbol_row(texts: list[str]) -> bool:
    labels = [split_header(text).label for text in texts if text]
    return 2 * sum(map(is_symbol, labels)) > len(labels)


def _is_bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in ("()", "[]")


def _fill_group_headings(upper: list[str], lowest: list[str]) -> list[str]:
    """Forward-fill the headings `upper` over the columns that `lowest` names, unless merged cells did so already."""
    if any(left and left == right for left, right in pairwise(upper)):
        return upper
    pairs = zip(upper, lowest, strict=True)
    filled = accumulate(pairs, lambda last, pair: pair if pair[0] or not (pair[1] and last[1]) else (last[0], pair[1]))
    return [heading for heading, _ in filled]


def _score_header_row(texts: list[str]) -> tuple[bool, int, int, int]:
    """Prefer a row that names most columns uniquely, and then one with more symbols, more units and less text."""
    headers = [split_header(text) for text, count in Counter(texts).items() if count == 1 and text]
    labels = [header.label for header in headers if header.label]
    symbol_count = sum(
        _gives_symbol(label) + (" " not in label and len(label) <= MAX_SYMBOL_LENGTH) for label in labels
    )
    unit_count = sum(bool(header.unit) for header in headers)
    return 4 * len(labels) >= 3 * len(texts), symbol_count + unit_count, unit_count, -sum(map(len, labels))


def _gives_symbol(label: str) -> bool:
    return is_symbol(label) or (len(label) <= _MAX_LABEL_LENGTH and find_symbol(label) is not None)


def _select_header(
    texts: list[str], counts: list[Counter[str]], order: list[int], symbol_levels: list[int], unit: str
) -> str:
    """Return, with its unit, the first of `texts` in `order` that is unique in its row, or else all of them joined.

    A text in one of `symbol_levels` replaces one that gives no symbol.
    """
    labels = [split_header(text).label for text in texts]
    unique = [index for index in order if labels[index] and counts[index][texts[index]] == 1]
    if unique and not _gives_symbol(labels[unique[0]]):
        unique.sort(key=lambda index: index not in symbol_levels)
    header = texts[unique[0]] if unique else " ".join(dict.fromkeys(filter(None, labels)))
    unit = unit or next(filter(None, (split_header(text).unit for text in reversed(texts))), "")
    return f"{header} [{unit}]".strip() if unit and not split_header(header).unit else header


def _find_header_rows(grid: Grid, numeric_columns: IntArray, header_row: int | None) -> tuple[int, ...]:
    if grid.first_row == 0:  # A DataFrame's column labels.
        return (0, *_find_levels_below(grid, numeric_columns, 0))
    if header_row is None:
        main_row = _find_main_header_row(grid, numeric_columns)
        return () if main_row is None else _expand_header(grid, numeric_columns, main_row)
    if header_row >= len(grid.cells):
        raise InputError(f"{grid.origin} has nothing below row {header_row}. Check {format_option('header_row')}.")
    return (header_row - 1, *_find_levels_below(grid, numeric_columns, header_row - 1)) if header_row else ()


def _find_main_header_row(grid: Grid, numeric_columns: IntArray) -> int | None:
    """Among the top rows with text in half of `numeric_columns`, return the one with the most distinct texts."""
    data_rows = np.flatnonzero(mask_numeric_rows(grid, numeric_columns))
    end = data_rows[:_HEADER_SEARCH_DATA_ROWS][-1] if len(data_rows) else len(grid.cells)
    is_text = grid.kinds[:end] == CellKind.TEXT
    candidates = np.flatnonzero(2 * is_text[:, numeric_columns].sum(axis=1) >= len(numeric_columns))
    if not len(candidates):
        is_numbered = grid.get_texts(0, numeric_columns) == list(map(str, numeric_columns))  # As pandas writes it.
        return 0 if is_numbered and len(numeric_columns) > 2 else None
    texts = {int(row): frozenset(grid.cells[row, is_text[row]]) for row in candidates}
    best_row = max(texts, key=lambda row: (len(texts[row]), -np.searchsorted(data_rows, row), row))
    return next(row for row in texts if texts[row] == texts[best_row])


def _expand_header(grid: Grid, numeric_columns: IntArray, main_row: int) -> tuple[int, ...]:
    """Return `main_row` with the adjacent header rows above and below it."""
    first_column = np.flatnonzero(grid.kinds[main_row])[0]

    def is_level(row: int) -> bool:
        filled_columns = np.flatnonzero(grid.kinds[row])
        texts = grid.get_texts(row, filled_columns)
        is_title = len(set(texts)) == 1 and filled_columns[0] <= first_column
        is_comment = any(text.endswith(":") or text.startswith("# ") for text in texts)
        return bool(mask_text_rows(grid, numeric_columns, row)) and not is_title and not is_comment

    levels_above = takewhile(is_level, reversed(range(main_row)[-_MAX_HEADER_LEVELS:]))
    return (*sorted(levels_above), main_row, *_find_levels_below(grid, numeric_columns, main_row))


def _find_levels_below(grid: Grid, numeric_columns: IntArray, main_row: int) -> list[int]:
    def is_level(row: int) -> bool:
        texts = grid.get_texts(row, numeric_columns)
        numbers = set(compress(texts, grid.kinds[row, numeric_columns] == CellKind.NUMBER))
        if is_column_numbering(texts):
            return not numbers or len(texts) >= _MIN_NUMBERING_LENGTH
        if is_unit_row(texts) and numbers <= {"1"}:
            return True
        if row > main_row + _MAX_HEADER_LEVELS or not mask_text_rows(grid, numeric_columns, row):
            return False
        distinct_texts = set(grid.cells[row, grid.kinds[row] == CellKind.TEXT])
        return len(distinct_texts) > 1 and texts != grid.get_texts(main_row, numeric_columns)

    filled_rows = main_row + 1 + np.flatnonzero(grid.kinds[main_row + 1 :].any(axis=1))
    return list(takewhile(is_level, filled_rows[: _MAX_HEADER_LEVELS + 1].tolist()))


def _find_columns(grid: Grid, header_rows: tuple[int, ...], start: int) -> tuple[IntArray, list[Message]]:
    """Split the columns into blocks at each missing header, and drop the blocks much shorter than the main one."""
    body = grid.kinds[start:]
    columns = np.flatnonzero(body.any(axis=0) | grid.kinds[list(header_rows[-1:])].any(axis=0))
    if not len(columns):
        raise InputError(f"{grid.origin} has no tests below its headers. Check {format_option('header_row')}.")
    lacks_header = ~grid.kinds[list(header_rows)][:, columns[1:]].any(axis=0) & bool(header_rows)
    blocks = np.split(columns, np.flatnonzero((np.diff(columns) > 1) | lacks_header) + 1)
    main_block = max(blocks, key=lambda block: (body[:, block] == CellKind.NUMBER).sum())
    data_rows = np.flatnonzero((body[:, main_block] == CellKind.NUMBER).any(axis=1))
    notes = []
    for block in (block for block in blocks if block is not main_block):
        length = np.flatnonzero(body[:, block][data_rows].any(axis=1)).max(initial=-1) + 1
        if length < (0.9 if CellKind.NUMBER in body[:, block] else 0.5) * len(data_rows):
            letters = list(dict.fromkeys(map(xl_col_to_name, block[[0, -1]])))
            notes.append(Message("data.side_table", count=len(block), columns=letters))
            columns = np.setdiff1d(columns, block)
    return columns, notes
