"""Enumerates the mutations that extend an expression, each with its first-order effect on the predictions."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.symbolic.canonical.fitting import Site
from eqgen.symbolic.canonical.terms import (
    CAPS,
    ONE,
    Compound,
    Factor,
    Term,
    compute_base_depth,
    is_bracket,
    is_free,
    is_one,
)
from eqgen.symbolic.mutations import operators
from eqgen.symbolic.mutations.scoring import CapSite, LinearizedMutation, LinearizedScorer, Mutation, ScoredMutation
from eqgen.symbolic.mutations.tracing import TracedFactor, TracedTerm


class MutationOperator(NamedTuple):
    """Inserts a basis function and `growth` more nodes. If `has_pivot`, a single factor needs no product node."""

    growth: int
    apply: Callable[[Term, operators.Product, float], Term]
    has_pivot: bool = False


class InsertionSite(NamedTuple):
    """Inserting a basis function φ, of at most `max_depth`, moves the predictions along `sensitivity` × φ.

    φ is added to the product of `sibling`, which is empty for a correction such as 1 + c φ.
    """

    site: Site
    sensitivity: FloatArray
    max_depth: int
    operators: tuple[MutationOperator, ...]
    sibling: tuple[Factor, ...] = ()


_CORRECTIONS = (
    MutationOperator(2, operators.multiply_by_sum, has_pivot=True),
    MutationOperator(3, operators.multiply_by_exp),
    MutationOperator(4, operators.divide_by_sum, has_pivot=True),
)


class MutationEnumerator:
    """Collects the sites and mutations of visited terms. `addend_sites` take c φ, and `power_sites` take φ^c.

    With `is_design`, like inputs also replace and cap one another.
    """

    def __init__(self, scorer: LinearizedScorer, like_inputs: list[list[int]], is_design: bool = False) -> None:
        self._is_design = is_design
        self.scorer, self.problem, self.like_inputs = scorer, scorer.program.problem, like_inputs
        self.addend_sites: list[InsertionSite] = []
        self.power_sites: list[InsertionSite] = []
        self.cap_sites: list[CapSite] = []
        self.mutations: list[Mutation] = []
        used = {base for site in scorer.program.sites for base, _ in site.term.factors if isinstance(base, int)}
        self._unused_categories = [indicators for indicators in self.problem.categories if indicators[0] not in used]

    def visit_term(self, term: TracedTerm, remaining_depth: int) -> None:
        site, can_wrap = term.site, term.site.term.compute_depth() < remaining_depth
        self._add_term_sites(term, remaining_depth, can_wrap)
        # A category's constants are readable only on the whole expression or on a term of an outer sum.
        for indicators in self._unused_categories if len(site.path) <= 2 and site.parent in ("", "sum") else ():
            loss = self.scorer.score_combination(term.elasticity * self.problem.padded_inputs[indicators])
            apply = partial(operators.multiply_by_levels, site.term, indicators)
            self.mutations.append(ScoredMutation(loss, len(indicators), site.path, apply))
        if can_wrap and site.parent != "bracket" and (len(site.term.factors) > 1 or site.term.get_lone_sum()):
            clamp = partial(operators.clamp_term, site.term, float(np.abs(term.value).mean()) or 1.0)
            if self.problem.is_log_linear and not site.path:
                self.cap_sites.append(CapSite(np.log(term.value), term.elasticity, 1.0, 3, site.path, clamp))
            else:
                self.cap_sites.append(CapSite(term.value, term.adjoint, None, 3, site.path, clamp))
        for factor in term.factors:
            if isinstance(factor.base, Compound) and factor.base.kind == "levels":
                continue
            if can_wrap := compute_base_depth(factor.base) < remaining_depth:
                self._add_factor_sites(factor, remaining_depth - 1)
            if can_wrap or _is_sum(factor.base):
                self._add_like_inputs(factor)
            if self._is_design and isinstance(factor.base, int):
                self._add_substitutions(factor, can_wrap)
            if factor.can_merge_exponent:
                self._add_exponent_merge(factor)
            if not is_free(factor.exponent):
                self._add_free_exponent(factor)

    def _add_term_sites(self, term: TracedTerm, depth: int, can_wrap: bool) -> None:
        site = term.site
        if site.parent in (*CAPS, "bracket") or (not site.path and not site.term.get_lone_sum()):
            if can_wrap:
                self._add_addend_site(site, term.adjoint, depth - 1, operators.add_term, site.term.factors)
        elif site.path and site.path[-1] == 0:  # Adding to a sum's first term is adding to the sum.
            sibling = ((term.parent.base, ONE),) if term.parent and site.parent == "sum" else ()
            self._add_addend_site(site, term.adjoint, depth, operators.add_term, sibling, 2 + (site.parent != "sum"))
        if site.parent == "bracket":
            return
        if depth:
            corrections = _CORRECTIONS if site.term.factors else (MutationOperator(4, operators.multiply_by_exp),)
            self.addend_sites.append(InsertionSite(site, term.elasticity, depth - 1, corrections))
        power = MutationOperator(0 if site.term.factors else 1, operators.multiply_by_power)
        self.power_sites.append(InsertionSite(site, term.elasticity, depth, (power,)))

    def _add_factor_sites(self, factor: TracedFactor, depth: int) -> None:
        site, index, exponent = factor.site, factor.factor_index, factor.exponent
        if not _is_sum(factor.base):
            apply = partial(operators.add_to_base, index, factor.typical)
            self._add_addend_site(site, factor.adjoint, depth, apply, ((factor.base, ONE),))
        if factor.log is not None and not is_one(exponent) and len(site.term.factors) > 1 and abs(exponent) < 10:
            apply = partial(operators.add_to_power, index, factor.typical**exponent)
            self._add_addend_site(
                site, factor.elasticity / factor.value**exponent, depth, apply, (site.term.factors[index],)
            )
        clamp = partial(operators.clamp_base, site.term, index, factor.typical)
        if factor.log is None:
            self.cap_sites.append(CapSite(factor.value, factor.adjoint, None, 2, site.path, clamp))
        else:
            self.cap_sites.append(CapSite(factor.log, factor.log_adjoint, factor.typical, 2, site.path, clamp))

    def _add_addend_site(
        self, site: Site, slope: FloatArray, depth: int, apply: Callable, sibling: operators.Product, growth: int = 3
    ) -> None:
        self.addend_sites.append(InsertionSite(site, slope, depth, (MutationOperator(growth, apply),), sibling))

    def _add_like_inputs(self, factor: TracedFactor) -> None:
        """Replace x^a by (x ± y)^a, where x is an input or a sum of inputs without coefficients."""
        first = factor.base
        if isinstance(first, Compound) and first.kind == "sum":
            is_unweighted = all(not is_free(scale) and len(factors) == 1 for scale, factors in first.terms)
            first = first.terms[0].factors[0][0] if is_unweighted else first
        if not isinstance(first, int) or not (others := self.like_inputs[first]):
            return
        inputs = self.problem.padded_inputs[others]
        for sign in (1, -1):
            if factor.log is None:
                usable, changes = others, sign * factor.adjoint * inputs
            else:
                ratios = 1 + inputs * (sign / factor.value)
                is_positive = (ratios.min(axis=1) > 0).tolist()
                usable, changes = list(compress(others, is_positive)), np.log(ratios[is_positive]) * factor.log_adjoint
            growth = (1 if _is_sum(factor.base) else 2) + (2 if sign < 0 else 0)
            for other, change in zip(usable, changes, strict=True):
                apply = partial(operators.add_input_to_base, factor.site.term, factor.factor_index, other, sign)
                self.mutations.append(LinearizedMutation(change, growth, factor.site.path, apply))

    def _add_substitutions(self, factor: TracedFactor, can_wrap: bool) -> None:
        """Replace the input x by a like input y and, if `can_wrap`, by min(x, c y) or max(x, c y)."""
        site, problem, index = factor.site, self.problem, factor.factor_index
        assert isinstance(factor.base, int)
        for other in self.like_inputs[factor.base]:
            scale = factor.typical / problem.typical_values[other]
            if factor.log is not None and problem.is_positive[other]:
                log_ratio = factor.log - problem.padded_centered_logs[other]
                change = -factor.log_adjoint * log_ratio
                if can_wrap and len(site.path) <= 2:
                    clamp = partial(operators.clamp_ratio, site.term, index, factor.typical, other)
                    self.cap_sites.append(CapSite(log_ratio, factor.log_adjoint, scale, 4, site.path, clamp))
            elif is_one(factor.exponent):
                change = factor.adjoint * (scale * problem.padded_inputs[other] - factor.value)
            else:
                continue
            apply = partial(operators.substitute_input, site.term, index, other, scale)
            self.mutations.append(LinearizedMutation(change, 0, site.path, apply))

    def _add_exponent_merge(self, factor: TracedFactor) -> None:
        """Replace x^a by (x y)^a, for the best y that the term lacks."""
        site, problem = factor.site, self.problem
        present = [base for base, _ in site.term.factors]
        present += [inner for base in present if is_bracket(base) for inner, _ in base.terms[0].factors]
        if others := [index for index in problem.numeric_inputs if problem.is_positive[index] and index not in present]:
            losses = self.scorer.score_changes(factor.log_adjoint * problem.padded_centered_logs[others])
            other, growth = others[losses.argmin()], 1 + isinstance(factor.base, int)
            apply = factor.bind_merge(other, problem.typical_values[other])
            self.mutations.append(ScoredMutation(float(losses.min()), growth, site.path, apply))

    def _add_free_exponent(self, factor: TracedFactor) -> None:
        exponent, log, path = factor.exponent, factor.log, factor.site.path
        if log is None and exponent > 0 and factor.value.min() == 0:  # Zero stays zero under any positive power.
            log = np.log(np.where(factor.value > 0, factor.value, factor.typical) / factor.typical)
        if log is not None:
            change, apply = factor.elasticity * log, factor.bind_exponent(float(exponent))
            self.mutations.append(LinearizedMutation(change, 2 * is_one(exponent), path, apply, is_scalable=True))


def _is_sum(base: int | Compound) -> bool:
    return isinstance(base, Compound) and base.kind == "sum"
