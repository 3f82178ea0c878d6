"""A model's inputs as one float matrix, the form in which shap and sklearn.inspection permute and replace them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.expressions import Columns, Variable

type ColumnPredictor = Callable[[Columns], FloatArray]
type MatrixPredictor = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class InputMatrix:
    """`values` has a column for each of `variables`. That of a category holds indices into its `levels`."""

    variables: tuple[Variable, ...]
    values: FloatArray
    levels: Mapping[str, Any]

    @classmethod
    def from_columns(cls, variables: Iterable[Variable], columns: Columns) -> Self:
        variables, values, levels = tuple(variables), [], {}
        for variable in variables:
            column = np.asarray(columns[variable.name])
            if column.dtype.kind not in "iuf":
                column, levels[variable.name] = pd.factorize(column, sort=True, use_na_sentinel=False)
            values.append(column)
        return cls(variables, np.column_stack(values).astype(float), levels)

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def decode(self, X: FloatArray) -> dict[str, Any]:
        """Return the columns of `X`, a matrix like `values`, by name."""
        return {
            name: self.levels[name][column.astype(int)] if name in self.levels else column
            for name, column in zip(self.names, X.T, strict=True)
        }

    def adapt_predictor(self, predict: ColumnPredictor) -> MatrixPredictor:
        def predict_matrix(X: FloatArray) -> FloatArray:
            raise_if_cancelled()
            return np.broadcast_to(np.asarray(predict(self.decode(X)), float), len(X))

        return predict_matrix


class FunctionRegressor(RegressorMixin, BaseEstimator):
    """Presents `function` as a fitted estimator, which sklearn.inspection requires."""

    def __init__(self, function: MatrixPredictor) -> None:
        self.function = function

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: FloatArray, y: FloatArray) -> Self:
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        return self.function(X)
