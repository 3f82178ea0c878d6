"""Predicts the loss after a mutation without fitting it.

To first order a mutation moves the predictions along some g. With Q an orthonormal basis of the Jacobian and r the
residual projected off it, refitting every constant after the mutation lowers the loss by (g·r)² / (|g|² - |Qᵀg|²).
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.linear_algebra import compute_projection_norms, invert_cholesky_factor
from eqgen.symbolic.canonical.terms import CAPS, Path, Term
from eqgen.symbolic.mutations.basis_library import BasisLibrary
from eqgen.symbolic.mutations.tracing import Linearization

_MIN_ORTHOGONAL_FRACTION = 1e-4
"""The least fraction of |g|² outside the span of the Jacobian that float32 resolves."""
_CAP_QUANTILES = np.array([0.08, 0.25, 0.5, 0.75, 0.92])


class ScoredMutation(NamedTuple):
    """It adds about `growth` nodes. `apply` returns the replacement of the term at `path`, or None to remove it."""

    loss: float
    growth: int
    path: Path
    apply: Callable[[], Term | None]


class LinearizedMutation(NamedTuple):
    """It moves the predictions by about `change`, or by any multiple if `is_scalable`, and deletes some constants."""

    change: FloatArray
    growth: int
    path: Path
    apply: Callable[[], Term | None]
    removed_constants: range = range(0)
    is_scalable: bool = False


type Mutation = ScoredMutation | LinearizedMutation


class CapSite(NamedTuple):
    """A quantity's `value` on each row, and the predictions' derivative by it. `apply` takes a cap's kind and limit.

    With a `scale`, `value` is ln(quantity / scale), in which a cap's effect is more nearly linear.
    """

    value: FloatArray
    adjoint: FloatArray
    scale: float | None
    growth: int
    path: Path
    apply: Callable[[str, float], Term]


class LinearizedScorer:
    """Marquardt's `damping` discounts a refit in which constants must move far and cancel one another."""

    def __init__(self, linearization: Linearization, damping: float = 0.0) -> None:
        self.program, self._constants, rows = linearization.program, linearization.constants, linearization.jacobian
        self._whitening = invert_cholesky_factor(linearization.gram, damping)
        self._directions = np.empty_like(rows)  # r, then Q.
        basis, residual = np.matmul(self._whitening, rows[:-1], out=self._directions[1:]), rows[-1]
        self._directions[0] = projected = residual - (basis @ residual) @ basis
        self.loss = float(projected @ projected)

    def score_shift(self, index: int, step: float) -> float:
        """Return the loss after moving the free constant `index` by `step`, and refitting the others."""
        row = self.program.jacobian_rows[index]
        return self.loss + step * step / max(self._covariances[row][row], 1e-300)

    def score_equality(self, first: int, second: int) -> float:
        """Return the loss if the free constants `first` and `second` are constrained to be equal."""
        a, b, covariances = self.program.jacobian_rows[first], self.program.jacobian_rows[second], self._covariances
        variance = max(covariances[a][a] + covariances[b][b] - 2 * covariances[a][b], 1e-300)
        return self.loss + float((self._constants[first] - self._constants[second]) ** 2 / variance)

    def score_sum(self, first: int, second: int, total: float) -> float:
        """Return the loss if the free constants `first` and `second` are constrained to add up to `total`."""
        a, b, covariances = self.program.jacobian_rows[first], self.program.jacobian_rows[second], self._covariances
        variance = max(covariances[a][a] + covariances[b][b] + 2 * covariances[a][b], 1e-300)
        return self.loss + float((self._constants[first] + self._constants[second] - total) ** 2 / variance)

    def score_insertions(self, sensitivities: FloatArray, library: BasisLibrary) -> tuple[FloatArray, FloatArray]:
        """Return the loss and the best coefficient for g = each row of `sensitivities` × each entry of `library`."""
        scales = np.abs(sensitivities).max(axis=1, keepdims=True) + 1e-300
        weights, directions = _to_float32(sensitivities / scales), self._float32_directions
        products = (directions[:, None] * weights).reshape(-1, weights.shape[1]) @ library.values.T
        products = products.reshape(len(directions), len(weights), -1)
        norms = (weights * weights) @ library.squares.T
        orthogonal = norms - np.einsum("ijk,ijk->jk", products[1:], products[1:])
        steps = np.where(orthogonal > _MIN_ORTHOGONAL_FRACTION * norms, products[0] / orthogonal, 0.0).astype(float)
        remaining = np.maximum(1 - steps * products[0], 1e-6)
        return self.loss * remaining, steps * (self.loss**0.5 / scales) / library.scales

    def score_combination(self, changes: FloatArray) -> float:
        """Return the loss after the best linear combination of the rows of `changes`."""
        correlations, coordinates, _ = self._decompose(changes)
        gram = changes @ changes.T
        orthogonal = gram - coordinates @ coordinates.T + np.diag(1e-6 * gram.diagonal() + 1e-300)
        return self.loss - float(correlations @ np.linalg.solve(orthogonal, correlations))

    def score_changes(self, changes: FloatArray) -> FloatArray:
        """Return the loss after adding each row of `changes` to the predictions."""
        correlations, _, orthogonal = self._decompose(changes)
        return self.loss - 2 * correlations + orthogonal

    def score_mutations(self, mutations: list[Mutation]) -> list[ScoredMutation]:
        scored = [mutation for mutation in mutations if isinstance(mutation, ScoredMutation)]
        if not (pending := [mutation for mutation in mutations if isinstance(mutation, LinearizedMutation)]):
            return scored
        correlations, coordinates, orthogonal = self._decompose(np.array([mutation.change for mutation in pending]))
        free, removed = self.program.free_indices, [mutation.removed_constants for mutation in pending]
        spans = np.array([(bisect_left(free, span.start), bisect_left(free, span.stop)) for span in removed])
        unscaled = orthogonal + compute_projection_norms(self._whitening, spans, coordinates) - 2 * correlations
        losses = self.loss + np.where([m.is_scalable for m in pending], -(correlations**2) / orthogonal, unscaled)
        pairs = zip(losses.tolist(), pending, strict=True)
        return scored + [ScoredMutation(loss, m.growth, m.path, m.apply) for loss, m in pairs]

    def score_caps(self, sites: list[CapSite]) -> Iterator[ScoredMutation]:
        """Yield the best min(x, c) and the best max(x, c) for the quantity x of each of `sites`."""
        if not sites:
            return
        values = np.array([site.value for site in sites])
        ordered = np.sort(values)
        limits = ordered[:, (_CAP_QUANTILES * values.shape[1]).astype(int)]
        gaps = limits[:, :, None] - values[:, None]
        changes = np.empty((len(CAPS), *gaps.shape))
        np.minimum(gaps, 0, out=changes[0])
        np.subtract(gaps, changes[0], out=changes[1])
        changes *= np.array([site.adjoint for site in sites])[:, None]
        losses = self.score_changes(changes.reshape(-1, values.shape[1])).reshape(len(CAPS), *limits.shape)
        losses[:, (limits == ordered[:, :1]) | (limits == ordered[:, -1:])] = np.inf
        for kind, minima, argmins in zip(CAPS, losses.min(-1).tolist(), losses.argmin(-1).tolist(), strict=True):
            for site, site_limits, loss, index in zip(sites, limits.tolist(), minima, argmins, strict=True):
                limit = site_limits[index] if site.scale is None else site.scale * math.exp(site_limits[index])
                yield ScoredMutation(loss, site.growth, site.path, partial(site.apply, kind, limit))

    @cached_property
    def _covariances(self) -> list[list[float]]:
        return (self._whitening.T @ self._whitening).tolist()

    @cached_property
    def _float32_directions(self) -> np.ndarray:
        return _to_float32(np.vstack([self._directions[0] / (self.loss**0.5 + 1e-300), self._directions[1:]]))

    def _decompose(self, changes: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return g·r, Qᵀg and |g|² - |Qᵀg|² for each row g of `changes`."""
        products = changes @ self._directions.T
        coordinates, norms = products[:, 1:], np.einsum("ij,ij->i", changes, changes)
        orthogonal = np.maximum(norms - np.einsum("ij,ij->i", coordinates, coordinates), 1e-8 * norms + 1e-300)
        return products[:, 0], coordinates, orthogonal


def _to_float32(values: FloatArray) -> np.ndarray:
    """Also flush tiny values to zero, because subnormal products are a hundred times slower."""
    single = values.astype(np.float32)
    single[np.abs(single) < 1e-9] = 0
    return single
