import numpy as np
import pandas as pd
import pytest

from eqgen import Equation, EquationRegressor
from eqgen.symbolic.augmentation import blend_pseudo_labels
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset

X = np.array([1.0, 4.0, 9.0])


def blend_labels(labels, formulas, sign):
    synthetic = convert_arrays_to_dataset(pd.DataFrame({"x": X}), pd.Series(labels, name="y"))
    return blend_pseudo_labels(
        synthetic, [Equation.parse(f"y = {formula}") for formula in formulas], 0.5, sign
    ).measured


def test_labels_move_halfway_to_the_median_in_logarithms():
    assert blend_labels(X, ["4*x", "3*x", "1e9*x"], 1) == pytest.approx(2 * X)


def test_negative_labels_stay_negative():
    assert blend_labels(-X, ["-9*x"], -1) == pytest.approx(-3 * X)


def test_labels_of_both_signs_are_blended_linearly():
    assert blend_labels(X - 4, ["x", "2", "x"], 0) == pytest.approx(X - 2)


def test_label_is_unchanged_where_most_equations_are_undefined():
    # At x = 9 one member is negative and one is not a number, which leaves only the outlier.
    labels = blend_labels(X, ["5 - x", "sqrt(5 - x)", "1e9*x"], 1)
    assert labels == pytest.approx([2, 2, 9])


@pytest.mark.parametrize("seed", range(3))
def test_inner_folds_that_miss_an_input_do_not_shrink_its_exponent(seed):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"d": rng.uniform(100, 600, 90), "a": rng.uniform(1, 4, 90), "kind": [*"pqr"] * 30})
    y = 0.4 * X.d**0.8 / X.a**0.5 * np.tile([1, 1.6, 2.5], 30) * rng.lognormal(0, 0.05, 90)
    model = EquationRegressor(effort=0.2, max_size=16, n_jobs=1, random_state=seed).fit(X, y, groups=np.arange(90) // 9)
    short, long = model.predict(pd.DataFrame({"d": 300, "a": [1.5, 3], "kind": "q"}))
    assert np.log2(long / short) == pytest.approx(-0.5, abs=0.05)
