"""Users' own scikit-learn regressors: their validation, name and seed, and the column names that they accept."""

import reprlib
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import infer_variables
from eqgen.data.frames import convert_polars_frame


def check_regressor(estimator: Any, parameter: str) -> None:
    """Raise InputError, naming the keyword `parameter`, unless `estimator` is a regressor that can be refitted."""
    option = format_option(parameter)
    if isinstance(estimator, type):
        raise InputError(f"{option} is the class {estimator.__name__}. Pass an instance: {estimator.__name__}().")
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise InputError(
            f"{option} takes a surrogate's name, a .toml file, a Definition or a scikit-learn regressor, "
            f"not {type(estimator).__name__}."
        )
    if isinstance(estimator, BaseEstimator) and is_classifier(estimator):
        raise InputError(f"{option} is the classifier {get_regressor_name(estimator)}. Pass a regressor.")
    if isinstance(_get_final_step(estimator), FrozenEstimator):
        raise InputError(f"{option} is frozen, so it cannot be refitted without the held-out rows. Pass its estimator.")


def check_fitted_regressor(model: Any) -> None:
    """Raise InputError unless `model` can predict. Only a scikit-learn estimator can be checked for being fitted."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise InputError(f"`model` must be a fitted regressor, with a predict method, not {reprlib.repr(model)}.")
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"`model` is a {type(model).__name__} that is not fitted. Call its fit first.") from None


def check_matrix(X: Any) -> None:
    if np.ndim(X) != 2:
        raise InputError(f"`X` must be a DataFrame or a 2-D array of the model's inputs, not {reprlib.repr(X)}.")


def get_regressor_name(estimator: Any) -> str:
    """Return the class name of `estimator`, or of a pipeline's last step."""
    return type(_get_final_step(estimator)).__name__


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy of `estimator`, with `seed` for each `random_state` that is None."""
    copy = clone(estimator)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


def predict_rows(model: Any, X: Any) -> FloatArray:
    """Return the fitted `model`'s predictions for `X`, whose headers need not be the names that it was fitted with."""
    return np.ravel(model.predict(adapt_columns(model, X))).astype(float)


def adapt_columns(model: Any, X: Any) -> Any:
    """Return `X` with the column names of the fitted `model`, or as an array if it has none.

    XGBoost and LightGBM reject a header such as "d [mm]", so they are fitted with other names. Columns are matched
    by header or identifier if all can be, and otherwise by position.
    """
    if (names := getattr(model, "feature_names_in_", None)) is None:
        return np.asarray(X) if hasattr(model, "n_features_in_") else X
    frame, names = pd.DataFrame(convert_polars_frame(X)), list(names)
    if names == list(frame.columns):
        return frame
    indices = {variable.name: index for index, variable in enumerate(infer_variables(frame)[0])}
    indices |= {header: index for index, header in enumerate(frame.columns)}
    if all(name in indices for name in names):
        return frame.iloc[:, [indices[name] for name in names]].set_axis(names, axis="columns")
    if len(names) != frame.shape[1] or _has_conflict(names, frame, indices):
        raise InputError(
            f"The model was fitted to the columns {', '.join(names)}, and `X` has "
            f"{', '.join(map(str, frame.columns))}. Pass the same columns, in the same units and order."
        )
    return frame.set_axis(names, axis="columns")


def _has_conflict(names: list[str], frame: pd.DataFrame, indices: dict[str, int]) -> bool:
    """Return whether one of the model's `names` is a column of `frame` at another index, or in another unit."""
    expected, actual = infer_variables(pd.DataFrame(columns=names))[0], infer_variables(frame)[0]
    # The part before the unit, which a user or LightGBM may have joined to the symbol, as in "d_mm".
    symbols = [
        max((key for key in map(str, indices) if f"{v.name}_".startswith(f"{key}_")), key=len, default="")
        for v in expected
    ]
    is_moved = any(indices.get(symbol, index) != index for index, symbol in enumerate(symbols))
    return is_moved or any(a.unit and b.unit and a.unit != b.unit for a, b in zip(expected, actual, strict=True))


def _get_final_step(estimator: Any) -> Any:
    return _get_final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator
