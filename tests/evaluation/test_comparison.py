import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import eqgen
from eqgen import InputError
from eqgen.evaluation.provenance import PredictionBasis
from eqgen.evaluation.statistics import compute_ratio_statistics, estimate_cov_ratio


def check_frame(frame, *equations, target="V", **options):
    return eqgen.check(eqgen.read_table(frame), target, equations, **options)


def test_demerits_match_a_published_count_and_limits_belong_to_the_upper_class():
    ratios = np.repeat([0.49, 0.50, 0.85, 1.15, 2.00], [20, 115, 41, 39, 15])
    result = compute_ratio_statistics(ratios, np.ones(230))
    assert (result.demerit_classes, result.demerits) == ((20, 115, 41, 39, 15), 844)
    assert result.unconservative == 176 / 230


def test_high_is_unsafe_uses_the_upper_tail():
    result = compute_ratio_statistics(np.linspace(0.5, 3, 101), np.ones(101), high_is_unsafe=True)
    assert (result.fractile, result.unconservative) == pytest.approx((2.875, 80 / 101))


def test_us_units_give_the_same_ratios_as_si():
    si = pd.DataFrame({"d [mm]": [254, 508], "c [mm]": [304.8, 254], "f_c [MPa]": [30, 40], "V [kN]": [900, 2500]})
    us = (si / [25.4, 25.4, 0.00689475729, 4.44822162]).set_axis(["d [in]", "c [in]", "f'c [psi]", "V [kip]"], axis=1)
    us_result, si_result = (check_frame(frame, "punching-aci318-14") for frame in (us, si))
    assert us_result.verdicts[0].overall.scores.mean == pytest.approx(si_result.verdicts[0].overall.scores.mean)
    assert {'Converted d from "in" to "mm".', "Took the column fc for f_c."} <= set(us_result.evaluation.notes)


def test_kelvin_converts_exactly_to_a_breakpoint():
    frame = pd.DataFrame({"f_c [MPa]": [40, 40], "T [K]": [723.15, 293.15], "f_cT [MPa]": [40, 40]})
    assert check_frame(frame, "fire-asce-1992", target="f_cT").evaluation.models[0].predicted.tolist() == [40, 40]


@pytest.mark.parametrize(
    ("equation", "define", "message"),
    [
        ("punching-aci318-14", [], r"no column for c \(side of the square column, mm\)"),
        ("punching-aci318-14", ["c = 2*w"], r"define=\['c \[UNIT\] = "),
        ("punching-aci318-14", ["c [MPa] = f_c"], "cannot be converted"),
        ("0.9*V", [], "uses the measured V"),
        ("0.9*twice", ["twice = 2*V"], "uses the measured V"),
    ],
)
def test_missing_incompatible_or_leaking_column_is_rejected(beams, equation, define, message):
    with pytest.raises(InputError, match=message):
        check_frame(beams.assign(**{"w [in]": beams["d [mm]"] / 50}), equation, define=define)


def test_missing_unit_is_inferred_only_from_a_matching_range(beams, fitted):
    unitless = beams.rename(columns={"d [mm]": "d", "f_c [MPa]": "f_c"})
    assert "d has no unit, and was taken to be in mm." in check_frame(unitless, fitted).evaluation.notes
    with pytest.raises(InputError, match=re.escape("Give read_table(units={'d': 'UNIT'}), with")):
        check_frame(unitless.assign(d=unitless.d / 25.4), fitted)
    with pytest.raises(
        InputError, match=re.escape("Give read_table(units={'d': 'UNIT', 'c': 'UNIT', 'rho_l': 'UNIT'})")
    ):
        check_frame(unitless.assign(c=300, rho_l=1.2), "punching-en1992")


def test_unchecked_bound_is_reported(beams):
    notes = check_frame(beams, "shear-aci318-14", define=["b_w [mm] = d/2"]).evaluation.notes
    assert any("2 <= a_d, which was not checked" in note for note in notes)


def test_missing_input_of_one_equation_drops_the_row_for_all(beams):
    beams.loc[:4, "f_c [MPa]"] = np.nan
    comparison = check_frame(beams, "0.7*d", "0.1*d*sqrt(f_c)")
    assert [score.overall.scores.n for score in comparison.verdicts] == [195, 195]
    assert "Left out 5 rows (1-5): no value of f_c." in comparison.evaluation.notes


