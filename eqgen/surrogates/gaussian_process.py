"""A Gaussian process with random group effects, on standardised columns.

scikit-learn's builds an (n, n, inputs) array for each gradient, and has no group effects.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.utils import check_random_state

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.model_selection.groups import encode_group_labels
from eqgen.parallel.blas import limit_blas_threads
from eqgen.surrogates.log_transform import OnLogarithms

# The cost is cubic in the rows, and more rows hardly reduced the error on unseen groups.
_MAX_HYPERPARAMETER_ROWS, _MAX_ROWS = 200, 800
_MAX_ITERATIONS = 10
_OUTLIER_THRESHOLD = 2.0  # In leave-one-out standard deviations. A row beyond it gets a larger noise variance.
_JITTER = 1e-7
_BLOCK_ENTRIES = 12_000
_MIN_GROUPS = 3  # With fewer, group effects are not identifiable.


class Variances(NamedTuple):
    """The variance components. All groups share `trend` and `curve`."""

    trend: float
    curve: float
    group_offset: float
    group_curve: float
    noise: float


@dataclass(frozen=True, eq=False)
class Kernel:
    """A linear kernel plus Matérn 3/2 kernels with a length scale for each input."""

    length_scales: FloatArray
    variances: Variances

    @classmethod
    def from_logs(cls, logs: FloatArray) -> Self:
        """`logs` has the logarithms of the length scales, and then of the variances."""
        count = len(Variances._fields)
        return cls(np.exp(logs[:-count]), Variances(*np.exp(logs[-count:])))

    def compute_distances(self, A: FloatArray, B: FloatArray) -> FloatArray:
        return np.sqrt(3) * cdist(A / self.length_scales, B / self.length_scales)

    def compute_components(self, X: FloatArray, groups: IntArray, weights: FloatArray | None) -> list[FloatArray]:
        """Return the covariance matrix of the rows of `X` due to each of `variances`. `weights` divide the noise."""
        curve, is_same_group = _evaluate_matern(self.compute_distances(X, X)), groups[:, None] == groups
        noise = np.eye(len(X)) if weights is None else np.diag(1 / weights)
        matrices = (X @ X.T + 1, curve, is_same_group, is_same_group * curve, noise)
        return [variance * matrix for variance, matrix in zip(self.variances, matrices, strict=True)]


class Posterior(NamedTuple):
    """The posterior mean for a row of an unseen group."""

    kernel: Kernel
    training_inputs: FloatArray
    weights: FloatArray

    def predict(self, X: FloatArray) -> FloatArray:
        """Distances are from one matrix product, in blocks that stay in the CPU cache: thrice as fast as `cdist`."""
        A, B = (np.sqrt(3) * rows / self.kernel.length_scales for rows in (X, self.training_inputs))
        left = np.column_stack([A, np.ones(len(A)), np.square(A).sum(axis=1)])
        right = np.vstack([-2 * B.T, np.square(B).sum(axis=1), np.ones(len(B))])
        blocks = np.array_split(left, len(X) * len(B) // _BLOCK_ENTRIES + 1)
        curve = np.concatenate([_evaluate_matern(np.sqrt(np.abs(block @ right))) @ self.weights for block in blocks])
        trend = X @ (self.weights @ self.training_inputs) + self.weights.sum()
        return self.kernel.variances.trend * trend + self.kernel.variances.curve * curve


class GaussianProcess(OnLogarithms):
    """A power law plus a Matérn curve, in logarithms. Group effects are fitted, and excluded from predictions."""

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        (X, y, weights), groups = self._fit_transforms(X, y, groups, sample_weight)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        with limit_blas_threads():
            self.process_ = fit_gaussian_process(X, y, encode_random_effects(groups, len(y)), rng, weights)
        return self

    def _predict_standardized(self, X: FloatArray) -> FloatArray:
        with limit_blas_threads():
            return self.process_.predict(X)


def encode_random_effects(groups: Any, row_count: int) -> IntArray:
    """Return each row's group code, or a code for each row if there are too few `groups`."""
    codes = np.arange(row_count) if groups is None else encode_group_labels(groups, row_count)
    return codes if codes.max() + 1 >= _MIN_GROUPS else np.arange(row_count)


