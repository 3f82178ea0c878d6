"""Infers each column's role from its header and values.

Dropping a real input is worse than keeping a serial number. So a column with a unit is always a measurement, and one
without needs a matching header, or values that follow the group column.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.messages import Message
from eqgen.data.cells import Cells
from eqgen.data.column import Column, Role
from eqgen.data.header_words import (
    GROUP_RANK_COUNT,
    HeaderKind,
    classify_header,
    has_only_identifier_words,
    may_be_quantity,
    rank_group_header,
    split_header_words,
)
from eqgen.data.labels import MAX_DISTINCT_FRACTION, compute_label_key, list_replacements, normalize_group_labels
from eqgen.expressions import Variable

UNNAMED_GROUP = "(not named)"

_CITATION = re.compile(
    r"(?i:\bet[. _]+al\b)|\bи др\b|[^\W\d]{3}[ .,_-]*\(?(?:19|20)\d\d[a-z]?(?![^\W_])|\[\d+\]$"
    r"|[^\W\d_][ .,]*[(（](?:19|20)\d\d[a-z]?[)）]"
)
_DITTO_MARKS = {'"', "''", "”", "〃", "ditto", "do.", "ibid", "ibid.", "idem"}
_MAX_CATEGORY_LEVELS = 20
_MAX_LEVEL_LENGTH = 40  # Longer texts are titles or remarks.
_MAX_SAMPLED_LABELS = 1000
_MIN_ROWS_FOR_LABEL_CHECK = 10
_MIN_GROUPS_FOR_NUMBERING = 4  # Fewer groups may have tested 1, 2 and 3 layers.
_MAX_COUNT_LEVELS = 6  # A parametric series may cycle through 1 to 6 bolts.
_MIN_COUNTER_ROWS, _MIN_OTHER_COLUMNS, _MAX_COUNTER_CORRELATION = 20, 3, 0.7
_PUBLICATION_YEARS, _MIN_YEAR_COUNT = (1920, 2035), 4


def assign_roles(columns: list[Column], has_headers: bool) -> tuple[Column, ...]:
    group = _detect_group_column(columns)
    labels = fill_group_labels(group)[0] if group else None
    columns = [replace(c, role=Role.GROUP if c is group else _infer_role(c, has_headers, labels)) for c in columns]
    inputs = [column for column in columns if column.role is Role.INPUT and has_headers]
    return tuple(
        replace(c, role=Role.SERIAL_NUMBER) if c in inputs and _is_unrelated_counter(c, inputs) else c for c in columns
    )


def describe_labels(columns: Sequence[Column]) -> list[Message]:
    """Return notes on category levels that were merged, and on a group column that has nearly one label a row."""
    notes = [
        Message("data.levels_merged", column=column.title, replacements=_describe_replacements(replacements))
        for column in columns
        if column.has_levels and (replacements := list_replacements(column.texts, column.labels))
    ]
    groups = [column for column in columns if column.role is Role.GROUP]
    for column in groups or [column for column in columns if _has_group_header(column)]:
        notes += check_group_sizes(column, is_used=bool(groups))
    return notes


def check_group_sizes(column: Column, is_used: bool) -> list[Message]:
    """Return a note if `column` has nearly one label a row, so that the rows of one group may span several folds."""
    labels = fill_group_labels(column)[0]
    if len(labels) < _MIN_ROWS_FOR_LABEL_CHECK or (count := len(set(labels))) <= MAX_DISTINCT_FRACTION * len(labels):
        return []
    return [Message("data.singleton_groups", column=column.title, count=count, row_count=len(labels), is_used=is_used)]


def fill_group_labels(column: Column) -> tuple[Cells, str]:
    """Return every row's normalized group label, and a message on how labels were filled or merged ("" if none was)."""
    typed = column.typed_labels
    is_ditto = np.fromiter(map(_DITTO_MARKS.__contains__, typed.tolist()), bool, len(typed))
    is_missing = (typed == "") | is_ditto
    labels, messages = typed.copy(), []
    if not column.is_numeric:
        labels[~is_missing] = normalize_group_labels(typed[~is_missing])
        if replacements := list_replacements(typed, labels):
            messages.append(_describe_replacements(replacements))
    if is_missing.any():
        repeat_count = ((labels[1:] == labels[:-1]) & ~is_missing[1:]).sum()
        labels[is_missing] = UNNAMED_GROUP
        if 2 * repeat_count > (~is_missing).sum() and not is_ditto.any():
            messages.append(Message("data.labels_pooled"))
        else:
            labels = labels[np.maximum.accumulate(np.where(is_missing, 0, np.arange(len(labels))))]
            messages.append(Message("data.labels_forward_filled"))
    return labels, Message("data.label_changes", changes=messages) if messages else ""


