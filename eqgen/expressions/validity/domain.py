"""The training set and its applicability domain. A row can satisfy every bound and still be far from every test."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.expressions.ast.evaluation import Columns

MAX_ROWS = 10_000
"""A larger training set is reduced to a seeded random sample."""
_MIN_DEVIATION = 0.02
"""Floor on the standard deviation along an axis, which is 0 if one input is the ratio of two others."""
_MIN_RADIUS_PER_AXIS = 0.7
"""In standard deviations, as a root mean square. Tests are clustered, so their spacing alone is too strict."""
_SPACING_QUANTILE = 0.99
_MAX_CENTERS, _MAX_PROBES = 500, 500
_FIRST_BLOCK_SIZE = 16


@dataclass(frozen=True, eq=False)
class MahalanobisMetric:
    """Mahalanobis distance, on the logarithms of the inputs marked in `log_mask`."""

    log_mask: BoolArray
    center: FloatArray
    deviations: FloatArray
    whitening: FloatArray

    @classmethod
    def fit(cls, X: FloatArray, log_mask: BoolArray) -> Self:
        values = _apply_log_scale(X, log_mask)
        deviations = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0.1)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values / deviations, rowvar=False, ddof=0)))
        return cls(log_mask, np.median(values, axis=0), deviations, axes / np.sqrt(variances.clip(_MIN_DEVIATION**2)))

    def standardize(self, X: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return (_apply_log_scale(X, self.log_mask) - self.center) / self.deviations

    def transform(self, X: FloatArray) -> FloatArray:
        """Return coordinates in which the distance is Euclidean."""
        with np.errstate(all="ignore"):
            return (self.whitening.T @ self.standardize(X).T).T  # Columns stay contiguous.


@dataclass(frozen=True, eq=False)
class ApplicabilityDomain:
    """The union of balls of `radius` around `centers`: training rows of the inputs `names`, mapped by `metric`."""

    names: tuple[str, ...]
    metric: MahalanobisMetric
    centers: FloatArray
    radius: float

    @classmethod
    def fit(cls, names: tuple[str, ...], X: FloatArray, log_mask: BoolArray) -> Self:
        """Set the radius to the 99% quantile of nearest-neighbor distances in `X`, or more to cover every row."""
        distinct = np.unique(X, axis=0)
        metric = MahalanobisMetric.fit(distinct, log_mask)
        points = metric.transform(distinct)
        radius = _MIN_RADIUS_PER_AXIS * math.sqrt(len(names))
        if len(points) > 1:
            probes = points[:: math.ceil(len(points) / _MAX_PROBES)]
            spacings = np.partition(_compute_squared_distances(probes, points), 1, axis=1)[:, 1]
            radius = max(radius, math.sqrt(max(np.quantile(spacings, _SPACING_QUANTILE), 0)))
        centers, cover_radius = _select_centers(points, radius / 5)
        return cls(names, metric, _order_by_coverage(centers, radius), max(radius, 1.001 * cover_radius))

    def contains(self, X: FloatArray) -> BoolArray:
        """Return a mask of the rows of `X` in the domain. The first centers cover most rows, so blocks double."""
        # |p - c|^2 <= r^2 is 2 c.p + (r^2 - |c|^2) >= |p|^2: one matrix product, if p gains a coordinate of 1.
        points = np.ones((X.shape[1] + 1, len(X)))
        points[:-1] = self.metric.transform(X).T
        weights = np.column_stack([2 * self.centers, self.radius**2 - np.sum(self.centers**2, axis=1)])
        is_inside, pending = np.zeros(len(X), dtype=bool), np.arange(len(X))
        start, stop = 0, _FIRST_BLOCK_SIZE
        with np.errstate(all="ignore"):
            norms = np.einsum("ij,ij->j", points[:-1], points[:-1])
            while len(pending) and start < len(weights):
                is_covered = (weights[start:stop] @ points).max(axis=0) >= norms
                is_inside[pending] = is_covered & np.isfinite(norms)
                uncovered = np.flatnonzero(~is_covered)
                pending, points, norms = pending[uncovered], points.take(uncovered, axis=1), norms[uncovered]
                start, stop = stop, 2 * stop
        return is_inside


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`columns` holds numeric inputs by identifier. `measured` is None if only a model's predictions were fitted."""

    columns: Mapping[str, FloatArray]
    measured: FloatArray | None

    @classmethod
    def from_columns(cls, columns: Columns, measured: FloatArray | None) -> Self:
        """Copy the numeric `columns` that have no missing value."""
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        row_count = max(map(len, arrays.values()), default=0 if measured is None else len(measured))
        rows = np.arange(row_count)
        if row_count > MAX_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(row_count, MAX_ROWS, replace=False))
        numbers = {name: values[rows].astype(float) for name, values in arrays.items() if values.dtype.kind in "fiu"}
        complete = {name: values for name, values in numbers.items() if np.isfinite(values).all()}
        return cls(complete, None if measured is None else np.asarray(measured, dtype=float)[rows])

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), () if self.measured is None else self.measured))

    def has_measured(self, measured: FloatArray) -> bool:
        """Return whether `measured` has the values of these rows, in their order."""
        stored = self.measured
        return stored is not None and len(stored) == len(measured) and np.allclose(stored, measured, rtol=1e-9, atol=0)

    def select_columns(self, names: Collection[str]) -> Self:
        return replace(self, columns={name: values for name, values in self.columns.items() if name in names})

    def fit_domain(self, linear_names: frozenset[str]) -> ApplicabilityDomain:
        """Return the domain of the columns. Positive columns not in `linear_names` are log-scaled."""
        if linear_names not in self._domains:
            X = np.column_stack(list(self.columns.values()))
            log_mask = (X.min(axis=0) > 0) & np.array([name not in linear_names for name in self.columns])
            self._domains[linear_names] = ApplicabilityDomain.fit(tuple(self.columns), X, log_mask)
        return self._domains[linear_names]

    @cached_property
    def _domains(self) -> dict[frozenset[str], ApplicabilityDomain]:
        """A cache, shared by the copies of an equation that each export makes."""
        return {}

    def find_rows(self, columns: Columns, measured: FloatArray, tolerance: float) -> IntArray:
        """Return for each test the index of a training row that matches it within a relative `tolerance`, or -1."""
        from scipy.spatial import KDTree

        pairs = [(values, columns[name]) for name, values in self.columns.items() if name in columns]
        pairs += [] if self.measured is None else [(self.measured, measured)]
        indices = np.full(len(measured), -1)
        if not pairs:
            return indices
        training, queries = (np.column_stack(side) for side in zip(*pairs, strict=True))
        # The inverse hyperbolic sine is a logarithm that admits zeros and both signs.
        scales = 1e-9 * np.abs(training).max(axis=0) + 1e-300
        rows = np.flatnonzero(np.isfinite(queries).all(axis=1))
        with np.errstate(over="ignore"):
            points = np.nan_to_num(np.arcsinh(queries[rows] / scales))
        tree = KDTree(np.arcsinh(training / scales))
        distances, nearest = tree.query(points, p=np.inf, distance_upper_bound=tolerance)
        indices[rows] = np.where(np.isfinite(distances), nearest, -1)
        return indices


