"""Interval arithmetic: encloses every value of an expression within bounds, and proves an equation's output range.

Rounding is monotonic, so + - * / and sqrt need no margin when performed in the evaluator's order. The other functions
differ by a few bits between libraries, and are widened.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

from eqgen.expressions.ast.conditions import build_exclusive_branches
from eqgen.expressions.ast.nodes import Call, Expr, Lookup, NamedTerm, Number, Symbol
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.validity.bounds import Bound

_Range = tuple[float, float]  # Faster to construct than an Interval.
_UNBOUNDED = (-math.inf, math.inf)
_RANGES_BY_SIGN = {1: (math.ulp(0), math.inf), 0: _UNBOUNDED, -1: (-math.inf, -math.ulp(0))}
_DOMAIN_ERRORS = (ValueError, OverflowError, ZeroDivisionError)
_RELATIVE_ERROR = 2e-15
_UNDERFLOW = 1e-300


class Interval(NamedTuple):
    low: float
    high: float


def evaluate_interval(expression: Expr, bounds: Iterable[Bound], terms: Iterable[NamedTerm] = ()) -> Interval | None:
    """Return an enclosure of `expression` within `bounds`, or None if its value is not proved real and finite."""
    try:
        return _evaluate_interval(expression, bounds, terms)
    except _EmptyRangeError:
        return None


def verify_finite_and_sign(equation: BaseEquation, sign: int, max_evaluations: int = 24) -> bool:
    """Return whether the result is proved finite, and of `sign` unless that is 0. False means no proof was found.

    If an input takes both signs, the result may reach zero, as m v^2 does between the tested values of v.
    """
    low, high = _RANGES_BY_SIGN[sign]
    if sign and _list_signed_symbols(equation):
        low, high = (0.0, high) if sign > 0 else (low, 0.0)
    return verify_output_range(equation, low, high, max_evaluations)


def verify_output_range(equation: BaseEquation, low: float, high: float, max_evaluations: int = 24) -> bool:
    """Return whether the result is proved finite and in [`low`, `high`] over the range of validity.

    An enclosure is loose if a quantity occurs twice, so such bounds are bisected, for `max_evaluations` at most.
    """
    interval = evaluate_interval(equation.expression, equation.validity, equation.terms)
    if interval and low <= interval.low and interval.high <= high:
        return True
    if sides := _split_by_sign(equation):
        return all(verify_output_range(equation.with_bounds(side), low, high, max_evaluations) for side in sides)
    if not (indices := _find_repeated_bounds(equation)):
        return False
    stack, has_proved_box = [(half, 1) for half in _bisect_bounds(equation.validity, indices[0])], False
    while stack:
        if len(stack) > max_evaluations:
            return False
        max_evaluations -= 1
        bounds, depth = stack.pop()
        try:
            interval = _evaluate_interval(equation.expression, bounds, equation.terms)
        except _EmptyRangeError:
            continue
        if interval and low <= interval.low and interval.high <= high:
            has_proved_box = True
        elif interval and (interval.high < low or interval.low > high):
            return False
        else:
            stack += [(half, depth + 1) for half in _bisect_bounds(bounds, indices[depth % len(indices)])]
    return has_proved_box


def _evaluate_interval(expression: Expr, bounds: Iterable[Bound], terms: Iterable[NamedTerm]) -> Interval | None:
    try:
        return Interval(*_Evaluator(bounds, {t.variable.name: t.expression for t in terms}).evaluate(expression))
    except _DOMAIN_ERRORS:
        return None


def _list_signed_symbols(equation: BaseEquation) -> list[Expr]:
    return [b.expression for b in equation.validity if b.low < 0 < b.high and isinstance(b.expression, Symbol)]


def _split_by_sign(equation: BaseEquation) -> list[list[Bound]]:
    """Return the bounds for x < 0 and for x > 0, for the first x of both signs whose abs(x) is bounded above zero."""
    for symbol in _list_signed_symbols(equation):
        if gap := next((b.low for b in equation.validity if b.low > 0 and b.expression == Call("abs", (symbol,))), 0):
            bound = next(b for b in equation.validity if b.expression == symbol)
            others = [other for other in equation.validity if other is not bound]
            sides = (bound.low, min(-gap, bound.high)), (max(gap, bound.low), bound.high)
            return [[*others, Bound(symbol, low, high)] for low, high in sides if low <= high]
    return []


def _bisect_bounds(bounds: tuple[Bound, ...], index: int) -> list[tuple[Bound, ...]]:
    bound = bounds[index]
    middle = math.sqrt(bound.low) * math.sqrt(bound.high) if bound.low > 0 else bound.low / 2 + bound.high / 2
    middle = 0.0 if bound.low < 0 < bound.high else min(max(middle, bound.low), bound.high)
    halves = Bound(bound.expression, middle, bound.high), Bound(bound.expression, bound.low, middle)
    return [(*bounds[:index], half, *bounds[index + 1 :]) for half in halves]


def _find_repeated_bounds(equation: BaseEquation) -> list[int]:
    """Return the indices of the bounds on repeated nodes, most frequent first. A repeated ratio's inputs count once."""
    indices = {b.expression: index for index, b in enumerate(equation.validity) if 0 < b.high - b.low < math.inf}
    operators = {node.operator for node in indices if isinstance(node, Call)}
    terms = {term.variable.name: term.expression for term in equation.terms}
    counts: Counter[Expr] = Counter()
    stack = [equation.expression]
    while stack:
        node = stack.pop()
        if isinstance(node, Symbol):
            counts[node] += 1
            if node.name in terms and counts[node] <= 2:
                stack.append(terms[node.name])
        elif isinstance(node, Call):
            if node.operator in operators and node in indices:
                counts[node] += 1
                if counts[node] > 1:
                    continue
            stack += node.operands
    return [indices[node] for node, count in counts.most_common() if count > 1 and node in indices]


