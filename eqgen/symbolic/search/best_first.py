"""The search loop: select a parent, score its mutations to first order, and fit only the best of them."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.symbolic.canonical.fitting import FittedTerm, fit_constants
from eqgen.symbolic.canonical.simplify import clear_denominators, simplify
from eqgen.symbolic.canonical.size import compute_size
from eqgen.symbolic.canonical.terms import Term, compute_structure_key
from eqgen.symbolic.constraints.structure import compute_penalized_loss
from eqgen.symbolic.mutations.operators import free_constants
from eqgen.symbolic.mutations.ranking import MutationRanker
from eqgen.symbolic.search.archive import Archive, compute_pareto_front

_SIZE_SLACK = 5
"""The nodes by which an expression may exceed `max_size` before it is pruned."""
_FITS_PER_EXPANSION = 15
_ENTRIES_PER_SITE = 2
_ACCEPTANCE_PER_VISIT = 0.05
"""The fraction by which a predicted loss may exceed the best at its size, for each earlier expansion of the parent."""
_NONLINEAR_LOSS_RATIO = 0.6
"""Below this multiple of the best loss, a mutation may do far better than predicted, so it is always fitted."""
_FREE_CONSTANTS_LOSS_RATIO = 1.1
"""Below this multiple of the best loss at its size, a new expression is refitted with its exponents free."""
_ABORT_LOSS_RATIO = 1.03
"""Above this multiple of the best loss at its size, a slowly converging fit is aborted."""


class BestFirstSearch:
    def __init__(
        self, ranker: MutationRanker, seeds: Iterable[FittedTerm], max_size: int, penalty: Callable[[FittedTerm], float]
    ) -> None:
        self.ranker, self.problem, self.max_size, self.seeds = ranker, ranker.problem, max_size, list(seeds)
        self.archive = Archive(max_size + _SIZE_SLACK, penalty)
        self.expansion_count = 0
        self._visited = {compute_structure_key(fit.expression) for fit in self.seeds}
        for fit in self.seeds:
            self._add_fit(fit, compute_size(fit.expression))

    @property
    def is_exact(self) -> bool:
        threshold = 2 * self.problem.exact_loss
        best = self.find_best(self.max_size) if self.archive.best_loss_by_size[self.max_size] < threshold else None
        return best is not None and best.loss < threshold

    def find_best(self, max_size: int) -> FittedTerm | None:
        entry = self.archive.find_best(min(max_size, self.max_size))
        return entry.fit if entry else None

    def list_pareto_front(self) -> list[FittedTerm]:
        """Return the feasible fits that beat all shorter ones, shortest first."""
        return list({id(fit): fit for size in range(self.max_size + 1) if (fit := self.find_best(size))}.values())

    def peek_pareto_front(self) -> list[FittedTerm]:
        """Return the Pareto front of the entries that are already checked, without modifying the archive."""
        return compute_pareto_front(((e.size, e.loss, e.fit) for e in self.archive.list_checked(self.max_size)), 0.0)

    def add_expression(self, expression: Term) -> None:
        self._fit_if_new(expression, compute_size(expression))

    def expand(self) -> None:
        self.expansion_count += 1
        best_losses = self.archive.best_loss_by_size  # `select_parent` updates it in place.
        if parent := self.archive.select_parent():
            acceptance_ratio = 1 + _ACCEPTANCE_PER_VISIT * (parent.expansion_count - 1)
            self._fit_mutations(parent.fit.expression, best_losses, acceptance_ratio, parent.expansion_count)
        elif self.seeds:  # Nothing is feasible yet, so expand the seeds round-robin, whatever the loss.
            rounds, index = divmod(self.expansion_count, len(self.seeds))
            self._fit_mutations(self.seeds[-index].expression, np.minimum(best_losses, 1.0), 1e100, rounds + 1)

    def _fit_mutations(self, parent: Term, best_losses: FloatArray, acceptance_ratio: float, visit_count: int) -> None:
        max_visited, parent_size = len(self._visited) + _FITS_PER_EXPANSION, compute_size(parent)
        thresholds = self._compute_thresholds(parent_size, acceptance_ratio * best_losses)
        if (factor := self._compute_prior_factor(parent)) == math.inf:
            return
        prior = self.ranker.prior
        changes = prior.complexity.estimate_price_change(parent, list(thresholds)) if prior else [0.0] * len(thresholds)
        raw_thresholds = {  # Mutations are ranked on their loss without its price.
            growth: loss / factor * math.exp(-change)
            for (growth, loss), change in zip(thresholds.items(), changes, strict=True)
        }
        try:
            mutations = self.ranker.rank_mutations(parent, raw_thresholds, _ENTRIES_PER_SITE * visit_count)
        except np.linalg.LinAlgError, OverflowError:  # The parent's derivatives overflow.
            return
        keep_ratios = prior is not None
        achieved: list[tuple[int, float]] = []  # The growth and the loss of each good fit so far.
        for predicted_loss, growth, path, apply in mutations:
            if len(self._visited) >= max_visited:
                break
            is_dominated = any(nodes <= growth and acceptance_ratio * loss < predicted_loss for nodes, loss in achieved)
            may_save_constant = prior and not growth
            is_nonlinear = predicted_loss <= _NONLINEAR_LOSS_RATIO * raw_thresholds[growth]
            if is_dominated and not (is_nonlinear or may_save_constant):
                continue
            try:
                child = simplify(parent.replace_term(path, apply()), keep_ratios=keep_ratios)
                child = clear_denominators(child) if prior else child
            except ArithmeticError, ValueError:
                continue
            if predicted_loss * (factor := self._compute_prior_factor(child)) >= thresholds[growth]:
                continue
            size = compute_size(child)
            if size <= self.archive.max_size and child.compute_depth() <= self.ranker.max_depth:
                fit = self._fit_if_new(child, size, factor)
                if fit and fit.loss * factor < _FREE_CONSTANTS_LOSS_RATIO * self.archive.best_loss_by_size[size]:
                    freed = free_constants(fit.expression, self.problem.is_positive, keep_ratios)
                    fit = self._fit_if_new(freed, size) or fit
                    achieved.append((size - parent_size, fit.loss))

    def _compute_thresholds(self, parent_size: int, losses: FloatArray) -> dict[int, float]:
        """Return `losses` by growth. An oversized parent may only shrink, and nothing longer beats an exact fit."""
        limit = self.archive.max_size if parent_size <= self.max_size else min(parent_size - 1, self.archive.max_size)
        is_exact = self.archive.best_loss_by_size < 2 * self.problem.exact_loss
        limit = int(is_exact.argmax()) if is_exact[limit] else limit
        return dict(enumerate(losses[: limit + 1].tolist(), start=-parent_size))

    def _fit_if_new(self, expression: Term, size: int, factor: float | None = None) -> FittedTerm | None:
        """`factor` is that of `_compute_prior_factor`, if it is known."""
        if (key := compute_structure_key(expression)) in self._visited:
            return None
        if (factor := factor or self._compute_prior_factor(expression)) == math.inf:
            return None
        self._visited.add(key)
        abort_loss = _ABORT_LOSS_RATIO * self.archive.best_loss_by_size[min(size, self.max_size)] / factor
        if fit := fit_constants(expression, self.problem, abort_loss=abort_loss):
            self._add_fit(fit, size)
        return fit

    def _add_fit(self, fit: FittedTerm, size: int) -> None:
        """The price is recomputed, because fitting can change the signs that decide whether a sum is admitted."""
        if (factor := self._compute_prior_factor(fit.expression)) < math.inf:
            self.archive.add(fit, factor * compute_penalized_loss(fit), size)

    def _compute_prior_factor(self, expression: Term) -> float:
        return self.ranker.prior.compute_factor(expression) if self.ranker.prior else 1.0
