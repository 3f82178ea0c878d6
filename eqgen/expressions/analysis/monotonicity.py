"""Classifies how an equation's result varies with each input, from one-at-a-time sweeps through the tests."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.messages import Message
from eqgen.expressions.ast.evaluation import Columns, get_column, get_row_shape, to_float_array
from eqgen.expressions.base import BaseEquation

Trend = Literal["rises", "falls", "rises then falls", "falls then rises", "goes both ways", "does not change"]

_MAX_ROWS = 400
_GRID_SIZE = 41
_RELATIVE_TOLERANCE = 1e-11
_TRENDS: dict[str, Trend] = {"+": "rises", "-": "falls", "+-": "rises then falls", "-+": "falls then rises"}


@dataclass(frozen=True)
class Direction:
    """The `trend` of the result as the input `name` increases with the others fixed. Constant segments are ignored.

    `turning_point` is the median value of the input at the extremum of a sweep, for a trend with one extremum.
    """

    name: str
    trend: Trend
    turning_point: float | None = None

    @property
    def description(self) -> str:
        if self.turning_point is None:
            return self.trend
        return Message("expressions.turning_trend", trend=self.trend, turning_point=float(f"{self.turning_point:.2g}"))


def compute_directions(equation: BaseEquation, columns: Columns) -> tuple[Direction, ...]:
    """Return the direction of each numeric input. This samples the range of validity; it is not a proof."""
    columns = {variable.name: np.asarray(get_column(variable.name, columns)) for variable in equation.inputs}
    return tuple(_compute_direction(equation, name, columns) for name in columns if name not in equation.categories)


def _compute_direction(equation: BaseEquation, name: str, columns: Columns) -> Direction:
    sweeps = _build_sweeps(name, columns)
    results = np.where(equation.outside(sweeps), np.nan, equation.evaluate(sweeps))
    patterns, turning_points = set(), []
    for values, result in zip(sweeps[name], results, strict=True):
        is_valid = np.isfinite(result)
        pattern, points = _find_sign_pattern(values[is_valid], result[is_valid])
        patterns.add(pattern)
        turning_points += points
    # A monotonic sweep is consistent with one that has an extremum.
    patterns = patterns - {"", "+", "-"} or patterns - {""}
    trend = _TRENDS.get(",".join(patterns), "goes both ways") if patterns else "does not change"
    return Direction(name, trend, float(np.median(turning_points)) if patterns in ({"+-"}, {"-+"}) else None)


def _build_sweeps(name: str, columns: Columns) -> Columns:
    """Return 2-D columns with a row for each sampled test, along which only `name` changes."""
    (row_count,) = get_row_shape(columns)
    # A trend is most likely to reverse at the extremes of an input.
    extremes = [
        [np.nanargmin(column), np.nanargmax(column)] for column in columns.values() if column.dtype.kind in "iuf"
    ]
    rows = np.unique(np.concatenate([np.linspace(0, row_count - 1, _MAX_ROWS).astype(int), *extremes]))
    values = to_float_array(name, columns[name])
    low, high = np.nanmin(values), np.nanmax(values)
    grid = np.union1d(np.linspace(low, high, _GRID_SIZE), np.nanquantile(values, np.linspace(0, 1, _GRID_SIZE)))
    # Small steps from the test itself remain valid where the bound on a ratio excludes most of the grid.
    local_points = np.clip(values[rows, None] * [0.999, 1, 1.001], low, high)
    points = np.sort(np.hstack([local_points, np.tile(grid, (len(rows), 1))]), axis=1)
    return {key: np.broadcast_to(column[rows, None], points.shape) for key, column in columns.items()} | {name: points}


def _find_sign_pattern(values: FloatArray, results: FloatArray) -> tuple[str, list[float]]:
    """Return the signs of the monotonic runs of `results`, such as "+-" for a peak, and the `values` at its extrema."""
    steps = np.diff(results)
    is_significant = np.abs(steps) > _RELATIVE_TOLERANCE * np.abs(results).max(initial=0)
    is_rising = steps[is_significant] > 0
    pattern = "".join("+" if is_positive else "-" for is_positive, _ in groupby(is_rising.tolist()))
    return pattern, values[1:][is_significant][:-1][is_rising[:-1] != is_rising[1:]].tolist()
