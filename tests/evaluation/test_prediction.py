import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eqgen
from eqgen import InputError
from eqgen.evaluation.intervals import estimate_prediction_interval
from eqgen.expressions import HeldOut


def estimate_interval(measured, predicted, level=0.9, studies=()):
    return estimate_prediction_interval(HeldOut("", tuple(predicted), tuple(measured), studies=tuple(studies)), level)


@pytest.mark.parametrize("kind", ["positive", "negative", "signed"])
@pytest.mark.parametrize("n", [19, 199])
def test_interval_has_nominal_coverage_for_skewed_errors(kind, n):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(400):
        predicted, errors = rng.uniform(1, 9, n + 200) * (-1 if kind == "negative" else 1), rng.gamma(2, 0.5, n + 200)
        predicted -= 6 * (kind == "signed")
        measured = predicted + errors if kind == "signed" else predicted * errors
        low, high = estimate_interval(measured[:n], predicted[:n]).compute_bounds(predicted[n:])
        coverages.append(np.mean((low <= measured[n:]) & (measured[n:] <= high)))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.012)


@pytest.mark.parametrize(("count", "correlation"), [(3, 0.9), (5, 0.6), (10, 0.9), (10, 0)])
def test_interval_from_few_groups_covers_a_new_group(count, correlation):
    """Without the studies' labels, the first three cover 67%, 83% and 82%."""
    rng, coverages = np.random.default_rng(0), []
    for _ in range(200):
        studies = np.repeat(np.arange(count), rng.integers(7, 40, count))
        errors = rng.normal(0, correlation**0.5, count)[studies] + rng.normal(0, (1 - correlation) ** 0.5, len(studies))
        interval = estimate_interval(np.exp(errors), np.ones(len(studies)), studies=studies)
        coverages.append(NormalDist().cdf(math.log(interval.high)) - NormalDist().cdf(math.log(interval.low)))
    assert np.mean(coverages) == pytest.approx(0.91, abs=0.025)


def test_unbalanced_groups_do_not_inflate_the_interval():
    rng, studies, widths = np.random.default_rng(0), np.repeat(np.arange(11), [200, *[5] * 10]), []
    for _ in range(200):
        errors = rng.normal(0, 0.7**0.5, 11)[studies] + rng.normal(0, 0.3**0.5, len(studies))
        interval = estimate_interval(np.exp(errors), np.ones(len(studies)), studies=studies)
        widths.append(math.log(interval.high / interval.low) / (2 * NormalDist().inv_cdf(0.95)))
    assert 1 < np.median(widths) < 1.6


def test_failed_held_out_predictions_widen_the_interval_until_unbounded():
    measured = np.arange(1.0, 100)
    intervals = [
        estimate_interval(measured, np.where((measured >= 50) & (measured < 50 + k), math.nan, 1)) for k in (0, 2, 5)
    ]
    assert [end for entry in intervals[:2] for end in (entry.low, entry.high)] == pytest.approx([5, 95, 3, 97])
    assert not intervals[2].is_bounded


def test_interval_needs_only_the_saved_file(tmp_path, beams, fitted):
    fitted.save(tmp_path / "equation.json")
    result = eqgen.predict(tmp_path / "equation.json", values={"d": "0.2 m", "f_c": 25}, level=0.8)
    expected = 100 * np.quantile(beams["V [kN]"] / np.array(fitted.held_out.predictions), [0.1, 0.9])
    assert result.values[0] == pytest.approx(100)
    assert [result.low[0], result.high[0]] == pytest.approx(expected, rel=0.01)


def test_alternative_is_selected_by_size(tmp_path, fitted):
    replace(fitted, alternatives=(eqgen.Equation.parse("V = 0.7*d"),)).save(tmp_path / "equation.json")
    assert eqgen.predict(f"{tmp_path}/equation.json@3", values={"d": 200}).values[0] == pytest.approx(140)
    with pytest.raises(InputError, match="Choose 3 or 6"):
        eqgen.predict(f"{tmp_path}/equation.json@4")


