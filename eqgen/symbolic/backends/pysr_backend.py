"""Runs PySR in a subprocess, because importing it starts Julia, which may download, fail or crash.

Its equations are parsed from their text, since its sympy export turns min and max into conditions.
"""

import ast
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import MEMORY_FAILURE_PATTERN, InputError
from eqgen.expressions import Expr, Number, call, parse_expression, substitute
from eqgen.symbolic.backends.job import BackendJob, ModelExpressions, canonicalize_verified, make_input_symbols
from eqgen.symbolic.canonical.terms import Term

_INTERPRETER_VARIABLE = "EQGEN_PYSR_PYTHON"
_ITERATION_COUNT = 20
_POLL_SECONDS = 0.1
_MAX_QUOTED_LINES = 6
_SIGKILL_RETURN_CODES = (-9, 128 + 9)  # The second is from a wrapper script.
_OPERATOR_NAMES = {ast.Add: "plus", ast.Sub: "sub", ast.Mult: "mult", ast.Div: "div", ast.Pow: "pow"}
_OPERATOR_FORMULAS = (
    {"plus": "a + b", "sub": "a - b", "mult": "a * b", "div": "a / b", "neg": "-a", "inv": "1/a"}
    | {"pow": "a^b", "square": "a^2", "cube": "a^3", "cbrt": "a^(1/3)"}
    | {"min": "min(a, b)", "max": "max(a, b)", "relu": "max(a, 0)"}
    | {"log": "ln(a)", "log2": "ln(a)/ln(2)", "log1p": "ln(1 + a)"}
    | {"sinh": "(exp(a) - exp(-a))/2", "cosh": "(exp(a) + exp(-a))/2"}
    | {name: f"{name}(a)" for name in ("sqrt", "exp", "log10", "abs", "sin", "cos", "tan", "tanh")}
)


def run_pysr(job: BackendJob) -> Iterator[Term]:
    """Yield the equations of PySR's Pareto front that eqgen can represent."""
    leaves = {f"x{index}": leaf for index, leaf in enumerate(job.leaves)}
    for text in _run_worker(job):
        with suppress(ValueError):
            expression = call("*", Number(job.scale), parse_pysr_equation(text, leaves))
            yield canonicalize_verified(expression, job.problem.inputs)


def extract_pysr_expressions(model: Any, X: Any, inputs: FloatArray) -> ModelExpressions:
    """Return the best equation of a fitted `model`, and the rest of its Pareto front."""
    leaves = make_input_symbols(len(inputs))
    if model.selection_mask_ is not None:
        leaves = [leaves[index] for index in np.arange(len(leaves))[model.selection_mask_]]
    names, texts = [str(name) for name in model.feature_names_in_], list(model.equations_["equation"])
    if len(names) != len(leaves):
        raise InputError(f"The model takes {len(names)} inputs, but X has {len(leaves)}. Give it the same.")

    def canonicalize(index: int) -> Term:
        expression = parse_pysr_equation(str(texts[index]), dict(zip(names, leaves, strict=True)))
        return canonicalize_verified(expression, inputs, np.asarray(model.predict(X, index=index), dtype=float))

    members: list[Any] = [partial(canonicalize, index) for index in range(len(texts))]
    return ModelExpressions(members.pop(texts.index(model.get_best()["equation"])), members)


