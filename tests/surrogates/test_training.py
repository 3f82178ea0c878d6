import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

from eqgen.surrogates import ANFIS, Definition, TanhNetwork
from eqgen.surrogates.training import Samples, split_checking_set


def split_rows(X, groups=None):
    """Return the indices of the training rows and of the checking rows."""
    training, checking = split_checking_set(
        TanhNetwork(), Samples(X, np.arange(len(X))), None, groups, fraction=0.2, seed=0
    )
    return training[1].astype(int), checking and checking[1].astype(int)


def test_no_group_or_replicate_spans_the_training_and_checking_sets():
    X = np.repeat(np.arange(50.0), 2)[:, None]
    group_codes = np.arange(100) // 10
    for groups, labels in ((None, X[:, 0]), (group_codes, group_codes)):
        training, checking = split_rows(X, groups)
        assert (len(training), len(checking)) == (80, 20)
        assert not set(labels[training]) & set(labels[checking])


def test_all_rows_train_if_the_checking_set_would_be_too_small():
    for training, checking in (
        split_rows(np.arange(12.0)[:, None]),
        split_rows(np.arange(60.0)[:, None], ["A"] * 58 + ["B"] * 2),
    ):
        assert checking is None
        assert len(training) in (12, 60)


@pytest.mark.parametrize("model", [TanhNetwork(2, start="pso", swarm_iterations=5), ANFIS(2)], ids=["network", "ANFIS"])
def test_the_history_has_the_kept_models_errors_in_the_targets_unit(model):
    X = np.random.default_rng(0).uniform(1, 2, (80, 2))
    y = 100 * X[:, 0] ** 3 / X[:, 1]
    history = model.fit(X[:60], y[:60], checking=(X[60:], y[60:])).history_
    for errors, rows in ((history.training, slice(60)), (history.checking, slice(60, None))):
        assert errors[history.best_epoch] == pytest.approx(root_mean_squared_error(y[rows], model.predict(X[rows])))
    assert history.best_epoch == history.checking.argmin()
    if isinstance(model, TanhNetwork):
        assert len(history.swarm) == 6 and history.swarm[-1] == pytest.approx(history.training[0])


def test_an_anfis_says_when_training_left_its_sets_unchanged():
    X = np.random.default_rng(0).uniform(1, 2, (60, 2))
    y = X[:, 0] ** 3 / X[:, 1]
    initial_predictions = ANFIS(2, max_epochs=0, checking_fraction=0).fit(X, y).predict(X)
    model = ANFIS(2).fit(X, y, checking=(X, initial_predictions))
    assert model.sets_ == model.initial_sets_ and "Training did not help" in model.notes_[0]
    default = Definition.load("anfis").build_estimator().fit(X, y)
    assert default.sets_ != default.initial_sets_ and not default.notes_
