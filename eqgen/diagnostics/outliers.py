"""Rows, and whole groups, whose held-out residuals are too large for the scatter of the rest."""

import numpy as np
import pandas as pd
from scipy import stats

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.messages import Message
from eqgen.data import Dataset
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame, list_location_columns
from eqgen.diagnostics.residuals import ResidualModel, Residuals, compute_spread, standardize
from eqgen.model_selection.partition import Partition
from eqgen.parallel.blas import limit_blas_threads

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 10, 20_000
_MIN_GROUP_COUNT, _MAX_LISTED_GROUPS = 5, 4
_ROW_THRESHOLD, _GROUP_THRESHOLD = 3.75, 3.0  # In standard deviations.
# A smaller deviation is not reported, however precise the other rows, unless the target itself varies little.
_MIN_ROW_FACTOR, _MIN_GROUP_FACTOR, _MIN_SPREAD_FRACTION = 1.5, 1.25, 0.5


def detect_outliers(dataset: Dataset, partition: Partition) -> list[Diagnostic | None]:
    """Return the outlying rows and the offset groups of `dataset`, whose categories and groups are encoded."""
    # One row stands for each set of duplicates, which would otherwise vouch for each other.
    _, distinct, indices = np.unique(partition.duplicates.near_codes, return_index=True, return_inverse=True)
    if len(distinct) > _MAX_ROW_COUNT:
        message = Message("diagnostics.outliers_not_sought", max_count=_MAX_ROW_COUNT)
        return [Diagnostic("outliers", (message,), pd.DataFrame(columns=["row"]))]
    if len(distinct) < _MIN_ROW_COUNT:
        return []
    with limit_blas_threads():
        model = ResidualModel(dataset.select_rows(distinct))
        offsets = None if dataset.group_codes is None else _report_groups(dataset, *model.leave_groups_out())
    return [_report_rows(dataset, model.by_row, indices), offsets]


def _report_rows(dataset: Dataset, residuals: Residuals, indices: IntArray) -> Diagnostic | None:
    """`indices` has the index in `residuals` of each row of `dataset`."""
    is_outlier = _mask_extreme(residuals, _ROW_THRESHOLD) & _mask_material(dataset, residuals.values, _MIN_ROW_FACTOR)
    if not len(rows := np.flatnonzero(is_outlier[indices])):
        return None
    numbers, scores = dataset.row_numbers[rows], standardize(residuals.scores)[indices[rows]]
    order = np.argsort(-np.abs(residuals.values[indices[rows]]), kind="stable")
    rows, (kind, deviations) = rows[order], _convert_residuals(dataset, residuals.values[indices[rows[order]]])
    table = build_frame(
        *list_location_columns(dataset, rows),
        ("measured", dataset.measured[rows]),
        (kind, deviations),
        ("score", scores[order].round(1)),
    )
    deviation = Message(f"diagnostics.{kind}", value=deviations[0])
    worst = Message("diagnostics.worst_row", row=numbers[order[0]]) if len(rows) > 1 else ""
    message = Message("diagnostics.outliers", rows=numbers, worst=worst, deviation=deviation)
    return Diagnostic("outliers", (message,), table)


def _report_groups(dataset: Dataset, codes: IntArray, residuals: Residuals) -> Diagnostic | None:
    if len(codes) < _MIN_GROUP_COUNT:
        return None
    # Among few groups, an offset one inflates the variance that the model expects, but not the median deviation.
    is_extreme = (np.abs(residuals.scores) > _GROUP_THRESHOLD) | _mask_extreme(residuals, _GROUP_THRESHOLD)
    is_offset = is_extreme & _mask_material(dataset, residuals.values, _MIN_GROUP_FACTOR)
    if not len(indices := np.flatnonzero(is_offset)):
        return None
    indices = indices[np.argsort(-np.abs(residuals.values[indices]), kind="stable")]
    kind, deviations = _convert_residuals(dataset, residuals.values[indices])
    assert dataset.groups is not None
    rows = [  # A group may join several labels, and the ledger excludes by label.
        (label, count, deviation)
        for code, deviation in zip(codes[indices], deviations, strict=True)
        for label, count in pd.Series(dataset.groups[dataset.group_codes == code]).value_counts().items()
    ]
    groups = [
        Message("diagnostics.offset_group", group=label, count=count, deviation=Message(f"diagnostics.{kind}", value=x))
        for label, count, x in rows[:_MAX_LISTED_GROUPS]
    ]
    if len(rows) > len(groups):
        groups.append(Message("diagnostics.more_items", count=len(rows) - len(groups)))
    table = pd.DataFrame(rows, columns=["study", "tests", kind])
    return Diagnostic("offset_studies", (Message("diagnostics.offset_groups", groups=groups),), table)


def _mask_extreme(residuals: Residuals, threshold: float) -> BoolArray:
    """Widen the normal `threshold` to Student's t: a median deviation is about as precise as half as many values."""
    return np.abs(standardize(residuals.scores)) > stats.t.isf(stats.norm.sf(threshold), len(residuals.scores) / 2)


def _mask_material(dataset: Dataset, residuals: FloatArray, min_factor: float) -> BoolArray:
    if not dataset.sign:
        return np.abs(residuals) > _MIN_SPREAD_FRACTION * compute_spread(dataset.measured)
    return np.abs(residuals) > min(np.log(min_factor), np.log(np.abs(dataset.measured)).std())


def _convert_residuals(dataset: Dataset, residuals: FloatArray) -> tuple[str, list[float]]:
    """Return "ratio" or "difference", and `residuals` in that form, to three digits."""
    kind, values = ("ratio", np.exp(residuals.clip(-700, 700))) if dataset.sign else ("difference", residuals)
    return kind, [float(f"{value:.3g}") for value in values]
