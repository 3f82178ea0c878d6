import json
import statistics

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from typer.testing import CliRunner

import eqgen
from eqgen.cli import app


def test_statistics_agree_with_the_standard_library(beams):
    result = eqgen.describe(beams, "V", where="d > 300")
    rows = beams[beams["d [mm]"] > 300]
    d, V = rows["d [mm]"].tolist(), rows["V [kN]"].tolist()
    mean, deviation = statistics.mean(V), statistics.stdev(V)
    quartiles = statistics.quantiles(V, method="inclusive")
    expected = [len(V), mean, deviation, deviation / mean, min(V), *quartiles, max(V), skew(V, bias=False)]
    assert result.statistics.loc["V"].tolist() == pytest.approx(expected)
    assert result.correlation["d"]["V"] == pytest.approx(statistics.correlation(d, V))
    depths = rows["d [mm]"][rows["source"] == "Lab C"]
    study = json.loads(json.dumps(result.to_dict()))["studies"]["Lab C"]
    assert (study["tests"], study["ranges"]["d"]) == (len(depths), [depths.min(), depths.max()])


def test_without_a_target_a_missing_value_drops_no_row(beams, tmp_path, empty_figure_files):
    beams.loc[:9, "f_c [MPa]"] = np.nan
    beams["e [mm]"], beams["shape"] = np.random.default_rng(0).normal(size=200), ["T", "box", "box", "box"] * 50
    beams.to_csv(tmp_path / "beams.csv", index=False)
    arguments = ["describe", str(tmp_path / "beams.csv"), "--out", str(tmp_path / "out"), "--json"]
    result = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert {name: row["count"] for name, row in result["statistics"].items()} == {
        "d": 200,
        "f_c": 190,
        "V": 200,
        "e": 200,
    }
    assert result["statistics"]["e"]["cov"] is None
    assert result["levels"] == {"shape": {"box": 150, "T": 50}}
    assert pd.read_csv(tmp_path / "out" / "studies.csv")["f_c min"].isna().tolist() == [True] + [False] * 19
