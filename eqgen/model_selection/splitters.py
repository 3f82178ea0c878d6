"""The folds of a count, of a scikit-learn splitter or of a list, none of which separates a group or replicates."""

import warnings
from collections.abc import Iterable
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.model_selection.groups import label_replicates, merge_linked_groups
from eqgen.model_selection.partition import Partition
from eqgen.model_selection.splits import FOLD_COUNT, Fold

MAX_SPLITS = 10_000


class FoldSet(NamedTuple):
    """`folds` has those of each of `repeats` in turn. `splitter` is a class name, or "" for eqgen's own folds."""

    folds: list[Fold]
    repeats: int = 1
    splitter: str = ""
    notes: tuple[Message, ...] = ()


def resolve_folds(partition: Partition, folds: Any, repeats: Any) -> FoldSet:
    """`folds` is None for the default, a count, a splitter, or pairs of training and held-out row indices."""
    if isinstance(repeats, bool) or not isinstance(repeats, Integral) or int(repeats) < 1:
        raise InputError(f"{format_option('repeats')} must be a whole number from 1, not {repeats!r}.")
    if folds is None or isinstance(folds, Integral):
        return _draw_repeated_folds(partition, FOLD_COUNT if folds is None else int(folds), int(repeats))
    if isinstance(folds, str | type) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        raise InputError(
            f"{format_option('folds')} must be a whole number, a scikit-learn splitter such as GroupKFold(10), "
            f"or pairs of row indices, not {folds!r}."
        )
    if repeats != 1:
        raise InputError(f"{format_option('repeats')} needs a number of folds. A splitter sets its own repeats.")
    return _apply_splitter(partition, folds)


def _draw_repeated_folds(partition: Partition, count: int, repeats: int) -> FoldSet:
    if count < 2:
        raise InputError(f"{format_option('folds', count)} is too few for cross-validation. Pass at least 2.")
    if min(count, len(partition.duplicates.dataset)) * repeats > MAX_SPLITS:
        raise InputError(f"The folds × {format_option('repeats')} exceed the limit of {MAX_SPLITS:,}. Pass fewer.")
    seeds = [partition.seed, *np.random.default_rng(partition.seed).integers(2**31, size=repeats - 1).tolist()]
    draws = [partition.draw_folds(count, seed) for seed in seeds]
    actual_count = len(draws[0])
    is_reduced = actual_count < count and (count != FOLD_COUNT or repeats > 1)
    notes = (Message("model_selection.fewer_folds", count=actual_count, is_repeated=repeats > 1),) * is_reduced
    return FoldSet([fold for draw in draws for fold in draw], repeats, notes=notes)


def _apply_splitter(partition: Partition, splitter: Any) -> FoldSet:
    """Keep the held-out rows of `splitter`, and drop their duplicates from training. A split group is an error."""
    dataset, groups = partition.duplicates.dataset, partition.group_codes
    duplicates = merge_linked_groups(partition.duplicates.near_codes, label_replicates(dataset.input_matrix))
    name = type(splitter).__name__ if hasattr(splitter, "split") else "the given folds"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            arguments = dataset.X, dataset.y, duplicates if groups is None else groups
            pairs = splitter.split(*arguments) if hasattr(splitter, "split") else splitter
            folds = [_validate_fold(*pair, row_count=len(dataset)) for pair in islice(pairs, MAX_SPLITS + 1)]
    except (TypeError, ValueError) as error:
        raise InputError(f"{format_option('folds')} cannot split these {len(dataset)} tests: {error}") from None
    if not 0 < len(folds) <= MAX_SPLITS:
        raise InputError(f"{format_option('folds')} must give 1 to {MAX_SPLITS:,} splits.")
    if groups is not None and any(np.isin(groups[training], groups[held_out]).any() for training, held_out in folds):
        raise InputError(
            f"{format_option('folds')}: {name} would put tests of one study ({dataset.group_column}) on both sides. "
            f"Pass a splitter of groups, such as GroupKFold, or {format_option('group', 'none')}."
        )
    purged = [(rows[~np.isin(duplicates[rows], duplicates[held_out])], held_out) for rows, held_out in folds]
    if min(len(training) for training, _ in purged) < 2:
        raise InputError(f"{format_option('folds')}: {name} leaves under 2 training tests that repeat no held-out one.")
    max_dropped = max(len(before[0]) - len(after[0]) for before, after in zip(folds, purged, strict=True))
    notes = (Message("model_selection.purged_replicates", splitter=name, count=max_dropped),) * (max_dropped > 0)
    return FoldSet(purged, splitter=name, notes=notes)


def _validate_fold(training: Any, held_out: Any, *, row_count: int) -> Fold:
    def convert_rows(rows: Any) -> IntArray:
        indices = np.asarray(rows)
        if indices.dtype.kind not in "iu" or not indices.size or indices.min() < 0 or indices.max() >= row_count:
            raise ValueError(f"each side of a fold must be row indices from 0 to {row_count - 1}.")
        return np.unique(indices).astype(np.int64)

    return convert_rows(training), convert_rows(held_out)
