"""Design equations are printed with named reference values. Each case fits the constants of a known formula."""

import re
from dataclasses import replace

import numpy as np
import pytest
import sympy

from eqgen import homogeneity
from eqgen.data import Dataset
from eqgen.diagnostics.refit import build_refit_model
from eqgen.diagnostics.stability import measure_fold_stability
from eqgen.export import to_python
from eqgen.export.languages.latex import to_latex_clause
from eqgen.export.mathml import to_mathml
from eqgen.expressions import (
    Equation,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    evaluate,
    parse_expression,
)
from eqgen.reporting.renderers.console import format_equation
from eqgen.symbolic.canonical.conversion import canonicalize_expression
from eqgen.symbolic.canonical.size import compute_written_size
from eqgen.symbolic.canonical.template import PLACEHOLDER, SearchTemplate
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.search.finalization import finalize_term
from eqgen.symbolic.search.homogenization import Homogenizer
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.search_config import resolve_search_config

INPUTS = {
    "b": ("mm", 250),
    "d": ("mm", 250),
    "a": ("mm", 250),
    "A_s": ("mm^2", 62500),
    "f_c": ("MPa", 30),
    "f_y": ("MPa", 30),
    "E": ("GPa", 50),
    "rho": ("-", 1),
    "t": ("h", 5),
    "T": ("°C", 100),
    "x": ("", 1),
    "d_0": ("-", 1),
}
"""The unit and the median of each column."""
SHEAR = "0.2*b*d*(d/250)^-0.2*(f_c/30)^(1/3)*30/1000"


def build_dataset(formula, unit, noise=0.0, extra_inputs=()):
    rng, expression = np.random.default_rng(0), parse_expression(formula, map(Variable, INPUTS))
    names = [name for name in INPUTS if name in (*collect_names(expression), *extra_inputs)]
    columns = {name: INPUTS[name][1] * rng.permutation(np.geomspace(0.4, 2.5, 301)) for name in names}
    measured = evaluate(expression, columns) * np.exp(noise * rng.standard_normal(301))
    variables = tuple(Variable(name, INPUTS[name][0]) for name in names)
    return Dataset.from_matrix(variables, Variable("V", unit), np.column_stack([*columns.values()]), measured)


def finalize_formula(formula, dataset, outer=PLACEHOLDER):
    """Return the printed equation and its fit, with `formula` as the searched term."""
    template = SearchTemplate(outer, tuple(Symbol(variable.name) for variable in dataset.inputs))
    term = canonicalize_expression(parse_expression(formula, dataset.inputs), list(dataset.input_columns))
    homogenizer = Homogenizer(dataset, template, [[] for _ in dataset.inputs])
    units = [None if variable.unit in ("-", "°C") else variable.unit for variable in dataset.inputs]
    fit = finalize_term(term, template.build_problem(dataset, None, dataset.sign), units, 0.01, 40, homogenizer)
    return homogenizer.build_equation(fit.expression), fit


@pytest.fixture(scope="module")
def shear_equation():
    return finalize_formula(SHEAR, build_dataset(SHEAR, "kN"))[0]


