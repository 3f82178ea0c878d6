"""Prepares a dataset for the search, from a table's selection or from an estimator's X and y."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils import check_X_y

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.core.messages import Message
from eqgen.data import Dataset, infer_variables
from eqgen.model_selection import Fold
from eqgen.model_selection.groups import encode_group_labels

_MAX_LEVELS = 12
_MIN_ROWS_PER_LEVEL = 5


def encode_dataset(
    dataset: Dataset, folds: Sequence[Fold] = (), group_codes: IntArray | None = None
) -> tuple[Dataset, list[Message]]:
    """Return `dataset` with `group_codes` and `levels` (most frequent first), and notes on the levels left out.

    A level needs enough rows for a constant, and must be in the training rows of every fold to be checked.
    """
    levels, pooled_levels, notes = {}, {}, []
    for name, labels in dataset.categories.items():
        distinct, counts = np.unique(labels, return_counts=True)
        is_usable = counts >= _MIN_ROWS_PER_LEVEL
        for training, _ in folds:
            is_usable &= np.isin(distinct, labels[training])
        usable = tuple(distinct[is_usable][np.argsort(-counts[is_usable], kind="stable")].tolist())
        limits = {"min_count": _MIN_ROWS_PER_LEVEL, "max_count": _MAX_LEVELS}
        if not 2 <= len(usable) <= _MAX_LEVELS:
            notes.append(Message("symbolic.unused_category", name=name, count=len(usable), **limits))
            continue
        levels[name] = usable
        if pooled := tuple(distinct[~is_usable].tolist()):
            pooled_levels[name] = pooled
            notes.append(Message("symbolic.pooled_levels", name=name, levels=pooled, reference=usable[0], **limits))
    if group_codes is None and dataset.groups is not None:
        group_codes = encode_group_labels(dataset.groups, len(dataset))
    return replace(dataset, levels=levels, pooled_levels=pooled_levels, group_codes=group_codes), notes


def convert_arrays_to_dataset(X: Any, y: Any, groups: Any = None) -> Dataset:
    """Return the encoded dataset of `X` and `y`. The text columns of a DataFrame are categories."""
    is_text = detect_text_columns(X)
    matrix, measured = check_X_y(
        X.loc[:, ~is_text] if is_text.any() else X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
    )
    variables, target = infer_variables(X if hasattr(X, "columns") else matrix, y)
    numeric_columns = iter(matrix.T.copy())
    values = {
        variable: X.iloc[:, index].to_numpy().astype(str) if is_text.any() and is_text[index] else next(numeric_columns)
        for index, variable in enumerate(variables)
    }
    inputs = tuple(variable for variable, column in values.items() if column.dtype.kind == "f")
    category_names = tuple(variable.name for variable in values if variable not in inputs)
    dataset, notes = encode_dataset(
        Dataset(target, measured.astype(float), values, inputs, category_names=category_names),
        group_codes=None if groups is None else encode_group_labels(groups, len(measured)),
    )
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return dataset


def detect_text_columns(X: Any) -> BoolArray:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else []
    kinds = ["" if dtype.kind in "fi" else infer_dtype(X.iloc[:, index]) for index, dtype in enumerate(dtypes)]
    return np.array([kind in ("string", "categorical") for kind in kinds], dtype=bool)
