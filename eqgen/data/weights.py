"""Row weights, from a column of a table or from an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_row_numbers
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.column import Column
from eqgen.data.namespace import ColumnNamespace


def resolve_weight_column(namespace: ColumnNamespace, name: str | None, reserved: Sequence[Any]) -> Column | None:
    """Return the column `name`, or None without a name. It must not be one of `reserved`, the target and the group."""
    if name is None:
        return None
    if (column := namespace.get_numeric_column(name)) in reserved:
        raise InputError(f"{column.title} is the target or the study. Give {format_option('weights')} another column.")
    return column


def drop_unweighted_rows(namespace: ColumnNamespace, rows: BoolArray, column: Column, notes: list[str]) -> BoolArray:
    """Return `rows` without those whose weight in `column` is 0. Raise InputError if one is missing or negative."""
    row_numbers = namespace.table.row_numbers
    if (is_invalid := rows & ~(np.isfinite(column.values) & (column.values >= 0))).any():
        raise InputError(
            f"{namespace.table.origin}: the weight {column.title} is negative, empty or not a number in "
            f"{format_row_numbers(row_numbers[is_invalid])}. Give each test a weight, or 0 to leave it out."
        )
    notes.append(Message("model_selection.weights", column=column.name))
    if (is_zero := rows & (column.values == 0)).any():
        notes.append(Message("model_selection.zero_weights", rows=row_numbers[is_zero], column=column.name))
    return rows & ~is_zero


def validate_sample_weight(sample_weight: Any, row_count: int) -> FloatArray | None:
    """Return `sample_weight` as `row_count` finite, non-negative numbers that are not all zero, or None for None."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers, one for each row ({error}).") from None
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight has the shape {weights.shape}. Pass one number for each of {row_count} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must be finite and not negative, and the weights must not all be zero.")
    return weights
