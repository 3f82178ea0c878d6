"""Runs gplearn, and converts its programs to expressions without protected operators.

Its division, inverse and logarithm return 1 or 0 where an operand is within 0.001 of zero, and its root and logarithm
take absolute values. Each becomes the unprotected operator with the same values on every row, if there is one.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.expressions import Expr, Number, call
from eqgen.symbolic.backends.job import BackendJob, ModelExpressions, canonicalize_verified, make_input_symbols
from eqgen.symbolic.canonical.terms import Term

_PROTECTION_THRESHOLD = 0.001
_PROTECTED_FUNCTIONS = {"div": "division", "inv": "inverse", "log": "logarithm"}
_OPERATORS = {"mul": "*", "div": "/", "neg": "neg", "sin": "sin", "cos": "cos", "tan": "tan"}
_GENERATION_COUNT = 10
_MAX_PROGRAMS_PER_LENGTH = 6
_MAX_LOSS = 100.0
_DEFAULT_OPTIONS = {
    "population_size": 400,
    "function_set": ("add", "sub", "mul", "div", "sqrt", "log", "min", "max"),
    "const_range": (-2.0, 2.0),
    "init_depth": (2, 4),
    "tournament_size": 10,
    "parsimony_coefficient": 0.003,
    "p_crossover": 0.7,
    "p_subtree_mutation": 0.1,
    "p_hoist_mutation": 0.05,
    "p_point_mutation": 0.1,
    "stopping_criteria": 1e-9,
    "low_memory": True,
}


class ConvertedProgram(NamedTuple):
    """`values` are those that gplearn computes, with its protected operators."""

    expression: Expr
    values: FloatArray


def run_gplearn(job: BackendJob) -> Iterator[Term]:
    """Yield the fittest programs of each length that need no protected operator, scaled to the target."""
    problem = job.problem
    for program in _evolve_programs(job):
        raise_if_cancelled()
        with suppress(ValueError):
            expression, values = convert_program(program, job.inputs, job.leaves)
            for slope, offset in _fit_lines(job, values):
                scaled = call("+", call("*", Number(float(slope)), expression), Number(float(offset)))
                yield canonicalize_verified(scaled, problem.inputs, slope * values + offset)


def extract_gplearn_expressions(model: Any, inputs: FloatArray) -> ModelExpressions:
    """Return the best program of a fitted `model`, and the fittest of each length up to its own."""
    if model.n_features_in_ != len(inputs):
        raise InputError(f"The model takes {model.n_features_in_} inputs, but X has {len(inputs)}. Give it the same.")

    def canonicalize(program: Any) -> Term:
        expression, values = convert_program(program, inputs.T, make_input_symbols(len(inputs)))
        return canonicalize_verified(expression, inputs, values)

    programs = _select_fittest((p for p in model._programs[-1] if p.length_ <= model._program.length_), 1)
    return ModelExpressions(partial(canonicalize, model._program), [partial(canonicalize, p) for p in programs])


def convert_program(program: Any, inputs: FloatArray, leaves: Sequence[Expr]) -> ConvertedProgram:
    """Return `program` in `leaves`, the columns of `inputs` (row, input). Raise ValueError if protection is active."""

    def convert_subtree(nodes: Iterator[Any]) -> ConvertedProgram:
        node = next(nodes)
        if isinstance(node, int):
            return ConvertedProgram(leaves[node], inputs[:, node])
        if isinstance(node, float):
            return ConvertedProgram(Number(float(node)), np.full(len(inputs), node))
        operands = [convert_subtree(nodes) for _ in range(node.arity)]
        values = node(*(operand.values for operand in operands))
        if (values == values[0]).all():
            return ConvertedProgram(Number(float(values[0])), values)
        return ConvertedProgram(_convert_function(node.name, operands, values), values)

    with np.errstate(all="ignore"):
        return convert_subtree(iter(program.program))


def _convert_function(name: str, operands: list[ConvertedProgram], values: FloatArray) -> Expr:
    arguments, last = [operand.expression for operand in operands], operands[-1]
    if name in _PROTECTED_FUNCTIONS and (row_count := (np.abs(last.values) <= _PROTECTION_THRESHOLD).sum()):
        raise ValueError(
            f"on {row_count} of the tests its protected {_PROTECTED_FUNCTIONS[name]} gives a stand-in value, "
            f"because the operand is within {_PROTECTION_THRESHOLD} of zero"
        )
    match name:
        case "add" | "sub":
            terms = arguments if name == "add" else [arguments[0], call("neg", arguments[1])]
            # A root is taken factor by factor, so the sign of a negative sum is factored out.
            is_negative = (values <= 0).all()
            return call("neg", call("+", *(call("neg", term) for term in terms))) if is_negative else call("+", *terms)
        case "inv":
            return call("/", Number(1.0), arguments[0])
        case "abs" | "sqrt" | "log":
            operator = "neg" if (last.values <= 0).all() else "abs"
            magnitude = last.expression if (last.values >= 0).all() else call(operator, last.expression)
            return magnitude if name == "abs" else call("ln" if name == "log" else name, magnitude)
        case "min" | "max":
            governing = (operand.expression for operand in operands if (operand.values == values).all())
            return next(governing, call(name, *arguments))
        case _ if name in _OPERATORS:
            return call(_OPERATORS[name], *arguments)
    raise ValueError(f"its function {name} is not one of gplearn's own")


def _evolve_programs(job: BackendJob) -> list[Any]:
    """Run one generation at a time, and return the fittest programs of each length over all generations."""
    from gplearn.fitness import make_fitness
    from gplearn.genetic import SymbolicRegressor

    deadline = time.perf_counter() + (job.timeout or np.inf)
    options: dict[str, Any] = {
        k: tuple(value) if isinstance(value, list) else value for k, value in job.options.items()
    }
    last_generation = options.get("generations", np.inf if job.timeout else round(_GENERATION_COUNT * job.effort))
    relative = job.problem.relative
    metric = make_fitness(
        function=lambda y, p, w: _compute_loss(relative, y, p, w), greater_is_better=False, wrap=False
    )
    programs: list[Any] = []
    try:
        model = SymbolicRegressor(**{**_DEFAULT_OPTIONS, "metric": metric, "random_state": job.seed, **options})
        for generation in count(1):
            raise_if_cancelled()
            model.set_params(generations=generation, warm_start=True).fit(job.inputs, job.target, job.problem.weights)
            population = [program for program in model._programs[-1] if program.length_ <= 2 * job.max_size]
            programs = _select_fittest(programs + population, _MAX_PROGRAMS_PER_LENGTH)
            is_solved = model._program.metric.sign < 0 and model._program.raw_fitness_ <= model.stopping_criteria
            if is_solved or generation >= last_generation or time.perf_counter() > deadline:
                break
    except (TypeError, ValueError) as error:
        if not options:
            raise
        raise InputError(f"gplearn refused its options: {error}. Its SymbolicRegressor lists them.") from None
    return programs


def _select_fittest(programs: Iterable[Any], limit: int) -> list[Any]:
    """Return up to `limit` programs of distinct fitness for each length, ordered by length and then fittest first."""
    buckets: dict[int, dict[float, Any]] = {}
    for program in programs:
        if np.isfinite(program.raw_fitness_):
            buckets.setdefault(program.length_, {}).setdefault(-program.metric.sign * program.raw_fitness_, program)
    return [bucket[loss] for _, bucket in sorted(buckets.items()) for loss in sorted(bucket)[:limit]]


def _compute_loss(relative: bool, target: FloatArray, predicted: FloatArray, weights: FloatArray) -> float:
    """Return the RMS error after the optimal scaling, which the refit will find, over that of a constant."""
    raise_if_cancelled()
    with np.errstate(all="ignore"):
        if relative:
            target = np.log(target)
            residuals = _subtract_mean(target - np.log(predicted * np.sign(predicted[0])), weights)
        else:
            residuals = _subtract_mean(target - _fit_slope(target, predicted, weights) * predicted, weights)
        loss = np.sqrt((weights @ residuals**2) / (weights @ _subtract_mean(target, weights) ** 2 or 1.0))
    return float(np.fmin(loss, _MAX_LOSS))


def _fit_lines(job: BackendJob, values: FloatArray) -> list[tuple[float, float]]:
    """Return (slope, offset) from `values` to the target through the origin, and for an absolute loss also freely."""
    target = job.problem.target
    if job.problem.relative:
        return [(np.sign(values[0]) * np.exp(np.log(np.abs(target / values)).mean()), 0.0)]
    weights = np.ones(len(target)) if job.problem.weights is None else job.problem.weights
    slope, origin_slope = _fit_slope(target, values, weights), (weights * values) @ target / (weights @ values**2)
    return [(float(origin_slope), 0.0), (slope, np.average(target - slope * values, weights=weights))]


def _fit_slope(target: FloatArray, predicted: FloatArray, weights: FloatArray) -> float:
    centred = _subtract_mean(predicted, weights)
    return float((weights * centred) @ target / (weights @ centred**2 or np.inf))


def _subtract_mean(values: FloatArray, weights: FloatArray) -> FloatArray:
    return values - weights @ values / weights.sum()
