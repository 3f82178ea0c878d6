import subprocess
import sys

import numpy as np
import pint
import pytest
from hypothesis import given, settings

from eqgen.core.errors import InputError, RangeWarning
from eqgen.expressions import Bound, Equation, Symbol, Variable, compute_fingerprint, evaluate, parse_condition
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds

COLUMN_FORMULA = "f_ce = 0.74*(c/h)^0.27*(f_cc/f_cj)^0.63*f_cj"
UNITS = [Variable("c", "mm"), Variable("h", "mm"), Variable("f_cc", "MPa"), Variable("f_cj", "N/mm2")]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def units():
    return pint.UnitRegistry()


def test_scalars_return_a_float_and_arrays_an_array():
    equation = Equation.parse(COLUMN_FORMULA)
    expected = 0.74 * 2**0.27 * 2**0.63 * 30
    assert type(equation(c=300, h=150, f_cc=60, f_cj=30)) is float
    assert equation(c=[300, 600], h=np.array([150, 300]), f_cc=60, f_cj=30) == pytest.approx([expected] * 2)


def test_quantities_are_converted_to_each_input_unit(units):
    equation = Equation.parse(COLUMN_FORMULA, UNITS)
    result = equation(c=0.3 * units.m, h=[15 * units.cm], f_cc=0.06 * units.GPa, f_cj=30e6 * units.Pa)
    assert result == pytest.approx([41.43], abs=0.005)


def test_converted_quantity_stays_on_its_breakpoint(units):
    equation = Equation.parse("k = if(T <= 200, 1, 0.5)", [Variable("T", "°C")])
    assert equation(T=units.Quantity(392, "degF")) == 1


@pytest.mark.parametrize(("unit", "message"), [("MPa", "cannot be converted"), ("", "no stated unit")])
def test_quantity_is_never_stripped_of_its_unit(units, unit, message):
    with pytest.raises(InputError, match=message):
        Equation.parse("2*x", [Variable("x", unit)])(x=3 * units.mm)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": 1}, "No value was given for d"),
        ({"a": 1, "d": "deep"}, "numbers for d"),
        ({"a": [1, 2], "d": [1, 2, 3]}, "shape"),
    ],
)
def test_invalid_arguments_are_named(inputs, message):
    with pytest.raises(InputError, match=message):
        Equation.parse("a/d")(**inputs)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("1/(x - 2)", np.inf),
        ("sqrt(-x)", np.nan),
        ("(-x)^0.5", np.nan),
        ("ln(x - 2)", -np.inf),
        ("9^9^9*x", np.inf),
        ("x^70", 2.0**70),
    ],
)
def test_no_operator_is_protected(formula, value):
    np.testing.assert_equal(Equation.parse(formula).evaluate({"x": np.array([2])}), [value])


def test_result_is_a_new_array_with_one_value_per_row():
    columns = {"x": np.array([1.0, 2.0])}
    assert Equation.parse("y = 5").evaluate(columns).tolist() == [5, 5]
    assert not np.shares_memory(Equation.parse("y = x").evaluate(columns), columns["x"])


def test_nan_selects_no_branch():
    equation = Equation.parse("k = if(T <= 100, 1, T <= 400, 0.8, 0.3)")
    np.testing.assert_equal(equation(T=[100, 101, 401, np.nan]), [1, 0.8, 0.3, np.nan])


def test_lookup_selects_by_level_and_rejects_an_unknown_level():
    equation = Equation.parse('y = lookup(cooling, "air": 1, "water": 0.85)*f')
    assert equation(cooling=["water", "air"], f=100).tolist() == [85, 100]
    with pytest.raises(InputError, match=r'no constant for cooling = "oil". Use one of: "air", "water"'):
        equation(cooling="oil", f=100)


