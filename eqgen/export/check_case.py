"""Finds a check case: rounded inputs and their result, with which a user can verify a copy of an equation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Equation, Symbol

_SAMPLE_SIZE, _CENTRAL_TEST_COUNT = 2000, 40


@dataclass(frozen=True)
class CheckCase:
    inputs: dict[str, float | str]
    result: float


def find_check_case(equation: Equation) -> CheckCase | None:
    """Return a central test, or else a point near mid-range. None if no valid point has a finite result."""
    if not all(equation.categories.values()):
        return None
    for numbers, size in chain(_round_central_tests(equation), _sample_range(equation)):
        levels = {name: np.resize(np.array(values, object), size) for name, values in equation.categories.items()}
        columns = numbers | levels
        results = np.atleast_1d(equation.evaluate(columns))
        is_valid = np.isfinite(results) & ~equation.outside(columns) & ~equation.find_out_of_domain(columns)
        for row in np.flatnonzero(is_valid)[:1]:
            inputs = {variable.name: columns[variable.name].tolist()[row] for variable in equation.inputs}
            return CheckCase(inputs, float(results[row]))
    return None


def _round_central_tests(equation: Equation) -> Iterator[tuple[dict[str, FloatArray], int]]:
    domain, training_set = equation.domain, equation.training_set
    if not domain or not training_set or len(domain.names) + len(equation.categories) < len(equation.inputs):
        return
    X = np.column_stack([training_set.columns[name] for name in domain.names])
    central = X[np.argsort(np.abs(domain.metric.standardize(X)).sum(axis=1), stable=True)[:_CENTRAL_TEST_COUNT]]
    for digits in (2, 4, 17):
        yield dict(zip(domain.names, _round_digits(central.T, digits), strict=True)), len(central)


def _sample_range(equation: Equation) -> Iterator[tuple[dict[str, FloatArray], int]]:
    """Yield batches of random inputs and their size. The first rows are closest to the middle of the range."""
    random = np.random.default_rng(0)
    fractions = {
        variable.name: 0.5 + np.linspace(0, 1, _SAMPLE_SIZE) * random.uniform(-0.5, 0.5, _SAMPLE_SIZE)
        for variable in equation.inputs
        if variable.name not in equation.categories
    }
    for digits, size in ((2, 10), (2, _SAMPLE_SIZE), (4, _SAMPLE_SIZE)):  # Rounding is slow, and 10 rows often suffice.
        yield {name: _interpolate(equation, name, values[:size], digits) for name, values in fractions.items()}, size


def _interpolate(equation: Equation, name: str, fractions: FloatArray, digits: int) -> FloatArray:
    """Return the values at `fractions` (0 to 1) of the range of the input `name`, rounded to `digits`."""
    bounds = [bound for bound in equation.validity if bound.expression == Symbol(name)]
    low = max((bound.low for bound in bounds), default=-math.inf)
    high = min((bound.high for bound in bounds), default=math.inf)
    if math.isinf(low):
        low = 0.2 if high > 0.2 else high - 20
    if math.isinf(high):
        high = max(100 * low, 20)
    values = low ** (1 - fractions) * high**fractions if low > 0 else low * (1 - fractions) + high * fractions
    return _round_digits(values, digits)


def _round_digits(values: FloatArray, digits: int) -> FloatArray:
    return np.char.mod(f"%.{digits}g", values).astype(np.float64)
