import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eqgen.core.errors import InputError
from eqgen.expressions import Equation, Variable, evaluate, parse_condition, parse_expression


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("2*3^2", 18),
        ("-3^2", -9),
        ("2^3^2", 512),
        ("2**-1*4", 2),
        ("8/4/2", 1),
        ("8/-4*2", -4),
        ("7 - 2 - 1", 4),
        ("2 × 3 − 1.5e−1", 5.85),
        ("MAX(1, 2, 3) + Min(4, .5)", 3.5),
        ("ln(exp(2)) + log10(1000)", 5),
        ("cos(pi)", -1),
        ("if(1 > 2, 10, 2 <= 2 < 3, 20, 30)", 20),
    ],
)
def test_operators_follow_mathematical_precedence(formula, value):
    assert evaluate(parse_expression(formula), {}) == pytest.approx(value)


@pytest.mark.parametrize("label", ["E", "I", "N", "lambda", "f'c", "ρ", "强度", "exp", "min", "np", "self", "if"])
def test_any_column_name_is_accepted(label):
    equation = Equation.parse(f"y = 2*{label} + exp(0)*min({label}, 9)")
    assert equation(**{equation.inputs[0].name: 3}) == 9
    assert Equation.parse(equation.text).expression == equation.expression


def test_headers_in_backticks_resolve_to_variables():
    variables = [Variable("fc", "MPa", "fc [MPa]"), Variable("fc_2", "MPa", "f'c [MPa]"), Variable("r", "-", "W/B")]
    equation = Equation.parse("y = `W/B` * `f'c [MPa]` + f'c - fc", variables)
    assert equation.text == "y = r*fc_2 + fc_2 - fc"
    assert equation.inputs == tuple(variables)


def test_pi_is_a_constant_unless_shadowed():
    assert Equation.parse("A = pi*r^2")(r=2) == 4 * math.pi
    plasticity = Equation.parse("y = 2*pi + 3.141592653589793", [Variable("pi")])
    assert Equation.parse(plasticity.text)(pi=10) == 20 + math.pi


@pytest.mark.parametrize(
    "formula", ["k = 1 + x\nV = 2*k", "V = 2*k; k = 1 + x;", "\r\nV = 2*(\r\nk)\r\n\r\nk = 1 +\r\n x\r\n"]
)
def test_definitions_are_sorted_by_dependency(formula):
    assert Equation.parse(formula).text == "k = 1 + x\nV = 2*k"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "ends where it needs a number"),
        ("2*(a + b", "needs a closing bracket"),
        ("2 a", r"write \* to multiply"),
        ("k(a + b)", "k is not a function"),
        ("0,5*x", "decimals with a point"),
        ("log(x)", "write ln or log10"),
        ("x²", r"write a square as \^2"),
        ("sqrt(a, b)", "takes one value"),
        ("if(x > 1, 2)", "one last value"),
        ("if(x, 1, 2)", "a condition is needed"),
        ("2*(x > 1)", "a number is needed"),
        ("1e999", "too large"),
        ("f'c + fc", "would both be called fc"),
        ("fc + f'c", "this and fc would both be called fc"),
        ("y = 2*y", "in terms of itself"),
        ("k = 1; k = 2; y = k", "more than once"),
        ("y = k*x; kk = 2", "nothing uses y or kk"),
        ("y = a\n - b", "end it with an operator"),
        ('x*lookup(x, "a": 1)', "both as a number and as a category"),
        ("__import__('os').system('ls')", "has no meaning here"),
    ],
)
def test_invalid_formula_gets_a_specific_error(formula, message):
    with pytest.raises(InputError, match=message):
        Equation.parse(formula)


def test_syntax_error_shows_its_position():
    with pytest.raises(InputError) as raised:
        Equation.parse("k = 2\ny = k * / x")
    assert "line 2, character 9" in str(raised.value)
    assert str(raised.value).splitlines()[1:] == ["    y = k * / x", "            ^"]


@pytest.mark.parametrize(
    "formula",
    [
        "x+" * 100_001 + "x",
        "(" * 50_000 + "x" + ")" * 50_000,
        "-" * 50_000 + "x",
        "x/" * 50_000 + "x",
        "x^" * 50_000 + "x",
        "sin(" * 65 + "x" + ")" * 65,
        "sin(" * 5000 + "x" + ")" * 5000,
        "if(" + "x < 1, 1, " * 40 + "0)",
        ";".join(f"t{n + 1} = t{n}*t{n}" for n in range(60)),
        ";".join(f"t{n + 1} = t{n} + 1" for n in range(2000)),
    ],
    ids=lambda formula: formula[:12],
)
def test_formulas_beyond_the_size_limits_are_rejected(formula):
    with pytest.raises(InputError, match="the limit is"):
        Equation.parse(formula)


def test_unfolded_125_rule_anfis_is_within_the_size_limits():
    digits = "0.12345678901234568"
    lines = [f"mu_{x}{n} = 1/(1 + abs(({x} - {n})/{digits})^(2*{digits}))" for x in "abc" for n in range(5)]
    rules = [f"{i}{j}{k}" for i in range(5) for j in range(5) for k in range(5)]
    lines += [f"w{rule} = mu_a{rule[0]}*mu_b{rule[1]}*mu_c{rule[2]}" for rule in rules]
    lines.append("total = " + " + ".join(f"w{rule}" for rule in rules))
    lines.append("y = " + " + ".join(f"w{rule}/total*({digits}*a + {digits}*b - {digits}*c + 7)" for rule in rules))
    assert Equation.parse("\n".join(lines))(a=1, b=2, c=3) == pytest.approx(7)


@pytest.mark.parametrize(
    ("condition", "selected"),
    [
        ("a/d > 2.5", [False, True, False]),
        ("not a/d > 2.5", [True, False, False]),
        ("a != 4", [False, True, False]),
        ("1 < a/d <= 2 or d = 3 and not d < 0", [True, False, True]),
        ('shape == "round" and d > 2', [False, False, True]),
        ("shape != 'round'", [False, True, False]),
    ],
)
def test_conditions_never_select_a_row_by_a_missing_value(condition, selected):
    columns = {"a": np.array([4, 6, np.nan]), "d": np.array([2, 2, 3]), "shape": np.array(["round", "T", "round"])}
    assert evaluate(parse_condition(condition), columns).tolist() == selected


TOKENS = [*"+-*/^(),;=<>:`\"' \n", "x", "ρ", "2", "1e5", "pi", "if(", "min(", "lookup(", '"a"', " and ", " not "]


@settings(max_examples=400)
@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_any_text_round_trips_or_raises_input_error(text):
    try:
        equation = Equation.parse(text)
    except InputError as error:
        assert "ormula" in str(error)
    else:
        assert Equation.parse(equation.text).text == equation.text
    with contextlib.suppress(InputError):
        parse_condition(text)
