"""Held-out residuals of a robust Gaussian process: each row left out in turn, and each group.

They need no search, and do not depend on how well an equation fits. Both have a closed form in the precision matrix.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import median_abs_deviation

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.data import Dataset
from eqgen.surrogates.gaussian_process import Kernel, encode_random_effects, invert_covariance, optimize_kernel
from eqgen.surrogates.log_transform import LogTransform

_KERNEL_ROW_COUNT, _BLOCK_ROW_COUNT = 200, 500  # The cost is cubic in each.
_REWEIGHTING_COUNT = 3
_REWEIGHTING_THRESHOLD, _KERNEL_THRESHOLD = 2.0, 3.5  # In standard deviations.
_MIN_GROUP_SIZE = 3
_MIN_VARIANCE = 1e-12


class Residuals(NamedTuple):
    """`values` are ln(measured/predicted), or the difference if the target has no single sign.

    `scores` are the residuals over their predictive standard deviations.
    """

    values: FloatArray
    scores: FloatArray


def standardize(values: FloatArray) -> FloatArray:
    """Return the deviations from the median, over the standard deviation that their own median implies."""
    return (values - np.median(values)) / (median_abs_deviation(values, scale="normal") or 1)


def compute_spread(values: FloatArray) -> float:
    """Return the standard deviation, even of values whose squares overflow or underflow."""
    scale = np.abs(values).max() or 1
    return float((values / scale).std() * scale)


class ResidualModel:
    """The model of `dataset`, whose rows must be distinct tests. `by_row` holds the leave-one-out residuals."""

    def __init__(self, dataset: Dataset) -> None:
        columns = [LogTransform.from_values(column).transform(column) for column in dataset.feature_matrix.T]
        self._X = np.column_stack([(column - column.mean()) / (compute_spread(column) or 1) for column in columns])
        response = np.log(np.abs(dataset.measured)) if dataset.sign else dataset.measured
        self._scale = compute_spread(response) or 1
        self._y = (response - np.median(response)) / self._scale
        self._groups = encode_random_effects(dataset.group_codes, len(dataset))
        self._extra_variances = np.zeros(len(dataset))
        self._order = np.random.default_rng(0).permutation(len(dataset))

        # Outliers would inflate the kernel's noise, so it is fitted again without them.
        rows = self._order[:_KERNEL_ROW_COUNT]
        self._kernel = self._fit_kernel(rows)
        # Unscaled residuals count too, because the first kernel can bend towards a row with a mistyped input.
        is_extreme = np.any([np.abs(standardize(x)) > _KERNEL_THRESHOLD for x in self._leave_rows_out(rows)], axis=0)
        if is_extreme.any():
            self._kernel = self._fit_kernel(rows[~is_extreme])
        # A block holds whole groups, or else neighbouring rows.
        has_groups = dataset.group_codes is not None
        order = np.argsort(self._groups, kind="stable") if has_groups else KDTree(self._X).indices
        values, scores = np.empty((2, len(dataset)))
        for block in np.array_split(order, -(-len(order) // _BLOCK_ROW_COUNT)):
            values[block], scores[block] = self._leave_rows_out(block)
        self.by_row = Residuals(values * self._scale, scores)

    def leave_groups_out(self) -> tuple[IntArray, Residuals]:
        """Return the codes of the largest groups, and the median residual of each from a fit without it."""
        sizes = np.bincount(self._groups)
        codes = np.argsort(-sizes, kind="stable")[: _BLOCK_ROW_COUNT // _MIN_GROUP_SIZE]
        groups = pd.Series(self._groups[self._order])
        ranks = groups.groupby(groups).cumcount().to_numpy()
        rows = self._order[np.argsort(ranks, kind="stable")]  # Each group in turn gives its next row.
        rows = rows[np.isin(self._groups[rows], codes)][:_BLOCK_ROW_COUNT]
        precision = self._invert(self._compute_covariance(rows), rows)
        weights, values, scores = precision @ self._y[rows], [], []
        for code in (codes := codes[sizes[codes] >= _MIN_GROUP_SIZE]):
            members = np.flatnonzero(self._groups[rows] == code)
            covariance = np.linalg.inv(precision[np.ix_(members, members)])
            values.append(np.median(covariance @ weights[members]))
            variance = (covariance - np.diag(self._extra_variances[rows[members]])).mean()
            scores.append(values[-1] / np.sqrt(max(variance, _MIN_VARIANCE)))
        return codes, Residuals(np.array(values) * self._scale, np.array(scores))

    def _fit_kernel(self, rows: IntArray) -> Kernel:
        return optimize_kernel(self._X[rows], self._y[rows], self._groups[rows], np.ones(len(rows)))

    def _compute_covariance(self, rows: IntArray) -> FloatArray:
        return np.sum(self._kernel.compute_components(self._X[rows], self._groups[rows], None), axis=0)

    def _invert(self, covariance: FloatArray, rows: IntArray) -> FloatArray:
        return invert_covariance(covariance + np.diag(self._extra_variances[rows]))[0]

    def _leave_rows_out(self, rows: IntArray) -> Residuals:
        """Rows with large residuals get extra noise variance, so that they hardly affect their neighbours."""
        covariance, self._extra_variances[rows] = self._compute_covariance(rows), 0
        for _ in range(_REWEIGHTING_COUNT):
            precision = self._invert(covariance, rows)
            residuals = precision @ self._y[rows] / precision.diagonal()
            variances = np.maximum(1 / precision.diagonal() - self._extra_variances[rows], _MIN_VARIANCE)
            self._extra_variances[rows] = np.maximum(residuals**2 - _REWEIGHTING_THRESHOLD**2 * variances, 0)
        return Residuals(residuals, residuals / np.sqrt(variances))
