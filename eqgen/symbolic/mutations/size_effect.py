"""Mutations that introduce the size effect law of fracture mechanics."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from eqgen.symbolic.canonical.terms import ONE, Compound, Fixed, Term, is_integer, make_term
from eqgen.symbolic.constraints.design import SIZE_EFFECT_EXPONENT, DesignPrior
from eqgen.symbolic.mutations.scoring import LinearizedMutation
from eqgen.symbolic.mutations.tracing import TracedFactor, TracedTerm

_MIN_SLOPE, _MAX_SLOPE = 0.03, 0.45
"""The range of p in d^-p that the law can match at the typical d."""
_INITIAL_SLOPE = 0.1


def iter_size_effects(root: TracedTerm, prior: DesignPrior) -> Iterator[LinearizedMutation]:
    """Replace d^(n - p) by d^n (1 + d/d_0)^-0.5, where d_0 gives the same slope at the typical d, or insert the law."""
    for factor in root.factors:
        if isinstance(factor.base, int) and factor.base in prior.lengths and factor.log is not None:
            integer = math.ceil(factor.exponent)
            slope = _INITIAL_SLOPE if (is_new := is_integer(factor.exponent)) else integer - factor.exponent
            if _MIN_SLOPE < slope < _MAX_SLOPE:
                ratio = 2 * slope / (1 - 2 * slope)
                law = np.log((1 + ratio * np.exp(factor.log)) / (1 + ratio)) / -2
                change = factor.elasticity * (law + (integer - factor.exponent) * factor.log)
                growth = 5 if is_new else 5 - 2 * (integer == 1) - 3 * (integer == 0)
                apply = partial(_insert_size_effect, factor, integer, ratio)
                yield LinearizedMutation(change, growth, (), apply, is_scalable=is_new)


def _insert_size_effect(factor: TracedFactor, integer: int, ratio: float) -> Term:
    coefficient, factors = factor.bind_exponent(Fixed(integer))()
    law = Compound("sum", (Term(ONE), make_term(factor.base, ratio / factor.typical)))
    return Term(coefficient * math.sqrt(1 + ratio), (*factors, (law, SIZE_EFFECT_EXPONENT)))
