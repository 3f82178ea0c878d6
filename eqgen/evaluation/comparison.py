"""Scores the models of an `Evaluation`, and compares the first with each of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_count
from eqgen.core.messages import list_message_records
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.data.headers import format_header
from eqgen.evaluation import statistics
from eqgen.evaluation.models import Evaluation, ModelPredictions
from eqgen.evaluation.provenance import PredictionBasis
from eqgen.evaluation.statistics import ErrorTrend, Estimate, RatioStatistics
from eqgen.expressions import Equation
from eqgen.model_selection import has_constant_sign
from eqgen.model_selection.groups import label_replicates, merge_linked_groups

if TYPE_CHECKING:
    import pandas as pd

_MAX_LEVELS = 12


@dataclass(frozen=True)
class ModelScore:
    """One model's statistics. `trends` are by input, and `subsets` by column and then by value.

    `fitted` is set if `overall` is held out, and `inside` and `outside` if any row is outside the model's range.
    """

    model: ModelPredictions
    overall: RatioStatistics
    cov: Estimate | None
    fitted: RatioStatistics | None
    inside: RatioStatistics | None
    outside: RatioStatistics | None
    trends: Mapping[str, ErrorTrend]
    subsets: Mapping[str, Mapping[str, RatioStatistics]]

    def to_dict(self) -> dict[str, Any]:
        optional = {"fitted": self.fitted, "inside": self.inside, "outside": self.outside}
        return {
            "name": self.model.name,
            "basis": self.model.basis.value,
            **self.overall.to_dict(),
            "cov_interval": self.cov and [self.cov.low, self.cov.high],
            **{key: value and value.to_dict() for key, value in optional.items()},
            "trends": {name: asdict(trend) for name, trend in self.trends.items()},
            "by": {by: {label: s.to_dict() for label, s in subsets.items()} for by, subsets in self.subsets.items()},
        }


@dataclass(frozen=True)
class Difference:
    """Ratios of the first model to `against`: `scatter` of their `measure` (COV or RMSE), `bias` of their means."""

    against: str
    measure: str
    scatter: Estimate
    bias: Estimate | None


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """`verdicts` has each model's score. Confidence intervals resample `group_count` studies or sets of replicates."""

    evaluation: Evaluation
    verdicts: tuple[ModelScore, ...]
    differences: tuple[Difference, ...]
    high_is_unsafe: bool
    group_count: int

    def __repr__(self) -> str:
        dataset, models = self.evaluation.dataset, format_count(len(self.verdicts), "model")
        return f"<CheckResult of {dataset.target.name}: {models} on {format_count(len(dataset), 'test')}>"

    def predictions(self) -> pd.DataFrame:
        """Return a row for each test: its row number, and each model's prediction, ratio and range flag."""
        import pandas as pd

        dataset = self.evaluation.dataset
        columns: dict[str, Any] = {"row": dataset.row_numbers}
        if dataset.groups is not None:
            columns["study"] = dataset.groups
        columns[f"measured {format_header(dataset.target)}"] = dataset.measured
        for model in self.evaluation.models:
            columns[f"predicted by {model.name} ({model.basis})"] = model.predicted
            columns[f"test/predicted by {model.name}"] = _compute_ratios(dataset.measured, model.predicted)
            columns[f"outside the range of {model.name}"] = model.is_outside
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        dataset, row_numbers = self.evaluation.dataset, self.evaluation.dataset.row_numbers
        return {
            "rows": {"read": len(self.evaluation.rows), "used": len(dataset)},
            "resampled": {"by": "tests" if dataset.groups is None else "studies", "n": self.group_count},
            "equations": [
                s.to_dict() | {"outside_rows": row_numbers[s.model.is_outside].tolist()} for s in self.verdicts
            ],
            "differences": list(map(asdict, self.differences)),
            "notes": list(self.evaluation.notes),
            "messages": list_message_records(self.evaluation.notes),
        }


def compare_models(evaluation: Evaluation, by: Sequence[str] = (), high_is_unsafe: bool = False) -> CheckResult:
    """Score every model, also on the subsets of each column in `by`, and compare the first with the others."""
    dataset, subsets = evaluation.dataset, {column: _partition_rows(evaluation, column) for column in by}
    # The jackknife leaves out studies, merged where they share a replicate, or else sets of replicates.
    groups = label_replicates(dataset.input_matrix if dataset.inputs else np.arange(float(len(dataset)))[:, None])
    if dataset.groups is not None:
        groups = merge_linked_groups(np.unique(dataset.groups, return_inverse=True)[1], groups)
    scores = tuple(_score_model(dataset, model, groups, subsets, high_is_unsafe) for model in evaluation.models)
    differences = (_compare_scores(dataset.measured, scores[0], other, groups) for other in scores[1:])
    return CheckResult(evaluation, scores, tuple(filter(None, differences)), high_is_unsafe, len(set(groups)))


