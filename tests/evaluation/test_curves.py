import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.evaluation.curves import compute_slices
from eqgen.evaluation.dimensionless_groups import compute_groups
from eqgen.expressions import Equation, Variable


def test_slices_follow_definitions_and_units_and_keep_each_error():
    random = np.random.default_rng(0)
    d, a, f_c = random.uniform([0.2, 0.9, 20], [0.4, 2, 60], (30, 3)).T
    errors = random.lognormal(0, 0.1, 30)
    frame = pd.DataFrame({"d [m]": d, "a [m]": a, "f_c [MPa]": f_c, "b_w [mm]": 200, "V [N]": f_c * d / a * errors})
    result = eqgen.check(frame, "V", ["f_c/a_d", "shear-aci318-14"], define=["a_d [-] = a/d"])
    typical, slices = compute_slices(result.evaluation, {m.name: m.equation for m in result.evaluation.models})
    (depth,) = (panel for panel in slices if panel.variable.name == "d")
    expected = 0.17 * typical["f_c"] ** 0.5 * 200 * 1000 * depth.grid
    np.testing.assert_allclose(depth.responses["shear-aci318-14"].predicted, expected)
    np.testing.assert_allclose(depth.responses["f_c/a_d"].predicted, typical["f_c"] * depth.grid / typical["a"])
    np.testing.assert_allclose(depth.adjusted, typical["f_c"] * d / typical["a"] * errors)


def test_groups_are_dimensionless_and_distinct():
    units = {"N": "kN", "D": "mm", "t": "mm", "L": "mm", "f_y": "MPa"}
    equation = Equation.parse("N = (f_y/L)*D*t*exp(-0.01*L/D)", [Variable(*pair) for pair in units.items()])
    columns = dict(
        zip(
            ("D", "t", "L", "f_y"),
            np.random.default_rng(0).uniform([100, 2, 500, 235], [300, 9, 900, 460], (9, 4)).T,
            strict=True,
        )
    )
    groups = compute_groups(equation, columns)
    assert list(groups) == ["L/D", "D/t", "L/t"]
    np.testing.assert_allclose(groups["D/t"], columns["D"] / columns["t"])


def test_sweep_evaluates_compared_equations_at_its_points():
    table = eqgen.sweep("0.1*d", "synthetic-beams", vary="d", compare="shear-aci318-14").table
    slopes = table.iloc[:, -1] / table["d [mm]"]
    assert slopes.to_numpy() == pytest.approx(slopes[0]) and 0.17 * 20**0.5 * 0.15 < slopes[0] < 0.17 * 65**0.5 * 0.4
    with pytest.raises(eqgen.InputError, match="no column for"):
        eqgen.sweep("0.1*d", ranges={"d": (100, 200)}, compare="shear-aci318-14")
