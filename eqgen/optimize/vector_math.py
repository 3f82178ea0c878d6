"""exp and ln as polynomials, so that loops over them compile to SIMD instructions, unlike calls to the C library."""

import math

import numpy as np
from numba import njit

LN_ZERO = -1e30
"""The value of ln 0. Being finite, it gives 0^a = 0 and a zero derivative where infinity would give 0 * inf."""

_LN2_HIGH = 0.6931471803691238  # Its low bits are zero, so that integer multiples of it are exact.
_LN2_LOW = 1.9082149292705877e-10
_SHIFT = 2.0**52  # Adding this leaves a small integer in the low bits of a double.
_SHIFT_BITS = 0x4330000000000000
_ONE_BITS = 0x3FF0000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))

_compile_inline = njit(fastmath={"contract"}, error_model="numpy", forceinline=True)


@_compile_inline
def exp(x: float) -> float:
    """Return e^x = 2^k e^r, with |r| <= ln(2)/2."""
    k = np.rint(x * (1 / math.log(2)))
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    power_of_two = np.int64(np.float64(k + (_SHIFT + 1023)).view(np.int64) << 52).view(np.float64)
    result: float = series * power_of_two
    result = 0.0 if x < -708.0 else result
    return math.inf if x > 709.0 else result


@_compile_inline
def ln(x: float) -> float:
    """Return ln x = k ln 2 + 2 atanh((m - 1)/(m + 1)), where x = 2^k m and m is within a factor of √2 of 1."""
    bits = np.float64(x).view(np.int64)
    biased_k = (bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> 52
    m = np.int64(bits - (biased_k << 52) + _ONE_BITS).view(np.float64)
    k = np.int64(biased_k | _SHIFT_BITS).view(np.float64) - (_SHIFT + 1023)
    s = (m - 1) / (m + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    result: float = k * _LN2_HIGH + (k * _LN2_LOW + s * series)
    result = result if (x > 0) & (x < math.inf) else math.nan
    return LN_ZERO if x == 0 else result
