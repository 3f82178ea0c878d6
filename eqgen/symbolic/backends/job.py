"""The scaled problem that a backend receives, and the verification of the expressions that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Expr, Number, Symbol, call, evaluate
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.conversion import ExpressionBuilder, canonicalize_expression
from eqgen.symbolic.canonical.terms import Term


@dataclass(frozen=True)
class BackendJob:
    """`inputs` and `target` are scaled to about 1, which the backends' constants and protected operators assume."""

    problem: LeastSquaresProblem
    max_size: int
    timeout: float | None
    effort: float
    seed: int
    options: Mapping[str, Any]

    @cached_property
    def inputs(self) -> FloatArray:
        """The scaled inputs, with shape (row, input)."""
        return self.problem.inputs.T / self.problem.typical_values

    @cached_property
    def leaves(self) -> list[Expr]:
        """Each scaled input, as an expression in the unscaled one."""
        return [call("/", Symbol(f"x{i}"), Number(value)) for i, value in enumerate(self.problem.typical_values)]

    @cached_property
    def scale(self) -> float:
        problem = self.problem
        return float(np.exp(problem.response.mean())) if problem.relative else problem.typical_response or 1.0

    @cached_property
    def target(self) -> FloatArray:
        return self.problem.target / self.scale


class ModelExpressions(NamedTuple):
    """Functions that each return one of a fitted model's expressions, or raise ValueError with the reason."""

    selected: Callable[[], Term]
    alternatives: list[Callable[[], Term]]


def make_input_symbols(count: int) -> list[Symbol]:
    return [Symbol(f"x{index}") for index in range(count)]


def canonicalize_verified(expression: Expr, inputs: FloatArray, expected: FloatArray | None = None) -> Term:
    """Return the canonical form of `expression` in x0, x1, ..., or raise ValueError if it differs from `expected`.

    `inputs` has shape (input, row). `expected` is what the backend computed, or by default the expression's values.
    """
    symbols = make_input_symbols(len(inputs))
    columns = {symbol.name: values for symbol, values in zip(symbols, inputs, strict=True)}
    expected = evaluate(expression, columns) if expected is None else expected
    if not np.isfinite(expected).all():
        raise ValueError("it is not a number on every test")
    term = canonicalize_expression(expression, list(columns))
    actual = evaluate(ExpressionBuilder(symbols, {}, [[] for _ in symbols]).build_expression(term), columns)
    if count := (~np.isclose(actual, expected, rtol=1e-6, atol=1e-9 * np.median(np.abs(expected)))).sum():
        raise ValueError(f"written out, it differs from the model's own predictions on {count} of the tests")
    return term
