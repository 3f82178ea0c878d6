from dataclasses import replace

import numpy as np
import pytest

from eqgen import InputError, reference
from eqgen.evaluation.references import references
from eqgen.expressions import Equation, HeldOut, Number, Symbol, Variable, walk
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.units import get_unit_registry, read_unit
from tests.expressions.random_equations import LEVELS, RANGES, generate_random_equation

US_UNITS = {"MPa": "psi", "mm": "in", "kN": "kip", "°C": "°F", "%": "-"}


def convert_with_pint(values, old, new):
    if old.unit == new.unit:
        return values
    return (
        get_unit_registry()
        .Quantity(values, read_unit(old.unit).pint_expression)
        .m_as(read_unit(new.unit).pint_expression)
    )


def convert_inputs(rows, old, new):
    return {
        before.name: convert_with_pint(rows[before.name], before, after)
        for before, after in zip(old.inputs, new.inputs, strict=True)
    }


def parse_with_units(text, **units):
    return Equation.parse(text, [Variable(name, unit) for name, unit in units.items()])


def list_constants(equation):
    return [n.value for term in equation.definitions for n in walk(term.expression) if isinstance(n, Number)]


def assert_conversion_preserves_results(seed):
    units = {"a": "MPa", "d": "mm", "T": "°C", "rho": "%"}
    old = generate_random_equation(seed)
    old = replace(old, inputs=tuple(Variable(v.name, units.get(v.name, "")) for v in old.inputs))
    new = old.in_units(US_UNITS)
    rng = np.random.default_rng(seed)
    rows = {name: rng.uniform(*limits, 40) for name, limits in RANGES.items()}
    rows["cooling"] = rng.choice(LEVELS, 40)
    expected = old.evaluate(rows)
    # Where the last digits of an input move the result, as in tan(2e8*a), no two equivalent forms can agree.
    perturbed = [old.evaluate(rows | {name: rows[name] * (1 + 1e-11)}) for name in units]
    perturbed.append(old.evaluate(rows | {"T": rows["T"] + 3e-11}))  # Near 0 °C, the last digits are those of 32 °F.
    with np.errstate(all="ignore"):
        is_stable = np.isclose(perturbed, expected, rtol=1e-9, atol=0).all(axis=0) & (np.abs(expected) < 1e100)
    actual = convert_with_pint(
        np.broadcast_to(new.evaluate(convert_inputs(rows, old, new)), 40), new.target, old.target
    )
    np.testing.assert_allclose(actual[is_stable], expected[is_stable], rtol=1e-9, atol=1e-9, err_msg=f"{seed=}")


def test_conversion_preserves_results():
    for seed in range(600):
        assert_conversion_preserves_results(seed)


@pytest.mark.parametrize("seed", [653, 655], ids=["integer exponent of a negative base", "equality with a named term"])
def test_conversion_preserves_results_that_depend_on_exact_constants(seed):
    assert_conversion_preserves_results(seed)


@pytest.mark.parametrize(
    "name", [entry.name for entry in references() if {v.unit for v in entry.equation.variables} & set(US_UNITS)]
)
def test_references_preserve_results_and_ranges_after_conversion_and_saving(name, tmp_path):
    old = reference(name).equation
    old.in_units(US_UNITS).save(tmp_path / "us.json")
    new = Equation.load(tmp_path / "us.json")
    rng = np.random.default_rng(0)
    rows = {variable.name: np.exp(rng.uniform(-1, 7, 500)) for variable in old.inputs}
    converted = convert_inputs(rows, old, new)
    actual = convert_with_pint(new.evaluate(converted), new.target, old.target)
    np.testing.assert_allclose(actual, old.evaluate(rows), rtol=1e-9, atol=1e-9)
    for before, after in zip(old.validity, new.validity, strict=True):
        assert (
            before.find_violations(evaluate_terms(old.terms, rows))
            == after.find_violations(evaluate_terms(new.terms, converted))
        ).all()


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">=", "==", "!="])
@pytest.mark.parametrize("template", ["d {} {}", "{1} {0} d"])
def test_value_at_a_breakpoint_keeps_its_branch(operator, template):
    for limit in (100, 200, 250, 300, 1000):
        old = parse_with_units(f"k = if({template.format(operator, limit)}, 1, 2)", k="-", d="mm")
        depths = np.array([0.999999, 1, 1.000001]) * limit
        assert old.in_units(US_UNITS).evaluate({"d": depths / 25.4}).tolist() == old.evaluate({"d": depths}).tolist()