HOMOGENEOUS_CASES = [
    (SHEAR, "kN", "d_0 = 250; f_0 = 30; V = 0.2*(d/d_0)^(-0.2)*(f_c/f_0)^(1/3)*f_0*b*d/1000"),
    ("0.74*(b/d)^0.27*(f_c/f_y)^0.63*f_y", "MPa", "V = 0.74*(b/d)^0.27*(f_c/f_y)^0.63*f_y"),
    ("0.6*b*d*f_c/1000", "kN", "V = 0.6*b*d*f_c/1000"),
    ("0.6*b*d*f_c", "kip", "V = 0.6*b*d*f_c"),
    ("0.6*f_c/(1 + d/320)^0.4", "MPa", "d_0 = 320; V = 0.6*f_c/(1 + d/d_0)^0.4"),
    ("0.6*f_c*b*min(d, 320)", "N", "d_0 = 320; V = 0.6*b*f_c*min(d, d_0)"),
    ("0.6*f_c*b*(d + 40)", "N", "d_0 = 40; V = 0.6*b*f_c*(d + d_0)"),
    ("0.6*f_c*exp(-t/7)", "MPa", "t_0 = 7; V = 0.6*f_c*exp(-t/t_0)"),
    ("0.6*f_c*ln(t)", "MPa", "t_0 = 1; V = 0.6*f_c*ln(t/t_0)"),
    ("0.6*f_c/(1 + 0.7*(d/250)^1.3)", "MPa", "d_0 = 250; V = 0.6*f_c/(1 + 0.7*(d/d_0)^1.3)"),
    ("0.6*f_c*((b + d)/250)^0.3", "MPa", "b_0 = 250; V = 0.6*((b + d)/b_0)^0.3*f_c"),
    ("0.6*(b/d)^0.6*(d/250)^-0.3*d^2*f_c", "N", "d_0 = 250; V = 0.6*(b/d)^0.6*(d/d_0)^(-0.3)*d^2*f_c"),
    ("0.6*(rho*f_c/30)^0.4*30", "MPa", "f_0 = 30; V = 0.6*(f_c*rho/f_0)^0.4*f_0"),
    ("0.6*(f_c/30)^0.4*(E/50)^0.3*30", "MPa", "f_0 = 30; E_0 = 50; V = 0.6*(f_c/f_0)^0.4*(E/E_0)^0.3*f_0"),
    ("0.6*f_c*(4*(d/250)^0.2 - 1)^2", "MPa", "d_0 = 250; V = 0.6*f_c*(4*(d/d_0)^0.2 - 1)^2"),
    ("0.6*f_c/(1 + 0.7*(d/250)^2)", "MPa", "d_0 = 250; V = 0.6*f_c/(1 + 0.7*(d/d_0)^2)"),
    ("0.6*f_c*d*(b + a*t/7)", "N", "t_0 = 7; V = 0.6*d*f_c*(b + a*t/t_0)"),
    ("80*(d/250)^1.6*rho", "kN", "d_0 = 250; V_0 = 80; V = V_0*(d/d_0)^1.6*rho"),
    ("0.6*sqrt(min(f_c, 40)/40)*40", "MPa", "f_0 = 40; V = 0.6*sqrt(min(f_c, f_0)/f_0)*f_0"),
    (
        "(0.8*A_s*f_y + 0.3*(f_c/30)^0.4*30*b*d)/1000",
        "kN",
        "f_0 = 30; V = (0.8*A_s*f_y + 0.3*(f_c/f_0)^0.4*f_0*b*d)/1000",
    ),
    (
        "b*d*(0.3*(f_c/30)^0.4*30 + 0.8*rho*f_y)/1000",
        "kN",
        "f_0 = 30; V = 0.8*b*d*(0.375*(f_c/f_0)^0.4*f_0 + f_y*rho)/1000",
    ),
    (
        "(0.3*(f_c/30)^0.4*30*b*d + 0.8*(f_y/30)^0.7*30*A_s)/1000*exp(-0.2*a/d)",
        "kN",
        "f_0 = 30; V = (0.3*(f_c/f_0)^0.4*f_0*b*d + 0.8*(f_y/f_0)^0.7*f_0*A_s)/1000*exp(-0.2*a/d)",
    ),
]


@pytest.mark.parametrize(("formula", "unit", "expected"), HOMOGENEOUS_CASES)
def test_exact_law_is_printed_with_its_own_constants(formula, unit, expected):
    dataset = build_dataset(formula, unit)
    equation, fit = finalize_formula(formula, dataset)
    assert equation.text.replace("\n", "; ") == expected
    assert homogeneity(equation).is_homogeneous
    assert equation.evaluate(dataset.columns) == pytest.approx(dataset.measured, rel=1e-9)
    assert equation.size == compute_written_size(fit.expression)


@pytest.mark.parametrize(("formula", "unit"), [case[:2] for case in HOMOGENEOUS_CASES])
def test_noisy_law_has_short_constants_and_the_printed_loss(formula, unit):
    dataset = build_dataset(formula, unit, noise=0.1)
    equation, fit = finalize_formula(formula, dataset)
    printed = Equation.parse(equation.text).evaluate(dataset.columns)
    assert np.sum(np.log(dataset.measured / printed) ** 2) == pytest.approx(fit.loss, rel=1e-9)
    assert all(float(f"{float(x):.3g}") == float(x) for x in re.findall(r"\b\d+\.?\d*", equation.text)), equation.text
    assert homogeneity(equation).is_homogeneous
    assert equation.size == compute_written_size(fit.expression)


@pytest.mark.parametrize(
    ("formula", "unit", "expected"),
    [
        ("0.6*d^0.3*f_c", "", "V = 0.6*d^0.3*f_c"),
        ("0.6*d^0.3*x", "MPa", "V = 0.6*d^0.3*x"),
        ("0.6*f_c*(1 - 0.002*T)", "MPa", "V = 0.6*f_c*(1 - 0.002*T)"),
        ("0.6*(d + 3*f_c)^0.7", "MPa", "V = 0.6*(d + 3*f_c)^0.7"),
        ("0.6*x*exp(-t/7)", "MPa", "t_0 = 7\nV = 0.6*x*exp(-t/t_0)"),
    ],
)
def test_parts_without_consistent_units_are_unchanged(formula, unit, expected):
    assert finalize_formula(formula, build_dataset(formula, unit))[0].text == expected


def test_reference_name_avoids_an_unused_column():
    dataset = build_dataset("0.6*(d/250)^0.3", "-", extra_inputs=["d_0"])
    assert finalize_formula("d^0.3", dataset)[0].text == "d_ref = 250\nV = 0.6*(d/d_ref)^0.3"


