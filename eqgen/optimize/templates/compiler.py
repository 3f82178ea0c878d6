"""Compiles a template to bytecode, and fits its constants from one start, within bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.expressions import Call, Columns, Expr, Number, Symbol, evaluate, walk
from eqgen.expressions.ast.conditions import build_exclusive_branches
from eqgen.optimize.bytecode import FIXED, Op, Program
from eqgen.optimize.kernels import build_blocks, run_levenberg_marquardt, trace_program
from eqgen.optimize.translation import translate

_LOG_OF_ZERO = -1e100
"""Finite, so that the derivative of 0^a by a is zero rather than NaN."""


class StoppingCriteria(NamedTuple):
    max_steps: int
    tolerance: float


class CompiledTemplate:
    """A template and its rows as kernel arguments. Subexpressions without a constant are evaluated once, as columns.

    Each constant is computed as c exp(θ), so that one program can fit either c or its logarithm. The kernel's
    parameters are every c, then every θ. `branches` has (parent, condition, value), numbered from 1; 0 is the root.
    """

    def __init__(
        self, expression: Expr, names: Sequence[str], columns: Columns, response: FloatArray, weights: FloatArray | None
    ) -> None:
        self.names, self.columns, self.response, self.weights = list(names), columns, response, weights
        self.branches: list[tuple[int, Expr, Expr]] = []
        self._column_sources: list[tuple[int, FloatArray | int]] = []
        self._program = Program()
        for _ in range(2 * len(names)):
            self._program.add_constant(0.0, is_free=True)
        self._emit_expression(expression, 0)
        self._code, self._constants, _ = self._program.to_arrays()
        self.assign_branches(np.ones(len(names)))

    def assign_branches(self, values: FloatArray) -> list[BoolArray]:
        """Return each branch's row mask at the constants `values`. The masks apply to all fits until the next call.

        A branch may be undefined outside its mask, so there it computes one of its rows, and is multiplied by zero.
        """
        known = {**self.columns, **dict(zip(self.names, values, strict=True))}
        masks = [np.ones(len(self.response), dtype=bool)]
        for parent, condition, _ in self.branches:
            masks.append(masks[parent] & evaluate(condition, known))
        table = np.ones((len(self._column_sources), len(self.response)))
        for column, (branch, source) in zip(table, self._column_sources, strict=True):
            if (mask := masks[branch]).any():
                row_values = masks[source] if isinstance(source, int) else source
                column[:] = np.where(mask, row_values, row_values[mask.argmax()])
        self._blocks = build_blocks(table, self.response, self.weights)
        return masks[1:]

    def fit(
        self, start: FloatArray, bounds: FloatArray, is_log_scale: BoolArray, criteria: StoppingCriteria
    ) -> tuple[FloatArray, float]:
        """Return the least-squares constants and their loss, which is infinite if the template is not finite.

        `bounds` has shape (2, constant), and equal bounds fix a constant. Log-scale constants keep their sign, and
        are less correlated with their exponents.
        """
        count = len(start)
        is_log_scale = is_log_scale & (start != 0)
        with np.errstate(all="ignore"):
            log_bounds = np.log(np.sort(np.maximum(bounds / start, 0), axis=0))
            low, high = np.hstack([np.where(is_log_scale, start, bounds), np.where(is_log_scale, log_bounds, 0)])
            optimum, gram = self._minimize_within_bounds(np.append(start, np.zeros(count)), low, high, criteria)
            values = np.clip(optimum[:count] * np.exp(optimum[count:]), *bounds)
        return values, float(gram[-1, -1]) if np.isfinite(gram).all() else np.inf

    def linearize(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the weighted Jacobian, of shape (row, constant), and the weighted residuals."""
        count = len(values)
        code, constants = self._bind_parameters(np.append(values, np.zeros(count)), np.arange(2 * count) < count)
        rows = trace_program(code, constants, count, self._blocks)[-1][:, : len(self.response)]
        return rows[:-1].T, rows[-1]

    def _minimize_within_bounds(
        self, point: FloatArray, low: FloatArray, high: FloatArray, criteria: StoppingCriteria
    ) -> tuple[FloatArray, FloatArray]:
        """Run an active-set method: activate the first bound crossed, and release one if descent points inward."""
        is_movable = low < high
        is_free, release_counts = is_movable.copy(), np.zeros(len(point))
        while True:
            trial, gram = self._minimize(point, is_free, criteria)
            if (is_crossed := (trial < low) | (trial > high)).any():
                clipped = np.clip(trial, low, high)
                fractions = np.where(is_crossed, (clipped - point) / (trial - point), np.inf)
                first = fractions.argmin()
                point = np.clip(point + fractions[first] * (trial - point), low, high)
                point[first], is_free[first] = clipped[first], False
                continue
            point = trial
            if (is_free == is_movable).all():
                return point, gram
            descent = np.zeros(len(point))
            descent[is_movable] = self._minimize(point, is_movable, StoppingCriteria(0, 0.0))[1][-1, :-1]
            is_inward = is_movable & ~is_free & (release_counts < 2) & np.where(point == low, descent > 0, descent < 0)
            if not is_inward.any():
                return point, gram
            is_free[is_inward.argmax()] = True
            release_counts[is_inward.argmax()] += 1

    def _minimize(self, point: FloatArray, is_free: BoolArray, criteria: StoppingCriteria) -> tuple[FloatArray, ...]:
        code, constants = self._bind_parameters(point, is_free)
        gram = run_levenberg_marquardt(code, constants, np.flatnonzero(is_free), self._blocks, *criteria, np.inf)
        return constants[: len(point)], gram

    def _bind_parameters(self, parameters: FloatArray, is_free: BoolArray) -> tuple[np.ndarray, FloatArray]:
        code, constants = self._code.copy(), self._constants.copy()
        constants[: len(parameters)] = parameters
        code[:, 5] = np.append(np.where(is_free, is_free.cumsum() - 1, FIXED), FIXED)[code[:, 5]]
        return code, constants

    def _emit_expression(self, expression: Expr, branch: int) -> int:
        emit = self._program.emit

        def emit_custom(node: Expr) -> int | None:
            if isinstance(node, Number):
                return None
            if not any(isinstance(part, Symbol) and part.name in self.names for part in walk(node)):
                return self._emit_column(branch, np.maximum(evaluate(node, self.columns), _LOG_OF_ZERO))
            if isinstance(node, Symbol):
                index = self.names.index(node.name)
                return emit(Op.SCALE, emit(Op.EXP, emit(Op.CONSTANT, constant=len(self.names) + index)), constant=index)
            return self._emit_piecewise(node, branch) if isinstance(node, Call) and node.operator == "if" else None

        return translate(expression, self._program, emit_custom)

    def _emit_piecewise(self, piecewise: Call, parent: int) -> int | None:
        emit, total = self._program.emit, None
        for condition, value in build_exclusive_branches(piecewise):
            self.branches.append((parent, condition, value))
            branch = len(self.branches)
            masked = emit(Op.MULTIPLY, self._emit_column(parent, branch), self._emit_expression(value, branch))
            total = masked if total is None else emit(Op.ADD, total, masked)
        return total

    def _emit_column(self, branch: int, source: FloatArray | int) -> int:
        """`source` is a value for each row, or the number of the branch whose mask is the column."""
        self._column_sources.append((branch, source))
        return self._program.emit(Op.COLUMN, b=len(self._column_sources) - 1)
