"""Nearest neighbours, weighted by a kernel of their distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.neighbors import KDTree
from sklearn.utils.validation import check_is_fitted, validate_data

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.model_selection import build_group_folds, label_independent_groups
from eqgen.surrogates.training import drop_zero_weights, require_choice, require_count, require_number, validate_samples

# Each takes distances as fractions of the distance to the nearest row that is not a neighbour.
_KERNELS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "linear": lambda distance: 1 - distance + 1e-12,
    "inverse": lambda distance: 1 / (distance + 1e-12),
    "exponential": lambda distance: np.exp(-3 * distance),
    "gaussian": lambda distance: np.exp(-3 * distance**2),
}

_MAX_NEIGHBORS = 20


@dataclass(eq=False, repr=False)
class KernelNeighbors(RegressorMixin, BaseEstimator):
    """The kernel-weighted mean of the nearest training rows.

    Distance is Euclidean on standardised inputs, each squared difference multiplied by its entry in `input_weights`.
    `kernel` is "linear", "inverse", "exponential" or "gaussian". With `n_neighbors=None`, k is chosen from 1 to 20 by
    cross-validation that keeps replicates, and the `groups` passed to `fit`, together. It is stored in `n_neighbors_`.
    """

    n_neighbors: int | None = None
    kernel: str = "gaussian"
    input_weights: Sequence[float] | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`sample_weight` multiplies each neighbour's kernel weight."""
        (X, y, sample_weight), groups = drop_zero_weights(validate_samples(self, X, y, sample_weight), groups)
        self.sample_weight_ = np.ones(len(y)) if sample_weight is None else sample_weight
        self._check_parameters(X.shape[1])
        weights = np.ones(X.shape[1]) if self.input_weights is None else np.asarray(self.input_weights, dtype=float)
        self.input_scales_ = np.sqrt(weights) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        points = X * self.input_scales_
        self.tree_, self.targets_ = KDTree(points), y.astype(float)
        self.n_neighbors_ = min(self.n_neighbors or self._select_k(points, groups), len(y))
        return self

    def predict(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, reset=False) * self.input_scales_
        distances, rows = self.tree_.query(points, min(self.n_neighbors_ + 1, len(self.targets_)))
        return self._average_neighbors(distances, rows, self.n_neighbors_)

    def _average_neighbors(self, distances: FloatArray, rows: IntArray, k: int) -> FloatArray:
        bandwidth = distances[:, : k + 1].max(axis=1, keepdims=True)
        weights = _KERNELS[self.kernel](distances[:, :k] / np.where(bandwidth > 0, bandwidth, 1))
        return np.average(self.targets_[rows[:, :k]], axis=1, weights=weights * self.sample_weight_[rows[:, :k]])

    def _select_k(self, points: FloatArray, groups: Any) -> int:
        """Return the k with the least cross-validated squared error, or all rows if they are all replicates."""
        if not label_independent_groups(points, groups).any():
            groups = None
            if not label_independent_groups(points).any():
                return len(points)
        errors = np.zeros(_MAX_NEIGHBORS)
        for train, held_out in build_group_folds(points, groups, 5, self.random_state):
            raise_if_cancelled()
            distances, rows = KDTree(points[train]).query(points[held_out], min(_MAX_NEIGHBORS + 1, len(train)))
            for k in range(1, _MAX_NEIGHBORS + 1):
                predicted = self._average_neighbors(distances, train[rows], k)
                errors[k - 1] += np.sum(self.sample_weight_[held_out] * (predicted - self.targets_[held_out]) ** 2)
        return int(errors.argmin()) + 1

    def _check_parameters(self, input_count: int) -> None:
        require_choice("kernel", self.kernel, _KERNELS)
        if self.n_neighbors is not None:
            require_count("n_neighbors", self.n_neighbors)
        if self.input_weights is not None:
            weights = np.asarray(self.input_weights, dtype=object)
            if weights.shape != (input_count,) or not weights.any():
                raise InputError(
                    f"input_weights is {self.input_weights!r}. Give {input_count} numbers, one per input, not all 0."
                )
            for weight in weights:
                require_number("One of input_weights", weight)
