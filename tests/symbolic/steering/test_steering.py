"""Steering, on synthetic data."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import eqgen
from eqgen import EquationRegressor, InputError, Steering
from eqgen.expressions import Equation, evaluate
from eqgen.expressions.analysis.derivative import differentiate_equation
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.symbolic.steering.piecewise import to_piecewise


@pytest.fixture(scope="module")
def beams():
    """The strength peaks at a/d = 2, so that a monotonicity constraint contradicts the data."""
    rng = np.random.default_rng(0)
    b, d, f, slenderness, noise = rng.uniform([150, 200, 20, 1, 0.95], [400, 800, 80, 4, 1.05], (200, 5)).T
    V = 2e-4 * np.sqrt(f) * b * d * (1 - 0.12 * (slenderness - 2) ** 2) * noise
    X = pd.DataFrame({"b [mm]": b, "d [mm]": d, "a [mm]": slenderness * d, "f_c [MPa]": f, "z [-]": noise[::-1]})
    return X, pd.Series(V, name="V [kN]")


@pytest.fixture(scope="module")
def fire():
    """Kodur's relation, with a further fifth lost on cooling in water."""
    rng = np.random.default_rng(0)
    T, cooling = rng.uniform(20, 800, 240).round(), rng.choice(["air", "water"], 240)
    T[:4] = 20, 20, 20, 800
    k = np.select([T < 100, T < 400], [1 - 0.003125 * (T - 20), 0.75], 1.33 - 0.00145 * T) * rng.normal(1, 0.03, 240)
    X = pd.DataFrame({"T [degC]": T, "cooling": cooling, "f_0 [MPa]": rng.uniform(30, 90, 240)})
    return X, pd.Series(k, name="k [-]"), pd.Series(k * np.where(cooling == "water", 0.8, 1), name="k [-]")


def fit_steered(X, y, effort=0.3, **steering):
    return EquationRegressor(effort=effort, steering=Steering(**steering)).fit(X, y).equation_


def sample_valid_points(equation, count=100_000):
    rng = np.random.default_rng(1)
    bounds = {bound.text.split(" <= ")[1]: bound for bound in equation.validity}
    points = {v.name: rng.uniform(bounds[v.name].low, bounds[v.name].high, 4 * count) for v in equation.inputs}
    inside = np.flatnonzero(~equation.outside(points))[:count]
    assert len(inside) == count
    return {name: values[inside] for name, values in points.items()}


def count_monotonicity_violations(equation, name, sign):
    points = sample_valid_points(equation)
    perturbed = points | {name: points[name] * 1.01}
    change = (equation.evaluate(perturbed) / equation.evaluate(points) - 1)[~equation.outside(perturbed)]
    return int(np.sum(sign * change < -1e-12))


def test_monotonicity_holds_at_every_point_although_the_data_contradict_it(beams):
    assert count_monotonicity_violations(fit_steered(*beams, effort=0.5), "a", -1) > 0
    equation = fit_steered(*beams, effort=0.5, decreasing="a", increasing="f_c [MPa]", require="a")
    assert count_monotonicity_violations(equation, "a", -1) == count_monotonicity_violations(equation, "f_c", 1) == 0


def test_bounds_anchor_and_monotonicity_hold_together(fire):
    X, k, _ = fire
    equation = fit_steered(X[["T [degC]"]], k, effort=1, anchors="T=20: 1", decreasing="T", at_least=0.2, at_most=1)
    values = equation.evaluate(sample_valid_points(equation))
    assert equation(T=20) == 1
    assert (values.min(), count_monotonicity_violations(equation, "T", -1)) == (0.2, 0)
    assert values.max() <= 1
    assert np.median(np.abs(equation(T=X["T [degC]"]) / k - 1)) < 0.04


def test_an_anchor_may_be_another_input_and_there_may_be_two(fire):
    X, k, _ = fire
    X, y = X.drop(columns="cooling"), (k * X["f_0 [MPa]"]).rename("f [MPa]")
    equation = fit_steered(X, y, anchors=["T=20: f_0", "T=800: 0.17*f_0"])
    assert equation(T=[20, 800], f_0=50) == pytest.approx([50, 8.5], rel=1e-12)


def test_an_anchor_holds_inside_a_form(fire):
    X, k, _ = fire
    X, y = X.drop(columns="cooling"), (k * X["f_0 [MPa]"]).rename("f [MPa]")
    assert fit_steered(X, y, form="f_0*?(T)", anchors="T=20: f_0")(T=20, f_0=50) == 50
    assert fit_steered(X, y, form="f_0*(p - q*T)", anchors="T=20: f_0")(T=20, f_0=50) == pytest.approx(50, rel=1e-6)


