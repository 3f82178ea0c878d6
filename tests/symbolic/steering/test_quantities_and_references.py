"""Defined constants, bounds that are formulas, proportionality, and references in forms. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import InputError, Steering
from eqgen.data import DatasetOptions
from eqgen.symbolic.pipeline import find_equations
from eqgen.symbolic.settings import SearchSettings
from eqgen.workflows.fit.preparation import prepare_fit
from eqgen.workflows.study_file import FitConfig

RNG = np.random.default_rng(0)
D, B, F_C, RHO = RNG.uniform([100, 100, 20, 0.5], [900, 400, 60, 1.9], (60, 4)).T
NOISE = RNG.lognormal(0, 0.002, 60)
CODE = eqgen.reference("shear-en1992").equation.evaluate({"d": D, "b_w": B, "f_c": F_C, "rho_l": RHO / 100})


def find_equation(measured, define=(), **steering):
    columns = {"d [in]": D / 25.4, "b_w [mm]": B, "f_c [MPa]": F_C, "rho_l [%]": RHO, "V [N]": 1000 * measured * NOISE}
    table, settings = eqgen.read_table(pd.DataFrame(columns)), SearchSettings(effort=0.05)
    config = FitConfig(None, table.read_options, DatasetOptions("V", define=define), settings, Steering(**steering))
    prepared = prepare_fit(table, config)
    equation = find_equations(prepared.dataset, prepared.search_config, is_noiseless=True).equation
    equation.validate()
    return equation, equation.evaluate(prepared.dataset.columns) / 1000


@pytest.mark.parametrize("steering", [{"start": "shear-en1992"}, {"form": "c*shear-en1992"}])
def test_a_reference_keeps_its_terms_and_numbers(steering):
    equation, predicted = find_equation(1.5 * CODE, **steering)
    assert equation.text.splitlines()[:3] == [
        "d_mm = 25.4*d",
        "k = min(1 + sqrt(200/d_mm), 2)",
        "v = max(0.18*k*(100*min(rho_l/100, 0.02)*f_c)^(1/3), 0.035*k^1.5*sqrt(f_c))",
    ]
    assert predicted == pytest.approx(1.5 * CODE, rel=0.01)


def test_a_reference_alone_has_its_constants_refitted():
    measured = 0.25 * np.minimum(1 + np.sqrt(200 / D), 2) * (RHO * F_C) ** 0.4 * B * D / 1000
    assert "v = max(0.25*k*(100*min(rho_l/100, 0.02)*f_c)^0.4, " in find_equation(measured, form="shear-en1992")[0].text


def test_a_defined_constant_is_converted_in_definitions_and_forms():
    define = ["d_0 = 250 [mm]", "r = d/d_0"]
    equation, _ = find_equation(3 * (D / 250) ** 1.5, define, form="s = r^p; k*s*d/d_0")
    assert equation.text == "d_0 = 250\nr = d/(d_0/25.4)\ns = r^0.5\nV = 3000*s*d/(d_0/25.4)"
    assert [variable.name for variable in equation.inputs] == ["d"]


@pytest.mark.parametrize("form", ["k*f_c", "?(f_c)"])
def test_a_formula_bounds_the_result_in_the_unit_of_the_target(form):
    measured = np.minimum(5 * F_C, B)
    equation, predicted = find_equation(measured, ["V_max [kN] = b_w"], form=form, at_most="V_max")
    assert equation.text.endswith(", 1000*V_max)")
    assert predicted == pytest.approx(measured, rel=0.01)


def test_proportionality_holds_against_the_trend_of_the_tests():
    equation, _ = find_equation(B**0.7 * F_C, ["r = b_w/d"], proportional="b_w")
    values = equation.evaluate({"b_w": np.array([100.0, 300.0]), "d": 20.0, "f_c": 30.0, "rho_l": 1.0})
    assert values[1] == pytest.approx(3 * values[0])


@pytest.mark.parametrize(
    ("steering", "message"),
    [
        ({"form": "k*shear-en1993"}, 'no reference "shear-en1993". Did you mean "shear-en1992"'),
        ({"at_most": "V_cr"}, "uses V_cr, which is not a column"),
        ({"at_most": "2*V"}, "uses V, which is the target"),
        ({"at_most": "b_w"}, "is in mm, and V in N"),
        ({"at_most": "2*b_w"}, "Check that the bound is in the unit of V"),
        ({"at_most": "1e6*b_w"}, "would never apply"),
        ({"at_most": "1000*b_w", "at_least": 2e5}, "contradict each other"),
        ({"at_most": "1000*b_w", "anchors": "f_c=20: 3e5"}, "both 300000 at f_c = 20 and at most 1000\\*b_w"),
        ({"at_most": float("nan")}, "must be a number or a formula"),
        ({"proportional": "b_w", "form": "k*b_w^p"}, "contradicts the form"),
        ({"proportional": "b_w", "at_most": 1e6}, "both at most 1e6 and proportional to b_w"),
    ],
)
def test_contradictory_steering_is_refused(steering, message):
    with pytest.raises(InputError, match=message):
        find_equation(CODE, **steering)


def test_a_constant_beside_a_product_in_another_unit_is_refused():
    variables = [eqgen.Variable("N", "kN"), eqgen.Variable("A", "mm^2"), eqgen.Variable("f_y", "MPa")]
    with pytest.raises(eqgen.InputError, match=r"Multiply that product by 0\.001"):
        eqgen.Equation.parse("N = min(A*f_y, 5 [kN])/1000", variables)
    assert eqgen.Equation.parse("N = min(A*f_y/1000, 5 [kN])", variables)(A=100, f_y=400) == 5
