"""One normal form for trees that differ only in parentheses and in the position of minus signs."""

from fractions import Fraction
from math import copysign, isfinite

from eqgen.expressions.ast.nodes import ASSOCIATIVE_OPERATORS, Call, Expr, Number, call, get_operands, join_operands

_MAX_DENOMINATOR = 12


def normalize_expression(expression: Expr) -> Expr:
    """Return `expression` with associative operators flattened, and the signs of each product moved to its front.

    Flattening can change the last bit of a result, so an Equation does it once, before anything is scored or printed.
    """
    if not isinstance(expression, Call):
        return expression
    operator, operands = expression.operator, [normalize_expression(operand) for operand in expression.operands]
    if operator == "neg":
        return negate_expression(operands[0])
    is_negative = False
    if operator in ("*", "/"):
        for index, operand in enumerate(operands):
            has_sign, operands[index] = split_sign(operand)
            is_negative ^= has_sign
    result = _build_flat_call(operator, operands)
    return negate_expression(result) if is_negative else result


def split_sign(expression: Expr) -> tuple[bool, Expr]:
    """Return whether `expression` starts with a minus sign, and the expression without that sign."""
    if isinstance(expression, Number) and copysign(1, expression.value) < 0:
        return True, Number(-expression.value)
    if isinstance(expression, Call) and expression.operator in ("neg", "*", "/"):
        is_negative, unsigned = split_sign(expression.operands[0])
        if expression.operator == "neg":
            return not is_negative, unsigned
        if unsigned is not expression.operands[0]:
            return is_negative, call(expression.operator, unsigned, *expression.operands[1:])
    return False, expression


def negate_expression(expression: Expr) -> Expr:
    """Return -`expression`, with the sign on its leading constant if it has one."""
    is_negative, unsigned = split_sign(expression)
    return unsigned if is_negative else _negate_leading_constant(unsigned) or call("neg", unsigned)


def find_recurring_fraction(value: float) -> Fraction | None:
    """Return the simple fraction, such as 1/3, that equals `value`. None if there is none, or a short decimal does."""
    if not isfinite(value) or abs(value) > 100 or round(value, 6) == value:
        return None
    fraction = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
    return fraction if float(fraction) == value else None


def _negate_leading_constant(expression: Expr) -> Expr | None:
    if isinstance(expression, Call) and expression.operator in ("*", "/"):
        first = _negate_leading_constant(expression.operands[0])
        return first and call(expression.operator, first, *expression.operands[1:])
    return Number(-expression.value) if isinstance(expression, Number) else None


def _build_flat_call(operator: str, operands: list[Expr]) -> Expr:
    if operator in ASSOCIATIVE_OPERATORS:
        return join_operands(operator, [child for operand in operands for child in get_operands(operand, operator)])
    if operator == "/":
        numerator, denominator = operands
        if isinstance(numerator, Number) and isinstance(denominator, Number) and denominator.value:
            fraction = find_recurring_fraction(numerator.value / denominator.value)
            if fraction and fraction.denominator == denominator.value:
                return Number(float(fraction))
    return Call(operator, tuple(operands))
