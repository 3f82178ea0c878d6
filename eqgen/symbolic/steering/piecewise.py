"""Rewrites min(T, 100) and max(T, 400) as the branches of a piecewise equation, continuous by construction."""

from dataclasses import replace
from decimal import Decimal
from itertools import filterfalse, pairwise

from eqgen.expressions import Call, Equation, Expr, Number, Symbol, call, evaluate, walk
from eqgen.expressions.ast.nodes import build_sum
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.symbolic.canonical.template import build_quotient, split_fraction


def to_piecewise(equation: Equation, name: str) -> Equation:
    (bound,) = (bound for bound in equation.validity if bound.expression == Symbol(name))
    limits = {_get_cap_limit(node, name) for node in walk(equation.expression)}
    breakpoints = sorted(point for point in limits if point is not None and bound.low < point < bound.high)
    if not breakpoints:
        return equation
    spans = pairwise([bound.low, *breakpoints, bound.high])
    *bounded, last = [_build_branch(equation.expression, name, (low + high) / 2) for low, high in spans]
    pairs = zip((call("<=", Symbol(name), Number(point)) for point in breakpoints), bounded, strict=True)
    return replace(equation, expression=call("if", *(part for pair in pairs for part in pair), last))


def _get_cap_limit(node: Expr, name: str) -> float | None:
    match node:
        case Call("min" | "max", (Symbol(capped), Number(limit))) if capped == name:
            return limit
    return None


def _build_branch(node: Expr, name: str, midpoint: float) -> Expr:
    """Return `node` simplified for the piece in which the input `name` equals `midpoint`."""
    if not isinstance(node, Call):
        return node
    if (limit := _get_cap_limit(node, name)) is not None:
        return node.operands[(midpoint < limit) != (node.operator == "min")]
    inner = Call(node.operator, tuple(_build_branch(operand, name, midpoint) for operand in node.operands))
    collected = _collect_linear_terms(normalize_expression(inner), name)
    return _fold_constants(_merge_powers(_merge_powers(collected, Symbol(name)), call("neg", Symbol(name))))


def _collect_linear_terms(node: Expr, name: str) -> Expr:
    """Rewrite 1 + 0.002*T - 0.007*T as 1 - 0.005*T."""
    if not (isinstance(node, Call) and node.operator == "+"):
        return node
    slopes, others = [], []
    for term in node.operands:
        match term:
            case Call("*", (Number(slope), Symbol(factor))) if factor == name:
                slopes.append(Decimal(repr(slope)))
            case _:
                others.append(term)
    if len(slopes) < 2:
        return node
    total = float(sum(slopes))
    return normalize_expression(build_sum([*others, call("*", Number(total), Symbol(name))] if total else others))


def _merge_powers(node: Expr, base: Expr) -> Expr:
    """Rewrite x^1.3*y/x as x^0.3*y, where x is `base`."""

    def get_exponent(factor: Expr) -> float:
        match factor:
            case Call("^", (operand, Number(exponent))) if operand == base:
                return exponent
        return 1 if factor == base else 0.5 if factor == call("sqrt", base) else 0

    numerator, denominator = split_fraction(node)
    if sum(bool(get_exponent(factor)) for factor in (*numerator, *denominator)) < 2:
        return node
    total = round(sum(map(get_exponent, numerator)) - sum(map(get_exponent, denominator)), 14)
    numerator, denominator = (list(filterfalse(get_exponent, side)) for side in (numerator, denominator))
    if total:
        merged = base if abs(total) == 1 else call("^", base, Number(abs(total)))
        (numerator if total > 0 else denominator).append(merged)
    return build_quotient(numerator, denominator)


def _fold_constants(node: Expr) -> Expr:
    """Fold constants whose result has at most 7 digits: 1 - 0.003*100 becomes 0.7, but 100^0.3 is unchanged."""
    if not isinstance(node, Call):
        return node
    numbers = [operand for operand in node.operands if isinstance(operand, Number)]
    others = [operand for operand in node.operands if not isinstance(operand, Number)]
    if others and (len(numbers) < 2 or node.operator not in ("+", "*")):
        return node
    value = float(evaluate(Call(node.operator, tuple(numbers)), {}))
    rounded = float(f"{value:.7g}")
    if abs(rounded - value) > 1e-13 * max(abs(value), *(abs(number.value) for number in numbers)):
        return node
    return call(node.operator, Number(rounded), *others) if others else Number(rounded)
