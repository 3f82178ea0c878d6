import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

from eqgen.core.cancellation import CancellationToken, CancelledError
from eqgen.core.errors import InputError
from eqgen.core.resources import get_bundled_directory
from eqgen.model_selection import build_group_folds, compute_scores
from eqgen.parallel.context import RunContext
from eqgen.surrogates import Ensemble, KernelNeighbors, OnLogarithms, default_surrogates


@pytest.fixture
def X():
    return np.random.default_rng(0).uniform(1, 10, (300, 3))


def evaluate_power_law(X):
    return 2 * X[:, 0] ** 1.5 / X[:, 1] ** 0.5


@pytest.mark.parametrize("estimator", [Ensemble(5), KernelNeighbors(), OnLogarithms()], ids=repr)
def test_estimators_pass_scikit_learns_checks(estimator):
    reason = "As in scikit-learn's forests, a weight of 2 does not give the same draws or neighbours as two rows."
    expected = {} if type(estimator) is OnLogarithms else {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None, on_skip=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("sign", [1, -1])
def test_ensemble_extrapolates_a_power_law(X, sign):
    X_outside = np.array([[15, 0.7, 5], [0.6, 14, 12]])
    assert Ensemble().fit(X, sign * evaluate_power_law(X)).predict(X_outside) == pytest.approx(
        sign * evaluate_power_law(X_outside), rel=0.03
    )


def test_the_ensemble_learns_a_signed_target_from_signed_and_zero_inputs(X):
    X = np.column_stack([X[:, 0] - 5, np.maximum(X[:, 1] - 5, 0), X[:, 2]])
    y = X[:, 0] * X[:, 2] + X[:, 1] ** 2
    assert Ensemble().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.97


def test_a_target_that_is_never_negative_is_never_predicted_negative(X):
    model = Ensemble().fit(X, np.maximum(X[:, 0] - 5, 0))
    assert model.predict(X - 3).min() == 0


@pytest.mark.parametrize("name", default_surrogates())
def test_predictions_are_finite_and_positive_for_extreme_inputs(X, name):
    X_extreme = np.array([[0, 0, 0], [-5, 3, 1e300], [1e300, 1e-300, -1e300]])
    predicted = default_surrogates()[name].fit(X, evaluate_power_law(X)).predict(X_extreme)
    assert np.isfinite(predicted).all() and predicted.min() > 0


def test_extrapolation_is_limited_to_a_factor_of_30(X):
    y = X[:, 0] ** 12
    assert Ensemble().fit(X, y).predict([[90, 5, 5]])[0] == pytest.approx(30 * y.max())


def test_ensemble_is_invariant_to_column_units(X):
    y = evaluate_power_law(X) + X[:, 2]
    expected = Ensemble().fit(X[:200], y[:200]).predict(X[200:])
    rescaled = X * [1e-9, 1, 1e9]
    assert Ensemble().fit(rescaled[:200], 1e-12 * y[:200]).predict(rescaled[200:]) * 1e12 == pytest.approx(
        expected, rel=0.02
    )


def test_seed_determines_the_ensemble(X):
    first, repeated, other = (
        Ensemble(random_state=seed).fit(X, evaluate_power_law(X) + 5).predict(X + 0.1) for seed in (1, 1, 2)
    )
    assert (first == repeated).all() and (first != other).any()


@pytest.mark.parametrize("name", default_surrogates())
def test_cancellation_token_stops_training_and_does_not_change_the_model(name):
    X = np.random.default_rng(0).uniform(1, 10, (700, 3))  # Enough rows for several batches of trees.
    model, y, token = default_surrogates()[name], evaluate_power_law(X) + X[:, 2], CancellationToken()
    expected = clone(model).fit(X, y).predict(X + 0.1)
    with RunContext(cancellation=token):
        assert np.array_equal(model.fit(X, y).predict(X + 0.1), expected)
        token.cancel()
        with pytest.raises(CancelledError):
            model.fit(X, y)


def test_default_surrogates_beat_a_power_law_on_held_out_concrete():
    table = pd.read_csv(get_bundled_directory("datasets") / "concrete.csv").to_numpy()
    X, y = table[:, :-1], table[:, -1]
    train, held_out = build_group_folds(X)[0]
    covs = {
        name: compute_scores(y[held_out], model.fit(X[train], y[train]).predict(X[held_out])).cov
        for name, model in {"law": OnLogarithms(), **default_surrogates()}.items()
    }
    assert max(covs, key=covs.get) == "law"
    assert min(covs, key=covs.get) == "ensemble"


def test_the_inverse_kernel_agrees_with_scikit_learn_on_weighted_distances(X):
    scales = np.sqrt([4, 1, 0.25]) / X[:200].std(axis=0)
    reference = KNeighborsRegressor(4, weights="distance").fit(X[:200] * scales, evaluate_power_law(X[:200]))
    model = KernelNeighbors(4, "inverse", [4, 1, 0.25]).fit(X[:200], evaluate_power_law(X[:200]))
    assert model.predict(X[200:]) == pytest.approx(reference.predict(X[200:] * scales))


@pytest.mark.parametrize(
    ("kernel", "weights"),
    [("linear", [3 / 4, 1 / 2]), ("exponential", np.exp([-3 / 4, -3 / 2])), ("gaussian", np.exp([-3 / 16, -3 / 4]))],
)
def test_kernel_bandwidth_is_the_distance_to_the_next_neighbor(kernel, weights):
    model = KernelNeighbors(2, kernel).fit([[1], [2], [4]], [10, 20, 99])
    assert model.predict([[0]])[0] == pytest.approx(np.average([10, 20], weights=weights))


def test_replicates_do_not_bias_the_selection_of_k(X):
    noise = np.random.default_rng(1).normal(size=len(X))
    assert KernelNeighbors().fit(np.repeat(X, 2, axis=0), np.repeat(noise, 2)).n_neighbors_ > 10
    assert KernelNeighbors().fit(X[:, :1], np.sin(5 * X[:, 0])).n_neighbors_ < 6


@pytest.mark.parametrize(
    "settings",
    [{"kernel": "cubic"}, {"n_neighbors": 0}, {"input_weights": [1, 2]}, {"input_weights": ["a", "b", "c"]}],
    ids=str,
)
def test_error_names_the_invalid_neighbors_parameter(X, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        KernelNeighbors(**settings).fit(X, evaluate_power_law(X))