def parse_pysr_equation(text: str, leaves: Mapping[str, Expr]) -> Expr:
    """Return `text` with `leaves` for its variables, without executing it. Raise ValueError for an unknown operator."""

    def apply_operator(name: str, *operands: ast.expr) -> Expr:
        if name not in _OPERATOR_FORMULAS:
            raise ValueError(f"its operator {name} has no counterpart in eqgen")
        arguments = dict(zip("ab", map(convert_node, operands), strict=False))
        return substitute(parse_expression(_OPERATOR_FORMULAS[name]), arguments)

    def convert_node(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(int(value) | float(value)):
                return Number(float(value))
            case ast.Name(name) if name in leaves:
                return leaves[name]
            case ast.UnaryOp(ast.USub(), operand):
                return call("neg", convert_node(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATOR_NAMES:
                return apply_operator(_OPERATOR_NAMES[type(operator)], left, right)
            case ast.Call(ast.Name(name), operands):
                return apply_operator(name, *operands)
        raise ValueError(f"{ast.unparse(node)} has no counterpart in eqgen")

    try:
        return convert_node(ast.parse(text.strip().replace("^", "**"), mode="eval").body)
    except SyntaxError:
        raise ValueError(f"{text} cannot be read") from None


def find_pysr_interpreter() -> str:
    """Return the path of a Python that has PySR, or raise InputError."""
    if command := os.environ.get(_INTERPRETER_VARIABLE):
        if path := shutil.which(command):
            return str(Path(path).absolute())
        problem = f'{_INTERPRETER_VARIABLE} is "{command}", which is not a program.'
        raise InputError(f"{problem} Set it to a Python that has PySR.")
    if find_spec("pysr") is None:
        raise InputError(
            'PySR is not installed. Install it with: pip install "eqgen[pysr]" (its first run downloads Julia), '
            f"or set {_INTERPRETER_VARIABLE} to a Python that has it."
        )
    return sys.executable


def _run_worker(job: BackendJob) -> list[str]:
    """Return the texts of the equations that pysr_worker.py finds. It is killed if the run is cancelled."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        request, response, log = (Path(directory, name) for name in ("job.json", "front.json", "stderr.txt"))
        request.write_text(_encode_job(job, directory), encoding="utf-8")
        command = [
            find_pysr_interpreter(),
            str(Path(__file__).with_name("pysr_worker.py")),
            str(request),
            str(response),
        ]
        with (
            log.open("wb") as file,
            Popen(command, cwd=directory, stdin=DEVNULL, stdout=DEVNULL, stderr=file) as worker,
        ):
            try:
                while worker.poll() is None:
                    raise_if_cancelled()
                    with suppress(TimeoutExpired):
                        worker.wait(_POLL_SECONDS)
            finally:
                worker.kill()
        if response.exists():
            return json.loads(response.read_text(encoding="utf-8"))
        stderr = log.read_text(encoding="utf-8", errors="replace")
    if worker.returncode in _SIGKILL_RETURN_CODES or MEMORY_FAILURE_PATTERN.search(stderr):
        raise MemoryError(f"PySR's process ended with return code {worker.returncode}")
    tail = "\n".join(stderr.strip().splitlines()[-_MAX_QUOTED_LINES:])
    raise InputError(f"PySR stopped without a result. Check its options and its installation. It said:\n{tail}")


def _encode_job(job: BackendJob, directory: str) -> str:
    """Return the JSON request for a worker that runs in `directory`."""
    options, operators = dict(job.options), job.options.get("operators", {})
    if not isinstance(operators, Mapping) or not all(str(arity).isdecimal() for arity in operators):
        raise InputError(
            f"PySR's option operators={operators!r} must be a table keyed by the number of operands, "
            'such as {1 = ["sqrt"], 2 = ["+", "*"]}.'
        )
    if output_directory := options.get("output_directory"):
        options["output_directory"] = str(Path(str(output_directory)).absolute())
    request = {
        "inputs": job.inputs.tolist(),
        "target": job.target.tolist(),
        "weights": None if job.problem.weights is None else job.problem.weights.tolist(),
        "relative": job.problem.relative,
        "max_size": job.max_size,
        "timeout": job.timeout,
        "iterations": max(round(_ITERATION_COUNT * job.effort), 1),
        "seed": job.seed,
        "options": options,
        "temporary_directory": directory,
    }
    try:
        return json.dumps(request)
    except TypeError as error:
        raise InputError(f"PySR's options must be numbers, text, lists or tables: {error}.") from None
