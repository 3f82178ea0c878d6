"""Constants with units. The expected factors are the definitions of the units."""

import pytest

from eqgen import Equation, InputError, Variable, homogeneity
from eqgen.expressions import parse_condition, to_text
from eqgen.expressions.notes import format_definitions_with_units

UNITS = {"V": "kN", "d": "mm", "f_y": "MPa", "E_f": "GPa", "T": "°C", "rho": "%"}
VARIABLES = [Variable(*pair) for pair in UNITS.items()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("d_0 = 10 [in]; y = d/d_0", "d_0 = 254 mm; y = d/d_0"),
        ("d_0 [m] = 0.25; y = d/d_0", "d_0 = 250 mm; y = d/d_0"),
        ("y = 1 + d/0.25 [m]", "d_0 = 250 mm; y = 1 + d/d_0"),
        ("E_s = 200 [GPa]; y = f_y/E_s + E_f/E_s", "E_s = 200000 MPa; y = f_y/E_s + E_f/(E_s/1000)"),
        ("E_s = 200 [GPa]; s = 2*f_y; y = s/E_s", "E_s = 200000 MPa; s = 2*f_y; y = s/E_s"),
        ("E_s = 200 [GPa]; V = E_s*d^2", "E_s = 200 GPa; V = E_s*d^2"),
        ("T_0 = -20 [°C]; y = T - T_0", "T_0 = -20; y = T - T_0"),
        ("y = 5 [%]*min(rho, 0.02 [-])", "c_0 = 5 %; rho_0 = 2 %; y = c_0*min(rho, rho_0)"),
        ("V = min(d*f_y, 5000 [N])", "V_0 = 5 kN; V = min(d*f_y, V_0)"),
    ],
)
def test_a_constant_takes_the_unit_of_the_input_that_it_meets(text, expected):
    assert "; ".join(format_definitions_with_units(Equation.parse(text, VARIABLES))) == expected


def test_a_constant_is_a_reference_value_that_is_saved_and_converted(tmp_path):
    Equation.parse("f_0 = 0.4 [GPa]; V = sqrt(f_y/f_0)*f_0*d^2/1000", VARIABLES).save(tmp_path / "equation.json")
    equation = Equation.load(tmp_path / "equation.json")
    assert homogeneity(equation).is_homogeneous
    assert equation(f_y=100, d=10) == pytest.approx(20)
    assert equation.in_units({"MPa": "kPa"})(f_y=1e5, d=10) == pytest.approx(20)


def test_a_condition_converts_its_limit():
    assert to_text(parse_condition("d > 0.3 [m]", VARIABLES)) == "d > 300"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T_0 = 293 [K]; T - T_0", "T_0 meets T in °C. Write it in °C"),
        ("E_s = 29000 [ksi]; E_f*f_y/E_s", "meets .* Write it in (GPa or MPa|MPa or GPa)"),
        ("d/(3/4 [in])", "a unit must follow a single number"),
        ("2 [d + 1]", "not a unit that eqgen knows"),
        ("d_0 = 250 mm; d/d_0", r"\[mm\] for a unit"),
        ("2*d [mm]", "put a header that has a unit in backticks"),
    ],
)
def test_an_ambiguous_quantity_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Equation.parse(text, VARIABLES)
