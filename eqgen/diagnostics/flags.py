"""Rows that meet a user's `flag` condition."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.data.namespace import ColumnNamespace
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame, list_location_columns
from eqgen.expressions import collect_names, parse_condition

_MAX_LISTED_GROUPS = 3


@dataclass(frozen=True, eq=False)
class Flag:
    """`is_flagged` masks the rows where `condition` is true, and `is_unknown` those that lack a value that it uses."""

    condition: str
    is_flagged: BoolArray = field(repr=False)
    is_unknown: BoolArray = field(repr=False)


def evaluate_flags(namespace: ColumnNamespace, dataset: Dataset, conditions: Sequence[str]) -> tuple[Flag, ...]:
    flags, is_used = [], np.isin(namespace.table.row_numbers, dataset.row_numbers)
    for text in dict.fromkeys(conditions):
        try:
            is_true, is_unknown = evaluate_condition(namespace, text)
        except InputError as error:
            raise InputError(f"{format_option('flag', text)}: {error}") from None
        flags.append(Flag(text, is_true[is_used], is_unknown[is_used]))
    return tuple(flags)


def evaluate_condition(namespace: ColumnNamespace, text: str) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the rows that satisfy the condition `text`, and of those that lack a value that it uses."""
    is_true, is_unknown = namespace.filter_rows(text, []), np.zeros(len(namespace.table), dtype=bool)
    for name in collect_names(parse_condition(text, [column.variable for column in namespace.columns])):
        is_unknown |= ~namespace.get_column(name).is_filled
    return is_true & ~is_unknown, is_unknown


def summarize_flag(flag: Flag, dataset: Dataset) -> Diagnostic:
    """Tabulate the flagged rows, starting with the group that has the most."""
    rows, values, by_group = np.flatnonzero(flag.is_flagged), {"condition": flag.condition}, []
    table = build_frame(*list_location_columns(dataset, rows))
    unknown = Message("diagnostics.flag_unknown", count=int(flag.is_unknown.sum())) if flag.is_unknown.any() else ""
    if not len(rows):
        return Diagnostic("flag", (Message("diagnostics.none_flagged", **values, unknown=unknown),), table, values)
    if dataset.groups is not None:
        counts, sizes = table["study"].value_counts(), pd.Series(dataset.groups).value_counts()
        for group, count in counts[:_MAX_LISTED_GROUPS].items():
            by_group.append(Message("diagnostics.flagged_in_group", count=count, size=sizes[group], group=group))
        if count := counts[_MAX_LISTED_GROUPS:].sum():
            by_group.append(Message("diagnostics.flagged_elsewhere", count=count))
        table = table.assign(flagged_count=table["study"].map(counts), study_size=table["study"].map(sizes))
        table = table.sort_values("study", key=counts.index.get_indexer, kind="stable", ignore_index=True)
    numbers = dataset.row_numbers[rows]
    message = Message("diagnostics.flagged", **values, rows=numbers, by_group=by_group, unknown=unknown)
    return Diagnostic("flag", (message,), table, values)
