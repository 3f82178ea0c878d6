"""Synthetic specimens of f_ce = 0.74 (c/h)^0.27 (f_cc/f_cj)^0.63 f_cj, over the ranges of its paper's Table 3."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import eqgen
from eqgen import Equation, InputError
from eqgen.cli import app
from eqgen.core.cancellation import CancellationToken, CancelledError
from eqgen.expressions import to_text


def generate_columns(count, seed=0):
    f_cc, f_cj, c, h = np.random.default_rng(seed).uniform([36, 24, 200, 50], [75, 30, 500, 750], (count, 4)).T
    f_ce = 0.74 * (c / h) ** 0.27 * (f_cc / f_cj) ** 0.63 * f_cj
    return pd.DataFrame({"f_cc [MPa]": f_cc, "f_cj [MPa]": f_cj, "c [mm]": c, "h [mm]": h, "f_ce [MPa]": f_ce})


def get_exponents(result):
    return {to_text(line.group): line.exponent for line in result.laws.lines}


def test_the_papers_anfis_and_procedure_recover_its_exponents():
    """As in the paper, the ANFIS takes the two strengths and the aspect ratio."""
    result = eqgen.trends(
        generate_columns(300),
        "f_ce",
        "column-anfis",
        define=["r [-] = h/c"],
        inputs="f_cc,f_cj,r",
        repeating="f_cj",
        pi_groups=["1/r", "f_cc/f_cj"],
    )
    assert get_exponents(result) == pytest.approx({"1/r": 0.27, "f_cc/f_cj": 0.63}, abs=0.02)
    assert result.equation(c=300, h=150, f_cc=60, f_cj=29) == pytest.approx(41.4267 * (29 / 30) ** 0.37, rel=0.02)


def test_default_procedure_finds_the_groups_and_inverts_them():
    result = eqgen.trends(generate_columns(300), "f_ce", repeating="f_cj")
    assert get_exponents(result) == pytest.approx({"c/h": 0.27, "f_cc/f_cj": 0.63}, abs=0.02)
    assert result.joint.text == "f_ce = 0.74*(c/h)^0.27*(f_cc/f_cj)^0.63*f_cj"
    assert result.fidelity["successive"].cov < 0.01 and result.accuracy["successive"].cov < 0.01


def test_correlated_groups_bias_the_successive_lines_and_not_the_joint_fit():
    a, noise = np.random.default_rng(0).normal(size=(2, 300))
    a, b = np.exp(0.3 * a), np.exp(0.3 * a + 0.1 * noise)
    result = eqgen.trends(
        pd.DataFrame({"a [-]": a, "b [-]": b, "y [-]": 2 * a**0.5 * b**0.3}), "y", pi_groups=["a", "b"]
    )
    assert get_exponents(result)["a"] == pytest.approx(0.5 + 0.3, abs=0.05)
    doubled = result.joint.evaluate({"a": np.array([1, 2, 1]), "b": np.array([1, 1, 2])})
    assert np.log2(doubled) == pytest.approx([1, 1.5, 1.3], abs=0.02)


def test_held_out_group_does_not_affect_its_predictions():
    table = generate_columns(100).assign(source=np.repeat(list("ABCDE"), 20))
    altered = table.assign(**{"f_ce [MPa]": table["f_ce [MPa]"] * np.where(table["source"] == "A", 3, 1)})
    before, after = (eqgen.trends(frame, "f_ce", group="source").held_out for frame in (table, altered))
    for name in before:
        assert (before[name][:20] == after[name][:20]).all() and (before[name][20:] != after[name][20:]).all()


def test_the_range_of_validity_is_what_was_both_tested_and_swept():
    table = generate_columns(100)
    result = eqgen.trends(table, "f_ce", ranges={"h": (200, 900)})
    bound = next(bound for bound in result.equation.validity if to_text(bound.expression) == "h")
    assert (bound.low, bound.high) == (200, np.ceil(table["h [mm]"].max()))


def test_result_has_repr_html_and_files(tmp_path):
    result = eqgen.trends(generate_columns(50), "f_ce", "log-network")
    assert repr(result) == f"<TrendResult: {result.equation.text}>"
    assert "Fidelity" in result._repr_html_()
    assert tmp_path / "joint.json" in result.save(tmp_path)


def test_cancellation_stops_the_folds():
    token, stages = CancellationToken(), []

    def cancel_at_first_fold(event):
        stages.append(event.stage)
        if event.stage == "repeat":
            token.cancel()

    with pytest.raises(CancelledError):
        eqgen.trends(generate_columns(50), "f_ce", progress=cancel_at_first_fold, cancellation=token)
    assert stages == ["train_and_sweep", "repeat"]


def test_a_signed_target_is_refused():
    with pytest.raises(InputError, match="positive target"):
        eqgen.trends(generate_columns(30).assign(**{"f_ce [MPa]": np.arange(30.0) - 5}), "f_ce")


def test_the_commands_chain_from_tests_to_a_sweep_in_other_units(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    generate_columns(75).to_csv(data := tmp_path / "columns.csv", index=False)
    printed = run("trends", data, "--target", "f_ce", "--repeating", "f_cj", "--out", tmp_path)
    equation = Equation.load(tmp_path / "equation.json")
    assert equation.text in printed and (tmp_path / "trend-lines.pdf").read_bytes().startswith(b"%PDF")
    assert run("run", tmp_path / "study.toml").split("Written")[0] == printed.split("Written")[0]
    with pytest.raises(InputError, match="holds a study by eqgen trends"):
        run("fit", data, "--target", "f_ce", "--out", tmp_path)
    run("convert", tmp_path / "equation.json", "--unit", "MPa=psi", "--out", tmp_path / "psi.json")
    summary = run("sweep", tmp_path / "psi.json", data, "--vary", "h", "--out", tmp_path / "psi", "--json")
    table = pd.read_csv(tmp_path / "psi" / "sweep.csv")
    assert len(table) == json.loads(summary)["specimens"]
    metric = {name: table.filter(regex=rf"^{name} ").squeeze() for name in ("f_cc", "f_cj", "c", "h")}
    np.testing.assert_allclose(table["f_ce [psi]"], equation.evaluate(metric))  # It is homogeneous.
