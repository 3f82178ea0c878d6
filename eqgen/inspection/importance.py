"""A study's ranking of its inputs: a surrogate's permutation and SHAP importance, and a forest's Gini, in each fold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.preprocessing import MinMaxScaler

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.inspection.collinearity import detect_collinearity
from eqgen.inspection.input_matrix import ColumnPredictor, InputMatrix, MatrixPredictor
from eqgen.inspection.permutation import FoldModel, FoldStatistics, compute_permutation_importance
from eqgen.inspection.shap_values import ShapPlan, compute_shap_values, select_background
from eqgen.model_selection import Fold, build_group_folds
from eqgen.parallel.blas import limit_blas_threads
from eqgen.parallel.context import RunContext
from eqgen.surrogates.encoding import EncodedFeatures
from eqgen.surrogates.ensemble import random_forest
from eqgen.surrogates.log_transform import LogTransform

type Direction = Literal["rises", "falls", "mixed", "by level", "unclear", "not used"]

_MEASURES = ("gini", "shap", "permutation")
_MAX_LEAVES = 200
_MAX_TRAINING_ROWS = 4000
_SHAP_ROWS, _SHAP_PREDICTIONS = 200, 40_000  # Over all folds.
_NEGLIGIBLE_R2 = 0.002
_BIN_COUNT = 6
_MIN_OMITTED_SHARE, _MIN_AGREEMENT_OVERLAP = 0.05, 0.75


@dataclass(frozen=True)
class InputImportance:
    """`gini` and `shap` are fractions of the total. `permutation` is the held-out R² lost by permuting the input.

    `direction` is the target's as the input rises, or "unclear" if `permutation` is negligible. `effects` are the SHAP
    values of a sample of held-out rows, and `values` the input in those rows (empty for a category).
    `equation_shap` and `equation_direction` are those of a study's equation, on the same rows.
    """

    name: str
    gini: FoldStatistics
    shap: FoldStatistics
    permutation: FoldStatistics
    direction: Direction
    values: tuple[float, ...] = field(repr=False)
    effects: tuple[float, ...] = field(repr=False)
    equation_shap: float | None = None
    equation_direction: Direction | None = None


@dataclass(frozen=True)
class Importance:
    """`inputs` by decreasing permutation importance for the surrogate named `model`.

    `on_logarithm` is true if the measures are of the logarithm of the target. `agreement` compares the equation.
    """

    inputs: tuple[InputImportance, ...]
    on_logarithm: bool
    warnings: tuple[str, ...]
    model: str = "forest"
    agreement: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        def collect_statistic(measure: str, statistic: str) -> dict[str, float | None]:
            return {entry.name: getattr(getattr(entry, measure), statistic) for entry in self.inputs}

        equation = {
            "shap": {entry.name: entry.equation_shap for entry in self.inputs},
            "direction": {entry.name: entry.equation_direction for entry in self.inputs},
            "agreement": list(self.agreement),
        }
        return {
            "model": self.model,
            **{measure: collect_statistic(measure, "mean") for measure in _MEASURES},
            "spread": {measure: collect_statistic(measure, "std") for measure in _MEASURES},
            "direction": {entry.name: entry.direction for entry in self.inputs},
            "equation": equation if self.agreement else None,
            "on_logarithm": self.on_logarithm,
            "warnings": list(self.warnings),
        }


class RankingModel(NamedTuple):
    """`fit` returns the surrogate `name` for a fold, given the fold's index and its training rows."""

    name: str
    fit: Callable[[int, IntArray], ColumnPredictor]


def rank_inputs(
    X: Any, y: Any, folds: Sequence[Fold] | None = None, seed: int = 0, *, n_trees: int = 40, n_jobs: int = 1
) -> Importance:
    """Rank the columns of `X` by their importance to a forest for `y`, or for its logarithm if `y` has one sign.

    A text column is a category, and counts as one input. `folds` are pairs of training and held-out row indices. The
    default folds keep replicates together.
    """
    with RunContext(n_jobs) as context:
        return compute_importance(X, y, folds, seed, context, n_trees)


