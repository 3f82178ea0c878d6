"""Selects the equation of a Pareto front by its held-out error, and computes its held-out predictions."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data.dataset import Dataset
from eqgen.data.provenance import attach_dataset
from eqgen.diagnostics.refit import MAX_REFIT_ROWS, build_refit_model
from eqgen.expressions import Equation
from eqgen.expressions.held_out import compute_prediction_error, list_held_out_cautions
from eqgen.model_selection import compute_scores
from eqgen.model_selection.partition import Partition
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.steering.search_config import SearchConfig
from eqgen.workflows.fit.cross_validation import CrossValidationResult

_CONTRADICTION_RATIO = 1.25
"""An equation is contradicted if its held-out error exceeds this multiple of the lowest on the front."""
_LEAST_CHANGE_RATIO = 2.0
"""The same against longer equations, where the user has asked for the shortest correction."""
_REPLACEMENT_RATIO = 1.1
"""A replacement's held-out error must be within this multiple of the lowest."""
_AGREEMENT_TOLERANCE = 0.05
"""Two errors describe the same equation if they differ by less than this fraction."""
_MAX_STORED_PREDICTIONS = 900_000
"""The limit on alternatives × rows of held-out predictions, so that equation.json can be opened."""


@dataclass(frozen=True, eq=False)
class HeldOutFront:
    """The front of `search`, found on all of `dataset`, with the searches of `cross_validation`."""

    search: SearchResult
    cross_validation: CrossValidationResult
    dataset: Dataset
    config: SearchConfig

    def select_index(self) -> int:
        """Return the index that the search selected, or the nearest in size if the held-out error contradicts it."""
        front, selected_index = self.search.front, self.search.selected_index
        errors = np.array([self._compute_held_out_error(equations) for equations in self._counterparts])
        errors[[not point.equation.inputs and point is not front[selected_index] for point in front]] = np.inf
        generalizes = errors[selected_index] <= _CONTRADICTION_RATIO * self._compute_fitted_error(front[selected_index])
        if (
            self.config.steering.least_change
            and generalizes
            and errors[selected_index] <= _LEAST_CHANGE_RATIO * errors.min()
        ):
            errors[selected_index + 1 :] = np.inf
        floor = 1e-9 * (1 if self.config.sign else self.dataset.measured.std())  # Below it, errors are rounding noise.
        if errors[selected_index] <= _CONTRADICTION_RATIO * errors.min() + floor:
            return selected_index
        candidates = np.flatnonzero(errors <= _REPLACEMENT_RATIO * errors.min())
        return int(min(candidates, key=lambda index: abs(front[index].size - front[selected_index].size)))

    def build_equation(self, selected_index: int, partition: Partition) -> Equation:
        """Return the equation at `selected_index` and its alternatives, with held-out predictions and cautions."""
        dataset, front = self.dataset, self.search.front

        def annotate_equation(index: int) -> Equation:
            raise_if_cancelled()
            equation, predictions = attach_dataset(front[index].equation, dataset), self.predict_held_out(index)
            if equation.inputs or index != selected_index:
                cautions = list_held_out_cautions(dataset.measured, predictions, bool(self.config.sign))
            else:
                cautions = (Message("fit.no_equation", target=dataset.target.name),)
            notes = () if front[index].is_verified else (Message("fit.unverified"),)
            held_out = partition.record_held_out(equation, predictions)
            return replace(equation, held_out=held_out, cautions=cautions, notes=notes)

        longest_first = [index for index in reversed(range(len(front))) if index != selected_index]
        count = min(len(longest_first), _MAX_STORED_PREDICTIONS // len(dataset))
        indices = [longest_first[step * len(longest_first) // count] for step in reversed(range(count))]
        return replace(annotate_equation(selected_index), alternatives=tuple(map(annotate_equation, indices)))

    def select_counterparts(self, index: int) -> list[Equation | None]:
        """Return the equation of each fold that stands for the front's equation at `index`: the one of its size.

        The folds' recommendations are independent of the printed equation, so they are preferred at equal error.
        """
        counterparts = self._counterparts[index]
        if index == self.search.selected_index:
            recommended_error, error = (
                self._compute_held_out_error(equations)
                for equations in (self.cross_validation.fold_recommendations, counterparts)
            )
            if np.isclose(recommended_error, error, rtol=_AGREEMENT_TOLERANCE):
                return self.cross_validation.fold_recommendations
        return counterparts

    def predict_held_out(self, index: int) -> FloatArray:
        """Return a prediction of every test, made without its fold, that describes the front's equation at `index`.

        If its counterparts' held-out error is below its training error, they are different equations. Its
        predictions are then used instead, without the influence of each row's fold on its constants.
        """
        predictions = self.cross_validation.predict(self.select_counterparts(index))
        fitted = self.search.front[index].equation.evaluate(self.dataset.columns)
        if self.config.template.has_placeholder and self._has_lower_error(predictions, fitted):
            with suppress(InputError):
                refitted = self._remove_fold_influence(index, fitted)
                if np.isfinite(self._compute_error(refitted)) and self._has_lower_error(predictions, refitted):
                    return refitted
        return predictions

    @cached_property
    def _counterparts(self) -> list[list[Equation | None]]:
        """By index in the front, and then by fold."""
        return [self.cross_validation.find_counterparts(point, self.dataset) for point in self.search.front]

    def _has_lower_error(self, predictions: FloatArray, others: FloatArray) -> bool:
        """Return whether `predictions` have a lower error than `others`, or a clearly lower headline COV."""
        cov, other_cov = (compute_scores(self.dataset.measured, values).cov for values in (predictions, others))
        has_lower_cov = cov is not None and other_cov is not None and cov < (1 - _AGREEMENT_TOLERANCE) * other_cov
        return has_lower_cov or self._compute_error(predictions) < self._compute_error(others)

    def _remove_fold_influence(self, index: int, fitted: FloatArray) -> FloatArray:
        """Return `fitted`, each prediction moved as far as leaving out its fold moves a refit of the constants.

        The refit alone would not describe the printed equation, whose constants also follow sweeps and rounding.
        """
        dataset, search = self.dataset, replace(self.search, selected_index=index)
        rows = np.arange(0, len(dataset), math.ceil(len(dataset) / MAX_REFIT_ROWS))
        model = build_refit_model(search, dataset.select_rows(rows), self.config)
        with_fold = model.refit_and_predict(search.equation, dataset.select_rows(rows), dataset)
        without_fold = np.empty(len(dataset))
        for training, held_out in self.cross_validation.folds:
            training_rows = dataset.select_rows(np.intersect1d(rows, training))
            without_fold[held_out] = model.refit_and_predict(
                search.equation, training_rows, dataset.select_rows(held_out)
            )
        with np.errstate(all="ignore"):
            return fitted * without_fold / with_fold if self.config.sign else fitted + without_fold - with_fold

    def _compute_error(self, predictions: FloatArray) -> float:
        return compute_prediction_error(self.dataset.measured, predictions, bool(self.config.sign))

    def _compute_held_out_error(self, equations: list[Equation | None]) -> float:
        return self._compute_error(self.cross_validation.predict(equations))

    def _compute_fitted_error(self, point: ParetoPoint) -> float:
        return self._compute_error(point.equation.evaluate(self.dataset.columns))
