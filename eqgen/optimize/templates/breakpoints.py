"""Fits constants in conditions by grid search, because the loss jumps where one passes a row."""

import math

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.rounding import MAX_DIGITS
from eqgen.optimize.templates.model import COARSE, ConstantFit, TemplateModel

_GRID_POINTS_PER_PASS = 12
_CRITICAL_LIKELIHOOD_RATIO = -2 * math.log(1 - math.sqrt(0.95))
"""The 95% limit for a threshold (Hansen 2000, Sample splitting and threshold estimation)."""


def optimize_breakpoints(model: TemplateModel, best: ConstantFit) -> ConstantFit:
    """Run coordinate descent over the breakpoints, until none moves."""
    converged_count = 0
    for index in list(model.breakpoints) * 4:
        previous, best = best, _scan_breakpoint(model, best, index)
        converged_count = converged_count + 1 if best.loss > previous.loss * (1 - 1e-4) else 1
        if converged_count == len(model.breakpoints):
            break
    return best


def round_breakpoint(model: TemplateModel, values: FloatArray, index: int) -> float:
    """Return the number with the fewest digits that partitions the rows as `values[index]` does."""
    masks, trial = model.compiled.assign_branches(values), values.copy()
    low, high = np.clip(model.find_gap(index, values[index]), *model.bounds[:, index])
    max_decade = math.ceil(math.log10(max(abs(low), abs(high)) or 1))
    for decade in range(max_decade, max_decade - MAX_DIGITS, -1):
        for step in (10.0**decade, 10.0**decade / 2):
            below = math.floor((low + high) / 2 / step)
            nearest = [float(f"{multiple * step:.{MAX_DIGITS}g}") for multiple in (below, below + 1)]
            for trial[index] in sorted(nearest, key=lambda value: abs(2 * value - low - high)):
                if low <= trial[index] <= high and np.array_equal(model.compiled.assign_branches(trial), masks):
                    return float(trial[index])
    return float(values[index])


def estimate_breakpoint_interval(model: TemplateModel, best: ConstantFit, index: int) -> tuple[float, float]:
    """Return the 95% likelihood-ratio interval of the breakpoint `index`."""
    grid = _build_grid(model, index)
    residual_variance = best.loss / max(len(model.measured) - len(model.names), 1)
    max_loss = best.loss + _CRITICAL_LIKELIHOOD_RATIO * residual_variance
    origin = int(np.abs(grid - best.values[index]).argmin())
    ends = []
    for direction in (-1, 1):
        accepted, current, rejections = origin, origin, 0
        while rejections < 4 and 0 <= (current := current + direction * (1 + abs(current - origin) // 8)) < len(grid):
            is_likely = _refit_at(model, best, index, grid[current]).loss <= max_loss
            accepted, rejections = (current, 0) if is_likely else (accepted, rejections + 1)
        ends.append(model.find_gap(index, grid[accepted])[direction > 0])
    return ends[0], ends[1]


def _scan_breakpoint(model: TemplateModel, best: ConstantFit, index: int) -> ConstantFit:
    """Search a coarse grid over the whole range, then finer grids around the best point."""
    grid = _build_grid(model, index)
    while len(grid):
        stride = math.ceil(len(grid) / _GRID_POINTS_PER_PASS)
        fits = [_refit_at(model, best, index, value) for value in grid[stride // 2 :: stride]]
        best = min(best, *fits, key=lambda fit: fit.loss)
        if stride == 1:
            break
        center = int(np.abs(grid - best.values[index]).argmin())
        grid = grid[max(center - stride - 1, 0) : center + stride + 2]
    return best


def _build_grid(model: TemplateModel, index: int) -> FloatArray:
    """Return the midpoint of each gap between rows, within the bounds."""
    edges = np.unique(np.clip(model.breakpoints[index], *model.bounds[:, index]))
    return (edges[:-1] + edges[1:]) / 2


def _refit_at(model: TemplateModel, fit: ConstantFit, index: int, value: float) -> ConstantFit:
    return model.fit(np.where(np.arange(len(fit.values)) == index, value, fit.values), COARSE)
