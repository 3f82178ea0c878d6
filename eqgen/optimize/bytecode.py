"""The bytecode that the kernels interpret."""

from enum import IntEnum

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray


class Op(IntEnum):
    """An opcode: what an instruction computes from its operands a and b and its constant c.

    The operands are earlier instructions, each used once; `column` is a column of the data.
    """

    CONSTANT = 0  # c
    COLUMN = 1  # column b
    ADD_COLUMN = 2  # a + c * column b
    ADD_SCALED = 3  # a + c * b
    SCALE = 4  # c * a
    ADD = 5
    MULTIPLY = 6
    MIN = 7
    MAX = 8
    # Unary functions of a.
    NEGATE = 9
    INTEGER_POWER = 10  # a to the integer b
    EXP = 11
    LN = 12
    ABS = 13
    SIN = 14
    COS = 15
    TANH = 16
    ASIN = 17
    ATAN = 18


FIXED = -1
"""The Jacobian row of a constant that is not fitted."""


class Program:
    """Instructions and constants. The last instruction computes the prediction."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.constants: list[float] = []
        self.jacobian_rows: list[int] = []
        self.free_indices: list[int] = []

    def add_constant(self, value: float, is_free: bool) -> int:
        """Append a constant, which is fitted if `is_free`, and return its index."""
        index = len(self.constants)
        self.constants.append(value)
        self.jacobian_rows.append(len(self.free_indices) if is_free else FIXED)
        if is_free:
            self.free_indices.append(index)
        return index

    def emit(self, op: int, a: int = 0, b: int = 0, constant: int | None = None) -> int:
        """Append the instruction (op, index, a, b, constant index, Jacobian row), and return its index."""
        index = len(self.words) // 6
        self.words += (op, index, a, b, constant or 0, FIXED if constant is None else self.jacobian_rows[constant])
        return index

    def to_arrays(self) -> tuple[IntArray, FloatArray, IntArray]:
        """Return the code, the constants and the indices of the free constants."""
        code = np.array(self.words, dtype=np.int64).reshape(-1, 6)
        return code, np.array(self.constants or [0.0], dtype=np.float64), np.array(self.free_indices, dtype=np.int64)
