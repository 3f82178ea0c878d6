"""Distils an equation from a fitted black-box regressor."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.errors import InputError
from eqgen.data import Dataset
from eqgen.expressions import Equation
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.model_selection import Scores, compute_scores
from eqgen.surrogates.custom import predict_rows
from eqgen.symbolic.augmentation import generate_synthetic_rows
from eqgen.symbolic.pipeline import find_equations
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.search_config import resolve_search_config

_SYNTHETIC_ROW_COUNT = 1000


def distill_model(
    model: Any, X: Any, target: str, settings: SearchSettings, steering: Steering
) -> tuple[Equation, Scores]:
    """Return an equation that follows `model` at and near the rows of `X`, and its fidelity on new synthetic rows."""
    rng = np.random.default_rng(settings.seed)

    def label_rows(dataset: Dataset) -> Dataset:
        frame = pd.DataFrame(dict(enumerate(dataset.values.values())))
        labels = predict_rows(model, frame.set_axis(X.columns, axis=1) if hasattr(X, "columns") else frame.to_numpy())
        if labels.shape != (len(dataset),) or not np.isfinite(labels).all():
            raise InputError("`model` must predict one finite number for each row, near the rows of `X` too.")
        return replace(dataset, measured=labels)

    def sample_synthetic_rows() -> Dataset:
        """Return rows inside the range of `X`, with the sign that `model` has there."""
        rows = generate_synthetic_rows(real, _SYNTHETIC_ROW_COUNT, rng)
        clipped = {v: rows.values[v].clip(real.values[v].min(), real.values[v].max()) for v in real.inputs}
        rows = label_rows(replace(rows, values={**rows.values, **clipped}))
        return rows.select_rows(np.flatnonzero((real.sign * rows.measured > 0) | (real.sign == 0)))

    real = label_rows(convert_arrays_to_dataset(X, pd.Series(np.zeros(len(X)), name=target)))
    training = real.concatenate(sample_synthetic_rows())
    result = find_equations(training, resolve_search_config(training, settings, steering), is_noiseless=True)
    training_set, front = TrainingSet.from_columns(real.columns, None), []
    for equation in (point.equation for point in result.front):
        # Synthetic rows may exceed the ratios that X spans, but the range of validity is that of X.
        columns = evaluate_terms(equation.terms, real.columns)
        bounds = compute_observed_bounds((bound.expression for bound in equation.validity), columns)
        front.append(equation.with_bounds(bounds).with_training_set(training_set))
    equation, rows = front.pop(result.selected_index), sample_synthetic_rows()
    fidelity = compute_scores(rows.measured, equation.evaluate(rows.columns), ~equation.outside(rows.columns))
    return replace(equation, alternatives=tuple(front)), fidelity
