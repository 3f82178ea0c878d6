"""The recommended equation and its headline against the held-out tests, for fronts that are written out here."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.expressions import parse_expression
from eqgen.surrogates import Definition
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.search.space import ParetoPoint

SHORT, LONG = "0.9*x", "x*z^0.3"


@pytest.fixture
def table():
    """Synthetic tests of y = x z^0.3, with 5% scatter."""
    random = np.random.default_rng(0)
    x, z = random.uniform(1, 100, 200), np.exp(random.uniform(-1.5, 0.8, 200))
    return pd.DataFrame({"x": x, "z": z, "y": x * z**0.3 * random.lognormal(0, 0.05, 200)})


@pytest.fixture
def fit_with_fronts(monkeypatch, table):
    """Runs a study whose searches return the given formulas by size, and the index of their choice."""

    def fit(final_front, fold_front, **options):
        def search(dataset, config, context):
            formulas, selected_index = final_front if len(dataset) == len(table) else fold_front
            front = [
                ParetoPoint(dataset.build_equation(parse_expression(text)), size, 0.0, (), True)
                for size, text in formulas.items()
            ]
            return SearchResult(tuple(front), selected_index, "tests")

        monkeypatch.setattr("eqgen.workflows.fit.run.find_equations", search)
        monkeypatch.setattr("eqgen.workflows.fit.cross_validation.find_equations", search)
        surrogates = {"linear": Definition.load("linear")}
        monkeypatch.setattr("eqgen.workflows.fit.cross_validation.default_surrogates", lambda seed: surrogates)
        monkeypatch.setattr("eqgen.workflows.fit.run.rank_by_surrogate", lambda *arguments: None)
        monkeypatch.setattr("eqgen.workflows.fit.run.sweep_surrogate", lambda *arguments: None)
        return eqgen.fit(table, "y", n_jobs=1, **options)

    return fit


def compute_cov(ratios):
    return ratios.std(ddof=1) / ratios.mean()


@pytest.mark.parametrize("factor", ["2800", "1/2800", "-1"])
def test_one_wild_held_out_prediction_moves_the_recommendation_to_the_equation_that_holds_up(
    fit_with_fronts, table, factor
):
    wild = f"{LONG}*if(x >= {float(table['x'].max())}, {factor}, 1)"
    study = fit_with_fronts(({3: SHORT, 5: LONG}, 1), ({3: SHORT, 5: wild}, 1))
    assert study.equation.text == f"y = {SHORT}"
    assert study.held_out.cov == pytest.approx(compute_cov(table["y"] / table["x"]))
    assert any("held-out tests contradict it" in note for note in study.notes)


def test_a_wild_equation_with_no_rival_carries_a_caution(fit_with_fronts, table):
    study = fit_with_fronts(({5: LONG}, 0), ({5: f"{LONG}*if(x >= {float(table['x'].max())}, 1/2800, 1)"}, 0))
    assert study.equation.cautions[0].startswith("Do not rely on this equation")


def test_a_choice_that_the_held_out_tests_bear_out_stands(fit_with_fronts):
    front = {3: SHORT, 5: LONG, 9: f"{LONG}*x^0.001"}, 1
    assert fit_with_fronts(front, front).equation.text == f"y = {LONG}"


def test_the_headline_is_not_that_of_longer_equations_that_the_folds_chose(fit_with_fronts, table):
    front = {3: SHORT, 5: "0.95*x*z^0.12"}
    study = fit_with_fronts((front, 0), (front, 1), least_change=True, form="?")
    ratios = table["y"] / (0.9 * table["x"])
    assert (study.equation.text, study.held_out.cov) == (f"y = {SHORT}", pytest.approx(compute_cov(ratios)))
    prediction = eqgen.predict(study.equation, table)
    assert 0.88 < np.mean((prediction.low <= table["y"]) & (table["y"] <= prediction.high)) < 0.93
    assert eqgen.calibrate(table, "y", study.equation).factors.steps.s_delta == pytest.approx(np.log(ratios).std())


def test_the_shortest_correction_gives_way_to_one_with_half_its_error(fit_with_fronts):
    front = {3: SHORT, 5: LONG}, 0
    assert fit_with_fronts(front, front, least_change=True, form="?").equation.text == f"y = {LONG}"


def test_the_headline_is_not_that_of_better_equations_of_the_same_size(fit_with_fronts):
    study = fit_with_fronts(({5: "0.9*x^1.02"}, 0), ({5: LONG}, 0))
    assert study.held_out.cov == pytest.approx(study.fitted.cov, rel=0.03)


def test_a_form_that_the_folds_spell_longer_is_still_its_counterpart(fit_with_fronts):
    study = fit_with_fronts(({3: SHORT, 5: LONG}, 1), ({3: SHORT, 7: f"1.01*{LONG}"}, 1))
    assert study.held_out.cov == pytest.approx(study.fitted.cov)
