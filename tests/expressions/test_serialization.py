import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from eqgen.core.errors import InputError
from eqgen.expressions import Equation, HeldOut
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds

FORMAT_1_PATH = Path(__file__).with_name("equation_format_1.json")


def test_format_1_loads():
    equation = Equation.load(FORMAT_1_PATH)
    assert equation(a=200, d=200, shape="square") == pytest.approx(2 * 0.9 * 3)
    assert [bound.text for bound in equation.validity] == ["100 <= d", "0.5 <= a/d <= 6"]
    np.testing.assert_equal(equation.held_out.predictions, (5.1, math.nan))
    assert [(other.text, other.held_out.predictions) for other in equation.alternatives] == [("V = 4.2", (4.1, 4.3))]


@given(seed=seeds)
def test_save_and_load_round_trip(tmp_path_factory, seed):
    alternative = replace(
        generate_random_equation(seed, depth=1), held_out=HeldOut("e f", (0.1, -math.inf), (0.2, 3.0), studies=(0, 0))
    )
    equation = replace(
        generate_random_equation(seed).with_validity(generate_random_rows(seed)), alternatives=(alternative,)
    )
    path = tmp_path_factory.getbasetemp() / "saved.json"
    equation.save(path)
    assert Equation.load(path) == equation


def test_failed_predictions_are_stored_as_valid_json():
    text = replace(Equation.parse("2*x"), held_out=HeldOut("d e f", (math.nan, math.inf, 1.0), (1, 2, 3))).to_json()
    assert json.loads(text, parse_constant=pytest.fail)["held_out"]["predictions"] == ["nan", "inf", 1.0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "Upgrade eqgen"),
        ('"format": 1', '"format": "1"', "no format number"),
        ('"equation"', '"surrogate"', "not an eqgen equation file"),
        ("]\n}", "", "not JSON"),
        ("[5.1,", "[" * 100_000, "not JSON"),
        ('"validity"', '"range"', "'validity' is missing"),
        ('"low": 0.5', '"low": 7', "range of a/d is empty"),
        ("5.1", "null", "should be a number"),
        ("5.1, ", "", "Each held-out test should have"),
        ('"unit": "mm"', '"unit": 3', "should be text"),
        ('"name": "a"', '"name": "a); import os #"', "cannot be the name"),
        ('"name": "a"', '"name": "d"', "more than one variable"),
        ("200/d", "200/k", "uses k"),
        ("200/d", "__import__('os')", "not a function"),
    ],
    ids=lambda text: text[:20],
)
def test_newer_or_damaged_file_gets_a_specific_error(tmp_path, old, new, message):
    path = tmp_path / "equation.json"
    path.write_text(FORMAT_1_PATH.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message) as raised:
        Equation.load(path)
    assert str(path) in str(raised.value)


def test_invalid_path_is_reported(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        Equation.load(tmp_path / "absent.json")
    with pytest.raises(InputError, match="cannot be written"):
        Equation.parse("2*x").save(tmp_path / "absent" / "equation.json")


def test_resaving_a_format_1_file_preserves_its_content():
    def assert_contains(saved, original):
        if isinstance(original, dict):
            for key, value in original.items():
                assert_contains(saved[key], value)
        elif isinstance(original, list):
            for pair in zip(saved, original, strict=True):
                assert_contains(*pair)
        else:
            assert saved == original

    original = json.loads(FORMAT_1_PATH.read_text(encoding="utf-8"))
    assert_contains(json.loads(Equation.load(FORMAT_1_PATH).to_json()), original | {"format": 2})


@pytest.mark.parametrize(("predictions", "caution_count"), [([1.1, 1.9, 4.2], 0), ([4.0, 2.0, 1.0], 1)])
def test_format_1_cautions_are_derived_from_held_out_predictions(tmp_path, predictions, caution_count):
    content = json.loads(FORMAT_1_PATH.read_text(encoding="utf-8"))
    content["held_out"] = {"fingerprint": "a b c", "predictions": predictions, "measured": [1, 2, 4]}
    (tmp_path / "old.json").write_text(json.dumps(content), encoding="utf-8")
    assert len(Equation.load(tmp_path / "old.json").cautions) == caution_count


@pytest.mark.parametrize("path", ["//server/share/equation.json", "C:/equation.json", "/equation.json"])
def test_source_path_must_be_relative(tmp_path, path):
    content = json.loads(Equation.parse("2*x").to_json()) | {"sources": [{"path": path, "sha256": ""}]}
    (tmp_path / "design.json").write_text(json.dumps(content), encoding="utf-8")
    with pytest.raises(InputError, match="relative path"):
        Equation.load(tmp_path / "design.json")
