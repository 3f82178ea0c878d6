"""Sampling statistics for grouped errors: the one-way random-effects model, and Student's t."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray

_QUADRATURE_STEPS = 20_000


@dataclass(frozen=True)
class VarianceComponents:
    """An error is its group's offset plus independent scatter. `mean` and `s_means` describe the groups' mean errors.

    `s_within` is the pooled standard deviation within a group, and `inverse_size` the mean of 1/(rows in a group).
    The variance of a row from a new group is `s_means`^2 + `s_rest`^2, two terms whose estimates are independent.
    """

    row_count: int
    group_count: int
    mean: float
    s_means: float
    s_within: float
    inverse_size: float

    @property
    def s_between(self) -> float:
        return math.sqrt(max(self.s_means**2 - self.inverse_size * self.s_within**2, 0.0))

    @property
    def s_rest(self) -> float:
        """The part of the within-group scatter that has averaged out of the group means."""
        return self.s_within * math.sqrt(1 - self.inverse_size)

    @property
    def within_sample_size(self) -> int:
        """The size of an ungrouped sample with the degrees of freedom of `s_within`, and at least `group_count`."""
        return max(self.row_count - self.group_count + 1, self.group_count)


def estimate_variance_components(errors: FloatArray, groups: IntArray) -> VarianceComponents:
    """Return the components of `errors` by `groups`, each group weighted equally. `s_means` is NaN for one group."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.bincount(codes, errors) / sizes
    s_within = math.sqrt(np.sum((errors - means[codes]) ** 2) / max(len(errors) - len(sizes), 1))
    s_means, inverse_size = float(means.std(ddof=1)) if len(sizes) > 1 else math.nan, float(np.mean(1 / sizes))
    return VarianceComponents(len(errors), len(sizes), float(means.mean()), s_means, s_within, inverse_size)


@lru_cache
def compute_t_critical_value(confidence: float, degrees_of_freedom: float) -> float:
    """Return the t with P(|T| <= t) = `confidence`, to a relative error of 1e-5, for `degrees_of_freedom` >= 1.

    This is scipy's `stdtrit`. `predict` and `check` do not otherwise import scipy.special, which takes 0.2 s.
    """
    # With t = sqrt(degrees_of_freedom) * tan(angle), the angle's density is a power of its cosine.
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(degrees_of_freedom)), _QUADRATURE_STEPS + 1)
    areas = np.append(0, np.cumsum(np.cos(angles[1:] - angles[1] / 2) ** (degrees_of_freedom - 1)))
    return math.sqrt(degrees_of_freedom) * math.tan(np.interp(confidence * areas[-1], areas, angles))
