"""Shape constraints, monotonicity and output bounds, checked by sampling and by interval arithmetic."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.messages import Message
from eqgen.data.dataset import Dataset
from eqgen.expressions import Equation, Symbol
from eqgen.expressions.analysis.derivative import differentiate_equation
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.expressions.text.printer import format_float
from eqgen.expressions.validity.bounds import compute_observed_bounds

_SCREENING_POINTS, _FINAL_POINTS = 600, 300_000
_MAX_PROOF_EVALUATIONS = 300
_RELATIVE_TOLERANCE = 1e-12


class SatisfiedConstraint(NamedTuple):
    """It is `proved` over the range of validity by interval arithmetic, or else only sampled."""

    constraint: Message
    proved: bool


@dataclass(frozen=True)
class Constraints:
    """`monotonicity` pairs an input with 1 if the result is non-decreasing in it, or -1 if non-increasing."""

    monotonicity: tuple[tuple[str, int], ...] = ()
    lower_bound: float = -math.inf
    upper_bound: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.lower_bound) or math.isfinite(self.upper_bound)

    def __bool__(self) -> bool:
        return bool(self.monotonicity) or self.is_bounded


class ConstraintChecker:
    """Checks equations against `constraints`, at points sampled over the range of `dataset`."""

    def __init__(self, constraints: Constraints, dataset: Dataset) -> None:
        self.constraints, self.dataset = constraints, dataset
        self._points: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}

    def is_feasible(self, equation: Equation) -> bool:
        """Check few enough points to screen every promising candidate of a search."""
        return not self.constraints or self.find_violation(equation, self.constraints, _SCREENING_POINTS) is None

    def verify(self, equation: Equation) -> tuple[SatisfiedConstraint, ...] | None:
        """Prove or densely sample each constraint. Return None if one is violated."""
        satisfied = []
        for label, constraint in self.list_constraints():
            raise_if_cancelled()
            is_proved = _prove_constraint(equation, constraint)
            if not is_proved and self.find_violation(equation, constraint):
                return None
            satisfied.append(SatisfiedConstraint(label, is_proved))
        return tuple(satisfied)

    def list_constraints(self) -> list[tuple[Message, Constraints]]:
        """Return each single constraint with its label."""
        low, high, singles = self.constraints.lower_bound, self.constraints.upper_bound, []
        for name, sign in self.constraints.monotonicity:
            label = Message("search.increasing", name=name) if sign > 0 else Message("search.decreasing", name=name)
            singles.append((label, Constraints(((name, sign),))))
        if math.isfinite(low):
            singles.append((Message("search.at_least", bound=format_float(low)), Constraints(lower_bound=low)))
        if math.isfinite(high):
            singles.append((Message("search.at_most", bound=format_float(high)), Constraints(upper_bound=high)))
        return singles

    def find_violation(self, equation: Equation, constraints: Constraints, count: int = _FINAL_POINTS) -> dict | None:
        """Return one of `count` sampled points that is in the range of validity and violates `constraints`."""
        if count not in self._points:
            self._points[count] = _sample_points(self.dataset, count)
        points, increased = self._points[count]
        values = equation.evaluate(points)
        mask = (values < constraints.lower_bound) | (values > constraints.upper_bound)
        for name, sign in constraints.monotonicity:
            shifted = points | {name: increased[name]}
            is_reversed = sign * (equation.evaluate(shifted) - values) < -_RELATIVE_TOLERANCE * np.abs(values)
            mask |= is_reversed & ~equation.outside(shifted) if is_reversed.any() else False
        mask = mask & ~equation.outside(points) if mask.any() else mask
        return {v.name: points[v.name][mask][0] for v in equation.inputs} if mask.any() else None


def _prove_constraint(equation: Equation, constraint: Constraints) -> bool:
    low, high = constraint.lower_bound, constraint.upper_bound
    if constraint.monotonicity:
        ((name, sign),) = constraint.monotonicity
        if (derivative := differentiate_equation(equation, name)) is None:
            return False
        equation = replace(equation, expression=derivative)
        low, high = (0.0, math.inf) if sign > 0 else (-math.inf, 0.0)
    return verify_output_range(equation, low, high, _MAX_PROOF_EVALUATIONS)


def _sample_points(dataset: Dataset, count: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return `count` points, and for each input a higher value at each point.

    A coordinate is a row's, a bound or a random value, to cover both corners and the narrow bands that ratios allow.
    """
    rng = np.random.default_rng(0)
    rows, random_probability = rng.integers(len(dataset), size=count), 1.5 * rng.random(count)
    points, increased = {}, {}
    for name, column in dataset.source_columns.items():
        if column.dtype.kind != "f":
            points[name] = column[rng.integers(len(dataset), size=count)]
            continue
        (bound,) = compute_observed_bounds([Symbol(name)], {name: column})
        low, high, fraction = bound.low, bound.high, rng.uniform(-0.15, 1.15, count)
        values = low + fraction * (high - low)
        if low > 0:
            values = np.where(rng.random(count) < 0.5, values, low * (high / low) ** fraction)
        points[name] = np.where(rng.random(count) < random_probability, values, column[rows]).clip(low, high)
        increased[name] = points[name] + 10 ** rng.uniform(-4, 0, count) * (high - points[name])
    return points, increased
