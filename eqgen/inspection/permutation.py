"""Permutation importance by scikit-learn, with each fold's rows predicted by that fold's model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.inspection import permutation_importance

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.inspection.input_matrix import FunctionRegressor, MatrixPredictor

_PERMUTED_ROWS = 2000  # For each input, over all folds. Fewer rows are repeated.


class FoldModel(NamedTuple):
    """A model and the indices of the `rows` on which to measure it."""

    predict: MatrixPredictor
    rows: IntArray


@dataclass(frozen=True)
class FoldStatistics:
    """The mean and standard deviation of a measure over the folds. `std` is None for a single fold."""

    mean: float
    std: float | None

    @classmethod
    def from_values(cls, values: FloatArray) -> Self:
        return cls(float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None)


def compute_permutation_importance(
    models: Sequence[FoldModel], X: FloatArray, target: FloatArray, rng: np.random.Generator
) -> tuple[list[FoldStatistics], float]:
    """Return the R² lost by permuting each column of `X`, and the R² itself. An undefined prediction is the mean.

    Values are permuted across the folds, because an input may hardly vary within a few held-out groups.
    """
    quota = math.ceil(_PERMUTED_ROWS / len(models))
    samples = [np.tile(rng.permutation(model.rows)[:quota], math.ceil(quota / len(model.rows))) for model in models]
    rows, boundaries = np.concatenate(samples), np.cumsum(list(map(len, samples)))[:-1]

    def predict(permuted: FloatArray) -> FloatArray:
        parts = zip(models, np.split(permuted, boundaries), strict=True)
        predicted = np.concatenate([model.predict(part) for model, part in parts])
        return np.where(np.isfinite(predicted), predicted, target.mean())

    def score_folds(estimator: Any, permuted: FloatArray, y: FloatArray) -> dict[int, float]:
        errors = np.split((estimator.predict(permuted) - y) / target.std(), boundaries)
        return {index: 1 - float(np.mean(part**2)) for index, part in enumerate(errors)}

    arguments = FunctionRegressor(predict), X[rows], target[rows]
    results = permutation_importance(*arguments, scoring=score_folds, n_repeats=1, random_state=rng.integers(2**31))
    losses = np.column_stack([result.importances_mean for result in results.values()])
    r2 = np.average(list(score_folds(*arguments).values()), weights=[len(model.rows) for model in models])
    return list(map(FoldStatistics.from_values, losses)), float(r2)
