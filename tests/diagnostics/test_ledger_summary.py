from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.core.errors import InputError
from eqgen.data import DatasetOptions, read_table
from eqgen.data.ledger.apply import apply_ledger
from eqgen.data.ledger.entries import Ledger
from eqgen.workflows.ledger.cleaning import clean_table
from eqgen.workflows.study_file import load_study_file

pytestmark = pytest.mark.usefixtures("undrawn_figures", "small_forests")

LEDGER = {
    "exclude": [{"rows": [2, "10-11"], "reason": "Failed in bond"}],
    "correct": [{"rows": [20], "column": "f [MPa]", "old": 4350, "new": 30, "reason": "Entered in psi"}],
    "alias": [{"study": "Lab 7", "same_as": "Lab 6", "reason": "One programme"}],
}


@pytest.fixture(scope="module")
def data_path(make_beams, tmp_path_factory):
    beams, path = make_beams(group_size=5), tmp_path_factory.mktemp("ledger") / "beams.csv"
    beams.loc[[0, 8, 9], "V [kN]"] *= 0.4
    beams.loc[18, "V [kN]"] = round(beams.loc[18, "V [kN]"] * (30 / beams.loc[18, "f [MPa]"]) ** 0.5, 2)
    beams.loc[18, "f [MPa]"] = 4350
    beams.round(2).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def result(data_path):
    fit_result = eqgen.fit(data_path, "V", form="k*b*r^n*sqrt(f)", define=["r = d/300"], ledger=LEDGER, n_jobs=1)
    fit_result.save(data_path.parent / "out")
    return fit_result


def test_ledger_changes_dataset_but_not_file(result, data_path):
    dataset = result.tests
    assert sorted(set(range(2, 62)) - set(dataset.row_numbers)) == [2, 10, 11]
    assert dataset.columns["f"][dataset.row_numbers == 20] == 30
    assert (dataset.groups == "Lab 6").sum() == 10
    assert pd.read_csv(data_path).loc[18, "f [MPa]"] == 4350
    assert load_study_file(data_path.parent / "out" / "study.toml").ledger == Ledger.from_toml(LEDGER)


def test_before_and_after_score_the_printed_equation(result, data_path):
    _, b, d, f, shear = (column.to_numpy() for _, column in pd.read_csv(data_path).items())
    before = shear / result.equation.evaluate({"b": b, "d": d, "f": f})
    after = np.delete(shear / result.equation.evaluate({"b": b, "d": d, "f": np.where(f > 1000, 30, f)}), [0, 8, 9])
    expected = [(len(ratios), ratios.mean(), ratios.std(ddof=1) / ratios.mean()) for ratios in (before, after)]
    table = result.review.find("ledger_statistics").table
    assert table[["n", "mean", "COV"]].to_numpy()[2:] == pytest.approx(np.array(expected), rel=1e-3)


def test_held_out_figures_stand_beside_those_with_the_changed_rows_restored(result, data_path):
    _, b, d, f, shear = (column.to_numpy() for _, column in pd.read_csv(data_path).items())
    predicted, changed = np.empty(len(shear)), [0, 8, 9, 18]
    predicted[result.tests.row_numbers - 2] = result.equation.held_out_predictions
    predicted[changed] = result.equation.evaluate({"b": b, "d": d, "f": f})[changed]
    expected = [(shear / predicted).std(ddof=1) / (shear / predicted).mean(), result.held_out.cov]
    assert result.review.find("ledger_statistics").table["COV"][:2].tolist() == pytest.approx(expected, rel=1e-3)


def test_check_and_calibrate_apply_ledger_to_source_file(result, data_path):
    saved = data_path.parent / "out" / "equation.json"
    comparison = eqgen.check(read_table(data_path), "V", saved)
    assert comparison.verdicts[0].overall.scores == result.held_out
    assert any("Applied the ledger" in note for note in comparison.evaluation.notes)
    assert eqgen.calibrate(read_table(data_path), "V", saved).factors.evaluation.dataset.row_numbers.tolist() == list(
        result.tests.row_numbers
    )


def test_excluded_rows_are_not_new_rows_in_reordered_copy(result, data_path):
    evaluation = eqgen.check(
        read_table(pd.read_csv(data_path)[::-1]), "V", data_path.parent / "out" / "equation.json"
    ).evaluation
    assert sorted(set(range(1, 61)) - set(evaluation.dataset.row_numbers)) == [42, 51, 52, 60]
    assert any("excluded or corrected" in note for note in evaluation.notes)


def test_excluding_first_row_of_group_keeps_forward_filled_label(make_beams):
    beams = make_beams()
    beams["source"] = beams["source"].mask(beams["source"].duplicated())
    table = apply_ledger(read_table(beams), Ledger.from_toml({"exclude": [{"rows": 9, "reason": "Bond"}]}), None)
    assert (table.tests("V").groups == "Lab 1").sum() == 7


def test_text_cell_can_be_corrected_to_number(make_beams):
    beams = make_beams().astype({"f [MPa]": object})
    beams.loc[4, "f [MPa]"] = "35-40"
    entry = {"rows": [5], "column": "f", "old": "35-40", "new": 37.5, "reason": "The middle"}
    assert (
        apply_ledger(read_table(beams), Ledger.from_toml({"correct": [entry]}), None).tests("V").input_columns["f"][4]
        == 37.5
    )


def test_commented_ledger_examples_in_study_file_are_valid(result, tmp_path):
    text = replace(result.config, ledger=Ledger()).to_toml(tmp_path)
    start = text.index("# [[ledger")
    (tmp_path / "study.toml").write_text(text[:start] + text[start:].replace("# ", ""), encoding="utf-8")
    assert {len(entries) for entries in vars(load_study_file(tmp_path / "study.toml").ledger).values()} == {1}


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("exclude", {"rows": [1]}, "row 1, which holds no test"),
        ("exclude", {"rows": ["50-99"]}, "row 99, which holds no test"),
        ("exclude", {"rows": [2.5]}, "Give row numbers"),
        ("exclude", {"rows": ["2-61"]}, "excludes every row"),
        ("exclude", {"reason": " "}, "gives no reason"),
        ("exclude", {"row": 3}, 'has "row"'),
        ("correct", {"column": "g"}, 'no column "g"'),
        ("correct", {"old": 4000}, 'expects "4000" in f.*holds "4350"'),
        ("correct", {"new": "30"}, "without quotes"),
        ("alias", {"same_as": "Lab6"}, 'labelled "Lab6"'),
        ("alias", {"rows": [3]}, "either rows or study"),
    ],
)
def test_invalid_entry_is_rejected(data_path, kind, change, message):
    with pytest.raises(InputError, match=message):
        apply_ledger(read_table(data_path), Ledger.from_toml({kind: [LEDGER[kind][0] | change]}), None)


def test_entries_may_spell_a_study_as_any_of_its_cells_does(make_beams):
    beams = make_beams()
    beams.loc[[9, 17], "source"] = ["LAB 1", "LAB 2"]
    aliases = [{"study": "LAB 1", "same_as": other, "reason": "One programme"} for other in ("Lab 1", "Lab 0")]
    ledger = {"alias": aliases, "exclude": [{"study": "LAB 2", "reason": "Another rig"}]}
    groups = pd.Series(clean_table(read_table(beams), ledger, DatasetOptions("V")).tests("V").groups)
    assert groups.value_counts().to_dict() == {"Lab 0": 16} | {f"Lab {number}": 8 for number in range(3, 12)}
