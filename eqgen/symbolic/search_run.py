"""One search on one dataset within a budget: augment, explore, then round and verify the Pareto front."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.cancellation import raise_if_cancelled
from eqgen.data import Dataset
from eqgen.expressions import Symbol, evaluate
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.parallel.blas import limit_blas_threads
from eqgen.parallel.context import RunContext
from eqgen.symbolic.augmentation import (
    MAX_FITTED_ROWS,
    AugmentedDataset,
    LabelSource,
    augment_dataset,
    blend_pseudo_labels,
)
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.mutations.operators import free_constants
from eqgen.symbolic.search.archive import compute_pareto_front
from eqgen.symbolic.search.best_first import BestFirstSearch
from eqgen.symbolic.search.space import ParetoPoint, SearchSpace, SearchSpec
from eqgen.symbolic.steering.anchors import HARD_ANCHOR_WEIGHT, append_anchor_rows
from eqgen.symbolic.steering.search_config import SearchConfig

_EXPANSIONS_AFTER_EXACT_FIT = 15
"""These can only shorten the equation."""
_MAX_ROUNDING_TIME_FRACTION = 0.12
_SOFT_ANCHOR_WEIGHT = 0.2
"""An anchor row's weight during exploration, per real row. A much larger one would dominate the mutation scores."""
_MIN_LOSS_IMPROVEMENT = 0.01
"""The fraction by which a longer equation must reduce the loss to join the front."""
_PROGRESS_INTERVAL_SECONDS = 1.0


@contextmanager
def use_deterministic_numerics() -> Iterator[None]:
    """Use one BLAS thread, so that sums are the same on any machine, and ignore floating-point warnings."""
    with limit_blas_threads(), np.errstate(all="ignore"):
        yield


@dataclass(frozen=True)
class Budget:
    """A `deadline` (by `time.perf_counter`) overrides `expansion_count`. Exploration uses `max_rows` real rows."""

    expansion_count: int
    max_rows: int
    deadline: float | None = None

    def reserve_rounding_time(self, row_count: int) -> Budget:
        """Return the budget for exploration, if the front is then rounded on `row_count` rows."""
        if self.deadline is None:
            return self
        seconds = min(_MAX_ROUNDING_TIME_FRACTION * (self.deadline - time.perf_counter()), 0.12 + 2e-5 * row_count)
        return replace(self, deadline=self.deadline - seconds)

    def iter_expansions(self) -> Iterator[float]:
        """Yield the fraction spent before each expansion. Half of a mean expansion must fit before the deadline."""
        if self.deadline is None:
            yield from (index / self.expansion_count for index in range(self.expansion_count))
            return
        start, count = time.perf_counter(), 0
        while (now := time.perf_counter()) + (now - start) / max(2 * count, 1) < self.deadline:
            yield (now - start) / (self.deadline - start)
            count += 1


