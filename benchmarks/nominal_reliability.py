"""The reliability index of members that are sized with the nominal equations, by simulation. All data are synthetic.

Usage: python benchmarks/nominal_reliability.py
"""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import eqgen
from eqgen.calibration.reliability import Loads

TEST_COUNT, SERIES_COUNT, SAMPLE_COUNT, MODEL_SIGMA = 2000, 10, 200_000, 0.15
SCATTER, RATIOS = {"f_c": 0.15, "d": 0.04}, {"f_c": 1.2, "d": 0.99}
LOADS = {
    "combinations": ["1.2*D + 1.6*L"],
    "cases": [{"D": 1, "L": 1}],
    "loads": {"D": {"bias": 1.05, "cov": 0.1}, "L": {"bias": 1.0, "cov": 0.18}},
}
FACTORED_LOAD, MEAN_LOAD, LOAD_STD = 2.8, 2.05, math.hypot(0.105, 0.18)
FORMULAS = {
    "power law": "0.05*f_c^(1/3)*d",
    "sum": "(0.004*f_c + 0.1)*d",
    "cap": "0.03*min(sqrt(f_c), 7)*d",
}
NOMINAL_STRENGTHS = (20, 30, 40, 50, 60)


def simulate_tests(equation: eqgen.Equation, random: np.random.Generator) -> pd.DataFrame:
    columns = {"f_c": random.uniform(20, 90, TEST_COUNT), "d": random.uniform(200, 600, TEST_COUNT)}
    return pd.DataFrame(columns | {"V": equation.evaluate(columns) * random.lognormal(0.1, MODEL_SIGMA, TEST_COUNT)})


def compute_failure_probability(
    equation: eqgen.Equation, clause: eqgen.Equation, f_c: float, has_loads: bool, random: np.random.Generator
) -> float:
    """Sample the inputs and the load, and integrate the model's error. Without loads, the load is the design value."""
    nominal, inputs = {"f_c": f_c, "d": 400.0}, {}
    for name, cov in SCATTER.items():
        sigma = math.sqrt(math.log1p(cov**2))
        inputs[name] = nominal[name] * RATIOS[name] * random.lognormal(-(sigma**2) / 2, sigma, SAMPLE_COUNT)
    load = clause.evaluate(nominal) * (
        random.normal(MEAN_LOAD, LOAD_STD, SAMPLE_COUNT) / FACTORED_LOAD if has_loads else 1
    )
    return float(ndtr((np.log(load / equation.evaluate(inputs)) - 0.1) / MODEL_SIGMA).mean())


def measure_indices(formula: str, beta: float | None) -> dict[str, np.ndarray]:
    """Return each form's index at each of NOMINAL_STRENGTHS, from its mean probability of failure over the series."""
    equation, random = eqgen.Equation.parse(f"V = {formula}"), np.random.default_rng(0)
    loads = Loads.from_toml(LOADS | {"beta": beta}) if beta else None
    probabilities: dict[str, list[list[float]]] = {}
    for _ in range(SERIES_COUNT):
        tests = simulate_tests(equation, random)
        if nominal := eqgen.calibrate(tests, "V", formula, scatter=SCATTER, nominal_ratio=RATIOS, loads=loads).nominal:
            for label, clause in {"gamma_M": nominal.with_gamma, "phi": beta and nominal.with_phi}.items():
                if clause:
                    row = [
                        compute_failure_probability(equation, clause, f, bool(beta), random) for f in NOMINAL_STRENGTHS
                    ]
                    probabilities.setdefault(label, []).append(row)
    return {label: -ndtri(np.mean(rows, axis=0)) for label, rows in probabilities.items()}


if __name__ == "__main__":
    print(f"equation, target, form: index at nominal f_c = {NOMINAL_STRENGTHS}")
    for name, formula in FORMULAS.items():
        for beta in (2.5, 3.5, None):
            for label, indices in measure_indices(formula, beta).items():
                print(f"{name:10} {beta or '3.04 (Annex D)':<15} {label:8}", *(f"{index:.2f}" for index in indices))
