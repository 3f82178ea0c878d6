"""The ranges of a model's variables, and the affine scaling between physical units and the model's scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import FloatArray
from eqgen.data import infer_variables
from eqgen.expressions import Variable
from eqgen.expressions.validity.domain import TrainingSet


@dataclass(frozen=True, eq=False)
class Scaling:
    """physical = origin + span * scaled, for each column. A constant column has a span of 0, and scales to 0."""

    origin: FloatArray
    span: FloatArray

    @classmethod
    def from_range(cls, low: ArrayLike, high: ArrayLike, onto: tuple[float, float] = (-1.0, 1.0)) -> Self:
        span = np.subtract(high, low, dtype=float) / (onto[1] - onto[0])
        return cls(np.subtract(low, span * onto[0]), span)

    @property
    def gain(self) -> FloatArray:
        return np.divide(1.0, self.span, out=np.zeros_like(self.span), where=self.span != 0)

    def scale(self, physical: FloatArray) -> FloatArray:
        return (physical - self.origin) * self.gain

    def unscale(self, scaled: FloatArray) -> FloatArray:
        return self.origin + self.span * scaled


@dataclass(frozen=True, eq=False)
class VariableRanges:
    """A model's variables, with the minimum and maximum of each. A loaded or published model has no `training_set`."""

    inputs: tuple[Variable, ...]
    target: Variable
    low: FloatArray
    high: FloatArray
    target_low: float
    target_high: float
    training_set: TrainingSet | None = None

    @classmethod
    def from_data(cls, X: Any, y: Any, sample_weight: FloatArray | None = None) -> Self:
        """Names and units come from any headers of `X` and `y`. Rows with a `sample_weight` of 0 are ignored."""
        rows = slice(None) if sample_weight is None else sample_weight > 0
        values, measured = np.asarray(X, dtype=float)[rows], np.asarray(y, dtype=float)[rows]
        inputs, target = infer_variables(X if hasattr(X, "columns") else values, y)
        columns = {variable.name: column for variable, column in zip(inputs, values.T, strict=True)}
        ranges = values.min(axis=0), values.max(axis=0), float(measured.min()), float(measured.max())
        return cls(inputs, target, *ranges, TrainingSet.from_columns(columns, measured))

    @property
    def input_scaling(self) -> Scaling:
        return Scaling.from_range(self.low, self.high)

    @property
    def target_scaling(self) -> Scaling:
        return Scaling.from_range(self.target_low, self.target_high)
