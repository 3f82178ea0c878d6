import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eqgen.core.errors import InputError
from eqgen.surrogates import ANFIS, TanhNetwork

FORMAT_1_PATHS = {
    TanhNetwork: Path(__file__).parent / "network" / "format_1.json",
    ANFIS: Path(__file__).parent / "anfis" / "format_1.json",
}


@pytest.mark.parametrize(
    "model",
    [
        TanhNetwork((3, 2), output_activation="logistic"),
        ANFIS([2, 3], start="grid", membership="bell", firing="minimum"),
    ],
    ids=["network", "ANFIS"],
)
def test_save_and_load_round_trip(model, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (80, 2)), columns=["ρ [%]", "f'c [MPa]"])
    model.fit(X, X.prod(axis=1).rename("V [kN]")).save(tmp_path / "model.json")
    loaded = type(model).load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.to_equation() == model.to_equation()
    assert getattr(loaded, "initial_sets_", None) == getattr(model, "initial_sets_", None)
    assert np.array_equal(loaded.fit(X, X.prod(axis=1)).predict(X), model.predict(X))


def test_a_network_of_format_1_still_loads():
    assert TanhNetwork.load(FORMAT_1_PATHS[TanhNetwork]).predict([[400]]) == pytest.approx(
        150 + 100 * (0.8 * np.tanh(0.85) - 0.2)
    )


def test_an_anfis_of_format_1_still_loads():
    strengths = np.exp(-0.5 * np.array([(0.5 + 0.75) / 0.5, (0.5 - 1) / 0.8]) ** 2)
    expected = 150 + 100 * np.average([0.2 * 0.5 - 0.5, 0.6 * 0.5 + 0.3], weights=strengths)
    assert ANFIS.load(FORMAT_1_PATHS[ANFIS]).predict([[400]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model_class", "old", "new", "message"),
    [
        (TanhNetwork, '"format": 1', '"format": 2', "Upgrade eqgen"),
        (TanhNetwork, '"network"', '"ANFIS"', "not an eqgen network file"),
        (TanhNetwork, '"layers"', '"slices"', "'layers' is missing"),
        (TanhNetwork, "[[1.5]]", "[[1.5, 2]]", "weights should hold 1 x 1"),
        (TanhNetwork, "[[1.5]]", "[[NaN]]", "finite"),
        (TanhNetwork, '"activation": "linear"', '"activation": "cubic"', "damaged"),
        (TanhNetwork, '"name": "d"', '"name": "d; print(1)"', "not a valid variable"),
        (TanhNetwork, '"name": "d"', '"name": "V"', "different name"),
        (TanhNetwork, "[100.0, 500.0]", "[500.0, 100.0]", "ends below"),
        (ANFIS, '"format": 1', '"format": 2', "Upgrade eqgen"),
        (ANFIS, "[[0], [1]]", "[[0], [2]]", "damaged"),
        (ANFIS, "[[0], [1]]", "[[0], [-1]]", "one set on each input"),
        (ANFIS, "[0.5, 0.8]", "[0.0, 0.8]", "width"),
        (ANFIS, '"notes": []}', '"no', "not JSON"),
    ],
)
def test_error_describes_a_corrupt_or_newer_file(model_class, old, new, message, tmp_path):
    text = json.dumps(json.loads(FORMAT_1_PATHS[model_class].read_text(encoding="utf-8")))
    (tmp_path / "model.json").write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        model_class.load(tmp_path / "model.json")
