import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from eqgen.core.errors import InputError
from eqgen.model_selection import SplitPlan, build_group_folds, label_independent_groups

METHODS = ["random", "striped", "blocked", "matched", "study"]


def simulate_groups(seed=0, group_count=40):
    """Return synthetic groups of uneven size, with replicates within them and a few between them."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(group_count), rng.integers(2, 30, group_count))
    X = np.column_stack([groups + rng.integers(0, 4, len(groups)) / 4, rng.integers(0, 4, len(groups))])
    X[rng.integers(len(X), size=4)] = X[rng.integers(len(X), size=4)]
    return X, rng.lognormal(size=len(X)), groups


def has_overlap(X, groups, first, second):
    return bool({*map(tuple, X[first])} & {*map(tuple, X[second])} or {*groups[first]} & {*groups[second]})


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 30)), min_size=2), st.integers(2, 6), st.integers(0, 9))
def test_no_group_or_replicate_spans_training_and_held_out(rows, n_folds, seed):
    groups, X = np.array(rows)[:, 0], np.array(rows, float)[:, 1:]
    assume(label_independent_groups(X, groups).any())
    folds = build_group_folds(X, groups, n_folds, seed)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(len(X)))
    for training, held_out in folds:
        assert len(training) and len(held_out)
        assert not has_overlap(X, groups, training, held_out)


def test_groups_that_share_a_replicate_are_merged():
    X = np.array([[1.0], [2], [2], [3], [3], [4], [0.0], [-0.0]])
    labels = label_independent_groups(X, ["a", "a", "b", "b", "c", "d", "e", "f"])
    assert pd.factorize(labels)[0].tolist() == [0, 0, 0, 0, 0, 1, 2, 2]


def test_only_identical_rows_are_replicates():
    X = np.random.default_rng(0).integers(-4, 5, (20_000, 5)) * [1, 0.5, 1e-9, 256, 0.1]
    exact = np.unique(X, axis=0, return_inverse=True)[1]
    assert (pd.factorize(label_independent_groups(X))[0] == pd.factorize(exact)[0]).all()


def test_unlabelled_rows_form_one_group():
    labels = label_independent_groups(np.arange(4.0)[:, None], np.array(["a", None, "b", np.nan], dtype=object))
    assert pd.factorize(labels)[0].tolist() == [0, 1, 2, 1]


def test_folds_are_balanced_and_determined_by_seed():
    X, _, groups = simulate_groups()
    first, again, other = (
        [held_out.tolist() for _, held_out in build_group_folds(X, groups, 5, seed)] for seed in (1, 1, 2)
    )
    assert first == again
    assert sorted(first) != sorted(other)
    assert list(map(len, first)) == pytest.approx([len(X) / 5] * 5, rel=0.05)


def test_replicate_in_every_group_still_gives_five_folds():
    groups = np.repeat(np.arange(10), 10)
    X = np.where(np.arange(100) % 10, np.arange(100.0), 0)[:, None]
    folds = build_group_folds(X, groups, 5)
    assert [(len(training), len(held_out)) for training, held_out in folds] == [(72, 20)] * 5
    assert not any(has_overlap(X, groups, *fold) for fold in folds)


def test_few_groups_give_fewer_folds():
    assert len(build_group_folds(np.arange(30.0)[:, None], [0] * 28 + [1, 2], 5)) == 3


@pytest.mark.parametrize(("X", "groups"), [(np.ones((9, 2)), None), (np.arange(9.0)[:, None], ["a"] * 9)])
def test_single_group_cannot_be_held_out(X, groups):
    with pytest.raises(InputError, match="No tests can be held out"):
        build_group_folds(X, groups)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_fractions_groups_and_replicates(method):
    X, y, groups = simulate_groups(group_count=120)
    split = SplitPlan(method, (70, 10, 20)).split(X, y, groups)
    sets = split.training, split.checking, split.test
    assert sorted(np.concatenate(sets)) == list(range(len(X)))
    assert [len(rows) / len(X) for rows in sets] == pytest.approx([0.7, 0.1, 0.2], abs=0.02)
    assert not any(has_overlap(X, groups, sets[index - 1], sets[index]) for index in range(3))


def test_striped_and_blocked_follow_row_order():
    X = np.random.default_rng(0).random((12, 1))
    assert SplitPlan("blocked", (3, 1)).split(X, X[:, 0]).test.tolist() == [9, 10, 11]
    assert np.diff(SplitPlan("striped", (3, 1)).split(X, X[:, 0]).test).tolist() == [4, 4]


def test_matched_sets_differ_less_than_random_sets():
    X = np.random.default_rng(0).lognormal(size=(150, 2))
    y = X.sum(axis=1)

    def compute_mean_gap(method):
        splits = [SplitPlan(method, (80, 20)).split(X, y, seed=seed) for seed in range(8)]
        return np.mean([abs(y[split.test].mean() - y[split.training].mean()) for split in splits])

    assert compute_mean_gap("matched") < compute_mean_gap("random") / 2


@pytest.mark.parametrize("shares", [(100,), (80, 0), (80, -5, 25), (1, 1, 1, 1), "70/30", (70, "30"), (np.nan, 1)])
def test_invalid_shares_are_rejected(shares):
    with pytest.raises(InputError, match="make no split"):
        SplitPlan("random", shares)


def test_split_by_study_requires_groups():
    X, y, _ = simulate_groups()
    with pytest.raises(InputError, match="`group`"):
        SplitPlan("study").split(X, y)
