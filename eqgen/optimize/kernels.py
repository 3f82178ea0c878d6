"""The numba kernels: Levenberg-Marquardt on a program's constants, and a trace of its values and derivatives.

`blocks` is the data as (block, column, row). Its last two columns are the target and the square root of the weight.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba.core import event

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.optimize.bytecode import Op, Program
from eqgen.optimize.interpreter import BLOCK_SIZE, run_backward, run_forward
from eqgen.optimize.jit import compile_kernel, compile_subroutine
from eqgen.optimize.linear_algebra import compute_projection_norms, factorize_cholesky, invert_cholesky_factor

_TARGET, _WEIGHT = -2, -1


def build_blocks(columns: FloatArray, target: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Return `columns`, of shape (column, row), as blocks. The padding rows have zero weight."""
    row_count = len(target)
    table = pad_rows(np.vstack([columns, target, np.ones(row_count) if weights is None else np.sqrt(weights)]))
    table[_WEIGHT, row_count:] = 0
    return np.ascontiguousarray(table.reshape(len(table), -1, BLOCK_SIZE).swapaxes(0, 1))


def pad_rows(table: FloatArray) -> FloatArray:
    """Extend the last axis to a multiple of `BLOCK_SIZE` by repeating its last entry."""
    row_count = table.shape[-1]
    return table.take(np.arange(row_count + -row_count % BLOCK_SIZE), axis=-1, mode="clip")


def run_levenberg_marquardt(
    code: IntArray,
    constants: FloatArray,
    free_indices: IntArray,
    blocks: FloatArray,
    max_steps: int,
    tolerance: float,
    abort_loss: float,
) -> FloatArray:
    """Fit `constants[free_indices]` in place, and return the Gram matrix of [J r], whose last entry is the loss.

    Stop when a step's predicted reduction is under `tolerance` × loss, or three such would not reach `abort_loss`.
    """
    gram = np.empty((len(free_indices) + 1,) * 2)
    _minimize(code, constants, free_indices, blocks, max_steps, tolerance, abort_loss, gram)
    return gram


def trace_program(code: IntArray, constants: FloatArray, free_count: int, blocks: FloatArray) -> tuple[FloatArray, ...]:
    """Return, on every padded row, each instruction's value and adjoint, and [J r]ᵀ."""
    row_count = len(blocks) * BLOCK_SIZE
    registers, jacobian = np.empty((2, len(code), row_count)), np.empty((free_count + 1, row_count))
    _trace(code, constants, blocks, registers, jacobian)
    return registers[0], registers[1], jacobian


def compile_kernels(announce: Callable[[], None] = lambda: None) -> None:
    """Compile every kernel, so that workers find them cached. Call `announce` once if any is not in the cache."""
    program = Program()
    program.emit(Op.CONSTANT, constant=program.add_constant(1.0, is_free=True))
    code, constants, free_indices = program.to_arrays()
    blocks = build_blocks(np.ones((1, 1)), np.ones(1))
    with event.install_listener("numba:compile", _CompileListener(announce)):
        run_levenberg_marquardt(code, constants, free_indices, blocks, 0, 0.0, 0.0)
        trace_program(code, constants, 1, blocks)
        compute_projection_norms(invert_cholesky_factor(np.ones((1, 1))), np.array([(0, 1)]), np.ones((1, 1)))


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback = cache(callback)

    def on_start(self, _: event.Event) -> None:
        self.callback()

    def on_end(self, _: event.Event) -> None: ...


