"""Point constraints, such as a factor of 1 at 20 °C: embedded in the template, or else imposed by weighted rows."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import (
    Equation,
    Expr,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    evaluate,
    parse_expression,
    substitute,
    to_text,
)
from eqgen.expressions.text.printer import format_float
from eqgen.symbolic.canonical.template import PLACEHOLDER

HARD_ANCHOR_WEIGHT = 1e10
"""A row weight under which an anchor survives the rounding of the constants."""
_ROWS_PER_ANCHOR = 20
_RELATIVE_TOLERANCE = 1e-6


class PointConstraint(NamedTuple):
    """Where the input `name` equals `position`, the result equals `value`, whatever the other inputs are."""

    name: str
    position: float
    value: Expr

    @property
    def description(self) -> Message:
        return Message("symbolic.anchor", value=to_text(self.value), name=self.name, at=format_float(self.position))

    def is_satisfied(self, equation: Equation, dataset: Dataset) -> bool:
        rows, tolerance = self.project_rows(dataset), _RELATIVE_TOLERANCE * np.abs(dataset.measured).mean()
        return np.allclose(equation.evaluate(rows.columns), rows.measured, 0, tolerance)

    def project_rows(self, dataset: Dataset) -> Dataset:
        """Return the rows with the input set to `position` and the target to `value`."""
        column = np.full(len(dataset), self.position)
        rows = replace(dataset, values={v: column if v.name == self.name else x for v, x in dataset.values.items()})
        return replace(rows, measured=evaluate(self.value, rows.columns))


def parse_anchor(text: str, variables: Sequence[Variable], resolve_name: Callable[[str], str]) -> PointConstraint:
    """Parse "T=20: 1" or "T=20: f_c0". `resolve_name` returns the identifier of a numeric column, or raises."""
    parts = re.fullmatch(r"([^=]+)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*:(.+)", text.strip())
    if not parts:
        raise InputError(
            f'{format_option("anchors", text)} is not an input, its value and the result there. Write it as "T=20: 1".'
        )
    name, position, value = resolve_name(parts[1].strip()), float(parts[2]), parse_expression(parts[3], variables)
    for used in collect_names(value):
        resolve_name(used)
    return PointConstraint(name, position, substitute(value, {name: Number(position)}))


def embed_anchors(template: Expr, anchors: Sequence[PointConstraint], terms: Sequence[NamedTerm]) -> Expr:
    """Replace ? by p + (x - a)*(x - b)*...*?, where p is the simplest interpolant of `anchors`: they hold exactly."""
    values = [_solve_for_placeholder(template, anchor, terms) for anchor in anchors]
    names = {anchor.name for anchor in anchors}
    vanishing = call("*", *(_build_difference(anchor.name, anchor.position) for anchor in anchors), PLACEHOLDER)
    if len(set(values)) == 1:
        if names.intersection(collect_names(value := values[0])):
            raise InputError("An anchor's value cannot use an input that has an anchor of its own.")
        if isinstance(value, Number):
            inner = call("+", value, vanishing) if value.value else vanishing
        else:
            inner = call("*", value, call("+", Number(1.0), vanishing))
    elif len(names) == 1:
        inner = call("+", *_build_lagrange_terms(anchors, values), vanishing)
    else:
        both = " and ".join(anchor.description for anchor in anchors)
        raise InputError(
            f"The anchors contradict each other where they meet: {both}. Give them one value, or drop one."
        )
    return substitute(template, {PLACEHOLDER.name: inner})


def append_anchor_rows(
    dataset: Dataset, weights: FloatArray | None, anchors: Sequence[PointConstraint], weight: float, sign: int
) -> tuple[Dataset, FloatArray]:
    """Append rows of `weight` at each anchor. Under a log loss (`sign` is not 0), only those of that sign get rows."""
    subsample = dataset.subsample_rows(_ROWS_PER_ANCHOR, np.random.default_rng(0))
    weights = np.ones(len(dataset)) if weights is None else weights
    for rows in (anchor.project_rows(subsample) for anchor in anchors):
        if not sign or rows.sign == sign:
            dataset, weights = dataset.concatenate(rows), np.concatenate([weights, np.full(len(rows), weight)])
    return dataset, weights


def _solve_for_placeholder(template: Expr, anchor: PointConstraint, terms: Sequence[NamedTerm]) -> Expr:
    if template == PLACEHOLDER:
        return anchor.value
    import sympy

    from eqgen.expressions.sympy_conversion import from_sympy, to_sympy

    unknown = sympy.Symbol(PLACEHOLDER.name)
    bindings: dict[str, Expr] = {anchor.name: Number(anchor.position)}
    for term in terms:  # Terms of the input are evaluated at the anchor too, or ? would cancel them everywhere.
        if bindings.keys() & set(collect_names(term.expression)):
            bindings.setdefault(term.variable.name, substitute(term.expression, bindings))
    at_anchor = to_sympy(substitute(template, bindings))
    slope = at_anchor.diff(unknown)
    if slope == 0 or slope.has(unknown, sympy.nan):
        raise InputError(
            f"The ? of this form cannot be made to give {anchor.description}. Let it multiply or add to the rest."
        )
    return from_sympy((to_sympy(anchor.value) - at_anchor.subs(unknown, 0)) / slope)


def _build_lagrange_terms(anchors: Sequence[PointConstraint], values: Sequence[Expr]) -> list[Expr]:
    terms: list[Expr] = []
    for (name, position, _), value in zip(anchors, values, strict=True):
        others = [other.position for other in anchors if other.position != position]
        if value != Number(0.0):
            # Each factor is written to be positive at this anchor: (1200 - T)/1180.
            factors = [_build_difference(name, other, is_reversed=other > position) for other in others]
            denominator = math.prod(abs(position - other) for other in others)
            terms.append(call("/", call("*", *[value] * (value != Number(1.0)), *factors), Number(denominator)))
    return terms


def _build_difference(name: str, position: float, is_reversed: bool = False) -> Expr:
    if is_reversed:
        return call("+", Number(position), call("neg", Symbol(name)))
    return call("+", Symbol(name), Number(-position)) if position else Symbol(name)
