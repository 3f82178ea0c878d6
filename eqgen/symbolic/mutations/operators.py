"""Mutation operators. Those that add a constant start so close to the original term that they stay finite.

In the formulas, t is `term`, x^a its factor `index`, φ the `product`, and `typical` a quantity's typical magnitude.
"""

import math

from eqgen.symbolic.canonical.terms import (
    ONE,
    Compound,
    Factor,
    Fixed,
    Term,
    is_bracket,
    is_free,
    is_integer,
    is_one,
    make_bracket,
    make_term,
)

type Product = tuple[Factor, ...]

_INITIAL_FRACTION = 1e-3
"""A new constant c starts at this fraction of its predicted `step`, so the first iteration moves all constants."""


def add_term(term: Term, product: Product, step: float) -> Term:
    """Return t + c φ."""
    return make_term(Compound("sum", (term, Term(_INITIAL_FRACTION * step, product))), 1.0)


def multiply_by_sum(term: Term, product: Product, step: float) -> Term:
    """Return t (1 + c φ)."""
    return _append_factor(term, Compound("sum", (Term(1.0), Term(_INITIAL_FRACTION * step, product))))


def divide_by_sum(term: Term, product: Product, step: float) -> Term:
    """Return t / (1 - c φ). No fit reaches it from t (1 + c φ)^a, because a would have to pass through infinity."""
    return _append_factor(term, Compound("sum", (Term(1.0), Term(-_INITIAL_FRACTION * step, product))), Fixed(-1))


def multiply_by_exp(term: Term, product: Product, step: float) -> Term:
    """Return t exp(c φ)."""
    return _append_factor(term, Compound("exp", (Term(_INITIAL_FRACTION * step, product),)))


def multiply_by_power(term: Term, product: Product, step: float) -> Term:
    """Return t φ^c."""
    return _append_factor(term, product[0][0], _INITIAL_FRACTION * step)


def multiply_by_levels(term: Term, indicators: range) -> Term:
    """Return t times a constant for each level of the category with the one-hot inputs `indicators`."""
    table = Compound("levels", tuple(make_term(index, 1.0) for index in indicators))
    return _append_factor(Term(float(term.coefficient), term.factors), table)


def add_to_base(index: int, typical: float, term: Term, product: Product, step: float) -> Term:
    """Replace x^a by (x + c φ)^a."""
    base, exponent = term.factors[index]
    return _wrap_factor(term, index, "sum", (base, ONE), Term(_INITIAL_FRACTION * step, product), exponent, typical)


def add_to_power(index: int, typical: float, term: Term, product: Product, step: float) -> Term:
    """Replace x^a by x^a + c φ."""
    return _wrap_factor(term, index, "sum", term.factors[index], Term(_INITIAL_FRACTION * step, product), ONE, typical)


def add_input_to_base(term: Term, index: int, other: int, sign: float) -> Term:
    """Replace x^a by (x ± y)^a, where y is the input `other`."""
    base, exponent = term.factors[index]
    terms = base.terms if isinstance(base, Compound) else (make_term(base),)
    return term.replace_factor(index, (Compound("sum", (*terms, make_term(other, Fixed(sign)))), exponent))


def merge_exponents(term: Term, index: int, other: int, typical: float) -> Term:
    """Replace x^a, and any power of the input `other`, y, by (x y)^a."""
    base, exponent = term.factors[index]
    other_exponent = sum(power for factor, power in term.factors if factor == other)
    merged = term.replace_factor(index, (make_bracket((base, ONE), (other, ONE)), exponent))
    factors = tuple(factor for factor in merged.factors if factor[0] != other)
    return Term(term.coefficient * math.pow(typical, other_exponent - exponent), factors)


def clamp_base(term: Term, index: int, typical: float, kind: str, limit: float) -> Term:
    """Replace x^a by min(x, limit)^a or max(x, limit)^a."""
    base, exponent = term.factors[index]
    return _wrap_factor(term, index, kind, (base, ONE), Term(limit), exponent, typical)


def clamp_ratio(term: Term, index: int, typical: float, other: int, kind: str, limit: float) -> Term:
    """Replace x^a by min(x, limit y)^a or max(x, limit y)^a, where y is the input `other`."""
    base, exponent = term.factors[index]
    return _wrap_factor(term, index, kind, (base, ONE), make_term(other, limit), exponent, typical)


def substitute_input(term: Term, index: int, other: int, scale: float) -> Term:
    """Replace x^a by (`scale` y)^a, where y is the input `other`. A fixed coefficient is not rescaled."""
    exponent = term.factors[index][1]
    coefficient = term.coefficient * math.pow(scale, exponent) if is_free(term.coefficient) else term.coefficient
    return Term(coefficient, term.factors).replace_factor(index, (other, exponent))


def clamp_term(term: Term, typical: float, kind: str, limit: float) -> Term:
    """Return min(t, limit) or max(t, limit). A minus sign stays outside."""
    if term.coefficient < 0 and limit < 0:
        typical, kind = -typical, "min" if kind == "max" else "max"
    return make_term(Compound(kind, (Term(term.coefficient / typical, term.factors), Term(limit / typical))), typical)


def set_exponent(term: Term, index: int, exponent: float, typical: float) -> Term:
    """Set a, and rescale so that t is unchanged where x is `typical`. Fixed(0) removes the factor."""
    base, previous = term.factors[index]
    rescaled = Term(term.coefficient * math.pow(typical, previous - exponent), term.factors)
    return rescaled.replace_factor(index, (base, exponent))


def free_constants(term: Term, is_positive: list[bool] | None = None, keep_ratios: bool = False) -> Term:
    """Free the constants that were inserted fixed and, with `is_positive`, the exponents that then cost no node.

    They are inserted fixed because the first iteration would overshoot beside a coefficient that is nearly zero.
    With `keep_ratios`, exponents inside a bracket stay fixed, so that (x/y)^a stays dimensionless.
    """
    factors: list[Factor] = []
    for base, exponent in term.factors:
        if not isinstance(base, int):
            inner_mask = None if keep_ratios and is_bracket(base) else is_positive
            base = Compound(base.kind, tuple(free_constants(inner, inner_mask, keep_ratios) for inner in base.terms))
            exponent = float(exponent) if is_positive and not is_one(exponent) else exponent
        elif is_positive and not is_one(exponent) and (is_positive[base] or not is_integer(exponent)):
            exponent = float(exponent)
        factors.append((base, exponent))
    is_unit = term.factors and abs(term.coefficient) == 1
    return Term(term.coefficient if is_unit else float(term.coefficient), tuple(factors))


def _append_factor(term: Term, base: int | Compound, exponent: float = ONE) -> Term:
    return Term(term.coefficient, (*term.factors, (base, exponent)))


def _wrap_factor(term: Term, index: int, kind: str, old: Factor, new: Term, exponent: float, typical: float) -> Term:
    """Put `old` and `new` in a compound scaled to about 1, which decorrelates its exponent from the coefficient."""
    if not is_free(term.coefficient):
        return term.replace_factor(index, (Compound(kind, (Term(ONE, (old,)), new)), exponent))
    compound = Compound(kind, (Term(1 / typical, (old,)), Term(new.coefficient / typical, new.factors)))
    rescaled = Term(term.coefficient * math.pow(typical, exponent), term.factors)
    return rescaled.replace_factor(index, (compound, exponent))
