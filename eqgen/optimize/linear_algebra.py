"""Linear algebra on a fit's few constants. At this size, a numpy call costs far more than its arithmetic."""

import math

import numpy as np
from numba import njit

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.optimize.jit import compile_kernel, compile_subroutine

_RIDGE = 1e-10


def invert_cholesky_factor(gram: FloatArray, damping: float = 0.0) -> FloatArray:
    """Return W such that W (gram + damping diag gram) Wᵀ is the identity, as far as the rank allows."""
    inverse = np.zeros(gram.shape)
    if not _invert_factor(gram.copy(), damping + _RIDGE, inverse):
        raise np.linalg.LinAlgError
    return inverse


def compute_projection_norms(matrix: FloatArray, spans: IntArray, vectors: FloatArray) -> FloatArray:
    """Return the squared norm of each vector's projection on `matrix[:, start:stop]`, for its row of `spans`."""
    squared_norms = np.zeros(len(vectors))
    _project(matrix.T.copy(), spans, vectors.copy(), squared_norms)
    return squared_norms


@njit(inline="always")  # Inlined, so that it is compiled with its caller's floating-point flags.
def factorize_cholesky(gram: FloatArray, count: int, damping: float, min_pivot: float, factor: FloatArray) -> None:
    """Fill `factor`, which may be `gram`, with the lower Cholesky factor of the first `count` rows and columns.

    Each squared pivot is raised by `damping` × its entry of `gram` + `min_pivot`. Further rows are forward-substituted.
    """
    for j in range(len(gram)):
        for k in range(min(j + 1, count)):
            remainder = gram[j, k]
            for m in range(k):
                remainder -= factor[j, m] * factor[k, m]
            if j == k:
                factor[j, j] = math.sqrt(max(remainder, 0.0) + damping * gram[j, j] + min_pivot)
            else:
                factor[j, k] = remainder / factor[k, k]


@compile_kernel
def _invert_factor(matrix: FloatArray, damping: float, inverse: FloatArray) -> bool:
    """Overwrite `matrix` with its damped Cholesky factor, and invert that. Return whether it is positive definite."""
    for j in range(len(matrix)):
        matrix[j, j] += damping * matrix[j, j] + 1e-300
    factorize_cholesky(matrix, len(matrix), 0.0, 0.0, matrix)
    for j in range(len(matrix)):
        if not 0 < matrix[j, j] < math.inf:
            return False
        for k in range(j + 1):
            remainder = 1.0 if j == k else 0.0
            for m in range(k, j):
                remainder -= matrix[j, m] * inverse[m, k]
            inverse[j, k] = remainder / matrix[j, j]
    return True


@compile_kernel
def _project(columns: FloatArray, spans: IntArray, vectors: FloatArray, squared_norms: FloatArray) -> None:
    """Orthogonalize each span by Gram-Schmidt, and accumulate its vector's squared components."""
    count = len(columns)
    basis = np.empty((count, count))
    for index in range(len(vectors)):
        for j in range(spans[index, 0], spans[index, 1]):
            for m in range(count):
                basis[j, m] = columns[j, m]
            for k in range(spans[index, 0], j):
                component = _compute_dot(basis[j], basis[k]) / _compute_dot(basis[k], basis[k])
                for m in range(count):
                    basis[j, m] -= component * basis[k, m]
            squared_norms[index] += _compute_dot(basis[j], vectors[index]) ** 2 / _compute_dot(basis[j], basis[j])


@compile_subroutine
def _compute_dot(first: FloatArray, second: FloatArray) -> float:
    total = 0.0
    for m in range(len(first)):
        total += first[m] * second[m]
    return total
