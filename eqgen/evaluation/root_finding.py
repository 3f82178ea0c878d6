"""Solves an equation for one input, by a grid search and bisection that are vectorised over rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.expressions import Columns, Equation, Symbol

_POSITIVE_GRID = np.r_[0, np.geomspace(1e-12, 1e12, 24 * 12 + 1)]
_RANGE_POINT_COUNT = 200
_BISECTION_COUNT = 60
_TOLERANCE = 1e-9


def solve_for_input(equation: Equation, name: str, columns: Columns) -> tuple[FloatArray, FloatArray]:
    """Return each row's lowest and highest value of input `name` that gives the target's value in `columns`, or NaN."""
    lowest, highest = (np.full(len(columns[equation.target.name]), np.nan) for _ in range(2))
    for grid in _iter_grids(equation, name):
        if len(rows := np.flatnonzero(np.isnan(lowest))):
            indices, roots = _find_roots(equation, name, {key: values[rows] for key, values in columns.items()}, grid)
            np.fmin.at(lowest, rows[indices], roots)
            np.fmax.at(highest, rows[indices], roots)
    return lowest, np.where(np.isclose(lowest, highest, rtol=1e-6, atol=0), lowest, highest)


def _iter_grids(equation: Equation, name: str) -> Iterator[FloatArray]:
    """Yield grids over the range of input `name`, all positive values, and negative ones if the range allows any."""
    bound = next((bound for bound in equation.validity if bound.expression == Symbol(name)), None)
    if bound:
        limits = [limit for limit in (bound.low, bound.high) if np.isfinite(limit)] or [0]
        grid = np.unique(np.r_[-_POSITIVE_GRID, _POSITIVE_GRID, np.linspace(limits[0], limits[-1], _RANGE_POINT_COUNT)])
        yield grid[(grid >= bound.low) & (grid <= bound.high)]
    yield _POSITIVE_GRID
    if not bound or bound.low < 0:
        yield -_POSITIVE_GRID[::-1]


def _find_roots(equation: Equation, name: str, columns: Columns, grid: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the row index and the value of every root that `grid` brackets. Discontinuities and poles are rejected."""

    def compute_residuals(values: FloatArray | float) -> FloatArray:
        return equation.evaluate({**columns, name: values}) - columns[equation.target.name]

    previous = np.sign(compute_residuals(grid[0]))
    brackets = [(np.flatnonzero(previous == 0), grid[0], grid[0])]
    for start, stop in pairwise(grid):
        signs = np.sign(compute_residuals(stop))
        brackets.append((np.flatnonzero(np.abs(signs - previous) > 0), start, stop))
        previous = signs
    brackets.append((np.flatnonzero(previous == 0), grid[-1], grid[-1]))
    indices, starts, stops = zip(*brackets, strict=True)
    left, right = np.repeat([starts, stops], list(map(len, indices)), axis=1)

    rows = np.concatenate(indices)
    columns = {key: values[rows] for key, values in columns.items()}  # From here on, one row for each bracket.
    left_residuals = compute_residuals(left)
    scale = np.nan_to_num(np.fmin(np.abs(left_residuals), np.abs(compute_residuals(right))), posinf=0)
    for _ in range(_BISECTION_COUNT):
        middle = (left + right) / 2
        has_left_sign = np.sign(compute_residuals(middle)) == np.sign(left_residuals)
        left, right = np.where(has_left_sign, middle, left), np.where(has_left_sign, right, middle)
    errors = np.abs([compute_residuals(left), compute_residuals(right)])
    is_root = np.fmin(*errors) <= _TOLERANCE * (np.abs(columns[equation.target.name]) + scale)
    return rows[is_root], np.where(errors[0] <= errors[1], left, right)[is_root]
