"""Grid search on folds that keep groups and replicates together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid

from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.model_selection import build_group_folds, label_independent_groups

MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Tuning:
    """Each of the `candidates` has its cross-validated RMSE in `errors`, of the logarithm if `on_logarithm`."""

    candidates: tuple[dict[str, Any], ...]
    errors: tuple[float, ...]
    on_logarithm: bool

    @property
    def best_settings(self) -> dict[str, Any]:
        return self.candidates[int(np.argmin(self.errors))]


def validate_grid(grid: Any) -> None:
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise InputError(f'grid is {grid!r}. Give the values to try for each setting, as in {{"hidden": [2, 4]}}.')
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
            raise InputError(f"grid has {values!r} for {name}. Give a list of the values to try.")
    if (count := len(ParameterGrid(dict(grid)))) > MAX_CANDIDATES:
        raise InputError(f"grid has {count:,} combinations, and the limit is {MAX_CANDIDATES:,}. Try fewer values.")


def tune_settings(
    build_candidate: Callable[[dict[str, Any]], Any],
    grid: Mapping[str, Sequence[Any]],
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    logarithms: bool,
    seed: int,
) -> Tuning:
    """Cross-validate the estimator that `build_candidate` returns for each combination in `grid`.

    `GridSearchCV` would give `groups` to the folds only, while estimators need them for their checking sets too.
    """
    frame, measured = pd.DataFrame(X), np.asarray(y, dtype=float)
    numbers = frame.infer_objects().select_dtypes("number").to_numpy(float)
    has_several_groups = label_independent_groups(numbers, groups).any()
    folds = build_group_folds(numbers, groups if has_several_groups else None, seed=seed)
    on_logarithm = bool(logarithms and measured.min() > 0)
    transform = np.log if on_logarithm else np.asarray

    def compute_error(settings: dict[str, Any]) -> float:
        predicted = np.empty(len(measured))
        for training, held_out in folds:
            raise_if_cancelled()
            by_row = (None if values is None else np.asarray(values)[training] for values in (groups, sample_weight))
            model = build_candidate(settings).fit(frame.iloc[training], measured[training], *by_row)
            predicted[held_out] = model.predict(frame.iloc[held_out])
        error = np.sqrt(np.average((transform(predicted) - transform(measured)) ** 2, weights=sample_weight))
        return float(error) if np.isfinite(error) else np.inf

    candidates = tuple(ParameterGrid({name: list(values) for name, values in grid.items()}))
    return Tuning(candidates, tuple(map(compute_error, candidates)), on_logarithm)
