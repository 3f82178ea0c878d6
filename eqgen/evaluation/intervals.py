"""Prediction intervals from an equation's held-out errors."""

import math
from dataclasses import dataclass

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import HeldOut
from eqgen.model_selection import compute_t_critical_value, has_constant_sign
from eqgen.model_selection.statistics import VarianceComponents, estimate_variance_components

DEFAULT_LEVEL = 0.9


@dataclass(frozen=True)
class PredictionInterval:
    """Limits for the fraction `level` of new tests: factors on the prediction if `is_ratio`, and otherwise offsets.

    They are NaN if the `n` held-out rows are too few, or too many predictions are `broken`. `groups` counts those rows'
    studies, or their sets of replicates.
    """

    level: float
    low: float
    high: float
    is_ratio: bool
    n: int
    broken: int
    groups: int

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def compute_bounds(self, predicted: FloatArray) -> tuple[FloatArray, FloatArray]:
        if not self.is_ratio:
            return predicted + self.low, predicted + self.high
        limits = predicted * self.low, predicted * self.high
        return np.minimum(*limits), np.maximum(*limits)


def estimate_prediction_interval(held_out: HeldOut, level: float = DEFAULT_LEVEL) -> PredictionInterval:
    """Return the interval for a test of a new study from order statistics of the errors, as in conformal prediction.

    The limits are shifted and scaled as the random-effects model shifts and scales a normal interval. A non-finite
    error counts as outside on both sides.
    """
    measured, predicted = np.array(held_out.measured), np.array(held_out.predictions)
    is_ratio = has_constant_sign(measured)
    with np.errstate(all="ignore"):
        errors = np.log(measured / predicted) if is_ratio else measured - predicted
    is_finite = np.isfinite(errors)
    errors, row_count, failed_count = errors[is_finite], len(errors), int((~is_finite).sum())
    rank = math.floor((row_count + 1) * (1 - level) / 2 + 1e-9) - failed_count
    if rank < 1:
        return PredictionInterval(level, math.nan, math.nan, is_ratio, row_count, failed_count, row_count)
    limits = np.sort(errors)[[rank - 1, -rank]]
    independent = components = estimate_variance_components(errors, np.arange(len(errors)))
    if held_out.studies and len(np.unique(groups := np.array(held_out.studies)[is_finite])) > 1:
        components = estimate_variance_components(errors, groups)
        if independent.s_means:
            scale = _compute_half_width(components, level) / _compute_half_width(independent, level)
            limits = components.mean + scale * (limits - independent.mean)
    with np.errstate(over="ignore"):
        low, high = (np.exp(limits) if is_ratio else limits).tolist()
    return PredictionInterval(level, low, high, is_ratio, row_count, failed_count, components.group_count)


def _compute_half_width(components: VarianceComponents, level: float) -> float:
    """Return the half-width of the normal-theory interval for a test of a new study, by Cochran and Cox."""
    between, within = components.s_means**2 * (1 + 1 / components.group_count), components.s_rest**2
    t_between = compute_t_critical_value(level, components.group_count - 1)
    t_within = compute_t_critical_value(level, components.within_sample_size - 1)
    return (t_between * between + t_within * within) / math.sqrt(between + within)
