"""The `calibrate` workflow: an equation's factors, and its characteristic and design equations if they are accepted."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eqgen.calibration.acceptance import list_withholding_reasons
from eqgen.calibration.aisi import MIN_CORRELATION, Aisi, AisiConstants, compute_aisi_factor
from eqgen.calibration.annex_d import MIN_SIZE_CHARACTERISTIC, round_factor
from eqgen.calibration.design_equation import build_factored_equation
from eqgen.calibration.factors import Factors, compute_sensitivities, list_numeric_inputs
from eqgen.calibration.groups import assign_group_codes
from eqgen.calibration.nominal import (
    MATERIAL_CONSTANTS,
    check_nominal_ratios,
    compute_nominal_factors,
    list_nominal_objections,
    simulate_members,
)
from eqgen.calibration.nominal_equations import NominalEquations, build_nominal_equations
from eqgen.calibration.reliability import Loads, Reliability, compute_reliability_factors
from eqgen.core.arrays import BoolArray
from eqgen.core.config import load_toml
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_count, format_list, format_row_numbers
from eqgen.core.messages import Message, list_message_records
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions, Table
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.evaluation.provenance import PredictionBasis, apply_study_ledger
from eqgen.evaluation.references import EquationLike
from eqgen.evaluation.statistics import compute_ratio_statistics
from eqgen.expressions import Equation


@dataclass(frozen=True)
class CalibrationConfig:
    """The parameters of `eqgen.calibrate`, which documents them."""

    dataset: DatasetOptions
    equation: EquationLike
    scatter: Mapping[str, float]
    bias: str
    high_is_unsafe: bool
    aisi: Mapping[str, float]
    match: EquationLike | None
    loads: Loads | str | Path | None
    nominal_ratio: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        if self.bias not in ("least-squares", "mean"):
            raise InputError(f'{format_option("bias", self.bias)} is not a method. Pass "least-squares" or "mean".')
        if self.high_is_unsafe and (self.aisi or self.loads):
            options = f"{format_option('aisi')} and {format_option('loads')}"
            raise InputError(f"{options} are for resistances. Omit them with {format_option('high_is_unsafe', True)}.")


@dataclass(frozen=True)
class Match:
    """The equation times `factor` has the 5% fractile of measured/predicted of `reference`, on the same `n` rows."""

    reference: str
    n: int
    fractile: float
    reference_fractile: float
    factor: float


@dataclass(frozen=True, eq=False, repr=False)
class CalibrationResult:
    """If `withheld` has any reason, no factor is fit for design, `design` is None, and `characteristic` may be.

    `nominal` is set if nominal ratios were given and nothing is withheld. `aisi` and `reliability` then use them.
    """

    factors: Factors
    aisi: Aisi | None
    match: Match | None
    reliability: Reliability | None
    characteristic: Equation | None
    design: Equation | None
    withheld: tuple[Message, ...]
    notes: tuple[str, ...]
    nominal: NominalEquations | None

    def __repr__(self) -> str:
        steps = self.factors.steps
        outcome = "design equation withheld" if self.withheld else f"gamma_M={steps.gamma_M:.3f}"
        return f"<CalibrationResult: n={steps.n}, b={steps.b:.3f}, V_delta={steps.V_delta:.3f}, {outcome}>"

    def to_dict(self) -> dict[str, Any]:
        factors = self.factors
        return {
            "equation": factors.model.name,
            "basis": factors.model.basis.value,
            "fit_for_design": not self.withheld,
            "withheld": list(self.withheld),
            "unsafe_side": "high" if factors.high_is_unsafe else "low",
            "bias": "mean" if factors.mean_bias else "least-squares",
            **asdict(factors.steps),
            "as_written": asdict(factors.as_written),
            "new_study": factors.new_study and asdict(factors.new_study),
            "phi": self.aisi and self.aisi.phi,
            "scatter": list(map(asdict, factors.inputs)),
            "tails": [asdict(tail) | {"too_many": tail.too_many} for tail in factors.tails],
            "aisi": self.aisi and asdict(self.aisi),
            "match": self.match and asdict(self.match),
            "reliability": self.reliability and asdict(self.reliability) | {"phi": self.reliability.phi},
            "characteristic": self.characteristic and self.characteristic.text,
            "design": self.design and self.design.text,
            "nominal": self.nominal and self.nominal.to_dict(),
            "notes": list(self.notes),
            "messages": list_message_records([*self.withheld, *self.notes]),
        }


def run_calibrate(table: Table, config: CalibrationConfig) -> CalibrationResult:
    """Calibrate `config.equation` on the rows of `table` that lie inside its range of validity."""
    constants = AisiConstants.from_overrides(config.aisi)
    loads = load_toml(Path(config.loads), Loads.from_toml) if isinstance(config.loads, str | Path) else config.loads
    equations = [config.equation] if config.match is None else [config.equation, config.match]
    table = apply_study_ledger(table, [config.equation], config.dataset.define)
    evaluation = evaluate_models(table, config.dataset, equations, is_first_limiting=True)
    equation, scatter = evaluation.models[0].equation, config.scatter
    assert equation is not None

    _check_nominal_options(equation, config, loads)
    rows, group_codes = _select_rows(evaluation), assign_group_codes(evaluation)
    sensitivities = compute_sensitivities(equation, evaluation.models[0].columns, scatter)
    factors = Factors(
        evaluation, equation, rows, group_codes, scatter, sensitivities, config.bias == "mean", config.high_is_unsafe
    )
    against_both, against_design = list_withholding_reasons(factors)
    members = simulate_members(factors, config.nominal_ratio) if config.nominal_ratio and scatter else []
    withheld = (*against_both, *against_design, *list_nominal_objections(factors, config.nominal_ratio, members))

    ratios, components, aisi, reliability = factors.ratios, factors.components, None, None
    if not config.high_is_unsafe:
        aisi = compute_aisi_factor(ratios, factors.correlation, components, constants, bool(against_both))
    if loads and not against_both:
        reliability = compute_reliability_factors(ratios, factors.steps.V_rt, loads, components)
    nominal = None
    if members and not withheld:
        nominal_factors = compute_nominal_factors(factors, config.nominal_ratio, members, constants, loads)
        aisi, reliability = nominal_factors.aisi, nominal_factors.reliability
        nominal = build_nominal_equations(factors, nominal_factors)
    match = None if config.match is None else _match_fractile(factors)
    characteristic = None if against_both else build_factored_equation(factors, "k")
    design = None if withheld else build_factored_equation(factors, "d")
    notes = (*evaluation.notes, *_generate_notes(factors))
    return CalibrationResult(factors, aisi, match, reliability, characteristic, design, withheld, notes, nominal)


def _check_nominal_options(equation: Equation, config: CalibrationConfig, loads: Loads | None) -> None:
    """Raise InputError for an invalid nominal ratio, or for another option that states the materials' bias too."""
    check_nominal_ratios(equation, config.nominal_ratio)
    names = [name for name in MATERIAL_CONSTANTS if name in config.aisi]
    names += ["material_bias"] if loads and loads.material_bias != 1 else []
    if config.nominal_ratio and names:
        options = f"{format_option('nominal_ratio')} and {format_option('scatter')}"
        raise InputError(f"{options} determine {format_list(names)}, which would be counted twice. Leave that out.")


