"""Rounds the constants that a unit conversion left long, as ACI 318 prints both 0.17 sqrt(MPa) and 2 sqrt(psi)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.expressions.ast.conditions import COMPARISONS, normalize_condition
from eqgen.expressions.ast.evaluation import Columns
from eqgen.expressions.ast.nodes import Call, Expr, Lookup, NamedTerm, Number, Symbol, call, collect_names, walk
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.notes import list_notes
from eqgen.expressions.text.printer import round_directed
from eqgen.expressions.validity.bounds import Bound

TOLERANCE = 0.025
"""The largest relative change of a constant, and of the result."""
_MAX_DIGITS, _SHORT_DIGITS, _LIMIT_DIGITS = 6, 4, 3
_MAX_CONSTANT_COUNT = 100
_MIN_AGREEING_FRACTION = 0.95
_SAMPLE_SIZE, _OPEN_RANGE = 4000, (1e-3, 1e5)


def shorten_constants[E: BaseEquation](converted: E, original: BaseEquation) -> E:
    """Give each constant of `converted` that `original` lacks the fewest digits that keep the result within TOLERANCE.

    A calibrated equation is rounded only to its safe side, and the range of any is rounded inward.
    """
    points, side = _sample_points(converted), _find_safe_side(converted)
    exact = converted.evaluate(points)
    unchanged = set(_list_constants(original))
    pending = [value for value in _list_constants(converted) if not _is_short(value) and value not in unchanged]
    if len(pending) > _MAX_CONSTANT_COUNT:
        raise InputError(
            f"At most {_MAX_CONSTANT_COUNT} constants can be rounded, not {len(pending)}. Convert it exactly."
        )
    rounded, current = dict[float, float](), exact
    for digits in range(1, _MAX_DIGITS + 1):
        for value in (value for value in pending if value not in rounded):
            for candidate in _list_candidates(value, digits):
                result = _replace_constants(converted, rounded | {value: candidate}).evaluate(points)
                is_safe = not side or (side * (result - current) >= 0).all()
                if is_safe and np.abs(_compute_deviations(result, exact)).max() <= TOLERANCE:
                    rounded[value], current = candidate, result
                    break
    equation = replace(
        _replace_constants(converted, rounded),
        validity=tuple(map(_round_bound, converted.validity)),
        conditions=tuple(replace(c, expression=_round_condition(c.expression)) for c in converted.conditions),
        alternatives=tuple(map(shorten_constants, converted.alternatives, original.alternatives, strict=True)),
    )
    if not rounded:
        return equation
    deviations = 100 * _compute_deviations(current, exact)
    effect = "lowers" if deviations.max() <= 0 else "raises" if deviations.min() >= 0 else "changes"
    note = Message("expressions.rounded_constants", effect=effect, size=math.ceil(10 * np.abs(deviations).max()) / 10)
    return _update_held_out(replace(equation, notes=(*equation.notes, note)), converted)


def is_within_rounding(rounded: BaseEquation, exact: BaseEquation) -> bool:
    """Return whether two equations in the same units differ by no more than `shorten_constants` could cause.

    A few points may differ by more, as those between a rounded breakpoint and the exact one do.
    """
    points = _sample_points(exact)
    deviations = np.abs(_compute_deviations(rounded.evaluate(points), exact.evaluate(points)))
    return bool(np.mean(deviations <= TOLERANCE) >= _MIN_AGREEING_FRACTION)


def evaluate_training_set(equation: BaseEquation) -> FloatArray | None:
    """Return the result for each stored test, or None unless they have their measured values and every input."""
    tests = equation.training_set
    if not tests or tests.measured is None or any(v.name not in tests.columns for v in equation.required_inputs):
        return None
    return np.broadcast_to(_evaluate_required(equation, tests.columns), tests.measured.shape)


def _evaluate_required(equation: BaseEquation, columns: Columns) -> FloatArray:
    """Evaluate without the terms that only the range uses, whose inputs `columns` may lack."""
    return replace(equation, terms=tuple(equation.definitions[:-1])).evaluate(columns)


def _find_safe_side(equation: BaseEquation) -> int:
    """Return -1 for a calibrated resistance, +1 for a calibrated demand, and else 0.

    An older file does not record which it is, so its tests decide. They cannot in general: at measured inputs, a
    resistance that credits a nominal ratio may lie above them.
    """
    if not equation.is_calibrated:
        return 0
    if equation.high_is_unsafe is not None:
        return 1 if equation.high_is_unsafe else -1
    if equation.held_out:
        return 1 if np.nanmedian(equation.held_out_predictions - equation.held_out.measured) > 0 else -1
    tests = equation.training_set
    columns = _fill_levels(equation, tests.columns, len(tests)) if tests else {}
    if not tests or tests.measured is None or any(v.name not in columns for v in equation.required_inputs):
        raise InputError("The calibrated equation stores no tests, so its safe side is unknown. Calibrate it again.")
    return 1 if np.nanmedian(_evaluate_required(equation, columns) - tests.measured) > 0 else -1


def _fill_levels(equation: BaseEquation, columns: Columns, row_count: int) -> Columns:
    """Return `columns` with each category cycling through its levels."""
    levels = {name: np.resize(np.array(values, object), row_count) for name, values in equation.categories.items()}
    return {**columns, **levels}


def _sample_points(equation: BaseEquation) -> Columns:
    """Return the stored tests, and random points inside the range of validity, where the result is finite."""
    random, tests = np.random.default_rng(0), equation.training_set
    stored = tests.columns if tests else {}
    test_count, columns = len(tests) if tests and stored else 0, {}
    for name in (variable.name for variable in equation.inputs if variable.name not in equation.categories):
        bounds = [bound for bound in equation.validity if bound.expression == Symbol(name)]
        low = max((bound.low for bound in bounds if math.isfinite(bound.low)), default=None)
        high = min((bound.high for bound in bounds if math.isfinite(bound.high)), default=None)
        values = _sample_interval(low, high, random.random(_SAMPLE_SIZE + test_count))
        values[:test_count] = stored.get(name, values[:test_count])
        columns[name] = values
    points = _fill_levels(equation, columns, _SAMPLE_SIZE + test_count)
    # A bound on an input that the result does not use may admit one value only, which no random point would meet.
    unused = {variable.name for variable in set(equation.inputs) - set(equation.required_inputs)}
    validity = tuple(bound for bound in equation.validity if unused.isdisjoint(collect_names(bound.expression)))
    is_valid = np.isfinite(equation.evaluate(points)) & ~replace(equation, validity=validity).outside(points)
    if not is_valid.any():
        raise InputError("No point inside the range of validity was found, so the rounding cannot be checked.")
    return {name: values[is_valid] for name, values in points.items()}


def _sample_interval(low: float | None, high: float | None, fractions: FloatArray) -> FloatArray:
    """Return the values at `fractions` of the interval, on a logarithmic scale if it is positive. None is open."""
    if low is None:
        low = _OPEN_RANGE[0] if high is None or high > _OPEN_RANGE[0] else high
    if high is None:
        low, high = low or _OPEN_RANGE[0], max(_OPEN_RANGE[1], 10 * low)
    return low * (high / low) ** fractions if low > 0 else low + (high - low) * fractions


def _compute_deviations(result: FloatArray, exact: FloatArray) -> FloatArray:
    """Return relative differences. If `exact` reaches zero, they are relative to at least a tenth of its mean size."""
    floor = 0 if exact.min() > 0 or exact.max() < 0 else 0.1 * np.abs(exact).mean() or 1
    return (result - exact) / np.maximum(np.abs(exact), floor)


def _list_candidates(value: float, digits: int) -> list[float]:
    """Return the two neighbours of `value` at `digits` that are within TOLERANCE of it, the nearer first."""
    candidates = sorted(
        (round_directed(value, digits, upward) for upward in (False, True)), key=lambda x: abs(x - value)
    )
    return [candidate for candidate in candidates if abs(candidate / value - 1) <= TOLERANCE]


def _is_short(value: float) -> bool:
    return float(f"{value:.{_SHORT_DIGITS}g}") == value


def _get_key(value: float) -> float:
    """Return `value` without the digits in which two conversions of one constant can differ."""
    return float(f"{value:.9g}")


def _list_constants(equation: BaseEquation) -> list[float]:
    def iter_values() -> Iterator[float]:
        for node in walk(*(term.expression for term in equation.definitions)):
            if isinstance(node, Number):
                yield node.value
            elif isinstance(node, Lookup):
                yield from (value for _, value in node.constants)

    return list(dict.fromkeys(map(_get_key, iter_values())))


def _replace_constants[E: BaseEquation](equation: E, replacements: Mapping[float, float]) -> E:
    def replace_value(value: float) -> float:
        return replacements.get(_get_key(value), value)

    def visit(node: Expr) -> Expr:
        if isinstance(node, Lookup):
            return Lookup(node.name, tuple((level, replace_value(value)) for level, value in node.constants))
        if isinstance(node, Number):
            return Number(replace_value(node.value))
        return node.map_operands(visit) if isinstance(node, Call) else node

    terms = tuple(NamedTerm(term.variable, visit(term.expression)) for term in equation.terms)
    return replace(equation, expression=visit(equation.expression), terms=terms)


def _round_limit(value: float, upward: bool) -> float:
    return value if _is_short(value) else round_directed(_get_key(value), _LIMIT_DIGITS, upward)


def _round_bound(bound: Bound) -> Bound:
    low, high = _round_limit(bound.low, upward=True), _round_limit(bound.high, upward=False)
    return replace(bound, low=low, high=high) if low <= high else bound


def _round_condition(condition: Expr) -> Expr:
    """Round each limit of an inequality so that `condition` admits no new case."""

    def visit(node: Expr) -> Expr:
        match node:
            case Call("and" | "or"):
                return node.map_operands(visit)
            case Call(operator, operands) if operator in COMPARISONS and operator != "==":
                directions = (operator[0] == "<", operator[0] == ">")
                pairs = zip(operands, directions, strict=True)
                return call(
                    operator, *(Number(_round_limit(x.value, up)) if isinstance(x, Number) else x for x, up in pairs)
                )
        return node

    normalized = normalize_condition(condition)
    return condition if (rounded := visit(normalized)) == normalized else rounded


def _update_held_out[E: BaseEquation](equation: E, exact: BaseEquation) -> E:
    """Scale each held-out prediction as the rounding scaled that test's result. Without those tests, drop them."""
    if not (held_out := equation.held_out):
        return equation
    before, after, tests = evaluate_training_set(exact), evaluate_training_set(equation), equation.training_set
    if before is None or after is None or not tests or not tests.has_measured(np.array(held_out.measured)):
        return replace(equation, held_out=None, notes=tuple(list_notes(equation)))
    with np.errstate(all="ignore"):
        factors = np.where(before == 0, 1, after / before)
    return replace(equation, held_out=replace(held_out, predictions=tuple((factors * held_out.predictions).tolist())))
