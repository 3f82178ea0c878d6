"""The outer cross-validation: the surrogates and the whole search, repeated without each fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data.dataset import Dataset
from eqgen.expressions import Equation
from eqgen.expressions.held_out import compute_prediction_error
from eqgen.model_selection import Fold
from eqgen.parallel.context import RunContext
from eqgen.surrogates import default_surrogates
from eqgen.surrogates.surrogate import Surrogate, fit_model
from eqgen.symbolic.augmentation import MAX_FITTED_ROWS
from eqgen.symbolic.pipeline import SearchResult, find_equations
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.steering.search_config import SearchConfig
from eqgen.workflows.fit.fold_inputs import FoldInputs

_MAX_COMPARED_ROWS = 1000
_MAX_RETAINED_ROWS = 1500


@dataclass(frozen=True, eq=False)
class FoldResult:
    """The search without the rows `held_out`, and each surrogate's predictions of them. `failure` is its error."""

    held_out: Dataset
    surrogates: dict[str, FloatArray]
    search: SearchResult | None
    failure: str = ""
    models: dict[str, Surrogate] = field(default_factory=dict)
    """The fitted surrogates, for the ranking, if they are small and take the dataset's own inputs."""

    def find_counterpart(self, point: ParetoPoint, training: Dataset) -> Equation | None:
        """Return this fold's equation of the size of `point`.

        Where its front skips that size, it is the next shorter or the next longer: the one nearer to `point` on the
        fold's `training` rows. Rounding can change an expression's size by a few nodes.
        """
        if self.search is None:
            return None
        front = self.search.front
        index = max(sum(other.size <= point.size for other in front) - 1, 0)
        if front[index].size >= point.size:
            return front[index].equation
        expected = point.equation.evaluate(training.columns)
        return min(
            (other.equation for other in front[index : index + 2]),
            key=lambda equation: compute_prediction_error(
                expected, equation.evaluate(training.columns), bool(training.sign)
            ),
        )


def fit_fold(dataset: Dataset, config: SearchConfig, fold: Fold, inputs: FoldInputs | None = None) -> FoldResult:
    """`inputs` replaces the training rows and `config`, if the fold chose other inputs than `dataset` has."""
    training, held_out = dataset.select_rows(fold[0]), dataset.select_rows(fold[1])
    features = (inputs.convert_rows(held_out) if inputs else held_out).features
    if inputs:
        training, config = inputs.training, inputs.config
    surrogate_rows = training.subsample_rows(MAX_FITTED_ROWS, np.random.default_rng(config.settings.seed))
    models = default_surrogates(config.settings.seed) | ({} if config.teacher is None else {"teacher": config.teacher})
    surrogates, retained = {}, {}
    for name, model in models.items():
        fitted = fit_model(model, surrogate_rows)
        surrogates[name] = fitted.predict(features)
        if not inputs and len(training) <= _MAX_RETAINED_ROWS:
            retained[name] = fitted
        del fitted  # Freed before the next is trained: a large forest can take a hundred megabytes.
    try:
        search = find_equations(training, config, RunContext())
    except InputError as error:
        return FoldResult(held_out, surrogates, None, str(error), retained)
    if inputs:
        front = tuple(point._replace(equation=inputs.fix_extra_inputs(point.equation)) for point in search.front)
        search = replace(search, front=front)
    return FoldResult(held_out, surrogates, search, models=retained)


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """One result for each fold. Each returned array has one value a row, from the fold that held the row out."""

    folds: Sequence[Fold]
    fold_results: Sequence[FoldResult]

    @property
    def fold_recommendations(self) -> list[Equation | None]:
        """The equation that each fold recommends."""
        return [result.search.equation if result.search else None for result in self.fold_results]

    def find_counterparts(self, point: ParetoPoint, dataset: Dataset) -> list[Equation | None]:
        """Return each fold's counterpart of `point`, which was found on all of `dataset`."""
        return [
            result.find_counterpart(
                point, dataset.select_rows(training[:: math.ceil(len(training) / _MAX_COMPARED_ROWS)])
            )
            for result, (training, _) in zip(self.fold_results, self.folds, strict=True)
        ]

    def predict(self, equations: Sequence[Equation | None]) -> FloatArray:
        """Return the predictions of each fold's rows by that fold's equation."""
        pairs = zip(equations, self.fold_results, strict=True)
        return self._pool_folds(
            [equation.evaluate(result.held_out.columns) if equation else np.nan for equation, result in pairs], float
        )

    def find_extrapolated(self, equations: Sequence[Equation | None]) -> BoolArray:
        pairs = zip(equations, self.fold_results, strict=True)
        return self._pool_folds(
            [equation.outside(result.held_out.columns) if equation else True for equation, result in pairs], bool
        )

    @property
    def surrogates(self) -> dict[str, FloatArray]:
        names = self.fold_results[0].surrogates
        return {
            name: self._pool_folds([result.surrogates[name] for result in self.fold_results], float) for name in names
        }

    @property
    def fold_numbers(self) -> IntArray:
        return self._pool_folds(range(1, len(self.folds) + 1), int)

    @property
    def failures(self) -> list[str]:
        return [
            Message("fit.fold_failed", number=number, error=result.failure)
            for number, result in enumerate(self.fold_results, start=1)
            if result.failure
        ]

    def _pool_folds(self, by_fold: Sequence[Any], dtype: type) -> np.ndarray:
        values: np.ndarray = np.empty(sum(len(held_out) for _, held_out in self.folds), dtype=dtype)
        for (_, held_out), fold_values in zip(self.folds, by_fold, strict=True):
            values[held_out] = fold_values
        return values
