import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from eqgen import Equation, InputError
from eqgen.cli import app
from eqgen.workflows.study_file import load_study_file

pytestmark = pytest.mark.usefixtures("empty_figure_files")

CALIBRATE = ["calibrate", "beams.csv", "--target", "V", "--equation", "0.1*d*sqrt(f_c)", "--out", "out"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs a command in a directory with a synthetic beams.csv."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    d, f_c = rng.uniform(100, 900, 60).round(), rng.uniform(20, 80, 60).round(1)
    V = (0.1 * d * np.sqrt(f_c) * rng.lognormal(0, 0.1, 60)).round(1)
    names = ["=1+1", "梁 2", *(f"B{number}" for number in range(3, 61))]
    pd.DataFrame({"beam": names, "d [mm]": d, "f_c [MPa]": f_c, "V [kN]": V}).to_csv("beams.csv", index=False)
    return lambda *arguments: CliRunner(charset="cp1252").invoke(app, list(arguments), catch_exceptions=False)


def test_check_lists_each_prediction_for_few_rows(run):
    Path("example.csv").write_text("f_c [MPa],T [degC],f_cT [MPa]\n31,309,27.1\n", encoding="utf-8")
    printed = run("check", "example.csv", "--target", "f_cT", "--equation", "fire-ali-2025-normal-as-printed").stdout
    assert printed.splitlines()[2].split() == ["2", "27.1", "17.29"]


def test_check_prints_and_saves_the_same_statistics(run):
    arguments = ["check", "beams.csv", "--target", "V", "--equation", "0.7*d", "--equation", "d - 200", "--by", "d"]
    first, second = json.loads(run(*arguments, "--json", "--out", "out").stdout)["equations"]
    ratios = pd.read_csv("out/ratios.csv")["test/predicted by 0.7*d"]
    assert (first["name"], first["n"], first["cov"]) == ("0.7*d", 60, pytest.approx(ratios.std() / ratios.mean()))
    assert second["cov"] is None
    printed = run(*arguments).stdout
    assert f"{first['cov']:.3f}" in printed and "d - 200: Ratios are meaningless" in printed


def test_design_equation_is_exported(run):
    result = json.loads(run(*CALIBRATE, "--scatter", "f_c=0.15,d=0.04", "--json").stdout)
    design = Equation.load("out/design.json")(d=200, f_c=25)
    assert runpy.run_path("out/design.py")["V_d"](d=200, f_c=25) == design
    assert design == pytest.approx(100 * result["r_k"] / result["gamma_M"], abs=0.1)


def test_each_calibrated_equation_has_a_workbook_with_measured_results(run):
    run(*CALIBRATE, "--scatter", "f_c=0.15")
    for name in ("design", "characteristic"):
        run("export", f"out/{name}.json", "--to", "excel", "--data", "beams.csv")
    sheet = pd.read_excel("design.xlsx", "Tests", engine="openpyxl")
    assert sheet["V_d test [kN]"].tolist() == pd.read_csv("beams.csv")["V [kN]"].tolist()


def test_withholding_removes_earlier_design_files(run):
    assert "withheld" not in run(*CALIBRATE, "--scatter", "f_c=0.15").stdout
    assert "is not a partial factor" in run(*CALIBRATE).stdout
    assert not list(Path("out").glob("design.*"))


def test_modified_design_file_is_not_removed(run):
    run(*CALIBRATE, "--scatter", "f_c=0.15")
    Path("out/design.tex").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="has been changed"):
        run(*CALIBRATE)
    assert Path("out/design.tex").read_text(encoding="utf-8") == "mine"


def test_predict_warns_of_one_case_outside_the_range(run):
    printed = run("predict", "punching-aci318-14", "d=0.1 m", "c=500", "f_c=25").stdout
    assert printed.startswith("V = 396 kN\nWARNING: outside 0 <= c/d <= 4.")


def test_predict_preserves_text_and_never_overwrites_its_input(run):
    lines = run("predict", "V = 2*d", "beams.csv").stdout_bytes.decode("utf-8-sig").splitlines()
    assert lines[0] == "beam,d [mm],f_c [MPa],V [kN],V predicted [kN],outside range,flag"
    assert [line.split(",")[0] for line in lines[1:3]] == ["'=1+1", "梁 2"]
    with pytest.raises(InputError, match="is an input of this run"):
        run("predict", "V = 2*d", "beams.csv", "--out", "beams.csv")


def test_references_are_listed_and_shown(run):
    assert "punching-en1992" in run("references").stdout
    assert "12 <= f_c <= 90" in run("references", "punching-en1992").stdout


def test_light_commands_do_not_import_heavy_libraries(run):
    commands = [["references"], ["predict", "2*d", "d=3"], ["check", "beams.csv", "--target=V", "--equation=d"]]
    commands += [["inspect", "beams.csv"], ["export", "2*d", "--to=c"]]
    script = (
        f"import sys; from eqgen.cli import app; [app(command, standalone_mode=False) for command in {commands}];"
        "print({'sklearn', 'numba', 'sympy', 'scipy', 'pandas', 'pint', 'joblib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.DEVNULL).split()[-1] == b"set()"


@pytest.mark.usefixtures("small_forests", "quick_study")
def test_fit_comparison_matches_check_and_is_saved_in_the_study_file(run, monkeypatch):
    Path("ours.toml").write_text('formula = "V = 700*d"\n[symbols]\n"V [kN]" = ""\n"d [m]" = ""\n', encoding="utf-8")
    common = ["beams.csv", "--target", "V", "--json"]
    quick = ["--effort", "0.1", "--max-size", "8", "--jobs", "1", "--out", "out"]
    fit = json.loads(run("fit", *common, *quick, "--compare", "ours.toml").stdout)
    check = json.loads(run("check", *common, "--equation", "out/equation.json", "--equation", "0.7*d").stdout)
    covs = [entry["cov"] for entry in check["equations"]]
    assert [entry["cov"] for entry in fit["comparison"]["equations"]] == pytest.approx(covs)
    assert covs[0] == pytest.approx(fit["held_out"]["cov"])
    monkeypatch.chdir("out")
    assert load_study_file(Path("study.toml")).sources[1].samefile("../ours.toml")


def test_fit_rejects_an_invalid_comparison_before_the_search(run):
    with pytest.raises(InputError, match="no column for c"):
        run("fit", "beams.csv", "--target", "V", "--compare", "punching-aci318-14")
