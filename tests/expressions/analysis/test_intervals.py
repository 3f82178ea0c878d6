import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from eqgen.expressions import Bound, Equation, evaluate_interval, parse_expression, verify_finite_and_sign
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds


def build_bounds(ranges):
    return tuple(Bound(parse_expression(formula), *limits) for formula, limits in ranges.items())


@pytest.mark.parametrize(
    ("formula", "limits", "expected"),
    [
        ("x^2", (-2, 3), (0, 9)),
        ("x^3", (-2, 3), (-8, 27)),
        ("x^0.27", (0, 1), (0, 1)),
        ("1/x", (-4, -2), (-0.5, -0.25)),
        ("abs(x)", (-5, 3), (0, 5)),
        ("sin(x)", (0, 3), (0, 1)),
        ("cos(x)", (1, 4), (-1, math.cos(1))),
        ("min(x, 2) - 1", (0, 9), (-1, 1)),
        ("if(x > 1, ln(x), 5)", (-9, math.e), (0, 5)),
        ("if(x > 10, 1/0, 5)", (0, 9), (5, 5)),
        ('x*lookup(kind, "a": 2, "b": -1)', (1, 2), (-2, 4)),
    ],
)
def test_enclosure_is_tight_if_each_input_occurs_once(formula, limits, expected):
    assert evaluate_interval(parse_expression(formula), build_bounds({"x": limits})) == pytest.approx(
        expected, abs=1e-12
    )


@pytest.mark.parametrize(
    "formula",
    [
        "1/x",
        "ln(x)",
        "x^-0.5",
        "sqrt(x - 1)",
        "(x - 1)^0.3",
        "(x - 1)^-2",
        "(x - 1)^x",
        "tan(x)",
        "asin(x)",
        "exp(1000*x)",
        "9^9^9",
        "1e300*1e300*0",
        "z",
        "if(ln(x - 1) > 0, 1, 2)",
    ],
)
def test_possibly_undefined_expression_has_no_enclosure(formula):
    assert evaluate_interval(parse_expression(formula), build_bounds({"x": (0, 2)})) is None


def test_ratio_bound_proves_what_input_bounds_cannot():
    equation = Equation.parse("V = 1/(3 - a/d)")
    box = {"a": (80, 4375), "d": (137, 2000)}
    assert not verify_finite_and_sign(replace(equation, validity=build_bounds(box)), sign=0)
    assert verify_finite_and_sign(replace(equation, validity=build_bounds(box | {"a/d": (0.27, 2.5)})), sign=1)


@pytest.mark.parametrize(
    ("formula", "is_finite", "is_positive"),
    [
        ("x^2 - 2*x + 2", True, True),
        ("1/(x^2 - 2*x + 2)", True, True),
        ("k = x - 1; y = k*k + 0.5", True, True),
        ("x^2 - 2*x + 1", True, False),
        ("x^2 - 2*x + 0.999", True, False),
        ("x^0.5", True, False),
        ("1/(x^2 - 2*x + 1)", False, False),
    ],
)
def test_bisection_proves_only_true_claims(formula, is_finite, is_positive):
    equation = replace(Equation.parse(formula), validity=build_bounds({"x": (0, 3)}))
    assert (verify_finite_and_sign(equation, sign=0), verify_finite_and_sign(equation, sign=1)) == (
        is_finite,
        is_positive,
    )


def test_more_evaluations_prove_a_smaller_margin():
    equation = replace(Equation.parse("x^2 - 2*x + 1.01"), validity=build_bounds({"x": (0, 3)}))
    assert not verify_finite_and_sign(equation, sign=1, max_evaluations=0)
    assert verify_finite_and_sign(equation, sign=1, max_evaluations=1000)


@settings(max_examples=400)
@given(seeds)
def test_enclosures_and_proofs_hold_at_every_sampled_point(seed):
    equation = generate_random_equation(seed).with_validity(generate_random_rows(seed))
    points = generate_random_rows(seed + 1, 400)
    values = equation.evaluate(points)[~equation.outside(points)]
    if interval := evaluate_interval(equation.expression, equation.validity, equation.terms):
        assert ((interval.low <= values) & (values <= interval.high)).all()
    if verify_finite_and_sign(equation, sign=0):
        assert np.isfinite(values).all()
    if verify_finite_and_sign(equation, sign=1):
        has_signed_input = any(bound.low < 0 < bound.high for bound in equation.validity)
        assert (values >= 0 if has_signed_input else values > 0).all()