def _apply_log_scale(X: FloatArray, log_mask: BoolArray) -> FloatArray:
    return np.array([np.log(column) if use_log else column for column, use_log in zip(X.T, log_mask, strict=True)]).T


def _compute_squared_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return a matrix with a row for each point of `first` and a column for each of `second`."""
    distances = (-2 * first) @ second.T
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return distances


def _select_centers(points: FloatArray, tolerance: float) -> tuple[FloatArray, float]:
    """Return a farthest-point sample of `points` and its covering radius, stopping when that is below `tolerance`."""
    norms = np.einsum("ij,ij->i", points, points)
    selected: list[np.intp] = []
    squared_distances = np.full(len(points), np.inf)
    while len(selected) < _MAX_CENTERS and squared_distances[index := squared_distances.argmax()] > tolerance**2:
        selected.append(index)
        np.minimum(squared_distances, norms + norms[index] - points @ (2 * points[index]), out=squared_distances)
    return points[selected], math.sqrt(max(squared_distances.max(), 0))


def _order_by_coverage(centers: FloatArray, radius: float) -> FloatArray:
    """Return `centers`, starting with a greedy choice of those that have the most others within `radius`."""
    covers = _compute_squared_distances(centers, centers) <= radius**2
    order = []
    while covers.any():
        order.append(int(covers.sum(axis=1).argmax()))
        covers = covers[:, ~covers[order[-1]]]
    return centers[list(dict.fromkeys([*order, *range(len(centers))]))]
