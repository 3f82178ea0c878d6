"""Rounds a model's weights to the fewest digits for which a bound on the prediction error holds.

Each row of a `matrix` is an affine function: its slopes, and then its intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.surrogates.scaling import Scaling, VariableRanges

MAX_DIGITS = 15
_TOLERANCE = 1e-3  # A fraction of the target's range.
_ARITHMETIC_ERROR = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Box:
    """A vector of intervals in midpoint-radius form."""

    centre: FloatArray
    radius: FloatArray

    @classmethod
    def from_range(cls, low: FloatArray, high: FloatArray) -> Self:
        return cls((low + high) / 2, (high - low) / 2)

    @property
    def low(self) -> FloatArray:
        return self.centre - self.radius

    @property
    def high(self) -> FloatArray:
        return self.centre + self.radius

    @property
    def magnitude(self) -> FloatArray:
        return np.abs(self.centre) + self.radius

    def apply_affine(self, matrix: FloatArray) -> Box:
        """Return the exact range of each row of `matrix` over this box."""
        slopes = matrix[..., :-1]
        return Box(slopes @ self.centre + matrix[..., -1], np.abs(slopes) @ self.radius)

    def bound_error(self, exact: FloatArray, rounded: FloatArray) -> FloatArray:
        """Return a bound on each row of |`rounded` − `exact`| over this box, floating-point error included."""
        magnitude = np.abs(rounded[:, :-1]) @ self.magnitude + np.abs(rounded[:, -1])
        return self.apply_affine(rounded - exact).magnitude + _ARITHMETIC_ERROR * magnitude

    def round_weights(self, matrix: FloatArray, digits: IntArray) -> FloatArray:
        """Each intercept absorbs its slopes' rounding error at the centre of this box, which saves about a digit."""
        digits = digits.reshape(matrix.shape)
        slopes = round_significant(matrix[:, :-1], digits[:, :-1])
        intercepts = matrix[:, -1] + (matrix[:, :-1] - slopes) @ self.centre
        return np.column_stack([slopes, round_significant(intercepts, digits[:, -1])])


def fold_input_scaling(matrix: FloatArray, scaling: Scaling) -> FloatArray:
    """Return the functions of `matrix` for arguments in physical units."""
    slopes = matrix[:, :-1] * scaling.gain
    return np.column_stack([slopes, matrix[:, -1] - slopes @ scaling.origin])


def fold_output_scaling(matrix: FloatArray, scaling: Scaling) -> FloatArray:
    """Return the functions of `matrix` with results in physical units."""
    return np.column_stack([matrix[:, :-1] * scaling.span, scaling.unscale(matrix[:, -1])])


def compute_tolerance(ranges: VariableRanges) -> float:
    """Return the largest permitted difference between a model and its equation, in the target's unit."""
    return _TOLERANCE * (ranges.target_high - ranges.target_low or abs(ranges.target_high))


def minimize_digits[Weights](
    count: int, round_weights: Callable[[IntArray], Weights], bound_error: Callable[[Weights], float], tolerance: float
) -> Weights:
    """Find the fewest significant digits that suffice for all `count` weights, then reduce each greedily.

    `round_weights` takes a digit count for each weight. `bound_error` of its result must stay within `tolerance`.
    """

    def is_within_tolerance(digits: IntArray) -> bool:
        raise_if_cancelled()
        with np.errstate(all="ignore"):  # A width that rounds to 0 gives NaN, which fails the comparison.
            return bound_error(round_weights(digits)) <= tolerance

    digits = next(filter(is_within_tolerance, (np.full(count, common) for common in range(1, MAX_DIGITS + 1))), None)
    if digits is None:
        raise InputError(
            f"No formula of {MAX_DIGITS} digits matches this model, because its terms are huge and cancel. "
            "Subtract a round number from any variable that barely varies about a large value, and train it again."
        )
    reducible = list(range(count))
    while reducible:
        candidates, reducible = reducible, []
        for index in candidates:
            digits[index] -= 1
            if not is_within_tolerance(digits):
                digits[index] += 1
            elif digits[index]:
                reducible.append(index)
    return round_weights(digits)


def round_significant(values: FloatArray, digits: IntArray) -> FloatArray:
    """Round each of `values` to its count of significant `digits`. A count of 0 gives 0."""
    exponents = np.floor(np.log10(np.maximum(np.abs(values), 1e-290)))
    step = 10.0 ** (exponents - digits + 1)
    return np.round(values / step) * step * (digits > 0)
