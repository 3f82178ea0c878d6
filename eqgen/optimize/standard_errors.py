"""Standard errors and identifiability of constants, from the Jacobian at the optimum."""

import numpy as np
from scipy.special import stdtrit

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.messages import Message

MIN_GROUP_COUNT = 5
_MIN_SINGULAR_VALUE = 1e-10


def find_unidentifiable(jacobian: FloatArray) -> BoolArray:
    """Return a mask of the constants that can change, alone or together, without changing any prediction."""
    _, singular_values, directions = np.linalg.svd(jacobian / _compute_norms(jacobian), full_matrices=False)
    return (np.abs(directions[singular_values < _MIN_SINGULAR_VALUE]) > 1e-4).any(axis=0)


def estimate_standard_errors(
    jacobian: FloatArray, residuals: FloatArray, group_codes: IntArray | None, is_weighted: bool
) -> tuple[FloatArray, float, Message]:
    """Return the standard errors, Student's t for a 95% interval, and the assumption behind both.

    With enough distinct `group_codes`, which count from 0, errors are cluster-robust but never below independent ones.
    """
    row_count, constant_count = jacobian.shape
    norms = _compute_norms(jacobian)
    whitened, singular_values, directions = np.linalg.svd(jacobian / norms, full_matrices=False)
    to_constants = directions / singular_values[:, None] / norms
    degrees_of_freedom, basis = row_count - constant_count, Message("optimize.independent")
    if is_weighted:  # A weight is a row's importance, which need not be its precision.
        variances = _compute_jackknife(whitened, residuals, np.arange(row_count), to_constants)
    else:
        variances = (to_constants**2).sum(axis=0) * (residuals @ residuals) / degrees_of_freedom
    if group_codes is not None and (group_count := int(group_codes.max()) + 1) < row_count:
        if group_count >= MIN_GROUP_COUNT:
            variances = np.maximum(variances, _compute_jackknife(whitened, residuals, group_codes, to_constants))
            degrees_of_freedom = min(degrees_of_freedom, group_count - 1)
            basis = Message("optimize.cluster_robust", group_count=group_count)
        else:
            basis = Message("optimize.too_few_groups", min_count=MIN_GROUP_COUNT)
    return np.sqrt(variances), float(stdtrit(degrees_of_freedom, 0.975)), basis


def _compute_jackknife(whitened: FloatArray, residuals: FloatArray, codes: IntArray, scales: FloatArray) -> FloatArray:
    """Return the CR3 (leave-one-cluster-out) variances. The sandwich estimator is too small with few clusters."""
    cluster_count, count = codes.max() + 1, whitened.shape[1]
    leverages, scores = np.zeros((cluster_count, count, count)), np.zeros((cluster_count, count, 1))
    np.add.at(leverages, codes, whitened[:, :, None] * whitened[:, None, :])
    np.add.at(scores, codes, (whitened * residuals[:, None])[:, :, None])
    shifts = np.linalg.solve((1 + 1e-6) * np.eye(count) - leverages, scores)[:, :, 0] @ scales
    return (cluster_count - 1) / cluster_count * (shifts**2).sum(axis=0)


def _compute_norms(jacobian: FloatArray) -> FloatArray:
    norms = np.linalg.norm(jacobian, axis=0)
    return np.where(norms > 0, norms, 1.0)
