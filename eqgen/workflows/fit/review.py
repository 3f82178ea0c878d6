"""Runs every diagnostic on a fit's dataset and equation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data import Dataset
from eqgen.diagnostics.coverage import measure_range_coverage
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.diagnostics.duplicates import report_duplicate_rows, report_linked_labels, report_retyped_copies
from eqgen.diagnostics.flags import Flag, summarize_flag
from eqgen.diagnostics.influence import measure_group_influence, measure_input_gains
from eqgen.diagnostics.leakage import detect_target_leakage
from eqgen.diagnostics.outliers import detect_outliers
from eqgen.diagnostics.refit import MAX_REFIT_ROWS, build_refit_model
from eqgen.diagnostics.stability import measure_fold_stability, report_constant_intervals
from eqgen.diagnostics.unit_errors import detect_unit_errors
from eqgen.evaluation.intervals import estimate_prediction_interval
from eqgen.expressions import Equation, evaluate, to_text
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.model_selection.groups import label_groups_or_replicates
from eqgen.model_selection.partition import Partition
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.steering.search_config import SearchConfig

_EXACT_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Review:
    """Diagnostics of the `data`, of the equation's `uncertainty`, and of the user's `ledger`, where there are any."""

    data: tuple[Diagnostic, ...]
    uncertainty: tuple[Diagnostic, ...]
    ledger: tuple[Diagnostic, ...]
    flags: tuple[Flag, ...]

    def find(self, kind: str) -> Diagnostic | None:
        return next((item for item in (*self.data, *self.uncertainty, *self.ledger) if item.kind == kind), None)

    def to_dict(self) -> dict[str, Any]:
        parts = {"data": self.data, "uncertainty": self.uncertainty, "ledger": self.ledger}
        return {name: [diagnostic.to_dict() for diagnostic in part] for name, part in parts.items()}

    def to_frame(self) -> pd.DataFrame:
        """Return review.csv: each table below its title, sentences and headings, with its kind in the first column."""
        rows: list[list[Any]] = []
        for item in (*self.ledger, *self.data, *self.uncertainty):
            block = [*([text] for text in (item.title, *item.sentences)), item.headings, *item.list_rows()]
            rows += [["", ""], *([item.kind, *row] for row in block)]
        width = max(map(len, rows))
        padded = [row + [None] * (width - len(row)) for row in rows]
        return pd.DataFrame(padded, columns=["finding", *[""] * (width - 1)], dtype=object)


def run_diagnostics(
    equation: Equation,
    search: SearchResult,
    fold_equations: Sequence[Equation],
    dataset: Dataset,
    config: SearchConfig,
    partition: Partition,
    flags: tuple[Flag, ...],
    ledger: tuple[Diagnostic, ...],
) -> Review:
    """`equation` is that of `search` with its held-out predictions, and `dataset` is the one that was searched."""
    columns = evaluate_terms(equation.terms, dataset.columns)
    bounded = {to_text(bound.expression): evaluate(bound.expression, columns) for bound in equation.validity}
    bounded = {name: values for name, values in bounded.items() if np.isfinite(values).all()}
    constants, *by_group = _run_refit_diagnostics(search, dataset, config, partition)
    # The outliers' model only approximates a law, so an equation that predicts every held-out row overrules it.
    errors = np.abs(equation.held_out_predictions - dataset.measured)
    overruled = ("outliers", "offset_studies") if (errors <= _EXACT_TOLERANCE * np.abs(dataset.measured)).all() else ()
    data = [
        *(item for item in review_data(dataset, partition, flags) if item.kind not in overruled),
        *by_group,
        measure_range_coverage(bounded, partition.group_codes),
    ]
    is_searched = config.template.has_placeholder
    stability = measure_fold_stability(equation, fold_equations, len(partition.folds)) if is_searched else None
    uncertainty = [_report_prediction_interval(equation), stability, constants]
    return Review(tuple(filter(None, data)), tuple(filter(None, uncertainty)), ledger, flags)


def review_data(dataset: Dataset, partition: Partition, flags: Sequence[Flag] = ()) -> tuple[Diagnostic, ...]:
    """Return the diagnostics that need no equation. The arguments are those of a `PreparedFit`."""
    selected = partition.duplicates.dataset
    diagnostics = [
        detect_target_leakage(selected),
        detect_unit_errors(selected),
        *detect_outliers(dataset, partition),
        report_duplicate_rows(partition.duplicates),
        report_retyped_copies(partition.duplicates),
        report_linked_labels(partition),
        *(summarize_flag(flag, selected) for flag in flags),
    ]
    return tuple(filter(None, diagnostics))


def _run_refit_diagnostics(
    search: SearchResult, dataset: Dataset, config: SearchConfig, partition: Partition
) -> list[Diagnostic | None]:
    """Return the intervals of a searched equation's constants, followed by the diagnostics by group."""
    dataset = dataset.subsample_rows(MAX_REFIT_ROWS, np.random.default_rng(config.settings.seed))
    codes, estimates, intervals = dataset.group_codes, search.constants, None
    try:
        model = build_refit_model(search, dataset, config)
        if model.constants and not estimates:
            estimates = model.estimate_constants(label_groups_or_replicates(dataset.input_matrix, codes))
            is_steered = search.source != "tests" or bool(search.front[search.selected_index].satisfied_constraints)
            target, has_groups = dataset.target.name, codes is not None
            intervals = report_constant_intervals(estimates, target, model.expression, is_steered, has_groups)
    except InputError:
        return [Diagnostic("constants", (Message("diagnostics.unidentifiable_constants"),), pd.DataFrame())]
    if codes is None or not estimates:
        return [intervals]
    if not np.isfinite(optimum := model.refit(np.array([constant.estimate for constant in estimates]))).all():
        return [intervals]
    labels = pd.Series(partition.duplicates.dataset.groups).groupby(partition.group_codes)
    arguments = model, optimum, codes, [" + ".join(members) for members in labels.unique()]
    return [intervals, measure_input_gains(*arguments), measure_group_influence(*arguments)]


def _report_prediction_interval(equation: Equation) -> Diagnostic:
    assert equation.held_out is not None
    interval, has_groups = estimate_prediction_interval(equation.held_out), equation.held_out.has_named_studies
    values = {"level": interval.level, "low": interval.low, "high": interval.high, "n": interval.n}
    remark = Message("diagnostics.interval_groups", count=interval.groups) if has_groups else ""
    if not interval.is_bounded and interval.broken:
        message = Message("diagnostics.interval_failed", level=interval.level)
    elif not interval.is_bounded:
        message = Message("diagnostics.interval_too_few_rows", level=interval.level, n=interval.n)
    elif interval.is_ratio:
        message = Message("diagnostics.ratio_interval", **values, remark=remark)
    else:
        unit = "" if equation.target.unit == "-" else equation.target.unit
        message = Message("diagnostics.additive_interval", **values, unit=unit, remark=remark)
    row = "test/predicted" if interval.is_ratio else "test - predicted", interval.level, interval.low, interval.high
    table = pd.DataFrame([row], columns=["of", "level", "low", "high"])
    return Diagnostic("prediction_interval", (message,), table, values)
