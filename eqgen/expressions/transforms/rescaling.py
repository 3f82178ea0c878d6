"""Rewrites a tree for affinely rescaled variables, folding each factor into an existing constant where possible."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eqgen.expressions.analysis.dimensions import get_operand_exponents, match_constant_multiple
from eqgen.expressions.ast.conditions import COMPARISONS
from eqgen.expressions.ast.evaluation import evaluate
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    Lookup,
    Number,
    Symbol,
    build_product,
    build_sum,
    call,
    collect_names,
    get_operands,
)
from eqgen.expressions.ast.normalization import normalize_expression

_DIGITS = 13
"""Significant digits kept. They remove the rounding error of a conversion, so that 100 °C is exactly 212 °F."""
_TIE_TOLERANCE = 1e-11
"""The relative error that those digits can leave between the two sides of a comparison."""
_MAX_EXPONENT = 12
"""A scale raised to a larger exponent could overflow."""
_LOGARITHMS = {"ln": math.log, "log10": math.log10}


@dataclass(frozen=True)
class Affine:
    """old value = `scale` * `expression` + `offset`, where `expression` is in the new variables and `scale` > 0."""

    expression: Expr
    scale: float = 1.0
    offset: float = 0.0

    def to_expression(self, scale: float = 1.0, offset: float = 0.0) -> Expr:
        """Return the expression for (old value - `offset`) / `scale`."""
        return _add_constant(_multiply_by(self.expression, self.scale / scale), (self.offset - offset) / scale)

    def convert_value(self, old_value: float) -> float:
        return _sum_rounded(old_value / self.scale, -self.offset / self.scale)

    def fold_offset(self) -> Affine:
        return Affine(self.to_expression(self.scale), self.scale)


def rescale_expression(node: Expr, symbols: Mapping[str, Affine]) -> Affine:
    """Substitute `symbols` into `node`. Scales propagate outward until a sum, a function or the caller fixes them."""
    if isinstance(node, Symbol):
        return symbols.get(node.name, Affine(node))
    if not isinstance(node, Call) or symbols.keys().isdisjoint(collect_names(node)):
        return Affine(node)
    operator = node.operator
    if operator == "if":
        operands = [rescale_expression(operand, symbols) for operand in node.operands]
        values, scale, offset = _align_scales([operands[index] for index in _list_value_indices(node)])
        tests = map(_preserve_ties, node.operands[:-1:2], (test.expression for test in operands[:-1:2]), strict=True)
        branches = (x for pair in zip(tests, values, strict=False) for x in pair)
        return Affine(call("if", *branches, values[-1]), scale, offset)
    if operator == "+":
        summands = [_rescale_summand(operand, symbols) for operand in node.operands]
        terms, scale, _ = _align_scales([Affine(summand.expression, summand.scale) for summand in summands])
        total = Affine(call("+", *terms), scale, _sum_rounded(*(summand.offset for summand in summands)))
        return total.fold_offset() if any(isinstance(term, Number) for term in terms) else total
    operands = [rescale_expression(operand, symbols) for operand in node.operands]
    if operator in ("min", "max", *COMPARISONS):
        values, scale, offset = _align_scales(operands)
        return Affine(call(operator, *values), *((1, 0) if operator in COMPARISONS else (scale, offset)))
    operands = [operand.fold_offset() for operand in operands]
    if exponents := _get_exponents(node):
        scale = math.prod(operand.scale**exponent for operand, exponent in zip(operands, exponents, strict=True))
        return Affine(call(operator, *(operand.expression for operand in operands)), scale)
    if operator in _LOGARITHMS and not _can_absorb_factor(operands[0].expression):
        return Affine(call(operator, operands[0].expression), offset=_LOGARITHMS[operator](operands[0].scale))
    return Affine(call(operator, *(operand.to_expression() for operand in operands)))


def _preserve_ties(original: Expr, rescaled: Expr) -> Expr:
    """Return the condition `rescaled`, widened or narrowed so that equal operands still select the same branch."""
    if rescaled == original or not isinstance(original, Call) or not isinstance(rescaled, Call):
        return rescaled
    if rescaled.operator not in COMPARISONS:
        return call(rescaled.operator, *map(_preserve_ties, original.operands, rescaled.operands, strict=True))
    operator, (left, right) = rescaled.operator, rescaled.operands
    if operator in ("==", "!="):
        distance = call("abs", call("+", left, call("neg", right)))
        tolerance = call("*", Number(_TIE_TOLERANCE), call("min", call("abs", left), call("abs", right)))
        return call("<=" if operator == "==" else ">", distance, tolerance)
    # A tie belongs to the lower side of <= and >, so a limit on the right moves up.
    direction = 1 if operator in ("<=", ">") else -1
    operands = (
        Number(float(f"{x.value + sign * _TIE_TOLERANCE * abs(x.value):.{_DIGITS}g}"))
        if isinstance(x, Number) and float(f"{x.value:.6g}") != x.value
        else x
        for x, sign in ((left, -direction), (right, direction))
    )
    return call(operator, *operands)


def _rescale_summand(node: Expr, symbols: Mapping[str, Affine]) -> Affine:
    """Rescale a term of a sum. If it is a constant multiple of T, T's offset is left for the constant of the sum."""
    if isinstance(node, Call) and (match := match_constant_multiple(node)) and math.isfinite(match[1]):
        operand, multiple = match
        inner = _rescale_summand(operand, symbols)
        expression = node.map_operands(lambda child: inner.expression if child is operand else child)
        return Affine(expression, inner.scale, inner.offset * multiple)
    return rescale_expression(node, symbols)


