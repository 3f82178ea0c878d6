"""The sections of a calibration, with every step that a checking engineer would recompute."""

import math
from collections.abc import Iterable

from eqgen.calibration.aisi import MIN_CORRELATION, MIN_V_P, Aisi
from eqgen.calibration.factors import Factors
from eqgen.calibration.nominal_equations import NominalEquations
from eqgen.calibration.reliability import Reliability
from eqgen.core.formatting import format_list
from eqgen.core.options import format_option
from eqgen.export.document import Grid, Line
from eqgen.reporting import document
from eqgen.reporting.document import Block, Section, build_grid, build_paragraphs, typeset_symbol
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.sections.scores import build_notes_section
from eqgen.workflows.calibrate import CalibrationResult, Match

_MAX_LISTED_ROWS = 40
_FRACTILE_LABELS = {name: document.MathWithText(f"{name}/g", f"{name}/g") for name in ("r_k", "r_d")}
_NOMINAL_LABELS = {name: document.MathWithText(f"{name}/g_n", f"{name}/g_n") for name in ("r_k", "r_d")}

type _Step = tuple[Line, float | None, str]  # A label, its value (None if withheld, NaN if undefined), its definition.


def build_summary_sections(result: CalibrationResult) -> list[Section]:
    labels = {"b": "bias, ", "V_delta": "model's scatter, ", "gamma_M": "partial factor, "}
    steps = result.factors.steps
    figures = [(f"{getattr(steps, name):.3f}", (label, typeset_symbol(name))) for name, label in labels.items()]
    if nominal := result.nominal:
        figures[-1] = f"{nominal.gamma_M:g}", ("at nominal values, ", typeset_symbol("gamma_M"))
        figures += [(f"{nominal.phi:g}", ("at nominal values, ", typeset_symbol("phi")))] if nominal.phi else []
    caution = document.Caution("No factor in this report is fit for design.")
    headline = Section("", [caution if result.withheld else document.Headline(figures)])
    return [headline, build_withheld_section(result), *build_equation_sections(result)]


def build_factor_sections(result: CalibrationResult) -> list[Section]:
    factors, aisi, match, reliability = result.factors, result.aisi, result.match, result.reliability
    caution = " (not for design: see below)" if result.withheld else ""
    return [
        Section("Scatter of the inputs", _tabulate_scatter(factors) if factors.inputs else []),
        Section(f"EN 1990 Annex D as written, for {factors.model.name}{caution}", [_tabulate_annex_d(factors)]),
        Section(f"For a member from a new study{caution}", _tabulate_new_study(factors)),
        Section(f"The safer of the two{caution}", _tabulate_issued_factors(factors)),
        _build_tail_section(factors),
        Section(f"AISI S100 K2.1.1, LRFD{caution}", _tabulate_aisi(aisi, bool(result.nominal)) if aisi else []),
        Section(f"The factor that matches a reference{caution}", [_tabulate_match(match, factors)] if match else []),
        Section(f"The factor for a reliability index{caution}", _tabulate_loads(reliability) if reliability else []),
        Section("At nominal values", _tabulate_nominal(result.nominal, factors) if result.nominal else []),
    ]


def build_equation_sections(result: CalibrationResult) -> list[Section]:
    equations = {"Characteristic equation": result.characteristic, "Design equation": result.design}
    if nominal := result.nominal:  # The others take mean values, and could be mistaken for these.
        equations = {
            "Nominal equation, with phi": nominal.with_phi,
            "Nominal equation, with gamma_M": nominal.with_gamma,
        }
    return [Section(title, [document.Formula(e), document.Validity(e)]) for title, e in equations.items() if e]


def build_withheld_section(result: CalibrationResult) -> Section:
    subject = "The design equation is" if result.characteristic else "The characteristic and design equations are"
    return build_notes_section(result.withheld, f"{subject} withheld")


def _list_steps(record: object, **definitions: str) -> list[_Step]:
    """Return a step for each attribute of `record` that `definitions` names."""
    labels = {name: _FRACTILE_LABELS.get(name) or typeset_symbol(name) for name in definitions}
    return [(labels[name], getattr(record, name), definition) for name, definition in definitions.items()]


def _tabulate_steps(steps: Iterable[_Step]) -> Grid:
    def format_value(value: float | None) -> str:
        return "withheld" if value is None else "-" if math.isnan(value) else f"{value:.6g}"

    return build_grid((), [(label, format_value(value), definition) for label, value, definition in steps], "llp")


