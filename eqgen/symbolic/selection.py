"""Selects one equation of a Pareto front by its penalized loss, or by the Bayesian information criterion."""

import math

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Equation
from eqgen.symbolic.augmentation import AugmentedDataset
from eqgen.symbolic.search.space import ParetoPoint

_NODES_PER_CONSTANT = 2.5
_LEAST_CHANGE_ERROR_RATIO = 0.95
_NOISELESS_ERROR_FLOOR = 0.005
"""As a fraction of the target's standard deviation. A model's predictions have no noise to limit an equation's size."""


def compute_squared_errors(
    measured: FloatArray, predicted: FloatArray | float, sign: int, all_measured: FloatArray
) -> FloatArray:
    """Return squared residuals, in logarithms unless `sign` is 0.

    A residual that is NaN or exceeds three standard deviations of `all_measured` is clipped to that limit.
    """
    residuals = np.log(measured / predicted) if sign else measured - predicted
    return np.fmin(np.abs(residuals), 3 * _compute_std(all_measured, sign)) ** 2


def compute_bic(equation: Equation, size: int, data: AugmentedDataset, sign: int, error_floor: float = 0.0) -> float:
    """Return the BIC per real row. The penalty counts every node as a parameter, as each was the best of hundreds.

    Synthetic rows keep nodes from fitting noise, so they halve the penalty.
    """
    row_count, measured, weights = len(data.real), data.real.measured, data.real.weights
    degrees_of_freedom = row_count - size / _NODES_PER_CONSTANT - 1
    predicted = equation.evaluate(data.real.columns)
    loss = np.average(compute_squared_errors(measured, predicted, sign, measured), weights=weights)
    loss += (error_floor * _compute_std(measured, sign)) ** 2
    penalty = math.log(row_count) * (size - 1) / degrees_of_freedom if degrees_of_freedom > 0 else 1e6 * (size - 1)
    return math.log(loss + 1e-300) + penalty / (2 if data.synthetic else 1)


def select_equation(
    front: list[ParetoPoint], data: AugmentedDataset, sign: int, max_size: int, is_noiseless: bool, least_change: bool
) -> int:
    """Return the index of the best score within `max_size`; with `least_change`, of the first clear improvement."""
    error_floor = _NOISELESS_ERROR_FLOOR * is_noiseless
    allowed = [point for point in front if point.size <= max_size] or front[:1]
    scores = np.array([_compute_score(point, data, sign, error_floor) for point in allowed])
    if least_change:
        return int(np.argmax(scores < scores[0] + 2 * math.log(_LEAST_CHANGE_ERROR_RATIO)))
    return int(np.argmin(scores))


def _compute_score(point: ParetoPoint, data: AugmentedDataset, sign: int, error_floor: float) -> float:
    if point.penalty is None:
        return compute_bic(point.equation, point.size, data, sign, error_floor)
    floor = (error_floor * _compute_std(data.real.measured, sign)) ** 2
    return math.log((point.mean_loss + floor) * point.penalty + 1e-300)


def _compute_std(values: FloatArray, sign: int) -> float:
    return float((np.log(sign * values) if sign else values).std())
