"""`eqgen ledger`, `--ledger` and the overrides of `eqgen run`, on a synthetic table."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import eqgen
from eqgen.cli import app

pytestmark = pytest.mark.usefixtures("undrawn_figures", "small_forests")

STUDY, FORMULA = "D/study.toml", "V = 0.5*d^0.8*sqrt(f)"
CHECK = ("check", "beams.csv", "--target", "V", "--equation", FORMULA, "--json")


@pytest.fixture(scope="module")
def saved_study(tmp_path_factory, undrawn_figures, small_forests):
    """Eight studies of five tests, in rows 2 to 41. Row 5 is weak, and row 42 repeats row 3."""
    directory, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    d, f, age = rng.uniform([150, 20, 7], [900, 90, 90], (40, 3)).T.round(1)
    shear = (0.5 * d**0.8 * f**0.5 * rng.lognormal(0, 0.08, 40) * np.where(np.arange(40) == 3, 0.3, 1)).round(1)
    table = pd.DataFrame({"source": np.repeat(list("ABCDEFGH"), 5), "d": d, "f": f, "age": age, "V": shear})
    pd.concat([table, table[1:2].assign(source="H")]).to_csv(directory / "beams.csv", index=False)
    eqgen.fit(directory / "beams.csv", "V", form="k*d^p*sqrt(f)", n_jobs=1).save(directory / "D")
    return directory


@pytest.fixture
def beams(saved_study, tmp_path):
    shutil.copytree(saved_study, tmp_path, dirs_exist_ok=True)
    return pd.read_csv(tmp_path / "beams.csv").rename(index=lambda index: index + 2)


@pytest.fixture
def run_json(run_command, capsys):
    def run(*arguments):
        capsys.readouterr()
        assert run_command(*arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_each_kind_of_exclusion_reaches_the_fit_and_its_equation_file(run_json, beams):
    additions = "--exclude", "5,7-8", "--exclude-study", "C", "--exclude-where", "d > 850", "--exclude-repeats"
    entries = run_json("ledger", STUDY, *additions, "--reason", "Doubtful")["entries"]
    expected = [[5, 7, 8], [12, 13, 14, 15, 16], beams.index[beams["d"] > 850].tolist(), [42]]
    assert [entry["rows"] for entry in entries] == expected
    run_json("run", STUDY, "--jobs", "1")
    retained = sorted(set(beams.index).difference(*expected))
    assert pd.read_csv("D/predictions.csv")["row"].tolist() == retained
    assert eqgen.check("beams.csv", "V", "D/equation.json").predictions()["row"].tolist() == retained


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_and_removing_keep_every_comment(run_json, beams, newline):
    entries = (
        '\n# First\n[[ledger.exclude]]\nrows = [\n  5,\n]\nreason = "a"\n\n# Second\n[[ledger.alias]]\nstudy = "A"\n'
    )
    entries += 'same_as = "B"  # Third\nreason = "b"\n\n# Fourth\n[[ledger.exclude]]\nstudy = "C"\nreason = "c"\n# Last'
    original = "\ufeff" + Path(STUDY).read_text(encoding="utf-8") + entries
    Path(STUDY).write_text(original, encoding="utf-8", newline=newline)
    run_json("ledger", STUDY, "--exclude", "9", "--reason", 'd "quoted"\n[[ledger.exclude]]')
    assert Path(STUDY).read_text(encoding="utf-8").startswith(original)
    remaining = run_json("ledger", STUDY, "--remove", "1", "--remove", "3")["entries"]
    assert [entry["reason"] for entry in remaining] == ["c", "b"]
    lines = Path(STUDY).read_bytes().decode().split(newline)
    assert [line for line in lines if "#" in line] == [line for line in original.split("\n") if "#" in line]


def test_correction_records_the_old_values_and_evaluates_a_formula(run_json, beams):
    entries = run_json("ledger", STUDY, "--correct", "4-5: f=f/2", "--correct", "4: f=30", "--reason", "Slip")[
        "entries"
    ]
    first, second = beams.loc[4:5, "f"]
    assert [(e["rows"], e["old"], e["new"]) for e in entries] == [
        ([4], first, first / 2), ([5], second, second / 2), ([4], first / 2, 30),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--exclude", "5"], "needs a reason"),
        (["--exclude", "99", "--reason", "x"], "row 99, which holds no test"),
        (["--exclude", "five", "--reason", "x"], "Give row numbers"),
        (["--exclude-study", "Z", "--reason", "x"], 'labelled "Z"'),
        (["--exclude-where", "depth > 1", "--reason", "x"], "depth"),
        (["--exclude-where", "d > 0", "--reason", "x"], "excludes every row"),
        (["--correct", "5 f=3", "--reason", "x"], "needs rows"),
        (["--correct", "5: f=nan", "--reason", "x"], "no finite value"),
        (["--remove", "1"], "has no entry 1"),
    ],
)
def test_invalid_edit_is_refused_and_writes_nothing(run_command, beams, capsys, arguments, message):
    before = [Path("D", name).read_bytes() for name in ("study.toml", "study.lock")]
    assert run_command("ledger", STUDY, *arguments) == 2
    assert message in capsys.readouterr().err
    assert [Path("D", name).read_bytes() for name in ("study.toml", "study.lock")] == before


def test_entry_that_no_longer_fits_the_data_can_be_found_and_removed(run_command, run_json, beams, capsys):
    run_json("ledger", STUDY, "--exclude-study", "C", "--reason", "Another rig")
    beams[beams["source"] != "C"].to_csv("beams.csv", index=False)
    assert run_command("ledger", STUDY) == 2
    assert "1  exclude: Another rig" in capsys.readouterr().err
    assert run_json("ledger", STUDY, "--remove", "1")["entries"] == []


def test_confirmed_rows_are_locked_for_other_commands(run_command, run_json, beams):
    run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond")
    beams.drop(5).to_csv("beams.csv", index=False)
    assert run_command(*CHECK, "--ledger", STUDY) == 2
    run_json("ledger", STUDY, "--current-rows")
    assert run_command(*CHECK, "--ledger", STUDY) == 0


def test_inline_ledger_is_not_damaged(run_command, beams):
    text = Path(STUDY).read_text(encoding="utf-8") + '[ledger]\nexclude = [{rows = [5], reason = "a"}]\n'
    Path(STUDY).write_text(text, encoding="utf-8")
    assert run_command("ledger", STUDY, "--exclude", "6", "--reason", "b") == 2
    assert run_command("ledger", STUDY, "--remove", "1") == 2
    assert Path(STUDY).read_text(encoding="utf-8") == text


def test_new_fit_does_not_overwrite_an_edited_ledger(run_command, run_json, beams):
    run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond")
    assert run_command("fit", "beams.csv", "--target", "V", "--out", "D", "--form", "k*d", "--jobs", "1") == 2
    assert len(run_json("ledger", STUDY)["entries"]) == 1


def test_lent_ledger_follows_its_test_and_gives_figures_before_and_after(run_command, run_json, beams):
    run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond")
    beams[::-1].to_csv("beams.csv", index=False)
    ratios = beams["V"] / (0.5 * beams["d"] ** 0.8 * beams["f"] ** 0.5)
    before, after = (f"COV {x.std() / x.mean():.3f} on {len(x)} tests" for x in (ratios, ratios.drop(5)))
    for command in ("check", "calibrate"):
        notes = run_json(command, "beams.csv", "--target", "V", "--equation", FORMULA, "--ledger", STUDY)["notes"]
        assert "The ledger excluded row 39: Bond" in notes
        assert any(before in note and after in note for note in notes)
    Path("D/study.lock").unlink()
    assert run_command(*CHECK, "--ledger", STUDY) == 2


def test_removing_one_of_two_identical_entries_keeps_the_test_of_the_other(run_json, beams):
    run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond")
    beams[::-1].to_csv("beams.csv", index=False)
    entries = run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond", "--current-rows")["entries"]
    assert [entry["rows"] for entry in entries] == [[39], [5]]
    assert [entry["rows"] for entry in run_json("ledger", STUDY, "--remove", "1")["entries"]] == [[5]]


def test_train_saves_a_ledger_from_a_file_of_its_own(run_json, beams):
    Path("ledger.toml").write_text('[[ledger.exclude]]\nrows = [5]\nreason = "Bond"\n', encoding="utf-8")
    options = "--surrogate", "linear", "--jobs", "1", "--ledger", "ledger.toml", "--out", "T"
    result = run_json("train", "beams.csv", "--target", "V", *options)
    assert any("before the ledger" in note and "41 tests" in note for note in result["notes"])
    run_json("ledger", "T/study.toml", "--exclude-study", "H", "--reason", "Another rig")
    beams[::-1].to_csv("beams.csv", index=False)
    run_json("run", "T/study.toml", "--jobs", "1")
    assert set(pd.read_csv("T/predictions.csv")["d"]) == set(beams["d"][beams["source"] != "H"].drop(5))


def test_overrides_make_a_variant_with_the_ledger_and_leave_the_study_alone(run_command, run_json, beams):
    run_json("ledger", STUDY, "--exclude", "5", "--reason", "Bond")
    before = [Path("D", name).read_bytes() for name in ("study.toml", "equation.json")]
    result = run_json("run", STUDY, "--form", "k*d", "--where", "f > 30", "--seed", "3", "--jobs", "1")
    assert result["rows"]["used"] == (beams["f"].drop(5) > 30).sum()
    saved = tomllib.loads(Path("D/variant-1/study.toml").read_text(encoding="utf-8"))
    assert (saved["steering"], saved["search"]["seed"]) == ({"form": "k*d"}, 3)
    assert saved["ledger"] == {"exclude": [{"rows": [5], "reason": "Bond"}]}
    assert run_command("run", STUDY, "--seed", "3", "--out", "D") == 2
    assert [Path("D", name).read_bytes() for name in ("study.toml", "equation.json")] == before


def test_run_takes_every_option_of_fit():
    fit, run = ({flag for p in get_command(app).commands[name].params for flag in p.opts} for name in ("fit", "run"))
    assert {flag for flag in fit - run if flag.startswith("--")} == set()


@pytest.mark.parametrize("command", [("sweep", FORMULA), ("describe",)])
def test_ledger_applies_without_a_target(command, run_command, run_json, beams):
    assert run_command("ledger", STUDY, "--exclude-repeats", "--exclude-where", "d > 500", "--reason", "Deep") == 0
    result = run_json(*command, "beams.csv", "--ledger", STUDY)
    assert any("Deep" in note for note in result["notes"]), result["notes"]
    assert "ranges" not in result or result["ranges"]["d"][1] <= 500
