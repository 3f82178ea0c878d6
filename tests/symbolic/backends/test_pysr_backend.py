import os
import subprocess
import sys
import time
import tomllib

import numpy as np
import pytest

from eqgen import InputError
from eqgen.core.cancellation import CancellationToken, CancelledError, active_token
from eqgen.data.dataset import Dataset
from eqgen.expressions import Symbol, Variable, evaluate
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.backends import pysr_backend
from eqgen.symbolic.backends.pysr_backend import find_pysr_interpreter, parse_pysr_equation
from eqgen.symbolic.backends.pysr_worker import build_arguments
from eqgen.symbolic.backends.runner import run_backend
from eqgen.symbolic.canonical.template import SearchTemplate
from eqgen.symbolic.search.space import SearchSpace, SearchSpec

JOB = {"options": {}, "max_size": 20, "timeout": None, "iterations": 5, "seed": 1, "relative": True}
JOB |= {"target": [1.0], "weights": None, "temporary_directory": "."}

# The behaviour of PySR 2.7.2 that the worker depends on, as read in its source.
FAKE_PYSR = """
import pathlib, tempfile, types

def sympify(text):
    raise TypeError("Invalid comparison of non-real I")

export_sympy = types.SimpleNamespace(sympify=sympify, sympy_mappings={})

class PySRRegressor:
    def __init__(self, **options):
        self.options = options

    def fit(self, X, y, weights):
        assert self.options["operators"][2] == ["*", "/"]
        if self.options["temp_equation_file"]:
            assert "output_directory" not in self.options
            tempfile.mkdtemp(dir=self.options.get("tempdir"))
        else:
            pathlib.Path(self.options["output_directory"]).mkdir()
        export_sympy.sympify("relu(sqrt(-1.0))")
        self.equations_ = {"equation": ["sqrt(x0) / x1"]}
        return self
"""


def make_problem(relative=True, weighted=False):
    random = np.random.default_rng(0)
    inputs = np.array([random.uniform(20, 90, 100), random.uniform(0.0003, 0.003, 100)])
    weights = random.uniform(0.5, 2, 100) if weighted else None
    return LeastSquaresProblem(inputs, 170 * np.sqrt(inputs[0]) / inputs[1], relative, weights)


@pytest.mark.skipif("EQGEN_PYSR_PYTHON" not in os.environ, reason="EQGEN_PYSR_PYTHON is not set")
@pytest.mark.parametrize(
    ("relative", "weighted", "timeout"), [(True, False, None), (True, True, 5), (False, True, None)]
)
def test_real_pysr_recovers_a_power_law(relative, weighted, timeout):
    problem = make_problem(relative, weighted)
    dataset = Dataset.from_matrix((Variable("f"), Variable("e")), Variable("y"), problem.inputs.T, problem.target)
    space = SearchSpace(dataset, SearchSpec(SearchTemplate.from_dataset(dataset), 15))
    terms = run_backend("pysr", problem, 15, timeout, 0.25, 0, {"constraints": {"^": [-1, 1]}})
    assert space.finalize(terms[-1], problem).equation.text == "y = 170*sqrt(f)/e"


def test_missing_pysr_error_gives_the_install_command(monkeypatch):
    monkeypatch.delenv("EQGEN_PYSR_PYTHON", raising=False)
    monkeypatch.setitem(sys.modules, "pysr", None)
    with pytest.raises(InputError, match=r'pip install "eqgen\[pysr\]"'):
        find_pysr_interpreter()


def test_missing_interpreter_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("EQGEN_PYSR_PYTHON", str(tmp_path / "nowhere"))
    with pytest.raises(InputError, match="nowhere"):
        find_pysr_interpreter()


