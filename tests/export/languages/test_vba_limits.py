"""Excel's VBA has limits that LibreOffice Basic does not enforce, so they are checked on the text."""

import re

import numpy as np
import pytest

from eqgen.core.errors import InputError
from eqgen.export import export_equation
from eqgen.expressions import Equation
from tests.export.languages.test_programs import install_basic

LONG_LEVEL = "强度 (a b)" * 150


def build_weighted_sum(input_count, prefix="x"):
    return Equation.parse("y = " + " + ".join(f"{index + 1}*{prefix}{index}" for index in range(input_count)))


def build_long_condition(comparison_count):
    condition = " or ".join(f"{'long_name_' * 3} == {index}" for index in range(comparison_count))
    return Equation.parse(f"y = if({condition}, 1, 2)")


def build_lookup(level):
    return Equation.parse(f'y = lookup(kind, "{level}": 2, "plain": 3)')


@pytest.mark.parametrize(
    "equation",
    [
        build_weighted_sum(59, "long_name_" * 3),
        build_weighted_sum(60),
        build_weighted_sum(254, "long_name_" * 3),
        build_long_condition(100),
        build_lookup(LONG_LEVEL),
    ],
)
def test_export_is_within_the_limits_of_vba(equation):
    code = export_equation(equation, "vba")
    assert max(map(len, code.splitlines())) <= 1023
    assert not re.search(r"(?m)^(.* _\r\n){25}", code)
    assert len(re.search(r"Public Function \w+\(([^)]*)", code)[1].split(",")) <= 60


@pytest.mark.parametrize(
    ("equation", "message"), [(build_weighted_sum(255), "255 inputs"), (build_lookup("强" * 3000), "25 lines")]
)
def test_equation_beyond_the_limits_is_rejected(equation, message):
    with pytest.raises(InputError, match=message):
        export_equation(equation, "vba")


def test_param_array_and_joined_lines_compute_the_equation(run_office, office_profile, tmp_path):
    equations = {
        "Wide": build_weighted_sum(70).with_validity({f"x{index}": np.array([0.0, 100.0]) for index in range(70)}),
        "Condition": build_long_condition(100),
        "Level": build_lookup(LONG_LEVEL),
    }
    modules = {
        name: export_equation(equation, "vba").replace("predict_y", f"f{name}") for name, equation in equations.items()
    }
    first_arguments = ", ".join(["1"] * 69)
    expected_results = {
        f"fWide({first_arguments}, 2)": str(sum(range(70)) + 140),
        f"fWide({first_arguments}, 200, True)": str(sum(range(70)) + 14000),
        f"IsError(fWide({first_arguments}, 200))": "True",
        f"IsError(fWide({first_arguments}))": "True",
        f"IsError(fWide({first_arguments}, 2, True, 1))": "True",
        "fCondition(99) & fCondition(100)": "12",
        'fLevel(Replace(Space(150), " ", ChrW(24378) & ChrW(24230) & " (a b)"))': "2",
    }
    output_path = tmp_path / "results.txt"
    statements = [f"Print #1, CStr({expression})" for expression in expected_results]
    modules["Driver"] = "\n".join(
        ["Sub Main", f'Open "{output_path}" For Output As #1', *statements, "Close #1\nEnd Sub"]
    )
    install_basic(office_profile, modules)
    run_office("macro:///Standard.Driver.Main")
    assert output_path.read_text(encoding="ascii").split() == list(expected_results.values())