def _tabulate_scatter(factors: Factors) -> list[Block]:
    values = {item.name: (item.cov, item.sensitivity, item.cov * item.sensitivity) for item in factors.inputs}
    rows: list[list[Line]] = [[typeset_symbol(k), *(format_statistic(x, ".4f") for x in v)] for k, v in values.items()]
    legend = build_paragraphs(["Sensitivity is (dg/dX)*X/g, as a root mean square over the tests."])
    return [build_grid(["", "COV", "sensitivity", "product"], rows, "lr"), *legend]


def _tabulate_annex_d(factors: Factors) -> Grid:
    sign, quotient = ("+", "r_d/r_k") if factors.high_is_unsafe else ("-", "r_k/r_d")
    steps = _list_steps(
        factors.as_written,
        n=f"tests r_e, with predictions r_t ({factors.model.basis})",
        b="mean of r_e/r_t" if factors.mean_bias else "sum(r_e*r_t)/sum(r_t^2)",
        s_delta="standard deviation of ln(r_e/(b*r_t))",
        V_delta="sqrt(exp(s_delta^2) - 1)",
        V_rt="root of the sum of the squared products" if factors.scatter else "NOT GIVEN",
        V_r="sqrt((1 + V_delta^2)*(1 + V_rt^2) - 1)",
        Q_delta="sqrt(ln(1 + V_delta^2))",
        Q_rt="sqrt(ln(1 + V_rt^2))",
        Q="sqrt(ln(1 + V_r^2))",
        alpha_delta="Q_delta/Q",
        alpha_rt="Q_rt/Q",
        k_n="Table D1, V unknown",
        k_dn="Table D2, V unknown",
        r_k=f"b*exp({sign}(1.64*alpha_rt*Q_rt + k_n*alpha_delta*Q_delta) - Q^2/2)",
        r_d=f"b*exp({sign}(3.04*alpha_rt*Q_rt + k_dn*alpha_delta*Q_delta) - Q^2/2)",
        gamma_M=quotient + ("" if factors.scatter else ", for the model's error alone"),
    )
    return _tabulate_steps(steps)


def _tabulate_new_study(factors: Factors) -> list[Block]:
    if not (components := factors.components):
        return []
    sign, count = "+" if factors.high_is_unsafe else "-", components.group_count
    steps = _list_steps(
        factors.new_study,
        b_median="exp of the mean of the studies' means of ln(r_e/r_t)",
        s_between="standard deviation of the studies' true means",
        s_within="pooled standard deviation of ln(r_e/r_t) within a study",
        Q_means="standard deviation of the studies' observed means",
        Q_rest=f"s_within*sqrt(1 - {components.inverse_size:.4g}), the mean of 1/(tests in a study)",
        Q="sqrt(Q_rt^2 + Q_means^2 + Q_rest^2)",
        k_n_means=f"Table D1 at n = {count}",
        k_dn_means=f"Table D2 at n = {count}",
        k_n_rest=f"Table D1 at n = {components.within_sample_size}",
        k_dn_rest=f"Table D2 at n = {components.within_sample_size}",
        r_k=f"b_median*exp({sign}(1.64*Q_rt^2 + k_n_means*Q_means^2 + k_n_rest*Q_rest^2)/Q - Q_rt^2/2)",
        r_d=f"b_median*exp({sign}(3.04*Q_rt^2 + k_dn_means*Q_means^2 + k_dn_rest*Q_rest^2)/Q - Q_rt^2/2)",
    )
    return [_tabulate_steps([("studies", count, "labels that list the same tests count as one"), *steps])]


def _tabulate_issued_factors(factors: Factors) -> list[Block]:
    steps, as_written = factors.steps, factors.as_written
    if factors.new_study is None or math.isnan(steps.r_k):
        return []
    origins = {True: "from Annex D as written", False: "for a new study"}
    r_k, r_d = origins[steps.r_k == as_written.r_k], origins[steps.r_d == as_written.r_d]
    quotient = "r_d/r_k" if factors.high_is_unsafe else "r_k/r_d"
    return [_tabulate_steps(_list_steps(steps, r_k=r_k, r_d=r_d, gamma_M=quotient))]


def _build_tail_section(factors: Factors) -> Section:
    side, has_scatter = "above" if factors.high_is_unsafe else "below", factors.steps.V_rt > 0
    header = ["", "tests", "with the inputs' scatter" if has_scatter else "", "expected", "chance", ""]
    rows, listings = [], []
    for tail in factors.tails:
        label, with_scatter = f"{side} {tail.value} ({tail.basis})", f"{tail.with_scatter:.1f}" if has_scatter else ""
        verdict = "too many" if tail.too_many else ""
        rows.append([label, str(len(tail.rows)), with_scatter, f"{tail.expected:.1f}", f"{tail.p:.2g}", verdict])
        if numbers := format_list(list(map(str, tail.rows)), max_items=_MAX_LISTED_ROWS):
            listings.append(f"Rows {label}, the worst first: {numbers}.")
    blocks: list[Block] = [build_grid(header, rows, "lr"), *build_paragraphs(listings)] if rows else []
    return Section(f"The real tests {side} r_k and r_d", blocks)


