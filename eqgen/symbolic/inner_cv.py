"""Inner cross-validation: short searches, scored on held-out groups, choose the label source and the size limit."""

import math
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from eqgen.core.arrays import FloatArray
from eqgen.data import Dataset
from eqgen.model_selection import Fold, build_group_folds, label_independent_groups
from eqgen.parallel.context import RunContext
from eqgen.symbolic.augmentation import LabelSource
from eqgen.symbolic.canonical.size import compute_size
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.constraints.complexity import EXPLORATORY_SURPLUS_PRICE
from eqgen.symbolic.search.space import SearchSpace, SearchSpec
from eqgen.symbolic.search_run import Budget, SearchRun, use_deterministic_numerics
from eqgen.symbolic.selection import compute_bic, compute_squared_errors
from eqgen.symbolic.steering.search_config import SearchConfig

_FOLD_COUNT = 3
_MAX_ROWS = 2400
_MAX_EXPLORED_ROWS = 256
"""Small subsamples make the folds fast and diverse, so the final search starts from varied expressions."""
_SOURCE_MARGIN, _SIZE_MARGIN = 2.0, 3.0
"""Standard errors, over groups, by which a held-out error must be lower. A size is compared with the best of many."""
_UNDERFIT_LOSS_RATIO = 3.0
"""Synthetic rows that multiply the training loss by this have smoothed an exact law, and must win on held-out rows."""


@dataclass(frozen=True)
class ModelSelectionResult:
    """`initial_expressions` are all the folds' fronts, and `best_expressions` the longest of each front.

    `blend_weight` weighs the latter against the ensemble, in inverse proportion to their held-out errors. With equal
    weights, folds that missed an input would pull its exponent towards zero. Fewer than a third of the fronts
    use any of `unstable_inputs`.
    """

    source: LabelSource
    max_size: int
    initial_expressions: tuple[Term, ...] = ()
    best_expressions: tuple[Term, ...] = ()
    blend_weight: float = 0.0
    unstable_inputs: frozenset[int] = frozenset()


class _FoldResult(NamedTuple):
    errors: FloatArray
    """Squared held-out errors, with shape (row, size limit from 1 up)."""
    training_loss: float
    front: list[Term]
    ensemble_error: float
    """The ensemble's sum of squares on the same rows, or 0 if it was not trained."""


def run_inner_cv(
    dataset: Dataset,
    config: SearchConfig,
    spec: SearchSpec,
    expansion_count: int,
    timeout: float | None,
    context: RunContext,
) -> ModelSelectionResult:
    """Search each fold with each label source, for `expansion_count` expansions each or `timeout` seconds in all."""
    dataset = dataset.subsample_rows(_MAX_ROWS, np.random.default_rng(config.settings.seed))
    sources: list[LabelSource] = ["sweeps", "tests"] if config.teacher is None else ["teacher"]
    for group_codes in (dataset.group_codes, None):  # With too few groups, only replicates are kept together.
        groups = label_independent_groups(dataset.input_matrix, group_codes)
        if len(np.unique(groups)) >= _FOLD_COUNT:
            break
    else:
        return ModelSelectionResult(sources[-1], spec.max_size)
    folds = build_group_folds(dataset.input_matrix, groups, _FOLD_COUNT, config.settings.seed)
    spec = replace(spec, surplus_price=EXPLORATORY_SURPLUS_PRICE)
    runs = [(source, fold) for source in sources for fold in folds]
    fold_timeout = timeout and timeout / math.ceil(len(runs) / effective_n_jobs(context.n_jobs))
    tasks = [partial(_search_fold, dataset, config, spec, *run, expansion_count, fold_timeout) for run in runs]
    results: list[_FoldResult] = []
    for result in context.run_tasks(tasks):
        if context.progress and not results:  # Long before the search proper, so that there is something to show.
            context.report_progress("search", 0.0, map(SearchSpace(dataset, spec).build_equation, result.front))
        results.append(result)

    errors = np.zeros((len(sources), groups.max() + 1, spec.max_size))  # By source, group and size limit.
    for (source, (_, held_out)), result in zip(runs, results, strict=True):
        np.add.at(errors[sources.index(source)], groups[held_out], result.errors)
    errors = errors[:, np.unique(groups)]
    # With few groups these comparisons are mostly noise. Augmentation and longer equations do better on most real
    # databases, so both are kept unless the held-out errors are significantly lower without them.
    training_losses = np.array([result.training_loss for result in results]).reshape(len(sources), -1).mean(axis=1)
    source_index = -1 if _should_skip_augmentation(errors, training_losses) else 0
    source, max_size = sources[source_index], _select_max_size(errors[source_index].T)
    initial_expressions = tuple(expression for result in results for expression in result.front)
    best_expressions = tuple(result.front[-1] for result in results if result.front)
    counts = Counter(base for expression in best_expressions for base in set(expression.list_bases()))
    inputs = range(len(spec.template.arguments))
    unstable = frozenset(index for index in inputs if 3 * counts[index] < len(best_expressions))
    if source != "sweeps":
        return ModelSelectionResult(source, max_size, initial_expressions, unstable_inputs=unstable)
    ensemble_error = sum(result.ensemble_error for result in results)
    weight = ensemble_error / (ensemble_error + errors[:, :, -1].sum() / len(sources) + 1e-300)
    return ModelSelectionResult(source, max_size, initial_expressions, best_expressions, weight, unstable)


