"""The initial fuzzy sets, on a grid or at cluster centres. `X` and `y` are scaled to [-1, 1]."""

import math
import warnings
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.surrogates.anfis.fuzzy_sets import Antecedents

_MAX_COEFFICIENTS = 2500  # The least-squares step is cubic in this, and no table of tests determines more.
_MAX_SUBTRACTIVE_ROWS = 4000  # Subtractive clustering is quadratic in this.
_GAUSSIAN_HALF_WIDTH = math.sqrt(2 * math.log(2))  # The z at which the grade is 1/2. For a bell it is 1.


class Layout(NamedTuple):
    """Sets of either membership function. At `half_widths` from its centre, a set's grade is 1/2."""

    input_of_set: IntArray
    sets_of_rule: IntArray
    centres: FloatArray
    half_widths: FloatArray

    def build_antecedents(self, membership: str, firing: str) -> Antecedents:
        widths = self.half_widths / _GAUSSIAN_HALF_WIDTH if membership == "gaussian" else self.half_widths
        slopes = np.full_like(widths, 2.0)
        sets = Antecedents(membership, firing, self.input_of_set, self.sets_of_rule, self.centres, widths, slopes)
        return sets.with_parameters(sets.parameters)  # Clips the parameters to their bounds.


def build_grid_layout(X: FloatArray, counts: Sequence[int], rng: np.random.Generator | None = None) -> Layout:
    """Return a rule for every combination of sets, which are evenly spaced, or with `rng` at each input's k-means."""
    counts = [min(count, len(np.unique(column))) for count, column in zip(counts, X.T, strict=True)]
    rule_count = math.prod(counts)
    if rule_count > _get_max_rules(X):
        raise InputError(
            f"A grid of {' x '.join(map(str, counts))} sets makes {rule_count:,} rules with "
            f"{rule_count * (X.shape[1] + 1):,} coefficients, and the limit is {_MAX_COEFFICIENTS:,}. "
            'Use start="k-means", which makes one rule for each cluster of tests, or fewer sets or inputs.'
        )
    centres = [_compute_grid_centres(column, count, rng) for count, column in zip(counts, X.T, strict=True)]
    half_widths = [np.gradient(values) / 2 if len(values) > 1 else np.ones(1) for values in centres]
    sets_of_rule = np.cumsum([0, *counts[:-1]]) + np.array(list(product(*map(range, counts))))
    input_of_set = np.repeat(np.arange(len(counts)), counts)
    return Layout(input_of_set, sets_of_rule, np.concatenate(centres), np.concatenate(half_widths))


def build_k_means_layout(X: FloatArray, y: FloatArray, rule_count: int, rng: np.random.Generator) -> Layout:
    """Return a rule for each k-means cluster. A set's Gaussian width is its input's standard deviation."""
    if rule_count > _get_max_rules(X):
        raise InputError(f"sets is {rule_count}. With {X.shape[1]} inputs, give at most {_get_max_rules(X)}.")
    points = np.column_stack([X, y])
    centres = _run_k_means(points, min(rule_count, len(np.unique(points, axis=0))), rng)
    return _build_cluster_layout(centres[:, :-1], _GAUSSIAN_HALF_WIDTH * np.maximum(X.std(axis=0), 0.2))


def build_subtractive_layout(X: FloatArray, y: FloatArray, radius: float, rng: np.random.Generator) -> Layout:
    """Return a rule for each of Chiu's clusters. `radius`, a fraction of each range, also determines the widths."""
    points, max_rules = np.column_stack([X, y]), _get_max_rules(X)
    if len(points) > _MAX_SUBTRACTIVE_ROWS:
        points = rng.choice(points, _MAX_SUBTRACTIVE_ROWS, replace=False)
    peaks = _find_density_peaks(points / (2 * radius), max_rules + 1)
    if len(peaks) > max_rules:
        raise InputError(
            f"Subtractive clustering with a radius of {radius:g} finds more than {max_rules} rules, the limit for "
            f'{X.shape[1]} inputs. Give a larger radius, or use start="k-means".'
        )
    half_widths = np.full(X.shape[1], _GAUSSIAN_HALF_WIDTH * 2 * radius / math.sqrt(8))
    return _build_cluster_layout(points[peaks, :-1], half_widths)


def _find_density_peaks(points: FloatArray, max_count: int) -> list[int]:
    """Return the indices of the cluster centres for a radius of 1, a squash factor of 1.25, and ratios 0.5 and 0.15."""
    blocks = np.array_split(points, len(points) // 256 + 1)
    potentials = np.concatenate([np.exp(-4 * cdist(block, points, "sqeuclidean")).sum(axis=1) for block in blocks])
    max_potential = potentials.max()
    peak_distances = np.full(len(points), np.inf)
    peaks: list[int] = []
    while len(peaks) < max_count and potentials.max() > 0.15 * max_potential:
        peak = int(potentials.argmax())
        ratio = potentials[peak] / max_potential
        if ratio > 0.5 or peak_distances[peak] + ratio >= 1:
            peaks.append(peak)
            distances = np.linalg.norm(points - points[peak], axis=1)
            potentials -= potentials[peak] * np.exp(-4 * (distances / 1.25) ** 2)
            peak_distances = np.minimum(peak_distances, distances)
        potentials[peak] = 0.0
    return peaks


def _get_max_rules(X: FloatArray) -> int:
    return _MAX_COEFFICIENTS // (X.shape[1] + 1)


def _compute_grid_centres(column: FloatArray, count: int, rng: np.random.Generator | None) -> FloatArray:
    if count == 1:
        return np.zeros(1)
    return np.linspace(-1, 1, count) if rng is None else np.sort(_run_k_means(column[:, None], count, rng).ravel())


def _run_k_means(points: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Return the cluster centres. scikit-learn's k-means is not used, because its sums depend on the core count."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # An empty cluster keeps its centre.
        return kmeans2(points, count, minit="++", seed=rng)[0]


def _build_cluster_layout(centres: FloatArray, half_widths: FloatArray) -> Layout:
    rule_count, input_count = centres.shape
    input_of_set = np.repeat(np.arange(input_count), rule_count)
    sets_of_rule = np.arange(centres.size).reshape(input_count, rule_count).T
    return Layout(input_of_set, sets_of_rule, centres.T.ravel(), np.repeat(half_widths, rule_count))
