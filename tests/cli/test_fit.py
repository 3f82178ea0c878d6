import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from eqgen import Equation
from eqgen.cli import main

pytestmark = pytest.mark.usefixtures("empty_figure_files", "small_forests", "quick_study")

QUICK = ["--effort", "0.1", "--jobs", "1"]


@pytest.fixture
def eqgen(monkeypatch, capsys, tmp_path):
    """Run the command line in an empty directory, and return its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eqgen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def simulate_beams(count=80, headers=("d [mm]", "f_c [MPa]", "V [kN]")):
    d, f, noise = np.random.default_rng(0).uniform([100, 20, 0.95], [800, 80, 1.05], (count, 3)).T
    return pd.DataFrame(np.column_stack([d, f, 0.04 * d * np.sqrt(f) * noise]).round(2), columns=headers)


def test_fit_prints_the_study_and_writes_its_files(eqgen, tmp_path):
    simulate_beams().to_csv("beams.csv", index=False)
    code, out, progress = eqgen("fit", "beams.csv", "--target", "V", *QUICK)
    assert code == 0
    for part in (
        "f_0 = 50 MPa",
        "sqrt(f_c/f_0)",
        "kN",
        "<= d <=",
        "rises",
        "ensemble",
        "Worst where",
        "Shorter and longer",
        "SHAP",
    ):
        assert part in out
    assert "fold 5 of 5" in progress
    written = {path.name for path in (tmp_path / "reports" / "beams-V").iterdir()}
    assert written >= {"equation.json", "equation.py", "equation.tex", "predictions.csv", "study.toml"}


def test_json_has_the_figures_and_any_column_name_works(eqgen, tmp_path):
    simulate_beams(headers=("lambda", "f'c (Mpa)", "W/B")).to_csv("beams.csv", index=False)
    result = json.loads(eqgen("fit", "beams.csv", "--target", "W/B", "--json", "--out", "out", *QUICK)[1])
    assert result["equation"]["text"] == "W_B = 0.04*sqrt(fc)*lambda_"
    assert result["rows"] == {"read": 80, "used": 80}
    assert result["held_out"]["cov"] == pytest.approx(0.1 / 12**0.5, rel=0.2)
    assert all(set(result["importance"][measure]) == {"lambda_", "fc"} for measure in ("gini", "shap", "permutation"))


@pytest.mark.usefixtures("two_folds", "undrawn_figures")
def test_a_defined_column_becomes_a_term_of_the_original_inputs(eqgen):
    simulate_beams().to_csv("beams.csv", index=False)
    eqgen("fit", "beams.csv", "--target", "V", "--define", "r = d*sqrt(f_c)", "--inputs", "r", "--out", "out", *QUICK)
    assert Equation.load("out/equation.json")(d=400, f_c=25) == pytest.approx(80, rel=0.01)


def test_a_form_gets_intervals_and_may_use_a_column_that_never_changes(eqgen):
    simulate_beams().assign(**{"b [mm]": 200}).to_csv("beams.csv", index=False)
    result = json.loads(eqgen("fit", "beams.csv", "--target", "V", "--form", "k*f_c^a*b*d", "--json", *QUICK)[1])
    assert result["equation"]["text"] == "V = 0.0002*f_c^0.5*b*d"
    low, high = next(constant["interval"] for constant in result["equation"]["constants"] if constant["name"] == "a")
    assert 0.45 < low < 0.5 < high < 0.55


@pytest.mark.usefixtures("two_folds", "undrawn_figures")
def test_a_start_gets_the_smallest_change_that_improves_it(eqgen):
    simulate_beams().to_csv("beams.csv", index=False)
    result = json.loads(eqgen("fit", "beams.csv", "--target", "V", "--start", "0.08*d", "--json", *QUICK)[1])
    assert result["equation"]["text"] == f"f_0 = 50\nV_0 = 0.08*d\nV = {0.5 * 50**0.5:.3g}*V_0*sqrt(f_c/f_0)"


@pytest.mark.usefixtures("two_folds", "undrawn_figures")
def test_a_teacher_and_constraints_are_reported_and_repeated(eqgen):
    simulate_beams().to_csv("beams.csv", index=False)
    steering = ["--teacher", "log-anfis", "--increasing", "d", "--at-most", "200"]
    first = json.loads(eqgen("fit", "beams.csv", "--target", "V", *steering, "--json", "--out", "out", *QUICK)[1])
    assert first["equation"]["constraints"] == [
        {"constraint": "increasing in d", "proved": True},
        {"constraint": "at most 200", "proved": True},
    ]
    assert first["equation"]["source"] == "teacher"
    assert first["fidelity"]["n"] > 10 * first["held_out"]["n"]
    assert json.loads(eqgen("run", "out/study.toml", "--json", "--jobs", "1")[1])["equation"] == first["equation"]


def with_text(beams):
    beams = beams.astype(object)
    beams.iloc[6, 1] = "35-40"
    return beams


@pytest.mark.parametrize(
    ("beams", "target", "cause"),
    [
        (simulate_beams(), "V_u", 'no column "V_u"'),
        (simulate_beams().assign(**{"V [kN]": 5}), "V", "is 5 in every test"),
        (simulate_beams(6), "V", "too few rows"),
        (with_text(simulate_beams()), "V", '"35-40"'),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_writes_nothing(eqgen, tmp_path, beams, target, cause):
    beams.to_csv("beams.csv", index=False)
    code, out, message = eqgen("fit", "beams.csv", "--target", target)
    assert (code, out) == (2, "")
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["beams.csv"]


def test_help_imports_nothing_heavy():
    program = (
        "import sys, eqgen.cli; print({'numpy', 'pandas', 'sklearn', 'numba', 'sympy', 'pint'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "set()"