def test_placeholder_takes_the_unit_that_balances_the_template():
    dataset = build_dataset("0.6*b*d*(f_c/30)^0.4*30", "N")
    outer = call("*", Symbol("b"), Symbol("d"), PLACEHOLDER)
    assert finalize_formula("f_c^0.3", dataset, outer)[0].text == "f_0 = 30\nV = 0.6*b*d*(f_c/f_0)^0.4*f_0"


def test_correction_of_a_given_formula_is_dimensionless():
    dataset = build_dataset("0.6*sqrt(f_c)*(d/250)^-0.2", "MPa")
    dataset = replace(dataset, terms=(NamedTerm(Variable("V_0"), call("sqrt", Symbol("f_c"))),))
    equation, _ = finalize_formula("d^-0.3", dataset, call("*", Symbol("V_0"), PLACEHOLDER))
    assert equation.text == "d_0 = 250\nV_0 = sqrt(f_c)\nV = 0.6*V_0*(d/d_0)^(-0.2)"


def test_sympy_has_one_coefficient():
    formula = "0.6*sqrt(f_c/30)*30*((b + d)/250)^0.3"
    coefficient, product = finalize_formula(formula, build_dataset(formula, "MPa"))[0].to_sympy().as_coeff_Mul()
    assert float(coefficient) == pytest.approx(0.6 * 30**0.5 / 250**0.3)
    assert product == sympy.sympify("sqrt(f_c)*(b + d)**0.3")


def test_references_are_shown_with_their_units(shear_equation):
    assert "d_0 = 250 mm\n" in format_equation(shear_equation)
    assert "d_0 = 250 mm\n" in to_python(shear_equation)
    assert r"d_{0} &= 250\,\text{mm}" in shear_equation.to_latex()
    assert r"f_{0} &= 30\,\text{MPa}" in to_latex_clause(shear_equation)
    assert "<mtext>MPa</mtext>" in to_mathml(shear_equation)


def test_references_have_no_bounds_and_survive_a_round_trip(shear_equation, tmp_path):
    assert set(collect_names(*(bound.expression for bound in shear_equation.validity))) == {"b", "d", "f_c"}
    shear_equation.save(tmp_path / "equation.json")
    assert Equation.load(tmp_path / "equation.json") == shear_equation


@pytest.mark.parametrize(
    ("units", "reference", "suffix"),
    [
        ({"mm": "in", "MPa": "psi", "kN": "kip"}, 250 / 25.4, "/1000"),
        ({"mm": "in", "MPa": "ksi", "kN": "kip"}, 250 / 25.4, ""),
        ({"mm": "m"}, 0.25, "*1000"),
        ({"mm": "cm"}, 25, "/10"),
    ],
)
def test_unit_conversion_keeps_the_coefficient(shear_equation, units, reference, suffix):
    converted = shear_equation.in_units(units)
    assert converted.terms[0].expression.value == pytest.approx(reference)
    assert converted.text.endswith("V = 0.2*(d/d_0)^(-0.2)*(f_c/f_0)^(1/3)*f_0*b*d" + suffix)


@pytest.mark.parametrize(
    ("formula", "unit", "expected"),
    [
        (SHEAR, "kN", {"k1": 0.2, "k2": -0.2, "k3": 1 / 3}),
        ("0.6*f_c*exp(-t/7)", "MPa", {"k1": 0.6, "t_0": 7}),
        ("80*(d/250)^1.6*rho", "kN", {"k1": 1.6, "V_0": 80}),
    ],
)
def test_refit_frees_only_independent_constants(formula, unit, expected):
    dataset = build_dataset(formula, unit)
    equation, fit = finalize_formula(formula, dataset)
    search = SearchResult((ParetoPoint(equation, equation.size, fit.loss),), 0, "tests")
    model = build_refit_model(search, dataset, resolve_search_config(dataset, SearchSettings(), Steering()))
    assert model.constants == expected
    assert model.refit_and_predict(equation, dataset, dataset) == pytest.approx(dataset.measured)


def test_unit_conversion_cancels_the_factor_of_a_calibrated_equation(shear_equation):
    calibrated = replace(shear_equation, expression=call("*", Number(0.9), shear_equation.expression))
    converted = calibrated.in_units({"mm": "in", "MPa": "ksi", "kN": "kip"})
    assert converted.text.endswith("V = 0.9*0.2*(d/d_0)^(-0.2)*(f_c/f_0)^(1/3)*f_0*b*d")


def test_fold_stability_ignores_reference_values():
    variables = [Variable("d_0", "mm")]
    equation, fold = Equation.parse("d_0 = 250; V = 2*(d/d_0)^0.9", variables), Equation.parse("V = 0.01*d")
    assert measure_fold_stability(equation, [fold], 1).values["structure_count"] == 1
