"""The log transform of inputs and targets. Engineering laws are mostly products, and their errors are relative."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LinearRegression
from sklearn.utils.validation import check_is_fitted, validate_data

from eqgen.core.arrays import FloatArray
from eqgen.data.weights import validate_sample_weight
from eqgen.model_selection import has_constant_sign
from eqgen.surrogates.scaling import VariableRanges
from eqgen.surrogates.training import Samples, drop_zero_weights, route_fit_parameters, validate_samples

_MAX_EXTRAPOLATION_FACTOR = 30


@dataclass(frozen=True)
class LogTransform:
    """The increasing map x → sign·ln(sign·x), or the identity if `sign` is 0, clipped to [`low`, `high`]."""

    sign: float
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def from_values(cls, values: FloatArray) -> Self:
        """Return the transform that takes the logarithm if `values` have one sign.

        It clips one width of the transformed range beyond each end, or a factor of 30 if that is less.
        """
        sign = float(np.sign(values[0])) if has_constant_sign(values) else 0.0
        transformed = cls(sign).transform(values)
        margin = min(np.ptp(transformed), np.log(_MAX_EXTRAPOLATION_FACTOR) if sign else np.inf)
        return cls(sign, transformed.min() - margin, transformed.max() + margin)

    def transform(self, values: FloatArray) -> FloatArray:
        if self.sign:
            with np.errstate(divide="ignore"):  # Zero and the opposite sign map to infinity, which is then clipped.
                values = self.sign * np.log(np.maximum(self.sign * values, 0))
        return values.clip(self.low, self.high)

    def invert(self, transformed: FloatArray) -> FloatArray:
        transformed = transformed.clip(self.low, self.high)
        return self.sign * np.exp(self.sign * transformed) if self.sign else transformed


class OnLogarithms(RegressorMixin, BaseEstimator):
    """Fits `estimator` to the standardised logarithms of the target and of each input that has one sign.

    Other columns are only standardised. Predictions are finite for any input, and have a sign that occurs in `y`.
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`estimator` receives `sample_weight`, and `groups` if its `fit` accepts them."""
        model = LinearRegression() if self.estimator is None else clone(self.estimator)
        samples, groups = self._fit_transforms(X, y, groups, sample_weight)
        self.estimator_ = model.fit(samples.X, samples.y, **route_fit_parameters(model, groups, samples.sample_weight))
        self.ranges_ = VariableRanges.from_data(X, y, validate_sample_weight(sample_weight, len(np.asarray(y))))
        return self

    def predict(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        standardized = self._predict_standardized((self._transform_columns(X) - self.means_[:-1]) / self.scales_[:-1])
        return self.transforms_[-1].invert(standardized * self.scales_[-1] + self.means_[-1]).clip(*self.limits_)

    def _predict_standardized(self, X: FloatArray) -> FloatArray:
        return self.estimator_.predict(X)

    def _fit_transforms(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> tuple[Samples, Any]:
        """Store each column's transform, mean and scale, and return the standardised samples and their groups."""
        (X, y, sample_weight), groups = drop_zero_weights(validate_samples(self, X, y, sample_weight), groups)
        matrix = np.column_stack([X, y])
        self.transforms_ = [LogTransform.from_values(column) for column in matrix.T]
        transformed = self._transform_columns(matrix)
        self.means_ = np.average(transformed, axis=0, weights=sample_weight)
        variances = np.average((transformed - self.means_) ** 2, axis=0, weights=sample_weight)
        self.scales_ = np.where(np.ptp(transformed, axis=0) > 0, np.sqrt(variances), 1.0)
        self.limits_ = (0.0 if y.min() >= 0 else -np.inf, 0.0 if y.max() <= 0 else np.inf)
        standardized = (transformed - self.means_) / self.scales_
        return Samples(standardized[:, :-1], standardized[:, -1], sample_weight), groups

    def _transform_columns(self, matrix: FloatArray) -> FloatArray:
        return np.column_stack(list(map(LogTransform.transform, self.transforms_, matrix.T, strict=False)))
