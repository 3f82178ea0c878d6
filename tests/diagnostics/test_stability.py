import json

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.data.dataset import Dataset
from eqgen.diagnostics.influence import measure_group_influence, measure_input_gains
from eqgen.diagnostics.refit import build_refit_model
from eqgen.diagnostics.stability import measure_fold_stability, report_constant_intervals
from eqgen.expressions import Equation, Variable
from eqgen.reporting.reports.fit import format_console
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.search_config import resolve_search_config

pytestmark = pytest.mark.usefixtures("empty_figure_files", "small_forests")

GROUP_CODES, GROUP_NAMES = np.repeat(np.arange(12), 8), [f"Lab {number}" for number in range(12)]


def build_model(text, beams):
    names = [header.split()[0] for header in beams.columns[1:]]
    values = beams.iloc[:, 1:].to_numpy()
    dataset = Dataset.from_matrix(tuple(map(Variable, names[:-1])), Variable("V"), values[:, :-1], values[:, -1])
    point = ParetoPoint(Equation.parse(text), 1, 0.0, (), True)
    return build_refit_model(
        SearchResult((point,), 0, "tests"), dataset, resolve_search_config(dataset, SearchSettings(), Steering())
    )


def test_intervals_cover_true_exponent_with_group_effects(make_beams):
    covered_count = 0
    for seed in range(40):
        beams = make_beams(seed=seed)
        beams = beams.sort_values("d [mm]", ignore_index=True)  # So that depth is confounded with the group.
        beams["V [kN]"] *= np.exp(np.random.default_rng(seed).normal(0, 0.15, 12))[GROUP_CODES]
        low, high = build_model("V = 0.002*b*d^0.8*sqrt(f)", beams).estimate_constants(GROUP_CODES)[1].interval
        covered_count += low <= 0.8 <= high
    assert covered_count >= 34


def test_leave_one_group_out_constants_match_least_squares(make_beams):
    beams = make_beams()
    model = build_model("V = 0.5*b*(d/300)^0.8*sqrt(f)", beams)
    table = measure_group_influence(model, model.refit(np.array([0.5, 0.8])), GROUP_CODES, GROUP_NAMES).table.set_index(
        "without"
    )
    _, b, d, f, shear = (column for _, column in beams[beams.source != "Lab 3"].items())
    slope, intercept = np.polyfit(np.log(d / 300), np.log(shear / b / f**0.5), 1)
    assert table.loc["Lab 3"].iloc[-2:].tolist() == pytest.approx([np.exp(intercept), slope], rel=1e-5)


def test_input_varied_by_one_group_is_reported(make_beams):
    beams = make_beams()
    beams.insert(1, "t [mm]", np.where(GROUP_CODES == 4, 3.0, 1.0))
    beams["V [kN]"] *= beams["t [mm]"] ** 0.4
    model = build_model("V = 0.002*b*d^0.8*sqrt(f)*t^0.4", beams)
    diagnostic = measure_input_gains(model, model.refit(np.array([0.002, 0.8, 0.4])), GROUP_CODES, GROUP_NAMES)
    assert diagnostic.sentences == ('What t adds to the fit rests on "Lab 4".',)


def test_structure_match_ignores_constants_and_operand_order():
    texts = ["3*b*sqrt(d)*(1 + 2*f)", "(f*0.1 + 4)*d^0.6*b^0.9", "b*(d + 2*f)", "b*d"]
    final, *folds = (Equation.parse(f"V = {text}") for text in texts)
    counts = measure_fold_stability(final, folds, 3).table.iloc[:, -1].tolist()
    assert counts == [1, 2, 3, 3, 2]


@pytest.mark.usefixtures("quick_study")
def test_fit_prints_and_saves_review(make_beams, tmp_path):
    beams = make_beams(group_size=5)
    beams = pd.concat([beams, beams.iloc[[0]].assign(source="=cmd|x")])
    result = eqgen.fit(beams, "V", flag="d > 800", effort=0.1, max_size=12, n_jobs=1)
    result.save(tmp_path)
    text, ratios = "\n".join(format_console(result)), result.predictions()["test/held out"]
    low, high = result.review.find("prediction_interval").table.loc[0, ["low", "high"]]
    assert 0.88 <= ratios.between(low, high).mean() <= 0.95
    assert f"{low:.3g} to {high:.3g} times" in text
    assert "as in rows 1 and 61" in text
    assert len(result.review.find("constants").table) >= 1
    assert pd.read_csv(tmp_path / "predictions.csv")["flag: d > 800"].tolist() == (beams["d [mm]"] > 800).tolist()
    assert ",=cmd" not in (tmp_path / "review.csv").read_text(encoding="utf-8")
    assert json.loads(json.dumps(result.review.to_dict()))["data"][0]["rows"][1][:4] == [1, "exact", 61, "=cmd|x"]


def test_json_has_column_identifiers_beside_headings():
    equation = Equation.parse("V = b*d")
    record = measure_fold_stability(equation, [equation], 5).to_dict()
    assert (record["columns"][-1], record["headings"][-1]) == ("fold_count", "folds, of 5")
    assert record["rows"][-1] == ["d", True, 1]
    assert record["messages"][0]["values"]["structure_count"] == 1


def test_intervals_without_groups_name_replicate_sets(make_beams):
    model = build_model("V = 0.002*b*d^0.8*sqrt(f)", make_beams())
    diagnostic = report_constant_intervals(model.estimate_constants(GROUP_CODES), "V", model.expression, False, False)
    assert "cluster-robust over 12 sets of replicates" in diagnostic.sentences[0]
