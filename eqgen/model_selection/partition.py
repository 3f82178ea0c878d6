"""The folds that every command uses for a dataset: duplicates and linked group labels stay together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Equation, HeldOut
from eqgen.model_selection.duplicates import DuplicateGroups, count_shared_rows, find_duplicates, join_linked_labels
from eqgen.model_selection.groups import label_groups_or_replicates
from eqgen.model_selection.splits import FOLD_COUNT, Fold, Split, SplitPlan, build_group_folds


@dataclass(frozen=True, eq=False)
class Partition:
    """`group_codes` numbers each row's group from 0, with linked labels joined. It is None if no group is named."""

    duplicates: DuplicateGroups
    group_codes: IntArray | None
    folds: list[Fold]
    seed: int

    @cached_property
    def _error_groups(self) -> IntArray:
        return label_groups_or_replicates(self.duplicates.dataset.X.to_numpy(), self.group_codes)

    def record_held_out(self, equation: Equation, predictions: FloatArray) -> HeldOut:
        """Return the record of these folds' `predictions`, with each row's group or else its replicate set."""
        dataset, has_groups = self.duplicates.dataset, self.group_codes is not None
        return HeldOut.from_predictions(
            equation, dataset.source_columns, dataset.measured, predictions, self._error_groups, has_groups
        )

    def draw_folds(self, count: int, seed: int) -> list[Fold]:
        """Return up to `count` folds that keep together the same rows as `folds` do."""
        return _build_folds(self.duplicates, self.group_codes, count, seed)

    def draw_split(self, plan: SplitPlan) -> Split:
        """Return one training, checking and test split that keeps together the same rows as the folds do."""
        dataset, codes = self.duplicates.dataset, self.duplicates.near_codes
        groups = self.group_codes if plan.method == "study" else _select_groups(self.duplicates, self.group_codes)
        split = plan.split(dataset.X.to_numpy(), dataset.measured, groups, self.seed)
        checking = split.checking[~np.isin(codes[split.checking], codes[split.test])]
        return Split(_drop_duplicates(codes, split.training, split.test), checking, split.test)


def partition_dataset(dataset: Dataset, seed: int) -> Partition:
    """Return five folds, or as many as there are groups. A held-out row has no duplicate in the training rows."""
    duplicates, group_codes = find_duplicates(dataset), None
    if dataset.groups is not None:
        links = duplicates.links
        if dataset.excluded_rows:
            values = np.column_stack([*dataset.input_columns.values(), dataset.measured])
            links = [*count_shared_rows(values, dataset.groups, dataset.excluded_rows), *links]
        group_codes = pd.factorize(join_linked_labels(dataset.groups, links))[0].astype(np.int64)
    return Partition(duplicates, group_codes, _build_folds(duplicates, group_codes, FOLD_COUNT, seed), seed)


def _build_folds(duplicates: DuplicateGroups, group_codes: IntArray | None, count: int, seed: int) -> list[Fold]:
    folds = build_group_folds(duplicates.dataset.X.to_numpy(), _select_groups(duplicates, group_codes), count, seed)
    return [(_drop_duplicates(duplicates.near_codes, training, held_out), held_out) for training, held_out in folds]


def _select_groups(duplicates: DuplicateGroups, group_codes: IntArray | None) -> IntArray | None:
    has_near_duplicates = duplicates.near_codes.max() < duplicates.exact_codes.max()
    return duplicates.near_codes if group_codes is None and has_near_duplicates else group_codes


def _drop_duplicates(codes: IntArray, training: IntArray, held_out: IntArray) -> IntArray:
    """Return the `training` rows that duplicate no `held_out` row. Duplicates remain where labels were not joined."""
    is_duplicate = np.isin(codes[training], codes[held_out])
    if is_duplicate.all():
        raise InputError(
            "No tests can be held out: the studies list nearly the same tests. "
            f"Keep one listing with {format_option('where')}, or pass {format_option('group', 'none')}."
        )
    return training[~is_duplicate]
