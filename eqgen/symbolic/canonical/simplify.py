"""Restores the canonical form after a mutation."""

import math

from eqgen.symbolic.canonical.terms import (
    CAPS,
    HOMOGENEOUS,
    ONE,
    Compound,
    Factor,
    Fixed,
    Term,
    is_free,
    is_integer,
    is_one,
    make_bracket,
)


def simplify(term: Term, keep_brackets: bool = True, keep_ratios: bool = True) -> Term:
    """Flatten nested sums and products, and merge like terms and factors. With `keep_brackets`, (x y)^a stays.

    With `keep_ratios` too, so does (x/y)^a.
    Raise ArithmeticError or ValueError if constants do not combine to a real number.
    """
    coefficient = term.coefficient
    exponents: dict[int | Compound, float] = {}
    exp_terms: list[Term] = []
    pending = [
        (b if isinstance(b, int) else _simplify_compound(b, keep_brackets, keep_ratios), p) for b, p in term.factors
    ]
    for base, exponent in pending:
        if isinstance(base, int):
            pass
        elif base.kind in HOMOGENEOUS and len(base.terms) == 1:
            scale, factors = base.terms[0]
            if not is_one(scale):
                coefficient = _multiply(coefficient, _fix_if_both_fixed(math.pow(scale, exponent), scale, exponent))
            shared = (
                [f for f in factors if _can_bracket(f, keep_ratios)]
                if keep_brackets and not is_integer(exponent)
                else []
            )
            shared = shared if len(shared) > 1 else []
            pending += [(inner, _multiply(power, exponent)) for inner, power in factors if (inner, power) not in shared]
            if not shared:
                continue
            base = make_bracket(*shared)
        elif not any(inner.factors for inner in base.terms):
            coefficient = float(coefficient) * math.pow(_evaluate_constant(base), exponent)
            continue
        elif base.kind == "exp":
            exp_terms += [Term(_multiply(scale, exponent), factors) for scale, factors in base.terms]
            continue
        exponents[base] = _add(exponents[base], exponent) if base in exponents else exponent
    kept: list[Factor] = [(base, exponent) for base, exponent in exponents.items() if exponent or is_free(exponent)]
    if exp_terms:
        varying = [inner for inner in _merge_terms(exp_terms) if inner.factors]
        if offsets := [scale for scale, factors in exp_terms if not factors]:
            coefficient = float(coefficient) * math.exp(sum(offsets))
        kept.append((Compound("exp", tuple(varying)), ONE))
    return Term(coefficient, tuple(kept))


def clear_denominators(term: Term) -> Term:
    """Rewrite x (1 + c y/x) as x + c y, which uses x once less."""
    for index, (base, exponent) in enumerate(term.factors):
        if isinstance(base, int) or base.kind != "sum" or len(base.terms) != 2 or not is_one(exponent):
            continue
        divisors = {b for inner in base.terms for b, power in inner.factors if is_integer(power) and power < 0}
        for divisor, power in term.factors:
            if isinstance(divisor, int) and divisor in divisors and is_integer(power) and power > 0:
                total = Compound("sum", tuple(Term(c, (*factors, (divisor, ONE))) for c, factors in base.terms))
                factors = (*term.replace_factor(index, (total, ONE)).factors, (divisor, Fixed(-1)))
                return clear_denominators(simplify(Term(term.coefficient, factors)))
    return term


def _can_bracket(factor: Factor, keep_ratios: bool) -> bool:
    """Return whether `factor` can be in a bracket, which has no coefficient to absorb its scale.

    Nothing that contains a max can: sympy may prove it positive and move it out, which changes the size.
    """
    base, exponent = factor
    if isinstance(base, int) or not is_one(exponent):
        return is_one(exponent) or (keep_ratios and isinstance(base, int) and exponent == -1 and not is_free(exponent))
    has_max = any(not isinstance(inner, int) and inner.kind == "max" for inner in Term(ONE, (factor,)).list_bases())
    return not (base.kind == "exp" or Term(1.0).can_share_scale(base) or has_max)


def _simplify_compound(base: Compound, keep_brackets: bool, keep_ratios: bool) -> Compound:
    terms = [simplify(term, keep_brackets, keep_ratios) for term in base.terms]
    return Compound(base.kind, tuple(terms if base.kind in CAPS else _merge_terms(terms)))


def _merge_terms(terms: list[Term]) -> list[Term]:
    merged: dict[tuple[Factor, ...] | int, Term] = {}
    pending = terms[::-1]
    while pending:
        term = pending.pop()
        if total := term.get_lone_sum():
            pending += [Term(_multiply(term.coefficient, scale), factors) for scale, factors in total.terms[::-1]]
            continue
        # Terms with inner constants may have one structure and still differ, as in a x^b + c x^d.
        is_monomial = all(isinstance(base, int) and not is_free(exponent) for base, exponent in term.factors)
        key = tuple(sorted(term.factors)) if is_monomial else len(merged)
        merged[key] = Term(_add(merged[key].coefficient, term.coefficient), term.factors) if key in merged else term
    return list(merged.values())


def _evaluate_constant(base: Compound) -> float:
    values = [term.coefficient for term in base.terms]
    if base.kind in CAPS:
        return min(values) if base.kind == "min" else max(values)
    return sum(values) if base.kind == "sum" else getattr(math, "log" if base.kind == "ln" else base.kind)(sum(values))


def _fix_if_both_fixed(value: float, first: float, second: float) -> float:
    return value if is_free(first) or is_free(second) else Fixed(value)


def _multiply(first: float, second: float) -> float:
    return _fix_if_both_fixed(first * second, first, second)


def _add(first: float, second: float) -> float:
    return _fix_if_both_fixed(first + second, first, second)