class _EmptyRangeError(ArithmeticError):
    """No point satisfies all the bounds."""


class _Evaluator:
    """Evaluates ranges within `bounds`. Like `math`, it raises one of _DOMAIN_ERRORS if a value may be undefined."""

    def __init__(self, bounds: Iterable[Bound], terms: dict[str, Expr]) -> None:
        self.bounds, self.terms = list(bounds), terms
        self.term_ranges: dict[str, _Range] = {}
        self.ranges: dict[str, _Range] = {}
        self.bounds_by_operator: dict[str, list[Bound]] = {}
        for bound in self.bounds:
            if isinstance(node := bound.expression, Symbol):
                self.ranges[node.name] = _intersect(self.ranges.get(node.name, _UNBOUNDED), (bound.low, bound.high))
            elif isinstance(node, Call):
                self.bounds_by_operator.setdefault(node.operator, []).append(bound)

    def evaluate(self, node: Expr) -> _Range:
        if isinstance(node, Call):
            is_bounded = node.operator in self.bounds_by_operator
            result = self.evaluate_bounded_call(node) if is_bounded else self.evaluate_call(node)
        elif isinstance(node, Number):
            result = node.value, node.value
        elif isinstance(node, Lookup):
            result = _compute_hull([constant for _, constant in node.constants])
        else:
            name = node.name
            result = self.evaluate_term(name) if name in self.terms else self.ranges.get(name, _UNBOUNDED)
        if not -math.inf < result[0] <= result[1] < math.inf:
            raise OverflowError
        return result

    def evaluate_term(self, name: str) -> _Range:
        if name not in self.term_ranges:
            self.term_ranges[name] = _intersect(self.evaluate(self.terms[name]), self.ranges.get(name, _UNBOUNDED))
        return self.term_ranges[name]

    def evaluate_bounded_call(self, node: Call) -> _Range:
        ranges = [(b.low, b.high) for b in self.bounds_by_operator[node.operator] if b.expression == node]
        try:
            return reduce(_intersect, ranges, self.evaluate_call(node))
        except _DOMAIN_ERRORS:  # A point where a bounded subtree is undefined is outside the range.
            return reduce(_intersect, ranges, _UNBOUNDED)

    def evaluate_call(self, node: Call) -> _Range:
        if rule := _BINARY_RULES.get(node.operator):
            return reduce(rule, map(self.evaluate, node.operands))
        if node.operator != "if":
            return _UNARY_RULES[node.operator](*self.evaluate(node.operands[0]))
        endpoints: list[float] = []
        for condition, value in build_exclusive_branches(node):
            with suppress(_EmptyRangeError):
                endpoints += _Evaluator([*self.bounds, *self.infer_bounds(condition)], self.terms).evaluate(value)
        if not endpoints:
            raise _EmptyRangeError
        return _compute_hull(endpoints)

    def infer_bounds(self, condition: Expr) -> list[Bound]:
        """Return the bounds that `condition` implies. Both sides of each comparison must be defined."""
        assert isinstance(condition, Call)
        if condition.operator in ("and", "or"):
            bounds = [bound for operand in condition.operands for bound in self.infer_bounds(operand)]
            return bounds if condition.operator == "and" else []
        lesser, greater = condition.operands[:: -1 if ">" in condition.operator else 1]
        low, high = self.evaluate(lesser)[0], self.evaluate(greater)[1]
        if "=" not in condition.operator:
            low, high = math.nextafter(low, math.inf), math.nextafter(high, -math.inf)
        return [Bound(lesser, -math.inf, high), Bound(greater, low, math.inf)]


