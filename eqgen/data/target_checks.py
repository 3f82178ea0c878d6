"""Checks on the target: columns that restate it, and stray values without the sign of the others."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Chebyshev

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data.column import Column
from eqgen.data.headers import split_header
from eqgen.data.symbols import FUNCTION_NAME
from eqgen.units import read_unit

_MAX_ROWS = 2000
_MIN_MONOTONE_FRACTION = 0.97  # The other rows may be mistyped.
_MIN_DISTINCT_VALUES = 8
_MIN_ROWS_WITHOUT_HEADER = 15  # In fewer rows, the other inputs can predict the target by chance.
_MIN_EXPLAINED_VARIANCE = 0.25
_MAX_STRAY_FRACTION = 0.05
_CURVE_DEGREE = 5
_ROUNDING_TOLERANCE = 0.4  # Of a rounding step. The median error of rounding is a quarter of one.
_CURVE_TOLERANCE = 1e-4  # Of the standard deviation.
_LOGARITHM_PREFIX = r"(?i:ln|lg|log(?:10|2|e)?)[\W_]*"
_TRANSFORM_WORD = re.compile(rf"(?i)(?<![^\W_])(?:{FUNCTION_NAME}|logarithm|rank|percentile)(?![^\W_])")


def find_target_transforms(target: Column, inputs: Sequence[Column], rows: BoolArray) -> list[Column]:
    """Return the `inputs` that are a monotone function of `target` in `rows`, such as ln(V) or V in other units.

    A dominant input is monotone too. So unless the headers relate the two, the column must follow the target without
    scatter, and the other inputs must predict the target, which they could not if it depended on that column alone.
    """
    indices = np.flatnonzero(rows & np.isfinite(target.values))
    indices = indices[:: len(indices) // _MAX_ROWS + 1]
    measured = target.values[indices]
    monotone = [column for column in inputs if _is_monotone(column.values[indices], measured)]
    if not monotone or len(monotone) == len(inputs):
        return []
    others = [column.values[indices] for column in inputs if column not in monotone]
    is_predicted = len(indices) >= _MIN_ROWS_WITHOUT_HEADER and _can_predict(others, measured)
    return [
        column
        for column in monotone
        if _has_target_name(column, target) or (is_predicted and _is_computed_from(column, target, indices))
    ]


def mask_opposite_signs(values: FloatArray) -> BoolArray:
    """Return the mask of `values` that are zero or lack the sign of the median."""
    return values * (np.sign(np.median(values)) or 1) <= 0


def mask_stray_values(values: FloatArray) -> BoolArray:
    """Return the mask of the few `values` that are zero or of the opposite sign, or an empty mask if they are genuine.

    Values of both signs are genuine if the others come close to zero.
    """
    is_stray = mask_opposite_signs(values)
    if not 0 < is_stray.sum() <= max(1, _MAX_STRAY_FRACTION * len(values)):
        return np.zeros_like(is_stray)
    return is_stray & (not is_approaching_zero(values[~is_stray]) or not values[is_stray].any())


def is_approaching_zero(values: FloatArray) -> bool:
    """Return whether the smallest nonzero magnitudes among `values` span a factor of 2, as they do near a true zero."""
    smallest = np.sort(abs(values[np.isfinite(values) & (values != 0)]))[:_MIN_DISTINCT_VALUES]
    return bool(len(smallest) and 2 * smallest[0] <= smallest[-1])


def _is_monotone(values: FloatArray, measured: FloatArray) -> bool:
    """Return whether nearly all rows lie on one monotone curve. Rounding of either column only causes ties."""
    is_finite = np.isfinite(values)
    values, measured = values[is_finite], measured[is_finite]
    counts = len(np.unique(values)), len(np.unique(measured))
    if min(counts) < (_MIN_DISTINCT_VALUES if counts[0] != counts[1] else 3):  # A few levels of an input can sort it.
        return False
    if abs(correlation := np.corrcoef(_rank_values(values), _rank_values(measured))[0, 1]) < 0.75:
        return False
    values = values * np.sign(correlation)
    tails: list[float] = []  # Its length is that of the longest non-decreasing subsequence.
    for value in values[np.lexsort((values, measured))].tolist():
        index = bisect_right(tails, value)
        tails[index : index + 1] = [value]
    return len(tails) >= _MIN_MONOTONE_FRACTION * len(values)


def _is_computed_from(column: Column, target: Column, indices: IntArray) -> bool:
    """Return whether the monotone `column` has no scatter about a curve of `target` that their units allow."""
    if any(_TRANSFORM_WORD.search(item.variable.header) for item in (column, target)):
        return True
    indices = indices[np.isfinite(column.values[indices])]
    values, measured = column.values[indices], target.values[indices]
    steps = _estimate_rounding_steps(values), _estimate_rounding_steps(measured)
    dimensions = read_unit(column.variable.unit).dimensions
    if dimensions and dimensions != read_unit(target.variable.unit).dimensions:  # As a load over a constant area.
        return _is_within_rounding(measured, values, steps[1], steps[0], degree=1)
    return any(
        _is_within_rounding(x, y, x_steps, y_steps, _CURVE_DEGREE)
        for x, x_steps in _list_scales(measured, steps[1])
        for y, y_steps in _list_scales(values, steps[0])
    )


def _list_scales(values: FloatArray, steps: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
    """Return `values` and their rounding `steps` on a linear scale and, if they are positive, on a logarithmic one."""
    return [(values, steps), *([(np.log(values), steps / values)] if (values > 0).all() else [])]


def _estimate_rounding_steps(values: FloatArray) -> FloatArray:
    """Return the unit of each value's last digit, for a column with fixed decimals or fixed significant digits."""
    parts = [f"{abs(value):.11e}".split("e") for value in values.tolist()]
    digit_counts = np.array([len(mantissa.replace(".", "").rstrip("0")) for mantissa, _ in parts])
    exponents = np.array([int(exponent) + 1 for _, exponent in parts])
    return 10.0 ** np.maximum((exponents - digit_counts).min(), exponents - digit_counts.max())


