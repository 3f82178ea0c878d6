from itertools import batched

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

import eqgen
from eqgen import InputError
from eqgen.model_selection.partition import partition_dataset
from eqgen.model_selection.splitters import resolve_folds


def build_partition(group):
    """Return 12 groups of 6 rows, in which consecutive pairs of rows are replicates."""
    rng = np.random.default_rng(0)
    columns = {"source": np.repeat([f"Study {letter}" for letter in "ABCDEFGHIJKL"], 6), "y": rng.uniform(1, 2, 72)}
    frame = pd.DataFrame(columns | {"x": np.repeat(rng.uniform(1, 1000, 36), 2)})
    return partition_dataset(eqgen.read_table(frame).tests("y", group=group), seed=0)


@pytest.fixture(scope="module")
def partition():
    return build_partition("source")


def test_each_repeat_holds_out_every_row_once_in_whole_groups(partition):
    folds = resolve_folds(partition, 4, 3).folds
    assert len({frozenset(tuple(rows) for _, rows in repeat) for repeat in batched(folds, 4, strict=True)}) == 3
    for repeat in batched(folds, 4, strict=True):
        assert sorted(np.concatenate([held_out for _, held_out in repeat])) == list(range(72))
    assert not any(set(training // 6) & set(held_out // 6) for training, held_out in folds)


def test_more_folds_than_groups_are_reduced_with_a_note(partition):
    fold_set = resolve_folds(partition, 20, 1)
    assert len(fold_set.folds) == 12 and "only 12 folds" in fold_set.notes[0]


def test_a_group_splitter_receives_the_groups(partition):
    folds = resolve_folds(partition, LeaveOneGroupOut(), 1).folds
    assert [held_out.tolist() for _, held_out in folds] == np.arange(72).reshape(12, 6).tolist()


def test_a_row_splitter_keeps_its_held_out_rows_and_loses_their_replicates():
    splitter = KFold(3, shuffle=True, random_state=0)
    fold_set = resolve_folds(build_partition("none"), splitter, 1)
    for (training, held_out), (_, expected) in zip(fold_set.folds, splitter.split(np.arange(72)), strict=True):
        assert held_out.tolist() == expected.tolist()
        assert not set(training // 2) & set(held_out // 2)
    assert fold_set.notes[0].code == "model_selection.purged_replicates"


@pytest.mark.parametrize(
    ("folds", "repeats", "message"),
    [
        (KFold(shuffle=True, random_state=0), 1, r"KFold would put tests of one study \(source\) on both sides"),
        (GroupKFold(50), 1, "cannot split these 72 tests"),
        (GroupKFold(3), 2, "`repeats` needs a number of folds"),
        ([([0, 1], [72])], 1, "row indices from 0 to 71"),
        (2.5, 1, "`folds` must be"),
        (1, 1, "at least 2"),
        (5, 0, "`repeats` must be"),
        (5, 10**9, "limit of 10,000"),
    ],
)
def test_invalid_folds_are_rejected(partition, folds, repeats, message):
    with pytest.raises(InputError, match=message):
        resolve_folds(partition, folds, repeats)
