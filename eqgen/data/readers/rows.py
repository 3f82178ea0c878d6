"""Separates data rows from the other rows below the headers: empty rows, notes, repeated headers and totals."""

import re

import numpy as np

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import CellKind
from eqgen.data.readers.grid import Grid
from eqgen.data.readers.layout import Layout, mask_numeric_rows

_SUMMARY_LABEL = re.compile(
    r"\s*(?:(?:grand|sub|overall|column)[ -]?)?"
    r"(?:totals?|sum(?:me|a)?|mean|average|avg|ave|median|min(?:imum)?|max(?:imum)?|count|range|variance"
    r"|st(?:an)?d(?:ard)?[. ]*(?:dev(?:iation)?)?|s\.?d|c\.?o?\.?v|coefficient of variation"
    r"|gesamt|mittel(?:wert)?|moyenne|m[eé]dia|promedio|totale|合计|总计|平均值?|最[大小]值)"
    r"(?: values?)?[.:= ]*(?:\(.{0,20}\))?\s*",
    re.IGNORECASE,
)
_SUMMARY_RELATIVE_TOLERANCE = 0.005  # A total or a mean may have been rounded.


def find_data_rows(grid: Grid, layout: Layout) -> tuple[IntArray, list[str]]:
    """Return the indices of the data rows, and a note on each kind of row that was dropped."""
    kinds = grid.kinds[:, layout.columns]
    is_empty = ~kinds.any(axis=1)
    is_data = np.arange(len(kinds)) >= layout.first_data_row
    is_data[np.flatnonzero(~is_empty)[-1] + 1 :] = False
    is_text = 2 * (grid.kinds[:, layout.numeric_columns] == CellKind.TEXT).sum(axis=1) >= len(layout.numeric_columns)
    is_numeric = mask_numeric_rows(grid, layout.numeric_columns)

    notes = drop_empty_and_header_rows(grid, layout, is_data, is_empty, is_text)
    is_second_table = _mask_second_table(grid, layout, is_data & is_text, is_data & is_numeric, is_empty)
    if len(dropped := _drop_rows(grid, is_data, is_second_table)):
        notes.append(Message("data.second_table", rows=dropped))
    if len(dropped := _drop_rows(grid, is_data, ~(kinds == CellKind.NUMBER).any(axis=1))):
        notes.append(Message("data.rows_without_numbers", rows=dropped))
    if len(dropped := _drop_rows(grid, is_data, _mask_footer(is_data & is_numeric, is_empty))):
        notes.append(Message("data.footer_rows", rows=dropped))
    if len(dropped := _drop_rows(grid, is_data, _mask_summary_rows(grid, layout, is_data))):
        notes.append(Message("data.summary_rows", rows=dropped))
    if not len(rows := np.flatnonzero(is_data)):
        raise InputError(f"{grid.origin} has no tests below its headers. Check {format_option('header_row')}.")

    long_rows, length_notes = check_row_lengths(grid, layout, rows)
    if long_rows:
        index, error = min(long_rows.items())
        raise InputError(f"{grid.origin}, row {rows[index] + 1} has {error}, or give every column a header.")
    return rows, notes + length_notes


def drop_empty_and_header_rows(
    grid: Grid, layout: Layout, is_data: BoolArray, is_empty: BoolArray, is_text: BoolArray
) -> list[str]:
    """Clear `is_data` in place for empty rows and for text rows that repeat a header row. Return notes on them."""
    notes: list[str] = []
    if len(dropped := _drop_rows(grid, is_data, is_empty)):
        notes.append(Message("data.empty_rows", rows=dropped))
    headers = [grid.get_texts(row, layout.numeric_columns) for row in layout.header_rows]
    is_header = np.zeros_like(is_data)
    for row in np.flatnonzero(is_data & is_text).tolist():
        is_header[row] = grid.get_texts(row, layout.numeric_columns) in headers
    if len(dropped := _drop_rows(grid, is_data, is_header)):
        notes.append(Message("data.repeated_headers", rows=dropped))
    return notes


def check_row_lengths(grid: Grid, layout: Layout, rows: IntArray) -> tuple[dict[int, str], list[str]]:
    """Return an error, by index into `rows`, for each row with too many fields, and a note on those with too few.

    An extra or a missing delimiter shifts every later value into the wrong column.
    """
    if grid.field_counts is None:
        return {}, []
    counts = grid.field_counts[rows]
    expected = grid.field_counts[list(layout.header_rows)].max() if layout.header_rows else int(np.median(counts))
    errors: dict[int, str] = {
        index: Message("data.long_row", count=counts[index], expected=expected, delimiter=grid.delimiter)
        for index in np.flatnonzero(grid.kinds[rows, expected:].any(axis=1)).tolist()
    }
    short_rows = rows[counts < min(expected, layout.columns[-1] + 1)]
    return errors, [Message("data.short_rows", rows=short_rows + 1)] if len(short_rows) else []


