"""Builds the equations at nominal inputs: phi times a nominal resistance, and a characteristic one over gamma_M."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from eqgen.calibration.annex_d import round_factor
from eqgen.calibration.design_equation import (
    Scaled,
    apply_factor,
    build_calibrated_equation,
    create_variable,
    get_target,
)
from eqgen.calibration.factors import Factors
from eqgen.calibration.nominal import NominalFactors
from eqgen.calibration.reliability import Reliability
from eqgen.core.messages import Message
from eqgen.expressions import Equation, NamedTerm, Number, Symbol, call

_MEASUREMENT_SUFFIX = re.compile(r"(?<=.)(?:_?(?:exp|test|ult)|_u)$")
_PHI_DIGITS = 2


@dataclass(frozen=True)
class NominalEquations:
    """`phi` and `gamma_M` are as printed. There is no `phi` if high values are unsafe, or if AISI's is withheld."""

    factors: NominalFactors
    phi: float | None
    gamma_M: float
    with_phi: Equation | None
    with_gamma: Equation

    def to_dict(self) -> dict[str, Any]:
        return {
            "ratios": dict(self.factors.ratios),
            "member": asdict(self.factors.member),
            "phi": self.phi,
            "gamma_M": self.gamma_M,
            "with_phi": self.with_phi and self.with_phi.text,
            "with_gamma": self.with_gamma.text,
        }


def build_nominal_equations(factors: Factors, nominal: NominalFactors) -> NominalEquations:
    phi, with_phi = (None, None) if nominal.r_phi is None else _build_with_phi(factors, nominal, nominal.r_phi)
    gamma_M, with_gamma = _build_with_gamma(factors, nominal)
    return NominalEquations(nominal, phi, gamma_M, with_phi, with_gamma)


def _build_with_phi(factors: Factors, nominal: NominalFactors, r_phi: float) -> tuple[float, Equation]:
    """Keep the equation as the nominal resistance, unless phi would exceed 1: then scale it to the tests' mean."""
    equation = factors.equation
    scaled = Scaled(equation.expression, equation.terms, 1.0)
    if r_phi > 1:
        scaled = apply_factor(equation, max(float(factors.ratios.mean()), r_phi), "k_n", upward=False)
    phi = round_factor(r_phi / scaled.factor, digits=_PHI_DIGITS)
    if nominal.reliability:
        basis = _describe_loads(nominal.reliability)
    else:
        assert nominal.aisi is not None
        basis = Message("calibration.basis_aisi", beta=nominal.aisi.constants.beta_0)
    return phi, _combine(factors, nominal, scaled, ("n", "r"), "phi", "*", phi, basis)


def _build_with_gamma(factors: Factors, nominal: NominalFactors) -> tuple[float, Equation]:
    """Derive gamma_M from the rounded characteristic equation, so that the design value is rounded only once."""
    is_upper = factors.high_is_unsafe
    scaled = apply_factor(factors.equation, nominal.r_k, "k_k", upward=is_upper)
    ratio = nominal.r_d / scaled.factor if is_upper else scaled.factor / nominal.r_d
    gamma_M = max(round_factor(ratio, upward=True), 1.0)
    basis = _describe_loads(nominal.reliability) if nominal.reliability else Message("calibration.basis_annex_d")
    subscripts, operator = (("k", "d"), "*") if is_upper else (("Rk", "Rd"), "/")
    return gamma_M, _combine(factors, nominal, scaled, subscripts, "gamma_M", operator, gamma_M, basis)


def _combine(
    factors: Factors,
    nominal: NominalFactors,
    scaled: Scaled,
    subscripts: tuple[str, str],
    factor_name: str,
    operator: str,
    value: float,
    basis: Message,
) -> Equation:
    """Return the named `scaled` equation, multiplied or divided by the named factor of `value`."""
    equation, source = factors.equation, get_target(factors)
    unfactored_name, design_name = (f"{_MEASUREMENT_SUFFIX.sub('', source.name)}_{s}" for s in subscripts)
    unfactored = create_variable(equation, unfactored_name, source.unit, Message(f"calibration.symbol_{subscripts[0]}"))
    factor = create_variable(equation, factor_name, "-", Message(f"calibration.symbol_{factor_name}"))
    target = create_variable(equation, design_name, source.unit, Message(f"calibration.symbol_{subscripts[1]}"))
    symbols = Symbol(factor.name), Symbol(unfactored.name)
    combined = Scaled(
        call("*", *symbols) if operator == "*" else call("/", *symbols[::-1]),
        (*scaled.terms, NamedTerm(unfactored, scaled.expression), NamedTerm(factor, Number(value))),
        scaled.factor * value if operator == "*" else scaled.factor / value,
    )
    ratios, covs = (
        [Message("calibration.input_value", name=name, value=number) for name, number in values.items()]
        for values in (nominal.ratios, factors.scatter)
    )
    notes = Message("calibration.nominal_inputs", ratios=ratios, covs=covs), basis
    return build_calibrated_equation(factors, target, combined, notes, nominal.ratios)


def _describe_loads(reliability: Reliability) -> Message:
    loads = reliability.loads
    cases = [", ".join(f"{name} = {value:g}" for name, value in case.nominal.items()) for case in loads.cases]
    combinations = [text.replace("*", " ") for text in loads.combinations]
    return Message("calibration.basis_loads", beta=loads.beta, combinations=combinations, cases=cases)