def _align_scales(operands: Sequence[Affine]) -> tuple[list[Expr], float, float]:
    """Return `operands` on the common scale and offset that add the fewest constants, and then change the fewest."""

    def compute_cost(candidate: tuple[float, float]) -> tuple[int, int]:
        scaled = [x for x in operands if not _is_one(x.scale / candidate[0]) and x.expression != Number(0)]
        shifted = [x for x in operands if x.offset != candidate[1] and not isinstance(x.expression, Number)]
        return sum(not _can_absorb_factor(x.expression) for x in scaled) + len(shifted), len(scaled)

    scale, offset = min(dict.fromkeys([(1.0, 0.0), *((x.scale, x.offset) for x in operands)]), key=compute_cost)
    return [operand.to_expression(scale, offset) for operand in operands], scale, offset


def _get_exponents(node: Call) -> list[float] | None:
    """Return the exponent of each operand's scale, if the scale of `node` is their product."""
    if node.operator == "^" and isinstance(exponent := node.operands[1], Number):
        return [exponent.value, 0] if abs(exponent.value) <= _MAX_EXPONENT else None
    return get_operand_exponents(node)


def _list_value_indices(node: Call) -> list[int]:
    """Return the indices of the operands that are not conditions."""
    last = len(node.operands) - 1
    return [index for index in range(last + 1) if node.operator != "if" or index % 2 or index == last]


def _can_absorb_factor(node: Expr) -> bool:
    if isinstance(node, Call) and node.operator in ("+", "min", "max", "if", "neg"):
        return all(_can_absorb_factor(node.operands[index]) for index in _list_value_indices(node))
    return _has_coefficient(node)


def _has_coefficient(node: Expr) -> bool:
    return isinstance(node, Number | Lookup) or (isinstance(node, Call) and _find_coefficient_index(node) is not None)


def _find_coefficient_index(node: Call) -> int | None:
    """Return the operand of a product or a power that has a constant factor. A tiny exponent could overflow it."""
    exponents = enumerate(_get_exponents(node) or ())
    return next((i for i, exponent in exponents if abs(exponent) > 0.1 and _has_coefficient(node.operands[i])), None)


def _multiply_by(node: Expr, factor: float) -> Expr:
    if _is_one(factor):
        return node
    if isinstance(node, Number):
        return to_constant(node.value * factor)
    if isinstance(node, Lookup):
        return Lookup(node.name, tuple((level, to_constant(value * factor).value) for level, value in node.constants))
    # Distributing the factor adds no constant here, and restores a limit such as the 2 of max(2, x) exactly.
    is_distributive = isinstance(node, Call) and node.operator in (("+", "min", "max") if factor > 0 else ("+",))
    if is_distributive and isinstance(node, Call) and sum(not _can_absorb_factor(x) for x in node.operands) == 1:
        return node.map_operands(lambda term: _multiply_by(term, factor))
    if (absorbed := _multiply_bracket(node, factor)) is not None:
        return absorbed
    coefficient = _compute_coefficient(node)
    if isinstance(node, Call) and _can_absorb_factor(node):
        if coefficient is not None and math.isfinite(coefficient):
            return _with_coefficient(node, coefficient * factor)
        powers = dict.fromkeys(_list_value_indices(node), 1.0)
        if (exponents := _get_exponents(node)) and (index := _find_coefficient_index(node)) is not None:
            powers = {index: 1 / exponents[index]}
        return call(node.operator, *(_multiply_by(x, factor ** powers.get(i, 0)) for i, x in enumerate(node.operands)))
    return _with_coefficient(node, factor) if coefficient is None else call("*", to_constant(factor), node)


