"""Ranks the mutations of an expression by their predicted loss, relative to the best loss at their size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.constraints.design import DesignPrior, Dimension
from eqgen.symbolic.mutations.basis_library import BasisLibrary
from eqgen.symbolic.mutations.enumeration import InsertionSite, MutationEnumerator
from eqgen.symbolic.mutations.pruning import iter_integer_exponents, iter_prunings
from eqgen.symbolic.mutations.scoring import LinearizedScorer, ScoredMutation
from eqgen.symbolic.mutations.size_effect import iter_size_effects
from eqgen.symbolic.mutations.tracing import Linearization

_PRUNING_DAMPING = 0.03
"""Without damping, the linearization predicts that the other constants can compensate for almost any removal."""


@dataclass(frozen=True)
class MutationRanker:
    """`like_inputs` lists, for each input, the others in the same unit. No mutation nests beyond `max_depth`.

    A `prior` limits the nesting further, and admits only addends whose units suit their site.
    """

    problem: LeastSquaresProblem
    addends: BasisLibrary
    powers: BasisLibrary
    like_inputs: list[list[int]]
    max_depth: int
    prior: DesignPrior | None = None
    _penalty_cache: dict[tuple[Dimension, bool], FloatArray] = field(default_factory=dict)

    def rank_mutations(
        self, expression: Term, thresholds: dict[int, float], entries_per_site: int
    ) -> list[ScoredMutation]:
        """Return the mutations with a loss below `thresholds[growth]`."""
        linearization = Linearization(expression, self.problem)
        terms = list(linearization.trace_terms())
        scorer = LinearizedScorer(linearization, _PRUNING_DAMPING)
        mutations = scorer.score_mutations(list(iter_prunings(scorer, terms)))
        if self.prior:
            mutations += iter_integer_exponents(scorer, terms, self.like_inputs)
        if max(thresholds) >= 0:
            scorer = LinearizedScorer(linearization)
            enumerator = MutationEnumerator(scorer, self.like_inputs, bool(self.prior))
            max_depth = self.prior.get_max_depth(expression) if self.prior else self.max_depth
            for term in terms:
                enumerator.visit_term(term, max_depth - term.depth)
            if self.prior:
                enumerator.mutations += iter_size_effects(terms[0], self.prior)
            by_growth = np.array([*(loss for growth, loss in thresholds.items() if growth >= 0), 0.0])
            mutations += scorer.score_mutations(enumerator.mutations)
            mutations += scorer.score_caps(enumerator.cap_sites)
            mutations += _iter_best_insertions(
                scorer,
                enumerator.addend_sites,
                self.addends,
                by_growth,
                entries_per_site,
                self._list_unit_penalties if self.prior else None,
            )
            mutations += _iter_best_insertions(scorer, enumerator.power_sites, self.powers, by_growth, entries_per_site)
        improving = [mutation for mutation in mutations if mutation.loss < thresholds.get(mutation.growth, -np.inf)]
        return sorted(improving, key=lambda mutation: mutation.loss / thresholds[mutation.growth])

    @cached_property
    def _addend_dimensions(self) -> list[Dimension]:
        assert self.prior
        return [self.prior.infer_dimension(factors) for factors in self.addends.factors]

    def _list_unit_penalties(self, site: InsertionSite) -> FloatArray:
        """Return the factor on the loss of each addend at `site`: 1, that of a reference value, or infinity."""
        assert self.prior
        sibling = self.prior.infer_dimension(site.sibling)
        is_root = not site.site.path and site.sibling == site.site.term.factors
        if (key := (sibling, is_root)) not in self._penalty_cache:
            self._penalty_cache[key] = np.array(
                [self.prior.compute_addend_factor(sibling, item, is_root) for item in self._addend_dimensions]
            )
        return self._penalty_cache[key]


def _iter_best_insertions(
    scorer: LinearizedScorer,
    sites: list[InsertionSite],
    library: BasisLibrary,
    thresholds: FloatArray,
    entries_per_site: int,
    list_penalties: Callable[[InsertionSite], FloatArray] | None = None,
) -> Iterator[ScoredMutation]:
    """`thresholds` is indexed by growth, and ends with a sentinel of zero."""
    shortest = [site.operators[0] for site in sites]
    library = library.filter_by_size(len(thresholds) - 2 - min((op.growth for op in shortest), default=0))
    if not (sites and library.factors):
        return
    losses, steps = scorer.score_insertions(np.array([site.sensitivity for site in sites]), library)
    growths = [library.compute_growths(op.growth, op.has_pivot) for op in shortest]
    scores = losses / thresholds.take(growths, mode="clip")
    scores[(steps == 0) | (library.depths > np.array([[site.max_depth] for site in sites]))] = np.inf
    if list_penalties:
        scores *= [list_penalties(site)[: len(library.factors)] for site in sites]
    rows = np.arange(len(sites))
    for _ in range(entries_per_site):
        best = scores.argmin(axis=1)
        columns = (table[rows, best].tolist() for table in (scores, losses, steps))
        for (site, _, _, operators, _), entry, score, loss, step in zip(sites, best.tolist(), *columns, strict=True):
            for op in operators if score < 1 else ():
                growth = int(library.compute_growths(op.growth, op.has_pivot)[entry])
                apply = partial(op.apply, site.term, library.factors[entry], step)
                yield ScoredMutation(loss, growth, site.path, apply)
        scores[rows, best] = np.inf
