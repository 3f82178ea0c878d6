"""EN 1990:2002 Annex D.8: characteristic and design resistances, as written and for a member from a new study."""

import math
from dataclasses import dataclass

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.expressions.text.printer import round_directed
from eqgen.model_selection.statistics import VarianceComponents

K_INFINITY, K_D_INFINITY = 1.64, 3.04
MIN_SIZE_CHARACTERISTIC, MIN_SIZE_DESIGN = 3, 4  # The smallest sample sizes in Tables D1 and D2.
_ASYMPTOTIC_SIZE = 100
_SIGNIFICANCE = 0.05

# Tables D1 and D2, with V unknown.
_K_N = {3: 3.37, 4: 2.63, 5: 2.33, 6: 2.18, 8: 2.00, 10: 1.92, 20: 1.76, 30: 1.73, math.inf: K_INFINITY}
_K_DN = {4: 11.40, 5: 7.85, 6: 6.36, 8: 5.07, 10: 4.51, 20: 3.64, 30: 3.44, math.inf: K_D_INFINITY}


@dataclass(frozen=True)
class AnnexD:
    """Every step, in the standard's symbols. `r_k` and `r_d` are multiples of the equation's value at the mean inputs.

    For n = 3 the standard gives no `k_dn`, so it, `r_d` and `gamma_M` are NaN.
    """

    n: int
    b: float
    s_delta: float
    V_delta: float
    V_rt: float
    V_r: float
    Q_delta: float
    Q_rt: float
    Q: float
    alpha_delta: float
    alpha_rt: float
    k_n: float
    k_dn: float
    r_k: float
    r_d: float
    gamma_M: float


@dataclass(frozen=True)
class NewStudyFactors:
    """`r_k` and `r_d` are multiples of the equation's value at the mean inputs, and NaN for too few `studies`."""

    studies: int
    b_median: float
    s_between: float
    s_within: float
    Q_means: float
    Q_rest: float
    Q: float
    k_n_means: float
    k_dn_means: float
    k_n_rest: float
    k_dn_rest: float
    r_k: float
    r_d: float


@dataclass(frozen=True)
class Tail:
    """The `rows` on the unsafe side of `value` ("r_k" or "r_d"), by ascending margin.

    The inputs of a test were measured, so a margin for their scatter hides model errors. `with_scatter` is the expected
    count once that scatter is added to each row, and `p` the binomial probability of at least the larger count.
    """

    value: str
    basis: str
    rows: tuple[int, ...]
    with_scatter: float
    expected: float
    p: float

    @property
    def too_many(self) -> bool:
        return self.p < _SIGNIFICANCE


def compute_annex_d(
    measured: FloatArray, predicted: FloatArray, V_rt: float, mean_bias: bool = False, high_is_unsafe: bool = False
) -> AnnexD:
    """Return the steps of D.8 for independent tests, where `V_rt` is the COV that the inputs' scatter causes.

    With `mean_bias`, b is the mean of measured/predicted. Its least-squares value follows the largest specimens.
    """
    n = len(measured)
    b = float(np.mean(measured / predicted) if mean_bias else measured @ predicted / (predicted @ predicted))
    s_delta = float(np.log(measured / (b * predicted)).std(ddof=1))
    Q_delta, Q_rt = s_delta, math.sqrt(math.log1p(V_rt**2))
    Q = math.hypot(Q_delta, Q_rt)
    alpha_delta, alpha_rt = (Q_delta / Q, Q_rt / Q) if Q else (1.0, 0.0)
    k_n, k_dn = interpolate_k_factors(n)
    sign = 1 if high_is_unsafe else -1
    characteristic = K_INFINITY * alpha_rt * Q_rt + k_n * alpha_delta * Q_delta
    design = K_D_INFINITY * alpha_rt * Q_rt + k_dn * alpha_delta * Q_delta
    with np.errstate(over="ignore"):
        V_delta, V_r = np.sqrt(np.expm1([Q_delta**2, Q**2])).tolist()
        r_k, r_d = (b * np.exp(sign * np.array([characteristic, design]) - Q**2 / 2)).tolist()
        gamma_M = float(np.exp(design - characteristic))
    return AnnexD(
        n, b, s_delta, V_delta, V_rt, V_r, Q_delta, Q_rt, Q, alpha_delta, alpha_rt, k_n, k_dn, r_k, r_d, gamma_M
    )


def compute_new_study_factors(components: VarianceComponents, Q_rt: float, high_is_unsafe: bool) -> NewStudyFactors:
    """Apply Annex D's weighted sum of fractile factors with the model error in two parts, each with its own k.

    `components` are those of ln(measured/predicted). The prediction error is a sum of two Student variables, and that
    weighted sum is Cochran and Cox's approximation to its fractile.
    """
    count, Q_means, Q_rest = components.group_count, components.s_means, components.s_rest
    Q = math.hypot(Q_rt, Q_means, Q_rest)
    k_means, k_rest = interpolate_k_factors(count), interpolate_k_factors(components.within_sample_size)
    weights = np.array([Q_rt, Q_means, Q_rest]) ** 2 / (Q or 1.0)
    margins = weights @ np.array([(K_INFINITY, K_D_INFINITY), k_means, k_rest])
    with np.errstate(over="ignore"):
        r_k, r_d = np.exp(components.mean - Q_rt**2 / 2 + (margins if high_is_unsafe else -margins)).tolist()
    b_median, s_between, s_within = math.exp(components.mean), components.s_between, components.s_within
    return NewStudyFactors(count, b_median, s_between, s_within, Q_means, Q_rest, Q, *k_means, *k_rest, r_k, r_d)


def count_tail_rows(
    ratios: FloatArray, row_numbers: IntArray, basis: str, steps: AnnexD, high_is_unsafe: bool
) -> list[Tail]:
    """Return the tails of `ratios` beyond r_k and r_d. Observed tails are often heavier than the lognormal's."""
    from scipy.special import betainc, ndtr

    tails, n, sign = [], len(ratios), -1 if high_is_unsafe else 1
    for name, factor, k in (("r_k", steps.r_k, K_INFINITY), ("r_d", steps.r_d, K_D_INFINITY)):
        if not 0 < factor < np.inf:
            continue
        margins = sign * np.log(ratios / factor)
        count, probability = int(np.sum(margins < -1e-12)), float(ndtr(-k))
        with_scatter = float(ndtr((sign * steps.Q_rt**2 / 2 - margins) / steps.Q_rt).sum() if steps.Q_rt else count)
        max_count = max(count, with_scatter)
        p = float(betainc(max_count, n - max_count + 1, probability)) if max_count else 1.0
        rows = row_numbers[np.argsort(margins, stable=True)[:count]]
        tails.append(Tail(name, basis, tuple(rows.tolist()), with_scatter, n * probability, p))
    return tails


def interpolate_k_factors(n: int) -> tuple[float, float]:
    """Return k_n and k_d,n for a sample of size `n`, interpolated linearly in 1/n."""
    position = 0 if n >= _ASYMPTOTIC_SIZE else -1 / n
    k_n, k_dn = (np.interp(position, [-1 / size for size in k], list(k.values()), math.nan) for k in (_K_N, _K_DN))
    return float(k_n), float(k_dn)


def round_factor(factor: float, upward: bool = False, digits: int = 3) -> float:
    """Return `factor` at `digits` significant digits, rounded down unless `upward` is the safe side."""
    return round_directed(float(f"{factor:.12g}"), digits, upward)
