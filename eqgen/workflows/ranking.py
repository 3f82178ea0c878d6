"""Ranks a study's inputs by its best surrogate, and compares its equation with that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from eqgen.core.arrays import IntArray
from eqgen.data import Dataset
from eqgen.expressions import Equation, collect_names, evaluate
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.inspection.importance import Importance, RankingModel, compute_importance
from eqgen.inspection.input_matrix import ColumnPredictor
from eqgen.model_selection import Scores
from eqgen.model_selection.partition import Partition
from eqgen.parallel.context import RunContext
from eqgen.surrogates.definitions import SurrogateLike
from eqgen.surrogates.surrogate import Surrogate, fit_model
from eqgen.surrogates.trials import Trial


def select_best_model(scores: Mapping[str, Scores]) -> str:
    """Return the name with the lowest COV of test/predicted, or the lowest RMSE if none has a COV."""
    return min(scores, key=lambda name: [math.inf if x is None else x for x in (scores[name].cov, scores[name].rmse)])


def select_best_trial(trials: Mapping[str, Trial]) -> tuple[str, SurrogateLike]:
    """Return the name and definition of the best trained surrogate, or a forest if no surrogate was trained."""
    scores = {name: trial.scores["held_out"] for name, trial in trials.items() if trial.definition.weights is None}
    if not scores:
        return "log-forest", "log-forest"
    name = select_best_model(scores)
    return name, trials[name].definition


def rank_by_surrogate(
    name: str,
    model: SurrogateLike,
    dataset: Dataset,
    partition: Partition,
    context: RunContext,
    equation: Equation | None = None,
    fold_models: Sequence[Surrogate | None] = (),
) -> Importance:
    """Rank the inputs of `dataset` by `model`, refitted without each fold unless `fold_models` has that fit."""
    dataset = replace(dataset, group_codes=partition.group_codes)

    def fit_rows(index: int, rows: IntArray) -> ColumnPredictor:
        fitted = fold_models[index] if fold_models else None
        return (fitted or fit_model(model, dataset.select_rows(rows), partition.seed)).predict_columns

    arguments = dataset.features, dataset.y, partition.folds, partition.seed, context
    predictor = _build_equation_predictor(equation, dataset) if equation else None
    return compute_importance(*arguments, surrogate=RankingModel(name, fit_rows), equation=predictor)


def _build_equation_predictor(equation: Equation, dataset: Dataset) -> ColumnPredictor | None:
    """Return `equation` as a function of the ranked inputs, or None if it uses a column that is not among them."""
    names = {*dataset.input_columns, *dataset.category_names}
    terms = select_required_terms([t for t in equation.terms if t.variable.name not in names], equation.expression)
    used = collect_names(equation.expression, *(term.expression for term in terms))
    if not names.union(term.variable.name for term in terms).issuperset(used):
        return None
    return lambda columns: evaluate(equation.expression, evaluate_terms(terms, columns))
