"""Bounds on each input and on each ratio of inputs."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.expressions.ast.evaluation import Columns, evaluate, evaluate_node
from eqgen.expressions.ast.nodes import Call, Expr, Number, Symbol, build_product, collect_names, walk
from eqgen.expressions.text.printer import format_float, round_directed, to_text

RELATIVE_TOLERANCE = 1e-11
"""A unit conversion keeps 13 digits, which can move a ratio of inputs across a limit that it equals."""


@dataclass(frozen=True)
class Bound:
    """low <= expression <= high. An infinite end is open. `label` is the text of a bound that encodes a condition."""

    expression: Expr
    low: float
    high: float
    label: str = ""

    @property
    def text(self) -> str:
        low = f"{format_float(self.low)} <= " if math.isfinite(self.low) else ""
        high = f" <= {format_float(self.high)}" if math.isfinite(self.high) else ""
        return self.label or low + to_text(self.expression) + high

    def find_violations(self, columns: Columns) -> BoolArray:
        """Return a mask of the rows where the expression is outside the bound, or NaN."""
        values = evaluate(self.expression, columns)
        low, high = self.low - RELATIVE_TOLERANCE * abs(self.low), self.high + RELATIVE_TOLERANCE * abs(self.high)
        return ~((values >= low) & (values <= high))


def compute_observed_bounds(expressions: Iterable[Expr], columns: Columns) -> tuple[Bound, ...]:
    """Return the range of each expression over `columns`, rounded outward. One that is 0/0 in any row has no bound."""
    bounds = []
    with np.errstate(all="ignore"):
        for expression in expressions:
            values = evaluate_node(expression, columns)
            if np.isnan(values).any():
                is_missing = [np.isnan(evaluate_node(Symbol(name), columns)) for name in collect_names(expression)]
                values = values[~np.any(is_missing, axis=0)]
            low, high = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
            if math.isfinite(low) or math.isfinite(high):
                bounds.append(Bound(expression, *_round_outward(low, high)))
    return tuple(bounds)


def collect_ratios(expressions: Iterable[Expr], inputs: Collection[str]) -> list[Expr]:
    """Return each distinct quotient of `inputs` and their integer powers. Constants are ignored: 0.3*a/d gives a/d."""
    quotients = (node for node in walk(*expressions) if isinstance(node, Call) and node.operator == "/")
    ratios = (quotient.map_operands(_remove_constant_factors) for quotient in quotients)
    return list(dict.fromkeys(ratio for ratio in ratios if _is_monomial(ratio, inputs)))


def _remove_constant_factors(node: Expr) -> Expr:
    if isinstance(node, Call) and node.operator == "*":
        return build_product(factor for factor in node.operands if not isinstance(factor, Number))
    return node


def _is_monomial(node: Expr, inputs: Collection[str]) -> bool:
    if not isinstance(node, Call):
        return isinstance(node, Symbol) and node.name in inputs
    if node.operator == "^":
        base, exponent = node.operands
        return isinstance(exponent, Number) and exponent.value % 1 == 0 and _is_monomial(base, inputs)
    return node.operator in ("*", "/") and all(_is_monomial(operand, inputs) for operand in node.operands)


def _round_outward(low: float, high: float) -> tuple[float, float]:
    """Round to three significant digits, or four if three widen the range by over 2%. Signs and zeros are kept."""
    for digits in (3, 4):
        floor, ceiling = round_directed(low, digits, upward=False), round_directed(high, digits, upward=True)
        if ceiling - floor <= 1.02 * (high - low):
            break
    return floor, ceiling