def _select_rows(evaluation: Evaluation) -> BoolArray:
    """Return the mask of rows inside the equation's range whose predictions are finite and positive."""
    model, dataset = evaluation.models[0], evaluation.dataset
    if (is_nonpositive := ~model.is_outside & (dataset.measured <= 0)).any():
        location = format_row_numbers(dataset.row_numbers[is_nonpositive])
        raise InputError(
            f"{dataset.target.name} is zero or negative in {location}, and calibration works on logarithms. "
            f"Calibrate a positive quantity, or exclude those tests with {format_option('where')}."
        )
    predictions = np.array([model.predicted, model.direct])
    rows = ~model.is_outside & (np.isfinite(predictions) & (predictions > 0)).all(axis=0)
    if rows.sum() < MIN_SIZE_CHARACTERISTIC:
        raise InputError(
            f"{model.name} has a positive prediction for {format_count(int(rows.sum()), 'test')} inside its range, and "
            f"calibration needs {MIN_SIZE_CHARACTERISTIC}. Add tests; eqgen check shows where the equation fails."
        )
    return rows


def _match_fractile(factors: Factors) -> Match:
    """Compare the equation with the second model, on the rows that are inside both ranges."""
    evaluation, is_upper = factors.evaluation, factors.high_is_unsafe
    name, rows = evaluation.models[1].name, factors.rows & ~evaluation.models[1].is_outside
    measured = evaluation.dataset.measured[rows]
    calibrated, reference = (compute_ratio_statistics(measured, m.predicted[rows], is_upper) for m in evaluation.models)
    if calibrated.fractile is None or reference.fractile is None:
        reason, option = reference.scores.reason, format_option("where")
        raise InputError(f"{name} has no fractile to match. {reason} Select other tests with {option}.")
    factor = round_factor(calibrated.fractile / reference.fractile, is_upper)
    return Match(name, int(rows.sum()), calibrated.fractile, reference.fractile, factor)


def _generate_notes(factors: Factors) -> Iterator[Message]:
    model, row_numbers = factors.model, factors.dataset.row_numbers
    if model.is_outside.any():
        yield Message("calibration.outside_range", rows=row_numbers[model.is_outside], name=model.name)
    if factors.scatter and (names := [n for n in list_numeric_inputs(factors.equation) if n not in factors.scatter]):
        yield Message("calibration.exact_inputs", names=names)
    if model.basis is PredictionBasis.AS_GIVEN:
        yield Message("calibration.as_given")
    if not factors.high_is_unsafe and factors.correlation < MIN_CORRELATION:
        yield Message("calibration.low_correlation", correlation=factors.correlation, limit=MIN_CORRELATION)
    if factors.components is None:
        yield Message("calibration.no_groups")
