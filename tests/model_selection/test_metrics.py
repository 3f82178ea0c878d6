import json
import statistics

import numpy as np
import pytest
from scipy.stats import pearsonr, variation
from sklearn import metrics

from eqgen.core.errors import InputError
from eqgen.model_selection import compute_scores, find_worst_band

# Strength loss in percent: measured, then predicted by BP, PSO-BP and a forest. From Table 6 of "Prediction of
# Compressive Strength Loss of Normal Concrete after Exposure to High Temperature".
LOSSES = np.array([
    (-8.14, -4.61, -5.57, -5.13), (-17.22, -14.37, -15.83, -16.98),
    (-40.00, -37.42, -41.23, -39.61), (-64.81, -64.14, -65.03, -62.03),
    (-8.14, -8.27, -7.99, -9.01), (-20.22, -16.68, -21.07, -20.66),
    (-45.02, -37.69, -47.51, -47.22), (-68.88, -65.36, -69.32, -70.23),
    (-12.47, -13.15, -11.73, -12.40), (-25.76, -27.39, -25.82, -24.92),
    (-45.15, -47.86, -46.22, -42.79), (-71.19, -70.37, -69.61, -68.11),
    (-11.31, -10.96, -12.62, -11.80), (-21.56, -22.92, -22.56, -23.19),
    (-39.01, -43.83, -38.91, -38.93), (-75.57, -77.17, -77.14, -74.32),
    (-8.41, -7.59, -10.23, -6.99), (-19.25, -16.00, -23.23, -20.20),
    (-37.83, -36.47, -39.67, -38.90), (-67.39, -64.00, -68.22, -66.39),
    (-8.14, -8.14, -8.19, -9.13), (-17.63, -16.10, -18.11, -15.19),
    (-39.46, -34.44, -40.34, -38.92), (-64.27, -61.42, -63.28, -64.02),
    (-6.63, -8.21, -7.91, -7.24), (-19.70, -21.03, -21.19, -18.93),
    (-44.69, -46.11, -47.91, -44.93), (-66.24, -68.31, -69.01, -67.29),
])  # fmt: skip
MEASURED = LOSSES[:, 0]


@pytest.mark.parametrize(("column", "mean", "largest"), [(1, 8.88, 43.37), (2, 6.37, 31.57), (3, 5.70, 36.98)])
def test_relative_errors_match_published_values(column, mean, largest):
    scores = compute_scores(MEASURED, LOSSES[:, column])
    assert (scores.mape, scores.max_ape, scores.aa) == pytest.approx((mean, largest, 100 - mean), abs=0.005)


def test_metrics_match_scipy_and_sklearn():
    predicted = LOSSES[:, 1]
    scores = compute_scores(MEASURED, predicted)
    rmse = metrics.root_mean_squared_error(MEASURED, predicted)
    assert scores.r == pytest.approx(pearsonr(MEASURED, predicted).statistic)
    assert scores.r2 == pytest.approx(metrics.r2_score(MEASURED, predicted))
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(MEASURED, predicted))
    assert (scores.rmse, scores.rrmse) == pytest.approx((rmse, -100 * rmse / statistics.mean(MEASURED)))
    for ratio, values in [
        (scores.test_over_predicted, MEASURED / predicted),
        (scores.predicted_over_test, predicted / MEASURED),
    ]:
        expected = (
            statistics.mean(values),
            statistics.stdev(values),
            variation(values, ddof=1),
            min(values),
            max(values),
        )
        assert (ratio.mean, ratio.std, ratio.cov, ratio.min, ratio.max) == pytest.approx(expected)


def test_mean_and_cov_are_of_measured_over_predicted():
    scores = compute_scores([2, 6], [2, 2])
    assert (scores.mean, scores.cov) == pytest.approx((2, 2**0.5 / 2))


def test_where_scores_only_masked_rows():
    scores = compute_scores([0, 10, 20], [np.nan, 11, 18], where=np.array([False, True, True]))
    assert (scores.n, scores.broken, scores.mape) == (2, 0, pytest.approx(10))


@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_non_finite_prediction_is_counted_and_leaves_metrics_undefined(failure):
    scores = compute_scores([1, 2, 3, 4], [1, 2, 3, failure])
    assert (scores.n, scores.broken) == (4, 1)
    assert {scores.mean, scores.cov, scores.r, scores.r2, scores.rmse, scores.mae, scores.mape} == {None}
    assert "1 of 4" in scores.reason
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["cov"] is None


@pytest.mark.parametrize(
    ("measured", "predicted", "cause", "has_mape"),
    [
        ([0, 2, 4], [1, 2, 3], "zero in 1 of 3", False),
        ([-1, 2, 4], [-1, 2, 3], "both signs", False),
        ([1, 2, 4], [-1, 2, 3], "wrong sign for 1 of 3", True),
    ],
)
def test_undefined_ratios_are_none_with_reason(measured, predicted, cause, has_mape):
    scores = compute_scores(measured, predicted)
    assert scores.cov is None and scores.predicted_over_test is None
    assert (scores.mape is not None) == has_mape
    assert cause in scores.reason
    assert scores.r2 == pytest.approx(metrics.r2_score(measured, predicted))


def test_single_row_has_mean_but_no_cov():
    scores = compute_scores([3], [2])
    assert (scores.mean, scores.cov, scores.r2, scores.r) == (1.5, None, None, None)


def test_column_vector_of_predictions_is_rejected():
    with pytest.raises(InputError, match="one prediction for each test"):
        compute_scores(np.ones(3), np.ones((3, 1)))


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    return {name: rng.uniform(1, 11, 400) for name in "abc"}


def test_worst_band_locates_injected_error(columns):
    measured = columns["a"] * columns["c"]
    is_perturbed = (columns["b"] > 4) & (columns["b"] < 5.5)
    band = find_worst_band(columns, measured, measured / np.where(is_perturbed, 1.5, 1.01))
    assert band.name == "b"
    assert 4 < band.low < band.high < 5.5
    assert band.n == np.sum((columns["b"] >= band.low) & (columns["b"] <= band.high)) == 40
    assert band.scores.mean == pytest.approx(1.5)


def test_worst_band_can_be_on_prediction_axis(columns):
    predicted = columns["a"] - columns["c"]
    band = find_worst_band(columns, predicted + 3 * (np.abs(predicted) < 1), predicted)
    assert band.name is None
    assert -1 < band.low < band.high < 1


def test_non_finite_predictions_rank_worst(columns):
    measured = columns["a"]
    predicted = np.where(columns["b"] > 10.5, np.nan, measured * np.where(columns["c"] < 3, 50, 1))
    band = find_worst_band(columns, measured, predicted)
    assert (band.name, band.scores.broken) == ("b", np.isnan(predicted).sum())


def test_too_few_rows_give_no_band():
    values = np.arange(1.0, 11)
    assert find_worst_band({"a": values}, values, values + 1) is None
