"""The size that a term will have as an equation, counted without sympy."""

from eqgen.symbolic.canonical.simplify import simplify
from eqgen.symbolic.canonical.terms import CAPS, Compound, Factor, Term, is_free, is_one


def compute_size(term: Term) -> int:
    """Return the node count of the sympy tree, after each redundant coefficient is normalized to 1."""
    coefficient, factors = term
    if not factors:
        return 1
    if total := term.get_lone_sum():  # sympy distributes a coefficient over a lone sum.
        return 1 + sum(compute_size(t if is_one(coefficient) else Term(1.0, t.factors)) for t in total.terms)
    size = (not is_one(coefficient)) + sum(map(compute_factor_size, factors))
    size -= sum(_compute_base_saving(term, base) for base, _ in factors if not isinstance(base, int))
    return size + (len(factors) > 1 or not is_one(coefficient))


def compute_written_size(term: Term) -> int:
    """Return the size of a rounded `term`, or its size with every bracket expanded if that is smaller."""
    return min(compute_size(term), compute_size(simplify(term, keep_brackets=False)))


def compute_factor_size(factor: Factor) -> int:
    base, exponent = factor
    size = 1 if isinstance(base, int) else _compute_compound_size(base)
    return size if is_one(exponent) else size + 2


def compute_pivot_saving(term: Term) -> int:
    """Return the nodes saved if `term` is the pivot: the term of a compound whose coefficient is normalized to 1."""
    if not term.factors or term.get_lone_sum():
        return 0
    sums = (base for base, _ in term.factors if isinstance(base, Compound) and base.kind == "sum")
    # In k x (1 - a z), k already absorbs a, and cannot be 1 as well.
    is_used = any(inner.factors and inner.coefficient < 0 for total in sums for inner in total.terms)
    return 0 if is_used else 2 if len(term.factors) == 1 else 1


def _compute_compound_size(base: Compound) -> int:
    if base.kind == "levels":
        return len(base.terms)
    has_several = len(base.terms) > 1
    is_function = base.kind != "sum" and not (has_several and base.kind in CAPS)
    return sum(map(compute_size, base.terms)) + has_several + is_function


def _compute_base_saving(term: Term, base: Compound) -> int:
    if base.kind == "sum":
        varying = [inner for inner in base.terms if inner.factors]
        can_rescale = not is_one(term.coefficient) and not any(is_one(inner.coefficient) for inner in varying)
        return max((2 if len(inner.factors) == 1 else 1 for inner in varying), default=0) if can_rescale else 0
    pivots = base.terms if base.kind in CAPS and term.can_share_scale(base) else ()
    return max([compute_pivot_saving(t) for t in pivots if t.coefficient > 0 and is_free(t.coefficient)], default=0)
