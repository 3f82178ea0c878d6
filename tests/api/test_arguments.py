"""The types that the Python interface accepts: DataFrames, weight tables and nested parameters."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV

import eqgen
from eqgen import Equation, EquationRegressor, InputError, Steering

WEIGHTS = """model = "network"
[weights]
activation = "tansig"
output_activation = "purelin"
inputs = {"d [mm]" = [100, 500]}
target = {"V [kN]" = [50, 250]}
IW = [[0.5]]
LW = [0.75]
b = [[0.1], [0.3]]
"""


@pytest.fixture(scope="module")
def data():
    """Synthetic beams with V = 0.002 b d, or half of that for one level."""
    b, d = np.random.default_rng(0).uniform([100, 200], [300, 600], (40, 2)).T
    X = pd.DataFrame({"Web width, b (mm)": b, "d [mm]": d, "cooling": ["air", "water"] * 20})
    return X, pd.Series(0.002 * b * d * np.tile([1, 0.5], 20), name="V [kN]")


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))], ids=["pandas", "polars"])
def test_an_equation_evaluates_the_frame_that_it_was_fitted_on(data, convert):
    X, y = convert(data[0]), data[1]
    search = EquationRegressor(steering=Steering(form='b*d*lookup(cooling, "air": 1, "water": 0.5)*k')).fit(X, y)
    for predicted in (search.equation_(X), search.equation_.evaluate(X), search.predict(X)):
        assert predicted == pytest.approx(y.to_numpy())
    assert not search.equation_.outside(X).any()


def test_a_frame_in_another_unit_is_rejected(data):
    equation = Equation.parse("V = 2*d", [eqgen.Variable("d", "in")])
    with pytest.raises(InputError, match=r'no column "d \[in\]"'):
        equation(data[0])


def test_a_grid_search_tunes_a_field_of_steering(data):
    X, y = data[0].iloc[::2, :2], data[1].iloc[::2]
    estimator = EquationRegressor(steering=Steering(form="k*b", at_least=0))
    with pytest.warns(eqgen.RangeWarning):
        best = GridSearchCV(estimator, {"steering__form": ["k*d", "k*b*d"]}, cv=2).fit(X, y).best_estimator_
    assert best.steering == Steering(form="k*b*d", at_least=0)
    assert estimator.get_params()["steering__form"] == "k*b"


def test_a_weight_table_is_exported_directly(tmp_path):
    (path := tmp_path / "matlab.toml").write_text(WEIGHTS, encoding="utf-8")
    namespace = {}
    exec(eqgen.export_equation(path, "python"), namespace)
    assert namespace["V"](d=400) == pytest.approx(150 + 100 * (0.75 * np.tanh(0.5 * 0.5 + 0.1) + 0.3), abs=0.2)


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda X, y: eqgen.fit(X, y), "target"),
        (lambda X, y: eqgen.fit(X.to_numpy(), "V"), "table"),
        (lambda X, y: eqgen.fit(X, "d", n_jobs="2"), "n_jobs"),
        (lambda X, y: eqgen.train(X, "d", split="random"), "split"),
        (lambda X, y: eqgen.trends(X, "d", ranges=[1, 2]), "ranges"),
        (lambda X, y: eqgen.distill("forest", X), "model"),
        (lambda X, y: eqgen.predict(5), "equation"),
        (lambda X, y: EquationRegressor(steering={"form": "k*d"}).fit(X, y), "steering"),
    ],
)
def test_error_names_the_parameter_of_a_wrong_type(data, call, parameter):
    with pytest.raises(InputError, match=f"^`{parameter}` must be"):
        call(*data)


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(eqgen.train)) is eqgen.train
