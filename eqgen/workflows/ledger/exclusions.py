"""Finds the rows that a ledger excludes by study, by condition, or as repeats."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions, Role, Table
from eqgen.data.ledger.apply import apply_ledger, clear_invalid_cells, find_group_column, mask_rows, resolve_label
from eqgen.data.ledger.entries import Exclusion, Ledger, compress_rows, format_entry_name
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.roles import fill_group_labels
from eqgen.diagnostics.flags import evaluate_condition
from eqgen.model_selection.duplicates import mask_repeats


def expand_exclusions(table: Table, ledger: Ledger, options: DatasetOptions) -> Ledger:
    """Return `ledger` with each exclusion as the rows of `table` that it selects, which may be none."""
    if all(entry.rows for entry in ledger.exclude):
        return ledger
    corrected = apply_ledger(table, Ledger(correct=ledger.correct), options.group)
    amended = apply_ledger(table, replace(ledger, exclude=()), options.group)
    entries, is_excluded = list(ledger.exclude), np.zeros(len(table), dtype=bool)
    # Conditions come late, so that excluded rows may hold text. Repeats come last, so that one copy remains.
    for index, entry in sorted(enumerate(ledger.exclude), key=lambda item: (item[1].repeats, bool(item[1].where))):
        name = format_entry_name("exclude", index)
        if entry.study:
            mask = _mask_group(corrected, amended, options.group, entry.study, name)
        elif entry.where:
            mask = _mask_condition(clear_invalid_cells(amended, is_excluded), options, entry.where, name)
        elif entry.repeats:
            mask = _mask_repeats(corrected, options, ~is_excluded)
        else:
            mask = mask_rows(table, entry.rows, name)
        entries[index] = Exclusion(entry.reason, compress_rows(table.row_numbers[mask]))
        is_excluded |= mask
    return replace(ledger, exclude=tuple(entries))


def _mask_group(original: Table, amended: Table, group: str | None, text: str, entry_name: str) -> BoolArray:
    """Return the rows with the label `text`, before or after the aliases."""
    if not (column := find_group_column(original, group) or find_group_column(original, None)):
        raise InputError(f"{entry_name} names a study, but {original.origin} has no study column. Exclude its rows.")
    label = resolve_label(original, column, text, entry_name)
    return (fill_group_labels(column)[0] == label) | (fill_group_labels(amended.get_column(column.name))[0] == label)


def _mask_condition(table: Table, options: DatasetOptions, text: str, entry_name: str) -> BoolArray:
    try:
        return evaluate_condition(ColumnNamespace(table, options.define), text)[0]
    except InputError as error:
        raise InputError(f"{entry_name}: {error}") from None


def _mask_repeats(table: Table, options: DatasetOptions, candidates: BoolArray) -> BoolArray:
    """Compare every measurement of the `candidates`, so that the result depends on neither `inputs` nor `where`."""
    if not options.target:
        raise InputError(
            f"The ledger excludes repeats, which are compared in the target. Give {format_option('target')}."
        )
    namespace, group = ColumnNamespace(table, options.define), find_group_column(table, options.group)
    target = namespace.get_numeric_column(options.target)
    rows, mask = candidates & np.isfinite(target.values), np.zeros(len(table), dtype=bool)
    if not rows.any():
        return mask
    others = [column for column in table.columns if column is not target and column is not group]
    inputs = [column for column in others if column.role is Role.INPUT and not column.is_constant(rows)]
    values = np.nan_to_num(np.column_stack([c.values[rows] for c in (*inputs, target)]), posinf=0, neginf=0)
    categories = sum(
        (c.labels[rows] + "\n" for c in others if c.role is Role.CATEGORY), np.full(rows.sum(), "", object)
    )
    labels = fill_group_labels(group)[0][rows] if group else None
    mask[rows] = mask_repeats(values[:, values.any(axis=0)], labels, pd.factorize(categories)[0])
    return mask