def fit_gaussian_process(
    X: FloatArray, y: FloatArray, groups: IntArray, rng: np.random.Generator, weights: FloatArray | None = None
) -> Posterior:
    # The subsample favours rows of small groups, because another row of a large group adds little information.
    weights = np.ones(len(y)) if weights is None else weights
    order = np.argsort(rng.exponential(size=len(y)) * np.sqrt(np.bincount(groups)[groups]) / weights)
    kernel_rows, rows = order[:_MAX_HYPERPARAMETER_ROWS], order[:_MAX_ROWS]
    kernel = optimize_kernel(X[kernel_rows], y[kernel_rows], groups[kernel_rows], weights[kernel_rows])
    covariance = np.sum(kernel.compute_components(X[rows], groups[rows], weights[rows]), axis=0)
    precision, _ = invert_covariance(covariance)
    # Leave-one-out variances and residuals, in closed form.
    variances = 1 / precision.diagonal()
    residuals = precision @ y[rows] * variances
    covariance += np.diag(np.maximum((residuals / _OUTLIER_THRESHOLD) ** 2 - variances, 0) + _JITTER)
    return Posterior(kernel, X[rows], cho_solve(cho_factor(covariance), y[rows]))


def compute_negative_log_likelihood(
    kernel: Kernel, X: FloatArray, y: FloatArray, groups: IntArray, sample_weight: FloatArray | None = None
) -> tuple[float, FloatArray]:
    """Return the value, without its constant, and its gradient with respect to the argument of `Kernel.from_logs`."""
    components = kernel.compute_components(X, groups, sample_weight)
    precision, log_determinant = invert_covariance(np.sum(components, axis=0))
    weights = precision @ y
    covariance_gradient = (precision - np.outer(weights, weights)) / 2
    _, curve, _, group_curve, _ = components
    pair_weights = covariance_gradient * 3 * (curve + group_curve) / (1 + kernel.compute_distances(X, X))
    scaled = X / kernel.length_scales
    length_gradient = 2 * (pair_weights.sum(axis=1) @ scaled**2 - (pair_weights @ scaled * scaled).sum(axis=0))
    variance_gradient = [np.vdot(covariance_gradient, component) for component in components]
    return float(y @ weights + log_determinant) / 2, np.concatenate([length_gradient, variance_gradient])


def optimize_kernel(X: FloatArray, y: FloatArray, groups: IntArray, weights: FloatArray) -> Kernel:
    """Return the maximum a posteriori kernel under a weak log-normal prior, centred on long length scales."""
    input_count = X.shape[1]
    precision, _ = invert_covariance(X @ X.T + np.diag(1 / weights))
    residuals = precision @ y / precision.diagonal()  # Ridge regression's, leaving one out.
    variance = float(np.var(residuals * np.sqrt(weights))) + _JITTER
    prior_variances = Variances(0.1, variance, variance / 4, variance / 4, variance / 4)
    prior_mean = np.log([*[1.5 * np.sqrt(input_count)] * input_count, *prior_variances])
    prior_precision = np.repeat([1.0, 0.25], [input_count, len(prior_variances)])

    def compute_loss(logs: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = compute_negative_log_likelihood(Kernel.from_logs(logs), X, y, groups, weights)
        deviation = logs - prior_mean
        return loss + prior_precision @ deviation**2 / 2, gradient + prior_precision * deviation

    bounds = np.column_stack([prior_mean - 8, prior_mean + 6])
    options = {"maxfun": _MAX_ITERATIONS, "maxiter": _MAX_ITERATIONS}
    result = minimize(compute_loss, prior_mean, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Kernel.from_logs(result.x)


def _evaluate_matern(distances: FloatArray) -> FloatArray:
    raise_if_cancelled()  # Every loop of training and prediction passes here.
    return (1 + distances) * np.exp(-distances)


def invert_covariance(covariance: FloatArray) -> tuple[FloatArray, float]:
    """Return the inverse and the log-determinant of `covariance`."""
    factor = np.linalg.cholesky(covariance + _JITTER * np.eye(len(covariance)))
    lower, _ = lapack.dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T, 2 * float(np.log(factor.diagonal()).sum())
