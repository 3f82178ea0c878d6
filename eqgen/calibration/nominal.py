"""The factors for an equation that is evaluated at nominal inputs, whose real values have another mean and scatter."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from eqgen.calibration.aisi import Aisi, AisiConstants, compute_aisi_factor
from eqgen.calibration.factors import Factors, list_numeric_inputs
from eqgen.calibration.reliability import Loads, Reliability, compute_reliability_factors
from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.expressions import Columns, Equation

MATERIAL_CONSTANTS = ("M_m", "V_M", "F_m", "V_F")
"""The constants of AISI S100 that the nominal ratios and the scatter replace."""
_MIN_RATIO, _MAX_RATIO = 0.5, 3.0
_MAX_MEMBER_COUNT, _SAMPLE_PAIR_COUNT = 2000, 256
_BIAS_RESOLUTION = 1e-3


@dataclass(frozen=True)
class Member:
    """A member whose mean inputs are those of the test in `row`.

    `bias` and `cov` are the mean and the COV of the equation at the real inputs, over its value at the nominal ones.
    """

    row: int
    bias: float
    cov: float


@dataclass(frozen=True)
class NominalFactors:
    """`r_k`, `r_d` and `r_phi` are unrounded multiples of the equation's value at the nominal inputs.

    Each is that of the member which needs the largest margin; `member` governs `r_d`. `r_phi` is None without a phi.
    """

    ratios: Mapping[str, float]
    member: Member
    r_k: float
    r_d: float
    r_phi: float | None
    aisi: Aisi | None
    reliability: Reliability | None


def check_nominal_ratios(equation: Equation, ratios: Mapping[str, float]) -> None:
    names = list_numeric_inputs(equation)
    for name, ratio in ratios.items():
        option = format_option("nominal_ratio", {name: ratio})
        if name not in names:
            raise InputError(f"{option} names {name}, which the equation does not use. It uses {format_list(names)}.")
        if not _MIN_RATIO <= ratio <= _MAX_RATIO:
            limits = f"{_MIN_RATIO:g} to {_MAX_RATIO:g}"
            raise InputError(f"{option} is outside {limits}. Pass the mean over the nominal value, such as 1.2.")


def to_nominal_columns(columns: Columns, ratios: Mapping[str, float]) -> Columns:
    """Return the nominal inputs of members whose mean inputs are `columns`."""
    return {name: values / ratios[name] if name in ratios else values for name, values in columns.items()}


def simulate_members(factors: Factors, ratios: Mapping[str, float]) -> list[Member]:
    """Return a member for each calibrated test. Its inputs are sampled as independent lognormal variables.

    A derivative would miss a cap that lies between the nominal and the mean value, or within the scatter of the mean.
    The `bias` is NaN if the equation is not positive in some sample.
    """
    rows = np.flatnonzero(factors.rows)
    rows = rows[:: math.ceil(len(rows) / _MAX_MEMBER_COUNT)]
    means = {name: values[rows] for name, values in factors.model.columns.items()}
    samples = {name: np.repeat(values, 2 * _SAMPLE_PAIR_COUNT) for name, values in means.items()}
    for (name, cov), deviates in zip(factors.scatter.items(), _sample_normals(len(factors.scatter)), strict=True):
        sigma = math.sqrt(math.log1p(cov**2))
        samples[name] = samples[name] * np.tile(np.exp(sigma * deviates - sigma**2 / 2), len(rows))
    nominal = factors.equation.evaluate(to_nominal_columns(means, ratios))
    with np.errstate(all="ignore"):
        logarithms = np.log(factors.equation.evaluate(samples)).reshape(len(rows), -1) - np.log(nominal)[:, None]
        variances = logarithms.var(axis=1)
        biases, covs = np.exp(logarithms.mean(axis=1) + variances / 2), np.sqrt(np.expm1(variances))
    return list(map(Member, factors.dataset.row_numbers[rows].tolist(), biases.tolist(), covs.tolist(), strict=True))


def list_nominal_objections(factors: Factors, ratios: Mapping[str, float], members: list[Member]) -> list[Message]:
    """Return the reasons to withhold the nominal equations, other than those that withhold the design equation."""
    reasons = []
    if names := [name for name, ratio in ratios.items() if ratio != 1 and name not in factors.scatter]:
        reasons.append(Message("calibration.ratio_without_scatter", names=names, example={names[0]: 0.15}))
    if rows := [member.row for member in members if not math.isfinite(member.bias)]:
        reasons.append(Message("calibration.undefined_members", rows=np.array(rows)))
    return reasons


def compute_nominal_factors(
    factors: Factors, ratios: Mapping[str, float], members: list[Member], constants: AisiConstants, loads: Loads | None
) -> NominalFactors:
    """With `loads`, both `r_d` and `r_phi` reach their reliability index. Without, they follow Annex D and AISI."""
    members = _select_critical_members(members, factors.high_is_unsafe)
    select_safest = max if factors.high_is_unsafe else min
    steps = {member: factors.compute_steps(member.cov) for member in members}
    r_k = select_safest(member.bias * steps[member].r_k for member in members)
    design_values = {member: member.bias * steps[member].r_d for member in members}
    aisi, reliability = None, None
    if not factors.high_is_unsafe:
        candidates = (replace(constants, M_m=member.bias, V_M=member.cov, F_m=1.0, V_F=0.0) for member in members)
        statistics = factors.ratios, factors.correlation, factors.components
        aisi = min((compute_aisi_factor(*statistics, c, False) for c in candidates), key=lambda a: a.phi or 0.0)
    if loads:
        results = {
            m: compute_reliability_factors(
                factors.ratios, m.cov, replace(loads, material_bias=m.bias), factors.components
            )
            for m in members
        }
        design_values = {member: min(result.factors) for member, result in results.items()}
        reliability = results[min(members, key=design_values.__getitem__)]
    member = select_safest(members, key=design_values.__getitem__)
    r_phi = design_values[member] if loads else aisi.phi if aisi else None
    return NominalFactors(ratios, member, r_k, design_values[member], r_phi, aisi, reliability)


def _select_critical_members(members: list[Member], high_is_unsafe: bool) -> list[Member]:
    """Return the Pareto front of a high COV and an unsafe bias. A power law has one such member."""
    sign, front = -1 if high_is_unsafe else 1, list[Member]()
    for member in sorted(members, key=lambda member: -member.cov):
        if not front or sign * math.log(member.bias / front[-1].bias) < -_BIAS_RESOLUTION:
            front.append(member)
    return front


def _sample_normals(count: int) -> FloatArray:
    """Return `count` rows of antithetic deviates. Their covariance is the identity, so power laws are exact."""
    half = np.random.default_rng(0).standard_normal((count, _SAMPLE_PAIR_COUNT))
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / _SAMPLE_PAIR_COUNT), half)
    return np.hstack([half, -half])
