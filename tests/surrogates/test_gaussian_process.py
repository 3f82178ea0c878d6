"""The Gaussian process against scikit-learn's, and the ensemble on synthetic groups."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from eqgen.surrogates import Ensemble
from eqgen.surrogates.gaussian_process import Kernel, Variances, compute_negative_log_likelihood, fit_gaussian_process

LENGTH_SCALES = np.array([0.7, 1.5, 4.0])
VARIANCES = Variances(trend=0.3, curve=0.8, group_offset=0.2, group_curve=0.1, noise=0.05)


@pytest.fixture
def standardized_data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(40), rng.integers(5, size=40)


def build_shared_kernel():
    return VARIANCES.trend * DotProduct(1.0) + VARIANCES.curve * Matern(LENGTH_SCALES, nu=1.5)


def compute_log_likelihood(X, y, groups):
    value, _ = compute_negative_log_likelihood(Kernel(LENGTH_SCALES, VARIANCES), X, y, groups)
    return -value - len(y) / 2 * np.log(2 * np.pi)


def test_likelihood_with_singleton_groups_matches_scikit_learn(standardized_data):
    X, y, _ = standardized_data
    noise = WhiteKernel(VARIANCES.group_offset + VARIANCES.group_curve + VARIANCES.noise)
    reference = GaussianProcessRegressor(build_shared_kernel() + noise, optimizer=None).fit(X, y)
    assert compute_log_likelihood(X, y, np.arange(len(y))) == pytest.approx(
        reference.log_marginal_likelihood_value_, rel=1e-6
    )


def test_rows_of_a_group_share_an_offset_and_a_curve(standardized_data):
    X, y, groups = standardized_data
    covariance = build_shared_kernel()(X) + VARIANCES.noise * np.eye(len(y))
    for group in set(groups):
        mask = groups == group
        covariance[np.ix_(mask, mask)] += VARIANCES.group_offset + VARIANCES.group_curve * Matern(
            LENGTH_SCALES, nu=1.5
        )(X[mask])
    assert compute_log_likelihood(X, y, groups) == pytest.approx(
        multivariate_normal(cov=covariance).logpdf(y), rel=1e-6
    )


def test_the_gradient_of_the_likelihood_matches_finite_differences(standardized_data):
    def evaluate_loss(logs):
        return compute_negative_log_likelihood(Kernel.from_logs(logs), *standardized_data)

    logs = np.log([*LENGTH_SCALES, *VARIANCES])
    assert evaluate_loss(logs)[1] == pytest.approx(
        approx_fprime(logs, lambda point: evaluate_loss(point)[0], 1e-6), abs=1e-4
    )


def test_outlier_has_less_influence_than_in_a_standard_process(standardized_data):
    X, y, _ = standardized_data
    corrupted = y + 8 * (np.arange(len(y)) == 0)
    process = fit_gaussian_process(X, corrupted, np.arange(len(y)), np.random.default_rng(0))
    trend, curve, *noise_variances = process.kernel.variances
    kernel = (
        trend * DotProduct(1.0)
        + curve * Matern(process.kernel.length_scales, nu=1.5)
        + WhiteKernel(sum(noise_variances))
    )
    non_robust = GaussianProcessRegressor(kernel, optimizer=None).fit(X, corrupted)
    clean_prediction = GaussianProcessRegressor(kernel, optimizer=None).fit(X[1:], y[1:]).predict(X[:1])
    assert abs(process.predict(X[:1]) - clean_prediction) < 0.3 * abs(non_robust.predict(X[:1]) - clean_prediction)


def evaluate_power_law(X):
    return 2 * X[:, 0] ** 1.5 / X[:, 1] ** 0.5


def compute_log_rmse(predicted, expected):
    return np.sqrt(np.mean(np.log(predicted / expected) ** 2))


def test_group_labels_reduce_the_error_on_unseen_groups():
    grouped_errors, ungrouped_errors = [], []
    for rng in map(np.random.default_rng, range(4)):
        groups = np.repeat(np.arange(12), 10)
        X = np.exp(rng.uniform(0, 2, (12, 3))[groups] + 0.15 * rng.standard_normal((120, 3)))
        y = evaluate_power_law(X) * np.exp(0.25 * rng.standard_normal(12)[groups] + 0.03 * rng.standard_normal(120))
        X_new = np.exp(rng.uniform(0, 2, (200, 3)))
        grouped_errors.append(
            compute_log_rmse(Ensemble(10).fit(X, y, groups).predict(X_new), evaluate_power_law(X_new))
        )
        ungrouped_errors.append(compute_log_rmse(Ensemble(10).fit(X, y).predict(X_new), evaluate_power_law(X_new)))
    assert np.mean(grouped_errors) < 0.85 * np.mean(ungrouped_errors)


def test_ensemble_is_robust_to_a_tenfold_outlier():
    rng = np.random.default_rng(0)
    X, X_new = rng.uniform(1, 10, (2, 150, 3))
    y = evaluate_power_law(X) * np.exp(0.05 * rng.standard_normal(150))
    corrupted = np.where(np.arange(150) == 0, 10 * y, y)
    clean, perturbed = (Ensemble(10).fit(X, target).predict(X_new) for target in (y, corrupted))
    assert np.median(np.abs(np.log(perturbed / clean))) < 0.02
