import json
import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score

import eqgen
from eqgen import Equation, InputError, RangeWarning
from eqgen.core.cancellation import CancellationToken, CancelledError
from eqgen.model_selection import SplitPlan
from eqgen.surrogates import Definition, TanhNetwork, Variations

NETWORK = Definition("small", "network", settings={"hidden": 3})


@pytest.fixture(scope="module")
def frame():
    """Synthetic beams in twelve groups."""
    rng = np.random.default_rng(0)
    b, d, cooling = rng.uniform(100, 300, 120), rng.uniform(200, 600, 120), rng.choice(["air", "=water"], 120)
    V = 0.01 * b * d**0.8 * np.where(cooling == "air", 1, 0.7) * rng.lognormal(0, 0.03, 120)
    source = np.repeat([f"Study {letter}" for letter in "ABCDEFGHIJKL"], 10)
    return pd.DataFrame({"source": source, "b [mm]": b, "d [mm]": d, "cooling": cooling, "V [kN]": V})


@pytest.fixture(autouse=True)
def skip_ranking(monkeypatch):
    """Ranking the inputs takes most of a small run's time. The module's `result` is built first, and has a ranking."""
    monkeypatch.setattr("eqgen.workflows.train.rank_by_surrogate", lambda *_: None)


def train(frame, *surrogates, **options):
    return eqgen.train(eqgen.read_table(frame), "V", surrogates, **options)


@pytest.fixture(scope="module")
def result(frame):
    return train(
        frame,
        "linear",
        NETWORK,
        Definition("power", "linear", logarithms=True),
        "neighbors",
        variations=Variations([1, [2, 2]], [[50, 50]]),
        input_sets=[["b", "d [mm]"]],
        subsets=["d > 400"],
    )


