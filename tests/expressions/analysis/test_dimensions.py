import pytest

from eqgen.expressions import Equation, Variable
from eqgen.expressions.analysis.dimensions import homogeneity

UNITS = {"V": "kN", "P": "N", "v": "MPa", "f": "MPa", "g": "N/mm2", "b": "mm", "d": "mm", "k": "-", "rho": "%"}
UNITS |= {"T": "°C", "T_0": "°C", "T_1": "°C", "K": "K", "K_0": "K", "L": "dB", "f_0": "MPa"}


def check_homogeneity(text):
    return homogeneity(Equation.parse(text, [Variable(name, unit) for name, unit in UNITS.items()]))


@pytest.mark.parametrize(
    "text",
    [
        "v = 0.74*(b/d)^0.27*f^0.63*g^0.37",
        "P = f*b*d*ln(b/d)",
        "v = if(b > 2*d, max(f - g, 0), 0)",
        "A = b*d\nP = (f*g^2)^(1/3)*A",
        "f_0 = 10\nk = sqrt(f/f_0)",
        'v = lookup(cooling, "air": 1, "water": 0.8)*f',
        "k = (T - T_0)/(T_1 - T_0)",
        "T = (T_0 + T_1)/2",
        "k = K/K_0",
    ],
)
def test_balanced_units_are_homogeneous(text):
    result = check_homogeneity(text)
    assert result.is_homogeneous
    assert "pure numbers" in result.words


@pytest.mark.parametrize(("text", "unit"), [("V = f*b*d/1000", "kN"), ("v = f*rho^(1/3)", "%"), ("k = exp(rho)", "%")])
def test_conversion_factor_between_units_is_reported(text, unit):
    result = check_homogeneity(text)
    assert result.is_homogeneous
    assert "factor" in result.words and unit in result.words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("V = 0.17*sqrt(f)*b*d", "MPa^0.5"),
        ("k = 1 + 0.004*d", "0.004*d is in mm"),
        ("k = ln(d)", "needs a pure number"),
        ("k = (b/d)^f", "f is in MPa"),
        ("v = if(d > 200, f, g)", "200"),
        ("k = T/T_0", "temperature scale"),
        ("v = if(T > 0, f, g)", "temperature scale"),
        ("T = 2*T_0", "temperature scale"),
    ],
)
def test_inhomogeneous_equation_reports_the_mismatch(text, expected):
    result = check_homogeneity(text)
    assert result.is_homogeneous is False
    assert result.words.startswith("Holds only in the stated units") and expected in result.words


@pytest.mark.parametrize(("text", "expected"), [("v = f*x", "x has no stated unit"), ("k = L/10", "dB")])
def test_homogeneity_is_unknown_without_units(text, expected):
    result = check_homogeneity(text)
    assert result.is_homogeneous is None
    assert expected in result.words
