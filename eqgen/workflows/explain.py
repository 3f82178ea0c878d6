"""`eqgen explain`: SHAP, partial dependence and permutation importance of a surrogate, a regressor or an equation."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.config import ValidatedConfig
from eqgen.core.errors import InputError, RangeWarning
from eqgen.core.messages import Message, list_message_records
from eqgen.core.options import format_option
from eqgen.expressions import Variable
from eqgen.inspection.collinearity import detect_collinearity
from eqgen.inspection.explanation import Explanation, compute_explanation
from eqgen.inspection.importance import compute_shares, infer_direction
from eqgen.inspection.input_matrix import InputMatrix
from eqgen.inspection.permutation import FoldModel
from eqgen.parallel.context import RunContext
from eqgen.surrogates.encoding import EncodedFeatures
from eqgen.workflows.explained_model import ExplainedModel

_MAX_EFFORT = 1000
_REPEAT_COUNT = 5


@dataclass(frozen=True)
class ExplainConfig(ValidatedConfig):
    """`effort` scales the number of predictions."""

    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.effort <= _MAX_EFFORT:
            raise InputError(f"{format_option('effort', self.effort)} must be above 0 and at most {_MAX_EFFORT}.")
        if self.seed < 0:
            raise InputError(f"{format_option('seed', self.seed)} must not be negative.")


@dataclass(frozen=True, eq=False, repr=False)
class ExplainResult:
    """The tables are indexed by the rows' labels and the inputs' identifiers. `row` is the case that is shown alone.

    `is_held_out` says whether the permutation importance is of models that were fitted without those rows.
    """

    name: str
    target: Variable
    explanation: Explanation
    predictions: pd.Series
    row: Any
    case_index: int
    is_held_out: bool
    notes: tuple[str, ...]
    sources: tuple[Path, ...]

    def __repr__(self) -> str:
        return f"<ExplainResult: {self.name} on {len(self.predictions):,} rows>"

    @property
    def base_value(self) -> float:
        return self.explanation.base_value

    @cached_property
    def shap_values(self) -> pd.DataFrame:
        return pd.DataFrame(self.explanation.effects, self.predictions.index, self.explanation.matrix.names)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        matrix = self.explanation.matrix
        return pd.DataFrame(matrix.decode(matrix.values[self.explanation.rows]), self.predictions.index)

    @property
    def background(self) -> pd.DataFrame:
        return pd.DataFrame(self.explanation.matrix.decode(self.explanation.background))

    @cached_property
    def importance(self) -> pd.DataFrame:
        """By decreasing mean absolute SHAP value. The permutation columns are absent without measured values."""
        explanation, matrix = self.explanation, self.explanation.matrix
        table = pd.DataFrame({"shap": self.shap_values.abs().mean(), "share": compute_shares(explanation.effects)})
        table["direction"] = [
            infer_direction(None if name in matrix.levels else values, effects)
            for name, values, effects in zip(
                matrix.names, matrix.values[explanation.rows].T, explanation.effects.T, strict=True
            )
        ]
        if explanation.permutation:
            table["permutation"] = [statistics.mean for statistics in explanation.permutation]
            table["permutation_std"] = [statistics.std for statistics in explanation.permutation]
        return table.iloc[explanation.order]

    @cached_property
    def interactions(self) -> pd.DataFrame:
        names = self.explanation.matrix.names
        rows = [(names[i], names[j], strength) for (i, j), strength in self.explanation.interactions.items()]
        return pd.DataFrame(rows, columns=["first", "second", "strength"])

    @cached_property
    def partial_dependence(self) -> dict[str, pd.Series]:
        """The mean prediction by the value of each input."""
        matrix, curves = self.explanation.matrix, {}
        for index, (grid, average) in self.explanation.dependence.items():
            name = matrix.names[index]
            curves[name] = pd.Series(average, matrix.levels[name][grid.astype(int)] if name in matrix.levels else grid)
        return curves

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for shap's own plots."""
        import shap

        effects = self.explanation.effects
        return shap.Explanation(
            effects, np.full(len(effects), self.base_value), self.inputs.to_numpy(), feature_names=list(self.inputs)
        )

    def to_dict(self) -> dict[str, Any]:
        case = {
            "row": self.row,
            "inputs": self.inputs.iloc[self.case_index].to_dict(),
            "shap": self.shap_values.iloc[self.case_index].to_dict(),
            "prediction": float(self.predictions.iloc[self.case_index]),
        }
        return {
            "model": self.name,
            "rows": len(self.predictions),
            "base_value": self.base_value,
            "importance": self.importance.to_dict(),
            "held_out": self.is_held_out,
            "interactions": self.interactions.to_dict("records"),
            "partial_dependence": {
                name: {"values": curve.index.tolist(), "mean": curve.tolist()}
                for name, curve in self.partial_dependence.items()
            },
            "case": case,
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }


