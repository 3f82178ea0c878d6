"""Any surrogate as one estimator that takes a dataset's own columns: headers with units, and text categories."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.data import Dataset
from eqgen.data.frames import convert_polars_frame
from eqgen.data.headers import format_header
from eqgen.expressions.ast.evaluation import get_row_shape
from eqgen.parallel.blas import limit_blas_threads
from eqgen.surrogates.definitions import Definition, SurrogateLike, prefix_surrogate_errors
from eqgen.surrogates.encoding import EncodedFeatures
from eqgen.surrogates.training import fit_estimator
from eqgen.surrogates.tuning import Tuning, tune_settings


class Surrogate(RegressorMixin, BaseEstimator):
    """Encodes the categories of `X`, tunes the grid of `definition`, and fits its estimator, stored as `estimator_`.

    `inputs_` are the variables of the columns of `X`, and `tuning_` is None without a grid.
    """

    def __init__(self, definition: Definition, seed: int = 0) -> None:
        self.definition = definition
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        definition, encoded = self.definition, EncodedFeatures.from_data(X, y)
        self.encoding_, self.inputs_ = encoded.drop_rows(), tuple(entry.variable for entry in encoded.inputs)
        self.n_features_in_ = len(self.inputs_)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        self.tuning_ = tune_surrogate(definition, X, y, groups, sample_weight, self.seed)
        with prefix_surrogate_errors(definition.name), limit_blas_threads():
            if definition.weights is not None:
                raise InputError("it has published weights, and is not trained. Use it as an equation.")
            definition = definition.with_tuning(self.tuning_)
            estimator = definition.build_wrapped_estimator(self.seed)
            self.estimator_ = fit_estimator(estimator, self._label_columns(encoded.values), y, groups, sample_weight)
        return self

    def predict(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        frame = pd.DataFrame(convert_polars_frame(X))
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            if missing := [header for header in self.feature_names_in_ if header not in frame]:
                raise InputError(f'`X` lacks the column "{missing[0]}", to which {self.definition.name} was fitted.')
            frame = frame[self.feature_names_in_]
        with limit_blas_threads():
            return np.ravel(self.estimator_.predict(self.encode(frame))).astype(float)

    def predict_columns(self, columns: Mapping[str, Any]) -> FloatArray:
        """Return the prediction for each row of `columns`, which has every one of `inputs_` by identifier."""
        shape = get_row_shape(columns)
        frame = pd.DataFrame({index: np.broadcast_to(columns[v.name], shape) for index, v in enumerate(self.inputs_)})
        return self.predict(frame.set_axis(getattr(self, "feature_names_in_", frame.columns), axis="columns"))

    def encode(self, X: Any) -> pd.DataFrame:
        """Return `X` as `estimator_` takes it."""
        return self._label_columns(self.encoding_.encode_rows(X))

    def _label_columns(self, values: FloatArray) -> pd.DataFrame:
        """Only eqgen's estimators read units from headers. XGBoost and LightGBM reject their brackets."""
        labels = [format_header(v) if self.definition.is_native else v.name for v in self.encoding_.variables]
        return pd.DataFrame(values, columns=labels)


def fit_model(model: SurrogateLike, dataset: Dataset, seed: int = 0) -> Surrogate:
    """Return `model`, a name, a file, a `Definition` or a regressor, fitted to `dataset.features`."""
    groups = dataset.groups if dataset.group_codes is None else dataset.group_codes
    return Surrogate(Definition.resolve(model), seed).fit(dataset.features, dataset.y, groups, dataset.sample_weight)


def tune_surrogate(definition: Definition, X: Any, y: Any, groups: Any, sample_weight: Any, seed: int) -> Tuning | None:
    """Return the cross-validated error of each combination in the grid of `definition`, or None without a grid."""
    if not definition.grid:
        return None

    def build_candidate(settings: dict[str, Any]) -> Surrogate:
        return Surrogate(definition.with_settings(**settings), seed)

    return tune_settings(build_candidate, definition.grid, X, y, groups, sample_weight, definition.logarithms, seed)