def _tabulate_aisi(aisi: Aisi, is_nominal: bool) -> list[Block]:
    formula = "C_phi*M_m*F_m*P_m*exp(-beta_0*sqrt(V_M^2 + V_F^2 + C_P*V_P^2 + V_Q^2))"
    *steps, phi = _list_steps(
        aisi,
        C_c=f"correlation of r_e and r_t, which must be at least {MIN_CORRELATION}",
        P_m="mean of r_e/r_t",
        V_P=f"its COV, and at least {MIN_V_P}",
        C_P="(1 + 1/n)*(n - 1)/(n - 3), or 5.7 for n = 3",
        phi=formula if aisi.phi_new_study is None else "the smaller",
    )
    if aisi.phi_new_study is not None:
        variant = "the same, with Q_means and Q_rest each under the C_P of its own n"
        steps += [("as written", aisi.phi_as_written, formula), ("new study", aisi.phi_new_study, variant)]
    constants = ", ".join(f"{name} = {value:g}" for name, value in vars(aisi.constants).items())
    defaults = f"The defaults are those of cold-formed steel members; {format_option('aisi')} changes them."
    if is_nominal:
        defaults = f"M_m and V_M follow from the nominal ratios and the scatter. {defaults}"
    return [_tabulate_steps([*steps, phi]), *build_paragraphs([f"{constants}.", defaults])]


def _tabulate_match(match: Match, factors: Factors) -> Grid:
    fractile = f"{95 if factors.high_is_unsafe else 5}% fractile of test/predicted"
    steps = _list_steps(match, n="tests inside both ranges")
    steps += [("equation", match.fractile, fractile), (match.reference, match.reference_fractile, fractile)]
    steps += [("factor", match.factor, "their ratio, rounded to the safe side, by which to multiply the equation")]
    return _tabulate_steps(steps)


def _tabulate_nominal(nominal: NominalEquations, factors: Factors) -> list[Block]:
    exact, member = nominal.factors, nominal.factors.member
    design_basis = "the factor for the reliability index" if exact.reliability else "bias times r_d/g, with that V_rt"
    ratio = (
        "the design over the characteristic equation"
        if factors.high_is_unsafe
        else "the characteristic equation over r_d"
    )
    steps: list[_Step] = [
        ("row", member.row, "the test whose inputs, as mean values, need the largest margin"),
        ("bias", member.bias, "its mean of g at the real inputs, over g_n, the value at the nominal ones"),
        (typeset_symbol("V_rt"), member.cov, "its COV of g at the real inputs"),
        (_NOMINAL_LABELS["r_k"], exact.r_k, "bias times r_k/g, for the test that needs the largest margin"),
        (_NOMINAL_LABELS["r_d"], exact.r_d, design_basis),
        (typeset_symbol("gamma_M"), nominal.gamma_M, f"{ratio}, rounded up, and at least 1"),
    ]
    if nominal.phi:
        source = "r_d" if exact.reliability else "AISI's phi times g_n"
        steps.append((typeset_symbol("phi"), nominal.phi, f"{source} over the nominal equation, rounded down"))
    return [_tabulate_steps(steps)]


def _tabulate_loads(reliability: Reliability) -> list[Block]:
    loads, rows = reliability.loads, []
    for case, phi in zip(loads.cases, reliability.factors, strict=True):
        nominal = ", ".join(f"{name} = {value:g}" for name, value in case.nominal.items())
        rows.append([nominal, *map(format_statistic, (case.factored, case.mean, case.std)), f"{phi:.4f}"])
    cov_definition = "sqrt((1 + C_P*COV^2)*(1 + V_rt^2) - 1), with the COV of r_e/r_t, or by study if that is safer"
    steps: list[_Step] = [
        (typeset_symbol("beta"), loads.beta, "the target, for a lognormal resistance and a normal total load"),
        ("bias", reliability.bias, f"mean of r_e/r_t, times the material bias of {loads.material_bias:g}"),
        (typeset_symbol("V_R"), reliability.cov, cov_definition),
        (typeset_symbol("phi"), reliability.phi, "the smallest of the cases, rounded down"),
    ]
    header: list[Line] = ["nominal loads", "factored", "mean", "SD", typeset_symbol("phi")]
    return [build_grid(header, rows), _tabulate_steps(steps)]
