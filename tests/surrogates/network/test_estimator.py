import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from eqgen.core.errors import InputError
from eqgen.surrogates import TanhNetwork
from eqgen.surrogates.network.architecture import Architecture
from eqgen.surrogates.network.optimizers import run_particle_swarm
from eqgen.surrogates.training import Batch, append_ones


def sample_surface(row_count, noise, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform([20, 0.001], [800, 0.004], (row_count, 2))
    return X, 30 + 10 * np.sin(X[:, 0] / 200) * X[:, 1] / 0.004 + rng.normal(0, noise, row_count)


def compute_test_rmse(model):
    X, expected = sample_surface(1000, 0, seed=99)
    return np.sqrt(np.mean((model.predict(X) - expected) ** 2))


@parametrize_with_checks([TanhNetwork()])
def test_network_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hidden": (5, 5)},
        {"activation": "logistic", "weight_decay": 0.001},
        {"output_activation": "tanh"},
        {"output_activation": "logistic"},
        {"training": "bayesian"},
        {"training": "momentum"},
        {"start": "pso"},
    ],
    ids=str,
)
def test_network_error_is_below_the_noise(settings):
    assert compute_test_rmse(TanhNetwork(**settings).fit(*sample_surface(300, 0.5, seed=0))) < 0.4


def test_linear_units_give_the_least_squares_regression():
    X, y = sample_surface(100, 1, seed=0)
    network = TanhNetwork(2, activation="linear", weight_decay=0, checking_fraction=0).fit(X, y)
    assert network.predict(X) == pytest.approx(LinearRegression().fit(X, y).predict(X), abs=1e-4)


def test_network_recovers_a_representable_function():
    X = np.random.default_rng(0).uniform(0, 10, (60, 2))
    y = 5 + 3 * np.tanh(0.4 * X[:, 0] - 0.2 * X[:, 1]) - np.tanh(0.3 * X[:, 1] - 2)
    network = TanhNetwork(2, weight_decay=0, checking_fraction=0, restarts=5).fit(X, y)
    assert network.predict(X) == pytest.approx(y, abs=1e-8)


@pytest.mark.parametrize(
    "regularization", [{"training": "bayesian"}, {"weight_decay": 0.02}, {"checking_fraction": 0.25}], ids=str
)
def test_regularization_reduces_overfitting(regularization):
    def compute_mean_rmse(**settings):
        network = TanhNetwork(12, weight_decay=0, checking_fraction=0).set_params(**settings)
        return np.mean([compute_test_rmse(network.fit(*sample_surface(50, 1, seed))) for seed in range(3)])

    assert compute_mean_rmse(**regularization) < compute_mean_rmse() / 2


def test_checking_set_selects_the_restart():
    training, checking = sample_surface(40, 1, seed=0), sample_surface(40, 1, seed=1)
    scores = [TanhNetwork(restarts=n).fit(*training, checking=checking).score(*checking) for n in (1, 2, 4, 12)]
    assert scores == sorted(scores)
    assert scores[0] < scores[-1]


def test_particle_swarm_outperforms_random_search():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (50, 3))
    network, batch = Architecture((3, 4, 1), ("tanh", "linear")), Batch(append_ones(X), np.tanh(X[:, 0] - X[:, 1]))
    weights, _ = run_particle_swarm(network, batch, rng, particles=20, iterations=100)
    random_weights = rng.uniform(-1, 1, (2020, network.weight_count))
    assert np.abs(weights).max() <= 1
    assert (
        network.compute_sse(weights, batch) < min(network.compute_sse(sample, batch) for sample in random_weights) / 3
    )


def test_momentum_recovers_from_a_rate_that_would_diverge():
    assert (
        compute_test_rmse(TanhNetwork(training="momentum", learning_rate=50).fit(*sample_surface(300, 0.5, seed=0))) < 1
    )


def test_constant_input_has_no_effect():
    X, y = sample_surface(100, 0.5, seed=0)
    network = TanhNetwork().fit(np.column_stack([X, np.full(100, 7.0)]), y)
    assert network.predict([[300, 0.002, 7]]) == network.predict([[300, 0.002, 70]])


@pytest.mark.parametrize(
    ("name", "value"),
    [("hidden", 0), ("hidden", [4, 2.5]), ("training", "adam"), ("weight_decay", "0.1"), ("checking_fraction", 1)],
)
def test_error_names_the_invalid_parameter(name, value):
    with pytest.raises(InputError, match=f"^{name} is"):
        TanhNetwork(**{name: value}).fit(*sample_surface(20, 1, seed=0))


def test_a_network_too_large_for_levenberg_marquardt_is_refused_with_the_alternative():
    with pytest.raises(InputError, match='training="momentum"'):
        TanhNetwork((200, 200)).fit(*sample_surface(20, 1, seed=0))
