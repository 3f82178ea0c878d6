import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from eqgen.core.errors import InputError
from eqgen.expressions import Equation
from eqgen.surrogates import ANFIS
from eqgen.surrogates.anfis import FewTestsWarning
from eqgen.surrogates.training import fit_estimator


def sample_strengths(row_count, seed):
    """Return synthetic strengths that are constant up to 400 °C and then fall linearly."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform([20, 20], [900, 80], (row_count, 2)), columns=["T [degC]", "f_c [MPa]"])
    return X, (X["f_c [MPa]"] * np.minimum(1, 1 - (X["T [degC]"] - 400) / 600)).rename("f_cT [MPa]")


EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "The initial clustering ignores weights."}


@pytest.mark.filterwarnings("ignore::eqgen.surrogates.anfis.FewTestsWarning")
@parametrize_with_checks([ANFIS()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_anfis_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("start", ["k-means", "subtractive", "grid", "k-means-grid"])
@pytest.mark.parametrize("membership", ["gaussian", "bell"])
@pytest.mark.parametrize("firing", ["product", "minimum"])
def test_training_improves_on_the_initial_sets(start, membership, firing):
    model = ANFIS(start=start, membership=membership, firing=firing, max_epochs=40)
    trained = model.fit(*sample_strengths(300, 0)).score(*sample_strengths(500, 1))
    untrained = model.set_params(max_epochs=0).fit(*sample_strengths(300, 0)).score(*sample_strengths(500, 1))
    assert trained > max(untrained, 0.99)


def test_default_parameters_fit_fifteen_inputs():
    X, y = make_friedman1(2500, 15, noise=0.5, random_state=0)
    assert ANFIS().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("settings", [{"start": "grid", "sets": 5}, {"start": "subtractive"}], ids=str)
def test_too_many_rules_are_refused_with_the_alternative(settings):
    with pytest.raises(InputError, match='start="k-means"'):
        ANFIS(**settings).fit(*make_friedman1(500, 15, random_state=0))


def test_fit_warns_if_parameters_outnumber_rows():
    X = np.random.default_rng(0).uniform(0, 1, (573, 3))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    with pytest.warns(FewTestsWarning, match="73 training tests .* 500 coefficients in 125 rules"):
        model = ANFIS(5, start="grid", membership="bell", checking_fraction=0, max_epochs=10).fit(X[:73], y[:73])
    assert model.score(X[73:], y[73:]) > 0.9
    assert ANFIS().fit(X, y).notes_ == ()


@pytest.mark.filterwarnings("error")
def test_fit_estimator_stores_the_note_without_a_warning():
    (note,) = fit_estimator(ANFIS(3, start="grid", max_epochs=0), *sample_strengths(20, 0)).notes_
    assert (note.code, note.values["rule_count"]) == ("surrogates.overparameterized", 9)


@pytest.mark.parametrize("membership", ["gaussian", "bell"])
def test_predictions_are_finite_where_no_rule_fires(membership):
    X, y = sample_strengths(200, 0)
    X_far = pd.DataFrame([[1e6, -1e6], [1e200, 50]], columns=X.columns)
    assert np.isfinite(ANFIS(membership=membership).fit(X, y).predict(X_far)).all()


@pytest.mark.parametrize(
    "settings", [{"start": "subtractive"}, {"sets": 3}, {"start": "k-means-grid", "sets": 3}], ids=str
)
def test_clustering_initialization_finds_the_centres(settings):
    x = np.repeat([10.0, 40.0, 100.0], 40) + np.random.default_rng(0).normal(0, 1, 120)
    model = ANFIS(**settings, radius=0.3).fit(x[:, None], np.sqrt(x))
    assert sorted(fuzzy_set.centre for fuzzy_set in model.initial_sets_) == pytest.approx([10, 40, 100], abs=1)


def test_a_grid_starts_evenly_spaced_with_neighbours_crossing_at_a_half():
    X, y = sample_strengths(200, 0)
    for membership in ("gaussian", "bell"):
        low, middle, high, *others = ANFIS([3, 2], start="grid", membership=membership).fit(X, y).initial_sets_
        assert [low.centre, middle.centre, high.centre] == pytest.approx(
            np.linspace(X.min().iloc[0], X.max().iloc[0], 3)
        )
        assert [fuzzy_set.grade((low.centre + middle.centre) / 2) for fuzzy_set in (low, middle)] == pytest.approx(
            [0.5, 0.5]
        )
        assert [(fuzzy_set.input.name, fuzzy_set.label) for fuzzy_set in others] == [("f_c", "low"), ("f_c", "high")]


def test_rule_text_and_trained_sets_reproduce_the_model():
    X, y = sample_strengths(200, 0)
    model = ANFIS(start="grid", membership="bell").fit(X, y)
    case = {"T": 450.0, "f_c": 40.0}
    grades = {
        f"{fuzzy_set.input.name} is {fuzzy_set.label}": fuzzy_set.grade(case[fuzzy_set.input.name])
        for fuzzy_set in model.sets_
    }
    parts = [re.fullmatch("IF (.+) AND (.+) THEN (f_cT = .+)", rule).groups() for rule in model.rules()]
    outputs = [Equation.parse(consequent).evaluate(case) for *_, consequent in parts]
    strengths = [grades[first] * grades[second] for first, second, _ in parts]
    expected = model.predict(pd.DataFrame([case.values()], columns=X.columns))[0]
    assert np.average(outputs, weights=strengths) == pytest.approx(expected, abs=1e-3 * np.ptp(y))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sets": [2, 2, 2], "start": "grid"}, "3 numbers for 2 inputs"),
        ({"sets": [2, 2]}, "sets is"),
        ({"sets": 3, "start": "subtractive"}, "give a radius"),
        ({"membership": "triangle"}, "gaussian, bell"),
        ({"ridge": -1}, "ridge is"),
    ],
)
def test_error_names_the_invalid_parameter(settings, message):
    with pytest.raises(InputError, match=message):
        ANFIS(**settings).fit(*sample_strengths(50, 0))
