"""The known part of an equation, with a placeholder for the part that is searched for."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.data.dataset import Dataset
from eqgen.expressions import Bound, Call, Equation, Expr, Number, Symbol, call, evaluate, substitute, walk
from eqgen.expressions.analysis.intervals import verify_finite_and_sign
from eqgen.expressions.ast.normalization import negate_expression, normalize_expression, split_sign
from eqgen.optimize.problem import LeastSquaresProblem, OuterExpression
from eqgen.units import read_unit

PLACEHOLDER = Symbol("?")


@dataclass(frozen=True)
class SearchTemplate:
    """`expression` contains PLACEHOLDER once, and the search replaces it with a function of `arguments`.

    `known_bounds` keep the known parts of `expression` away from zero, and `magnitude_bounds` the inputs of both signs.
    """

    expression: Expr
    arguments: tuple[Expr, ...]
    known_bounds: tuple[Bound, ...] = ()
    magnitude_bounds: tuple[Bound, ...] = ()

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the template that holds only the target's sign, since the search does best on a positive target."""
        expression = call("neg", PLACEHOLDER) if dataset.sign < 0 else PLACEHOLDER
        return cls(expression, tuple(Symbol(variable.name) for variable in dataset.inputs))

    @property
    def parts(self) -> list[Expr]:
        """The arguments and, unless it is trivial, the expression with 1 for the placeholder."""
        known = substitute(self.expression, {PLACEHOLDER.name: Number(1.0)})
        return [*self.arguments, *[known] * (self.expression != PLACEHOLDER)]

    def list_units(self, dataset: Dataset) -> list[str]:
        """Return the unit of each argument that is an input or its negative, and "-" for the others."""
        units: dict[Expr, str] = {Symbol(variable.name): variable.unit for variable in dataset.inputs}
        return [units.get(split_sign(argument)[1], "-") for argument in self.arguments]

    def fill_placeholder(self, replacement: Expr) -> Expr:
        """Merge `replacement` into the product around it, coefficient first: 0.2 b d / a, not b d (0.2 / a)."""
        if self.magnitude_bounds or any(split_sign(argument)[0] for argument in self.arguments):
            replacement = _extract_signs(replacement)
        return _fill_placeholder(self.expression, replacement)

    def restrict_range(self, equation: Equation) -> Equation:
        """Add `known_bounds`, and the `magnitude_bounds` of the inputs that could make a denominator zero."""
        if self.known_bounds:
            equation = equation.with_bounds([*equation.validity, *self.known_bounds])
        if not self.magnitude_bounds:
            return equation
        divisors = [n.operands[1] for n in walk(equation.expression) if isinstance(n, Call) and n.operator == "/"]
        magnitudes = {call("abs", node) for node in walk(*divisors) if isinstance(node, Symbol)}
        bounds = [bound for bound in self.magnitude_bounds if bound.expression in magnitudes]
        if not bounds or verify_finite_and_sign(equation, 0, 12):
            return equation
        return equation.with_bounds([*equation.validity, *bounds])

    def build_problem(self, dataset: Dataset, weights: FloatArray | None, sign: int) -> LeastSquaresProblem:
        """`sign` is the target's for a loss on ln(measured/predicted), or 0 for a loss on the difference."""
        columns = dataset.columns
        inputs = np.array([*(evaluate(argument, columns) for argument in self.arguments), *dataset.indicators])
        offset_symbols = {Symbol(variable.name) for variable in dataset.inputs if read_unit(variable.unit).has_offset}
        create_problem = partial(
            LeastSquaresProblem,
            inputs.reshape(-1, len(dataset)) + 0.0,  # A negated input may hold -0.0.
            weights=weights,
            level_counts=tuple(map(len, dataset.levels.values())),
            offset_inputs=frozenset(index for index, node in enumerate(self.arguments) if node in offset_symbols),
        )
        if sign and _is_multiplicative(self.expression):
            target = dataset.measured / evaluate(substitute(self.expression, {PLACEHOLDER.name: Number(1.0)}), columns)
            if np.isfinite(target).all() and (target > 0).all():
                return create_problem(target, relative=True)
        known: list[FloatArray] = []

        def extract_columns(node: Expr) -> Expr:
            if node == PLACEHOLDER or isinstance(node, Number):
                return node
            if isinstance(node, Call) and PLACEHOLDER in walk(node):
                return Call(node.operator, tuple(map(extract_columns, node.operands)))
            known.append(evaluate(node, columns))
            return Symbol(str(len(known) - 1))

        expression = call("neg", self.expression) if sign < 0 else self.expression
        outer = None if expression == PLACEHOLDER else OuterExpression(extract_columns(expression), known)
        return create_problem((sign or 1) * dataset.measured, relative=bool(sign), outer_expression=outer)


