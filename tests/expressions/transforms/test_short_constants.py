from dataclasses import replace

import numpy as np
import pytest

import eqgen
from eqgen.evaluation.references import resolve_equation
from eqgen.expressions import Equation, HeldOut, Variable
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.workflows.convert import run_convert

US_UNITS = {"MPa": "psi", "mm": "in", "kN": "lbf"}
PSI, INCH, LBF = 0.006894757293168, 25.4, 0.004448221615260


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shear-aci318-14", "V = 2*min(sqrt(f_c), 100)*b_w*d"),
        ("punching-aci318-14", "V = 4*sqrt(f_c)*b_0*d"),
        ("shear-aci318-19", "V = min(8*lambda_s*rho_l^(1/3), 5)*min(sqrt(f_c), 100)*b_w*d"),
    ],
)
def test_rounded_constants_are_those_that_aci_prints(name, expected):
    assert eqgen.reference(name).equation.in_units(US_UNITS, round_constants=True).text.splitlines()[-1] == expected


@pytest.mark.parametrize(("name", "expected"), [("shear-en1992", "V = v*b_w*d"), ("punching-en1992", "V = v*u_1*d")])
def test_stress_of_a_reference_is_converted_with_its_inputs(name, expected):
    assert eqgen.reference(name).equation.in_units(US_UNITS).text.splitlines()[-1] == expected


def test_range_that_fixes_an_unused_input_does_not_prevent_rounding():
    metric, case = eqgen.reference("overtopping-eurotop-2018").equation, {"T_m10": 6, "cot_alpha": 3, "gamma_f": 1}
    rounded = metric.in_units({"m": "ft"}, round_constants=True).evaluate(case | {"H_m0": 10, "R_c": 10})
    assert rounded == pytest.approx(metric.evaluate(case | {"H_m0": 3.048, "R_c": 3.048}), rel=0.025)


@pytest.mark.parametrize("high_is_unsafe", [False, True])
@pytest.mark.parametrize("name", ["shear-aci318-19", "shear-en1992"])
def test_calibrated_equation_is_rounded_to_its_safe_side_and_its_range_inward(name, high_is_unsafe):
    options = {
        "scatter": {"f_c": 0.15},
        "nominal_ratio": {"f_c": 1.2},
        "high_is_unsafe": high_is_unsafe,
        "bias": "mean",
    }
    metric = eqgen.calibrate("synthetic-beams", "V_u", name, **options).nominal.with_gamma
    customary = metric.in_units(US_UNITS, round_constants=True)
    ranges = {"d": (100, 1000), "b_w": (100, 500), "f_c": (10, 70), "rho_l": (0.004, 0.035), "a_d": (3, 4)}
    cases = {
        key: np.random.default_rng(len(key) + index).uniform(*ends, 20_000)
        for index, (key, ends) in enumerate(ranges.items())
    }
    converted = cases | {"d": cases["d"] / INCH, "b_w": cases["b_w"] / INCH, "f_c": cases["f_c"] / PSI}
    is_inside = ~customary.outside(converted)
    margins = (customary.evaluate(converted) * LBF / metric.evaluate(cases) - 1)[is_inside] * (
        1 if high_is_unsafe else -1
    )
    assert -1e-9 < margins.min() <= margins.max() < 0.0251
    assert not metric.outside(cases)[is_inside].any()
    assert len(customary.text) < len(metric.text) + 15


def test_scores_and_held_out_predictions_are_those_of_the_rounded_equation():
    variables = [Variable("V", "kN"), Variable("f_c", "MPa"), Variable("A", "mm^2")]
    equation, columns = (
        Equation.parse("V = 0.17*sqrt(f_c)*A/1000", variables),
        {"f_c": np.arange(20.0, 40), "A": np.full(20, 1e5)},
    )
    measured = equation.evaluate(columns)
    held_out = HeldOut.from_predictions(equation, columns, measured, measured)
    equation = replace(equation, held_out=held_out, training_set=TrainingSet.from_columns(columns, measured))
    result = run_convert(resolve_equation(equation), US_UNITS, should_round=True)
    expected = 0.17 / (2 * PSI**0.5)
    assert (result.scores["original"].mean, result.scores["converted"].mean) == pytest.approx((1, expected))
    record = result.converted.held_out
    np.testing.assert_allclose(np.divide(record.measured, record.predictions), expected)


def test_clause_gives_both_systems_of_units_and_a_reference_s_symbols():
    from eqgen.export.annotation import adopt_symbols
    from eqgen.export.clause import build_clause
    from eqgen.export.languages.markdown import render_markdown

    variables = [Variable("V", "kN"), Variable("fc", "MPa"), Variable("bw", "mm"), Variable("d", "mm")]
    metric = Equation.parse("V = 0.17*sqrt(fc)*bw*d/1000", variables)
    described = adopt_symbols(metric, eqgen.reference("shear-aci318-14").equation)
    text = render_markdown(build_clause(described, metric.in_units(US_UNITS, round_constants=True)))
    assert r"0.17\,\sqrt{f_{c}}" in text and r"= 2\,\sqrt{f_{c}}" in text and "width of the web, in mm or in" in text
    with pytest.raises(eqgen.InputError, match="not the first in other units"):
        build_clause(metric, eqgen.reference("punching-aci318-14").equation)
    with pytest.raises(eqgen.InputError, match="not the first in other units"):
        build_clause(metric, Equation.parse("V = 0.18*sqrt(fc)*bw*d/1000", variables).in_units(US_UNITS))
