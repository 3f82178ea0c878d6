import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from eqgen import Equation, InputError
from eqgen.cli import app

pytestmark = pytest.mark.usefixtures("empty_figure_files")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs `eqgen train` on synthetic data with a signed target."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rho, T = rng.uniform(1, 3, 60).round(3), rng.uniform(20, 800, 60).round()
    pd.DataFrame({"ρ [%]": rho, "T [°C]": T, "P [%]": 10 * rho - 0.1 * T}).to_csv("fire.csv", index=False)
    return lambda *arguments: CliRunner(charset="cp1252").invoke(
        app, ["train", "fire.csv", "--target", "P", *arguments], catch_exceptions=False
    )


def test_the_report_has_formulas_rules_tables_and_scores(run, tmp_path):
    options = "--surrogate linear --surrogate hot-anfis-grid --shares 80/20 --compare-inputs T --compare-shares 50/50"
    printed = run(*options.split(), "--subset", "T > 200").stdout
    for part in [
        "P = 10*rho - 0.1*T\n",
        "Worked example",
        "IF rho is low AND T is high THEN",
        "linear, by inputs",
        "random 50/50",
        "Held-out tests where T > 200",
        "the tests have both signs",
    ]:
        assert part in printed
    saved = Equation.load(tmp_path / "reports" / "fire-surrogates" / "linear.equation.json")
    assert saved(rho=2, T=400) == pytest.approx(-20)


def test_the_study_file_repeats_the_run_from_any_directory(run, tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text('model = "linear"\n[split]\nshares = [3, 1]', encoding="utf-8")
    options = [
        "--surrogate",
        "mine.toml",
        "--split",
        "folds",
        "--seed",
        "4",
        "--subset",
        "T > 200",
        "--where",
        "T > 50",
    ]
    first = json.loads(run(*options, "--compare-inputs", "T", "--out", "out", "--json").stdout)
    monkeypatch.chdir("out")
    second = json.loads(CliRunner().invoke(app, ["run", "study.toml", "--json"], catch_exceptions=False).stdout)
    assert first["split"]["method"] == "folds"
    assert second | {"files": []} == first | {"files": []}


def test_stdout_contains_only_json(run):
    result = json.loads(run("--surrogate", "linear", "--json").stdout)
    held_out = result["surrogates"][0]["held_out"]
    assert (held_out["n"], held_out["r2"], held_out["cov"]) == (60, pytest.approx(1), None)
    assert list(result["importance"]["shap"]) == ["T", "rho"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--surrogate", "missing.toml"],
        ["--shares", "70:30"],
        ["--split", "study"],
        ["--split", "folds", "--shares", "70/30"],
        ["--compare-hidden", "1-5"],
        ["--compare-shares", "70,30"],
        ["--subset", "t > 200"],
    ],
    ids=str,
)
def test_invalid_options_write_no_files(run, tmp_path, arguments):
    with pytest.raises(InputError):
        run(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["fire.csv"]