@pytest.fixture(scope="module")
def output_directory(result, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("results")
    result.save(output_directory)
    return output_directory


def test_held_out_predictions_match_grouped_cross_validation(frame, output_directory):
    written = pd.read_csv(output_directory / "predictions.csv")
    assert (written.groupby("source")["set"].nunique() == 1).all()
    folds = [
        (np.flatnonzero(written["set"] != fold), np.flatnonzero(written["set"] == fold)) for fold in set(written["set"])
    ]
    X, y = pd.get_dummies(frame.iloc[:, 1:4], drop_first=True), frame["V [kN]"]
    expected = cross_val_predict(LinearRegression(), X, y, cv=folds)
    assert written["linear held out"].to_numpy() == pytest.approx(expected, abs=1e-3 * np.ptp(y))


@pytest.mark.parametrize("name", ["linear", "small", "power"])
def test_printed_and_saved_formulas_match_the_scored_predictions(frame, result, output_directory, name):
    case = {"b": frame["b [mm]"].to_numpy(), "d": frame["d [mm]"].to_numpy(), "cooling": frame["cooling"].to_numpy(str)}
    scored = pd.read_csv(output_directory / "predictions.csv")[f"{name} fitted"].to_numpy()
    printed = Equation.parse(result.trials[name].formula.text)
    saved = Equation.load(output_directory / f"{name}.equation.json")
    for function in (printed, saved, runpy.run_path(output_directory / f"{name}.equation.py")["V"]):
        assert function(**case) == pytest.approx(scored, rel=1e-12)
    assert saved.held_out.predictions == tuple(result.trials[name].held_out)
    example = result.examples[name]
    assert example.steps["V"] == pytest.approx(scored[example.row - 1])


def test_saved_network_matches_its_formula(frame, result, output_directory):
    network = TanhNetwork.load(output_directory / "small.model.json")
    X = frame[["b [mm]", "d [mm]"]].assign(**{network.feature_names_in_[-1]: result.experiment.encoded.values[:, -1]})
    assert network.predict(X) == pytest.approx(result.trials["small"].predicted, abs=1e-3 * np.ptp(frame["V [kN]"]))


def test_a_model_of_logarithms_recovers_the_power_law(result):
    formula = result.trials["power"].formula
    assert formula(b=200, d=400, cooling="=water") == pytest.approx(0.7 * 0.01 * 200 * 400**0.8, rel=0.02)
    with pytest.warns(RangeWarning, match="d = 900"):
        formula(b=200, d=900, cooling="air")


def test_the_range_of_validity_is_rounded_outward(frame, result):
    b = result.trials["small"].formula.validity[0]
    assert (b.low, b.high) == (np.floor(frame["b [mm]"].min()), np.ceil(frame["b [mm]"].max()))


def test_category_labels_are_escaped_in_csv(output_directory):
    assert set(pd.read_csv(output_directory / "predictions.csv")["cooling"]) == {"air", "'=water"}


def test_tables_compare_sizes_shares_and_inputs(frame, result):
    tables = {table.parameter: table.scores for table in result.comparisons if table.surrogate == "small"}
    assert list(tables["hidden units"]) == ["1", "2x2"]
    assert tables["split"]["random 50/50"]["held_out"].n == 60
    assert tables["inputs"]["all 3"] == result.trials["small"].scores
    assert tables["inputs"]["b, d"]["held_out"].cov > 0.15 > tables["inputs"]["all 3"]["held_out"].cov
    assert result.subsets["d > 400"]["small"].n == (frame["d [mm]"] > 400).sum()
    assert json.loads(json.dumps(result.to_dict()))["importance"]["permutation"].keys() == {"b", "d", "cooling"}


def test_the_test_set_is_shared_and_never_influences_a_model(frame):
    options = {"split": SplitPlan("blocked", (6, 3, 3))}
    altered = frame.assign(**{"V [kN]": frame["V [kN]"].where(frame.index < 90, 1000.0)})
    first, second = (train(data, NETWORK, "anfis", "neighbors", **options) for data in (frame, altered))
    for name, trial in first.trials.items():
        assert np.flatnonzero(trial.is_held_out).tolist() == list(range(90, 120))
        assert (trial.predicted == second.trials[name].predicted).all()
    assert [scores.n for scores in first.trials["small"].scores.values()] == [60, 30, 30]
    assert [scores.n for scores in first.trials["neighbors"].scores.values()] == [90, 30]


def test_repeats_pool_every_prediction_and_fold_scores_match_scikit_learn(frame):
    result = train(frame, LinearRegression(), inputs=["b", "d"], folds=3, repeats=2)
    written, X, y = result.predictions(), frame.iloc[:, 1:3], frame["V [kN]"]
    masks = [(written[["set", "set 2"]] == f"fold {number}").any(axis=1) for number in range(1, 7)]
    folds = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    assert result.fold_scores()["r2"].tolist() == pytest.approx(cross_val_score(LinearRegression(), X, y, cv=folds))
    errors = written[["LinearRegression held out", "LinearRegression held out 2"]].sub(y, axis=0).to_numpy()
    scores = result.trials["LinearRegression"].scores["held_out"]
    assert (scores.n, scores.rmse) == (120, pytest.approx(np.sqrt(np.mean(errors**2))))


def test_a_grid_is_tuned_without_the_held_out_rows(frame):
    options = {"folds": GroupKFold(2), "grid": {"n_neighbors": [40, 3]}}
    trial = train(frame, "neighbors", **options).trials["neighbors"]
    assert trial.fold_settings == ({"n_neighbors": 3},) * 2 and trial.model.n_neighbors_ == 3
    _, held_out = next(GroupKFold(2).split(frame, groups=frame["source"]))
    noisy = frame.copy()
    noisy.loc[held_out, "V [kN]"] = np.random.default_rng(0).uniform(1, 1e5, len(held_out))
    altered = train(noisy, "neighbors", **options).trials["neighbors"]
    assert altered.fold_settings == ({"n_neighbors": 3}, {"n_neighbors": 40})
    assert (altered.held_out[held_out] == trial.held_out[held_out]).all()


def test_a_name_has_the_same_scores_in_fit_and_train(frame):
    scores = eqgen.fit(frame, "V", form='k*b*d^p*lookup(cooling, "air": 1, "=water": 0.7)', n_jobs=1).surrogate_scores
    trials = train(frame, *scores).trials
    assert {name: trial.scores["held_out"].r2 for name, trial in trials.items()} == pytest.approx(
        {name: entry.r2 for name, entry in scores.items()}, abs=0.002
    )


def test_result_has_message_records_and_a_short_repr(result):
    messages = {record["code"]: record["values"] for record in result.to_dict()["messages"]}
    assert messages["surrogates.indicator_columns"] == {"categories": ["cooling"]}
    assert repr(result) == "TrainResult(target='V', rows=120, surrogates=['linear', 'small', 'power', 'neighbors'])"


def test_cancellation_from_the_progress_callback_stops_the_run(frame):
    token, events = CancellationToken(), []

    def cancel_run(event):
        events.append(event)
        token.cancel()

    with pytest.raises(CancelledError):
        train(frame, NETWORK, "linear", progress=cancel_run, cancellation=token)
    assert [(event.stage, event.fraction, event) for event in events] == [("train", 0, "Training small")]


def test_the_result_is_the_same_on_two_cores(frame, result):
    assert train(frame, NETWORK, n_jobs=2).trials["small"].formula == result.trials["small"].formula


def test_formula_takes_the_source_columns_of_a_defined_input(frame):
    formula = train(frame, "linear", define=["A = b*d"], inputs=["A"]).trials["linear"].formula
    slope, intercept = np.polyfit(frame["b [mm]"] * frame["d [mm]"], frame["V [kN]"], 1)
    assert [variable.name for variable in formula.inputs] == ["b", "d"]
    assert formula(b=200, d=400) == pytest.approx(slope * 80_000 + intercept, rel=0.005)


def test_unseen_level_is_outside_the_range_of_validity(frame):
    frame = frame.assign(cooling=np.where(frame.index < 100, "air", "oil"))
    formula = train(frame, NETWORK, split=SplitPlan("blocked", (3, 1))).trials["small"].formula
    with pytest.warns(RangeWarning, match="cooling_oil"):
        formula(b=200, d=400, cooling="oil")


def test_definitions_that_disagree_on_the_split_are_cross_validated(frame):
    result = train(frame, "linear", "hot-linear")
    assert [trial.scores["held_out"].n for trial in result.trials.values()] == [120, 120]
    assert any("same split" in note for note in result.notes)


def test_published_weights_take_their_inputs_by_name_and_only_in_their_own_units():
    data = pd.DataFrame(
        {"T [°C]": 309 + 40.5 * np.arange(12), "f_c [N/mm2]": [31, 25] * 6, "V [MPa]": np.arange(12) ** 2}
    )
    assert train(data, "fire-normal-strength").trials["fire-normal-strength"].predicted[0] == pytest.approx(
        27.0, abs=0.1
    )
    with pytest.raises(InputError, match="take T in °C, and T is in K"):
        train(data.rename(columns={"T [°C]": "T [K]"}), "fire-normal-strength")


@pytest.mark.parametrize(
    ("surrogates", "options", "message"),
    [
        (["linear", "Linear"], {}, "Two surrogates"),
        (["linear"], {"input_sets": [["V"]]}, "not a set of inputs"),
        (["linear"], {"grid": {"hidden": [2]}}, '"hidden" is not a setting'),
        (["network"], {"grid": {"hidden": 2}}, "Give a list"),
        (["linear"], {"folds": 3, "split": SplitPlan()}, "for cross-validation"),
        (["linear"], {"variations": Variations([2])}, "Only a network"),
        (["fire-normal-strength"], {}, "need f_c, T"),
        ([Definition("mine", "network", settings={"hidden": "7"})], {}, "Surrogate mine: hidden is '7'"),
        ([Definition("mine", "forest", settings={"max_features": 2})], {}, "Surrogate mine: max_features is 2"),
    ],
)
def test_error_names_the_cause_of_an_invalid_request(frame, surrogates, options, message):
    with pytest.raises(InputError, match=message):
        train(frame, *surrogates, **options)
