import tomllib

import numpy as np
import pandas as pd
import pytest

from eqgen.core.errors import InputError
from eqgen.core.resources import get_bundled_directory
from eqgen.surrogates import TanhNetwork

COMMON = {
    "activation": "tansig",
    "output_activation": "purelin",
    "inputs": {"d [mm]": [100, 500], "f'c [MPa]": [20, 60]},
    "target": {"V [kN]": [50, 250]},
}
MATLAB = COMMON | {"IW": [[0.5, -1.0], [0.25, 2.0]], "LW": [[0.75, -0.5]], "b": [[0.1, -0.2], [0.3]]}
HIDDEN_LAYER = {"(Bias)": [0.1, -0.2], "fc": [-1.0, 2.0], "d [mm]": [0.5, 0.25]}
OUTPUT_LAYER = {"H(1:2)": -0.5, "(Bias)": 0.3, "H(1:1)": 0.75}
SPSS = COMMON | {"layers": [HIDDEN_LAYER, OUTPUT_LAYER]}
CASE = pd.DataFrame({"d [mm]": [400.0], "f'c [MPa]": [35.0]})


def compute_expected_output(d, fc):
    """Return the scaled output for scaled inputs."""
    return 0.75 * np.tanh(0.5 * d - fc + 0.1) - 0.5 * np.tanh(0.25 * d + 2 * fc - 0.2) + 0.3


@pytest.mark.filterwarnings("ignore::eqgen.core.errors.RangeWarning")
@pytest.mark.parametrize(("grade", "f_c", "T", "expected"), [("normal", 31, 309, 27.0), ("high", 106, 350, 71.2)])
def test_the_published_tables_give_the_papers_examples(grade, f_c, T, expected):
    """Ali and Abu-Alsaad (2025), Tables 4 and 8."""
    text = (get_bundled_directory("surrogates") / f"fire-{grade}-strength.toml").read_text(encoding="utf-8")
    network = TanhNetwork.from_weights(tomllib.loads(text)["weights"])
    assert network.predict(pd.DataFrame({"f_c [MPa]": [f_c], "T [degC]": [T]})) == pytest.approx([expected], abs=0.05)
    assert network.to_equation()(f_c=f_c, T=T) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("table", [MATLAB, MATLAB | {"LW": [0.75, -0.5]}, SPSS])
def test_both_layouts_match_the_closed_form(table):
    assert TanhNetwork.from_weights(table).predict(CASE) == pytest.approx(
        [150 + 100 * compute_expected_output(0.5, -0.25)]
    )


@pytest.mark.parametrize(
    ("entry", "scaled"),
    [
        ({"xoffset": 100, "gain": 0.005, "ymin": -1}, 0.5),
        ({"xoffset": 100, "gain": 0.0025, "ymin": 0}, 0.75),
        ({"min": 100, "max": 500, "onto": [0.1, 0.9]}, 0.7),
        ({"min": 100, "max": 500, "mean": 250, "sd": 75}, 2.0),
    ],
)
def test_every_scaling_format_is_applied(entry, scaled):
    network = TanhNetwork.from_weights(MATLAB | {"inputs": {"d [mm]": entry, "f'c [MPa]": [20, 60]}})
    bound = network.to_equation().validity[0]
    assert network.predict(CASE) == pytest.approx([150 + 100 * compute_expected_output(scaled, -0.25)])
    assert (bound.low, bound.high) == pytest.approx((100, 500))


def test_two_hidden_layers_are_read():
    table = MATLAB | {"LW": [[[0.75, -0.5]], [[2.0]]], "b": [[0.1, -0.2], [0.3], -0.4]}
    expected = 150 + 100 * (2 * np.tanh(compute_expected_output(0.5, -0.25)) - 0.4)
    assert TanhNetwork.from_weights(table).predict(CASE) == pytest.approx([expected])


def test_swapped_columns_are_refused():
    with pytest.raises(ValueError, match="same order"):
        TanhNetwork.from_weights(SPSS).predict(CASE.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COMMON, "IW is missing"),
        (MATLAB | {"bias": 1}, "'bias' is not expected"),
        (MATLAB | {"activation": "radbas"}, "activation is 'radbas'"),
        (MATLAB | {"output_activation": "logsig"}, "Say which"),
        (MATLAB | {"output_activation": "logsig", "target": {"V": {"min": 1, "max": 2}}}, "give .min, max."),
        (MATLAB | {"IW": [[0.5, -1.0], [0.25]]}, "IW, row 2 has 1 numbers. Give 2"),
        (MATLAB | {"IW": [[0.5, "1,0"], [0.25, 2]]}, "'1,0' is not a number"),
        (MATLAB | {"IW": [[0.5, 1]]}, "give 2 rows"),
        (MATLAB | {"b": [0.1, -0.2, 0.3]}, "b has 3 layers"),
        (MATLAB | {"target": {"V": [250, 50]}}, "must rise"),
        (SPSS | {"layers": [HIDDEN_LAYER]}, "Add the output layer"),
        (SPSS | {"layers": [HIDDEN_LAYER | {"h": [1, 2]}, OUTPUT_LAYER]}, "Give one each for"),
        (SPSS | {"layers": [HIDDEN_LAYER, {"(Bias)": 0.3, "H(1:1)": 0.75}]}, "each of the 2 units"),
        (SPSS | {"layers": [HIDDEN_LAYER, {"H(1:1)": 0.75, "H(1:2)": 1}]}, "row is missing"),
    ],
)
def test_error_names_the_invalid_entry(table, message):
    with pytest.raises(InputError, match=message):
        TanhNetwork.from_weights(table)