def split_fraction(node: Expr) -> tuple[list[Expr], list[Expr]]:
    """Return the factors of the numerator and of the denominator. A ratio of two inputs stays one factor."""
    if isinstance(node, Call) and node.operator == "/":
        numerator, denominator = node.operands
        if numerator == PLACEHOLDER or not (isinstance(numerator, Symbol) and isinstance(denominator, Symbol)):
            return _list_factors(numerator), _list_factors(denominator)
    return _list_factors(node), []


def build_quotient(numerator: list[Expr], denominator: list[Expr]) -> Expr:
    return call("/", _multiply(numerator), _multiply(denominator)) if denominator else _multiply(numerator)


def _list_factors(node: Expr) -> list[Expr]:
    return list(node.operands) if isinstance(node, Call) and node.operator == "*" else [node]


def _multiply(factors: list[Expr]) -> Expr:
    return Call("*", tuple(factors)) if len(factors) > 1 else factors[0] if factors else Number(1.0)


def _is_multiplicative(node: Expr) -> bool:
    """Return whether `node` is proportional to the placeholder."""
    if isinstance(node, Call) and node.operator in ("*", "/", "neg"):
        return any(map(_is_multiplicative, node.operands[: 1 if node.operator == "/" else None]))
    return node == PLACEHOLDER


def _extract_signs(node: Expr) -> Expr:
    """Rewrite (-p)^2 as p^2, min(-p, 5) as -max(p, -5), and max(p, -p) as abs(p)."""
    if not isinstance(node, Call):
        return node
    match node := normalize_expression(node.map_operands(_extract_signs)):
        case Call("^", (Call("neg", (base,)), Number(exponent) as power)) if exponent % 1 == 0:
            return call("neg", call("^", base, power)) if exponent % 2 else call("^", base, power)
        case Call("min" | "max" as operator, (Call("neg", (operand,)), Number(limit))):
            return call("neg", call("max" if operator == "min" else "min", operand, Number(-limit)))
        case Call("max", (operand, Call("neg", (negated,)))) if operand == negated:
            return call("abs", operand)
    return node


def _fill_placeholder(node: Expr, new: Expr) -> Expr:
    if not isinstance(node, Call):
        return new if node == PLACEHOLDER else node
    numerator, denominator = split_fraction(node)
    if PLACEHOLDER not in numerator:
        return Call(node.operator, tuple(_fill_placeholder(operand, new) for operand in node.operands))
    is_negative, new = split_sign(new)
    if isinstance(new, Call) and new.operator == "+" and all(split_sign(term)[0] for term in new.operands):
        is_negative, new = not is_negative, Call("+", tuple(map(negate_expression, new.operands)))
    new_numerator, new_denominator = split_fraction(new)
    index = numerator.index(PLACEHOLDER)
    numbers = [factor for factor in new_numerator if isinstance(factor, Number) and factor.value != 1]
    numerator[index : index + 1] = [factor for factor in new_numerator if not isinstance(factor, Number)]
    product = build_quotient([*numbers, *numerator], [*denominator, *new_denominator])
    return call("neg", product) if is_negative else product
