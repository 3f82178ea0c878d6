import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_beams():
    """A factory of synthetic data: V = 0.002 b d^0.8 f^0.5, with 8% scatter, in groups of equal size."""

    def make_frame(group_count=12, group_size=8, seed=0, between=0.0):
        rng, n = np.random.default_rng(seed), group_count * group_size
        b, d, f = (rng.uniform(*span, n).round(1) for span in ((100, 400), (150, 900), (20, 90)))
        errors = rng.normal(0, 0.08, n) + np.repeat(rng.normal(0, between, group_count), group_size)
        labels = np.repeat([f"Lab {number}" for number in range(group_count)], group_size)
        shear = (0.002 * b * d**0.8 * f**0.5 * np.exp(errors)).round(2)
        return pd.DataFrame({"source": labels, "b [mm]": b, "d [mm]": d, "f [MPa]": f, "V [kN]": shear})

    return make_frame
