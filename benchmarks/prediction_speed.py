"""CPU time of `predict` on a million synthetic cases, against the same work written by hand.

The version by hand checks the bounds, but not whether a case is unlike any test.
"""

import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqgen
from eqgen.core.arrays import FloatArray
from eqgen.expressions import HeldOut
from eqgen.expressions.validity.domain import TrainingSet

ROWS = 1_000_000
FORMULA = "V = 0.18*(d/a)^0.6*f^0.33*b*d*min(1 + sqrt(200/d), 2)"
RANGES = {"a": (200, 2000), "d": (150, 900), "f": (20, 90), "b": (100, 500)}


def evaluate_with_numpy(a: FloatArray, d: FloatArray, f: FloatArray, b: FloatArray) -> dict[str, object]:
    ratio = d / a
    V = 0.18 * ratio**0.6 * f**0.33 * b * d * np.minimum(1 + np.sqrt(200 / d), 2)
    inside = (a >= 200) & (a <= 2000) & (d >= 150) & (d <= 900) & (f >= 20) & (f <= 90) & (b >= 100) & (b <= 500)
    return {"V": V, "low": 0.8 * V, "high": 1.2 * V, "outside": ~(inside & (ratio >= 0.08) & (ratio <= 4))}


def compare_times(
    title: str, eqgen_action: Callable[[], object], baseline_action: Callable[[], object], repeats: int
) -> None:
    times = [
        min(timeit.repeat(action, timer=time.process_time, number=1, repeat=repeats))
        for action in (eqgen_action, baseline_action)
    ]
    print(f"{title}: {times[0]:.3g} s, and by hand {times[1]:.3g} s ({times[0] / times[1]:.2f} times)")


def main() -> None:
    rng = np.random.default_rng(0)
    cases = {name: rng.uniform(*span, ROWS).round(1) for name, span in RANGES.items()}
    training_columns = {name: values[:500] for name, values in cases.items()}
    equation = eqgen.Equation.parse(FORMULA).with_validity(training_columns)
    predicted = equation.evaluate(training_columns)
    measured = predicted * rng.lognormal(0, 0.1, len(predicted))
    equation = replace(equation, held_out=HeldOut.from_predictions(equation, training_columns, measured, predicted))
    equation = equation.with_training_set(TrainingSet.from_columns(training_columns, measured))
    compare_times(
        "Arrays", lambda: eqgen.predict(equation, values=cases), lambda: evaluate_with_numpy(**cases), repeats=9
    )

    with tempfile.TemporaryDirectory() as directory:
        pd.DataFrame(cases).to_csv(source := Path(directory, "cases.csv"), index=False)

        def run_eqgen() -> None:
            eqgen.predict(equation, eqgen.read_table(source)).save(Path(directory, "ours.csv"))

        def run_pandas() -> None:
            frame = pd.read_csv(source)
            results = evaluate_with_numpy(**{name: frame[name].to_numpy() for name in RANGES})
            frame.assign(**results).to_csv(Path(directory, "theirs.csv"), index=False)

        compare_times("CSV to CSV", run_eqgen, run_pandas, repeats=1)


if __name__ == "__main__":
    main()
