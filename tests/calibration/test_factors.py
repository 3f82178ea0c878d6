import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

import eqgen
from eqgen import InputError
from eqgen.calibration.annex_d import compute_annex_d, interpolate_k_factors
from eqgen.calibration.reliability import Loads, compute_reliability_factors

WORKED_EXAMPLE = pd.DataFrame({"r_t": range(100, 281, 20), "r_e": [112, 118, 161, 170, 176, 231, 238, 247, 301, 296]})
LOADS = {
    "beta": 3.0,
    "combinations": ["1.4*D", "1.2*D + 1.6*L"],
    "cases": [{"D": 1}, {"D": 1, "L": 2}],
    "loads": {"D": {"bias": 1.05, "cov": 0.1}, "L": {"bias": 1, "cov": 0.18}},
}


def run_calibration(frame, equation, target="V", **options):
    return eqgen.calibrate(eqgen.read_table(frame), target, equation, **options)


def test_worked_example_matches_reference_values():
    result = run_calibration(WORKED_EXAMPLE, "r_t", "r_e", scatter={"r_t": 0.08}).to_dict()
    expected = {"b": 1.080609, "V_delta": 0.063447, "gamma_M": 1.208813, "phi": 0.963902}
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_k_factors_match_tables_d1_and_d2():
    k_n, k_dn = zip(*map(interpolate_k_factors, [3, 4, 5, 6, 8, 10, 20, 30, 100]), strict=True)
    assert k_n == (3.37, 2.63, 2.33, 2.18, 2.00, 1.92, 1.76, 1.73, 1.64)
    np.testing.assert_equal(k_dn, (math.nan, 11.40, 7.85, 6.36, 5.07, 4.51, 3.64, 3.44, 3.04))


@pytest.mark.parametrize("n", [4, 5, 6, 8, 10, 20, 30, 50])
def test_k_factors_approximate_student_t(n):
    assert interpolate_k_factors(n) == pytest.approx(t.ppf([0.95, 0.999], n - 1) * math.sqrt(1 + 1 / n), abs=0.05)


@pytest.mark.parametrize("n", [10, 30, 300])
@pytest.mark.parametrize("V_rt", [0, 0.1])
@pytest.mark.parametrize("side", [1, -1], ids=["resistance", "demand"])
def test_simulated_exceedance_of_r_k_and_r_d_matches_nominal_probability(n, V_rt, side):
    """Calibrate many simulated samples, and apply each factor to a population whose inputs scatter."""
    rng, sigma = np.random.default_rng(0), math.sqrt(math.log1p(V_rt**2))
    structures, fractions = (
        np.sort(side * rng.lognormal(0, 0.15, 400_000) * rng.lognormal(-(sigma**2) / 2, sigma, 400_000)),
        [],
    )
    for _ in range(1000):
        predicted = rng.uniform(100, 300, n)
        steps = compute_annex_d(predicted * rng.lognormal(0, 0.15, n), predicted, V_rt, high_is_unsafe=side < 0)
        fractions.append(np.searchsorted(structures, [side * steps.r_k, side * steps.r_d]) / len(structures))
    below_r_k, below_r_d = np.mean(fractions, axis=0)
    assert 0.04 < below_r_k < 0.06
    assert 0.0003 < below_r_d < 0.0017


def test_input_scatter_is_weighted_by_exponents(beams):
    steps = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.16, "d": 0.06}).factors.steps
    assert steps.V_rt == pytest.approx(0.1)


def test_discontinuity_does_not_inflate_input_scatter(beams):
    formula = f"if(f_c <= {beams['f_c [MPa]'][0]}, 0.1, 0.11)*d*sqrt(f_c)"
    assert run_calibration(beams, formula, scatter={"f_c": 0.2}).factors.steps.V_rt == pytest.approx(0.1)


@pytest.mark.parametrize("high_is_unsafe", [False, True])
def test_factors_are_rounded_to_the_safe_side(beams, high_is_unsafe):
    calibration = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.15}, high_is_unsafe=high_is_unsafe)
    steps = calibration.factors.steps
    for equation, exact in ((calibration.characteristic, steps.r_k), (calibration.design, steps.r_d)):
        excess = equation(d=200, f_c=25) / 100 / exact - 1
        assert 0 < (excess if high_is_unsafe else -excess) < 0.01
    assert (steps.r_d > steps.r_k > 1) if high_is_unsafe else (steps.r_d < steps.r_k < 1)


def test_design_equation_requires_scatter(beams):
    calibration = run_calibration(beams, "0.1*d*sqrt(f_c)")
    assert calibration.design is None and calibration.characteristic
    assert not calibration.to_dict()["fit_for_design"]


def test_v_delta_uses_held_out_predictions_on_a_subset(beams, fitted):
    errors = np.log(beams["V [kN]"] / np.array(fitted.held_out.predictions))[beams["d [mm]"] > 300]
    assert run_calibration(beams, fitted, where="d > 300").factors.steps.s_delta == pytest.approx(errors.std())


def test_fitted_predictions_withhold_both_equations(beams, fitted):
    calibration = run_calibration(beams, replace(fitted, held_out=None), scatter={"f_c": 0.15})
    assert (calibration.characteristic, calibration.design) == (None, None)
    assert "fitted to these tests" in calibration.withheld[0]


