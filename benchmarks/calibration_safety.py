"""How often members from new studies fall below the characteristic and design values that `calibrate` issues.

Synthetic lognormal tests scatter by 15% between studies and 10% within. Each series is calibrated with
`eqgen.calibrate`, and the fraction of members below each issued equation follows from the true distribution.
"""

import argparse
import math

import numpy as np
import pandas as pd
from scipy.special import ndtr

import eqgen

BETWEEN, WITHIN = 0.15, 0.10


def simulate_series(rng: np.random.Generator, study_count: int, is_balanced: bool) -> pd.DataFrame:
    sizes = np.full(study_count, 10) if is_balanced else rng.geometric(0.1, study_count) + 1
    groups = np.repeat(np.arange(study_count), sizes)
    x = np.exp(rng.uniform(math.log(100), math.log(1000), len(groups)))
    errors = rng.normal(0, BETWEEN, study_count)[groups] + rng.normal(0, WITHIN, len(groups))
    return pd.DataFrame({"source": [f"Lab {study}" for study in groups], "x [kN]": x, "P [kN]": x * np.exp(errors)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000, help="series of tests for each row")
    parser.add_argument("--scatter", type=float, default=0.0, help="the COV of the input in real members")
    parser.add_argument("--unbalanced", action="store_true", help="study sizes are geometric, not all 10")
    arguments = parser.parse_args()
    input_variance = math.log1p(arguments.scatter**2)
    deviation = math.sqrt(BETWEEN**2 + WITHIN**2 + input_variance)

    def compute_fraction_below(factors: list[float]) -> str:
        return f"{ndtr((np.log(factors) + input_variance / 2) / deviation).mean():.2%}" if factors else "-"

    print("studies  r_k issued  below r_k  r_d issued  below r_d  below Annex D's r_k and r_d")
    for study_count in (3, 4, 5, 10, 30):
        rng = np.random.default_rng(study_count)
        series = (simulate_series(rng, study_count, not arguments.unbalanced) for _ in range(arguments.series))
        results = [eqgen.calibrate(table, "P", "P = x", scatter={"x": arguments.scatter}) for table in series]
        r_k = [float(r.characteristic.evaluate({"x": 1.0})) for r in results if r.characteristic]
        r_d = [float(r.design.evaluate({"x": 1.0})) for r in results if r.design]
        as_written = [[getattr(r.factors.as_written, name) for r in results] for name in ("r_k", "r_d")]
        print(
            f"{study_count:7}{len(r_k) / len(results):12.0%}{compute_fraction_below(r_k):>11}"
            f"{len(r_d) / len(results):12.0%}{compute_fraction_below(r_d):>11}"
            + "".join(f"{compute_fraction_below(factors):>12}" for factors in as_written)
        )


if __name__ == "__main__":
    main()
