"""Calibration of synthetic data whose errors are correlated within each group."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway, norm, pearsonr

import eqgen
from eqgen.calibration.annex_d import compute_new_study_factors
from eqgen.calibration.reliability import Loads
from eqgen.model_selection.statistics import estimate_variance_components


def simulate_frame(group_count, size=10, seed=0, between=0.15, within=0.10):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(group_count), size)
    x = rng.uniform(100, 1000, len(groups))
    errors = rng.normal(0, between, group_count)[groups] + rng.normal(0, within, len(groups))
    return pd.DataFrame({"source": [f"Lab {group}" for group in groups], "x [kN]": x, "P [kN]": x * np.exp(errors)})


def calibrate(frame, **options):
    return eqgen.calibrate(frame, "P", "P = x", scatter={"x": 0.05}, **options)


def test_variance_components_match_anova():
    errors = np.random.default_rng(0).normal(0, 0.1, (6, 8)) + np.linspace(-0.2, 0.2, 6)[:, None]
    components = estimate_variance_components(errors.ravel(), np.repeat(range(6), 8))
    assert 1 + 8 * (components.s_between / components.s_within) ** 2 == pytest.approx(f_oneway(*errors).statistic)


@pytest.mark.parametrize("group_count", [3, 5, 10, 30])
@pytest.mark.parametrize("is_balanced", [True, False])
@pytest.mark.parametrize("side", [1, -1], ids=["resistance", "demand"])
def test_new_group_exceedance_is_at_most_nominal(group_count, is_balanced, side):
    rng, fractions = np.random.default_rng(group_count), []
    for _ in range(600):
        sizes = np.full(group_count, 10) if is_balanced else rng.geometric(0.2, group_count)
        groups = np.repeat(np.arange(group_count), sizes)
        errors = rng.normal(0, 0.15, group_count)[groups] + rng.normal(0, 0.10, len(groups))
        factors = compute_new_study_factors(estimate_variance_components(errors, groups), 0.0, side < 0)
        fractions.append(side * np.log([factors.r_k, factors.r_d]) / math.hypot(0.15, 0.10))
    beyond_r_k, beyond_r_d = norm.cdf(fractions).mean(axis=0)
    assert 0.03 < beyond_r_k < 0.06
    assert math.isnan(beyond_r_d) if group_count == 3 else beyond_r_d < 0.0025


def test_thirty_groups_give_design_equation_in_80_percent_of_samples():
    assert sum(calibrate(simulate_frame(30, seed=seed)).design is not None for seed in range(20)) >= 16


@pytest.mark.parametrize("group_count", [1, 2])
def test_fewer_than_three_groups_withhold_equations_and_phi(group_count):
    calibration = calibrate(simulate_frame(group_count, size=40))
    assert (calibration.characteristic, calibration.design, calibration.to_dict()["phi"]) == (None, None, None)
    assert "needs 3 independent studies, and a design value 4" in calibration.withheld[0]


def test_three_groups_give_only_characteristic_equation():
    calibration = calibrate(simulate_frame(3))
    assert calibration.characteristic and calibration.design is None


def test_condition_that_selects_two_groups_withholds_equations():
    assert calibrate(simulate_frame(8), where='source == "Lab 1" or source == "Lab 2"').characteristic is None


def test_unlabelled_rows_do_not_count_as_a_required_group():
    frame = simulate_frame(2, size=20)
    frame.loc[[3, 9, 30], "source"] = None
    assert calibrate(frame).characteristic is None


def test_relabelled_duplicates_do_not_add_groups():
    frame = simulate_frame(2, size=20)
    calibration = calibrate(pd.concat([frame, frame.assign(source="Survey of " + frame["source"])]))
    assert calibration.factors.new_study.studies == 2


@pytest.mark.parametrize("high_is_unsafe", [False, True])
def test_safer_of_new_study_and_as_written_is_issued(high_is_unsafe):
    frame = simulate_frame(6)
    result, independent = (calibrate(frame, group=group, high_is_unsafe=high_is_unsafe) for group in (None, "none"))
    values = result.to_dict()
    assert values["as_written"]["r_d"] == independent.to_dict()["r_d"]
    select_safer = max if high_is_unsafe else min
    assert values["r_d"] == select_safer(values["as_written"]["r_d"], values["new_study"]["r_d"])
    assert values["r_d"] != values["as_written"]["r_d"]
    assert result.design(x=500) == pytest.approx(500 * values["r_d"], rel=0.01)


def test_both_resistance_factors_include_between_group_variance():
    loads = {"beta": 3, "combinations": ["1.4*D"], "cases": [{"D": 1}], "loads": {"D": {"bias": 1, "cov": 0.1}}}
    frame, options = simulate_frame(5, size=30), {"loads": Loads.from_toml(loads)}
    grouped, independent = calibrate(frame, **options), calibrate(frame, group="none", **options)
    assert grouped.aisi.phi < 0.97 * independent.aisi.phi
    assert grouped.reliability.phi < 0.97 * independent.reliability.phi


@pytest.mark.parametrize("language", ["latex", "markdown", "python", "c"])
def test_export_states_independence_assumption_without_groups(language):
    design = calibrate(simulate_frame(6, between=0).drop(columns="source")).design
    assert "taken as independent" in " ".join(eqgen.export_equation(design, language).replace("*", "").split())


def test_uncorrelated_predictions_give_no_factor():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x [kN]": rng.uniform(95, 105, 40), "P [kN]": rng.normal(107, 5, 40)})
    values = calibrate(frame).to_dict()
    assert values["aisi"]["C_c"] == pytest.approx(pearsonr(frame["x [kN]"], frame["P [kN]"]).statistic)
    assert (values["phi"], values["design"], values["fit_for_design"]) == (None, None, False)


def test_correlation_below_limit_withholds_only_phi():
    calibration = calibrate(simulate_frame(30, between=0.05, within=0.15), where="x > 550")
    assert 0.5 < calibration.aisi.C_c < 0.8
    assert calibration.aisi.phi is None and calibration.design


def test_constant_predictions_skip_correlation_check():
    frame = pd.DataFrame({"x [kN]": 100.0, "P [kN]": [104, 111, 98, 107, 102, 109]})
    assert calibrate(frame).aisi.phi > 0.8
