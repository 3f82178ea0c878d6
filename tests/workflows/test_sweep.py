"""Parametric sweeps, on synthetic data."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import eqgen
from eqgen import InputError
from eqgen.expressions import Equation
from eqgen.surrogates import ANFIS


@pytest.fixture(scope="module")
def tubes():
    rng = np.random.default_rng(0)
    diameter = np.exp(rng.uniform(np.log(30), np.log(1000), 300))
    wall = diameter / rng.uniform(15, 60, 300)
    return pd.DataFrame({"D [mm]": diameter, "t [mm]": wall, "N [kN]": 2 * diameter + 30 * wall})


@pytest.fixture(scope="module")
def linear(tubes):
    X = tubes[["D [mm]", "t [mm]"]]
    return LinearRegression().fit(X, tubes["N [kN]"]), X


def test_one_at_a_time_sweep_reproduces_the_papers_example():
    ranges = {"c": 300, "h": (150, 450), "f_cc": (45, 75), "f_cj": 30}
    table = eqgen.sweep("column-power-law", ranges=ranges, points=3).table
    assert table["varied"].tolist() == ["f_cc"] * 3 + ["h"] * 3
    assert table["h [mm]"].tolist() == [300, 300, 300, 150, 300, 450]
    assert table["f_ce [MPa]"][3] == pytest.approx(41.4267, abs=1e-4)


def test_a_published_network_is_swept_by_name_and_an_untrained_one_is_refused():
    table = eqgen.sweep("fire-normal-strength", ranges={"f_c": 31, "T": (309, 800)}, points=2).table
    assert table["f_cT [MPa]"][0] == pytest.approx(27.1, abs=0.15)  # The paper's example.
    with pytest.raises(InputError, match="must be trained"):
        eqgen.sweep("forest")


def test_result_has_json_repr_html_and_files(linear, tmp_path):
    result = eqgen.sweep(*linear, points=5, keep_far=True)
    summary = json.loads(json.dumps(result.to_dict()))
    assert summary["specimens"] == 10
    assert [message["code"] for message in summary["messages"]] == ["sweeps.similar_hint", "sweeps.far_flagged"]
    assert repr(result) == "<SweepResult: y at 10 points (one-at-a-time)>"
    assert "10 specimens" in result._repr_html_()
    assert len(result.figure().axes) == 2
    assert tmp_path / "sweep.csv" in result.save(tmp_path)


def test_a_grid_has_every_combination():
    table = eqgen.sweep("y = a*b", method="grid", ranges={"a": (1, 3), "b": "10:30"}, points=3).table
    assert table["y"].tolist() == [10, 20, 30, 20, 40, 60, 30, 60, 90]


def test_a_sobol_sample_has_one_point_in_each_cell_and_repeats_with_its_seed():
    first, again, other = (
        eqgen.sweep("y = a + b", method="sobol", ranges={"a": (0, 8), "b": (0, 8)}, points=64, seed=seed).table
        for seed in (1, 1, 2)
    )
    assert len(np.unique(first[["a", "b"]].astype(int), axis=0)) == 64
    assert first.equals(again) and not first.equals(other)


def test_no_wall_is_thicker_than_its_tube_unless_it_is_flagged(linear):
    result = eqgen.sweep(*linear, method="sobol", points=500)
    assert len(result.table) == 500
    assert (result.table["D [mm]"] / result.table["t [mm]"]).between(8, 110).all()
    assert "far from every real test. They are left out" in result.notes[-1]
    np.testing.assert_allclose(result.table["y"], 2 * result.table["D [mm]"] + 30 * result.table["t [mm]"])
    flagged = eqgen.sweep(*linear, method="grid", keep_far=True).table
    solid = flagged["t [mm]"] > flagged["D [mm]"] / 2
    assert solid.any() and not flagged["near"][solid].any()


def test_a_defined_column_is_recomputed(tubes):
    dataset = eqgen.read_table(tubes).tests("N", inputs=["D", "r"], define=["r = D/t"])
    model = LinearRegression().fit(dataset.X, 5 * dataset.input_columns["r"])
    table = eqgen.sweep(model, dataset).table
    assert set(table["varied"]) == {"D", "t"}
    np.testing.assert_allclose(table["N [kN]"], 5 * table["D [mm]"] / table["t [mm]"])


def test_a_ratio_is_varied_or_held_through_its_numerator(linear, tubes):
    result = eqgen.sweep(*linear, vary="D/t", keep_far=True)
    table, ratios = result.table, tubes["D [mm]"] / tubes["t [mm]"]
    assert table["t [mm]"].nunique() == 1 and result.figure().axes[0].get_xlabel() == "D/t"
    np.testing.assert_allclose(table["D [mm]"] / table["t [mm]"], np.linspace(ratios.min(), ratios.max(), 41))
    table = eqgen.sweep("y = a + d", ranges={"a/d": 2.5, "d": (100, 300)}, points=3).table
    assert table["y"].tolist() == [350, 700, 1050]


def test_a_size_varies_with_a_similar_shape_where_few_specimens_would_remain():
    rng = np.random.default_rng(0)
    d, shape = np.geomspace(50, 2000, 200), rng.uniform(1, 1.2, (4, 200))
    columns = {"d [mm]": d, "h [m]": d * shape[0] / 900, "A [mm^2]": d**2 * shape[1], "P [kN]": d**2 * shape[2]}
    frame = pd.DataFrame(columns | {"f [MPa]": 30 * shape[3]})
    alone, similar = (eqgen.sweep("y = d*h*A*P*f", frame, vary="d", similar=choice) for choice in (False, None))
    assert len(alone.table) < 5 and "similar=True" in alone.notes[-2]
    assert len(similar.table) >= 39 and "similar=False" in similar.notes[0]
    exponents = np.polyfit(np.log(similar.table["d [mm]"]), np.log(similar.table[list(frame)]), 1)[0]
    np.testing.assert_allclose(exponents, [1, 1, 2, 2, 0], atol=1e-9)


def test_a_bounded_ratio_keeps_specimens_out_even_without_the_tests():
    equation = Equation.parse("y = a/d").with_validity({"a": np.array([1.0, 30]), "d": np.array([1.0, 10])})
    assert eqgen.sweep(equation, method="grid").table["y"].between(1, 3).all()


def test_the_tests_are_converted_to_the_equations_units(tubes):
    equation = Equation.parse("y = D", [eqgen.read_table(tubes).get_column("D").variable]).in_units({"mm": "m"})
    assert eqgen.sweep(equation, tubes).table["D [m]"].max() == pytest.approx(tubes["D [mm]"].max() / 1000)


def test_a_category_is_held_at_the_chosen_level():
    formula = 'y = lookup(cooling, "air": 1, "water": 2)*x'
    assert eqgen.sweep(formula, ranges={"x": (1, 2), "cooling": "water"}, points=2).table["y"].tolist() == [2, 4]


def test_a_saved_model_sweeps_as_the_fitted_one(tubes, linear, tmp_path):
    model = ANFIS().fit(linear[1], tubes["N [kN]"])
    model.save(tmp_path / "model.json")
    ranges = {"D": (200, 400), "t": (5, 10)}
    fitted, saved = (eqgen.sweep(source, ranges=ranges).table["N [kN]"] for source in (model, tmp_path / "model.json"))
    np.testing.assert_allclose(saved, fitted, atol=1e-3 * np.ptp(tubes["N [kN]"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"x": (1, 2)}}, "x is not an input"),
        ({"ranges": {"D": (2, 1)}}, "no range for D"),
        ({"ranges": {"D": "wide"}}, "no range for D"),
        ({"ranges": {"D": (30, 40), "t": (40, 50)}}, "All 82 specimens are far"),
        ({"ranges": {"D": 100}, "vary": "D"}, "D cannot vary"),
        ({"vary": "D/x"}, "x in D/x"),
        ({"vary": "D,t,D/t"}, "no input is left"),
        ({"vary": "D/t,t/D"}, "depend on each other"),
        ({"method": "random"}, "not a kind of sweep"),
        ({"method": "grid", "points": 5000}, "limit"),
        ({"points": 1}, "whole number"),
    ],
)
def test_invalid_options_are_rejected_with_a_reason(linear, options, message):
    with pytest.raises(InputError, match=message):
        eqgen.sweep(*linear, **options)