def compute_importance(
    X: Any,
    y: Any,
    folds: Sequence[Fold] | None,
    seed: int,
    context: RunContext,
    n_trees: int = 20,
    surrogate: RankingModel | None = None,
    equation: ColumnPredictor | None = None,
) -> Importance:
    """Return the result of `rank_inputs` for `surrogate`, or else for the forest, and compare `equation` with it."""
    features, measured = EncodedFeatures.from_data(X, y), np.asarray(y, dtype=float)
    if measured.shape != (len(features.values),) or not np.isfinite(measured).all() or np.ptp(measured) == 0:
        raise InputError("Inputs cannot be ranked: the target must have a finite number in each row, and must vary.")
    matrix, transform = _build_input_matrix(X, features), LogTransform.from_values(measured)
    target, rng = transform.transform(measured), np.random.default_rng(seed)
    folds = folds or build_group_folds(features.values, seed=seed)

    def adapt_predictor(predict: ColumnPredictor) -> MatrixPredictor:
        return matrix.adapt_predictor(lambda columns: transform.transform(np.asarray(predict(columns))))

    def fit_fold(index: int, fold: Fold, fold_rng: np.random.Generator) -> tuple[FoldModel, FloatArray]:
        rows = np.sort(fold_rng.permutation(fold[0])[:_MAX_TRAINING_ROWS])
        predict, gini = _fit_forest(features, target, rows, n_trees, int(fold_rng.integers(2**31)))
        adapted = adapt_predictor(surrogate.fit(index, rows)) if surrogate else matrix.adapt_predictor(predict)
        return FoldModel(adapted, np.asarray(fold[1])), gini

    with limit_blas_threads():
        tasks = [partial(fit_fold, index, fold, *rng.spawn(1)) for index, fold in enumerate(folds)]
        models, ginis = zip(*context.run_tasks(tasks, prefer="threads"), strict=True)
        permutation, r2 = compute_permutation_importance(models, matrix.values, target, rng)
        samples = [rng.permutation(model.rows)[: math.ceil(_SHAP_ROWS / len(models))] for model in models]
        rows = np.concatenate(samples)
        plan = ShapPlan.from_budget(_SHAP_PREDICTIONS, len(rows), len(matrix.variables))
        background = select_background(matrix.values, plan.background_size, rng)

        def compute_effects(predict: MatrixPredictor, indices: IntArray) -> FloatArray:
            return np.nan_to_num(
                compute_shap_values(predict, matrix.values[indices], background, plan, rng, context)[0]
            )

        effects = [compute_effects(model.predict, sample) for model, sample in zip(models, samples, strict=True)]
        equation_effects = compute_effects(adapt_predictor(equation), rows) if equation else None

    entries, shares = [], np.array(list(map(compute_shares, effects)))
    for index, name in enumerate(matrix.names):
        values = None if name in matrix.levels else matrix.values[rows, index]
        pooled, loss = np.concatenate([part[:, index] for part in effects]), permutation[index]
        is_clear = loss.mean > max(_NEGLIGIBLE_R2, (loss.std or 0) / np.sqrt(len(models)))
        entry = InputImportance(
            name,
            FoldStatistics.from_values(np.array(ginis)[:, index]),
            FoldStatistics.from_values(shares[:, index]),
            loss,
            infer_direction(values, pooled) if is_clear else "unclear",
            () if values is None else tuple(values.tolist()),
            tuple(pooled.tolist()),
        )
        if equation_effects is not None:
            share, direction = (
                compute_shares(equation_effects)[index],
                infer_direction(values, equation_effects[:, index]),
            )
            entry = replace(entry, equation_shap=float(share), equation_direction=direction)
        entries.append(entry)
    entries.sort(key=lambda entry: -entry.permutation.mean)
    name = surrogate.name if surrogate else "forest"
    warnings = detect_collinearity(features) + [Message("importance.no_skill", model=name)] * (r2 <= 0)
    agreement = _describe_agreement(entries, name) if equation else []
    return Importance(tuple(entries), bool(transform.sign), tuple(warnings), name, tuple(agreement))


def compute_shares(effects: FloatArray) -> FloatArray:
    """Return each column's fraction of the total absolute SHAP value."""
    return np.abs(effects).sum(axis=0) / (np.abs(effects).sum() or 1)


def infer_direction(values: FloatArray | None, effects: FloatArray) -> Direction:
    """Classify the mean SHAP value over quantile bins of `values`, which is None for a category.

    It is monotonic if its net change is 70% of its total variation, and the bins explain 25% of the SHAP variance.
    """
    if not effects.any():
        return "not used"
    if values is None:
        return "by level"
    bins = np.unique(rankdata(values) * _BIN_COUNT // (len(values) + 1), return_inverse=True)[1]
    means = np.bincount(bins, effects) / np.bincount(bins)
    steps = np.diff(means)
    if not steps.any():
        return "unclear"
    if abs(steps.sum()) < 0.7 * np.abs(steps).sum() or means[bins].var() < 0.25 * effects.var():
        return "mixed"
    return "rises" if steps.sum() > 0 else "falls"


def _build_input_matrix(X: Any, features: EncodedFeatures) -> InputMatrix:
    columns = {
        entry.variable.name: cells.astype(object).fillna("").to_numpy(str) if entry.levels else cells.to_numpy(float)
        for entry, (_, cells) in zip(features.inputs, pd.DataFrame(X).items(), strict=True)
    }
    return InputMatrix.from_columns((entry.variable for entry in features.inputs), columns)


def _fit_forest(
    features: EncodedFeatures, target: FloatArray, rows: IntArray, n_trees: int, seed: int
) -> tuple[ColumnPredictor, FloatArray]:
    """Return the predictor of a forest fitted to `rows`, and each input's Gini importance."""
    # Trees treat values within 1e-7 as equal, whatever their unit.
    scaler, mean, deviation = MinMaxScaler().fit(features.values[rows]), target.mean(), target.std()
    forest = random_forest(n_trees, min_samples_leaf=max(1, len(rows) // _MAX_LEAVES), random_state=seed)
    forest.fit(scaler.transform(features.values[rows]), (target[rows] - mean) / deviation)

    def predict(columns: Mapping[str, Any]) -> FloatArray:
        return mean + deviation * forest.predict(scaler.transform(features.encode_rows(pd.DataFrame(columns))))

    return predict, np.add.reduceat(forest.feature_importances_, [entry.columns[0] for entry in features.inputs])


def _describe_agreement(entries: Sequence[InputImportance], model: str) -> list[Message]:
    """Return the verdict, then the important inputs that the equation omits, and those whose direction it reverses."""
    overlap = sum(min(entry.shap.mean, entry.equation_shap or 0) for entry in entries)
    omitted = [
        entry.name
        for entry in entries
        if entry.equation_direction == "not used" and entry.shap.mean >= _MIN_OMITTED_SHARE
        if entry.direction != "unclear"
    ]
    opposed = [entry.name for entry in entries if {entry.direction, entry.equation_direction} == {"rises", "falls"}]
    agrees = overlap >= _MIN_AGREEMENT_OVERLAP and not omitted and not opposed
    return [
        Message("importance.agreement", model=model, agrees=agrees, overlap=overlap),
        *([Message("importance.omitted_inputs", names=omitted)] if omitted else []),
        *([Message("importance.opposed_inputs", names=opposed)] if opposed else []),
    ]