@pytest.mark.parametrize(
    "steering",
    [
        {"increasing": "T", "decreasing": "T"},
        {"at_least": 2, "at_most": 1},
        {"anchors": "T=20: 1", "at_most": 0.9},
        {"anchors": ["T=20: 1", "T=800: 0.2"], "increasing": "T"},
        {"anchors": ["T=20: 1", "T=20: 0.9"]},
        {"anchors": ["T=20: 1", "f_0=0: 0"]},
    ],
)
def test_contradictory_constraints_are_rejected(fire, steering):
    with pytest.raises(InputError, match="contradict each other"):
        fit_steered(*fire[:2], **steering)


def test_pieces_are_continuous_with_round_breakpoints(fire):
    X, k, _ = fire
    equation = fit_steered(X[["T [degC]"]], k, piecewise="T:3")
    first, second = (condition.operands[1].value for condition in equation.expression.operands[:4:2])
    assert (first, second) == pytest.approx((100, 400), abs=15)
    assert second % 5 == 0
    for breakpoint_value in (first, second):
        assert equation(T=breakpoint_value) == pytest.approx(equation(T=breakpoint_value + 1e-9), rel=1e-9)


def test_category_gets_constants_only_if_the_target_depends_on_it(fire):
    X, independent_target, dependent_target = fire
    assert not fit_steered(X, independent_target).categories
    equation = fit_steered(X, dependent_target)
    assert equation(T=300, cooling="water") / equation(T=300, cooling="air") == pytest.approx(0.8, abs=0.02)
    with pytest.raises(InputError, match='no constant for cooling = "oil"'):
        equation(T=300, cooling="oil")


def test_the_missing_factor_of_a_form_is_found(beams):
    equation = fit_steered(*beams, form="sqrt(f_c)*b*d*?(a/d)")
    assert "sqrt(f_c)*b*d" in equation.text
    assert equation(b=200, d=500, a=1500, f_c=25) == pytest.approx(2e-4 * 5 * 200 * 500 * 0.88, rel=0.02)
    assert any(bound.text.endswith("a/d <= 4") for bound in equation.validity)


def test_a_form_may_have_constants_and_a_missing_factor(beams):
    assert "f_c^0.5*b*d" in fit_steered(*beams, form="f_c^p*b*d*?(a/d)").text


def test_a_missing_term_is_found():
    x, z = np.random.default_rng(0).uniform(1, 5, (2, 100))
    assert (
        fit_steered(pd.DataFrame({"x": x, "z": z}), x**2 - 0.3 * z**0.5, form="x^2 + ?").text == "y = x^2 - 0.3*sqrt(z)"
    )


def test_dimensionless_equations_balance_and_keep_the_users_groups(beams):
    equation = fit_steered(*beams, repeating=["d", "f_c"], pi_groups=["a/d", "b/d"], decreasing="a")
    assert homogeneity(equation).is_homogeneous
    case = {"b": 200, "d": 300, "a": 900, "f_c": 30}
    assert equation(**case | {"b": 400, "d": 600, "a": 1800}) == pytest.approx(4 * equation(**case))


def test_required_inputs_that_exceed_max_size_raise_input_error(beams):
    with pytest.raises(InputError, match="No equation"):
        EquationRegressor(8, effort=0.1, steering=Steering(require=("b", "d", "a", "f_c", "z"))).fit(*beams)


def test_a_required_input_is_used_although_it_is_irrelevant(beams):
    assert "z" in [variable.name for variable in fit_steered(*beams, require="z").inputs]


def test_gplearn_uses_the_same_template_and_rounding(beams):
    equation = fit_steered(*beams, form="sqrt(f_c)*b*d*?(a/d)", engine="gplearn")
    assert equation(b=200, d=500, a=1000, f_c=25) == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize(
    ("steering", "message"),
    [
        ({"form": "b*d"}, "nothing to fit"),
        ({"form": "?*b*?"}, "only once"),
        ({"form": "b*?(a/depth)"}, "depth, in the brackets after"),
        ({"form": "k*V"}, "the target"),
        ({"form": "ln(a - 1000)*?"}, "not a number for"),
        ({"form": "k*b*d*a^p", "increasing": "a"}, "is not increasing in a at"),
        ({"form": "k*sqrt(f_c)*b*d", "dimensionless": True}, "no homogeneous equation"),
        ({"form": "b*?(a)", "require": "d"}, "d is required"),
        ({"increasing": "depth"}, 'no column "depth"'),
        ({"anchors": "d is 1"}, "Write it as"),
        ({"piecewise": "d:40"}, "2 to 6"),
        ({"engine": "magic"}, "native, gplearn or pysr"),
    ],
)
def test_invalid_steering_is_rejected_with_a_reason(beams, steering, message):
    with pytest.raises(InputError, match=message):
        fit_steered(*beams, **steering)


