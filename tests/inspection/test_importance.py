import json

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen import Equation
from eqgen.core.errors import InputError
from eqgen.inspection.importance import rank_inputs
from eqgen.model_selection import compute_scores
from eqgen.model_selection.partition import partition_dataset
from eqgen.parallel.context import RunContext
from eqgen.surrogates import OnLogarithms
from eqgen.workflows.ranking import rank_by_surrogate, select_best_model

ROW_COUNT = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rank_columns(X, y, **options):
    return rank_inputs(pd.DataFrame(X), y, n_trees=10, **options)


def map_inputs_by_name(importance):
    return {entry.name: entry for entry in importance.inputs}


def test_inputs_are_sorted_and_have_directions(rng):
    a, b, c, unused = rng.uniform(-1, 1, (4, ROW_COUNT))
    y = 3 * a - 2 * b + 2.5 * c**2
    importance = rank_columns({"unused": unused, "c [mm]": c, "λ": b, "a": a}, y)
    directions = [(entry.name, entry.direction) for entry in importance.inputs]
    assert directions == [("a", "rises"), ("lambda_", "falls"), ("c", "mixed"), ("unused", "unclear")]
    # Shuffling an additive term adds twice its variance to the squared error.
    assert importance.inputs[0].permutation.mean == pytest.approx(2 * np.var(3 * a) / y.var(), rel=0.2)
    assert importance.inputs[0].permutation.std > 0
    assert importance.warnings == ()


def test_a_study_ranks_by_its_best_surrogate_and_compares_an_equation(rng, small_forests):
    frame = pd.DataFrame(rng.uniform(1, 5, (100, 4)), columns=["a", "b", "c", "unused"])
    frame["y"] = frame["a"] ** 2 / frame["b"] * frame["c"] ** 0.5
    dataset = eqgen.read_table(frame).tests("y")
    scores = {
        name: compute_scores(dataset.measured, dataset.measured + np.arange(100) % 2 * error)
        for name, error in (("log-forest", 2), ("power law", 1))
    }
    name = select_best_model(scores)
    exact, wrong = (
        rank_by_surrogate(
            name, OnLogarithms(), dataset, partition_dataset(dataset, 0), RunContext(), Equation.parse(text)
        )
        for text in ("a^2/b*sqrt(c)", "a^2*b")
    )
    assert exact.model == "power law"
    # In logarithms the law is linear, so the shares are in proportion to the exponents.
    assert [entry.shap.mean for entry in exact.inputs] == pytest.approx([2 / 3.5, 1 / 3.5, 0.5 / 3.5, 0], abs=0.04)
    assert exact.agreement[0].values["agrees"] and exact.agreement[0].values["overlap"] > 0.97
    verdict, omitted, opposed = wrong.agreement
    assert (verdict.values["agrees"], omitted.values["names"], opposed.values["names"]) == (False, ["c"], ["b"])


def test_a_negative_target_keeps_its_direction(rng):
    a, b = rng.uniform(1, 5, (2, ROW_COUNT))
    entries = map_inputs_by_name(rank_columns({"a": a, "b": b}, -a / b))
    assert (entries["a"].direction, entries["b"].direction) == ("falls", "rises")


def test_permutation_importance_lacks_the_cardinality_bias_of_gini(rng):
    switch = rng.integers(0, 2, ROW_COUNT)
    entries = map_inputs_by_name(
        rank_columns({"noise": rng.random(ROW_COUNT), "switch": switch}, switch + rng.normal(size=ROW_COUNT))
    )
    assert entries["noise"].gini.mean > entries["switch"].gini.mean
    assert entries["noise"].permutation.mean < 0.1 < entries["switch"].permutation.mean


def test_a_category_counts_as_one_input(rng):
    cooling, T = rng.choice(["air", "water", "oven", "=1+1"], ROW_COUNT), rng.random(ROW_COUNT)
    y = pd.Series(cooling).map({"air": 0, "water": -3, "oven": 2, "=1+1": 5}) + T
    importance = rank_columns({"T": T, "cooling": cooling}, y)
    assert [(entry.name, entry.direction) for entry in importance.inputs] == [("cooling", "by level"), ("T", "rises")]
    record = json.loads(json.dumps(importance.to_dict()))
    assert sum(record["gini"].values()) == pytest.approx(1)
    assert sum(record["shap"].values()) == pytest.approx(1)
    assert record["permutation"]["cooling"] == pytest.approx(2, rel=0.15)


def test_collinear_inputs_give_warnings(rng):
    d, p, q, independent = rng.uniform(1, 2, (4, ROW_COUNT))
    X = {
        "d": d,
        "h": np.exp(d + rng.normal(0, 0.03, ROW_COUNT)),
        "p": p,
        "q": q,
        "total": p + q,
        "independent": independent,
    }
    pairs, multicollinear = rank_columns(X, d * p * independent).warnings
    assert "d and h (0.99)" in pairs
    assert "total" in multicollinear
    assert "independent" not in pairs + multicollinear


def test_unpredictable_target_gives_a_warning(rng):
    (warning,) = rank_columns(
        {"a": rng.random(ROW_COUNT), "b": rng.random(ROW_COUNT)}, rng.normal(size=ROW_COUNT)
    ).warnings
    assert "no better than their mean" in warning


def test_ranking_is_invariant_to_input_scale(rng):
    a, b = rng.random((2, ROW_COUNT))
    assert rank_columns({"a": a, "k": b * 1e-12}, 1e-15 * (a + 5 * b)).inputs[0].name == "k"


def test_the_ranking_is_the_same_on_any_number_of_cores(rng):
    X = rng.random((100, 3))
    assert rank_columns(X, X @ [1, 2, 3], n_jobs=1) == rank_columns(X, X @ [1, 2, 3], n_jobs=2)


def test_missing_values_and_a_constant_target_are_rejected(rng):
    with pytest.raises(InputError, match="must vary"):
        rank_columns({"a": rng.random(20)}, np.ones(20))
    with pytest.raises(InputError, match='"a" has empty or non-finite cells'):
        rank_columns({"a": [np.nan, *range(19)]}, rng.random(20))
