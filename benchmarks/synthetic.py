"""Synthetic tests for the benchmarks of speed."""

import numpy as np
import pandas as pd

_GROUP_COUNT = 40


def generate_synthetic_table(rows: int, inputs: int, noise_inputs: int = 0) -> pd.DataFrame:
    """Return a power law times one sum, with an offset for each group and 10% scatter. `y` is the target."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 10, (rows, inputs)).round(3)
    exponents = np.r_[np.linspace(1, -0.5, inputs - noise_inputs), np.zeros(noise_inputs)]
    groups = np.sort(rng.integers(min(_GROUP_COUNT, rows // 8), size=rows))
    errors = rng.normal(0, 0.05, _GROUP_COUNT)[groups] + rng.normal(0, 0.1, rows)
    y = 10 * (X**exponents).prod(axis=1) * (1 + 2 * X[:, 1] / X[:, 0]) * np.exp(errors)
    columns = {f"x_{number} [mm]": column for number, column in enumerate(X.T, start=1)}
    return pd.DataFrame({"source": np.char.add("Synthetic ", groups.astype(str)), **columns, "y [kN]": y.round(3)})