@contextmanager
def _ignore_range_warnings() -> Iterator[None]:
    """Shuffled rows leave an equation's range. The filter is global, so worker threads must not set it themselves."""
    with warnings.catch_warnings(action="ignore", category=RangeWarning):
        yield


@_ignore_range_warnings()
def run_explain(model: ExplainedModel, config: ExplainConfig, context: RunContext, row: Any = None) -> ExplainResult:
    """Explain `model` on its rows. `row` is the label of the one case, by default the highest prediction's."""
    matrix = InputMatrix.from_columns(model.inputs, model.columns)
    predict, notes = matrix.adapt_predictor(model.predict), list(model.notes)
    predicted = predict(matrix.values)
    is_defined = np.isfinite(predicted)
    if is_defined.sum() < 2:
        raise InputError(f"{model.name} has a result for {is_defined.sum()} of the tests. At least 2 are needed.")
    if not is_defined.all():
        notes.append(Message("importance.undefined_rows", count=int((~is_defined).sum())))
    matrix, labels = replace(matrix, values=matrix.values[is_defined]), model.labels[is_defined]
    predicted, measured = predicted[is_defined], None if model.measured is None else model.measured[is_defined]
    if measured is not None and np.ptp(measured) == 0:
        raise InputError(f"{model.target.name} is {measured[0]:g} in every test. It must vary, or be left out.")
    case_index = int(np.argmax(predicted)) if row is None else _find_row(labels, row)

    new_indices = np.cumsum(is_defined) - 1
    fold_models = [
        FoldModel(matrix.adapt_predictor(fold_predict), new_indices[rows[is_defined[rows]]])
        for fold_predict, rows in (() if measured is None else model.fit_folds(context))
    ]
    repeats = [FoldModel(predict, np.arange(len(labels)))] * _REPEAT_COUNT
    effort = config.effort * model.effort_factor
    explanation = compute_explanation(
        predict, matrix, measured, fold_models or repeats, case_index, effort, config.seed, context
    )
    rows = explanation.rows
    if len(rows) < len(labels):
        notes.append(Message("importance.sampled_rows", count=len(rows), total=len(labels)))
    notes += detect_collinearity(EncodedFeatures.from_data(pd.DataFrame(matrix.decode(matrix.values)), None))
    return ExplainResult(
        model.name,
        model.target,
        explanation,
        pd.Series(predicted[rows], labels[rows]),
        labels.tolist()[case_index],
        int(np.searchsorted(rows, case_index)),
        bool(fold_models),
        tuple(dict.fromkeys(notes)),
        model.sources,
    )


def _find_row(labels: pd.Index, row: Any) -> int:
    if row not in (all_labels := labels.tolist()):
        raise InputError(
            f"{format_option('row', row)} is not among the tests that are explained, whose labels run from "
            f"{all_labels[0]} to {all_labels[-1]}. Choose one that is complete, and not excluded."
        )
    return all_labels.index(row)