@compile_kernel
def _minimize(
    code: IntArray,
    constants: FloatArray,
    free_indices: IntArray,
    blocks: FloatArray,
    max_steps: int,
    tolerance: float,
    abort_loss: float,
    gram: FloatArray,
) -> None:
    count = len(free_indices)
    registers, jacobian = np.empty((3, len(code), BLOCK_SIZE)), np.empty((count + 1, BLOCK_SIZE))
    trial_gram, factor = np.empty((count + 1, count + 1)), np.empty((count + 1, count + 1))
    step, previous = np.empty(count), np.empty(count)
    _compute_gram(code, constants, blocks, registers, jacobian, gram)
    damping, damping_growth = 1e-6, 10.0
    for iteration in range(max_steps):
        predicted_reduction, loss = _solve_damped_step(gram, damping, factor, step), gram[count, count]
        if not predicted_reduction > tolerance * loss:
            break
        if iteration > 1 and loss - 3 * predicted_reduction > abort_loss:
            break
        for j in range(count):
            previous[j] = constants[free_indices[j]]
            constants[free_indices[j]] += step[j]
        _compute_gram(code, constants, blocks, registers, jacobian, trial_gram)
        if trial_gram[count, count] < loss:
            reduction = loss - trial_gram[count, count]
            damping = max(damping * (0.1 if reduction > 0.5 * predicted_reduction else 0.7), 1e-14)
            damping_growth = 3.0
            for j in range(count + 1):
                for k in range(count + 1):
                    gram[j, k] = trial_gram[j, k]
        else:
            for j in range(count):
                constants[free_indices[j]] = previous[j]
            damping *= damping_growth
            damping_growth *= 3


@compile_kernel
def _trace(code: IntArray, constants: FloatArray, blocks: FloatArray, traces: FloatArray, jacobian: FloatArray) -> None:
    registers, block_jacobian = np.empty((3, len(code), BLOCK_SIZE)), np.empty((len(jacobian), BLOCK_SIZE))
    for block in range(len(blocks)):
        _linearize_block(code, constants, blocks[block], registers, block_jacobian)
        _copy_block(registers[0], traces[0], block)
        _copy_block(registers[1], traces[1], block)
        _copy_block(block_jacobian, jacobian, block)


@compile_subroutine
def _copy_block(source: FloatArray, destination: FloatArray, block: int) -> None:
    for j in range(len(source)):
        view = destination[j, block * BLOCK_SIZE :]
        for i in range(BLOCK_SIZE):
            view[i] = source[j, i]


@compile_subroutine
def _linearize_block(
    code: IntArray, constants: FloatArray, columns: FloatArray, registers: FloatArray, jacobian: FloatArray
) -> None:
    """Fill `jacobian` with one block's weighted [J r]ᵀ."""
    values, adjoints, partials = registers[0], registers[1], registers[2]
    run_forward(code, constants, columns, values, partials)
    last, count = len(code) - 1, len(jacobian) - 1
    for i in range(BLOCK_SIZE):
        adjoints[last, i] = columns[_WEIGHT, i]
    for i in range(BLOCK_SIZE):
        jacobian[count, i] = columns[_WEIGHT, i] * (columns[_TARGET, i] - values[last, i])
    for j in range(count):
        for i in range(BLOCK_SIZE):
            jacobian[j, i] = 0.0
    run_backward(code, constants, columns, values, partials, adjoints, jacobian)


@compile_subroutine
def _compute_gram(
    code: IntArray, constants: FloatArray, blocks: FloatArray, registers: FloatArray, rows: FloatArray, gram: FloatArray
) -> None:
    gram.fill(0.0)
    for block in range(len(blocks)):
        _linearize_block(code, constants, blocks[block], registers, rows)
        for j in range(len(rows)):
            for k in range(j + 1):
                product = 0.0
                for i in range(BLOCK_SIZE):
                    product += rows[j, i] * rows[k, i]
                gram[k, j] = gram[j, k] = gram[j, k] + product


@compile_subroutine
def _solve_damped_step(gram: FloatArray, damping: float, factor: FloatArray, step: FloatArray) -> float:
    """Solve (JᵀJ + damping diag JᵀJ) step = Jᵀr, and return the predicted reduction of the loss."""
    count = len(step)
    factorize_cholesky(gram, count, damping, 1e-300, factor)  # The last row becomes the forward substitution of Jᵀr.
    reduction = 0.0
    for j in range(count - 1, -1, -1):
        remainder = factor[count, j]
        for k in range(j + 1, count):
            remainder -= factor[k, j] * step[k]
        step[j] = remainder / factor[j, j]
        reduction += step[j] * (gram[count, j] + damping * gram[j, j] * step[j])
    return reduction