def compare_held_out(baselines: Evaluation, dataset: Dataset, equation: Equation) -> CheckResult:
    """Compare the held-out predictions of `equation`, fitted to `dataset`, with `baselines` on a subset of its rows."""
    fitted = equation.evaluate(dataset.source_columns)
    model = baselines.align_predictions("equation", dataset, equation.held_out_predictions, fitted)
    return compare_models(replace(baselines, models=(model, *baselines.models)))


def _score_model(
    dataset: Dataset,
    model: ModelPredictions,
    groups: IntArray,
    subsets: Mapping[str, Mapping[str, BoolArray]],
    high_is_unsafe: bool,
) -> ModelScore:
    def score_rows(rows: BoolArray | slice = slice(None), predicted: FloatArray = model.predicted) -> RatioStatistics:
        return statistics.compute_ratio_statistics(dataset.measured[rows], predicted[rows], high_is_unsafe)

    measured, overall = dataset.measured, score_rows()
    errors = _compute_ratios(measured, model.predicted) if has_constant_sign(measured) else measured - model.predicted
    trends = {name: statistics.compute_error_trend(x, errors, groups) for name, x in dataset.input_columns.items()}
    return ModelScore(
        model,
        overall,
        cov=statistics.estimate_cov(errors, groups) if overall.scores.cov else None,
        fitted=score_rows(predicted=model.direct) if model.basis is PredictionBasis.HELD_OUT else None,
        inside=score_rows(~model.is_outside) if model.is_outside.any() else None,
        outside=score_rows(model.is_outside) if model.is_outside.any() else None,
        trends={name: trend for name, trend in trends.items() if trend},
        subsets={by: {label: score_rows(rows) for label, rows in masks.items()} for by, masks in subsets.items()},
    )


def _compare_scores(measured: FloatArray, first: ModelScore, other: ModelScore, groups: IntArray) -> Difference | None:
    if first.cov and other.cov:
        ratios = measured / first.model.predicted, measured / other.model.predicted
        bias = statistics.estimate_mean_ratio(*ratios, groups)
        return Difference(other.model.name, "COV", statistics.estimate_cov_ratio(*ratios, groups), bias)
    if len(measured) > 1 and first.overall.scores.rmse and other.overall.scores.rmse:
        residuals = measured - first.model.predicted, measured - other.model.predicted
        return Difference(other.model.name, "RMSE", statistics.estimate_rms_ratio(*residuals, groups), None)
    return None


def _partition_rows(evaluation: Evaluation, by: str) -> dict[str, BoolArray]:
    """Return a mask for each value of the column `by`, each quartile if it has many, or each band of "a_d=1,2.5"."""
    name, _, limits = (text.strip() for text in by.partition("="))
    column = evaluation.namespace.get_numeric_column(name) if limits else evaluation.namespace.get_column(name)
    values, groups = column.values[evaluation.rows], evaluation.dataset.groups
    if not limits and column is evaluation.group and groups is not None:
        return {label: groups == label for label in dict.fromkeys(groups)}
    if not limits and (not column.is_numeric or len(np.unique(values)) <= _MAX_LEVELS):
        labels = column.labels[evaluation.rows]
        return {label or "(empty)": labels == label for label in dict.fromkeys(labels[np.argsort(values, stable=True)])}
    texts = limits.split(",") if limits else [f"{edge:.3g}" for edge in np.nanquantile(values, [0.25, 0.5, 0.75])]
    try:
        edges = [-np.inf, *sorted(set(map(float, texts))), np.inf]
    except ValueError:
        example = format_option("by", "a_d=1,2.5")
        raise InputError(f'{format_option("by", by)} needs numbers after the "=", as in {example}.') from None
    masks = {}
    for low, high in pairwise(edges):
        label = (f"{low:g} <= " if low > -np.inf else "") + column.name + (f" < {high:g}" if high < np.inf else "")
        masks[label] = (values >= low) & (values < high)
    return {label: rows for label, rows in (masks | {"(empty)": ~np.isfinite(values)}).items() if rows.any()}


def _compute_ratios(measured: FloatArray, predicted: FloatArray) -> FloatArray:
    with np.errstate(all="ignore"):
        return measured / predicted