def has_label_header(variable: Variable) -> bool:
    """Return whether the header denotes labels, so that a number among text in the column is also a label."""
    words, kind = split_header_words(variable.header), classify_header(variable.header)
    is_name = kind is HeaderKind.POSSIBLE_IDENTIFIER and (len(words) <= 1 or words[-1] in ("id", "name", "no"))
    is_label = is_name or kind in (HeaderKind.IDENTIFIER, HeaderKind.REMARK) or words[-1:] == ("type",)
    # A column without a header, or headed "Test" or "Exp", may be the measured result.
    may_be_result = set(words) <= {"test", "exp", "experiment", "data", "obs", "observation", "index", "count"}
    is_group = rank_group_header(variable.header, is_numeric=False) is not None
    return not variable.unit and (is_group or (is_label and not may_be_result))


def is_single_group_column(column: Column) -> bool:
    """Return whether `column` has the header of a group column, but only one distinct label."""
    return _has_group_header(column) and len(set(fill_group_labels(column)[0]) - {UNNAMED_GROUP}) == 1


def is_row_counter(column: Column) -> bool:
    """Return whether `column` counts up from 0 or 1, as both a serial number and a number of cycles do."""
    first, offsets = column.values[0], np.arange(len(column.values))
    return not column.variable.unit and first in (0, 1) and np.array_equal(column.values, first + offsets)


def _is_unrelated_counter(column: Column, inputs: Sequence[Column]) -> bool:
    """Return whether `column` counts the rows and no other of `inputs` follows it, as one would in a time series."""
    if len(inputs) <= _MIN_OTHER_COLUMNS or len(column.values) < _MIN_COUNTER_ROWS or not is_row_counter(column):
        return False
    for values in (other.values[np.isfinite(other.values)] for other in inputs if other is not column):
        ranks = np.unique(values, return_inverse=True)[1]
        if ranks.any() and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _MAX_COUNTER_CORRELATION:
            return False
    return not may_be_quantity(column.variable.header)


def _describe_replacements(replacements: list[tuple[str, str]]) -> Message:
    (old, new), other_count = replacements[0], len(replacements) - 1
    return Message("data.labels_merged", old=old[:60], new=new[:60], other_count=other_count)


def _has_group_header(column: Column) -> bool:
    rank = rank_group_header(column.variable.header, column.is_numeric)
    return rank is not None and column.variable.unit in ("", "-")


def _detect_group_column(columns: list[Column]) -> Column | None:
    """Prefer a column whose labels repeat, then any but a year, then the better header, then text to numbers."""
    candidates = []
    for column in columns:
        rank: float | None = rank_group_header(column.variable.header, column.is_numeric)
        if column.is_numeric and not (_has_group_header(column) and _is_integral(column)):
            continue
        if rank is None and (rank := _rank_group_values(column)) is None:
            continue
        if 2 <= (count := len(set(fill_group_labels(column)[0]))) < len(column.values):
            has_singletons = count > MAX_DISTINCT_FRACTION * len(column.values)
            is_year = column.is_numeric and classify_header(column.variable.header) is HeaderKind.DATE
            candidates.append((has_singletons, is_year, rank, column.is_numeric, column.position, column))
    return min(candidates)[-1] if candidates else None


def _rank_group_values(column: Column) -> float | None:
    """Rank citations just after author headers, and last contiguous runs with more labels than a category has."""
    labels = [label for label in dict.fromkeys(column.texts) if label]
    sample = list(islice(labels, _MAX_SAMPLED_LABELS))
    is_date = classify_header(column.variable.header) is HeaderKind.DATE and all(label[0].isdigit() for label in sample)
    if not is_date and 2 * sum(bool(_CITATION.search(label[:300])) for label in sample) > len(sample):
        return 1.5
    run_count = 1 + (column.texts[1:] != column.texts[:-1]).sum()
    return GROUP_RANK_COUNT if _MAX_CATEGORY_LEVELS < len(labels) == run_count <= len(column.texts) / 3 else None


