"""Statistics of test/predicted, with confidence intervals from a jackknife that leaves out one group at a time.

The rows of one study share its errors, so leaving out single rows would give intervals that are too narrow. Every
estimate is a function of means, so all its leave-one-out values take one subtraction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.model_selection import Scores, compute_scores, compute_t_critical_value

MIN_TREND_ROWS = 10
_CONFIDENCE = 0.95
_MIN_GROUPS = 3
_DEMERIT_LIMITS = (0.50, 0.85, 1.15, 2.00)
_DEMERIT_POINTS = (10, 5, 0, 1, 2)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval. `low` and `high` are None if the groups are too few."""

    value: float
    low: float | None = None
    high: float | None = None

    def is_different_from(self, value: float) -> bool:
        return self.low is not None and self.high is not None and not self.low <= value <= self.high


@dataclass(frozen=True)
class ErrorTrend:
    """The mean error in the lowest and the highest third of an input's values, and Spearman's rank correlation."""

    lowest_third: float
    highest_third: float
    correlation: Estimate


@dataclass(frozen=True)
class RatioStatistics:
    """`scores` and the tail statistics of test/predicted, which are None where `scores` has no ratios.

    `fractile` is the 5% quantile on the unsafe side, and `unconservative` the fraction of rows on that side of 1.
    `demerit_classes` counts the rows from the most dangerous class to the most conservative.
    """

    scores: Scores
    fractile: float | None = None
    unconservative: float | None = None
    demerits: int | None = None
    demerit_classes: tuple[int, ...] | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.scores.to_dict() | {key: value for key, value in vars(self).items() if key != "scores"}


def compute_ratio_statistics(
    measured: FloatArray, predicted: FloatArray, high_is_unsafe: bool = False
) -> RatioStatistics:
    scores = compute_scores(measured, predicted)
    if scores.mean is None:
        return RatioStatistics(scores)
    fractile = float(np.quantile(measured / predicted, 0.95 if high_is_unsafe else 0.05))
    margins = predicted / measured if high_is_unsafe else measured / predicted
    counts = np.bincount(np.digitize(margins, _DEMERIT_LIMITS), minlength=len(_DEMERIT_POINTS))
    demerits = int(counts @ _DEMERIT_POINTS)
    return RatioStatistics(scores, fractile, float(np.mean(margins < 1)), demerits, tuple(counts.tolist()))


def compute_error_trend(values: FloatArray, errors: FloatArray, groups: IntArray) -> ErrorTrend | None:
    """Return the trend of `errors` with `values`, or None if too few rows have both, or either is constant."""
    is_finite = np.isfinite(values) & np.isfinite(errors)
    values, errors = values[is_finite], errors[is_finite]
    if len(values) < MIN_TREND_ROWS or np.ptp(values) == 0 or np.ptp(errors) <= 1e-9 * np.abs(errors).max():
        return None
    low, high = np.quantile(values, [1 / 3, 2 / 3])
    # Where a third of the rows or more tie in the middle, they belong to neither end.
    is_lowest = values <= low if low < high or low == values.min() else values < low
    is_highest = values >= high if low < high or high == values.max() else values > high
    x, y = _compute_ranks(values), _compute_ranks(errors)
    correlation = _run_jackknife(_compute_fisher_z, [x, y, x * x, y * y, x * y], groups[is_finite], np.tanh)
    return ErrorTrend(float(errors[is_lowest].mean()), float(errors[is_highest].mean()), correlation)


def estimate_cov(ratios: FloatArray, groups: IntArray) -> Estimate:
    return _run_jackknife(_compute_log_cov, _list_moment_terms(ratios), groups, np.exp)


def estimate_cov_ratio(first: FloatArray, second: FloatArray, groups: IntArray) -> Estimate:
    """Return the COV of `first` over that of `second`, on the same rows. A constant factor does not change it."""
    terms = [*_list_moment_terms(first), *_list_moment_terms(second)]
    return _run_jackknife(
        lambda n, *m: _compute_log_cov(n, *m[:2]) - _compute_log_cov(n, *m[2:]), terms, groups, np.exp
    )


def estimate_mean_ratio(first: FloatArray, second: FloatArray, groups: IntArray) -> Estimate:
    return _run_jackknife(lambda n, a, b: np.log(a / b), [first, second], groups, np.exp)


def estimate_rms_ratio(first: FloatArray, second: FloatArray, groups: IntArray) -> Estimate:
    return _run_jackknife(lambda n, a, b: np.log(a / b) / 2, [first**2, second**2], groups, np.exp)


def _run_jackknife(
    statistic: Callable[..., FloatArray], terms: Sequence[FloatArray], groups: IntArray, inverse: np.ufunc
) -> Estimate:
    """Return `inverse` of `statistic(row count, *means of terms)`, whose scale makes it approximately normal."""
    codes = np.unique(groups, return_inverse=True)[1]
    sums = np.array([np.bincount(codes, weights) for weights in (None, *terms)], dtype=float)
    totals, group_count = sums.sum(axis=1, keepdims=True), sums.shape[1]
    samples = np.hstack([totals, totals - sums])
    with np.errstate(all="ignore"):
        values = statistic(samples[0], *(samples[1:] / samples[0]))
        standard_error = np.sqrt((group_count - 1) * values[1:].var())
        if group_count < _MIN_GROUPS or not np.isfinite(standard_error):
            return Estimate(float(inverse(values[0])))
        margin = compute_t_critical_value(_CONFIDENCE, group_count - 1) * standard_error
        return Estimate(*inverse(values[0] + np.array([0, -margin, margin])).tolist())


def _list_moment_terms(ratios: FloatArray) -> list[FloatArray]:
    """Return the relative deviations from the mean and their squares. Centring avoids cancellation at a small COV."""
    deviations = ratios / ratios.mean() - 1
    return [deviations, deviations**2]


def _compute_log_cov(n: FloatArray, mean: FloatArray, mean_square: FloatArray) -> FloatArray:
    return np.log((mean_square - mean**2) * n / (n - 1)) / 2 - np.log1p(mean)


def _compute_fisher_z(n: FloatArray, *means: FloatArray) -> FloatArray:
    x, y, xx, yy, xy = means
    return np.arctanh(np.clip((xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2)), -1 + 1e-9, 1 - 1e-9))


def _compute_ranks(values: FloatArray) -> FloatArray:
    """Return mid-ranks in (0, 1). Importing `scipy.stats.rankdata` would add 0.8 s to `check`."""
    _, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[indices] / len(values)
