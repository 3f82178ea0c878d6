import doctest
import subprocess
import sys
import warnings
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given, settings

from eqgen.core.errors import InputError
from eqgen.export import to_python
from eqgen.expressions import Equation, Variable
from tests.expressions.random_equations import generate_random_equation, generate_random_rows, seeds

CLASHING_NAMES = ["np", "warnings", "self", "min", "exp", "float", "result", "print", "l", "I", "pi", "dict"]


def load_exported_function(equation):
    module = ModuleType("exported")
    exec(to_python(equation), module.__dict__)
    return getattr(module, equation.target.name)


def is_doctest_passing(function):
    example = doctest.DocTestParser().get_doctest(function.__doc__, dict(function.__globals__), "check", None, 0)
    with warnings.catch_warnings(action="error"):
        return tuple(doctest.DocTestRunner(verbose=False).run(example)) == (0, 2)


def build_clashing_equations(name):
    tests = {"x": np.array([1.0, 9.0]), name: np.array([1.0, 9.0])}
    formulas = [f"{name} = 2*sqrt(x)", f"y = 2*sqrt(`{name}`)", f"{name} = sqrt(x); y = 2*{name}"]
    return [Equation.parse(formula).with_validity(tests) for formula in formulas]


@settings(max_examples=150)
@given(seeds)
def test_the_function_agrees_with_the_equation_and_warns_when_it_does(seed):
    equation = generate_random_equation(seed).with_validity(generate_random_rows(seed))
    function, rows = load_exported_function(equation), generate_random_rows(seed + 1, 8)
    rows["a"][-1] = np.nan
    for selection in (slice(None), 0, 1, -1):
        inputs = {variable.name: rows[variable.name][selection].tolist() for variable in equation.inputs}
        with warnings.catch_warnings(record=True, action="always") as expected_warnings:
            expected = equation(**inputs)
        with warnings.catch_warnings(record=True, action="always") as actual_warnings:
            result = function(**inputs)
        np.testing.assert_allclose(result, expected, rtol=1e-9, strict=True)
        assert len(actual_warnings) == len(expected_warnings)


def test_the_docstring_gives_formula_units_range_and_a_check_value():
    tests = {"a": np.array([100.0, 9000.0]), "d": np.array([99.0, 8000.0])}
    variables = [Variable("V", "kN", description="shear resistance"), Variable("a", "mm"), Variable("d", "mm")]
    function = load_exported_function(Equation.parse("V = 2*(a/d)^0.27", variables).with_validity(tests))
    for line in ["V = 2*(a/d)^0.27", "V: kN; shear resistance", "a: mm", "1.01 <= a/d <= 1.125"]:
        assert line in function.__doc__
    assert is_doctest_passing(function)
    with pytest.warns(UserWarning, match=r"a/d = 2 is outside the range of validity: 1.01 <= a/d <= 1.125"):
        function(a=400, d=200)
    with pytest.raises(TypeError):
        function(400, 200)


def test_special_characters_in_headers_are_escaped(special_text_equations):
    for equation in special_text_equations:
        function = load_exported_function(equation)
        assert function(x=5, kind=equation.categories["kind"][0]) == 10
        assert is_doctest_passing(function)
        with pytest.warns(UserWarning, match="or x > 4"):
            function(x=4, kind=equation.categories["kind"][0])


def test_unknown_level_raises_value_error():
    with pytest.raises(ValueError, match="no constant for kind = 'oil'"):
        load_exported_function(Equation.parse('lookup(kind, "air": 1)'))(kind="oil")


@pytest.mark.parametrize("name", CLASHING_NAMES)
def test_names_that_the_generated_code_uses_work_in_every_role(name):
    for equation in build_clashing_equations(name):
        assert load_exported_function(equation)(**{equation.inputs[0].name: 4}) == 4


def test_a_name_that_is_not_an_identifier_never_reaches_the_code():
    equation = Equation.parse("2")
    with pytest.raises(InputError, match="cannot be the name"):
        to_python(Equation(Variable("y(): pass #"), equation.expression, ()))


def test_modules_pass_ruff(tmp_path, special_text_equations):
    equations = [
        generate_random_equation(seed, depth=4).with_validity(generate_random_rows(seed)) for seed in range(30)
    ]
    equations += [equation for name in CLASHING_NAMES for equation in build_clashing_equations(name)]
    for number, equation in enumerate([*equations, *special_text_equations]):
        (tmp_path / f"equation_{number}.py").write_text(to_python(equation), encoding="utf-8")
    rules = ["--isolated", "--no-cache", "--line-length=120", "--select=E,F,W,I,B,UP,SIM,C4,RET,NPY,ANN,RUF100"]
    ruff = subprocess.run([sys.executable, "-m", "ruff", "check", *rules, tmp_path], capture_output=True, text=True)
    assert ruff.returncode == 0, ruff.stdout
