"""End-to-end fits of edge-case tables. All are synthetic, except the unedited public files."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import Equation, EquationRegressor
from eqgen.cli import main
from eqgen.expressions import verify_finite_and_sign

pytestmark = pytest.mark.usefixtures("empty_figure_files", "small_forests", "quick_study")


@pytest.fixture
def run_fit(monkeypatch, capsys, tmp_path):
    """Return a function that runs a low-effort `eqgen fit`, and returns its JSON or its error message."""
    monkeypatch.chdir(tmp_path)

    def run(data, target="V", effort=0.1):
        if isinstance(data, pd.DataFrame):
            data.to_csv("tests.csv", index=False)
            data = "tests.csv"
        options = ["--target", target, "--effort", str(effort), "--jobs", "1", "--json", "--out", "out"]
        monkeypatch.setattr(sys, "argv", ["eqgen", "fit", str(data), *options])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, message = capsys.readouterr()
        assert exit_info.value.code in (0, 2)
        return message if exit_info.value.code else json.loads(stdout)

    return run


def create_beams(row_count=40):
    d, f, noise = np.random.default_rng(0).uniform([100, 20, 0.98], [800, 80, 1.02], (row_count, 3)).T
    return pd.DataFrame({"d [mm]": d, "f [MPa]": f, "V [kN]": 0.04 * d * np.sqrt(f) * noise}).round(2)


def append_columns(frame, others):
    return pd.concat([frame, pd.DataFrame(others)], axis="columns")


def create_wide_range_frame():
    x, z = 10 ** np.random.default_rng(0).uniform(-9, 9, (2, 40))
    return pd.DataFrame({"x": x, "z": z, "V": 3 * x * np.sqrt(z)})


TABLES = {
    "tiny": create_beams(10),
    "wide": append_columns(
        create_beams(), {f"x{i}": x for i, x in enumerate(np.random.default_rng(1).uniform(1, 9, (58, 40)))}
    ),
    "collinear": append_columns(
        create_beams(), {"h [mm]": 1.1 * create_beams()["d [mm]"], "g [mm]": create_beams()["d [mm]"] + 50}
    ),
    "duplicated column": append_columns(create_beams(), create_beams()[["d [mm]"]]),
    "constant column": append_columns(create_beams(), {"b [mm]": [200] * 40}),
    "two studies": append_columns(create_beams(), {"source": ["First 1999"] * 20 + ["Second 2001"] * 20}),
    "replicates": pd.concat([create_beams(8)] * 5),
    "1e-9 to 1e9": create_wide_range_frame(),
}


@pytest.mark.parametrize("name", TABLES)
def test_edge_case_table_gives_an_accurate_finite_positive_equation(name, request):
    if name == "wide":
        request.getfixturevalue("two_folds")
    result = eqgen.fit(TABLES[name], "V", effort=0.1, n_jobs=1)
    assert result.held_out.cov < 0.1
    assert verify_finite_and_sign(result.equation, sign=1)


def test_an_equation_that_fails_on_held_out_tests_comes_with_a_warning():
    result = eqgen.fit(create_beams(), "V", form="k/d", n_jobs=1)
    assert any(note.startswith("Do not rely on this equation") for note in result.notes)


def test_table_with_only_constant_inputs_is_rejected(run_fit):
    assert "no column of numbers varies" in run_fit(create_beams().assign(**{"d [mm]": 300, "f [MPa]": 30}))


@pytest.mark.parametrize(
    ("name", "target", "row_count"),
    [
        ("frp_beam_shear.xls", "Vexp", 728),
        ("concrete.xls", "CCS", 1030),
        ("deep_beams.xlsx", "V", 840),
        ("Cc compression index.xlsx", "Cc", 1243),
        ("frp_bond.csv", "x8", 855),
        ("wave_overtopping_first_400.csv", "q", 400),
        ("yacht_hydrodynamics.data", "x7", 308),
    ],
)
@pytest.mark.usefixtures("two_folds")
def test_unedited_file_is_fitted_with_only_a_target(run_fit, reference_data, name, target, row_count):
    result = run_fit(reference_data / "as_found" / name, target, effort=0.03)
    assert result["rows"]["read"] == row_count
    assert Equation.load("out/equation.json").inputs


@pytest.mark.parametrize("signed", [False, True])
def test_noise_gives_a_constant_equation_and_a_note(signed):
    random = np.random.default_rng(0)
    X, noise = random.uniform(1, 10, (30, 4)), random.normal(0, 0.3, 30)
    y = noise if signed else np.exp(noise)
    assert not EquationRegressor().fit(X, y).equation_.inputs
    result = eqgen.fit(pd.DataFrame(X, columns=[*"abcd"]).assign(V=y), "V", effort=0.1, n_jobs=1)
    assert any(note.startswith("Nothing was found") for note in result.notes)


@pytest.mark.usefixtures("two_folds", "undrawn_figures")
def test_equation_is_independent_of_the_file_format(run_fit, tmp_path):
    frame = create_beams(15)
    expected = run_fit(frame)["equation"]["text"]
    rows = frame.to_csv(sep=";", decimal=",", index=False, header=False)
    (tmp_path / "german.csv").write_text(f"Prüfungen\n\nd;f;V\nmm;Mpa;KN\n{rows}Mean;50;120\n", encoding="cp1252")
    frame.to_excel("tests.xlsx", index=False, startrow=2, startcol=1, engine="xlsxwriter")
    assert [run_fit(name)["equation"]["text"] for name in ("german.csv", "tests.xlsx")] == [expected] * 2
    assert "--decimal" in run_fit(frame.astype(int).assign(**{"d [mm]": [f"1,{200 + 7 * i}" for i in range(15)]}))