@pytest.mark.parametrize("invalid_value", [math.nan, math.inf, -3.0])
def test_one_invalid_held_out_prediction_withholds_both_equations(beams, fitted, invalid_value):
    held_out = replace(fitted.held_out, predictions=(*fitted.held_out.predictions[:-1], invalid_value))
    calibration = run_calibration(beams, replace(fitted, held_out=held_out), scatter={"f_c": 0.15})
    assert (calibration.characteristic, calibration.design) == (None, None)
    assert "row 200" in calibration.withheld[0]


def test_tail_rows_are_listed_and_suggested_condition_passes(beams):
    weak_rows = beams["d [mm]"].nlargest(4).index
    beams.loc[weak_rows, "V [kN]"] *= 0.4
    calibration = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.15})
    assert calibration.design is None
    assert sorted(calibration.factors.tails[1].rows) == sorted(weak_rows + 1)
    condition = calibration.withheld[-1].values["condition"]
    assert f"where={condition!r} passes" in calibration.withheld[-1]
    restricted = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.15}, where=condition)
    assert restricted.design.outside({"d": beams["d [mm]"][weak_rows], "f_c": beams["f_c [MPa]"][weak_rows]}).all()


def test_large_input_scatter_does_not_mask_unsafe_bias(beams):
    beams.loc[0, ["d [mm]", "V [kN]"]] = 1e5, 1.7e4 * math.sqrt(beams["f_c [MPa]"][0])
    calibration = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"d": 0.5}, group="none")
    assert not calibration.factors.tails[0].rows
    assert calibration.characteristic is None and "bias='mean' passes" in calibration.withheld[-1]


def test_design_equation_is_bounded_by_calibrated_range(beams):
    design = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.15}, where="d/f_c > 10").design
    assert design.outside({"d": np.array([600, 400]), "f_c": np.array([40, 60])}).tolist() == [False, True]


def test_pipe_friction_power_law_is_withheld(reference_data):
    table = eqgen.read_table(reference_data / "databases" / "smooth_pipe_friction.csv")
    dataset = table.tests("C_f")
    constant, *powers = np.linalg.lstsq(np.c_[np.ones(len(dataset)), np.log(dataset.X)], np.log(dataset.measured))[0]
    formula = "*".join(
        [f"{math.exp(constant)}", *(f"{name}^({p})" for name, p in zip(dataset.input_columns, powers, strict=True))]
    )
    calibration = eqgen.calibrate(table, "C_f", formula, scatter={"Re": 0.01}, group="none")
    assert len(calibration.factors.tails[0].rows) > 0.8 * len(dataset)
    assert (calibration.characteristic, calibration.design) == (None, None)


def test_match_factor_reproduces_reference_fractile(beams):
    factor = run_calibration(beams, "0.1*d*sqrt(f_c)", match="0.4*d").match.factor
    V, d, f_c = beams["V [kN]"], beams["d [mm]"], beams["f_c [MPa]"]
    assert 1 <= (V / (factor * 0.1 * d * np.sqrt(f_c))).quantile(0.05) / (V / (0.4 * d)).quantile(0.05) < 1.003


def test_phi_reaches_target_reliability_index_in_simulation():
    rng, n = np.random.default_rng(0), 2_000_000
    errors = rng.lognormal(0.1, 0.2, n)
    result = compute_reliability_factors(errors, 0.1, Loads.from_toml(LOADS | {"material_bias": 1.1}))
    resistances = errors * 1.1 * rng.lognormal(-math.log(1.01) / 2, math.sqrt(math.log(1.01)), n)
    dead, live = rng.normal(1.05, 0.105, n), rng.normal(2, 0.36, n)
    for phi, factored, load in zip(result.factors, [1.4, 4.4], [dead, dead + live], strict=True):
        assert -norm.ppf(np.mean(resistances * factored / phi < load)) == pytest.approx(3.0, abs=0.02)
    assert min(result.factors) - 0.001 < result.phi <= min(result.factors)


@pytest.mark.parametrize(
    "change",
    [{"beta": "high"}, {"cases": [{"W": 1}]}, {"combinations": ["1.6*L"]}, {"loads": {"D": 1.05}}, {"gamma": 1}],
    ids=str,
)
def test_invalid_loads_are_rejected(change):
    with pytest.raises(InputError):
        Loads.from_toml(LOADS | change)


@pytest.mark.parametrize(
    "options",
    [{"scatter": {"fy": 0.1}}, {"scatter": {"f_c": 15}}, {"bias": "median"}, {"aisi": {"beta": 3}}, {"where": "d < 0"}],
    ids=str,
)
def test_invalid_options_are_rejected(beams, options):
    with pytest.raises(InputError):
        run_calibration(beams, "0.1*d*sqrt(f_c)", **options)


def test_result_has_message_records_and_short_repr(beams):
    result = run_calibration(beams, "0.1*d*sqrt(f_c)")
    records = {record["code"]: record for record in json.loads(json.dumps(result.to_dict()))["messages"]}
    assert "scatter={'f_c': 0.15}" in records["calibration.no_scatter"]["text"]
    assert repr(result).startswith("<CalibrationResult: n=200,") and len(repr(result)) < 100


@pytest.mark.usefixtures("undrawn_figures")
def test_result_is_saved_and_displayed(beams, tmp_path):
    result = run_calibration(beams, "0.1*d*sqrt(f_c)", scatter={"f_c": 0.15})
    assert {"margins.csv", "design.json", "report.html"} <= {path.name for path in result.save(tmp_path)}
    assert f"{result.factors.steps.gamma_M:.3f}" in result._repr_html_()