def test_float_column_matches_levels_with_or_without_a_decimal_point():
    equation = Equation.parse('lookup(code, "0": 5, "1.0": 6, "2.5": 7)')
    assert equation(code=np.array([[0.0, 1.0], [2.5, 0.0]])).tolist() == [[5, 6], [7, 5]]
    assert equation(code=0.0) == 5
    assert evaluate(parse_condition('code == "1"'), {"code": np.array([1.0, 2.0])}).tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (COLUMN_FORMULA, COLUMN_FORMULA),
        ("y = (2.0*(a*b)) + (c + (-3.0*d))", "y = 2*a*b + c - 3*d"),
        ("y = a - (-b) - (c - d)", "y = a + b - (c - d)"),
        ("y = (-a)*(-b)/(c*d)", "y = a*b/(c*d)"),
        ("y = 1 + 0.3*(a/d)", "y = 1 + 0.3*(a/d)"),
        ("y = x**0.3333333333333333*z**-2", "y = x^(1/3)*z^(-2)"),
        ("y = 0.000015*x + 200000000", "y = 1.5e-5*x + 2e8"),
        ("y = (-x)^2 - x^2", "y = (-x)^2 - x^2"),
    ],
)
def test_text_is_normalized(formula, expected):
    assert Equation.parse(formula).text == expected


@settings(max_examples=300)
@given(seeds)
def test_printed_text_evaluates_to_identical_values(seed):
    equation, rows = generate_random_equation(seed, depth=4), generate_random_rows(seed)
    np.testing.assert_array_equal(Equation.parse(equation.text).evaluate(rows), equation.evaluate(rows))


def test_validity_bounds_each_input_and_each_ratio():
    columns = {"a": np.array([100.0, 2000.0]), "d": np.array([80.0, 1000.0]), "s": np.array([0.0, 0.5])}
    equation = Equation.parse("V = 1 + 0.3*a/d + (s/d^2)^0.27 + 1/a + (1 + a)/d").with_validity(columns)
    assert [bound.text for bound in equation.validity] == [
        "100 <= a <= 2000",
        "80 <= d <= 1000",
        "0 <= s <= 0.5",
        "1.25 <= a/d <= 2",
        "0 <= s/d^2 <= 5e-7",
    ]


def test_range_warning_names_the_violated_bound():
    columns = {"a": np.array([100.0, 2000.0]), "d": np.array([80.0, 1000.0])}
    equation = Equation.parse("V = 2*(a/d)").with_validity(columns)
    assert equation(**columns).tolist() == [2.5, 4]
    with pytest.warns(RangeWarning, match=r"a/d = 20 is outside .* 1.25 <= a/d <= 2") as caught:
        assert equation(a=2000, d=100) == 40
    assert [warning.filename for warning in caught] == [__file__]
    assert equation.outside({"a": np.array([150, 2000, np.nan]), "d": 100.0}).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        ([0.1, 0.7], 0.1, 0.7),
        ([0.27349, 2.5012], 0.273, 2.51),
        ([-1.2345e-9, 0], -1.24e-9, 0),
        ([1001.5, 1010.2], 1001, 1011),
    ],
)
def test_bounds_are_rounded_outward_and_never_across_zero(values, low, high):
    assert Equation.parse("2*x").with_validity({"x": np.array(values)}).validity == (Bound(Symbol("x"), low, high),)


@given(seeds)
def test_observed_bounds_contain_every_row(seed):
    rows = generate_random_rows(seed)
    assert not generate_random_equation(seed).with_validity(rows).outside(rows).any()


def test_fingerprint_changes_only_with_the_data():
    original = compute_fingerprint({"a": np.array([1.0, 0.0]), "d": np.array([3.0, 4.0])}, [5.0, 6.0])
    assert compute_fingerprint({"d": np.array([3, 4]), "a": np.array([1, -0.0])}, [5, 6]) == original
    assert compute_fingerprint({"a": np.array([0.0, 1.0]), "d": np.array([4.0, 3.0])}, [6.0, 5.0]) != original
    assert compute_fingerprint({"a": np.array([1.0, 0.0]), "d": np.array([3.0, 4.0])}, [5.0, 6.1]) != original


def test_proving_and_printing_import_no_heavy_library():
    script = (
        "import sys, numpy; from eqgen.expressions import Equation, verify_finite_and_sign;"
        "e = Equation.parse('x + 1/x').with_validity({'x': numpy.array([1., 2.])});"
        "verify_finite_and_sign(e, 1), e(x=1), e.to_latex(), e.to_json();"
        "print({'sympy', 'pint', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
