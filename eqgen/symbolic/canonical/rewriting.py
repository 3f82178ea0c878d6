"""Rewrites for readability: normalizes redundant coefficients to 1, and ties like inputs into ratios."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations

from eqgen.symbolic.canonical.reference_values import find_mechanism_sum, round_exponent
from eqgen.symbolic.canonical.size import compute_pivot_saving, compute_size, compute_written_size
from eqgen.symbolic.canonical.terms import (
    ONE,
    Compound,
    Factor,
    Fixed,
    Path,
    Term,
    is_bracket,
    is_free,
    is_integer,
    is_one,
    make_ratio,
    make_term,
)

_TIE_TOLERANCE = 0.2
_TIE_TOLERANCE_WITHOUT_UNITS = 0.01
"""Without units, only the exponents can show that two inputs belong together."""


type TermPredicate = Callable[[Term], bool]


def normalize_pivots(term: Term, typical_values: list[float], needs_coefficient: TermPredicate | None = None) -> Term:
    """Set one coefficient to 1 in each sum or cap that allows it: 0.017 (58.8 + 17.6 x) becomes 1 + 0.3 x.

    A term that `needs_coefficient` keeps it if possible, unless a cap compares it with a constant.
    """
    variants = (_distribute(_apply_pivots(term, values, needs_coefficient)) for values in (typical_values, None))
    term = min(variants, key=compute_size)
    if needs_coefficient is None or (index := find_mechanism_sum(term)) is None or not is_free(term.coefficient):
        return term
    total, others = term.factors[index][0], Term(ONE, term.factors[:index] + term.factors[index + 1 :])
    assert isinstance(total, Compound)
    if needs_coefficient(others) or not all(map(needs_coefficient, total.terms)):
        return term
    mechanisms = tuple(Term(term.coefficient * coefficient, factors) for coefficient, factors in total.terms)
    return Term(ONE, term.factors).replace_factor(index, (Compound("sum", mechanisms), ONE))


def group_like_inputs(expression: Term, units: list[str | None]) -> Term:
    """Rewrite rounded x^a y^b as (x/y)^a y^(a + b), unless that adds a node, a constant or an unusual fraction."""
    for path, _ in reversed(list(expression.iter_terms())):
        for unit in filter(None, dict.fromkeys(units)):
            term = dict(expression.iter_terms())[path]
            powers = {b: power for b, power in term.factors if isinstance(b, int) and power % 1 and units[b] == unit}
            if len(powers) < 2:
                continue
            pivot, total = max(powers, key=lambda index: abs(powers[index])), round_exponent(sum(powers.values()))
            factors: list[Factor] = [factor for factor in term.factors if factor[0] not in powers]
            factors += [_make_ratio_power(index, pivot, power) for index, power in powers.items() if index != pivot]
            grouped = expand_integer_ratios(Term(term.coefficient, (*factors, (pivot, Fixed(total)))))
            is_simple = round(total, 6) == total or (3 * total).is_integer()
            if is_simple and _count_exponents(grouped) <= _count_exponents(term):
                candidate = expression.replace_term(path, grouped)
                is_longer = compute_written_size(candidate) > compute_written_size(expression)
                expression = expression if is_longer else candidate
    return expression


def list_ties(expression: Term, units: list[str | None]) -> list[tuple[Path, tuple[int, ...]]]:
    """Return sets of like inputs whose exponents nearly sum to an integer, as in c^0.28 h^-0.26, best first.

    Inputs are alike if their `units` are equal and not None. Pairs precede larger sets.
    """
    ties = []
    for path, term in expression.iter_terms():
        powers = {base: power for base, power in term.factors if isinstance(base, int) and is_free(power)}
        for unit in {units[index] for index in powers} - {None}:
            alike = tuple(index for index in powers if units[index] == unit)
            for inputs in (*combinations(alike, 2), *([alike] if len(alike) > 2 and unit else [])):
                total = sum(powers[index] for index in inputs)
                distance = abs(total - round(total))
                if distance < (_TIE_TOLERANCE if unit else _TIE_TOLERANCE_WITHOUT_UNITS) and abs(round(total)) <= 2:
                    ties.append((len(inputs), distance, path, inputs))
    return [(path, inputs) for _, _, path, inputs in sorted(ties)]


def tie_inputs(term: Term, inputs: tuple[int, ...], typical_values: list[float]) -> Term:
    """Rewrite x^a y^b as (x/y)^a y^n, where n is the integer nearest a + b."""
    powers = {base: power for base, power in term.factors if isinstance(base, int) and base in inputs}
    total = sum(powers.values())
    integer = round(total)
    ordered = sorted(powers, key=lambda index: abs(powers[index]))
    # f_cc^0.63 f_cj^0.37 reads best as (f_cc/f_cj)^0.63 f_cj, and d^1.5 a^-0.5 as (d/a)^0.5 d.
    reference = ordered[-1] if abs(powers[ordered[-1]]) >= abs(integer) else ordered[0]
    factors: list[Factor] = [factor for factor in term.factors if factor[0] not in inputs]
    for index, power in powers.items():
        if index != reference:
            factors.append(_make_ratio_power(index, reference, power))
    if integer:
        factors.append((reference, Fixed(integer)))
    return Term(term.coefficient * typical_values[reference] ** (total - integer), tuple(factors))


def expand_integer_ratios(term: Term) -> Term:
    """Expand the brackets whose exponents were rounded to integers, so that (x/y) y becomes x."""
    exponents: dict[int | Compound, float] = {}
    for base, exponent in term.factors:
        expanded: Iterable[Factor] = [(base, exponent)]
        if is_bracket(base) and is_integer(exponent):
            expanded = [(inner, power * exponent) for inner, power in base.terms[0].factors]
        elif isinstance(base, Compound):
            expanded = [(Compound(base.kind, tuple(map(expand_integer_ratios, base.terms))), exponent)]
        for inner, power in expanded:
            exponents[inner] = exponents.get(inner, 0) + power
    return Term(term.coefficient, tuple((base, Fixed(power)) for base, power in exponents.items() if power))


def _make_ratio_power(numerator: int, denominator: int, exponent: float) -> Factor:
    """Return the power with a positive exponent, inverting the ratio if necessary."""
    return make_ratio(numerator, denominator) if exponent > 0 else make_ratio(denominator, numerator), abs(exponent)


def _count_exponents(term: Term) -> int:
    return len({abs(exponent) for _, exponent in term.factors} - {1, 2, 3})


def _apply_pivots(term: Term, typical_values: list[float] | None, needs_coefficient: TermPredicate | None) -> Term:
    coefficient = term.coefficient
    factors: list[Factor] = []
    for base, exponent in term.factors:
        if isinstance(base, Compound):
            can_rescale = term.can_share_scale(base) and not term.get_lone_sum()
            base = Compound(base.kind, tuple(_apply_pivots(x, typical_values, needs_coefficient) for x in base.terms))
            if can_rescale:
                sign = -1 if _should_negate(base, exponent, coefficient) else 1
                base = _scale_compound(base, sign)
                pivot = _select_pivot(base, typical_values, needs_coefficient, is_integer(exponent))
                scale = abs(base.terms[pivot].coefficient)
                base = _scale_compound(base, 1 / scale, pivot)
                coefficient *= math.pow(sign * scale, exponent)
        factors.append((base, exponent))
    return Term(coefficient, tuple(factors))


def _should_negate(base: Compound, exponent: float, coefficient: float) -> bool:
    is_negative = [term.coefficient < 0 for term in base.terms]
    removes_signs = all(is_negative) or (any(is_negative) and coefficient < 0 and exponent % 2 == 1)
    return base.kind == "sum" and is_integer(exponent) and removes_signs


def _select_pivot(
    base: Compound,
    typical_values: list[float] | None,
    needs_coefficient: TermPredicate | None,
    has_integer_exponent: bool,
) -> int:
    """Return the term that saves most nodes or, with `typical_values`, a sum's constant unless it is a small offset."""
    terms = base.terms
    nonzero = [index for index, term in enumerate(terms) if term.coefficient]
    if needs_coefficient and (base.kind == "sum" or all(term.factors for term in terms)):
        nonzero = [index for index in nonzero if not needs_coefficient(terms[index])] or nonzero
    shortest = max(nonzero, key=lambda index: (terms[index].coefficient > 0, compute_pivot_saving(terms[index])))
    constant = next((index for index, term in enumerate(terms) if not term.factors and term.coefficient > 0), None)
    if typical_values is None or constant is None or base.kind != "sum":
        return shortest
    if needs_coefficient and not has_integer_exponent:  # (1 + d/d_0)^p, and not ((d + d_0)/d_0)^p.
        return constant
    match terms[shortest]:
        case Term(slope, ((int(index), exponent),)) if is_one(exponent):
            return shortest if slope * typical_values[index] > terms[constant].coefficient else constant
    return constant


def _scale_compound(base: Compound, scale: float, pivot: int | None = None) -> Compound:
    terms = [Term(c * scale if is_free(c) else c, factors) for c, factors in base.terms]
    if pivot is not None:
        terms[pivot] = Term(Fixed(math.copysign(1, terms[pivot].coefficient)), terms[pivot].factors)
    return Compound(base.kind, tuple(terms))


def _distribute(term: Term) -> Term:
    """Rewrite each term of the shape k (a x + b) as c x + d."""
    if (total := term.get_lone_sum()) and all(is_free(inner.coefficient) for inner in total.terms):
        term = make_term(_scale_compound(total, term.coefficient))
    factors = [
        (base if isinstance(base, int) else Compound(base.kind, tuple(map(_distribute, base.terms))), exponent)
        for base, exponent in term.factors
    ]
    return Term(term.coefficient, tuple(factors))
