"""Differentiates an equation, as a tree that interval arithmetic can bound.

sympy's derivatives reorder the ratios that the range of validity bounds, and take milliseconds.
"""

from collections.abc import Callable

from eqgen.expressions.ast.nodes import ONE, ZERO, Call, Expr, Number, Symbol, build_sum, call
from eqgen.expressions.base import BaseEquation

_MINUS_ONE = Number(-1.0)
_UNARY_DERIVATIVES: dict[str, Callable[[Expr], Expr]] = {
    "neg": lambda x: _MINUS_ONE,
    "sqrt": lambda x: call("/", Number(0.5), call("sqrt", x)),
    "exp": lambda x: call("exp", x),
    "ln": lambda x: call("/", ONE, x),
    "log10": lambda x: call("/", call("log10", call("exp", ONE)), x),
    "sin": lambda x: call("cos", x),
    "cos": lambda x: call("neg", call("sin", x)),
    "tanh": lambda x: call("+", ONE, call("neg", call("^", call("tanh", x), Number(2.0)))),
}


def differentiate_equation(equation: BaseEquation, name: str) -> Expr | None:
    """Return the derivative in the input `name`. None if the equation may be discontinuous, or no rule applies."""
    terms = {term.variable.name: term.expression for term in equation.terms}

    def differentiate(node: Expr) -> Expr:
        if isinstance(node, Symbol):
            return differentiate(terms[node.name]) if node.name in terms else ONE if node.name == name else ZERO
        if not isinstance(node, Call):
            return ZERO
        derivatives = [differentiate(operand) for operand in node.operands]
        return ZERO if all(derivative == ZERO for derivative in derivatives) else _apply_rule(node, derivatives)

    try:
        return differentiate(equation.expression)
    except KeyError:
        return None


def _apply_rule(node: Call, derivatives: list[Expr]) -> Expr:
    """Return the derivative of `node` from the `derivatives` of its operands. Raise KeyError if there is no rule."""
    operands, first, last = node.operands, derivatives[0], derivatives[-1]
    match node.operator:
        case "+":
            return build_sum(derivatives)
        case "*":
            return build_sum(_multiply(derivatives[i], *operands[:i], *operands[i + 1 :]) for i in range(len(operands)))
        case "/":
            reciprocal = call("/", ONE, operands[1])
            return build_sum([_multiply(first, reciprocal), _multiply(last, _MINUS_ONE, node, reciprocal)])
        case "^":
            base, exponent = operands
            reduced = Number(exponent.value - 1) if isinstance(exponent, Number) else call("+", exponent, _MINUS_ONE)
            power_term = _multiply(first, exponent, call("^", base, reduced))
            return build_sum([power_term, _multiply(last, node, call("ln", base))])
        case "min" | "max":
            others = operands[1]
            if len(operands) > 2:
                others = Call(node.operator, operands[1:])
                last = _apply_rule(others, derivatives[1:])
            return call("if", call("<=" if node.operator == "min" else ">=", operands[0], others), first, last)
    return _multiply(first, _UNARY_DERIVATIVES[node.operator](operands[0]))


def _multiply(derivative: Expr, *factors: Expr) -> Expr:
    return ZERO if derivative == ZERO else call("*", derivative, *factors)
