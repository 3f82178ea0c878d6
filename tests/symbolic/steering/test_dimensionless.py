import pytest

from eqgen import InputError
from eqgen.expressions import Variable, parse_expression, to_text
from eqgen.symbolic.steering.dimensionless import build_dimensionless_layout

COLUMN = {"f_ce": "MPa", "f_cc": "MPa", "f_cj": "MPa", "c": "mm", "h": "mm"}


def format_layout(units, signed=(), repeating=(), groups=()):
    target, *inputs = (Variable(name, unit) for name, unit in units.items())
    positive = set(units) - set(signed)
    layout = build_dimensionless_layout(inputs, target, positive, repeating, list(map(parse_expression, groups)))
    return to_text(layout.scale), list(map(to_text, layout.groups)), " ".join(layout.notes)


def test_the_column_has_the_groups_of_its_paper():
    assert format_layout(COLUMN, repeating=["f_cj"]) == ("f_cj", ["f_cc/f_cj", "h/c"], "")


def test_pipe_friction_depends_on_the_reynolds_number():
    assert format_layout({"f": "-", "rho": "kg/m3", "v": "m/s", "D": "m", "mu": "Pa s"}) == ("1", ["mu/(rho*v*D)"], "")


def test_a_pendulum_needs_no_mass():
    scale, groups, notes = format_layout({"t": "s", "L": "m", "g": "m/s2", "m": "kg"})
    assert (scale, groups) == ("sqrt(L)/sqrt(g)", [])
    assert notes.startswith("m is left out")


def test_roots_are_avoided_where_a_length_can_repeat():
    assert format_layout({"V": "kN", "A": "mm2", "d": "mm", "f": "MPa"})[:2] == ("d^2*f", ["A/d^2"])


def test_an_input_that_reaches_zero_never_divides():
    assert format_layout(COLUMN, signed=["f_cc", "c"])[:2] == ("f_cj", ["f_cc/f_cj", "c/h"])
    assert format_layout({"delta": "mm", "P": "kN", "k": "kN/mm"}, signed=["P"])[0] == "P/k"


def test_celsius_and_unknown_units_are_left_out_and_named():
    _, groups, notes = format_layout(COLUMN | {"T": "°C", "T_0": "°C", "N": "blows", "x": "", "rho": "%"})
    assert groups == ["f_cj/f_cc", "h/c", "rho"]
    assert all(f"{name} is left out" in notes for name in ("T", "T_0", "N", "x"))


def test_the_users_groups_are_kept():
    assert format_layout(COLUMN, groups=["c/h"]) == (
        "f_cc",
        ["c/h"],
        "f_cj is left out: it is in none of the given groups.",
    )


@pytest.mark.parametrize(
    ("units", "options", "message"),
    [
        ({"v": "m/s", "h": "m"}, {}, "No homogeneous equation exists"),
        ({"y": "", "h": "m"}, {}, "y has no stated unit"),
        ({"T": "°C", "T_0": "°C"}, {}, "Give it in K"),
        ({"k": "-", "h": "m"}, {}, "uses any input"),
        (COLUMN, {"repeating": ["c", "h"]}, "h cannot be a repeating variable: it has the dimensions of c"),
        (COLUMN, {"repeating": ["c"], "signed": ["c"]}, "not positive"),
        (COLUMN, {"repeating": ["d"]}, "not an input"),
        (COLUMN, {"groups": ["c/f_cj"]}, "not dimensionless"),
        (COLUMN, {"groups": ["c/h"], "signed": ["h"]}, "h in a denominator"),
    ],
)
def test_invalid_layout_is_rejected_with_a_reason(units, options, message):
    with pytest.raises(InputError, match=message):
        format_layout(units, **options)
