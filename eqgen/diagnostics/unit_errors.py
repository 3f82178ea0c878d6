"""Values that appear to have been entered in another unit. A shift is the natural logarithm of a conversion factor."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.messages import Message
from eqgen.data import Dataset
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame, list_location_columns
from eqgen.diagnostics.regression import compute_residuals, compute_trimmed_residuals
from eqgen.expressions import Variable
from eqgen.units import read_unit

_DECIMAL_FACTORS = (10.0, 100.0, 1e3, 1e6)
_CONFUSED_UNITS = (("mm", "in"), ("MPa", "ksi", "psi"), ("kN", "kip"))
_MIN_GAP, _EXTREME_GAP = np.log(2), np.log(30)
_MAX_OUTLIER_FRACTION = 0.25
_OUTLIER_THRESHOLD, _INLIER_THRESHOLD = 4.0, 2.5  # In standard deviations of the other rows' residuals.

type _Errors = Iterator[tuple[BoolArray, float]]  # The mask of rows in the wrong unit, and their shift.


def detect_unit_errors(dataset: Dataset) -> Diagnostic | None:
    """Report rows that lie beyond a gap and off the power law of the rest, and that a conversion factor puts on it."""
    defined, columns = {term.variable for term in dataset.terms}, dataset.input_columns
    features, response = np.column_stack(list(map(_log_or_scale, columns.values()))), _log_or_scale(dataset.measured)
    errors = [
        (variable.name, columns[variable.name], *error)
        for index, variable in enumerate(dataset.inputs)
        if variable not in defined and (columns[variable.name] > 0).all()
        for error in _detect_in_input(features, response, index, _list_shifts(variable))
    ]
    if (dataset.measured > 0).all():
        is_explained = np.logical_or.reduce([np.zeros(len(dataset), dtype=bool), *(error[2] for error in errors)])
        target_errors = _detect_in_target(features, response, ~is_explained, _list_shifts(dataset.target))
        errors += [(dataset.target.name, dataset.measured, *error) for error in target_errors]
    messages, tables = [], []
    for name, values, mask, shift in errors:
        rows, factor = np.flatnonzero(mask), float(f"{np.exp(abs(shift)):.4g}")
        correction = {"is_too_large": shift > 0, "factor": factor}
        messages.append(Message("diagnostics.unit_error", name=name, rows=dataset.row_numbers[rows], **correction))
        table = build_frame(*list_location_columns(dataset, rows))
        tables.append(table.assign(column=name, value=values[rows], corrected=values[rows] / np.exp(shift)))
    return Diagnostic("unit_slips", tuple(messages), pd.concat(tables)) if errors else None


def _log_or_scale(values: FloatArray) -> FloatArray:
    return np.log(values) if (values > 0).all() else values / np.abs(values).max()


def _list_shifts(variable: Variable) -> FloatArray:
    """Return the shifts that suit the unit of `variable`. A misplaced decimal point suits any."""
    unit, shifts = read_unit(variable.unit), np.log(_DECIMAL_FACTORS)
    shifts = np.concatenate([shifts, -shifts])
    for alternatives in ([read_unit(label) for label in labels] for labels in _CONFUSED_UNITS):
        if unit.dimensions == alternatives[0].dimensions:
            # A value in another unit is too large by the ratio of the column's unit to that one.
            factors = (unit.factor / other.factor for other in alternatives)
            shifts = np.append(shifts, [np.log(factor) for factor in factors if abs(np.log(factor)) > _MIN_GAP])
    return shifts


def _find_outlying_clusters(values: FloatArray) -> Iterator[BoolArray]:
    """Yield, for each tail of `values`, the mask of those that its widest gap separates from the rest."""
    for signed in (values, -values):
        ordered = np.sort(signed)[-int(_MAX_OUTLIER_FRACTION * len(values)) - 1 :]
        gaps = np.diff(ordered)
        if gaps.max(initial=0) > _MIN_GAP:
            yield signed > ordered[gaps.argmax()]


def _detect_in_input(features: FloatArray, response: FloatArray, index: int, shifts: FloatArray) -> _Errors:
    values = features[:, index]
    for mask in _find_outlying_clusters(values):
        low, high, shifted = values[~mask].min(), values[~mask].max(), values[mask].mean() - shifts
        candidates = shifts[(low - 0.2 <= shifted) & (shifted <= high + 0.2)]
        if not len(candidates) or (~mask).sum() < 2 * features.shape[1] + 2:
            continue
        residuals, perturbed = compute_residuals(features, response, ~mask), features.copy()
        perturbed[mask, index] -= 1
        slope, std = (compute_residuals(perturbed, response, ~mask) - residuals)[mask].mean(), residuals[~mask].std()
        remaining = np.array([np.median(np.abs(residuals[mask] + slope * shift)) for shift in candidates])
        is_outlier = np.median(np.abs(residuals[mask])) > _OUTLIER_THRESHOLD * std
        is_extreme = max(values[mask].min() - high, low - values[mask].max()) > _EXTREME_GAP
        if is_outlier and remaining.min() < _INLIER_THRESHOLD * std:
            yield mask, float(candidates[remaining.argmin()])
        elif is_extreme and not is_outlier and abs(slope) * _EXTREME_GAP < _OUTLIER_THRESHOLD * std:
            # The target hardly depends on this input, so only its own distribution identifies the shift.
            yield mask, float(candidates[np.abs(values[mask].mean() - candidates - np.median(values[~mask])).argmin()])


def _detect_in_target(features: FloatArray, response: FloatArray, is_valid: BoolArray, shifts: FloatArray) -> _Errors:
    if is_valid.sum() < 4 * features.shape[1] + 4:
        return
    # Trimmed, so that a whole group in the wrong unit does not bias the fit.
    residuals, _ = compute_trimmed_residuals(features, response, is_valid, _MAX_OUTLIER_FRACTION)
    for mask in _find_outlying_clusters(np.where(is_valid, residuals, 0)):
        std, offset = residuals[is_valid & ~mask].std(), np.median(residuals[mask])
        shift = shifts[np.abs(offset - shifts).argmin()]
        is_shifted = abs(offset) > 2 * _OUTLIER_THRESHOLD * std and abs(offset - shift) < _INLIER_THRESHOLD * std
        # Rows far outside the others' input range may follow another law.
        low, high = features[~mask].min(axis=0), features[~mask].max(axis=0)
        if is_shifted and (np.abs(np.median(features[mask], axis=0) - (low + high) / 2) <= 0.6 * (high - low)).all():
            yield mask, float(shift)
