"""The five promises, on whole studies of synthetic beams."""

import json
import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import Equation, RangeWarning
from eqgen.expressions import HeldOut, Number, verify_finite_and_sign, walk
from eqgen.model_selection import compute_scores

pytestmark = pytest.mark.usefixtures("undrawn_figures")

QUICK = {"effort": 0.1, "n_jobs": 1}


def simulate_beams():
    """Twelve studies with offsets of their own. The spans of a and d alone admit ratios that no beam has."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 10)
    d, slenderness, f = rng.uniform([150, 1, 20], [900, 3, 80], (120, 3)).T.round(1)
    V = (
        0.05
        * d
        * np.sqrt(f)
        * (1 + 3 / slenderness)
        * np.exp(rng.normal(0, 0.03, 12)[groups] + rng.normal(0, 0.03, 120))
    )
    beams = {"source": [f"Lab {s}" for s in groups], "d [mm]": d, "a [mm]": (slenderness * d).round(), "f_c [MPa]": f}
    return pd.DataFrame(beams | {"V [kN]": V.round(1)})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    simulate_beams().to_csv(directory / "beams.csv", index=False)
    result = eqgen.fit(directory / "beams.csv", "V", **QUICK)
    result.save(directory / "out")
    return result, directory / "out"


def test_what_is_printed_is_what_was_scored(saved):
    result, directory = saved
    columns, measured = result.tests.input_columns, result.tests.measured
    reparsed = Equation.parse(result.equation.text).evaluate(columns)
    exported = runpy.run_path(directory / "equation.py")["V"](
        **{v.name: columns[v.name] for v in result.equation.inputs}
    )
    for values in (exported, Equation.load(directory / "equation.json").evaluate(columns)):
        np.testing.assert_allclose(values, reparsed, rtol=1e-14)
    np.testing.assert_allclose(pd.read_csv(directory / "predictions.csv")["fitted"], reparsed, rtol=1e-14)
    assert result.fitted.cov == pytest.approx(
        np.std(measured / reparsed, ddof=1) / np.mean(measured / reparsed), rel=1e-12
    )
    constants = [node.value for node in walk(result.equation.expression) if isinstance(node, Number)]
    assert all(float(f"{value:.4g}") == value or (3 * value).is_integer() for value in constants)


def test_held_out_predictions_do_not_depend_on_their_rows_targets(saved):
    result, _ = saved
    beams, changed = simulate_beams(), result.folds == 1
    beams.loc[changed, "V [kN]"] *= np.linspace(2, 4, changed.sum())
    second_result = eqgen.fit(beams, "V", **QUICK)
    before, after = (np.array(item.equation.held_out.predictions) for item in (result, second_result))
    np.testing.assert_array_equal(after[changed], before[changed])
    np.testing.assert_array_equal(second_result.surrogates["ensemble"][changed], result.surrogates["ensemble"][changed])
    assert not np.allclose(after[~changed], before[~changed], rtol=0.02)


@pytest.mark.usefixtures("quick_study")
def test_no_group_or_replicate_spans_two_folds():
    beams = simulate_beams()
    beams.iloc[119, 1:4] = beams.iloc[0, 1:4]
    folds = eqgen.fit(beams, "V", form="k*d*f_c^p*a^q", **QUICK).folds
    assert (pd.Series(folds).groupby(beams["source"]).nunique() == 1).all()
    assert folds[119] == folds[0]
    assert len(set(folds)) == 5


def test_each_size_is_saved_with_its_held_out_predictions(saved):
    result, directory = saved
    loaded = Equation.load(directory / "equation.json")
    assert len(loaded.alternatives) >= 3
    assert loaded.held_out == result.equation.held_out
    assert loaded.held_out.studies == tuple(np.repeat(range(12), 10))
    covs = [
        compute_scores(item.held_out.measured, item.held_out.predictions).cov
        for item in (loaded.alternatives[0], loaded)
    ]
    assert covs[0] > 0.25 > 0.1 > covs[1] > result.fitted.cov
    assert loaded.held_out.find_indices(loaded, result.tests.input_columns, result.tests.measured).tolist() == list(
        range(120)
    )


def test_a_held_out_prediction_that_is_not_a_number_is_counted(saved):
    result, _ = saved
    record = result.equation.held_out
    broken = HeldOut(record.fingerprint, (np.nan, *record.predictions[1:]), record.measured)
    scores = replace(result, equation=replace(result.equation, held_out=broken)).held_out
    assert (scores.n, scores.broken, scores.cov) == (120, 1, None)


def test_an_equation_carries_its_units_and_warns_outside_its_ratios(saved):
    equation = saved[0].equation
    assert {variable.name: variable.unit for variable in (equation.target, *equation.inputs)} == {
        "V": "kN",
        "d": "mm",
        "a": "mm",
        "f_c": "MPa",
    }
    with pytest.warns(RangeWarning, match="a/d|d/a"):
        equation(d=800, a=300, f_c=40)


def test_every_equation_on_the_front_is_positive_over_its_whole_range(saved):
    result, _ = saved
    rng = np.random.default_rng(0)
    points = {
        name: rng.uniform(0.9 * x.min(), 1.1 * x.max(), 100_000) for name, x in result.tests.input_columns.items()
    }
    for equation in result.front:
        values = equation.evaluate(points)[~equation.outside(points)]
        assert verify_finite_and_sign(equation, sign=1, max_evaluations=64)
        assert 0 < values.min() <= values.max() < np.inf


def test_a_rerun_on_more_cores_in_another_process_gives_the_same_files(saved):
    _, directory = saved
    command = [
        sys.executable,
        "-m",
        "eqgen",
        "run",
        directory / "study.toml",
        "--jobs",
        "2",
        "--out",
        directory.with_name("again"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    for name in ("equation.json", "equation.py", "equation.tex", "predictions.csv", "study.toml"):
        assert (directory.with_name("again") / name).read_bytes() == (directory / name).read_bytes()


@pytest.mark.usefixtures("quick_study", "two_folds")
def test_no_row_or_column_is_dropped_silently():
    beams = simulate_beams().assign(**{"b [mm]": 200, "No.": range(1, 121), "shape": ["T"] + ["R"] * 119})
    beams.loc[[4, 7], "f_c [MPa]"] = np.nan
    result = eqgen.fit(beams, "V", **QUICK)
    notes = " ".join(result.notes)
    assert json.loads(json.dumps(result.to_dict()["rows"])) == {"read": 120, "used": 118}
    assert set(range(1, 121)) - set(result.predictions()["row"]) == {5, 8}
    for mention in ("(5, 8)", "b = 200", "No", "shape"):
        assert mention in notes
