"""Users' own regressors, XGBoost and LightGBM among them, in each function that takes a surrogate."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from xgboost import XGBRegressor

import eqgen
from eqgen import InputError
from eqgen.surrogates import ANFIS, Definition, OnLogarithms
from eqgen.surrogates.custom import predict_rows
from eqgen.surrogates.surrogate import fit_model

BOOSTERS = [
    XGBRegressor(n_estimators=40, max_depth=3, n_jobs=1),
    LGBMRegressor(n_estimators=40, learning_rate=0.3, min_child_samples=3, num_leaves=8, n_jobs=1, verbose=-1),
]
each_booster = pytest.mark.parametrize("booster", BOOSTERS, ids=["XGBoost", "LightGBM"])


@pytest.fixture(scope="module")
def frame():
    """Synthetic beams in ten groups, with V = 0.002 b d. The cover has no effect."""
    rng = np.random.default_rng(0)
    b, d, cover = rng.uniform([100, 200, 20], [300, 600, 50], (150, 3)).T
    columns = {"b [mm]": b, "d [mm]": d, "cover [mm]": cover, "V [kN]": 0.002 * b * d * rng.lognormal(0, 0.02, 150)}
    return pd.DataFrame({"source": np.repeat([f"Study {letter}" for letter in "ABCDEFGHIJ"], 15), **columns})


@pytest.fixture(scope="module")
def data(frame):
    return frame.iloc[:, 1:4], frame["V [kN]"]


@each_booster
def test_train_scores_a_booster_as_scikit_learn_does(frame, data, booster):
    X, y = data
    trial = eqgen.train(frame, "V", {"mine": booster}, folds=GroupKFold(3)).trials["mine"]
    groups = pd.factorize(frame["source"])[0]
    assert trial.held_out == pytest.approx(cross_val_predict(booster, X.to_numpy(), y, groups=groups, cv=GroupKFold(3)))
    assert trial.model.predict(X) == pytest.approx(clone(booster).fit(X.to_numpy(), y).predict(X.to_numpy()))
    assert [variable.unit for variable in trial.model.inputs_] == ["mm"] * 3


@each_booster
def test_explain_adds_up_to_a_boosters_predictions(data, booster):
    X, y = data
    model = clone(booster).fit(X.set_axis(["b", "d", "cover"], axis="columns"), y)
    result = eqgen.explain(model, X, y, effort=0.1)
    assert result.importance.index[-1] == "cover"
    totals = np.asarray(result.shap_values).sum(axis=1) + result.base_value
    assert totals == pytest.approx(np.asarray(result.predictions), rel=1e-4)


@each_booster
def test_distill_recovers_the_law_and_the_units_from_a_booster(data, booster):
    X, y = data
    equation = eqgen.distill(clone(booster).fit(X.to_numpy(), y), X, target="V [kN]", effort=0.05, max_size=10)
    assert [(variable.name, variable.unit) for variable in equation.inputs] == [("b", "mm"), ("d", "mm")]
    assert equation(X) == pytest.approx(0.002 * X["b [mm]"] * X["d [mm]"], rel=0.1)


def test_check_trends_and_teacher_take_a_regressor(frame, data):
    law = OnLogarithms(LinearRegression())
    assert eqgen.check(frame, "V", surrogates=law).verdicts[0].cov.value == pytest.approx(0.02, rel=0.2)
    areas = frame.rename(columns={"V [kN]": "V [mm2]"})  # Trend lines need a homogeneous law.
    assert eqgen.trends(areas, "V", law).accuracy["surrogate"].cov == pytest.approx(0.02, rel=0.2)
    steering = eqgen.Steering(form="k*b*d", teacher=BOOSTERS[0])
    search = eqgen.EquationRegressor(steering=steering).fit(*data)
    assert (search.source_, search.equation_.text) == ("teacher", "V = 0.002*b*d")


def test_the_seed_makes_an_unseeded_regressor_reproducible(frame):
    dataset, forest = eqgen.read_table(frame).tests("V"), RandomForestRegressor(3)
    first, repeated, other = (fit_model(forest, dataset, seed).predict(dataset.X) for seed in (1, 1, 2))
    assert (first == repeated).all() and (first != other).any()
    assert forest.random_state is None and not hasattr(forest, "estimators_")


def test_a_grid_search_receives_the_groups(frame):
    search = GridSearchCV(Ridge(), {"alpha": [1e9, 1.0]}, cv=GroupKFold(2))
    assert fit_model(search, eqgen.read_table(frame).tests("V")).estimator_.best_params_ == {"alpha": 1.0}


def test_an_object_does_not_take_a_bundled_name():
    assert Definition.resolve(ANFIS(2)).name == "custom-ANFIS"


def test_columns_are_matched_by_name_before_position(data):
    X, y = data
    model = LinearRegression().fit(X.set_axis(["b", "d", "cover"], axis="columns"), y)
    assert predict_rows(model, X.iloc[:, ::-1]) == pytest.approx(X.to_numpy() @ model.coef_ + model.intercept_)


@pytest.mark.parametrize("names", [["d_mm", "b_mm", "cover_mm"], ["b [in]", "d [in]", "cover [in]"]])
def test_columns_in_another_order_or_unit_are_rejected(data, names):
    X, y = data
    with pytest.raises(InputError, match="same units and order"):
        predict_rows(LinearRegression().fit(X.set_axis(names, axis="columns"), y), X)


@pytest.mark.parametrize(
    ("surrogates", "message"),
    [
        (5, "`surrogates` takes .* not int"),
        (Ridge, "`surrogates` is the class Ridge"),
        (LogisticRegression(), "classifier"),
        (FrozenEstimator(Ridge()), "frozen"),
        (Ridge(alpha="1"), "Surrogate Ridge: The 'alpha' parameter"),
        ({"../outside": Ridge()}, "Files are named after it"),
    ],
)
def test_error_names_the_invalid_surrogate(frame, surrogates, message):
    with pytest.raises(InputError, match=message):
        eqgen.train(frame, "V", surrogates)