@pytest.mark.parametrize("change", ["none", "shuffled", "subset", "other units"])
def test_fitted_rows_use_held_out_predictions(beams, fitted, change):
    frame = beams.sample(frac=1, random_state=0) if change == "shuffled" else beams
    frame = frame[frame["d [mm]"] > 400] if change == "subset" else frame
    expected = np.array(fitted.held_out.predictions)[frame.index]
    if change == "other units":
        frame = frame.assign(**{"d [mm]": frame["d [mm]"] / 25.4, "V [kN]": frame["V [kN]"] * 1000})
        frame, expected = frame.rename(columns={"d [mm]": "d [in]", "V [kN]": "V [N]"}), expected * 1000
    (score,) = check_frame(frame, fitted).verdicts
    assert score.model.basis is PredictionBasis.HELD_OUT
    np.testing.assert_allclose(score.model.predicted, expected)
    assert score.fitted.scores.cov < 0.6 * score.overall.scores.cov


def test_new_rows_use_direct_predictions(beams, fitted):
    new = beams.assign(**{"V [kN]": beams["V [kN]"] + 0.5})
    direct = 0.1 * beams["d [mm]"] * np.sqrt(beams["f_c [MPa]"])
    assert check_frame(new, fitted).evaluation.models[0].basis is PredictionBasis.NEW_TESTS
    mixed = check_frame(pd.concat([beams, new]), fitted).evaluation.models[0]
    np.testing.assert_allclose(mixed.predicted, [*fitted.held_out.predictions, *direct])


def test_equation_without_held_out_predictions_has_fitted_basis(beams, fitted):
    assert check_frame(beams, replace(fitted, held_out=None)).evaluation.models[0].basis is PredictionBasis.FITTED


def test_constant_factor_changes_bias_but_not_scatter(beams):
    margin, worse = check_frame(beams, "0.1*d*sqrt(f_c)", "0.05*d*sqrt(f_c)", "0.7*d").differences
    assert (margin.scatter.value, margin.bias.value) == pytest.approx((1, 0.5))
    assert not margin.scatter.is_different_from(1)
    assert worse.scatter.high < 1


def test_cov_ratio_false_positive_rate_is_five_percent():
    rng, studies = np.random.default_rng(0), np.repeat(np.arange(30), 12)

    def draw_ratios():
        return np.exp(rng.normal(0, 0.15, 30)[studies] + rng.normal(0, 0.1, 360))

    pairs = [(draw_ratios(), draw_ratios()) for _ in range(1000)]
    assert 0.03 < np.mean([estimate_cov_ratio(*pair, studies).is_different_from(1) for pair in pairs]) < 0.075
    assert np.mean([estimate_cov_ratio(*pair, np.arange(360)).is_different_from(1) for pair in pairs]) > 0.25


def test_trend_with_an_unused_input_matches_spearman(beams):
    trends = check_frame(beams, "0.7*d").verdicts[0].trends
    expected = spearmanr(beams["f_c [MPa]"], beams["V [kN]"] / beams["d [mm]"]).statistic
    assert trends["f_c"].correlation.value == pytest.approx(expected, abs=1e-4)
    assert trends["f_c"].correlation.is_different_from(0) and not trends["d"].correlation.is_different_from(0)
    assert trends["f_c"].lowest_third < 0.85 < 1.1 < trends["f_c"].highest_third


def test_statistics_by_group_and_by_range(beams):
    subsets = check_frame(beams, "0.7*d", by=["source", "d=300,600"]).verdicts[0].subsets
    ratios = beams["V [kN]"] / (0.7 * beams["d [mm]"])
    assert {k: v.scores.mean for k, v in subsets["source"].items()} == pytest.approx(
        ratios.groupby(beams.source).mean().to_dict()
    )
    assert subsets["d=300,600"]["300 <= d < 600"].scores.n == beams["d [mm]"].between(300, 599).sum()


def test_signed_target_is_compared_by_rmse(beams):
    beams["V [kN]"] -= 300
    (difference,) = check_frame(beams, "0.1*d*sqrt(f_c) - 300", "0.7*d - 300").differences
    assert (difference.measure, difference.bias) == ("RMSE", None)
    assert difference.scatter.high < 1


def test_surrogate_scores_match_train(beams):
    table = eqgen.read_table(beams)
    comparison = eqgen.check(table, "V", "0.7*d", surrogates=["linear"])
    assert (
        comparison.verdicts[1].overall.scores == eqgen.train(table, "V", "linear").trials["linear"].scores["held_out"]
    )


@pytest.mark.usefixtures("empty_figure_files")
def test_result_has_a_short_repr_html_message_records_and_files(beams, fitted, tmp_path):
    result = check_frame(beams, fitted, "0.7*d")
    assert repr(result) == "<CheckResult of V: 2 models on 200 tests>"
    assert "<table" in result._repr_html_()
    records = {record["code"]: record for record in json.loads(json.dumps(result.to_dict()))["messages"]}
    assert records["evaluation.held_out"]["values"]["count"] == 200
    assert {"ratios.csv", "report.html"} <= {path.name for path in result.save(tmp_path)}
