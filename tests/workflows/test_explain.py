"""`eqgen.explain`, on synthetic data."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from typer.testing import CliRunner

import eqgen
from eqgen import Equation, InputError, Variable
from eqgen.cli import app


class FunctionModel:
    def __init__(self, function):
        self.predict = lambda X: function(np.asarray(X))


@pytest.fixture(scope="module")
def X():
    return np.random.default_rng(0).lognormal(0, 0.5, (200, 13))


def assert_additive(result, predicted):
    np.testing.assert_allclose(result.base_value + result.shap_values.sum(axis=1), predicted, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("input_count", [3, 13])  # Every coalition, and sampled orders.
def test_a_linear_model_agrees_with_the_closed_forms(X, input_count):
    scales = np.geomspace(1e-12, 1e6, input_count)  # shap's own masker would ignore the smallest input.
    X, slopes = X[:, :input_count] * scales, np.arange(1, input_count + 1) / scales
    result = eqgen.explain(FunctionModel(lambda X: X @ slopes + 7), X, X @ slopes + 7, effort=0.1)
    np.testing.assert_allclose(result.shap_values, slopes * (X - X.mean(axis=0)), atol=1e-10)
    assert_additive(result, X @ slopes + 7)
    assert result.interactions["strength"].max() < 1e-10
    curve = result.partial_dependence["x0"]
    np.testing.assert_allclose(curve, (X @ slopes).mean() + 7 + slopes[0] * (curve.index - X[:, 0].mean()))
    # Shuffling an additive term adds twice its variance to the squared error.
    expected = 2 * np.var(slopes[-1] * X[:, -1]) / np.var(X @ slopes)
    assert result.importance["permutation"][f"x{input_count - 1}"] == pytest.approx(expected, rel=0.15)


def test_a_tree_agrees_with_the_tree_explainer(X):
    X = X[:60, :4].astype(np.float32).astype(float)
    tree = DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, X.prod(axis=1))
    result = eqgen.explain(tree, X)
    np.testing.assert_allclose(result.shap_values, shap.TreeExplainer(tree, X).shap_values(X), atol=1e-6)
    np.testing.assert_allclose(result.to_shap().values.sum(axis=1) + result.to_shap().base_values, tree.predict(X))


def test_a_planted_interaction_ranks_above_larger_additive_effects(X):
    def predict(X):
        return 5 * X[:, 0] ** 2 + 10 * np.log(X[:, 1]) + X[:, 4] * X[:, 9] + 0.1 * X[:, 2] * X[:, 3] * X[:, 5]

    state = np.random.get_state()[1].copy()  # noqa: NPY002
    result, repeated = (eqgen.explain(FunctionModel(predict), X, effort=0.1, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert set(result.interactions.loc[0, ["first", "second"]]) == {"x4", "x9"}
    assert list(result.importance.index[:2]) == ["x0", "x1"]
    assert set(result.importance["direction"][["x6", "x7", "x8", "x10", "x11", "x12"]]) == {"not used"}
    assert_additive(result, predict(X))
    assert result.shap_values.equals(repeated.shap_values)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_a_pipeline_gets_its_categories_and_codes_and_rows_keep_their_labels(X):
    frame = pd.DataFrame({"d [mm]": X[:, 0], "kind": ["a", "b"] * 100, "code": [1, 2, 2, 5] * 50}, range(500, 700))
    y = X[:, 0] + 4 * (frame["kind"] == "b") + frame["code"] ** 2
    encoder = make_column_transformer((OneHotEncoder(), ["kind", "code"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(frame, y)
    frame.loc[503, "d [mm]"] = np.nan
    result = eqgen.explain(model, frame.assign(unused=0), y, row=501, effort=0.02)
    assert_additive(result, y.drop(503))
    assert result.notes[0].code == "importance.incomplete_rows"
    assert result.partial_dependence["kind"].diff()["b"] == pytest.approx(4)
    assert json.loads(json.dumps(result.to_dict()))["case"]["inputs"]["kind"] == "b"


def test_an_equation_is_explained_in_its_own_units_where_it_is_defined(beams):
    equation = Equation.parse(
        "V = sqrt(d - 0.2)*f_c", [Variable("V", "MN"), Variable("d", "m"), Variable("f_c", "MPa")]
    )
    beams.index += 1000
    result = eqgen.explain(equation, beams, "V", where="f_c > 30", effort=0.01)
    rows = beams[(beams["f_c [MPa]"] > 30) & (beams["d [mm]"] >= 200)]
    assert list(result.shap_values.index) == list(rows.index)
    assert_additive(result, np.sqrt(rows["d [mm]"] / 1000 - 0.2) * rows["f_c [MPa]"])
    assert "importance.undefined_rows" in [note.code for note in result.notes]


def test_a_surrogate_is_permuted_on_held_out_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"signal": rng.normal(size=150), "noise": rng.normal(size=150)})
    y = frame["signal"] + rng.normal(0, 0.5, 150)
    tree = DecisionTreeRegressor(random_state=0)
    held_out = eqgen.explain(tree, frame, y, effort=0.02)
    fitted = eqgen.explain(tree.fit(frame, y), frame, y, effort=0.02)
    assert held_out.is_held_out and not fitted.is_held_out
    assert list(held_out.importance.index) == ["signal", "noise"]  # Although `y` is named "signal" too.
    assert held_out.importance["permutation"]["noise"] < 0.1 < fitted.importance["permutation"]["noise"]


def test_the_command_writes_values_that_add_up(tmp_path, empty_figure_files):
    arguments = [
        "explain",
        "linear",
        "fire-loss",
        "--target",
        "P",
        "--inputs",
        "T,cooling",
        "--row",
        "5",
        "--jobs",
        "1",
    ]
    output = CliRunner().invoke(app, [*arguments, "--out", str(tmp_path)], catch_exceptions=False).stdout
    table = pd.read_csv(tmp_path / "shap.csv")
    np.testing.assert_allclose(table.filter(like="SHAP").sum(axis=1) + table["base value"], table["prediction"])
    assert "row 5" in output and "the effects of the inputs add up" in output


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (lambda X: ("x0*x1", X), {"row": 999}, "row=999"),
        (lambda X: ("x0*x1", X), {"effort": 0}, "effort=0"),
        (lambda X: ("x0*x1", X[:, 0]), {}, "`X` must be"),
        (lambda X: ("x0*x1", X, X[:5, 0]), {}, "`y` must be"),
        (lambda X: ("linear", X), {}, "column that the model predicts"),
        (lambda X: (42, X, X[:, 0]), {}, "`model` takes"),
        (lambda X: (LinearRegression().fit(X[:, :2], X[:, 0]), X), {}, "takes 2 columns"),
        (lambda X: (LogisticRegression().fit(X, X[:, 0] > 1), X), {}, "classifier"),
    ],
)
def test_invalid_arguments_are_named(X, arguments, options, message):
    with pytest.raises(InputError, match=message):
        eqgen.explain(*arguments(X), **options)


def test_explaining_in_threads_leaves_the_warning_filters_as_they_were(X):
    filters = list(warnings.filters)
    eqgen.explain(FunctionModel(lambda rows: rows[:, 0] * rows[:, 1]), X[:, :3], X[:, 0], effort=0.02, n_jobs=2)
    assert warnings.filters == filters
