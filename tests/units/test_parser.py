from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqgen.units import get_unit_registry, read_unit
from eqgen.units.vocabulary import LABELS


# Factors are from NIST Special Publication 811, appendix B.
@pytest.mark.parametrize(
    ("typed", "label", "si_unit", "factor"),
    [
        ("Mpa", "MPa", "Pa", 1e6),
        ("Gpa", "GPa", "Pa", 1e9),
        ("mPa s", "mPa*s", "Pa*s", 1e-3),
        ("KN", "kN", "N", 1e3),
        ("kn", "kN", "N", 1e3),
        ("MM", "mm", "m", 1e-3),
        ("N/mm2", "N/mm^2", "Pa", 1e6),
        ("kg/m³", "kg/m^3", "kg/m**3", 1),
        ("kNm", "kN*m", "J", 1e3),
        ("Nm", "N*m", "J", 1),
        ("kN-m", "kN*m", "J", 1e3),
        ("kip-ft", "kip*ft", "J", 1355.818),
        ("lb", "lbf", "N", 4.448222),
        ("lb/yd3", "lb/yd^3", "kg/m**3", 0.5932764),
        ("pcf", "pcf", "N/m**3", 157.0875),
        ("psf", "psf", "Pa", 47.88026),
        ("kg/cm^2", "kgf/cm^2", "Pa", 98066.5),
        ("W/mK", "W/m/K", "W/(m*K)", 1),
        ("W/(m²·K)", "W/m^2/K", "W/(m**2*K)", 1),
        ("m3/s/m", "m^3/s/m", "m**2/s", 1),
        ("m s⁻¹", "m/s", "m/s", 1),
        ("ms⁻¹", "m/s", "m/s", 1),
        ("°C/min", "°C/min", "K/s", 1 / 60),
        ("wt%", "%", "dimensionless", 0.01),
        ("mm/m", "mm/m", "dimensionless", 0.001),
        ("µε", "µε", "dimensionless", 1e-6),
        ("°", "deg", "rad", 0.01745329),
    ],
)
def test_engineering_spellings_give_label_and_si_factor(typed, label, si_unit, factor):
    unit = read_unit(typed)
    assert unit.label == label
    assert unit.factor == pytest.approx(factor, rel=1e-6)
    assert get_unit_registry().Quantity(1, unit.pint_expression).to(si_unit).magnitude == pytest.approx(
        factor, rel=1e-6
    )


@pytest.mark.parametrize("typed", ["C", "deg C", "oC", "℃", "ºC", "degC", "degrees Celsius"])
def test_celsius_is_not_parsed_as_coulomb(typed):
    unit = read_unit(typed)
    assert unit.has_offset
    assert get_unit_registry().Quantity(20, unit.pint_expression).to("K").magnitude == pytest.approx(293.15)


@pytest.mark.parametrize("typed", ["a/d", "L/d", "W/B", "W/C", "dB", "blows", "cycles", "ton", "top", "10^3 kN", "Mn"])
def test_unrecognized_text_is_kept_as_label(typed):
    assert (read_unit(typed).label, read_unit(typed).dimensions) == (typed, None)


def test_dash_is_dimensionless_and_empty_text_is_unknown():
    assert (read_unit("-").dimensions, read_unit("").dimensions) == ((), None)


def test_fracture_toughness_has_exact_half_exponent():
    assert dict(read_unit("MPa√m").dimensions) == {"mass": 1, "length": Fraction(-1, 2), "time": -2}


tokens = st.sampled_from([*LABELS, "/", "*", " ", "^", "2", "3", "-", "(", ")", ".5", "√", "1"])


@given(st.text(max_size=20) | st.lists(tokens, max_size=6).map("".join))
def test_label_round_trips(text):
    unit = read_unit(text)
    reparsed = read_unit(unit.label)
    assert (reparsed.label, reparsed.dimensions) == (unit.label, unit.dimensions)
    assert reparsed.factor == pytest.approx(unit.factor, rel=1e-12, abs=0)


def test_every_label_has_size_and_dimensions_of_pint():
    for label in set(LABELS.values()):
        unit = read_unit(f"{label}*rad")  # In a product, a temperature is a difference and lb is a mass.
        base = get_unit_registry().Quantity(1.0, unit.pint_expression).to_base_units()
        assert unit.factor == pytest.approx(base.magnitude, rel=1e-14, abs=0), label
        assert {f"[{name}]": exponent for name, exponent in unit.dimensions} == dict(base.dimensionality), label
