"""AISI S100 K2.1.1: the resistance factor from tests, for LRFD."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.config import check_keys
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.model_selection.statistics import VarianceComponents, compute_t_critical_value

MIN_CORRELATION = 0.8
MIN_V_P = 0.065


@dataclass(frozen=True)
class AisiConstants:
    """The defaults are those of typical members. `beta_0` is 3.5 for connections."""

    beta_0: float = 2.5
    C_phi: float = 1.52
    M_m: float = 1.10
    V_M: float = 0.10
    F_m: float = 1.00
    V_F: float = 0.05
    V_Q: float = 0.21

    @classmethod
    def from_overrides(cls, overrides: Mapping[str, float]) -> Self:
        check_keys(overrides, vars(cls()), f"a constant of {format_option('aisi')}")
        for name, value in overrides.items():
            if not (0 <= value < 1 if name.startswith("V_") else 0 < value < 10):
                option = format_option("aisi", {name: value})
                raise InputError(f"{option} is out of range. Pass a value near the default, {getattr(cls, name)}.")
        return cls(**overrides)


@dataclass(frozen=True)
class Aisi:
    """`phi` is the smaller of `phi_as_written` and `phi_new_study`. All three are None where it is withheld."""

    constants: AisiConstants
    P_m: float
    V_P: float
    C_P: float
    C_c: float
    phi: float | None = None
    phi_as_written: float | None = None
    phi_new_study: float | None = None


class ModelError(NamedTuple):
    """The mean of measured/predicted, and its squared COV after the correction for a small sample: C_P V_P^2."""

    bias: float
    squared_cov: float


def compute_aisi_factor(
    ratios: FloatArray, C_c: float, components: VarianceComponents | None, constants: AisiConstants, is_withheld: bool
) -> Aisi:
    """Return phi, unless `is_withheld` or the correlation `C_c` is too low. `components` are those of ln(`ratios`)."""
    P_m, C_P = float(ratios.mean()), compute_sample_size_correction(len(ratios))
    V_P = max(float(ratios.std(ddof=1)) / P_m, MIN_V_P)
    if is_withheld or C_c < MIN_CORRELATION:
        return Aisi(constants, P_m, V_P, C_P, C_c)

    def compute_phi(error: ModelError) -> float:
        cov = math.sqrt(constants.V_M**2 + constants.V_F**2 + error.squared_cov + constants.V_Q**2)
        return constants.C_phi * constants.M_m * constants.F_m * error.bias * math.exp(-constants.beta_0 * cov)

    as_written = compute_phi(ModelError(P_m, C_P * V_P**2))
    new_study = compute_phi(estimate_new_study_error(components)) if components else None
    return Aisi(constants, P_m, V_P, C_P, C_c, min(as_written, new_study or math.inf), as_written, new_study)


def estimate_new_study_error(components: VarianceComponents) -> ModelError:
    """Correct each variance component by the C_P of its own sample size. This requires at least three groups."""
    means, rest = components.s_means**2, components.s_rest**2
    C_means, C_rest = map(compute_sample_size_correction, (components.group_count, components.within_sample_size))
    with np.errstate(over="ignore"):
        bias = float(np.exp(components.mean + (means + rest) / 2))
        return ModelError(bias, float(np.expm1(C_means * means + C_rest * rest)))


def is_uncorrelated(correlation: float, n: int) -> bool:
    """Return whether the `correlation` of `n` tests is below AISI's limit, and not positive at the 5% level either."""
    t = compute_t_critical_value(0.9, n - 2)
    return correlation < min(MIN_CORRELATION, t / math.sqrt(n - 2 + t**2))


def compute_sample_size_correction(n: int) -> float:
    """Return C_P, the multiplier of a variance that was estimated from `n` tests."""
    return 5.7 if n == 3 else (1 + 1 / n) * (n - 1) / (n - 3)
