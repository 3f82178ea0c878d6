"""Bounds on the result that are formulas, such as a buckling load. They are imposed by wrapping it in min or max."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Equation, Expr, NamedTerm, Number, Symbol, Variable, call, evaluate, to_text
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.expressions.transforms.rescaling import Affine
from eqgen.symbolic.constraints.shape import Constraints, SatisfiedConstraint
from eqgen.symbolic.settings import Steering
from eqgen.symbolic.steering.anchors import PointConstraint
from eqgen.symbolic.steering.template import split_declared_constants
from eqgen.units import read_unit

_MAX_VIOLATION_FACTOR = 10
"""A bound that the median row violates by this factor is taken to be in the wrong unit."""
_MAX_SLACK_FACTOR = 300
"""So is an upper bound that exceeds every row by this factor, as one in N would for a result in kN."""


class FormulaBound(NamedTuple):
    """`operator` is "min" for an upper bound, or "max". `columns` are the names that the table must supply."""

    operator: str
    expression: Expr
    terms: tuple[NamedTerm, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def description(self) -> Message:
        return Message(
            "search.at_most" if self.operator == "min" else "search.at_least", bound=to_text(self.expression)
        )


def parse_formula_bounds(steering: Steering, variables: Sequence[Variable], target: Variable) -> list[FormulaBound]:
    """Return those of `steering.at_least` and `steering.at_most` that are not numbers, in the target's unit."""
    bounds, available = [], {variable.name for variable in variables} - {target.name}
    for operator, key in (("max", "at_least"), ("min", "at_most")):
        if not isinstance(text := getattr(steering, key), str):
            continue
        parsed, option = Equation.parse(text, [*variables, target]), format_option(key)
        terms, constant_names = split_declared_constants(parsed.terms, variables)
        if unknown := [variable.name for variable in parsed.inputs if variable.name not in available]:
            reason = "is the target" if unknown[0] == target.name else "is not a column"
            raise InputError(
                f"{option} uses {unknown[0]}, which {reason}. Add a column with {format_option('define')}."
            )
        if collisions := [term.variable.name for term in terms if term.variable.name in {*available, target.name}]:
            raise InputError(f"{option} defines {collisions[0]}, which is already a column. Give it another name.")
        expression, new = parsed.expression, read_unit(target.unit)
        old = read_unit(next((v.unit for v in parsed.variables if Symbol(v.name) == expression), ""))
        if old.dimensions is not None and new.dimensions is not None and old.label != new.label:
            if old.dimensions != new.dimensions or old.has_offset or new.has_offset:
                raise InputError(f"{option} is in {old.label}, and {target.name} in {new.label}. Give it in that unit.")
            expression = Affine(expression, old.factor / new.factor).to_expression()
        bounds.append(FormulaBound(operator, expression, terms, (*(v.name for v in parsed.inputs), *constant_names)))
    return bounds


def verify_formula_bounds(
    bounds: Sequence[FormulaBound], constraints: Constraints, dataset: Dataset
) -> Iterator[SatisfiedConstraint]:
    """Yield each of `bounds`, proved if no opposite bound can cross it. Raise InputError if one does in a row."""
    numeric = [("max", constraints.lower_bound), ("min", constraints.upper_bound)]
    everything = [*bounds, *(FormulaBound(operator, Number(x)) for operator, x in numeric if math.isfinite(x))]
    is_proved = True
    for low, high in permutations(everything, 2):
        if (low.operator, high.operator) == ("max", "min") and (low in bounds or high in bounds):
            gap = call("+", high.expression, call("neg", low.expression))
            if count := int((evaluate(gap, dataset.columns) < 0).sum()):
                raise InputError(
                    f"The constraints contradict each other: the result cannot be both {low.description} and "
                    f"{high.description} for {count} of the tests. Change or drop one."
                )
            is_proved &= verify_output_range(dataset.build_equation(gap), 0, math.inf)
    for bound in bounds:
        values = evaluate(bound.expression, dataset.columns)
        if count := int((~np.isfinite(values)).sum()):
            raise InputError(f"The bound {to_text(bound.expression)} is not a number for {count} of the tests.")
        ratio = float(np.median(values / dataset.measured)) if dataset.sign > 0 else 0.0
        if ratio > 0 and (1 / ratio if bound.operator == "min" else ratio) > _MAX_VIOLATION_FACTOR:
            raise InputError(
                f"The result cannot be {bound.description}, which is typically {ratio:.2g} times "
                f"{dataset.target.name}. Check that the bound is in the unit of {dataset.target.name}."
            )
        slack = float(np.min(values / dataset.measured)) if ratio > 0 and bound.operator == "min" else 0.0
        if slack > _MAX_SLACK_FACTOR:
            raise InputError(
                f"The bound {to_text(bound.expression)} is over {slack:.0f} times {dataset.target.name} in every test, "
                f"so it would never apply. Check that the bound is in the unit of {dataset.target.name}."
            )
        yield SatisfiedConstraint(bound.description, is_proved)


def check_anchors_within_bounds(
    bounds: Sequence[FormulaBound], anchors: Sequence[PointConstraint], dataset: Dataset
) -> None:
    for bound, anchor in product(bounds, anchors):
        rows = anchor.project_rows(dataset)
        if not np.allclose(evaluate(call(bound.operator, anchor.value, bound.expression), rows.columns), rows.measured):
            raise InputError(
                f"The constraints contradict each other: the result cannot be both {anchor.description} and "
                f"{bound.description}. Change or drop one."
            )