def test_startup_failure_is_quoted(monkeypatch, tmp_path):
    (tmp_path / "pysr.py").write_text("raise RuntimeError('Julia could not be downloaded')", encoding="utf-8")
    monkeypatch.setenv("EQGEN_PYSR_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="Julia could not be downloaded"):
        run_backend("pysr", make_problem(), 15, None, 1, 0, {})


@pytest.fixture
def install_fake_pysr(monkeypatch, tmp_path_factory, tmp_path):
    """`tmp_path` becomes the working directory, and the system's temporary directory for PySR's process."""
    module_directory = tmp_path_factory.mktemp("modules")
    (module_directory / "sympy.py").write_text("class S: Zero = 0", encoding="utf-8")  # The real one loads slowly.
    monkeypatch.setenv("EQGEN_PYSR_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(module_directory))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return lambda source: (module_directory / "pysr.py").write_text(source, encoding="utf-8")


@pytest.mark.parametrize(("extra_toml", "expected_files"), [("", []), ('output_directory = "runs"', ["runs"])])
def test_toml_options_reach_pysr_and_only_requested_files_remain(
    install_fake_pysr, tmp_path, extra_toml, expected_files
):
    install_fake_pysr(FAKE_PYSR)
    options = tomllib.loads('operators = {1 = ["sqrt"], 2 = ["*", "/"]}\n' + extra_toml)
    best_term = run_backend("pysr", make_problem(), 15, None, 1, 0, options)[-1]
    assert best_term.coefficient == pytest.approx(170)
    assert [path.name for path in tmp_path.iterdir()] == expected_files


@pytest.mark.parametrize("operators", [["+"], {"binary": ["+"]}])
def test_operators_without_integer_keys_are_rejected(operators):
    with pytest.raises(InputError, match="number of operands"):
        run_backend("pysr", make_problem(), 15, None, 1, 0, {"operators": operators})


def test_exponents_are_constrained_when_the_power_is_given_in_operators():
    job = JOB | {"options": {"operators": {"2": ["*", "^"]}}}
    assert build_arguments(job, [])["constraints"] == {"^": (-1, 1)}


@pytest.mark.parametrize("source", ["bytes(2**60)", "raise SystemExit(137)"])
def test_pysr_out_of_memory_is_not_reported_as_bad_input(install_fake_pysr, source):
    install_fake_pysr(source)
    with pytest.raises(MemoryError, match="PySR"):
        run_backend("pysr", make_problem(), 15, None, 1, 0, {})


def test_arguments_use_the_names_of_each_release():
    old, new = (
        build_arguments(JOB, ["loss", "procs"]),
        build_arguments(JOB, ["elementwise_loss", "parallelism", "procs"]),
    )
    assert set(old) - set(new) == {"loss", "procs", "multithreading"}
    assert set(new) - set(old) == {"elementwise_loss", "parallelism"}


def test_user_options_replace_conflicting_defaults():
    options = {"loss_function": "f", "procs": 4, "binary_operators": ["+", "*"], "maxsize": 9}
    arguments = build_arguments(JOB | {"options": options}, ["elementwise_loss", "parallelism"])
    assert options.items() <= arguments.items()
    assert {"elementwise_loss", "parallelism", "deterministic", "constraints"}.isdisjoint(arguments)


def test_equations_are_parsed_with_julia_semantics():
    x = np.linspace(0.5, 3, 20)
    expression = parse_pysr_equation(
        "((min(x0, 1.5) ^ -1.2) - (log(square(x0)) / -2.5e-1)) + inv(cube(x0))", {"x0": Symbol("x")}
    )
    assert evaluate(expression, {"x": x}) == pytest.approx(np.minimum(x, 1.5) ** -1.2 + 4 * np.log(x**2) + x**-3)


@pytest.mark.parametrize("text", ["erf(x0)", "x0 + Inf", "x0 +", "x0.real"])
def test_unknown_operator_is_rejected(text):
    with pytest.raises(ValueError):
        parse_pysr_equation(text, {"x0": Symbol("x")})


def test_cancellation_kills_the_worker(install_fake_pysr, monkeypatch):
    install_fake_pysr("import time; time.sleep(60)")
    workers, token = [], CancellationToken()

    def start_and_cancel(*arguments, **options):
        workers.append(subprocess.Popen(*arguments, **options))
        token.cancel()
        return workers[0]

    monkeypatch.setattr(pysr_backend, "Popen", start_and_cancel)
    start = time.perf_counter()
    with active_token.set(token), pytest.raises(CancelledError):
        run_backend("pysr", make_problem(), 15, None, 1, 0, {})
    assert workers[0].returncode is not None and time.perf_counter() - start < 30
