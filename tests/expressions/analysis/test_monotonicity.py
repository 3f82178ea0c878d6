import numpy as np
import pytest

from eqgen.expressions import Equation, compute_directions

GENERATOR = np.random.default_rng(0)
COLUMNS = {"x": GENERATOR.uniform(1, 9, 200), "z": GENERATOR.uniform(1, 9, 200), "kind": np.array(["a", "b"] * 100)}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x^0.3/z", "rises"),
        ("z/min(x, 4)", "falls"),
        ("z*x*exp(-x/3)", "rises then falls, turning near 3"),
        ("z + (x - 5)^2", "falls then rises, turning near 5"),
        ("x*(z - 5)", "goes both ways"),
        ("sin(3*x)", "goes both ways"),
        ('x*lookup(kind, "a": 1, "b": -1)', "goes both ways"),
        ("x*z/x", "does not change"),
    ],
)
def test_trends_match_the_derivative(formula, expected):
    directions = compute_directions(Equation.parse(formula).with_validity(COLUMNS), COLUMNS)
    assert {direction.name: direction.description for direction in directions}["x"] == expected


def test_extremum_outside_the_range_is_ignored():
    columns = {"d": COLUMNS["x"], "a": COLUMNS["x"] * GENERATOR.uniform(1, 2, 200)}
    equation = Equation.parse("(a/d - 3)^2").with_validity(columns)
    assert [direction.trend for direction in compute_directions(equation, columns)] == ["falls", "rises"]
