"""Interprets bytecode on one block of rows, with reverse-mode automatic differentiation."""

import math

from numba import njit

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.optimize.bytecode import FIXED, Op
from eqgen.optimize.vector_math import exp, ln

BLOCK_SIZE = 128
"""Rows per block: few enough that a program's values stay in the L1 cache."""

_compile = njit(fastmath={"contract"}, error_model="numpy")


@_compile
def _decode(code: IntArray, line: int, constants: FloatArray) -> tuple[int, int, int, int, float, int]:
    # The output register equals `line`, but is read from the code. If LLVM saw an induction variable, it would test
    # for aliasing once over the whole program, always find some, and run the scalar version of every loop.
    return code[line, 0], code[line, 1], code[line, 2], code[line, 3], constants[code[line, 4]], code[line, 5]


@_compile
def run_forward(
    code: IntArray, constants: FloatArray, columns: FloatArray, values: FloatArray, partials: FloatArray
) -> None:
    """Fill each instruction's `values` and, for min, max and unary functions, its `partials` by operand a."""
    for line in range(len(code)):
        op, out, a, b, c, _ = _decode(code, line, constants)
        if op == Op.CONSTANT:
            for i in range(BLOCK_SIZE):
                values[out, i] = c
        elif op == Op.COLUMN:
            for i in range(BLOCK_SIZE):
                values[out, i] = columns[b, i]
        elif op == Op.ADD_COLUMN:
            for i in range(BLOCK_SIZE):
                values[out, i] = values[a, i] + c * columns[b, i]
        elif op == Op.ADD_SCALED:
            for i in range(BLOCK_SIZE):
                values[out, i] = values[a, i] + c * values[b, i]
        elif op == Op.SCALE:
            for i in range(BLOCK_SIZE):
                values[out, i] = c * values[a, i]
        elif op == Op.ADD:
            for i in range(BLOCK_SIZE):
                values[out, i] = values[a, i] + values[b, i]
        elif op == Op.MULTIPLY:
            for i in range(BLOCK_SIZE):
                values[out, i] = values[a, i] * values[b, i]
        elif op <= Op.MAX:
            sign = 1.0 if op == Op.MIN else -1.0
            for i in range(BLOCK_SIZE):
                is_a = 1.0 if sign * values[a, i] <= sign * values[b, i] else 0.0
                partials[out, i] = is_a
                # A blend rather than a branch, so that NaN in either operand propagates.
                values[out, i] = is_a * values[a, i] + (1 - is_a) * values[b, i]
        elif op == Op.NEGATE:
            for i in range(BLOCK_SIZE):
                values[out, i], partials[out, i] = -values[a, i], -1.0
        elif op == Op.INTEGER_POWER:
            _compute_integer_power(out, a, b, values, partials)
        elif op == Op.EXP:
            for i in range(BLOCK_SIZE):
                values[out, i] = partials[out, i] = exp(values[a, i])
        elif op == Op.LN:
            for i in range(BLOCK_SIZE):
                x = values[a, i]
                values[out, i], partials[out, i] = ln(x), (1 / x if x != 0 else 0.0)
        else:
            for i in range(BLOCK_SIZE):
                values[out, i], partials[out, i] = _evaluate_scalar_function(op, values[a, i])


@_compile
def _compute_integer_power(out: int, a: int, power: int, values: FloatArray, partials: FloatArray) -> None:
    """Exponentiate by squaring: exponents of identical columns can reach 1e12, and a kernel cannot be interrupted."""
    for i in range(BLOCK_SIZE):
        partials[out, i], values[out, i] = 1.0, values[a, i]
    bits = abs(power - 1)
    while bits > 0:
        if bits & 1:
            for i in range(BLOCK_SIZE):
                partials[out, i] *= values[out, i]
        bits >>= 1
        if bits:
            for i in range(BLOCK_SIZE):
                values[out, i] *= values[out, i]
    for i in range(BLOCK_SIZE):
        lower_power = partials[out, i] if power > 0 else 1 / partials[out, i]
        values[out, i], partials[out, i] = lower_power * values[a, i], power * lower_power


@_compile
def _evaluate_scalar_function(op: int, x: float) -> tuple[float, float]:
    if op == Op.ABS:
        return abs(x), math.copysign(1.0, x)
    if op == Op.SIN:
        return math.sin(x), math.cos(x)
    if op == Op.COS:
        return math.cos(x), -math.sin(x)
    if op == Op.TANH:
        value = math.tanh(x)
        return value, 1 - value * value
    if op == Op.ASIN:
        return math.asin(x), 1 / math.sqrt(1 - x * x)
    return math.atan(x), 1 / (1 + x * x)


@_compile
def run_backward(
    code: IntArray,
    constants: FloatArray,
    columns: FloatArray,
    values: FloatArray,
    partials: FloatArray,
    adjoints: FloatArray,
    jacobian: FloatArray,
) -> None:
    """Propagate the last instruction's adjoint backwards, and accumulate each free constant's row of `jacobian`."""
    for line in range(len(code) - 1, -1, -1):
        op, out, a, b, c, row = _decode(code, line, constants)
        if row != FIXED:
            if op == Op.CONSTANT:
                for i in range(BLOCK_SIZE):
                    jacobian[row, i] += adjoints[out, i]
            elif op == Op.ADD_COLUMN:
                for i in range(BLOCK_SIZE):
                    jacobian[row, i] += adjoints[out, i] * columns[b, i]
            else:
                scaled = a if op == Op.SCALE else b
                for i in range(BLOCK_SIZE):
                    jacobian[row, i] += adjoints[out, i] * values[scaled, i]
        if op <= Op.COLUMN:
            continue
        if op <= Op.ADD:
            partial_a = c if op == Op.SCALE else 1.0
            for i in range(BLOCK_SIZE):
                adjoints[a, i] = partial_a * adjoints[out, i]
            if op == Op.ADD_SCALED or op == Op.ADD:
                partial_b = c if op == Op.ADD_SCALED else 1.0
                for i in range(BLOCK_SIZE):
                    adjoints[b, i] = partial_b * adjoints[out, i]
        elif op == Op.MULTIPLY:
            for i in range(BLOCK_SIZE):
                adjoints[a, i] = adjoints[out, i] * values[b, i]
            for i in range(BLOCK_SIZE):
                adjoints[b, i] = adjoints[out, i] * values[a, i]
        else:
            for i in range(BLOCK_SIZE):
                adjoints[a, i] = adjoints[out, i] * partials[out, i]
            if op <= Op.MAX:
                for i in range(BLOCK_SIZE):
                    adjoints[b, i] = adjoints[out, i] - adjoints[a, i]
