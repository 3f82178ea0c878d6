"""Cross-validation folds and single splits in which no group and no replicate set is on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.model_selection.groups import encode_group_labels, label_independent_groups, label_replicates

Fold = tuple[IntArray, IntArray]

FOLD_COUNT = 5
_MAX_MERGED_SIZE_RATIO = 1.5  # Of a merged group, to the larger of a fold and the largest original group.
_GREEDY_GROUPS_PER_PART = 10  # The remaining groups are small enough to be assigned in consecutive runs.
_METHODS = ("random", "striped", "blocked", "matched", "study")
_MATCHING_DRAW_COUNT = 200


@dataclass(frozen=True)
class Split:
    """Row indices. A model is fitted on `training`, stopped or selected on `checking`, and scored on `test`."""

    training: IntArray
    checking: IntArray
    test: IntArray


@dataclass(frozen=True)
class SplitPlan:
    """How to split the rows. `shares` are training/test or training/checking/test, in any proportion.

    No method separates replicates, or the rows of a named group.

    - `random`: at random.
    - `striped`: round-robin, in row order.
    - `blocked`: consecutive runs of rows.
    - `matched`: the one of many random splits whose sets are most alike in each column's mean and standard deviation.
    - `study`: at random, and an error unless the groups are named.
    """

    method: str = "random"
    shares: Sequence[float] = (70, 15, 15)

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise InputError(f'There is no split "{self.method}". Choose one of: {", ".join(_METHODS)}.')
        is_valid = (
            isinstance(self.shares, list | tuple)
            and len(self.shares) in (2, 3)
            and all(isinstance(share, Real) and 0 <= float(share) < np.inf for share in self.shares)
        )
        if not is_valid or min(self.shares[0], self.shares[-1]) == 0:
            raise InputError(
                f"The shares {self.shares!r} make no split. Give two numbers for training and test, such as 80 and 20, "
                "or three for training, checking and test, such as 70, 15 and 15."
            )
        object.__setattr__(self, "shares", tuple(self.shares))

    def __str__(self) -> str:
        return f"{self.method} {'/'.join(f'{share:g}' for share in self.shares)}"

    def split(self, X: FloatArray, y: FloatArray, groups: ArrayLike | None = None, seed: int = 0) -> Split:
        if self.method == "study" and groups is None:
            raise InputError(f"A split by study needs the column of studies. Name it with {format_option('group')}.")
        fractions = np.array([self.shares[0], sum(self.shares[1:-1]), self.shares[-1]]) / sum(self.shares)
        sets = np.flatnonzero(fractions)
        _, first_rows, codes = np.unique(label_independent_groups(X, groups), return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(first_rows))[codes]  # Renumbered in order of first appearance.
        sizes, rng = np.bincount(codes), np.random.default_rng(seed)
        if len(sizes) < len(sets):
            raise InputError(
                f"{len(sets)} sets need as many independent groups of tests, and there are only {len(sizes)}. "
                "Add independent tests, or group them by another column."
            )
        if self.method == "striped":
            parts = _assign_round_robin(sizes, fractions[sets])
        elif self.method == "blocked":
            parts = _assign_consecutively(sizes, fractions[sets])
        elif self.method == "matched":
            parts = _assign_matching_moments(np.column_stack([X, y]), codes, fractions[sets], rng)
        else:
            parts = _assign_randomly(sizes, fractions[sets], rng)
        if len(np.unique(parts)) < len(sets):
            raise InputError(f"The split {self} leaves a set empty with {len(sizes)} groups. Split at random instead.")
        return Split(*(np.flatnonzero(sets[parts][codes] == index) for index in range(3)))


def build_group_folds(
    X: FloatArray, groups: ArrayLike | None = None, n_folds: int = FOLD_COUNT, seed: int = 0
) -> list[Fold]:
    """Return the training and held-out rows of up to `n_folds` folds of similar size. Each row is held out once.

    Groups that share a replicate are held out together. If that merges too many rows into one group, they are held out
    separately, and replicates of the held-out rows are dropped from that fold's training rows.
    """
    if n_folds < 2:
        raise InputError(f"n_folds={n_folds} is too small for cross-validation. Pass at least 2.")
    merged = label_independent_groups(X, groups)
    max_size = np.bincount(merged).max(initial=0)
    if groups is not None and max_size > compute_max_merged_size(codes := encode_group_labels(groups, len(X)), n_folds):
        replicates = label_replicates(X)
        folds = [
            (training[~np.isin(replicates[training], replicates[held_out])], held_out)
            for training, held_out in _assign_folds(codes, n_folds, seed)
        ]
        if min(len(training) for training, _ in folds) > len(X) - max_size:
            return folds
    return _assign_folds(merged, n_folds, seed)


def compute_max_merged_size(group_codes: IntArray, n_folds: int = FOLD_COUNT) -> float:
    """Return the row count above which a merger of groups is too large to hold out."""
    return _MAX_MERGED_SIZE_RATIO * max(int(np.bincount(group_codes).max(initial=0)), len(group_codes) / n_folds)


def _assign_folds(group_codes: IntArray, n_folds: int, seed: int) -> list[Fold]:
    sizes = np.bincount(group_codes)
    if len(sizes) < 2:
        raise InputError(
            "No tests can be held out: all are from one study, or repeat the same inputs. "
            "Add independent tests, or group them by another column."
        )
    n_folds = min(n_folds, len(sizes))
    row_folds = _assign_randomly(sizes, np.ones(n_folds), np.random.default_rng(seed))[group_codes]
    return [(np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold)) for fold in range(n_folds)]


def _assign_randomly(sizes: IntArray, fractions: FloatArray, rng: np.random.Generator) -> IntArray:
    """Return each group's part, so that the parts' row counts are proportional to `fractions` and none is empty."""
    capacity = fractions / fractions.sum() * sizes.sum()
    parts, is_empty = np.empty(len(sizes), np.int64), np.ones(len(fractions), bool)
    # Largest first packs best; the jitter lets the seed matter when there are few groups.
    order = np.argsort(-sizes * rng.uniform(0.5, 1.0, len(sizes)))
    large, small = np.split(order, [_GREEDY_GROUPS_PER_PART * len(fractions)])
    for index, group in enumerate(large):
        must_fill_empty = is_empty.sum() == len(large) - index
        part = parts[group] = np.argmax(np.where(is_empty | (not must_fill_empty), capacity, -np.inf))
        capacity[part] -= sizes[group]
        is_empty[part] = False
    if len(small):
        small = rng.permutation(small)
        parts[small] = _assign_consecutively(sizes[small], capacity.clip(0))
    return parts


def _assign_consecutively(sizes: IntArray, fractions: FloatArray) -> IntArray:
    midpoints = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.searchsorted(np.cumsum(fractions)[:-1] / fractions.sum(), midpoints)


def _assign_round_robin(sizes: IntArray, fractions: FloatArray) -> IntArray:
    parts, deficits = np.empty(len(sizes), np.int64), np.zeros(len(fractions))
    for group, size in enumerate(sizes):
        deficits += size * fractions
        parts[group] = deficits.argmax()
        deficits[parts[group]] -= size
    return parts


def _assign_matching_moments(
    matrix: FloatArray, group_codes: IntArray, fractions: FloatArray, rng: np.random.Generator
) -> IntArray:
    varying, sizes = matrix[:, np.ptp(matrix, axis=0) > 0], np.bincount(group_codes)
    standardized = (varying - varying.mean(axis=0)) / varying.std(axis=0)

    def compute_mismatch(parts: IntArray) -> float:
        sets = [standardized[parts[group_codes] == part] for part in range(len(fractions))]
        return sum(np.sum(rows.mean(axis=0) ** 2 + (rows.std(axis=0) - 1) ** 2) for rows in sets)

    return min((_assign_randomly(sizes, fractions, rng) for _ in range(_MATCHING_DRAW_COUNT)), key=compute_mismatch)
