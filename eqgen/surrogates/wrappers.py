"""Reduces the wrappers around a regressor to a logarithm and then an affine map, for each input and for the target."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.surrogates.log_transform import LogTransform, OnLogarithms
from eqgen.surrogates.scaling import Scaling
from eqgen.surrogates.surrogate import Surrogate

UNSUPPORTED = "cannot be unfolded. Only a network, an ANFIS or a linear model can, with scalers and logarithms."
_LOGARITHM_SPANS = {np.log: 1.0, np.log10: np.log(10), np.log2: np.log(2)}


@dataclass(frozen=True, eq=False)
class ColumnTransform:
    """Each column's `LogTransform` of its entry in `signs`, and then `scaling`."""

    signs: FloatArray
    scaling: Scaling

    @classmethod
    def from_count(cls, column_count: int) -> ColumnTransform:
        """Return the identity."""
        return cls(np.zeros(column_count), Scaling(np.zeros(column_count), np.ones(column_count)))

    def take_logarithms(self, values: FloatArray) -> FloatArray:
        """Return the matrix `values` before `scaling`."""
        return np.column_stack([LogTransform(sign).transform(x) for sign, x in zip(self.signs, values.T, strict=True)])

    def append_scaling(self, inner: Scaling) -> ColumnTransform:
        return ColumnTransform(self.signs, Scaling(self.scaling.unscale(inner.origin), self.scaling.span * inner.span))

    def append_logarithms(self, signs: FloatArray) -> ColumnTransform:
        is_transformed = (self.signs != 0) | (self.scaling.origin != 0) | (self.scaling.span != 1)
        if (is_transformed & (signs != 0)).any():
            raise InputError("A logarithm after a scaler or another logarithm cannot be unfolded. Take it first.")
        return ColumnTransform(self.signs + signs, self.scaling)

    def append_step(self, step: Any) -> ColumnTransform:
        """Return this transform followed by the fitted transformer `step`."""
        identity = self.from_count(len(self.signs)).scaling
        if step is None or step == "passthrough" or (type(step) is FunctionTransformer and step.func is None):
            return self
        if type(step) is FunctionTransformer and step.func in _LOGARITHM_SPANS:
            scaling = Scaling(identity.origin, identity.span * _LOGARITHM_SPANS[step.func])
            return self.append_logarithms(np.ones(len(self.signs))).append_scaling(scaling)
        if type(step) is Pipeline:
            return reduce(ColumnTransform.append_step, (inner for _, inner in step.steps), self)
        if type(step) not in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler):
            raise InputError(f"A model with a {type(step).__name__} {UNSUPPORTED}")
        if getattr(step, "clip", False):
            raise InputError(f"A {type(step).__name__} that clips cannot be folded into weights. Use clip=False.")
        origin, at_one = np.asarray(step.inverse_transform(np.array([identity.origin, identity.span])))
        return self.append_scaling(Scaling(origin, at_one - origin))


@dataclass(frozen=True, eq=False)
class UnwrappedModel:
    """`regressor` maps the transformed `inputs` to the transformed `target`.

    `limits` clip the result, after any logarithm but before scaling.
    """

    regressor: Any
    inputs: ColumnTransform
    target: ColumnTransform
    limits: tuple[float, float] = (-np.inf, np.inf)


def unwrap_model(model: Any, input_count: int) -> UnwrappedModel:
    inputs, target, limits = ColumnTransform.from_count(input_count), ColumnTransform.from_count(1), (-np.inf, np.inf)
    while True:
        if isinstance(model, Pipeline):
            inputs, model = inputs.append_step(model[:-1]), model[-1]
        elif isinstance(model, TransformedTargetRegressor):
            target, model = target.append_step(model.transformer_), model.regressor_
        elif isinstance(model, Surrogate):
            model = model.estimator_
        elif type(model) is OnLogarithms:
            signs, last = np.array([transform.sign for transform in model.transforms_]), model.transforms_[-1]
            inputs = inputs.append_logarithms(signs[:-1]).append_scaling(Scaling(model.means_[:-1], model.scales_[:-1]))
            target = target.append_logarithms(signs[-1:])
            ends = np.array([last.low, last.high])
            low, high = target.scaling.unscale(ends if last.sign else ends.clip(*model.limits_)).tolist()
            target = target.append_scaling(Scaling(model.means_[-1:], model.scales_[-1:]))
            limits, model = (max(limits[0], low), min(limits[1], high)), model.estimator_
        else:
            return UnwrappedModel(model, inputs, target, limits)