def _intersect(first: _Range, second: _Range) -> _Range:
    low, high = max(first[0], second[0]), min(first[1], second[1])
    if low > high:
        raise _EmptyRangeError
    return low, high


def _compute_hull(values: list[float]) -> _Range:
    return min(values), max(values)


def _widen(low: float, high: float) -> _Range:
    """Add a margin for the rounding error of another math library, without crossing zero."""
    low = 0.0 if 0 < low < _UNDERFLOW else low - abs(low) * _RELATIVE_ERROR
    high = 0.0 if -_UNDERFLOW < high < 0 else high + abs(high) * _RELATIVE_ERROR
    return low, high


def _multiply(left: _Range, right: _Range) -> _Range:
    (a, b), (c, d) = left, right
    low, high = (a * c, b * d) if a >= 0 and c >= 0 else _compute_hull([a * c, a * d, b * c, b * d])
    if high - low < math.inf:
        return low, high
    raise OverflowError  # Immediately, or a later factor of zero would hide it.


def _divide(left: _Range, right: _Range) -> _Range:
    (a, b), (c, d) = left, right
    if c <= 0 <= d:
        raise ZeroDivisionError
    return _compute_hull([a / c, a / d, b / c, b / d])


def _evaluate_power(base: _Range, exponent: _Range) -> _Range:
    (a, b), (c, d) = base, exponent
    if c == d:
        candidates = [math.pow(a, c), math.pow(b, c)]
        return _widen(*_compute_hull([*candidates, math.pow(0, c)] if a < 0 < b else candidates))
    if a < 0:
        raise ValueError
    return _widen(*_compute_hull([math.pow(x, p) for x in base for p in exponent]))


def _evaluate_increasing(function: Callable[[float], float], low: float, high: float) -> _Range:
    return _widen(function(low), function(high))


def _contains_phase(low: float, high: float, phase: float, period: float) -> bool:
    """Return whether [`low`, `high`] may contain `phase` plus an integer multiple of `period`."""
    margin = 1e-12 * (1 + abs(low) + abs(high))
    return math.floor((high + margin - phase) / period) >= math.ceil((low - margin - phase) / period)


def _evaluate_sinusoid(function: Callable[[float], float], peak: float, low: float, high: float) -> _Range:
    minimum, maximum = _widen(*_compute_hull([function(low), function(high)]))
    minimum = -1.0 if _contains_phase(low, high, peak + math.pi, math.tau) else max(minimum, -1.0)
    return minimum, 1.0 if _contains_phase(low, high, peak, math.tau) else min(maximum, 1.0)


def _evaluate_tangent(low: float, high: float) -> _Range:
    if _contains_phase(low, high, math.pi / 2, math.pi):
        raise ZeroDivisionError
    return _widen(math.tan(low), math.tan(high))


_BINARY_RULES: dict[str, Callable[[_Range, _Range], _Range]] = {
    "+": lambda left, right: (left[0] + right[0], left[1] + right[1]),
    "*": _multiply,
    "/": _divide,
    "^": _evaluate_power,
    "min": lambda left, right: (min(left[0], right[0]), min(left[1], right[1])),
    "max": lambda left, right: (max(left[0], right[0]), max(left[1], right[1])),
}
_UNARY_RULES: dict[str, Callable[[float, float], _Range]] = {
    "neg": lambda low, high: (-high, -low),
    "abs": lambda low, high: (max(low, -high, 0.0), max(-low, high)),
    "sqrt": lambda low, high: (math.sqrt(low), math.sqrt(high)),
    "ln": partial(_evaluate_increasing, math.log),
    **{name: partial(_evaluate_increasing, getattr(math, name)) for name in ("exp", "log10", "asin", "atan", "tanh")},
    "sin": partial(_evaluate_sinusoid, math.sin, math.pi / 2),
    "cos": partial(_evaluate_sinusoid, math.cos, 0.0),
    "tan": _evaluate_tangent,
    "acos": lambda low, high: _widen(math.acos(high), math.acos(low)),
}
