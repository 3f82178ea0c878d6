"""Chooses between an input that has missing values and the rows that lack it, by cross-validated error."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data.cells import Cells

MIN_ROW_COUNT = 10

_FREE_ROW_FRACTION, _FREE_ROW_COUNT = 0.05, 2
"""Inputs that together cost no more rows than either limit are kept untested."""
_MIN_ROW_FRACTION = 0.2
_ROW_COST_EXPONENT = 0.25
"""The error must fall by the fraction of rows kept, to this power: by 16% for half of the rows."""
_UNINFORMATIVE_ERROR_RATIO = 0.9
_MAX_ROWS = 3000
_MAX_FEATURES = 60
_FOLD_COUNT = 5
_RIDGE_PENALTY = 0.3


@dataclass(frozen=True, eq=False)
class InputCandidates:
    """Inputs with gaps, on the rows that have a target. `values` and `is_filled` have the shape (row, input)."""

    names: tuple[str, ...]
    values: FloatArray
    is_filled: BoolArray
    measured: FloatArray
    groups: Cells | None
    row_numbers: IntArray
    required: frozenset[str]

    def select_rows(self, rows: BoolArray | IntArray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        arrays = {name: getattr(self, name)[rows] for name in ("values", "is_filled", "measured", "row_numbers")}
        return replace(self, groups=groups, **arrays)

    def subsample_rows(self) -> Self:
        if len(self.measured) <= _MAX_ROWS:
            return self
        return self.select_rows(np.sort(np.random.default_rng(0).choice(len(self.measured), _MAX_ROWS, replace=False)))

    def mask_complete_rows(self, indices: Collection[int]) -> BoolArray:
        return np.asarray(self.is_filled[:, list(indices)].all(axis=1))


def select_inputs(candidates: InputCandidates) -> tuple[str, ...]:
    """Return the inputs to keep: forward selection adds each whose gain in error outweighs the rows that it costs."""
    scorer, row_count = _RidgeScorer(candidates), len(candidates.measured)
    required = frozenset(index for index, name in enumerate(candidates.names) if name in candidates.required)
    selected = _add_cheap_inputs(candidates, required, 1 - _FREE_ROW_FRACTION)
    min_row_count = max(MIN_ROW_COUNT, _MIN_ROW_FRACTION * row_count)
    while True:
        extensions = dict.fromkeys(
            _add_cheap_inputs(candidates, selected | {index}, 1 - _FREE_ROW_FRACTION)
            for index in range(len(candidates.names))
            if index not in selected and candidates.mask_complete_rows(selected | {index}).sum() >= min_row_count
        )
        gains = {extension: scorer.compute_net_gain(selected, extension) for extension in extensions}
        if not gains or max(gains.values()) <= 0:
            break
        selected = max(gains, key=lambda extension: gains[extension])
    # If the regression predicts nothing, it cannot show that an input is useless.
    if scorer.compute_net_gain(frozenset(), selected, 0.0) <= -math.log(_UNINFORMATIVE_ERROR_RATIO):
        selected = _add_cheap_inputs(
            candidates, selected, row_count / 2 / max(int(candidates.mask_complete_rows(selected).sum()), 1)
        )
    return tuple(
        candidates.names[index] for index in sorted(selected or [int(candidates.is_filled.sum(axis=0).argmax())])
    )


def _add_cheap_inputs(candidates: InputCandidates, selected: frozenset[int], kept_fraction: float) -> frozenset[int]:
    """Return `selected` with the inputs that together leave `kept_fraction` of its complete rows, fullest first."""
    rows, indices = candidates.mask_complete_rows(selected), set(selected)
    row_count = int(rows.sum())
    min_row_count = max(min(kept_fraction * row_count, row_count - _FREE_ROW_COUNT), min(MIN_ROW_COUNT, row_count))
    for index in np.argsort(-candidates.is_filled[rows].sum(axis=0), kind="stable").tolist():
        if (remaining := rows & candidates.is_filled[:, index]).sum() >= min_row_count:
            rows = remaining
            indices.add(index)
    return frozenset(indices)


class _RidgeScorer:
    """Cross-validates polynomial ridge regressions on standardized values, or their logarithms where positive."""

    def __init__(self, candidates: InputCandidates) -> None:
        self._candidates = candidates
        self._features = np.column_stack([_standardize(column) for column in candidates.values.T])
        self._response = _standardize(candidates.measured)
        codes = np.argsort(np.argsort(candidates.measured, kind="stable"))
        self._row_folds = codes % _FOLD_COUNT
        self._group_codes = codes if candidates.groups is None else np.unique(candidates.groups, return_inverse=True)[1]
        self._errors: dict[tuple[frozenset[int], bool], FloatArray] = {}

    def compute_net_gain(
        self, selected: frozenset[int], extension: frozenset[int], row_cost_exponent: float = _ROW_COST_EXPONENT
    ) -> float:
        """Return the logarithm of the ratio of errors without and with `extension`, less the cost of its rows.

        Each model is trained on its own complete rows, and both are scored on those of `extension`.
        """
        old_rows, rows = (self._candidates.mask_complete_rows(indices) for indices in (selected, extension))
        if not rows.any():
            return 0.0
        is_grouped = len(np.unique(self._group_codes[rows] % _FOLD_COUNT)) >= 3
        old_error, error = (
            self._compute_errors(indices, is_grouped)[:, rows].mean(axis=1).min() + 1e-9
            for indices in (selected, extension)
        )
        return math.log(old_error / error) + row_cost_exponent * math.log(rows.sum() / old_rows.sum())

    def _compute_errors(self, indices: frozenset[int], is_grouped: bool) -> FloatArray:
        """Return the absolute held-out errors, with the shape (model, row)."""
        if (indices, is_grouped) not in self._errors:
            rows, linear = self._candidates.mask_complete_rows(indices), self._features[:, sorted(indices)].T
            folds = self._group_codes % _FOLD_COUNT if is_grouped else self._row_folds
            models = [[*linear]]
            if 2 * len(linear) <= _MAX_FEATURES:
                models.append([*linear, *linear**2])
            if math.comb(len(linear) + 2, 2) <= _MAX_FEATURES:
                models.append([*models[-1], *(left * right for left, right in combinations(linear, 2))])
            self._errors[indices, is_grouped] = np.array([self._cross_validate(model, rows, folds) for model in models])
        return self._errors[indices, is_grouped]

    def _cross_validate(self, features: Sequence[FloatArray], rows: BoolArray, folds: IntArray) -> FloatArray:
        matrix, errors = np.column_stack([np.ones(len(rows)), *features]), np.zeros(len(rows))
        for fold in range(_FOLD_COUNT):
            is_training, is_held_out = rows & (folds != fold), folds == fold
            training = matrix[is_training]
            gram = training.T @ training + _RIDGE_PENALTY * np.eye(matrix.shape[1])
            weights = np.linalg.solve(gram, training.T @ self._response[is_training])
            errors[is_held_out] = abs(matrix[is_held_out] @ weights - self._response[is_held_out])
        return errors


def _standardize(values: FloatArray) -> FloatArray:
    """Return z-scores of `values`, or of their logarithms if all have one sign, with 0 for a gap or an invalid cell."""
    scores, is_finite = np.zeros(len(values)), np.isfinite(values)
    if len(finite := values[is_finite]) and finite.any():
        finite = np.log(abs(finite)) if (finite > 0).all() or (finite < 0).all() else finite / abs(finite).max()
        scores[is_finite] = (finite - finite.mean()) / (finite.std() or 1.0)
    return scores.clip(-5, 5)
