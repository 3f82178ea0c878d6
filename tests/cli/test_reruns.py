"""A study that is run again after its synthetic data file has changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eqgen import Equation, InputError, fit

pytestmark = pytest.mark.usefixtures("undrawn_figures", "small_forests")

FORM = "k*d^p*sqrt(f)"
EXCLUSION = '\n[[ledger.exclude]]\nrows = [5]\nreason = "Failed in bond"\n'


@pytest.fixture(scope="module")
def saved_study(tmp_path_factory, undrawn_figures, small_forests):
    """Tests that were fitted into the directory D. That in row 5 of the file is weak."""
    random = np.random.default_rng(0)
    d, f = random.uniform([150, 20], [900, 90], (40, 2)).T.round(1)
    shear = (0.5 * d**0.8 * f**0.5 * random.lognormal(0, 0.08, 40)).round(1)
    table = pd.DataFrame({"source": np.repeat(list("ABCDEFGH"), 5), "d [mm]": d, "f [MPa]": f, "V [kN]": shear})
    table.loc[3, "V [kN]"] *= 0.8
    directory = tmp_path_factory.mktemp("study")
    table.to_csv(directory / "beams.csv", index=False)
    fit(directory / "beams.csv", "V", form=FORM, n_jobs=1).save(directory / "D")
    return directory, table


@pytest.fixture
def beams(run_command, saved_study, tmp_path):
    shutil.copytree(saved_study[0], tmp_path, dirs_exist_ok=True)
    return saved_study[1]


def append_exclusion():
    with Path("D/study.toml").open("a", encoding="utf-8") as file:
        file.write(EXCLUSION)


def list_excluded_depths(beams):
    return sorted(set(beams["d [mm]"]) - set(pd.read_csv("D/predictions.csv")["d [mm]"]))


def test_results_of_an_earlier_equation_cannot_be_mistaken_for_current(run_command, beams, capsys):
    calibrate = ["calibrate", "beams.csv", "--target", "V", "--equation", "D/equation.json", "--scatter", "f=0.15"]
    assert run_command(*calibrate, "--out", "D") == run_command(*calibrate, "--out", "elsewhere") == 0
    assert run_command("export", "D/design.json", "--to", "c", "--out", "D") == 0
    design = Path("D/design.json").read_bytes()
    assert Equation.load("elsewhere/design.json").cautions == ()

    beams.assign(**{"V [kN]": beams["V [kN]"] / 2}).to_csv("beams.csv", index=False)
    assert run_command("run", "D/study.toml", "--jobs", "1") == 0
    assert "were moved to" in capsys.readouterr().out
    assert [path.name for path in Path("D").iterdir() if path.match("*design*") or path.match("*calibrate*")] == []
    assert Path("D/superseded-1/design.json").read_bytes() == design
    assert Path("D/superseded-1/design.c").exists()
    with pytest.warns(UserWarning, match="out of date"):
        Equation.load("D/superseded-1/design.json")(d=400, f=40)
    assert run_command("predict", "elsewhere/design.json", "d=400", "f=40", "--json") == 0
    assert any("out of date" in note for note in json.loads(capsys.readouterr().out)["notes"])


def test_an_exclusion_follows_its_test_when_the_file_is_sorted(run_command, beams, capsys):
    append_exclusion()
    assert run_command("run", "D/study.toml", "--jobs", "1") == 0
    beams.sort_values("f [MPa]").to_csv("beams.csv", index=False)
    assert run_command("run", "D/study.toml", "--jobs", "1") == 0
    assert list_excluded_depths(beams) == [beams.loc[3, "d [mm]"]]
    assert "rows 5 have moved" in capsys.readouterr().out


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_row_number_that_could_mean_two_tests_stops_the_run_until_it_is_confirmed(run_command, beams, has_lock):
    append_exclusion()
    beams[::-1].to_csv("beams.csv", index=False)
    if not has_lock:
        Path("D/study.lock").unlink()
    before = Path("D/equation.json").read_bytes()
    assert run_command("run", "D/study.toml", "--jobs", "1") == 2
    assert Path("D/equation.json").read_bytes() == before
    if has_lock:
        assert run_command("run", "D/study.toml", "--jobs", "1", "--current-rows") == 0
        assert list_excluded_depths(beams) == [beams.loc[36, "d [mm]"]]


def test_a_script_whose_ledger_now_means_other_tests_does_not_replace_its_results(tmp_path):
    d = np.linspace(100, 900, 30)
    table = pd.DataFrame({"d": d, "f": np.cos(d) + 2, "V": d * (1.5 + np.sin(d) / 9)})
    options = {"form": "k*d", "n_jobs": 1, "ledger": {"exclude": [{"rows": [5], "reason": "Failed in bond"}]}}
    fit(table, "V", **options).save(tmp_path)
    with pytest.raises(InputError, match="other tests than when the study"):
        fit(table[::-1], "V", **options).save(tmp_path)
