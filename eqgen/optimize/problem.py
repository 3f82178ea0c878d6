"""The rows that a search fits, and the loss on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Call, Expr, evaluate
from eqgen.optimize.kernels import build_blocks, pad_rows


class OuterExpression(NamedTuple):
    """Maps the searched expression, "?", to the prediction. The symbols "0", "1", ... index `columns`."""

    expression: Expr
    columns: list[FloatArray]


@dataclass(frozen=True, eq=False)
class LeastSquaresProblem:
    """`inputs` has shape (input, row). If `relative`, `target` is positive and the residual is ln(target/predicted).

    The last inputs are one-hot columns, with `level_counts` of them for each category.
    `offset_inputs` are on a scale with an arbitrary zero, such as °C, so their logarithms and roots are meaningless.
    """

    inputs: FloatArray
    target: FloatArray
    relative: bool
    weights: FloatArray | None = None
    level_counts: tuple[int, ...] = ()
    outer_expression: OuterExpression | None = None
    offset_inputs: frozenset[int] = frozenset()

    def linearize_outer_expression(self) -> Self:
        """Return the first-order equivalent problem without an outer expression, for backends that support none."""
        if self.outer_expression is None:
            return self
        expression, columns = self.outer_expression
        while isinstance(expression, Call) and expression.operator in ("min", "max"):
            expression = expression.operands[0]
        known = {str(index): column for index, column in enumerate(columns)}
        offset, at_one = (evaluate(expression, known | {"?": np.full(len(self.target), value)}) for value in (0.0, 1.0))
        slope = at_one - offset
        rows = np.flatnonzero(np.isfinite(slope) & (slope != 0))
        weights = (slope / (self.target if self.relative else 1)) ** 2 * (1 if self.weights is None else self.weights)
        target, weights = (self.target - offset)[rows] / slope[rows], weights[rows] / weights[rows].mean()
        inputs = self.inputs[:, rows]
        return replace(self, inputs=inputs, target=target, relative=False, weights=weights, outer_expression=None)

    @property
    def numeric_inputs(self) -> range:
        return range(len(self.inputs) - sum(self.level_counts))

    @cached_property
    def categories(self) -> list[range]:
        """The indices of each category's one-hot inputs."""
        return [range(*ends) for ends in pairwise(accumulate(self.level_counts, initial=len(self.numeric_inputs)))]

    @cached_property
    def is_log_linear(self) -> bool:
        """Whether the loss is on the logarithm of the searched expression itself."""
        return self.relative and self.outer_expression is None

    @cached_property
    def response(self) -> FloatArray:
        return np.log(self.target) if self.relative else self.target

    @cached_property
    def is_positive(self) -> list[bool]:
        """Whether each input may be raised to any power."""
        minima = self.inputs.min(axis=1).tolist()
        return [minimum > 0 and index not in self.offset_inputs for index, minimum in enumerate(minima)]

    @cached_property
    def logs(self) -> FloatArray:
        """The logarithms of the positive inputs, and zero for the others."""
        return np.log(np.where(np.array(self.is_positive)[:, None], self.inputs, 1.0))

    @cached_property
    def mean_logs(self) -> list[float]:
        return self.logs.mean(axis=1).tolist()

    @cached_property
    def typical_values(self) -> list[float]:
        """The geometric mean of each positive input, and the mean magnitude of the others."""
        return np.where(self.is_positive, np.exp(self.mean_logs), np.abs(self.inputs).mean(axis=1) + 1e-300).tolist()

    @cached_property
    def padded_inputs(self) -> FloatArray:
        return pad_rows(self.inputs)

    @cached_property
    def padded_centered_logs(self) -> FloatArray:
        return pad_rows(self.logs) - np.array(self.mean_logs)[:, None]

    @cached_property
    def blocks(self) -> FloatArray:
        """The kernels' columns: the inputs, their logs, their centered logs, and the outer expression's columns."""
        centered = self.padded_centered_logs[:, : len(self.target)]
        known = self.outer_expression.columns if self.outer_expression else []
        return build_blocks(np.vstack([self.inputs, self.logs, centered, *known]), self.response, self.weights)

    @cached_property
    def total_weight(self) -> float:
        return len(self.target) if self.weights is None else float(self.weights.sum())

    @cached_property
    def typical_response(self) -> float:
        """The residual of a prediction with an error of 100%."""
        return 1.0 if self.relative else float(np.sqrt(np.mean(self.target**2))) or 1.0

    @cached_property
    def exact_loss(self) -> float:
        """The loss below which residuals are floating-point error."""
        return self.total_weight * (1e-10 * self.typical_response) ** 2
