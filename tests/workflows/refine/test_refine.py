"""`refine` on synthetic tests, simulated from a known equation with a known change."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import eqgen
from eqgen import Equation, InputError, Variable
from eqgen.cli import app
from eqgen.symbolic.refinement.changes import apply_changes
from eqgen.symbolic.refinement.constants import EquationConstants
from eqgen.workflows.refine.selection import select_changes

CODE = "k = min(1 + sqrt(200/d), 2); V = 0.2*k*f_c^(1/3)*d"


def simulate_tests(change=lambda d, a: 1.0, cap=2.0, noise=0.05):
    rng = np.random.default_rng(0)
    d, ratio, f_c = np.exp(rng.uniform(np.log([60, 1, 20]), np.log([900, 6, 90]), (120, 3))).T
    V = 0.2 * np.minimum(1 + np.sqrt(200 / d), cap) * f_c ** (1 / 3) * d * change(d, ratio * d)
    columns = {"source": [f"Lab {index % 12}" for index in range(120)], "d [mm]": d, "a [m]": ratio * d / 1000}
    return pd.DataFrame(columns | {"f_c [MPa]": f_c, "V [kN]": V * rng.lognormal(0, noise, 120)})


def refine_once(table, equation=CODE, **options):
    return eqgen.refine(table, "V", equation, max_changes=1, **options)


@pytest.fixture(scope="module")
def two_changes():
    table = simulate_tests(lambda d, a: (d / a) ** 0.5, cap=1.6, noise=0.02)
    return table, eqgen.refine(table, "V", CODE)


def test_two_planted_changes_are_written_in_the_original_notation(two_changes):
    row = two_changes[1].recommended
    assert row.text == "k = min(1 + sqrt(200/d), 1.6)\nk_1 = (d/a)^0.5\nV = 0.2*k_1*k*f_c^(1/3)*d"
    assert row is two_changes[1].refinements[0]
    assert (row.changed_names, row.added_constant_count) == (("k", "k_1", "V"), 1)
    assert row.cov == pytest.approx(0.02, rel=0.2)
    assert 0.8 < row.gain.low < row.gain.value < row.gain.high < 1


def test_every_row_is_a_saved_equation_that_check_scores_held_out(two_changes, tmp_path, undrawn_figures):
    table, result = two_changes
    result.save(tmp_path)
    paths = [tmp_path / f"refinement-{number + 1}.json" for number in range(len(result.refinements))]
    scores = eqgen.check(table, "V", paths).verdicts
    assert {score.model.basis for score in scores} == {"held out"}
    assert [score.overall.scores.cov for score in scores] == pytest.approx([row.cov for row in result.refinements])
    with pytest.raises(InputError, match="was fitted to tests in this table"):
        refine_once(table, tmp_path / "refined.json")


@pytest.mark.parametrize(
    ("change", "kind", "description"),
    [
        (lambda d, a: 1.5, "coefficient", "0.2 -> 0.3 in V"),
        (lambda d, a: (250 / d) ** 0.5, "size effect", "(d_0/d)^0.5"),
    ],
)
def test_a_planted_change_is_recommended(change, kind, description):
    row = refine_once(simulate_tests(change)).recommended
    assert row.kind == kind
    assert description in row.description


def test_without_a_planted_change_none_is_recommended_and_earlier_files_go(two_changes, tmp_path, undrawn_figures):
    two_changes[1].save(tmp_path)
    table = simulate_tests()
    ratios = table["V [kN]"] / simulate_tests(noise=0)["V [kN]"]
    table.assign(**{"test over code [-]": ratios.round(2)}).to_csv(tmp_path / "tests.csv", index=False)
    arguments = ["refine", str(tmp_path / "tests.csv"), "--target", "V", "--equation", CODE, "--max-changes", "1"]
    result = json.loads(CliRunner().invoke(app, [*arguments, "--out", str(tmp_path), "--json"]).stdout)
    assert result["recommended"] is None
    assert result["baseline"]["cov"] == pytest.approx(ratios.std() / ratios.mean())
    covs = [row["cov"] for row in result["refinements"]]
    assert covs == sorted(covs)
    assert "refinement.derived_columns" in [message["code"] for message in result["messages"]]
    assert len(list(tmp_path.glob("refinement-*.json"))) == len(covs)
    assert not (tmp_path / "refined.json").exists()


def test_a_held_out_prediction_does_not_depend_on_its_study():
    table = simulate_tests(lambda d, a: (d / a) ** 0.1)
    is_altered = (table["source"] == "Lab 0").to_numpy()
    altered = table.assign(**{"V [kN]": table["V [kN]"] * np.where(is_altered, (table["f_c [MPa]"] / 40) ** 0.3, 1)})
    first, second = (refine_once(frame).recommended.predicted[is_altered] for frame in (table, altered))
    assert first == pytest.approx(second, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("V = 0.18*(100*rho*f)^(1/3)*D*t/1000", {"C*(100*rho*f)^(1/3)*D*t/1000", "0.18*(100*rho*f)^C*D*t/1000"}),
        (
            "A = pi*(D - 2*t)^2/4; V = (A*f + D*t*f)/1000",
            {"C*(A*f + D*t*f)/1000", "(C*A*f + D*t*f)/1000", "(A*f + C*D*t*f)/1000"},
        ),
    ],
)
def test_geometry_and_conversions_are_not_refitted(text, expected):
    units = {"V": "kN", "D": "mm", "t": "mm", "f": "MPa", "rho": "-"}
    equation = Equation.parse(text, [Variable(*pair) for pair in units.items()])
    columns = dict(
        zip(list(units)[1:], np.random.default_rng(0).uniform(1, 2, (4, 20)) * [[100], [5], [30], [0.01]], strict=True)
    )
    changes = EquationConstants(equation, columns).changes
    texts = {apply_changes(equation, [c], ()).text.split("V = ")[1].replace(c.constants[0].name, "C") for c in changes}
    assert texts == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"equation": "V = 0.2*(d - 100)"}, "finite and of one sign.*rows"),
        ({"equation": CODE, "max_changes": 0}, "must be 1 to 4, not 0"),
        ({"equation": "V = " + " + ".join(f"{n}.5*d^0.{n}1" for n in range(1, 32))}, "62 constants, and at most 60"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        eqgen.refine(simulate_tests(), "V", **options)


def test_better_choices_of_the_folds_do_not_flatter_the_recommended_row(monkeypatch):
    def select_scale_on_all_rows(candidates, dataset, groups):
        selection = select_changes(candidates, dataset, groups)
        is_whole = len(dataset) == 120
        return selection._replace(selected=selection.rows[candidates.constants.scales[0]]) if is_whole else selection

    monkeypatch.setattr("eqgen.workflows.refine.run.select_changes", select_scale_on_all_rows)
    result = refine_once(simulate_tests(lambda d, a: 3 * (d / a) ** 0.5))
    assert result.recommended.kind == "coefficient"
    assert result.recommended.cov == pytest.approx(result.baseline.cov, rel=0.03)
