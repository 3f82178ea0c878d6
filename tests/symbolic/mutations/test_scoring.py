"""Linearized scores against real refits, on synthetic rows."""

import gc
import weakref

import numpy as np
import pytest

from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.simplify import simplify
from eqgen.symbolic.canonical.size import compute_size
from eqgen.symbolic.canonical.terms import ONE, Compound, Term
from eqgen.symbolic.mutations.basis_library import build_addend_library, build_power_library
from eqgen.symbolic.mutations.operators import multiply_by_sum
from eqgen.symbolic.mutations.pruning import iter_prunings
from eqgen.symbolic.mutations.ranking import MutationRanker
from eqgen.symbolic.mutations.scoring import LinearizedScorer
from eqgen.symbolic.mutations.tracing import Linearization

RANDOM = np.random.default_rng(0)
X, Z, W = INPUTS = RANDOM.uniform(1, 3, (3, 300))
PROBLEM = LeastSquaresProblem(
    INPUTS, 2 * X**0.7 * (1 + 0.05 * Z) * np.exp(0.01 * RANDOM.standard_normal(300)), relative=True
)
ONE_PLUS_Z = Compound("sum", (Term(1.0), Term(0.05, ((1, ONE),))))


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


def apply_mutation(term, mutation):
    return simplify(term.replace_term(mutation.path, mutation.apply()))


def test_insertion_score_matches_refit():
    parent = fit_constants(Term(1.0, ((0, 1.0),)), PROBLEM)
    linearization = Linearization(parent.expression, PROBLEM)
    addends = build_addend_library(PROBLEM, [], False, np.random.default_rng(0))
    losses, steps = LinearizedScorer(linearization).score_insertions(
        next(linearization.trace_terms()).elasticity[None], addends
    )
    entry = addends.factors.index(((1, ONE),))
    child = fit_constants(multiply_by_sum(parent.expression, addends.factors[entry], steps[0, entry]), PROBLEM)
    assert child.loss < 0.5 * parent.loss
    assert losses[0, entry] == pytest.approx(child.loss, rel=0.01)


def test_removal_score_excludes_the_removed_constants():
    term = fit_constants(Term(2.0, ((0, 0.7), (ONE_PLUS_Z, ONE))), PROBLEM).expression
    linearization = Linearization(term, PROBLEM)
    scorer = LinearizedScorer(linearization)
    mutations = scorer.score_mutations(list(iter_prunings(scorer, list(linearization.trace_terms()))))
    (removal,) = (
        mutation
        for mutation in mutations
        if not mutation.path and [base for base, _ in apply_mutation(term, mutation).factors] == [0]
    )
    refitted = fit_constants(apply_mutation(term, removal), PROBLEM)
    assert refitted.loss > 5 * scorer.loss
    assert removal.loss == pytest.approx(refitted.loss, rel=0.01)


def test_coefficient_inside_a_function_is_pruned_to_one():
    problem = LeastSquaresProblem(INPUTS, 3 * np.tanh(X), relative=True)
    term = fit_constants(Term(2.0, ((Compound("tanh", (Term(1.2, ((0, ONE),)),)), ONE),)), problem).expression
    linearization = Linearization(term, problem)
    scorer = LinearizedScorer(linearization)
    best = min(
        scorer.score_mutations(list(iter_prunings(scorer, list(linearization.trace_terms())))),
        key=lambda mutation: mutation.loss,
    )
    assert compute_size(apply_mutation(term, best)) == compute_size(term) - 2


def test_linearization_has_no_reference_cycle():
    gc.disable()
    try:
        linearization = Linearization(Term(2.0, ((0, 0.7), (ONE_PLUS_Z, ONE))), PROBLEM)
        list(linearization.trace_terms())
        reference = weakref.ref(linearization)
        del linearization
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("max_depth", [1, 2])
def test_mutations_reach_but_do_not_exceed_max_depth(max_depth):
    term = fit_constants(Term(2.0, ((0, 0.7), (ONE_PLUS_Z, ONE))), PROBLEM).expression
    addends = build_addend_library(PROBLEM, [], False, np.random.default_rng(0))
    ranker = MutationRanker(PROBLEM, addends, build_power_library(PROBLEM, False), [[1, 2], [0, 2], [0, 1]], max_depth)
    mutations = ranker.rank_mutations(term, dict.fromkeys(range(-10, 15), 1e9), entries_per_site=20)
    assert max(apply_mutation(term, mutation).compute_depth() for mutation in mutations) == max_depth