class SearchRun:
    def __init__(
        self,
        dataset: Dataset,
        config: SearchConfig,
        spec: SearchSpec,
        source: LabelSource,
        max_rows: int = MAX_FITTED_ROWS,
    ) -> None:
        self.config = config
        self.rng = np.random.default_rng(config.settings.seed)
        self.space = SearchSpace(dataset, spec)
        self.data = augment_dataset(dataset, source, config.teacher, self.rng, max_rows)
        if self.data.synthetic and not all(isinstance(part, Symbol) for part in spec.template.parts):
            self.data = replace(self.data, synthetic=self._drop_undefined_rows(self.data.synthetic))
        self.problem = self._build_problem(self.data)

    def relabel_synthetic_rows(self, expressions: Iterable[Term], weight: float) -> None:
        """Blend in `expressions`, refitted to the real rows alone so that they are independent of the ensemble."""
        if self.data.synthetic is None:
            return
        real_problem = self._build_problem(AugmentedDataset(self.data.real))
        if equations := list(filter(None, (self.space.refit(item, real_problem) for item in expressions))):
            synthetic = blend_pseudo_labels(self.data.synthetic, equations, weight, self.config.sign)
            self.data = replace(self.data, synthetic=synthetic)
            self.problem = self._build_problem(self.data)

    def explore(self, budget: Budget, initial_expressions: Iterable[Term], context: RunContext) -> BestFirstSearch:
        """Spend `budget` on the best-first search, or on the external engine, and return the search's state."""
        steering, settings = self.config.steering, self.config.settings
        subsample, problem = self.data.subsample_rows(budget.max_rows, self.rng), self.problem
        if subsample is not self.data or self.config.uses_anchor_rows:
            problem = self._build_problem(subsample, _SOFT_ANCHOR_WEIGHT * len(subsample.real))
        search = self.space.create_search(problem, self.rng)
        # Without synthetic rows the target may follow an exact law, which a short expression can be one mutation from.
        search.archive.exploits = bool(self.space.prior and self.data.synthetic)
        if steering.engine != "native":
            from eqgen.symbolic.backends.runner import run_backend

            timeout = budget.deadline and max(budget.deadline - time.perf_counter(), 0.1)
            arguments = (search.max_size, timeout, settings.effort, settings.seed, steering.engine_options)
            initial_expressions = run_backend(steering.engine, problem.linearize_outer_expression(), *arguments)
            budget = Budget(0, budget.max_rows)
        for expression in initial_expressions:
            raise_if_cancelled()
            search.add_expression(expression)
        exact_count, last_report_time = 0, time.perf_counter()
        for fraction in budget.iter_expansions():
            raise_if_cancelled()
            search.expand()
            if (exact_count := exact_count + search.is_exact) >= _EXPANSIONS_AFTER_EXACT_FIT:
                break
            if context.progress and time.perf_counter() - last_report_time >= _PROGRESS_INTERVAL_SECONDS:
                fits = search.peek_pareto_front()
                context.report_progress("search", fraction, [self.space.build_equation(fit.expression) for fit in fits])
                last_report_time = time.perf_counter()
        return search

    def list_exact_expressions(self, search: BestFirstSearch) -> list[Term]:
        """Return the expressions of the front that fit exactly when they are refitted to the real rows alone."""
        problem = self._build_problem(AugmentedDataset(self.data.real))
        fits = (fit_constants(free_constants(fit.expression), problem) for fit in search.list_pareto_front())
        return [fit.expression for fit in fits if fit and fit.loss < 2 * problem.exact_loss]

    def finalize_front(self, search: BestFirstSearch, deadline: float | None) -> list[ParetoPoint]:
        """Return the rounded and verified equations that beat all shorter ones."""
        points: dict[Term, ParetoPoint | None] = {}
        sizes = range(search.max_size, 1, -1)
        # Coarse to fine, so that a front that the deadline truncates still spans the sizes.
        for size in [1, search.max_size, *sizes[::12], *sizes[::6], *sizes[::2], *sizes]:
            raise_if_cancelled()
            if deadline is not None and time.perf_counter() >= deadline and sum(map(bool, points.values())) > 1:
                break
            if (entry := search.archive.find_best(size)) and (fit := entry.fit).expression not in points:
                point = self.space.finalize(fit.expression, self.problem)
                if point is None:  # The next best is tried when this size recurs.
                    search.archive.discard(fit)
                elif self.space.prior:
                    point = point._replace(penalty=entry.loss / fit.loss)
                points[fit.expression] = point
        verified = [point for point in points.values() if point]
        if self.space.prior:  # The penalty already demands a gain from a longer equation.
            return compute_pareto_front((p.size, p.mean_loss * (p.penalty or 1), p) for p in verified)
        return compute_pareto_front(((point.size, point.loss, point) for point in verified), _MIN_LOSS_IMPROVEMENT)

    def _build_problem(self, data: AugmentedDataset, anchor_weight: float = HARD_ANCHOR_WEIGHT) -> LeastSquaresProblem:
        rows, weights = data.stack_rows()
        if self.config.uses_anchor_rows:
            rows, weights = append_anchor_rows(rows, weights, self.config.anchors, anchor_weight, self.config.sign)
        return self.space.spec.template.build_problem(rows, weights, self.config.sign)

    def _drop_undefined_rows(self, synthetic: Dataset) -> Dataset | None:
        """Drop rows at which a part of the template is undefined, or has a sign that it has in no real row."""
        is_valid = np.ones(len(synthetic), dtype=bool)
        for part in self.space.spec.template.parts:
            values = evaluate(part, synthetic.columns)
            is_valid &= np.isfinite(values) & ((values > 0) | (evaluate(part, self.space.dataset.columns).min() <= 0))
        return synthetic.select_rows(np.flatnonzero(is_valid)) if is_valid.any() else None
