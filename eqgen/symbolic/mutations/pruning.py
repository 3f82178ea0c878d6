"""Enumerates the mutations that shorten an expression."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.bytecode import FIXED
from eqgen.symbolic.canonical.rewriting import tie_inputs
from eqgen.symbolic.canonical.size import compute_factor_size, compute_pivot_saving, compute_size
from eqgen.symbolic.canonical.terms import CAPS, ONE, Fixed, Term, is_free, is_integer
from eqgen.symbolic.mutations.scoring import LinearizedMutation, LinearizedScorer, Mutation, ScoredMutation
from eqgen.symbolic.mutations.tracing import TracedFactor, TracedTerm


def iter_prunings(scorer: LinearizedScorer, terms: list[TracedTerm]) -> Iterator[Mutation]:
    values = {term.site.path: term.value for term in terms}
    for term in terms:
        site = term.site
        if site.parent not in ("", "bracket") and not _is_only_varying_term(term):
            change = _compute_removal_change(term, values.get((*site.path[:-1], 1 - site.path[-1])))
            growth = -compute_size(site.term) - 1
            yield LinearizedMutation(change, growth, site.path, lambda: None, site.constant_indices)
        yield from _iter_unit_coefficient(scorer, term)
        for factor in term.factors:
            yield from _iter_factor_prunings(scorer, factor)
            yield from _iter_exponent_merges(scorer, factor)


def _is_only_varying_term(term: TracedTerm) -> bool:
    """Removing such a term is the same as removing its parent factor."""
    if term.parent is None or isinstance(term.parent.base, int):
        return False
    return bool(term.site.term.factors) and sum(bool(inner.factors) for inner in term.parent.base.terms) == 1


def _compute_removal_change(term: TracedTerm, sibling: FloatArray | None) -> FloatArray:
    """Return the change of the predictions without `term`. `sibling` is the value of a cap's other operand."""
    parent, kind = term.parent, term.site.parent
    if parent is None or kind not in ("sum", *CAPS):
        return -term.elasticity
    remainder = sibling if kind in CAPS and sibling is not None else parent.value - term.value
    ratio = remainder / parent.value
    return parent.log_adjoint * np.log(ratio) if ratio.min() > 0 else parent.adjoint * (remainder - parent.value)


def _iter_unit_coefficient(scorer: LinearizedScorer, term: TracedTerm) -> Iterator[ScoredMutation]:
    """Set the coefficient of a monomial inside a function to ±1."""
    site, (coefficient, factors) = term.site, term.site.term
    is_eligible = site.parent not in ("", "bracket", "sum", *CAPS) and all(is_integer(power) for _, power in factors)
    if factors and is_eligible and scorer.program.jacobian_rows[site.coefficient_index] != FIXED:
        step = (1 - 1 / abs(coefficient or 1)) * (1.0 if site.is_log_scale else coefficient)
        replacement = Term(Fixed(1 if coefficient > 0 else -1), factors)
        loss = scorer.score_shift(site.coefficient_index, step)
        yield ScoredMutation(loss, -compute_pivot_saving(site.term), site.path, lambda: replacement)


def _iter_factor_prunings(scorer: LinearizedScorer, factor: TracedFactor) -> Iterator[Mutation]:
    """Set a free exponent to 1, or remove the factor."""
    site, exponent = factor.site, factor.exponent
    growth, remove = -compute_factor_size((factor.base, exponent)), factor.bind_exponent(Fixed(0))
    start, stop = (*site.exponent_indices, site.constant_indices.stop)[factor.factor_index : factor.factor_index + 2]
    if is_free(exponent):
        yield ScoredMutation(scorer.score_shift(start, exponent - 1), -2, site.path, factor.bind_exponent(ONE))
    if is_free(exponent) and isinstance(factor.base, int):
        yield ScoredMutation(scorer.score_shift(start, exponent), growth, site.path, remove)
    else:
        log = factor.log
        change = factor.adjoint * (factor.typical - factor.value) if log is None else -factor.log_adjoint * log
        yield LinearizedMutation(change, growth, site.path, remove, range(start, stop))


def _iter_exponent_merges(scorer: LinearizedScorer, factor: TracedFactor) -> Iterator[ScoredMutation]:
    """Replace x^a y^b by (x y)^a, which is shorter and is how design codes write it."""
    site, problem, is_input = factor.site, scorer.program.problem, isinstance(factor.base, int)
    for index, (other, exponent) in enumerate(site.term.factors if factor.can_merge_exponent else ()):
        is_new_pair = index > factor.factor_index or not is_input
        if is_new_pair and isinstance(other, int) and is_free(exponent) and problem.is_positive[other]:
            loss = scorer.score_equality(site.exponent_indices[factor.factor_index], site.exponent_indices[index])
            yield ScoredMutation(loss, is_input - 2, site.path, factor.bind_merge(other, problem.typical_values[other]))


def iter_integer_exponents(
    scorer: LinearizedScorer, terms: list[TracedTerm], like_inputs: list[list[int]]
) -> Iterator[ScoredMutation]:
    """Remove a constant but no node: fix an exponent at an integer, or tie x^a y^b into (x/y)^a y^n."""
    for site, factors in ((term.site, term.factors) for term in terms):
        free = [factor for factor in factors if is_free(factor.exponent)]
        for factor in free:
            index, integer = site.exponent_indices[factor.factor_index], round(factor.exponent)
            if integer not in (0, 1):
                loss = scorer.score_shift(index, factor.exponent - integer)
                yield ScoredMutation(loss, 0, site.path, factor.bind_exponent(Fixed(integer)))
        for first, second in combinations(free, 2) if is_free(site.term.coefficient) else ():
            if isinstance(first.base, int) and second.base in like_inputs[first.base]:
                i, j = (site.exponent_indices[factor.factor_index] for factor in (first, second))
                loss = scorer.score_sum(i, j, round(first.exponent + second.exponent))
                apply = partial(tie_inputs, site.term, (first.base, second.base), scorer.program.problem.typical_values)
                yield ScoredMutation(loss, 0, site.path, apply)
