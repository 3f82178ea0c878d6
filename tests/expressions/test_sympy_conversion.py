import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

from eqgen.core.errors import InputError
from eqgen.expressions import Equation, Variable
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds

x, z = sympy.symbols("x z")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2.0*x^0.5 + z^(1/3)", 2 * sympy.sqrt(x) + sympy.cbrt(z)),
        ("k = 1 + x; y = pi*k^2", sympy.pi * (1 + x) ** 2),
        ("(x/z)^0.63*z", (x / z) ** 0.63 * z),
        ("max(0, x) + abs(z)", sympy.Max(0, x) + sympy.Abs(z)),
        ("E*I*N*lambda", math.prod(sympy.symbols("E I N lambda_"))),
    ],
)
def test_to_sympy_uses_exact_numbers_and_symbols_without_assumptions(formula, expected):
    assert Equation.parse(formula).to_sympy() == expected


def test_branch_condition_may_contain_a_branch():
    expression = Equation.parse("k = if(x < 0, -x, 2*x); y = if(k > 4, 1, 0)").to_sympy()
    assert [expression.subs(x, value) for value in (-5, -3, 1, 3)] == [1, 0, 0, 1]


def test_nan_selects_no_branch_in_sympy():
    function = sympy.lambdify(x, Equation.parse("if(x < 1, 2, 3)").to_sympy())
    np.testing.assert_equal(function(np.array([0, 1, np.nan])), [2, 3, np.nan])


@pytest.mark.parametrize(
    "formula",
    [
        "9^9^9",
        "(9*x)^9^9",
        "(x - x + 9)^9^9^9",
        "exp(exp(exp(exp(exp(9.5)))))",
        "exp(9^15*ln(9*x))",
        "((((((9*x)^99)^99)^99)^99)^99)^99",
        "(((((x*3^0.5)^99)^99)^99)^99)^99",
    ],
)
def test_nested_powers_terminate(formula):
    assert Equation.parse(formula).size < 10


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        ("0.74*(c/h)^0.27*(f_cc/f_cj)^0.63*f_cj", 14),
        ("0.74*c^0.27*h^-0.27*f_cc^0.63*f_cj^0.37", 14),
        ("2.5*exp(0.3*ln(x))", 5),
        ("2.5*x*(1 + 0.3*z)", 6),
        ("0.75*x*(3.3 + z)", 6),
        ("k = x + z; y = k^k", 7),
        ("0.9*(w + x + z)/d", 9),
        ("0.9*x", 3),
        ('lookup(kind, "a": 0.9, "b": 1, "c": 2)*x', 5),
    ],
)
def test_size_counts_nodes_of_the_smallest_equivalent_tree(formula, size):
    assert Equation.parse(formula).size == size


@pytest.mark.parametrize(
    "formula",
    [
        "y = 2*x/(3*z^2)",
        "y = sqrt(z) - 0.5*x",
        "y = if(x < 1, z, 2)",
        'y = x*lookup(kind, "a": 0.9, "b": 2)',
        "y = -1/x",
    ],
)
def test_sympy_round_trip_preserves_text(formula):
    assert Equation.from_sympy(Equation.parse(formula).to_sympy()).text == formula


def test_from_sympy_applies_names_and_units():
    equation = Equation.from_sympy(2 * sympy.Symbol("λ"), "V", [Variable("V", "kN"), Variable("lambda_", "-")])
    assert (equation.text, equation.target.unit, equation.inputs[0].unit) == ("V = 2*lambda_", "kN", "-")


@pytest.mark.parametrize("expression", [sympy.gamma(x), sympy.I * x, "x + 1", sympy.Symbol("ρ") + sympy.Symbol("rho")])
def test_from_sympy_rejects_unsupported_expressions(expression):
    with pytest.raises(InputError):
        Equation.from_sympy(expression)


def test_from_sympy_rejects_a_lookup_with_a_complex_constant():
    with pytest.raises(InputError, match="cannot hold"):
        Equation.from_sympy(Equation.parse('lookup(kind, "a": 2, "b": -1)^0.74').to_sympy().simplify())


@settings(max_examples=80)
@given(seeds)
def test_sympy_round_trip_preserves_values(seed):
    equation, rows = generate_random_equation(seed, depth=3, piecewise=False), generate_random_rows(seed)
    expected = equation.evaluate(rows)
    # sympy may cancel what is undefined, and reorders sums, which matters only where they are huge.
    if np.all(np.abs(expected) < 1e6) and not equation.to_sympy().has(sympy.nan, sympy.zoo):
        np.testing.assert_allclose(Equation.from_sympy(equation.to_sympy()).evaluate(rows), expected, 1e-6, 1e-6)
