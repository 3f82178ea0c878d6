"""Explains one fitted model: SHAP values and interactions, partial dependence and permutation importance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.inspection import partial_dependence

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.inspection.input_matrix import FunctionRegressor, InputMatrix, MatrixPredictor
from eqgen.inspection.permutation import FoldModel, FoldStatistics, compute_permutation_importance
from eqgen.inspection.shap_values import ShapPlan, compute_interactions, compute_shap_values, select_background
from eqgen.parallel.blas import limit_blas_threads
from eqgen.parallel.context import RunContext

MAX_DETAILED_INPUTS = 16
"""Only this many inputs, those with the largest SHAP values, get interactions and plots of their own."""
_MAX_EXPLAINED_ROWS = 2000
_SHAP_PREDICTIONS, _INTERACTION_PREDICTIONS = 240_000, 45_000
_MIN_INTERACTION_ROWS = 24
_DEPENDENCE_ROWS, _GRID_POINTS = 200, 13
_MAX_LEVELS = 12


class PartialDependence(NamedTuple):
    """The mean prediction with an input set to each value of `grid`, which for a category are indices of levels."""

    grid: FloatArray
    average: FloatArray


@dataclass(frozen=True, eq=False)
class Explanation:
    """`effects` has the SHAP values of the `rows` of `matrix`. With `base_value`, each row's sum to its prediction.

    `interactions`, by decreasing strength, and `dependence` refer to the columns by index. `permutation` has the R²
    lost for each column, and is empty without measured values.
    """

    matrix: InputMatrix
    rows: IntArray
    effects: FloatArray
    base_value: float
    background: FloatArray
    plan: ShapPlan
    interactions: Mapping[tuple[int, int], float]
    dependence: Mapping[int, PartialDependence]
    permutation: Sequence[FoldStatistics]
    r2: float | None

    @property
    def order(self) -> list[int]:
        """The column indices by decreasing mean absolute SHAP value."""
        return np.argsort(-np.abs(self.effects).mean(axis=0), kind="stable").tolist()


def compute_explanation(
    predict: MatrixPredictor,
    matrix: InputMatrix,
    measured: FloatArray | None,
    fold_models: Sequence[FoldModel],
    case_index: int,
    effort: float,
    seed: int,
    context: RunContext,
) -> Explanation:
    """Explain `predict` on a sample of `matrix` that includes the row `case_index`. `effort` scales the budgets.

    `fold_models` give the permutation importance against `measured`.
    """
    X, rng = matrix.values, np.random.default_rng(seed)
    shuffled = rng.permutation(len(X))
    rows = np.union1d(shuffled[:_MAX_EXPLAINED_ROWS], [case_index])
    plan = ShapPlan.from_budget(effort * _SHAP_PREDICTIONS, len(rows), X.shape[1])
    background = select_background(X, plan.background_size, rng)
    shap_rng, permutation_rng = rng.spawn(2)

    def measure_permutation() -> tuple[list[FoldStatistics], float | None]:
        if measured is None:
            return [], None
        return compute_permutation_importance(fold_models, X, measured, permutation_rng)

    def measure_interactions(indices: list[int]) -> dict[tuple[int, int], float]:
        predictions_per_row = len(background) * len(indices) * (len(indices) + 1)
        row_count = max(_MIN_INTERACTION_ROWS, int(effort * _INTERACTION_PREDICTIONS / predictions_per_row))
        strengths = compute_interactions(predict, X[shuffled[:row_count]], background, base_value, indices)
        return dict(sorted(strengths.items(), key=lambda item: -item[1]))

    with limit_blas_threads():
        effects, base_value = compute_shap_values(predict, X[rows], background, plan, shap_rng, context)
        indices = np.argsort(-np.abs(effects).mean(axis=0), kind="stable")[:MAX_DETAILED_INPUTS].tolist()
        tasks: list[Any] = [measure_permutation, partial(measure_interactions, indices)]
        tasks.append(partial(_compute_dependence, predict, matrix, shuffled[:_DEPENDENCE_ROWS], indices))
        (permutation, r2), interactions, dependence = context.run_tasks(tasks, prefer="threads")
    return Explanation(matrix, rows, effects, base_value, background, plan, interactions, dependence, permutation, r2)


def _compute_dependence(
    predict: MatrixPredictor, matrix: InputMatrix, rows: IntArray, indices: Sequence[int]
) -> dict[int, PartialDependence]:
    """Return the curve of each of the inputs `indices`, averaged over those of `rows` for which it is defined.

    scikit-learn calls the model once for each grid point, which for a forest costs more than the rows do. So the inputs
    are stacked, and the feature that it varies is the index into every input's grid.
    """
    grids = [_build_grid(matrix, index) for index in indices]
    padded = np.array([np.resize(grid, _GRID_POINTS) for grid in grids])

    def predict_step(points: FloatArray) -> FloatArray:
        steps, blocks, row_indices = points.T.astype(int)
        X = matrix.values[row_indices]
        X[np.arange(len(X)), np.take(indices, blocks)] = padded[blocks, steps]
        return predict(X)

    points = np.array(list(product([0], range(len(indices)), rows)), float)
    options = {"custom_values": {0: np.arange(_GRID_POINTS)}, "method": "brute", "kind": "individual"}
    curves = partial_dependence(FunctionRegressor(predict_step), points, [0], **options).individual
    averages = np.ma.masked_invalid(curves.reshape(len(indices), len(rows), -1)).mean(axis=1).filled(np.nan)
    return {
        index: PartialDependence(grid, average[: len(grid)])
        for index, grid, average in zip(indices, grids, averages, strict=True)
    }


def _build_grid(matrix: InputMatrix, index: int) -> FloatArray:
    """Return tested values from the 2nd to the 98th percentile, or a category's most frequent levels."""
    column = matrix.values[:, index]
    if matrix.names[index] in matrix.levels:
        codes, counts = np.unique(column, return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]])
    if len(values := np.unique(column)) <= _GRID_POINTS:
        return values
    low, high = np.quantile(column, [0.02, 0.98], method="nearest")
    values = values[(values >= low) & (values <= high)] if high > low else values
    return np.unique(np.quantile(values, np.linspace(0, 1, _GRID_POINTS), method="nearest"))
