"""One interface to what can be swept: an equation or a fitted estimator."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError, RangeWarning
from eqgen.data import Dataset
from eqgen.data.headers import format_header
from eqgen.expressions import Bound, Columns, Equation, NamedTerm, Symbol, Variable, collect_names
from eqgen.expressions.ast.evaluation import get_row_shape
from eqgen.inspection.input_matrix import ColumnPredictor
from eqgen.surrogates import Definition
from eqgen.surrogates.custom import get_regressor_name, predict_rows
from eqgen.surrogates.surrogate import fit_model


@dataclass(frozen=True, eq=False)
class SweepModel:
    """`inputs` are independent, `terms` are computed from them, and `predict` takes both.

    `levels` are those of the categorical inputs.
    """

    inputs: tuple[Variable, ...]
    target: Variable
    predict: ColumnPredictor
    terms: tuple[NamedTerm, ...] = ()
    validity: tuple[Bound, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def numeric_inputs(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.inputs if variable.name not in self.levels)

    @classmethod
    def from_equation(cls, equation: Equation) -> Self:
        inputs, target = equation.inputs, equation.target
        return cls(inputs, target, equation.evaluate, equation.terms, equation.validity, equation.categories)

    @classmethod
    def from_estimator(cls, estimator: Any, dataset: Dataset | None) -> Self:
        """Vary the source columns of `dataset`'s inputs. eqgen's networks and ANFIS store their ranges instead."""
        if dataset is None:
            if (ranges := getattr(estimator, "ranges_", None)) is None:
                raise InputError("A sweep of this model needs the tests that it was fitted to. Pass them after it.")
            symbols = (Symbol(variable.name) for variable in ranges.inputs)
            bounds = tuple(map(Bound, symbols, ranges.low.tolist(), ranges.high.tolist(), strict=True))
            return cls(ranges.inputs, ranges.target, partial(_predict, estimator, ranges.inputs), validity=bounds)
        return cls.from_predictor(partial(_predict, estimator, dataset.inputs), dataset, uses_categories=False)

    @classmethod
    def from_predictor(cls, predict: ColumnPredictor, dataset: Dataset, uses_categories: bool = True) -> Self:
        """Vary the source columns of `dataset`. `predict` also receives the terms that are computed from them."""
        inputs = tuple(
            v for v in dataset.values if uses_categories or v in (*dataset.inputs, *dataset.source_variables)
        )
        text_columns = {v.name: dataset.values[v] for v in inputs if dataset.values[v].dtype.kind not in "biuf"}
        levels = {name: tuple(dict.fromkeys(column.tolist())) for name, column in text_columns.items()}
        return cls(
            inputs, dataset.target, partial(_predict_finite_rows, predict, dataset.inputs), dataset.terms, levels=levels
        )

    @classmethod
    def from_definition(cls, definition: Definition, dataset: Dataset, seed: int) -> Self:
        """Train the surrogate `definition` on the numeric inputs of `dataset`."""
        return cls.from_estimator(fit_model(definition, replace(dataset, category_names=()), seed), dataset)

    def with_bounds_of(self, equation: Equation) -> Self:
        """Return a copy with those bounds of `equation` that its own inputs and terms suffice to check."""
        names = {variable.name for variable in (*self.inputs, *(term.variable for term in self.terms))}
        return replace(
            self, validity=tuple(b for b in equation.validity if names.issuperset(collect_names(b.expression)))
        )


def is_fitted_regressor(model: Any) -> bool:
    """An object that has `predict` but is not a scikit-learn estimator counts as fitted."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        return False
    try:
        if hasattr(model, "get_params"):
            check_is_fitted(model)
    except NotFittedError:
        return False
    if hasattr(model, "classes_"):
        raise InputError(f"The model is the classifier {get_regressor_name(model)}. Pass a regressor.")
    return True


def _predict(estimator: Any, inputs: tuple[Variable, ...], columns: Columns) -> FloatArray:
    frame = pd.DataFrame({format_header(variable): columns[variable.name] for variable in inputs})
    with warnings.catch_warnings(action="ignore", category=RangeWarning):  # The sweep flags those rows itself.
        return predict_rows(estimator, frame)


def _predict_finite_rows(predict: ColumnPredictor, inputs: tuple[Variable, ...], columns: Columns) -> FloatArray:
    """Return NaN for rows in which one of `inputs` is undefined, which an estimator would reject."""
    numbers = [values for v in inputs if (values := columns[v.name]).dtype.kind == "f"]
    is_finite = np.ones(get_row_shape(columns), bool) & np.isfinite(numbers).all(axis=0)
    predicted = np.full(len(is_finite), np.nan)
    if is_finite.any():
        predicted[is_finite] = predict(select_points(columns, is_finite))
    return predicted


def select_points(columns: Columns, index: Any) -> Columns:
    """Index each array in `columns`. A constant term stays a scalar."""
    return {name: values[index] if np.ndim(values) else values for name, values in columns.items()}
