"""Random forest, gradient boosting, and `Ensemble`, the default teacher, which is best on unseen groups."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.utils import check_random_state

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import active_token, raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.parallel.blas import limit_blas_threads
from eqgen.surrogates.gaussian_process import encode_random_effects, fit_gaussian_process
from eqgen.surrogates.log_transform import OnLogarithms
from eqgen.surrogates.training import require_count

_MAX_ROWS_PER_TREE = 10_000
_TREE_ROWS_PER_BATCH = 20_000  # Trees × rows between two checks for cancellation.


class BoundedForest(RandomForestRegressor):
    """Limits the bootstrap sample of each tree: 500 full trees on a million rows would take about 45 GB."""

    max_samples: int | float | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        max_samples = self.max_samples
        if max_samples is None and self.bootstrap and len(y) > _MAX_ROWS_PER_TREE:
            self.max_samples = _MAX_ROWS_PER_TREE  # As a default, scikit-learn would reject it for fewer rows.
        try:
            _fit_in_batches(self, partial(super().fit, X, y, sample_weight), len(y))
        finally:
            self.max_samples = max_samples
        return self


def random_forest(
    n_trees: int = 500, min_samples_leaf: int = 1, max_features: float = 1.0, random_state: int = 0
) -> RandomForestRegressor:
    """Return an unfitted forest. `max_features` is the fraction of the inputs that each split considers.

    It uses one core, because the order in which threads sum the trees' predictions changes the last digits.
    """
    require_count("n_trees", n_trees)
    require_count("min_samples_leaf", min_samples_leaf)
    if not (isinstance(max_features, Real) and 0 < max_features <= 1):
        raise InputError(f"max_features is {max_features!r}. Give a fraction of the inputs, above 0 and at most 1.")
    return BoundedForest(
        n_trees, min_samples_leaf=min_samples_leaf, max_features=float(max_features), random_state=random_state
    )


class CancellableBoosting(GradientBoostingRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return super().fit(X, y, sample_weight, monitor=lambda *_: raise_if_cancelled())


def build_gradient_boosting(
    n_trees: int = 300,
    learning_rate: float = 0.05,
    max_depth: int = 4,
    min_samples_leaf: int = 3,
    subsample: float = 0.8,
    random_state: int = 0,
) -> GradientBoostingRegressor:
    require_count("n_trees", n_trees)
    return CancellableBoosting(
        n_estimators=n_trees,
        learning_rate=learning_rate,
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        subsample=subsample,
        random_state=random_state,
    )


class Ensemble(OnLogarithms):
    """The mean, in logarithms, of a Gaussian process and of a ridge power law with extra trees on its residuals.

    Both extrapolate by a power law, where trees alone are constant. The trees fit local detail, and the process is
    smooth. Columns without a constant sign enter linearly.
    """

    def __init__(self, n_trees: int = 30, random_state: int | None = 0) -> None:
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` labels each row's group. The Gaussian process excludes the group effects from its predictions."""
        require_count("n_trees", self.n_trees)
        (X, y, weights), groups = self._fit_transforms(X, y, groups, sample_weight)
        group_codes = encode_random_effects(groups, len(y))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        # A leaf of one row would reproduce it whatever its weight, so each needs half of an average row's.
        min_weight = 0.0 if weights is None else 0.5 / len(y)
        self.trees_ = ExtraTreesRegressor(self.n_trees, min_weight_fraction_leaf=min_weight, random_state=seed)
        with limit_blas_threads():
            self.ridge_ = Ridge().fit(X, y, weights)
            _fit_in_batches(self.trees_, partial(self.trees_.fit, X, y - self.ridge_.predict(X), weights), len(y))
            self.process_ = fit_gaussian_process(X, y, group_codes, np.random.default_rng(seed), weights)
        return self

    def _predict_standardized(self, X: FloatArray) -> FloatArray:
        with limit_blas_threads():
            return (self.ridge_.predict(X) + self.trees_.predict(X) + self.process_.predict(X)) / 2


def _fit_in_batches(forest: Any, fit: Callable[[], object], row_count: int) -> None:
    """Call `fit`, which trains `forest`. A cancellable run adds the same trees in batches, by warm starts."""
    tree_count, warm_start = forest.n_estimators, forest.warm_start
    step = max(1, _TREE_ROWS_PER_BATCH // max(row_count, 1)) if active_token.get() and not warm_start else 0
    try:
        for count in [*range(step, tree_count, step), tree_count] if step else [tree_count]:
            raise_if_cancelled()
            forest.n_estimators = count
            fit()
            forest.warm_start = True
    finally:
        forest.n_estimators, forest.warm_start = tree_count, warm_start
