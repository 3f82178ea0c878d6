"""Adjusts a range of validity: wider, to verify that an equation extrapolates, or narrower, to the tested ratios."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from eqgen.data.dataset import Dataset
from eqgen.expressions import Bound, Call, Columns, Equation, Expr, Number, Symbol, call, collect_names, evaluate, walk
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.symbolic.canonical.template import PLACEHOLDER
from eqgen.units import read_unit

_MARGIN = 0.3
_MAX_SPAN_FRACTION = 0.6
"""A ratio is bounded if its span in logs is under this fraction of the span that its inputs' bounds admit."""


def widen_bounds(equation: Equation) -> Equation:
    """Extend every bound by `_MARGIN` of its span: in logs if it keeps one sign, and never across zero."""
    return equation.with_bounds(map(_widen_bound, equation.validity))


def extend_bound(equation: Equation, name: str, value: float) -> Equation:
    """Extend the range of the input or term `name` to `value`, and drop the other bounds that depend on it."""
    (current,) = (bound for bound in equation.validity if bound.expression == Symbol(name))
    if current.low <= value <= current.high:
        return equation

    def is_independent(node: Expr) -> bool:
        return name not in collect_names(node, *(t.expression for t in select_required_terms(equation.terms, node)))

    extended = Bound(current.expression, min(current.low, value), max(current.high, value))
    return replace(
        equation,
        inputs=(*equation.inputs, *(term.variable for term in equation.terms if term.variable.name == name)),
        terms=tuple(term for term in equation.terms if term.variable.name != name),
        validity=(extended, *(bound for bound in equation.validity if is_independent(bound.expression))),
    )


def add_ratio_bounds(equation: Equation, columns: Columns) -> Equation:
    """Bound the narrow ratios of like inputs: in (h + d)^2/a, bounds on a and d alone admit untested values of a/d.

    The ratios form a minimum spanning forest: narrowest first, and none between inputs that are already connected.
    """
    units = {variable.name: read_unit(variable.unit) for variable in equation.inputs}
    names = [name for name, u in units.items() if u.dimensions and not u.has_offset and columns[name].min() > 0]
    logs = {name: np.log(columns[name]) for name in names}
    components = {name: {name} for name in names}
    bounded = [bound.expression for bound in equation.validity]

    def compute_span_fraction(a: str, b: str) -> float:
        if call("/", Symbol(a), Symbol(b)) in bounded or call("/", Symbol(b), Symbol(a)) in bounded:
            return -1.0
        return float(np.ptp(logs[a] - logs[b]) / (np.ptp(logs[a]) + np.ptp(logs[b]) + 1e-300))

    edges = [(compute_span_fraction(a, b), a, b) for a, b in combinations(names, 2) if units[a].label == units[b].label]
    ratios = []
    for fraction, a, b in sorted(edges):
        if fraction < _MAX_SPAN_FRACTION and b not in components[a]:
            merged = components[a] | components[b]
            components |= dict.fromkeys(merged, merged)
            operands = (a, b) if logs[a].mean() >= logs[b].mean() else (b, a)
            ratios += [call("/", *map(Symbol, operands))] if fraction >= 0 else []
    return equation.with_bounds([*equation.validity, *compute_observed_bounds(ratios, columns)])


def compute_known_bounds(template: Expr, dataset: Dataset) -> tuple[Bound, ...]:
    """Bound each known part of `template` that has one sign in every row, if that sign cannot be proved.

    D^2 - (D - 2 t)^2 is positive in every row, but its enclosure over the ranges of D and t is not.
    """
    bounds: list[Bound] = []
    known_factors = list(_iter_known_factors(normalize_expression(template)))
    terms = [normalize_expression(term.expression) for term in select_required_terms(dataset.terms, template)]
    # Inner parts come first, because a bound on one may prove the parts that contain it.
    nodes = [node for part in (*terms, *known_factors) for node in reversed(list(walk(part)))]
    for part in dict.fromkeys([*filter(None, map(_get_restricted_operand, nodes)), *known_factors]):
        values = evaluate(part, dataset.columns)
        limits = (math.ulp(0), math.inf) if values.min() > 0 else (-math.inf, -math.ulp(0))
        if collect_names(part) and (values.min() > 0 or values.max() < 0):
            equation = dataset.build_equation(part)
            if not verify_output_range(equation.with_bounds([*equation.validity, *bounds]), *limits, 6):
                bounds += compute_observed_bounds([part], dataset.columns)
    return tuple(bounds)


def compute_magnitude_bounds(dataset: Dataset) -> tuple[Bound, ...]:
    """Bound abs(x) for each input x that takes both signs, is never zero, and has a unit without an offset."""
    columns = dataset.columns
    names = [variable.name for variable in dataset.inputs if not read_unit(variable.unit).has_offset]
    signed = [name for name in names if columns[name].min() < 0 < columns[name].max() and columns[name].all()]
    return compute_observed_bounds([call("abs", Symbol(name)) for name in signed], columns)


def _iter_known_factors(node: Expr) -> Iterator[Expr]:
    """Yield the largest subtrees without the placeholder, split into their factors."""
    if isinstance(node, Call) and (node.operator in ("*", "/", "neg") or PLACEHOLDER in walk(node)):
        for operand in node.operands:
            yield from _iter_known_factors(operand)
    elif node != PLACEHOLDER:
        yield node


def _get_restricted_operand(node: Expr) -> Expr | None:
    """Return the operand of `node` that may have to stay away from zero: a denominator, a base or a logarithm's."""
    match node:
        case Call("^", (_, Number(exponent))) if exponent > 0 and exponent % 1 == 0:
            return None
        case Call("/", (_, operand)) | Call("^" | "sqrt" | "ln" | "log10", (operand, *_)):
            return operand
    return None


def _widen_bound(bound: Bound) -> Bound:
    low, high = bound.low, bound.high
    if low > 0:
        factor = (high / low) ** _MARGIN
        return Bound(bound.expression, low / factor, high * factor)
    if high < 0:
        mirrored = _widen_bound(Bound(bound.expression, -high, -low))
        return Bound(bound.expression, -mirrored.high, -mirrored.low)
    margin = _MARGIN * (high - low)
    return Bound(bound.expression, low and low - margin, high + margin if high > 0 else high)
