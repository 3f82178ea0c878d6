"""The search as a scikit-learn estimator."""

import time
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eqgen.core.arrays import FloatArray
from eqgen.core.config import check_keys, check_type
from eqgen.data.frames import convert_polars_frame
from eqgen.data.weights import validate_sample_weight
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.parallel.context import RunContext
from eqgen.symbolic.pipeline import find_equations
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset, detect_text_columns
from eqgen.symbolic.search_run import use_deterministic_numerics
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.search_config import resolve_search_config


class EquationRegressor(RegressorMixin, BaseEstimator):
    """Finds a short equation with rounded constants, proved finite over the range of the tests.

    Headers such as `d [mm]` give the equation its symbols and units. After `fit`, `equation_` is the recommended
    equation and `front_` the best of each size, shortest first. `source_` says what they were fitted to: the "tests"
    alone, the tests with a surrogate's "sweeps", or a "teacher".

    `max_size` limits the nodes. `operators` is "design" (+ - * /, powers, exp, ln, min, max) or "all", which adds sin,
    cos and tanh. `loss` is "relative", "absolute", or "auto" for relative wherever the target keeps one sign. `effort`
    multiplies the default budget; a `time_limit` in seconds replaces it, and the result then depends on the machine.
    `steering` holds forms, constraints and the choice of teacher or engine. A DataFrame's text columns are categories.
    `structure` is "design" for a homogeneous equation with few constants, or "free" for the best fit of each size.
    """

    def __init__(
        self,
        max_size: int = 36,
        time_limit: float | None = None,
        operators: str = "design",
        n_jobs: int | None = 1,
        random_state: Any = 0,
        *,
        loss: str = "auto",
        effort: float = 1.0,
        steering: Steering | None = None,
        structure: str = "design",
    ) -> None:
        self.max_size = max_size
        self.time_limit = time_limit
        self.operators = operators
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.loss = loss
        self.effort = effort
        self.steering = steering
        self.structure = structure

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and isinstance(self.steering, Steering):
            params |= {f"steering__{field.name}": getattr(self.steering, field.name) for field in fields(Steering)}
        return params

    def set_params(self, **params: Any) -> Self:
        """`steering__NAME` replaces one field of `steering`, which is immutable."""
        keys = [key for key in params if key.startswith("steering__")]
        changes = {key.removeprefix("steering__"): params.pop(key) for key in keys}
        super().set_params(**params)
        if changes:
            check_keys(changes, [field.name for field in fields(Steering)], "a field of `steering`")
            check_type("steering", self.steering, Steering | None, "a Steering")
            self.steering = replace(self.steering or Steering(), **changes)
        return self

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` labels each row's study, so that inner cross-validation holds out whole studies.

        `sample_weight` multiplies each row's squared error. Only its ratios matter, and a row with 0 is left out.
        """
        check_type("steering", self.steering, Steering | None, "a Steering")
        start_time, X = time.perf_counter(), convert_polars_frame(X)
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        settings = SearchSettings(
            self.max_size, self.time_limit, self.effort, self.operators, self.loss, int(seed), self.structure
        )
        with RunContext(self.n_jobs or 1) as context, use_deterministic_numerics():
            dataset = convert_arrays_to_dataset(X, y, groups)
            validate_data(self, X if hasattr(X, "columns") else dataset.input_matrix, skip_check_array=True)
            if (weights := validate_sample_weight(sample_weight, len(dataset))) is not None:
                dataset = replace(dataset, weights=weights).select_rows(np.flatnonzero(weights))
            config = resolve_search_config(dataset, settings, self.steering or Steering())
            result = find_equations(dataset, config, context, start_time=start_time)
        self.inputs_, self.source_ = tuple(dataset.values), result.source
        training_set = TrainingSet.from_columns(dataset.columns, dataset.measured)
        self.front_ = [point.equation.with_training_set(training_set) for point in result.front]
        self.equation_ = self.front_[result.selected_index]
        return self

    def predict(self, X: Any) -> FloatArray:
        """Emit a RangeWarning if any row is outside the equation's range of validity."""
        check_is_fitted(self)
        X = convert_polars_frame(X)
        values = validate_data(self, X, dtype=None if detect_text_columns(X).any() else np.float64, reset=False)
        columns = {variable.name: column for variable, column in zip(self.inputs_, values.T, strict=True)}
        return np.full(len(values), self.equation_(**columns))