def _infer_role(column: Column, has_headers: bool, groups: Cells | None) -> Role:
    is_filled = column.is_filled
    if not is_filled.any():
        return Role.EMPTY
    if column.is_numeric and (role := _infer_metadata_role(column, has_headers, groups)):
        return role
    if 2 * is_filled.sum() < len(is_filled):
        return Role.MOSTLY_EMPTY
    if column.is_numeric:
        return Role.CONSTANT if column.is_constant(is_filled) else Role.INPUT
    levels, kind = set(column.texts), classify_header(column.variable.header)
    level_count = len(levels if len(levels) > _MAX_SAMPLED_LABELS else set(map(compute_label_key, levels)))
    if kind in (HeaderKind.REMARK, HeaderKind.DATE):
        return Role.TEXT
    if level_count == 1:
        return Role.CONSTANT
    if level_count <= min(_MAX_CATEGORY_LEVELS, len(is_filled) / 3) and not _has_group_header(column):
        return Role.TEXT if np.median(list(map(len, column.texts))) > _MAX_LEVEL_LENGTH else Role.CATEGORY
    return Role.SPECIMEN_NAME if kind is not HeaderKind.OTHER or 2 * level_count > len(is_filled) else Role.TEXT


def _infer_metadata_role(column: Column, has_headers: bool, groups: Cells | None) -> Role | None:
    """Return YEAR or SERIAL_NUMBER if the values of a numeric column, and its header or `groups`, indicate it."""
    is_number, unit = ~np.isnan(column.values), column.variable.unit
    values, kind = column.values[is_number], classify_header(column.variable.header)
    if not len(values) or unit not in ("", "-", "year") or not _is_integral(column):
        return None
    groups = None if groups is None or len(set(groups[is_number])) < _MIN_GROUPS_FOR_NUMBERING else groups[is_number]
    years = values // 10_000 if kind is HeaderKind.DATE and values.min() > 10_000_000 else values  # As in 20190312.
    if years.min() >= 1800 and years.max() <= 2100:
        is_cited = groups is not None and np.mean([f"{y:.0f}" in g for y, g in zip(years, groups, strict=True)]) > 0.5
        is_recent = _PUBLICATION_YEARS[0] <= years.min() and years.max() <= _PUBLICATION_YEARS[1]
        is_irregular = len(np.unique(years[years % 5 > 0])) >= _MIN_YEAR_COUNT
        is_plausible = has_headers and is_recent and is_irregular and not may_be_quantity(column.variable.header)
        if kind is HeaderKind.DATE or unit == "year" or is_cited or is_plausible:
            return Role.YEAR
    if unit == "year":
        return None
    if kind in (HeaderKind.IDENTIFIER, HeaderKind.REMARK) or (_has_group_header(column) and not unit):
        return Role.SERIAL_NUMBER
    if groups is not None and _is_numbering_of(values, groups, may_be_quantity(column.variable.header)):
        return Role.SERIAL_NUMBER
    if not has_headers or kind is not HeaderKind.POSSIBLE_IDENTIFIER:
        return None
    unique_values = np.unique(values)
    is_dense = len(unique_values) > 1 and np.median(np.diff(unique_values)) == 1
    is_sequential = len(values) > 1 and np.mean(np.diff(values) == 1) >= 0.5
    if len(unique_values) <= _MAX_COUNT_LEVELS < len(values) and not has_only_identifier_words(column.variable.header):
        return None
    is_key = split_header_words(column.variable.header)[-1:] in [("id",), ("uid",), ("key",)] and len(values) >= 20
    is_unique = (
        len(unique_values) == len(values) if is_key and not is_dense else len(unique_values) >= 0.9 * len(values)
    )
    return Role.SERIAL_NUMBER if is_sequential or (is_unique and (is_dense or is_key)) else None


def _is_numbering_of(values: FloatArray, groups: Cells, may_be_count: bool) -> bool:
    """Return whether `values` count up through all the rows or through all the `groups`, as no measurement does."""
    is_increasing, steps = (np.diff(values) > 0).all(), np.diff(np.sort(values))
    if steps.all():
        return bool(np.median(steps) == 1 and (is_increasing or values.min() in (0, 1)))
    numbers = [value for _, value in dict.fromkeys(zip(groups, values, strict=True))]
    if may_be_count and len(numbers) <= _MAX_COUNT_LEVELS:
        return False
    numbers = sorted(numbers) if len(numbers) > _MIN_GROUPS_FOR_NUMBERING + 1 else numbers
    return numbers == list(range(1, len(set(groups)) + 1))


def _is_integral(column: Column) -> bool:
    values = column.values[~np.isnan(column.values)]
    return bool((np.isfinite(values) & (values == np.round(values))).all())