def _drop_rows(grid: Grid, is_data: BoolArray, mask: BoolArray) -> IntArray:
    """Clear `mask` from `is_data` in place, and return the numbers of the rows that this dropped."""
    rows = np.flatnonzero(is_data & mask)
    is_data[rows] = False
    return rows + grid.first_row


def _mask_second_table(
    grid: Grid, layout: Layout, is_text: BoolArray, is_numeric: BoolArray, is_empty: BoolArray
) -> BoolArray:
    """Return the mask of rows from a second header on, because their columns or units may differ from the first's."""
    numeric_rows = np.flatnonzero(is_numeric)
    for row in np.flatnonzero(is_text) if len(numeric_rows) else ():
        kinds = grid.kinds[row, layout.numeric_columns]
        texts = set(grid.cells[row, layout.numeric_columns[kinds == CellKind.TEXT]])
        if len(texts) < 2 or CellKind.NUMBER in kinds or not numeric_rows[0] < row < numeric_rows[-1]:
            continue
        rows_above = numeric_rows[numeric_rows < row]
        if is_empty[rows_above[-1] : row].any() and 2 * len(rows_above) > len(numeric_rows):
            return np.arange(len(is_text)) >= row
        raise InputError(
            f"{grid.origin}, row {row + grid.first_row} has new headers in the middle of the table. "
            "Give each table a sheet or a file of its own or, if the columns and units are the same, delete that row. "
            f"If the tests begin there, give {format_option('header_row')}."
        )
    return np.zeros_like(is_text)


def _mask_footer(is_numeric: BoolArray, is_empty: BoolArray) -> BoolArray:
    """Return the mask of rows after the last numeric row and an empty row. They may hold a number: "Tests:, 40"."""
    last_row = np.flatnonzero(is_numeric).max(initial=-1)
    return np.logical_or.accumulate(is_empty & (np.arange(len(is_empty)) > last_row)) & (last_row >= 0)


def _mask_summary_rows(grid: Grid, layout: Layout, is_data: BoolArray) -> BoolArray:
    """A label such as "average" can also be a category, so its row must end the table or match the rows above it."""
    rows, indices = np.nonzero((grid.kinds[:, layout.columns] == CellKind.TEXT) & is_data[:, None])
    columns = layout.columns[indices]
    texts = grid.cells[rows, columns]
    summary_texts = set(filter(_SUMMARY_LABEL.fullmatch, set(texts)))
    labels = {int(r): (int(c), text) for r, c, text in zip(rows, columns, texts, strict=True) if text in summary_texts}

    is_unlabelled = is_data.copy()
    is_unlabelled[list(labels)] = False
    last_row = np.flatnonzero(is_unlabelled).max(initial=-1)
    is_summary = np.zeros_like(is_data)
    categories = set()
    block_start = 0
    for row, label in labels.items():
        block = block_start + np.flatnonzero(is_unlabelled[block_start:row])
        is_evident = (row > last_row and label not in categories) or label[0] in layout.numeric_columns
        is_summary[row] = is_evident or is_summary[row - 1] or _is_aggregate_row(grid, layout, row, block)
        if not is_summary[row]:
            categories.add(label)
        block_start = row
    if last_row >= 0 and not labels:
        block = np.flatnonzero(is_unlabelled[:last_row])
        is_summary[last_row] = len(block) >= 10 and _is_aggregate_row(grid, layout, int(last_row), block)
    return is_summary


def _is_aggregate_row(grid: Grid, layout: Layout, row: int, block: IntArray) -> bool:
    """Return whether `row` is the sum or the mean of `block` in every varying column, and not only repeated values."""
    values, row_values = (grid.scan.values[rows][..., layout.numeric_columns] for rows in (block, row))
    is_varying = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    is_informative = is_varying & np.isfinite(row_values) & ~np.isinf(values).any(axis=0)
    values, row_values = values[:, is_informative], row_values[is_informative]
    if not is_informative.any() or (values == row_values).any(axis=0).all():
        return False
    with np.errstate(all="ignore"):
        aggregates = np.array([np.nansum(values, axis=0), np.nanmean(values, axis=0)])
        return bool(np.isclose(aggregates, row_values, rtol=_SUMMARY_RELATIVE_TOLERANCE, atol=0).any(axis=0).all())
