"""The strength reduction factor that reaches a target reliability index, under the user's loads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eqgen.calibration.aisi import ModelError, compute_sample_size_correction, estimate_new_study_error
from eqgen.calibration.annex_d import round_factor
from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.evaluation.references import validate_toml_keys
from eqgen.expressions import evaluate, parse_expression
from eqgen.model_selection.statistics import VarianceComponents

_Z = np.linspace(-10, 10, 4001)
_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
_MAX_BETA = 8


@dataclass(frozen=True)
class LoadCase:
    """Nominal loads, their largest factored combination, and the mean and standard deviation of their total."""

    nominal: Mapping[str, float]
    factored: float
    mean: float
    std: float


@dataclass(frozen=True)
class Loads:
    """`material_bias` is the equation's value at the mean inputs over its value at the nominal ones."""

    beta: float
    cases: tuple[LoadCase, ...]
    material_bias: float = 1.0
    combinations: tuple[str, ...] = ()

    @classmethod
    def from_toml(cls, content: dict[str, Any]) -> Self:
        validate_toml_keys(content, {"loads": dict, "combinations": list, "cases": list}, ("beta", "material_bias"))
        if (beta := _get_positive(content, "beta", "beta = 3.5")) > _MAX_BETA:
            raise InputError(f"beta = {beta:g} exceeds the target of any design code. Use at most {_MAX_BETA}.")
        statistics = {
            name: [_get_positive(load, key, f"{name} = {{bias = 1.05, cov = 0.1}}") for key in ("bias", "cov")]
            for name, load in content["loads"].items()
        }
        cases = tuple(_parse_case(case, statistics, content["combinations"]) for case in content["cases"])
        material_bias = _get_positive({"material_bias": 1} | content, "material_bias", "material_bias = 1.1")
        return cls(beta, cases, material_bias, tuple(map(str, content["combinations"])))


@dataclass(frozen=True)
class Reliability:
    """The resistance's mean over its nominal value, its COV, and the factor that each load case requires."""

    loads: Loads
    bias: float
    cov: float
    factors: tuple[float, ...]

    @property
    def phi(self) -> float:
        return round_factor(min(self.factors))


def compute_reliability_factors(
    ratios: FloatArray, V_rt: float, loads: Loads, components: VarianceComponents | None = None
) -> Reliability:
    """Return the factors for a lognormal resistance against a normal total load, by quadrature rather than FORM.

    With the `components` of ln(`ratios`) by group, the result for a new study is returned if its factor is smaller.
    """
    mean = float(ratios.mean())
    errors = [ModelError(mean, compute_sample_size_correction(len(ratios)) * ratios.var(ddof=1) / mean**2)]
    errors += [estimate_new_study_error(components)] if components else []
    results = []
    for error in errors:
        bias, cov = error.bias * loads.material_bias, math.sqrt((1 + error.squared_cov) * (1 + V_rt**2) - 1)
        factors = tuple(_solve_phi(case, bias, cov, loads.beta) for case in loads.cases)
        results.append(Reliability(loads, bias, cov, factors))
    return min(results, key=lambda result: min(result.factors))


def _solve_phi(case: LoadCase, bias: float, cov: float, beta: float) -> float:
    from scipy.optimize import brentq
    from scipy.special import ndtr

    sigma = max(math.sqrt(math.log1p(cov**2)), 1e-9)
    loads = case.mean + case.std * _Z
    ln_loads, weights = np.log(loads[loads > 0]), _WEIGHTS[loads > 0]

    def compute_excess_probability(ln_phi: float) -> float:
        ln_median = math.log(bias * case.factored) - ln_phi - sigma**2 / 2
        return float(weights @ ndtr((ln_loads - ln_median) / sigma) - ndtr(-beta))

    return math.exp(brentq(compute_excess_probability, -200, 200))


def _parse_case(case: Any, statistics: Mapping[str, list[float]], combinations: list[Any]) -> LoadCase:
    if not case or not isinstance(case, dict) or not case.keys() <= statistics.keys():
        raise InputError(f"The case {case!r} must hold values of the [loads], as in {{{next(iter(statistics))} = 1}}.")
    nominal = {name: _get_positive(case, name, f"{name} = 1") for name in case}
    columns = dict.fromkeys(statistics, 0.0) | nominal
    factored = float(np.max([evaluate(parse_expression(str(text)), columns) for text in combinations]))
    if not 0 < factored < math.inf:
        raise InputError(f"No combination gives a load for the case {nominal}. Add one that does.")
    means = {name: value * statistics[name][0] for name, value in nominal.items()}
    std = math.hypot(*(mean * statistics[name][1] for name, mean in means.items()))
    return LoadCase(nominal, factored, sum(means.values()), std)


def _get_positive(table: Any, key: str, example: str) -> float:
    value = table.get(key) if isinstance(table, Mapping) else None
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise InputError(f'"{key}" must be a positive number, as in {example}.')
    return float(value)