def test_every_case_keeps_its_row_and_its_other_columns(fitted):
    cases = pd.DataFrame({"beam": ["B1", "B2", "B3"], "span [m]": [4, 5, 6], "d [m]": [0.2, np.nan, 2]})
    frame = eqgen.predict(fitted, cases, {"f_c": 25}).frame()
    assert frame[["beam", "span [m]"]].to_numpy().tolist() == [["B1", 4], ["B2", 5], ["B3", 6]]
    np.testing.assert_allclose(frame["V predicted [kN]"], [100, np.nan, 1000])
    assert frame["flag"].tolist() == ["", "no value of d", f"outside {fitted.validity[0].text}"]


def test_empty_category_fails_only_its_own_row():
    cases = pd.DataFrame({"cooling": ["air", None, "water"], "f_c": [30, 40, 50]})
    result = eqgen.predict('f_c*lookup(cooling, "air": 1, "water": 0.8)', cases)
    np.testing.assert_equal(result.values, [30, np.nan, 40])
    assert result.list_flags()[1] == "no value of cooling"


def test_blockwise_evaluation_matches_numpy(fitted):
    d = np.random.default_rng(0).uniform(50, 1000, 100_000)
    result, bound = eqgen.predict(fitted, values={"d": d, "f_c": 25}), fitted.validity[0]
    np.testing.assert_allclose(result.values, 0.5 * d)
    np.testing.assert_equal(result.outside, (d < bound.low) | (d > bound.high))


@settings(max_examples=20)
@given(d=st.floats(20, 5000))
def test_solving_inverts_the_equation(d):
    inputs = {"c": 300, "rho_l": 0.01, "f_c": 30}
    load = eqgen.reference("punching-en1992").equation(d=d, **inputs)
    assert eqgen.predict("punching-en1992", values={"V": load, **inputs}, solve="d").solution.lowest == pytest.approx(
        [d]
    )


def test_solving_distinguishes_unique_multiple_and_no_solutions():
    result = eqgen.predict("fire-en1992-siliceous", values={"f_c": 40, "f_cT": [27, 40, 45]}, solve="T")
    np.testing.assert_allclose(
        [result.solution.lowest, result.solution.highest], [[450, 20, np.nan], [450, 100, np.nan]]
    )
    assert result.list_flags() == ["", "not the only solution", "no solution"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("if(x < 3, 1, 9)", math.nan), ("1/(x - 3)", 3.2), ("x^2 + 1", 2), ("x + 7", -2), ("x*(6 - x)", 1)],
)
def test_solving_rejects_discontinuities_and_prefers_positive_roots(formula, expected):
    np.testing.assert_allclose(eqgen.predict(formula, values={"y": 5}, solve="x").solution.lowest, [expected])


def test_solution_outside_the_range_is_flagged(fitted):
    result = eqgen.predict(fitted, pd.DataFrame({"f_c [MPa]": [25, 25], "V [MN]": [0.1, 1]}), solve="d")
    assert (result.solution.lowest, result.outside.tolist()) == (pytest.approx([200, 2000]), [False, True])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"d": 200}, "No value was given for f_c"),
        ({"d": 200, "fc": 25}, 'Did you mean "f_c"'),
        ({"d": "1,200", "f_c": 25}, "not a number"),
        ({"d": "200 MPa", "f_c": 25}, "cannot be converted"),
        ({"d": [1, 2], "f_c": [1, 2, 3]}, "differ in shape"),
    ],
)
def test_invalid_values_are_rejected(fitted, values, message):
    with pytest.raises(InputError, match=message):
        eqgen.predict(fitted, values=values)


def test_result_has_a_short_repr_html_message_records_and_files(tmp_path):
    result = eqgen.predict("2*d", pd.DataFrame({"name": ["<b>", "B"], "d": [1, 2]}))
    assert repr(result) == "<PredictionResult of y: 2 cases, 0 outside the range>"
    assert "&lt;b&gt;" in result._repr_html_()
    assert "predict.no_range" in [record["code"] for record in result.to_dict()["messages"]]
    assert result.save(tmp_path) == [tmp_path / "predicted.csv"]
    assert pd.read_csv(tmp_path / "predicted.csv")["y predicted"].tolist() == [2, 4]