@use_deterministic_numerics()
def _search_fold(
    dataset: Dataset,
    config: SearchConfig,
    spec: SearchSpec,
    source: LabelSource,
    fold: Fold,
    expansion_count: int,
    timeout: float | None,
) -> _FoldResult:
    budget = Budget(expansion_count, _MAX_EXPLORED_ROWS, timeout and time.perf_counter() + timeout)
    training, held_out = map(dataset.select_rows, fold)

    def compute_errors(rows: Dataset, predicted: FloatArray | float) -> FloatArray:
        errors = compute_squared_errors(rows.measured, predicted, config.sign, dataset.measured)
        return errors if rows.weights is None else errors * rows.weights

    errors = np.tile(compute_errors(held_out, np.nan)[:, None], spec.max_size)
    best_score, training_loss, ensemble_error = np.inf, np.inf, 0.0
    run = SearchRun(training, config, spec, source)
    if source == "sweeps":
        ensemble_error = compute_errors(held_out, run.data.teacher.predict(held_out.feature_matrix)).sum()
    front = [fit.expression for fit in run.explore(budget, (), RunContext()).list_pareto_front()]
    for expression in front:
        equation, size = run.space.build_equation(expression), compute_size(expression)
        # A design search has priced its front already, so a longer equation is a better one.
        if (score := -size if run.space.prior else compute_bic(equation, size, run.data, config.sign)) < best_score:
            best_score = score
            errors[:, size - 1 :] = compute_errors(held_out, equation.evaluate(held_out.columns))[:, None]
            training_loss = compute_errors(training, equation.evaluate(training.columns)).mean()
    return _FoldResult(errors, training_loss, front, ensemble_error)


def _should_skip_augmentation(errors: FloatArray, training_losses: FloatArray) -> bool:
    """Compare the first and the last source on the upper half of the size limits."""
    means = errors[:, :, errors.shape[2] // 2 :].mean(axis=2)
    if training_losses[0] > _UNDERFIT_LOSS_RATIO * training_losses[-1]:
        return not _is_significantly_lower(means[0], means[-1], _SOURCE_MARGIN)
    return _is_significantly_lower(means[-1], means[0], _SOURCE_MARGIN)


def _select_max_size(errors_by_size: FloatArray) -> int:
    """Return the largest size limit that is not significantly worse than the best."""
    best = errors_by_size[np.argmin(errors_by_size.sum(axis=1))]
    limits = enumerate(errors_by_size, start=1)
    return max(limit for limit, errors in limits if not _is_significantly_lower(best, errors, _SIZE_MARGIN))


def _is_significantly_lower(errors: FloatArray, others: FloatArray, margin: float) -> bool:
    """Test sums of squares, paired by group. The gains are relative, so that one outlying group cannot hide them."""
    gains = (others - errors) / (others + errors + 1e-300)
    return bool(errors.sum() < others.sum() and gains.sum() > margin * np.sqrt(len(gains)) * gains.std(ddof=1))