def _is_within_rounding(x: FloatArray, y: FloatArray, x_steps: FloatArray, y_steps: FloatArray, degree: int) -> bool:
    """Return whether a polynomial in `x`, fitted without the worst tenth of the rows, gives `y` up to rounding."""
    y, y_steps, is_retained = y / abs(y).max(), y_steps / abs(y).max(), np.ones(len(x), dtype=bool)
    for _ in range(3):
        curve, _ = Chebyshev.fit(x[is_retained], y[is_retained], degree, full=True)  # `full` silences RankWarning.
        tolerances = _ROUNDING_TOLERANCE * (y_steps + abs(curve.deriv()(x)) * x_steps) + _CURVE_TOLERANCE * y.std()
        errors = abs(curve(x) - y)
        is_retained = errors <= np.quantile(errors, 0.9)
    return bool(np.median(errors / tolerances) <= 1)


def _can_predict(columns: Sequence[FloatArray], measured: FloatArray) -> bool:
    """Return whether a regression on ranks explains part of `measured`, by generalized cross-validation."""
    matrix = np.column_stack([np.ones(len(measured)), *map(_rank_values, columns)])
    ranks = _rank_values(measured)
    weights, _, matrix_rank, _ = np.linalg.lstsq(matrix, ranks)
    freedom_fraction = 1 - matrix_rank / len(ranks)
    return bool((ranks - matrix @ weights).var() < (1 - _MIN_EXPLAINED_VARIANCE) * ranks.var() * freedom_fraction**2)


def _rank_values(values: FloatArray) -> FloatArray:
    """Return mean ranks, with the middle one for a gap."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
    return np.where(np.isnan(values), len(ordered) / 2, ranks)


def _has_target_name(column: Column, target: Column) -> bool:
    """Return whether the header of `column` has the symbol or the label of `target`, as ln(V), lnV and V_kip have."""
    names = "|".join(map(re.escape, filter(None, [target.name, split_header(target.variable.header).label])))
    pattern = rf"(?:^|[\W_]|(?i:{FUNCTION_NAME}))(?:{names})(?![^\W_])"
    stem, _, suffix = target.name.rpartition("_")
    is_stem = stem == column.name and suffix != suffix.lower() and read_unit(suffix).is_known  # T beside T_K
    is_argument = re.fullmatch(_LOGARITHM_PREFIX + re.escape(column.name), target.name)  # V beside ln(V)
    return bool(is_stem or is_argument or re.search(pattern, split_header(column.variable.header).label))
