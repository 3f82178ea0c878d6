"""Searches on inputs that are negative or take both signs, and in templates with redundant or unproved parts."""

import numpy as np
import pandas as pd
import pytest

from eqgen import Equation, EquationRegressor, InputError, Steering
from eqgen.expressions import verify_finite_and_sign

_ROW_COUNT = 60
_RNG = np.random.default_rng(0)
p, q, s = _RNG.uniform(1, 8, (3, _ROW_COUNT))
u, v, w = _RNG.choice([-1, 1], (3, _ROW_COUNT)) * 10 ** _RNG.uniform(-1, 1, (3, _ROW_COUNT))


def fit_equation(columns, target, structure="design", **steering):
    regressor = EquationRegressor(effort=0.3, steering=Steering(**steering), structure=structure)
    return regressor.fit(pd.DataFrame(columns), target).equation_


@pytest.mark.parametrize("structure", ["design", "free"])
def test_exact_law_may_be_zero_between_signed_inputs(structure):
    equation = fit_equation({"m": p, "u": u, "v": v}, p * (u**2 + v**2) / 2, structure)
    assert equation(m=3, u=[0, -2], v=[0, 1]) == pytest.approx([0, 7.5])


def test_zero_result_needs_an_input_of_both_signs():
    square = Equation.parse("y = x^2")
    assert verify_finite_and_sign(square.with_validity({"x": np.array([-1.0, 2.0])}), 1)
    assert not verify_finite_and_sign(square.with_validity({"x": np.array([0.0, 2.0])}), 1)


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_product_of_signed_inputs_is_found_at_any_scale(scale):
    assert fit_equation({"u": scale * u, "v": scale * v, "w": scale * w}, scale**3 * u * v * w).text == "y = u*v*w"


def test_signed_divisor_is_bounded_away_from_zero():
    equation = fit_equation({"u": u, "v": v}, 3 * u / v)
    assert equation.text == "y = 3*u/v"
    assert equation.outside({"u": np.zeros(3), "v": np.array([-1, 0.01, 1])}).tolist() == [False, True, False]


def test_magnitude_of_signed_input_is_a_factor():
    assert fit_equation({"u": u}, 0.6 * u * np.abs(u)).text == "y = 0.6*u*abs(u)"


def test_negative_input_takes_a_power_under_constraints():
    equation = fit_equation({"p": -p, "z": q}, 0.3 * p**0.6 / q**0.4, "free", decreasing="p", require="p")
    assert equation.text == "y = 0.3*(-p)^0.6/z^0.4"


def test_negative_input_has_negative_breakpoints():
    equation = fit_equation({"p": -p}, np.where(p > 4, 6 + p, 2 + 2 * p), piecewise="p:2")
    assert equation.text.startswith("y = if(p <= -4, ")
    assert equation(p=[-6, -2]) == pytest.approx([12, 6])


@pytest.mark.parametrize(
    ("form", "target", "expected"),
    [
        ("C1*p + C2*q/?", 1.37 * p + 17 * q / (1 + s), "y = 1.37*p + 17*q/(1 + s)"),
        ("k*p^a*?", 2 * p**1.5 * s, "y = 2*p^1.5*s"),
    ],
)
def test_constants_may_be_redundant_with_the_placeholder(form, target, expected):
    assert fit_equation({"p": p, "q": q, "s": s}, target, form=form).text == expected


def test_unidentifiable_error_names_only_the_users_constants():
    with pytest.raises(InputError, match="cannot tell k and m apart"):
        fit_equation({"p": p, "q": q}, p * q, form="k*m*p*?")


@pytest.mark.parametrize(("form", "power"), [("A*?", 1), ("y_0 = 1/A; y_0*?", -1)])
def test_known_part_without_a_proved_sign_is_bounded(form, power):
    diameter = 10 * p**2
    thickness = diameter * q / 100
    area = diameter**2 - (diameter - 2 * thickness) ** 2
    equation = fit_equation({"D": diameter, "t": thickness}, 1.2 * area**power, form=f"A = D^2 - (D - 2*t)^2; {form}")
    assert equation(D=100, t=5) == pytest.approx(1.2 * 1900.0**power)
    assert equation.outside({"D": np.array([15.0]), "t": np.array([30.0])}).all()
