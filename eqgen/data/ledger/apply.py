"""Applies a ledger to a table in memory. The data file is never modified."""

import math
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_suggestions
from eqgen.core.messages import Message
from eqgen.data.cells import Cells, format_cell
from eqgen.data.column import Column, Role
from eqgen.data.ledger.entries import Alias, Correction, Ledger, RowSpans, format_entry_name, parse_row_span
from eqgen.data.roles import fill_group_labels
from eqgen.data.table import Table
from eqgen.expressions import compute_fingerprint


def apply_ledger(table: Table, ledger: Ledger, group: str | None) -> Table:
    """Apply the corrections, then the aliases, then the exclusions. `group` is as in `DatasetOptions`.

    Each exclusion must be given as rows, as `expand_exclusions` returns it.
    """
    assert not any(entry.study or entry.where or entry.repeats for entry in ledger.exclude)
    if not ledger:
        return table
    for index, correction in enumerate(ledger.correct):
        table = _apply_correction(table, correction, format_entry_name("correct", index))
    if group_column := find_group_column(table, group):
        table = _update_group_labels(table, group_column, ledger.alias)
    elif ledger.alias:
        raise InputError(f"The ledger has an alias, but {table.origin} has no study column. Name one as the group.")
    retained = np.ones(len(table), dtype=bool)
    for index, exclusion in enumerate(ledger.exclude):
        retained &= ~mask_rows(table, exclusion.rows, format_entry_name("exclude", index))
    if not retained.any():
        raise InputError(f"The ledger excludes every row of {table.origin}. Exclude fewer.")
    columns = tuple(replace(c, values=c.values[retained], texts=c.texts[retained]) for c in table.columns)
    return replace(table, columns=columns, row_numbers=table.row_numbers[retained], before_exclusions=table)


def find_group_column(table: Table, group: str | None) -> Column | None:
    """Return the column that the option `group` selects, or None if `table` has no such column."""
    if group is None:
        return next((column for column in table.columns if column.role is Role.GROUP), None)
    try:
        return None if group.lower() == "none" else table.get_column(group)
    except InputError:  # It is defined by a formula, or `build_dataset` will reject it.
        return None


def resolve_label(table: Table, column: Column, text: str, entry_name: str) -> str:
    """Return the group label that `text` denotes: the label itself, or a cell of `column` as it was typed."""
    text, labels = format_cell(text), fill_group_labels(column)[0]
    for spellings in (labels, column.labels):
        if (is_match := spellings == text).any():
            return str(labels[is_match.argmax()])
    hint = format_suggestions(text, labels) or "Spell it as the file does."
    raise InputError(f'{entry_name}: no study in {table.origin} is labelled "{text}". {hint}')


def mask_changed_rows(table: Table, ledger: Ledger) -> BoolArray:
    """Return the mask of rows that `ledger` excludes or corrects."""
    spans = [entry.rows for entry in ledger.exclude] + [entry.rows for entry in ledger.correct]
    return mask_rows(table, tuple(span for rows in spans for span in rows), "The ledger")


def mask_rows(table: Table, spans: RowSpans, entry_name: str) -> BoolArray:
    """Return the mask of `spans`. A span may include empty rows, but must begin and end on rows of `table`."""
    row_numbers, mask = table.row_numbers, np.zeros(len(table), dtype=bool)
    for span in filter(None, map(parse_row_span, spans)):
        indices = np.searchsorted(row_numbers, span).clip(max=len(table) - 1)
        if missing := [row for row, index in zip(span, indices, strict=True) if row_numbers[index] != row]:
            raise InputError(
                f"{entry_name} names row {missing[0]}, which holds no test in {table.origin}. "
                f"Use the file's own row numbers, from {row_numbers[0]} to {row_numbers[-1]}."
            )
        mask[indices[0] : indices[1] + 1] = True
    return mask


def clear_invalid_cells(table: Table, rows: BoolArray) -> Table:
    """Replace text and infinities in numeric columns with missing values in `rows`, which a ledger may correct."""
    if not rows.any():
        return table
    columns = (
        replace(c, values=np.where(rows & np.isinf(c.values), np.nan, c.values), texts=np.where(rows, "", c.texts))
        if c.is_numeric
        else c
        for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def compute_table_fingerprint(table: Table) -> str:
    """Return a digest of the cells and the row numbers, independent of the column names."""
    cells: dict[str, np.ndarray] = {}
    for index, column in enumerate(table.columns):  # These keys are hashed, and the digest is stored in equation.json.
        cells |= {f"{index} values": column.values, f"{index} words": column.texts}
    return compute_fingerprint(cells, table.row_numbers)


def _apply_correction(table: Table, correction: Correction, entry_name: str) -> Table:
    try:
        column = table.get_column(correction.column)
    except InputError as error:
        raise InputError(f"{entry_name}: {error}") from None
    rows = np.flatnonzero(mask_rows(table, correction.rows, entry_name))
    old, new = correction.old, correction.new
    values, texts = column.values.copy(), column.texts.copy()
    for row in rows:
        actual = texts[row] if np.isnan(values[row]) else format_cell(values[row])
        if actual != format_cell(old) and (isinstance(old, str) or not math.isclose(values[row], old, rel_tol=1e-9)):
            cell = table.origin.format_cell_address(table.row_numbers[row], column.position)
            raise InputError(
                f'{entry_name} expects "{format_cell(old)}" in {column.name}, but {cell} holds "{actual[:60]}". '
                "If the file has changed, check the row number; otherwise correct old."
            )
    if isinstance(new, str) and new.strip() and column.is_numeric:
        raise InputError(f'{entry_name} puts the text "{new:.60}" in {column.name}. Give a number, without quotes.')
    values[rows], texts[rows] = (np.nan, format_cell(new)) if isinstance(new, str) else (new, "")
    return _replace_column(table, replace(column, values=values, texts=texts))


def _update_group_labels(table: Table, column: Column, aliases: tuple[Alias, ...]) -> Table:
    """Store a label in every row, because excluding a group's first row could otherwise remove its only label."""
    import pandas as pd

    labels, filling = fill_group_labels(column)
    labels = _apply_aliases(table, column, labels, aliases)
    values = pd.to_numeric(labels, errors="coerce") if column.is_numeric else np.full(len(table), np.nan)
    column = replace(column, values=values.astype(float), texts=np.where(np.isnan(values), labels, ""))
    notes = [Message("data.group_labels_filled", column=column.title, filling=filling)] if filling else []
    return replace(_replace_column(table, column), notes=(*table.notes, *notes))


def _apply_aliases(table: Table, column: Column, labels: Cells, aliases: tuple[Alias, ...]) -> Cells:
    """Merge groups by union-find on the file's labels, so that A as B and B as C give one group in either order."""
    new_labels = labels.copy()
    parents: dict[str, str] = {}

    def find_root(label: str) -> str:
        return find_root(parents[label]) if label in parents else label

    for index, alias in enumerate(aliases):
        name = format_entry_name("alias", index)
        group, same_as = (text and resolve_label(table, column, text, name) for text in (alias.study, alias.same_as))
        if not group:
            new_labels[mask_rows(table, alias.rows, name)] = same_as
        elif find_root(group) != find_root(same_as):
            parents[find_root(group)] = find_root(same_as)
    return np.array(list(map(find_root, new_labels)), dtype=object)


def _replace_column(table: Table, column: Column) -> Table:
    return replace(table, columns=tuple(column if old.name == column.name else old for old in table.columns))
