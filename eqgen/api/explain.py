"""`eqgen.explain`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqgen.api.result import PublicResult
from eqgen.core.cancellation import CancellationToken
from eqgen.core.errors import InputError
from eqgen.data import DatasetOptions, Table, coerce_table
from eqgen.data.frames import convert_polars_frame
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.inspection.sweep_model import is_fitted_regressor
from eqgen.parallel.context import RunContext
from eqgen.reporting.reports import explain as report
from eqgen.workflows import explain as workflow
from eqgen.workflows.explained_model import ExplainedModel, resolve_fitted_model, resolve_table_model
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table


class ExplainResult(PublicResult, workflow.ExplainResult):
    figures = report.draw_figures
    _repr_html_ = report.format_html

    def save(self, directory: str | Path) -> list[Path]:
        """Write shap.csv, partial-dependence.csv and the report, with a file for each figure and table."""
        return report.save_result(self, directory)


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    row: Any = None,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    ledger: LedgerLike = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int = 1,
    cancellation: CancellationToken | None = None,
) -> ExplainResult:
    """Return the SHAP values, interactions, partial dependence and permutation importance of `model` on `X`.

    `model` is a fitted regressor, an equation, or a surrogate to train: a name, a `Definition` or an unfitted
    regressor. `X` is a frame, an array or a table, and `y` the measured values or the name of their column. Without
    `y` there is no permutation importance. `row` is the index label, or the row number in a file, of the case that is
    shown alone. `effort` scales the number of predictions.
    """
    config = workflow.ExplainConfig(effort, seed)
    options = DatasetOptions(y if isinstance(y, str) else "", inputs or (), group, where, define or ())
    with RunContext(n_jobs, cancellation=cancellation) as context:
        resolved = _resolve_arguments(model, X, None if isinstance(y, str) else y, options, ledger, config.seed)
        return ExplainResult.from_record(workflow.run_explain(resolved, config, context, row))


def _resolve_arguments(
    model: Any, X: Any, y: Any, options: DatasetOptions, ledger: LedgerLike, seed: int
) -> ExplainedModel:
    if isinstance(X, Table | str | PathLike):
        if y is not None:
            raise InputError("With a table as `X`, `y` must be the name of its target column.")
        return resolve_table_model(model, clean_table(coerce_table(X), ledger, options), options, seed)
    if np.ndim(X) != 2:
        raise InputError(f"`X` must be a frame, a two-dimensional array or a table, not this {type(X).__name__}.")
    frame = pd.DataFrame(convert_polars_frame(X))
    if y is not None and (np.size(y) != len(frame) or np.asarray(y).dtype.kind not in "biuf"):
        raise InputError(f"`y` must be a column's name, or one number for each of the {len(frame):,} rows of `X`.")
    if is_fitted_regressor(model) and options == DatasetOptions("") and ledger is None:
        return resolve_fitted_model(model, frame, y)
    frame = frame.rename(columns=lambda label: label if isinstance(label, str) else f"x{label}")
    if y is not None:
        name = label if isinstance(label := getattr(y, "name", None), str) else "y"
        if name in frame and not np.array_equal(frame[name], np.ravel(y)):  # An input of that name must stay.
            name = make_unique_name("y", set(frame.columns))
        frame[name], options = np.ravel(y), replace(options, target=name)
    table = clean_table(coerce_table(frame.reset_index(drop=True)), ledger, options)
    resolved = resolve_table_model(model, table, options, seed)
    return replace(resolved, labels=frame.index[resolved.labels - 1])
