"""Translates an expression tree into bytecode."""

import math
from collections.abc import Callable

from eqgen.core.errors import InputError
from eqgen.expressions import Call, Expr, Number, call
from eqgen.optimize.bytecode import Op, Program

OPCODES = {
    "+": Op.ADD,
    "*": Op.MULTIPLY,
    "min": Op.MIN,
    "max": Op.MAX,
    "neg": Op.NEGATE,
    "exp": Op.EXP,
    "ln": Op.LN,
    "abs": Op.ABS,
    "sin": Op.SIN,
    "cos": Op.COS,
    "tanh": Op.TANH,
    "asin": Op.ASIN,
    "atan": Op.ATAN,
}
_MAX_INTEGER_POWER = 32


def translate(expression: Expr, program: Program, emit_custom: Callable[[Expr], int | None]) -> int:
    """Append `expression` to `program` and return its last instruction. `emit_custom` may override any node."""

    def emit(node: Expr) -> int:
        if (instruction := emit_custom(node)) is not None:
            return instruction
        match node:
            case Number(value):
                return program.emit(Op.CONSTANT, constant=program.add_constant(value, is_free=False))
            case Call("^", (base, Number(power))) if power == int(power) and abs(power) <= _MAX_INTEGER_POWER:
                return program.emit(Op.INTEGER_POWER, emit(base), int(power))
            case Call(operator, (operand,)) if operator in OPCODES:
                return program.emit(OPCODES[operator], emit(operand))
            case Call(operator, (first, *others)) if operator in OPCODES:
                result = emit(first)
                for other in others:
                    result = program.emit(OPCODES[operator], result, emit(other))
                return result
        return emit(_rewrite_as_primitives(node))

    return emit(expression)


def _rewrite_as_primitives(expression: Expr) -> Expr:
    match expression:
        case Call("/", (numerator, denominator)):
            return call("*", numerator, call("^", denominator, Number(-1)))
        case Call("^", (base, Call("neg", (Number(power),)))):
            return call("^", base, Number(-power))
        case Call("^", (base, power)):
            return call("exp", call("*", power, call("ln", base)))
        case Call("sqrt", (operand,)):
            return call("^", operand, Number(0.5))
        case Call("log10", (operand,)):
            return call("*", Number(1 / math.log(10)), call("ln", operand))
        case Call("tan", (operand,)):
            return call("/", call("sin", operand), call("cos", operand))
        case Call("acos", (operand,)):
            return call("+", Number(math.pi / 2), call("neg", call("asin", operand)))
    raise InputError("Constants cannot be fitted in a formula with conditions or categories.")