def test_a_black_box_that_is_a_power_law_is_distilled_exactly(beams):
    X = beams[0]
    logs = make_pipeline(FunctionTransformer(np.log), LinearRegression())
    y = 3e-4 * X["f_c [MPa]"] ** 0.4 * X["b [mm]"] * X["d [mm]"]
    model = TransformedTargetRegressor(logs, func=np.log, inverse_func=np.exp).fit(X, y)
    options = {"target": "V [kN]", "effort": 0.2}
    assert eqgen.distill(model, X, **options).text == "f_0 = 1\nV = 0.3*(f_c/f_0)^0.4*f_0*b*d/1000"
    assert eqgen.distill(model, X, structure="free", **options).text == "V = 0.0003*f_c^0.4*b*d"


def test_fidelity_and_accuracy_are_scored_separately(beams):
    X, y = beams
    biased = ExtraTreesRegressor(30, random_state=0).fit(X[:150], 2 * y[:150])
    equation = eqgen.distill(biased, X[:150], held_out=(X[150:], y[150:]), effort=0.2)
    assert (equation.fidelity.mean, equation.accuracy.mean) == pytest.approx((1, 0.5), abs=0.05)
    assert equation.to_dict().keys() == {"equation", "fidelity", "accuracy", "messages"}
    assert "accuracy" in equation._repr_html_()


def test_derivative_matches_finite_differences():
    equation = Equation.parse("k = x/z; y = min(k^1.5, 3, z)*exp(-x)/(1 + ln(x)^2) - sqrt(x)*tanh(k) + z^x*sin(x)")
    points = dict(zip("xz", np.random.default_rng(0).uniform(0.5, 3, (2, 200)), strict=True))
    ahead, behind = (equation.evaluate(points | {"x": points["x"] + step}) for step in (1e-6, -1e-6))
    derivative = evaluate(differentiate_equation(equation, "x"), points | {"k": points["x"] / points["z"]})
    np.testing.assert_allclose(derivative, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-8)


def test_one_equation_in_the_reynolds_number_follows_both_branches_of_pipe_friction(reference_data):
    """Hagen-Poiseuille and Blasius, for a coefficient that is an eighth of Darcy's."""
    tests = eqgen.read_table(reference_data / "databases" / "smooth_pipe_friction.csv").tests("C_f", ["Re"])
    equation = EquationRegressor().fit(tests.X, tests.y, tests.groups).equation_
    laminar, turbulent = np.array([100, 500, 1500]), np.array([5e3, 2e4, 1e5])
    assert equation(Re=laminar) == pytest.approx(8 / laminar, rel=0.1)
    assert equation(Re=turbulent) == pytest.approx(0.3164 / 8 / turbulent**0.25, rel=0.05)


def test_branches_have_the_values_of_the_caps_that_they_replace():
    T = np.linspace(50, 900, 500)
    capped = Equation.parse("k = 3*T*(1 - 0.001*max(T, 400))/(min(T, 150)^1.3*sqrt(max(T, 400)))").with_validity(
        {"T": T}
    )
    branched = to_piecewise(capped, "T")
    np.testing.assert_allclose(branched(T=T), capped(T=T), rtol=1e-12)
    assert not {"min", "max"} & set(re.findall("[a-z]+", branched.text))
    assert "T^0.3" in branched.text


def test_fire_curve_is_anchored_decreasing_and_piecewise_linear(fire):
    X, k, _ = fire
    X, y = X.drop(columns="cooling"), (k * X["f_0 [MPa]"]).rename("f [MPa]")
    equation = fit_steered(X, y, anchors="T=20: f_0", piecewise="T:3", decreasing="T")
    assert equation(T=20, f_0=50) == pytest.approx(50, rel=1e-6)
    assert equation(T=[250, 600], f_0=50) == pytest.approx([37.5, 23], rel=0.02)
    assert count_monotonicity_violations(equation, "T", -1) == 0
