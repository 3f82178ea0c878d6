"""Constraints on an expression's structure: those that the user requests, plausibility rules, and penalties."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.bytecode import FIXED
from eqgen.symbolic.canonical.fitting import FittedTerm
from eqgen.symbolic.canonical.terms import CAPS, Compound, Term, get_input_index, is_bracket, is_integer

_MIN_ROWS_BESIDE_CAP, _MIN_FRACTION_BESIDE_CAP = 3, 0.03
_MAX_EXPONENT, _MAX_UNPENALIZED_EXPONENT = 8, 3
_MAX_ELASTICITY = 10
"""The RMS change of the predictions, in percent, when one term changes by 1%."""
_MIN_PENALTY = 0.01
"""In ln(loss). The penalty is higher with few rows, where chance alone gains more."""


class StructuralConstraints(NamedTuple):
    """The `required` inputs, and the number of breakpoints in `piecewise_input`."""

    required: tuple[int, ...] = ()
    piecewise_input: int = 0
    breakpoint_count: int = 0
    allows_more_breakpoints: bool = False

    def is_satisfied_by(self, expression: Term, inputs: Sequence[FloatArray]) -> bool:
        bases = expression.list_bases() if self.required or self.breakpoint_count else []
        has_breakpoints = not self.breakpoint_count or self._has_breakpoints(bases, inputs[self.piecewise_input])
        return has_breakpoints and all(index in bases for index in self.required)

    def _has_breakpoints(self, bases: list[int | Compound], column: FloatArray) -> bool:
        """Every cap that involves the input must be a simple breakpoint, or a branch would hide a kink."""
        limits = set()
        for base in bases:
            if isinstance(base, Compound) and base.kind in CAPS:
                if (cap := _parse_simple_cap(base)) and cap[0] == self.piecewise_input:
                    limits.add(cap[1])
                elif any(self.piecewise_input in term.list_bases() for term in base.terms):
                    return False
        surplus = len(limits) - self.breakpoint_count
        has_count = surplus >= 0 if self.allows_more_breakpoints else surplus == 0
        return has_count and all(column.min() < limit < column.max() for limit in limits)


def compute_cap_range(column: FloatArray) -> tuple[float, float]:
    """Return the limits that leave enough rows on each side of a cap that it cannot just fit a few outliers."""
    count = min(math.ceil(max(_MIN_ROWS_BESIDE_CAP, _MIN_FRACTION_BESIDE_CAP * len(column))), len(column))
    ordered = np.sort(column)
    return float(ordered[count - 1]), float(ordered[-count])


def is_plausible(fit: FittedTerm, cap_ranges: Sequence[tuple[float, float]]) -> bool:
    """Reject extreme exponents, roots and reciprocals of °C, caps outside `cap_ranges`, and huge terms that cancel."""
    program, problem = fit.program, fit.program.problem
    terms = dict(fit.expression.iter_terms())
    for site in program.sites:
        coefficient, factors = terms[site.path]
        for base, exponent in factors:
            has_offset = problem.offset_inputs and get_input_index(base) in problem.offset_inputs
            if has_offset and not (is_integer(exponent) and exponent > 0):
                return False
            if (cap := _parse_simple_cap(base)) and not cap_ranges[cap[0]][0] < cap[1] < cap_ranges[cap[0]][1]:
                return False
        if (row := program.jacobian_rows[site.coefficient_index]) != FIXED:
            squared_norm = fit.gram[row, row] * (1 if site.is_log_scale else coefficient * coefficient)
            if squared_norm / problem.total_weight > (_MAX_ELASTICITY * problem.typical_response) ** 2:
                return False
    return not has_extreme_exponent(fit.expression)


def has_extreme_exponent(expression: Term) -> bool:
    return any(abs(exponent) > _MAX_EXPONENT for _, term in expression.iter_terms() for _, exponent in term.factors)


def compute_penalized_loss(fit: FittedTerm) -> float:
    """Return the loss, raised slightly for each penalty, so that the more readable of two equal fits wins."""
    penalty = max(_MIN_PENALTY, 4 / len(fit.program.problem.target))
    return fit.loss * math.exp(penalty * _count_penalties(fit.expression, is_nested=False))


def _parse_simple_cap(base: int | Compound) -> tuple[int, float] | None:
    """Return the input x and the breakpoint c / k of min(k x, c) or max(k x, c), for k > 0."""
    match base:
        case Compound("min" | "max", (Term(slope, ((int(index), 1),)), Term(limit, ()))) if slope > 0:
            return index, limit / slope
    return None


def _count_penalties(term: Term, is_nested: bool) -> int:
    """Count each unit of a high exponent, nested compounds, each level's constant, and caps on more than an input.

    A cap counts again if no operand is constant, and again if all are negative.
    """
    count = 0
    for base, exponent in term.factors:
        count += max(math.ceil(min(abs(exponent), _MAX_EXPONENT)) - _MAX_UNPENALIZED_EXPONENT, 0)
        if isinstance(base, int) or (get_input_index(base) is not None and type(base.terms[0].factors[0][0]) is int):
            continue
        if base.kind == "levels":
            count += len(base.terms)
        elif is_bracket(base):
            count += _count_penalties(base.terms[0], is_nested)
        else:
            count += is_nested + sum([_count_penalties(inner, True) for inner in base.terms])
        if base.kind in CAPS:
            count += 1 + all(inner.factors for inner in base.terms) + all(inner.coefficient < 0 for inner in base.terms)
    return count
