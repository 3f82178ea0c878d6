"""The equations at nominal values. All tests are synthetic, with a known lognormal model error."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import eqgen
from eqgen import Equation, InputError
from eqgen.calibration.reliability import Loads

POWER_LAW, CAPPED = "0.05*f_c^(1/3)*d", "0.03*min(sqrt(f_c), 7)*d"
SCATTER, RATIOS, MODEL_SIGMA = {"f_c": 0.15, "d": 0.04}, {"f_c": 1.2, "d": 0.97}, 0.15
LOADS = {
    "beta": 3.5,
    "combinations": ["1.2*D + 1.6*L"],
    "cases": [{"D": 1, "L": 1}],
    "loads": {"D": {"bias": 1.05, "cov": 0.1}, "L": {"bias": 1, "cov": 0.18}},
}


def calibrate(formula, median=1.0, **options):
    """Calibrate on tests whose errors are the quantiles of the model error, so that there is no sampling error."""
    random = np.random.default_rng(0)
    columns = {"f_c": random.uniform(20, 90, 600), "d": random.uniform(200, 600, 600)}
    errors = median * np.exp(MODEL_SIGMA * ndtri(random.permutation(np.arange(0.5, 600)) / 600))
    frame = pd.DataFrame(columns | {"V": Equation.parse(formula).evaluate(columns) * errors})
    return eqgen.calibrate(frame, "V", formula, **{"scatter": SCATTER, "nominal_ratio": RATIOS} | options)


def simulate_index(formula, clause, f_c, load=(1, 0), median=1.0):
    """Return the index of a member under a normal `load`: its mean and deviation, as multiples of the design value."""
    random, nominal, inputs = np.random.default_rng(1), {"f_c": f_c, "d": 400}, {}
    for name, cov in SCATTER.items():
        sigma = math.sqrt(math.log1p(cov**2))
        inputs[name] = nominal[name] * RATIOS[name] * random.lognormal(-(sigma**2) / 2, sigma, 100_000)
    demand = clause.evaluate(nominal) * random.normal(*load, 100_000)
    return -ndtri(ndtr(np.log(demand / (median * Equation.parse(formula).evaluate(inputs))) / MODEL_SIGMA).mean())


@pytest.mark.parametrize("median", [1, 2.5])
@pytest.mark.parametrize("formula", [POWER_LAW, "f_c^(1/3)*d/20"], ids=["merged factor", "named factor"])
def test_members_reach_the_target_reliability_index(formula, median):
    nominal = calibrate(formula, median, loads=Loads.from_toml(LOADS)).nominal
    assert nominal.phi <= 1 <= nominal.gamma_M
    for clause in (nominal.with_phi, nominal.with_gamma):
        assert 3.49 < simulate_index(formula, clause, 35, (2.05 / 2.8, 0.2084 / 2.8), median) < 3.6


def test_no_member_falls_below_the_target_near_a_cap():
    """At the cap, the mean strength's margin over its nominal value is worth nothing."""
    clause = calibrate(CAPPED, loads=Loads.from_toml(LOADS)).nominal.with_phi
    indices = [simulate_index(CAPPED, clause, f_c, (2.05 / 2.8, 0.2084 / 2.8)) for f_c in (25, 42, 49, 56, 70)]
    assert 3.48 < min(indices) < 3.6


def test_factors_without_loads_reach_the_indices_of_annex_d_and_aisi():
    nominal = calibrate(POWER_LAW, bias="mean").nominal
    assert 3.03 < simulate_index(POWER_LAW, nominal.with_gamma, 35) < 3.14
    # AISI's load effect is lognormal, with a COV of 0.21 and a mean of 1/1.52 of the factored one.
    resistance = 0.05 * (1.2 * 35) ** (1 / 3) * 0.97 * 400 * math.exp(MODEL_SIGMA**2 / 2)
    margin = math.log(1.52 * resistance / nominal.with_phi(f_c=35, d=400))
    assert margin / math.hypot(0.151, 0.05, 0.04, 0.21) == pytest.approx(2.53, abs=0.05)


def test_design_demand_is_rounded_upward():
    nominal = calibrate(POWER_LAW, bias="mean", high_is_unsafe=True).nominal
    assert nominal.with_phi is None
    assert -3.14 < simulate_index(POWER_LAW, nominal.with_gamma, 35) < -3.03


@pytest.mark.parametrize(("ratio", "high_is_unsafe"), [(2, False), (0.5, True)])
def test_conversion_rounds_to_the_safe_side_although_the_ratio_outweighs_the_margin(ratio, high_is_unsafe, tmp_path):
    f_y, errors = np.linspace(300, 600, 60), np.exp(0.05 * ndtri(np.arange(0.5, 60)[np.arange(60) * 7 % 60] / 60))
    frame = pd.DataFrame({"f_y [MPa]": f_y, "N [kN]": 0.5 * f_y * errors})
    options = {"scatter": {"f_y": 0.05}, "nominal_ratio": {"f_y": ratio}, "high_is_unsafe": high_is_unsafe}
    eqgen.calibrate(frame, "N", "0.5*f_y", **options).nominal.with_gamma.save(tmp_path / "nominal.json")
    clause, units = Equation.load(tmp_path / "nominal.json"), {"MPa": "ksi", "kN": "kip"}
    exact, rounded = (clause.in_units(units, should_round).evaluate({"f_y": 50}) for should_round in (False, True))
    assert rounded > exact if high_is_unsafe else rounded < exact


def test_factors_are_merged_or_named():
    result = calibrate(POWER_LAW)
    assert result.nominal.with_phi.text == f"V_n = {POWER_LAW}\nphi = {result.nominal.phi}\nV_r = phi*V_n"
    assert result.nominal.with_gamma.text.splitlines()[0].count("*") == result.design.text.count("*") == 2
    assert calibrate("f_c^(1/3)*d/20").design.text.splitlines()[1] == "V_d = k_d*f_c^(1/3)*d/20"


def test_range_keeps_the_mean_inputs_among_the_tests(tmp_path):
    result = calibrate(POWER_LAW)
    result.nominal.with_phi.save(tmp_path / "clause.json")
    cases = {"f_c": np.array([74.0, 76.0]), "d": 400}  # The strongest test has 90 = 1.2 * 75.
    assert Equation.load(tmp_path / "clause.json").outside(cases).tolist() == [False, True]


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        (POWER_LAW, {"scatter": {"d": 0.04}}, "no scatter"),
        (POWER_LAW, {"scatter": {}}, "No scatter"),
        ("0.02*sqrt(f_c - 19)*d", {}, "not a positive number for the members"),
    ],
)
def test_nominal_equations_are_withheld(formula, options, reason):
    result = calibrate(formula, **options)
    assert result.nominal is None and any(reason in text for text in result.withheld)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nominal_ratio": {"b": 1.1}}, "does not use"),
        ({"nominal_ratio": {"f_c": 20}}, "mean over the nominal"),
        ({"nominal_ratio": {"f_c": math.nan}}, "mean over the nominal"),
        ({"aisi": {"M_m": 1.1}}, "counted twice"),
        ({"loads": Loads.from_toml(LOADS | {"material_bias": 1.1})}, "counted twice"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        calibrate(POWER_LAW, **options)