def test_metric_shear_coefficient_converts_to_the_customary_value():
    """ACI 318 prints 0.17 sqrt(f_c) in MPa, and 2 sqrt(f_c) in psi."""
    old = parse_with_units("V = 0.17*sqrt(f_c)*b*d/1000", V="kN", f_c="MPa", b="mm", d="mm")
    assert list_constants(old.in_units(US_UNITS | {"kN": "lbf"})) == [pytest.approx(2.047, abs=1e-3)]


def test_homogeneous_equation_is_unchanged():
    for name in ("column-power-law", "column-csa-a23-edge", "column-kayani-corner"):
        assert reference(name).equation.in_units(US_UNITS).text == reference(name).equation.text


def test_breakpoints_convert_to_fahrenheit_exactly():
    old = parse_with_units("k = if(T <= 100, 1, 1 - (T - 100)/1000)", k="-", T="°C")
    assert old.in_units({"C": "F"}).text == "k = if(T <= 212, 1, 1 - (T - 212)/1800)"
    iso_834 = parse_with_units("T = 20 + 345*log10(8*t + 1)", T="°C", t="min")
    assert iso_834.in_units({"T": "°F"}).text == "T = 68 + 621*log10(8*t + 1)"


def test_unit_key_converts_its_powers_and_aliases():
    old = parse_with_units("M = f*A*z", M="kN*m", f="N/mm2", A="mm2", z="mm")
    assert [v.unit for v in old.in_units(US_UNITS | {"m": "ft"}).variables] == ["kip*ft", "psi", "in^2", "in"]
    assert [v.unit for v in old.in_units({"z": "m"}).variables] == ["kN*m", "N/mm2", "mm2", "m"]


def test_size_factor_keeps_its_value_and_area_scales_with_its_inputs():
    old = parse_with_units("k = sqrt(254/d)\nA = b*d\nV = 2*k*A", V="kN", b="mm", d="mm")
    assert old.in_units(US_UNITS).text.splitlines()[:2] == ["k = sqrt(10/d)", "A = b*d"]


def test_held_out_predictions_and_alternatives_are_converted():
    columns = {"d": np.array([25.4, 254.0])}
    old = parse_with_units("L = 3*d + 50.8", L="mm", d="mm").with_validity(columns)
    record = HeldOut.from_predictions(old, columns, np.array([127.0, 762.0]), np.array([254.0, np.nan]))
    new = replace(old, held_out=record, alternatives=(parse_with_units("L = 508", L="mm"),)).in_units(US_UNITS)
    np.testing.assert_array_equal([new.held_out.measured, new.held_out.predictions], [[5, 30], [10, np.nan]])
    assert (new.text, new.alternatives[0].text) == ("L = 3*d + 2", "L = 20")
    assert [(b.expression, b.low, b.high) for b in new.validity] == [(Symbol("d"), 1, 10)]


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ({"mm": "psi"}, "different things"),
        ({"d": "kN"}, "d, in mm, cannot"),
        ({"mm": "cubit"}, "not a unit"),
        ({"depth": "in"}, "neither a unit nor a variable"),
        ({"x": "in"}, "x has no stated unit"),
        ({"MPa": "psi"}, "Nothing in the equation is in MPa"),
    ],
)
def test_invalid_conversion_is_rejected(units, message):
    with pytest.raises(InputError, match=message):
        parse_with_units("y = d*x", y="kN", d="mm").in_units(units)


def test_converted_equation_matches_its_held_out_rows(tmp_path):
    columns, measured = {"T": np.array([0.0, 20, 650.5]), "d": np.array([200, 312.5, 47])}, np.array([61.3, 80, 12.25])
    old = parse_with_units("V = d - T/100", V="kN", T="°C", d="mm")
    old = replace(old, held_out=HeldOut.from_predictions(old, columns, measured, measured))
    old.in_units(US_UNITS).in_units({"in": "ft"}).save(tmp_path / "us.json")
    new = Equation.load(tmp_path / "us.json")
    indices = new.held_out.find_indices(
        new, convert_inputs(columns, old, new), convert_with_pint(measured, old.target, new.target)
    )
    assert indices.tolist() == [0, 1, 2]
