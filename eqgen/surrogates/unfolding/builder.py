"""Builds the expressions, named terms and `Equation` of an unfolded model."""

from collections.abc import Sequence

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Bound, Equation, Expr, NamedTerm, Number, Symbol, Variable, call
from eqgen.expressions.ast.definitions import check_size_limits, select_required_terms
from eqgen.surrogates.scaling import VariableRanges
from eqgen.surrogates.unfolding.rounding import MAX_DIGITS


class EquationBuilder:
    def __init__(self, ranges: VariableRanges) -> None:
        self._ranges = ranges
        self._terms: list[NamedTerm] = []
        self.inputs = [Symbol(variable.name) for variable in ranges.inputs]

    def add_term(self, prefix: str, subscript: object, expression: Expr, description: str, unit: str = "-") -> Symbol:
        """Return the symbol of a new term, such as H_1. If a variable's name starts with "H_", the prefix is HH."""
        used_names = [variable.name for variable in (*self._ranges.inputs, self._ranges.target)]
        while any(name.startswith(f"{prefix}_") for name in used_names):
            prefix += prefix[-1]
        name = f"{prefix}_{subscript}"
        self._terms.append(NamedTerm(Variable(name, unit, description=description), expression))
        return Symbol(name)

    def build_equation(self, expression: Expr) -> Equation:
        """Return the equation for `expression`, valid over the inputs' ranges, with only the terms that it uses."""
        ranges = self._ranges
        terms = tuple(select_required_terms(self._terms, expression))
        check_size_limits(expression, terms)  # A larger equation could be saved, but not loaded.
        validity = tuple(map(Bound, self.inputs, ranges.low.tolist(), ranges.high.tolist(), strict=True))
        return Equation(ranges.target, expression, ranges.inputs, terms, validity, training_set=ranges.training_set)


def build_number(value: float) -> Number:
    """Return `value` without the representation error of `round_significant`, as in 0.30000000000000004."""
    return Number(float(f"{value:.{MAX_DIGITS}g}") + 0.0)


def build_weighted_sum(weights: FloatArray, operands: Sequence[Expr]) -> Expr:
    """Return a*x - b*y + c without its zero terms. The last of `weights` is the intercept."""
    terms: list[Expr] = []
    for weight, operand in zip(weights, [*operands, None], strict=True):
        if weight != 0:
            term: Expr = build_number(abs(weight))
            if operand is not None:
                term = operand if term == Number(1.0) else call("*", term, operand)
            terms.append(term if weight > 0 else call("neg", term))
    return join_operands("+", terms, identity=0.0)


def join_operands(operator: str, operands: Sequence[Expr], identity: float) -> Expr:
    if len(operands) < 2:
        return operands[0] if operands else Number(identity)
    return call(operator, *operands)
