"""Combinations of steering options must work together or be rejected. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import EquationRegressor, InputError, Steering
from eqgen.expressions import Equation
from eqgen.symbolic.steering.piecewise import to_piecewise

FAST_OPTIONS = {"effort": 0.1, "n_jobs": 1}


@pytest.fixture(scope="module")
def fire():
    rng = np.random.default_rng(0)
    T, f_0, noise = rng.uniform([20, 30, 0.98], [800, 90, 1.02], (60, 3)).T
    T[0] = 20
    columns = {"T [degC]": T.round(), "cooling": rng.choice(["air", "water"], 60), "f_0 [MPa]": f_0.round(1)}
    return pd.DataFrame(columns | {"f [MPa]": (f_0 * (1 - T / 1000) / 0.98 * noise).round(2)})


def fit_steered(frame, **steering):
    model = EquationRegressor(effort=0.1, steering=Steering(**steering))
    return model.fit(frame.iloc[:, :-1], frame.iloc[:, -1])


def test_an_anchor_beyond_the_tests_holds_in_every_equation():
    x, z, noise = np.random.default_rng(0).uniform([1, 1, 0.99], [9, 9, 1.01], (80, 3)).T
    frame = pd.DataFrame({"x": x, "z": z, "y": (5 + 3 / x + z / 2) * noise})
    for equation in fit_steered(frame, anchors="x=0: 1").front_:
        assert (equation.evaluate({"x": 0 * x, "z": z}) == 1).all()


def test_bound_that_excludes_an_anchor_is_a_contradiction(fire):
    with pytest.raises(InputError, match="both f_0 at T = 20 and at most 60"):
        fit_steered(fire, anchors="T=20: f_0", at_most=60)


def test_an_anchor_keeps_the_named_terms_of_a_form(fire):
    equation = fit_steered(fire, form="g = 1 - T/1000; f_0*g*?(T)", anchors="T=20: f_0").front_[0]
    assert equation(T=20, f_0=50) == pytest.approx(50, rel=1e-12)
    assert "/g" not in equation.text


def test_linear_terms_are_collected_in_each_branch():
    equation = Equation.parse("k = 2 + 0.002*min(T, 400) - 0.003*T").with_validity({"T": np.array([20.0, 600.0])})
    assert to_piecewise(equation, "T").text == "k = if(T <= 400, 2 - 0.001*T, 2.8 - 0.003*T)"


def test_gplearn_runs_on_a_table_with_a_category(fire):
    assert fit_steered(fire, form="f_0*?(T, cooling)", engine="gplearn").equation_(T=510, f_0=50) == pytest.approx(
        25, 0.1
    )


def test_intervals_from_a_teacher_are_labelled_as_such(fire):
    result = eqgen.fit(fire, "f", form="f_0*(p - q*T)", teacher="linear", **FAST_OPTIONS)
    assert all("teacher" in constant.basis for constant in result.search.constants)


def test_an_equation_fitted_to_these_tests_cannot_be_the_start(fire, tmp_path):
    eqgen.fit(fire, "f", form="k*f_0", **FAST_OPTIONS).equation.save(tmp_path / "equation.json")
    with pytest.raises(InputError, match="was fitted to 60 of the tests"):
        eqgen.fit(fire, "f", start=str(tmp_path / "equation.json"), **FAST_OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "r", "define": ["r = f/f_0"], "inputs": "T", "form": "k*f/f_0"}, "circular"),
        ({"define": ["r = f/f_0"], "form": "r*?"}, "circular"),
        ({"define": ["r = T/1000"], "form": "f_0*(p - q*r)", "anchors": "r=0.02: f_0"}, "r is a formula"),
        ({"form": "f_0*?(T)", "pi_groups": "T/20"}, "this form has none"),
        ({"engine_options": {"generations": 2}}, "native engine has no options"),
        ({"require": "cooling"}, "cooling is a category"),
        ({"form": "k*f_0^n*?(f_0)", "constants": "m=1"}, "Its constants are k, n.$"),
    ],
)
def test_steering_that_would_leak_or_be_ignored_is_refused(fire, options, message):
    with pytest.raises(InputError, match=message):
        eqgen.fit(fire, **{"target": "f"} | options, **FAST_OPTIONS)
