"""Row weights, on synthetic rows of which a third are twice too high and have almost no weight."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eqgen
from eqgen import InputError
from eqgen.data import DatasetOptions, build_dataset
from eqgen.surrogates import ANFIS, Definition
from eqgen.surrogates.kinds import KIND_NAMES
from eqgen.surrogates.surrogate import fit_model

SMALL_SETTINGS = {"forest": {"n_trees": 10}, "gradient-boosting": {"n_trees": 60}, "neighbors": {"n_neighbors": 6}}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    (b, d), is_wrong = rng.uniform([200, 300], [300, 450], (90, 2)).T, np.arange(90) % 3 == 0
    V = 0.002 * b * d * np.where(is_wrong, 2, 1) * rng.lognormal(0, 0.01, 90)
    return pd.DataFrame({"b [mm]": b, "d [mm]": d, "w": np.where(is_wrong, 1e-4, 1), "V [kN]": V})


@pytest.mark.parametrize("kind", KIND_NAMES)
def test_every_kind_of_surrogate_follows_the_weighted_rows(frame, kind):
    dataset = build_dataset(eqgen.read_table(frame), DatasetOptions("V", weights="w"))
    predicted = fit_model(Definition(kind, kind, settings=SMALL_SETTINGS.get(kind, {})), dataset).predict(dataset.X)
    assert np.mean(predicted / (0.002 * frame["b [mm]"] * frame["d [mm]"])) == pytest.approx(1, abs=0.03)


def test_an_anfis_weight_equals_repeated_rows(frame):
    X, y, counts = frame.iloc[:, :2], frame["V [kN]"], np.arange(90) % 4
    model, rows = ANFIS(2, start="grid", checking_fraction=0, max_epochs=5), np.repeat(np.arange(90), counts)
    expected = model.fit(X.iloc[rows], y.iloc[rows]).predict(X)
    assert model.fit(X, y, sample_weight=counts).predict(X) == pytest.approx(expected)


@pytest.mark.parametrize("form", ["", "k*b*d"])
def test_the_search_follows_the_weighted_rows(frame, form):
    X, search = frame.iloc[:, :2], eqgen.EquationRegressor(max_size=10, effort=0.05, steering=eqgen.Steering(form=form))
    search.fit(X, frame["V [kN]"], sample_weight=frame["w"])
    assert search.predict(X) == pytest.approx(0.002 * X.prod(axis=1), rel=0.03)


def test_a_column_and_an_array_give_scikit_learns_weighted_regression(frame, monkeypatch):
    monkeypatch.setattr("eqgen.workflows.train.rank_by_surrogate", lambda *_: None)
    frame = frame.assign(w=np.arange(90) % 4)
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    by_column = eqgen.train(frame, "V", pipeline, weights="w", where="b > 210")
    by_array = eqgen.train(frame.drop(columns="w"), "V", pipeline, sample_weight=10 * frame["w"], where="b > 210")
    rows = frame[(frame["b [mm]"] > 210) & (frame["w"] > 0)]
    expected = LinearRegression().fit(rows.iloc[:, :2], rows["V [kN]"], rows["w"]).predict(rows.iloc[:, :2])
    for result in (by_column, by_array):
        assert result.trials["LinearRegression"].predicted == pytest.approx(expected)
        assert "model_selection.zero_weights" in [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("surrogate", "options", "message"),
    [
        (KNeighborsRegressor(), {"weights": "w"}, "takes no sample_weight"),
        ("linear", {"weights": "V"}, "is the target"),
        ("linear", {"weights": "n", "define": ["n = d - 400"]}, "negative, empty or not a number in"),
        ("linear", {"sample_weight": [1, 2]}, "each of 90 rows"),
        ("linear", {"sample_weight": np.ones(90), "weights": "w"}, "not both"),
    ],
)
def test_unusable_weights_are_rejected(frame, surrogate, options, message):
    with pytest.raises(InputError, match=message):
        eqgen.train(frame, "V", surrogate, **options)