def _multiply_bracket(node: Expr, factor: float) -> Expr | None:
    """Fold `factor` into a bracket of a product that has no coefficient, as in min(0.66*x, 0.42)*b*d/1000."""
    match node:
        case Call("/", (Call("*") as product, Number(divisor))) if divisor > 0:
            return _multiply_bracket(product, factor / divisor)
        case Call("*", operands) if factor > 0 and not _has_coefficient(node):
            for index, operand in enumerate(operands):
                if _can_absorb_factor(operand):
                    return call("*", *operands[:index], _multiply_by(operand, factor), *operands[index + 1 :])
    return None


def _compute_coefficient(node: Expr) -> float | None:
    """Return the combined value of the numeric factors in the numerator and denominator, or None if there are none."""
    if isinstance(node, Call) and node.operator in ("*", "/", "neg"):
        values = [_compute_coefficient(operand) for operand in node.operands]
        if any(value is not None for value in values):
            return float(
                evaluate(call(node.operator, *(Number(1 if value is None else value) for value in values)), {})
            )
    return node.value if isinstance(node, Number) else None


def _remove_coefficient(node: Expr) -> Expr:
    if not isinstance(node, Call) or _compute_coefficient(node) is None:
        return Number(1) if isinstance(node, Number) else node
    operands = [_remove_coefficient(operand) for operand in node.operands]
    return call("/", *operands) if node.operator == "/" and operands[1] != Number(1) else build_product(operands)


def _with_coefficient(node: Expr, coefficient: float) -> Expr:
    """Return `node` with its numeric factors replaced by `coefficient`. T/1000 stays a quotient."""
    if isinstance(node, Call) and node.operator == "neg" and _compute_coefficient(node) is not None:
        return normalize_expression(call("neg", _with_coefficient(node.operands[0], -coefficient)))
    factors = _remove_coefficient(node)
    if _is_one(abs(coefficient)):
        result = factors if coefficient > 0 else call("neg", factors)
    elif 0 < abs(coefficient) < 1 and isinstance(node, Call) and node == call("/", factors, node.operands[-1]):
        result = call("/", factors, to_constant(1 / coefficient))
    elif isinstance(factors, Call) and factors.operator == "/":
        result = call("/", _with_coefficient(factors.operands[0], coefficient), factors.operands[1])
    else:
        result = to_constant(coefficient) if factors == Number(1) else call("*", to_constant(coefficient), factors)
    return normalize_expression(result)


def _add_constant(node: Expr, constant: float) -> Expr:
    if not constant:
        return node
    terms = get_operands(node, "+")
    for index, term in enumerate(terms):
        if isinstance(term, Number):
            return build_sum([*terms[:index], Number(_sum_rounded(term.value, constant)), *terms[index + 1 :]])
    return build_sum([*terms, to_constant(constant)])


def _sum_rounded(*values: float) -> float:
    """Return the sum rounded at the last kept digit of the largest value, because rounding errors do not cancel."""
    total, largest = sum(values), max(map(abs, values))
    return round(total, _DIGITS - 1 - math.floor(math.log10(largest))) + 0.0 if 0 < largest < math.inf else total


def to_constant(value: float) -> Number:
    """Round `value` to _DIGITS, or to six digits if it is within the error that two rescalings leave."""
    rounded = float(f"{value:.6g}")
    return Number(rounded if _is_one(value / rounded if rounded else 1) else float(f"{value:.{_DIGITS}g}"))


def _is_one(factor: float) -> bool:
    return abs(factor - 1) < 2e-12
