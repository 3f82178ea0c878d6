"""The prior of a design search, and what it recovers from synthetic tests of known laws."""

import math

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import Equation, Variable
from eqgen.expressions import parse_expression
from eqgen.symbolic.canonical.conversion import canonicalize_expression
from eqgen.symbolic.constraints.complexity import ComplexityPrices, compute_constant_price
from eqgen.symbolic.constraints.design import DesignPrior
from eqgen.symbolic.constraints.trends import count_doubtful_trends, list_strengths

UNITS = {"b": "mm", "d": "mm", "f": "MPa", "g": "MPa", "rho": "-", "t": "day", "T": "°C"}


def compute_penalty(text):
    prior = DesignPrior(list(UNITS.values()), "kN", ComplexityPrices(0.02, 300))
    return prior.compute_penalty(canonicalize_expression(parse_expression(text), list(UNITS)))


@pytest.mark.parametrize(
    "text",
    [
        "2*b*d*(f + 3*rho*g)",
        "2*b*d*f^0.4 + 3*b*d*rho*g",
        "2*(b + d)^0.6*min(f, 60)^0.3",
        "2*b*f*min(d, 40*b^0.4*g^0.3)",
        "2*f*exp(-0.1*t)*(1 - 0.001*T)",
    ],
)
def test_like_quantities_and_reference_values_are_admitted(text):
    assert compute_penalty(text) < math.inf


@pytest.mark.parametrize(
    "text",
    [
        "2*(d + 3*f)",
        "2*b*(f^0.8*d + 3*b*g)",
        "2*f*exp(0.001*b*g)",
        "2*f*(d - 16)",
        "2*f*(1 - 0.001*d)",
        "2*f*min(d, 75)^0.7",
        "2*f*max(d, 75)^0.7",
        "2*b*d*f/(1 + 14000/d^2)",
        "2*f*max(rho, 3/rho^2)",
        "2*f*exp(-0.001*d)",
        "2*f*exp(0.1*ln(1 + 3*rho) + 2*rho)",
    ],
)
def test_unlike_quantities_and_factors_that_do_not_scale_up_are_refused(text):
    assert compute_penalty(text) == math.inf


def test_a_ratio_costs_less_than_a_reference_value():
    assert compute_penalty("2*b*d*f*(1 + 3*g/f)") < compute_penalty("2*b*d*f*(1 + 3*g)")


def test_repeating_the_rows_of_few_groups_hardly_lowers_the_price_of_a_constant():
    few, repeated, many = (np.repeat(range(count), size) for count, size in ((4, 50), (4, 500), (200, 10)))
    assert compute_constant_price(repeated, 2000) > 0.75 * compute_constant_price(few, 200)
    assert compute_constant_price(repeated, 2000) > 10 * compute_constant_price(many, 2000)


def test_each_constant_beyond_the_fourth_costs_more_than_the_one_before():
    factors = ["2*b^0.1*d^0.2", "f^0.3", "g^0.4", "t^0.6"]
    fourth, fifth, sixth = np.diff([compute_penalty("*".join(factors[:count])) for count in range(1, 5)])
    assert fourth + 0.02 < fifth < sixth - 0.02


def test_turning_points_and_strengths_that_lower_a_load_are_doubtful():
    columns = dict.fromkeys("xzf", np.linspace(1, 10, 50))
    equation = Equation.parse("y = x*exp(-0.2*x)*z/(1 + z)/f^0.2")
    inputs = [Variable("x", "mm"), Variable("z"), Variable("f", "ksi")]
    counts = {
        unit: count_doubtful_trends(equation, columns, list_strengths(inputs, Variable("y", unit)))
        for unit in ("kN", "kN*m", "MPa", "mm", "")
    }
    assert counts == {"kN": 2, "kN*m": 2, "MPa": 2, "mm": 1, "": 1}


def fit_law(compute_law, ranges, target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({header: np.exp(rng.uniform(*np.log(span), 300)) for header, span in ranges.items()})
    groups = np.repeat(range(30), 10)
    y = compute_law(*X.to_numpy().T) * np.exp(rng.normal(0, 0.03, 30)[groups] + rng.normal(0, 0.05, 300))
    return eqgen.EquationRegressor(effort=0.3).fit(X, pd.Series(y, name=target), groups).equation_


def test_two_mechanisms_are_recovered_as_a_homogeneous_sum_that_scales_up():
    def compute_law(D, t, f_y, f_c, L):
        return (3.1 * D * t * f_y + 0.8 * D**2 * f_c) / 1000

    ranges = {
        "D [mm]": (80, 500),
        "t [mm]": (2, 12),
        "f_y [MPa]": (230, 700),
        "f_c [MPa]": (20, 120),
        "L [mm]": (300, 3000),
    }
    equation = fit_law(compute_law, ranges, "N [kN]")
    large = {"D": 4000.0, "t": 30.0, "f_y": 350.0, "f_c": 40.0, "L": 9000.0}
    assert equation.evaluate(large) == pytest.approx(compute_law(**large), rel=0.04)
    assert eqgen.homogeneity(equation).is_homogeneous
    assert [variable.name for variable in equation.inputs] == ["D", "t", "f_y", "f_c"]
    assert not equation.terms


def test_exponential_in_a_product_of_groups_is_recovered():
    def compute_law(H, R, gamma):
        return 0.2 * H * np.exp(-2.6 * R / (H * gamma))

    equation = fit_law(compute_law, {"H [m]": (0.1, 0.3), "R [m]": (0.05, 0.3), "gamma [-]": (0.5, 1)}, "y [m]")
    large = {"H": 5.0, "R": 6.0, "gamma": 0.7}
    assert equation.evaluate(large) == pytest.approx(compute_law(**large), rel=0.04)


def test_size_effect_law_is_recovered_and_scales_up():
    def compute_law(b, d, f):
        return 0.6 * b * d * np.sqrt(f / (1 + d / 250)) / 1000

    equation = fit_law(compute_law, {"b [mm]": (100, 600), "d [mm]": (40, 1500), "f [MPa]": (20, 90)}, "V [kN]")
    large = {"b": 1000.0, "d": 8000.0, "f": 40.0}
    assert equation.evaluate(large) == pytest.approx(compute_law(**large), rel=0.08)
    assert eqgen.homogeneity(equation).is_homogeneous


def test_effective_length_is_recovered():
    def compute_law(L, t, E):
        return 0.01 * np.minimum(L, 1.5 * np.sqrt(E * t))

    equation = fit_law(compute_law, {"L [mm]": (30, 600), "t [mm]": (0.1, 2), "E [MPa]": (2e3, 5e4)}, "q [kN/mm]")
    for case in ({"L": 5000.0, "t": 1.0, "E": 1e4}, {"L": 40.0, "t": 1.0, "E": 1e4}):
        assert equation.evaluate(case) == pytest.approx(compute_law(**case), rel=0.06)
