"""Resolves the arguments of `explain`, a model of any kind and its data, into one prediction function and its rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset, DatasetOptions, Table, build_dataset, infer_variables
from eqgen.expressions import Columns, Variable
from eqgen.inspection.input_matrix import ColumnPredictor
from eqgen.inspection.sweep_model import is_fitted_regressor
from eqgen.model_selection import Fold
from eqgen.model_selection.partition import partition_dataset
from eqgen.parallel.context import RunContext
from eqgen.surrogates import Definition
from eqgen.surrogates.custom import adapt_columns, get_regressor_name, predict_rows
from eqgen.surrogates.surrogate import fit_model
from eqgen.workflows.equation_rows import is_equation, load_equation_rows

_EQUATION_EFFORT_FACTOR = 10.0  # A formula is far cheaper to evaluate than a surrogate.
_MERGED_FOLD_COUNT, _MAX_FOLD_TRAINING_ROWS = 3, 4000


@dataclass(frozen=True, eq=False)
class ExplainedModel:
    """`predict` takes `columns`, which has a value of each of `inputs` for each of `labels`.

    `fit_folds` returns the model refitted without each fold, and that fold's rows, or nothing if it cannot be refitted.
    """

    name: str
    target: Variable
    inputs: tuple[Variable, ...]
    predict: ColumnPredictor
    columns: Mapping[str, Any]
    measured: FloatArray | None
    labels: pd.Index
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    fit_folds: Callable[[RunContext], list[tuple[ColumnPredictor, IntArray]]] = lambda context: []
    effort_factor: float = 1.0


def resolve_table_model(model: Any, table: Table, options: DatasetOptions, seed: int) -> ExplainedModel:
    """Return `model` on the rows of `table`, labelled by row number. An equation needs no `options.target`."""
    if is_equation(model):
        return _resolve_equation(model, table, options)
    if not options.target:
        raise InputError(f"Name the column that the model predicts, with {format_option('target')}.")
    headers = {column.variable.header: column.name for column in table.columns}
    names = [headers.get(name, name) for name in getattr(model, "feature_names_in_", ())]
    if not options.inputs and set(names) <= set(headers.values()):
        options = replace(options, inputs=names)
    dataset, sources = build_dataset(table, options), (table.source,) if table.source else ()
    if not is_fitted_regressor(model):
        return replace(train_explained_model(model, dataset, seed), sources=sources)
    uses_categories = getattr(model, "n_features_in_", None) != len(dataset.inputs)
    X = (dataset.features if uses_categories else dataset.X).set_axis(dataset.row_numbers)
    resolved = resolve_fitted_model(model, X, dataset.y)
    return replace(resolved, notes=(*dataset.notes, *resolved.notes), sources=sources)


def train_explained_model(model: Any, dataset: Dataset, seed: int) -> ExplainedModel:
    """Return the surrogate `model` trained on all of `dataset`."""
    definition, partition = Definition.resolve(model, "model"), partition_dataset(dataset, seed)
    dataset = replace(dataset, group_codes=partition.group_codes)
    surrogate = fit_model(definition, dataset, seed)

    def fit_fold(folds: Sequence[Fold]) -> tuple[ColumnPredictor, IntArray]:
        """Hold out all of `folds`. Merging them halves the time for training."""
        training, held_out = (
            reduce(np.intersect1d, (fold[0] for fold in folds)),
            np.concatenate([fold[1] for fold in folds]),
        )
        rows = dataset.select_rows(training).subsample_rows(_MAX_FOLD_TRAINING_ROWS, np.random.default_rng(seed))
        return fit_model(definition, rows, seed).predict_columns, held_out

    def fit_folds(context: RunContext) -> list[tuple[ColumnPredictor, IntArray]]:
        batches = batched(partition.folds, math.ceil(len(partition.folds) / _MERGED_FOLD_COUNT), strict=False)
        return list(context.run_tasks([partial(fit_fold, folds) for folds in batches], prefer="threads"))

    rows = dataset.columns, dataset.measured, pd.Index(dataset.row_numbers)
    return ExplainedModel(
        definition.name,
        dataset.target,
        surrogate.inputs_,
        surrogate.predict_columns,
        *rows,
        dataset.notes,
        fit_folds=fit_folds,
    )


def resolve_fitted_model(model: Any, X: pd.DataFrame, y: Any) -> ExplainedModel:
    """Return the fitted regressor `model` on the complete rows of `X`, labelled by its index. `y` may be None."""
    if set(headers := list(getattr(model, "feature_names_in_", X.columns))) < set(X.columns):
        X = X[headers]
    if X.shape[1] != getattr(model, "n_features_in_", X.shape[1]):
        raise InputError(f"The model takes {model.n_features_in_} columns, and `X` has {X.shape[1]}. Pass just those.")
    adapt_columns(model, X)  # Rejects other columns than the model's, before any work.
    (inputs, target), X = infer_variables(X, y), X.infer_objects()
    measured = None if y is None else np.ravel(np.asarray(y, float))
    numbers = X.select_dtypes("number").to_numpy(float, na_value=np.nan)
    is_complete = X.notna().to_numpy().all(axis=1) & np.isfinite(numbers).all(axis=1)
    is_complete &= measured is None or np.isfinite(measured)
    if is_complete.sum() < 2:
        raise InputError(f"`X` has {is_complete.sum()} rows without a missing value. At least 2 are needed.")
    notes = () if is_complete.all() else (Message("importance.incomplete_rows", count=int((~is_complete).sum())),)
    X, text_dtypes = X[is_complete], X.select_dtypes(exclude="number").dtypes.to_dict()

    def predict(columns: Columns) -> FloatArray:
        frame = pd.DataFrame(dict(zip(X.columns, columns.values(), strict=True))).astype(text_dtypes)
        return predict_rows(model, frame)

    columns = {variable.name: cells.to_numpy() for variable, (_, cells) in zip(inputs, X.items(), strict=True)}
    measured = None if measured is None else measured[is_complete]
    return ExplainedModel(get_regressor_name(model), target, inputs, predict, columns, measured, X.index, notes)


def _resolve_equation(source: Any, table: Table, options: DatasetOptions) -> ExplainedModel:
    if options.inputs:
        raise InputError(f"An equation names its own inputs. Leave out {format_option('inputs')}.")
    notes, sources = list(table.notes), list[Path]()
    equation, dataset = load_equation_rows(source, table, options, notes, sources)
    if dataset is None or not equation.required_inputs:
        raise InputError("The equation has no inputs, so there is nothing to explain.")
    return ExplainedModel(
        "equation",
        equation.target,
        tuple(equation.required_inputs),
        replace(equation, terms=tuple(equation.definitions[:-1])).evaluate,
        dataset.columns,
        dataset.measured if options.target else None,
        pd.Index(dataset.row_numbers),
        (*equation.cautions, *notes),
        tuple(sources),
        effort_factor=_EQUATION_EFFORT_FACTOR,
    )
