"""Resolves the user's settings and steering against a dataset, and rejects what no equation could satisfy."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.data.cells import Origin
from eqgen.data.column import find_column_index
from eqgen.expressions import (
    Call,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    call,
    evaluate,
    parse_expression,
    substitute,
    to_text,
)
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.expressions.ast.nodes import ConstantVariable
from eqgen.optimize.templates.hints import parse_hints
from eqgen.surrogates import Definition
from eqgen.surrogates.surrogate import Surrogate
from eqgen.symbolic.canonical.template import PLACEHOLDER
from eqgen.symbolic.constraints.shape import Constraints, SatisfiedConstraint
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.symbolic.steering.anchors import PointConstraint, parse_anchor
from eqgen.symbolic.steering.dimensionless import build_dimensionless_layout
from eqgen.symbolic.steering.formula_bounds import (
    FormulaBound,
    check_anchors_within_bounds,
    parse_formula_bounds,
    verify_formula_bounds,
)
from eqgen.symbolic.steering.proportionality import make_proportional
from eqgen.symbolic.steering.template import Template, parse_template


class PiecewiseSpec(NamedTuple):
    """The input that has the breakpoints, and the number of pieces if the user fixed it."""

    name: str
    piece_count: int | None


@dataclass(frozen=True)
class SearchConfig:
    """The same for every fold. `sign` is the target's if the loss is on ln(measured/predicted), and otherwise 0.

    `template` is a bare ? unless the user passed a form, and `categories` are those that the search may use.
    """

    settings: SearchSettings
    steering: Steering
    sign: int
    template: Template
    categories: tuple[str, ...]
    required: tuple[str, ...]
    constraints: Constraints
    anchors: tuple[PointConstraint, ...]
    piecewise: PiecewiseSpec | None
    teacher: Any
    notes: tuple[str, ...]
    formula_bounds: tuple[FormulaBound, ...] = ()
    built_in_constraints: tuple[SatisfiedConstraint, ...] = ()
    """Those that every equation satisfies by construction."""

    @property
    def uses_anchor_rows(self) -> bool:
        """Whether weighted rows impose the anchors, because an embedded factor (T - 20) would curve every piece."""
        return bool(self.piecewise and self.anchors) and all(anchor.value != Number(0.0) for anchor in self.anchors)

    @property
    def is_homogeneous(self) -> bool:
        return self.steering.dimensionless or bool(self.steering.repeating or self.steering.pi_groups)


def resolve_search_config(dataset: Dataset, settings: SearchSettings, steering: Steering) -> SearchConfig:
    variables = [*dataset.values, *map(_declare_term, dataset.terms)]
    numeric = [variable for variable in variables if np.asarray(dataset.columns[variable.name]).dtype.kind == "f"]

    def resolve_name(name: str) -> str:
        if any(name in (variable.name, variable.header) for variable in variables if variable not in numeric):
            raise InputError(f"{name} is a category, and only numeric columns can be required or constrained.")
        return numeric[find_column_index(name, numeric, Origin("The list of inputs"))].name

    directions = ((steering.increasing, 1), (steering.decreasing, -1))
    monotonicity = tuple(dict.fromkeys((resolve_name(name), sign) for names, sign in directions for name in names))
    if defined := [name for name, _ in monotonicity if any(term.variable.name == name for term in dataset.terms)]:
        raise InputError(f"{defined[0]} is a formula of other columns. Constrain the trend in those instead.")
    low, high = (None if isinstance(limit, str) else limit for limit in (steering.at_least, steering.at_most))
    constraints = Constraints(monotonicity, -math.inf if low is None else low, math.inf if high is None else high)
    anchors = tuple(dict.fromkeys(parse_anchor(text, variables, resolve_name) for text in steering.anchors))
    if reason := next(_iter_contradictions(constraints, anchors, dataset), None):
        raise InputError(f"The constraints contradict each other: {reason}. Change or drop one.")
    if steering.start:
        raise InputError("Only eqgen.fit can start from an equation. Write it as a form instead, ending in * ?.")
    if steering.engine == "pysr":
        from eqgen.symbolic.backends.pysr_backend import find_pysr_interpreter

        find_pysr_interpreter()  # Raises before any work is done if PySR is missing.
    template, categories = _split_categories(parse_template(steering.form or "?", variables, dataset.target), dataset)
    bounds = parse_formula_bounds(steering, variables, dataset.target)
    template = _add_terms(template, [term for bound in bounds for term in bound.terms])
    notes: tuple[str, ...] = ()
    if categories and steering.engine != "native":
        notes, categories = (Message("symbolic.numeric_engine", engine=steering.engine, names=categories),), ()
    defined_names = {term.variable.name for term in dataset.terms}
    is_searched = settings.structure == "design" and template.has_placeholder
    if is_searched and (
        names := [v.name for v in (*dataset.inputs, dataset.target) if not v.unit and v.name not in defined_names]
    ):
        notes += (Message("symbolic.missing_units", names=names),)
    if settings.loss == "relative" and not dataset.sign:
        raise InputError(
            f"A relative loss needs a target that keeps one sign, but {dataset.target.name} runs from "
            f"{dataset.measured.min():g} to {dataset.measured.max():g}. Pass {format_option('loss', 'absolute')}."
        )
    config = SearchConfig(
        settings,
        steering,
        0 if settings.loss == "absolute" else dataset.sign,
        template,
        categories,
        tuple(map(resolve_name, steering.require)),
        constraints,
        anchors,
        _parse_piecewise(steering.piecewise, resolve_name) if steering.piecewise else None,
        _build_teacher(steering.teacher, settings.seed) if steering.teacher else None,
        notes,
    )
    if config.is_homogeneous and template.has_placeholder and template.arguments is None:
        config = _apply_dimensionless_groups(config, dataset, tuple(map(resolve_name, steering.repeating)), variables)
    elif steering.repeating or steering.pi_groups:
        raise InputError(
            f"{format_option('repeating')} and {format_option('pi_groups')} choose what a bare ? depends on, and this "
            f"form has none. Pass {format_option('dimensionless', True)} to check that its units balance."
        )
    dataset = replace(dataset, terms=(*dataset.terms, *template.terms))
    config = _build_in_constraints(
        config, dataset, bounds, list(dict.fromkeys(map(resolve_name, steering.proportional)))
    )
    _validate_template(config, dataset)
    return config


def _declare_term(term: NamedTerm) -> Variable:
    if isinstance(term.expression, Number):
        return ConstantVariable(**vars(term.variable), value=term.expression.value)
    return term.variable


def _add_terms(template: Template, terms: Sequence[NamedTerm]) -> Template:
    merged = tuple(dict.fromkeys([*template.terms, *terms]))
    names = [*template.constants, *(term.variable.name for term in (*merged, *template.written[:-1]))]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{repeated[0]} has two meanings among the form and the bounds. Rename one.")
    return replace(template, terms=merged)


def _build_in_constraints(
    config: SearchConfig, dataset: Dataset, bounds: list[FormulaBound], proportional: list[str]
) -> SearchConfig:
    """Return `config` with `bounds`, and with a template that is proportional to each input in `proportional`."""
    template, satisfied = config.template, list(verify_formula_bounds(bounds, config.constraints, dataset))
    check_anchors_within_bounds(bounds, config.anchors, dataset)
    numeric = [FormulaBound("max", Number(config.constraints.lower_bound))]
    numeric += [FormulaBound("min", Number(config.constraints.upper_bound))]
    infinite = (Number(-math.inf), Number(math.inf))
    limits = {str(x.description): x.expression for x in (*bounds, *numeric) if x.expression not in infinite}
    limits |= {anchor.description: anchor.value for anchor in config.anchors}
    for name in proportional:
        template = make_proportional(template, name, dataset, limits)
        is_proved = config.template.expression == PLACEHOLDER  # A user's form is only probed.
        satisfied.append(SatisfiedConstraint(Message("symbolic.proportional", name=name), is_proved))
    return replace(config, template=template, formula_bounds=tuple(bounds), built_in_constraints=tuple(satisfied))


def _iter_contradictions(constraints: Constraints, anchors: Sequence[PointConstraint], data: Dataset) -> Iterator[str]:
    low, high = constraints.lower_bound, constraints.upper_bound
    for name, sign in constraints.monotonicity:
        if sign > 0 and (name, -1) in constraints.monotonicity:
            yield f"the result cannot be both increasing and decreasing in {name}"
    if low >= high:
        yield f"at least {low:g} and at most {high:g} leave nothing to fit"
    for anchor in anchors:
        value = data.build_equation(anchor.value)
        if constraints.is_bounded and not verify_output_range(value, low, high):
            bound = f"at most {high:g}" if verify_output_range(value, low, math.inf) else f"at least {low:g}"
            yield f"the result cannot be both {anchor.description} and {bound} over the range of the tests"
    for first, second in combinations(sorted(anchors, key=lambda anchor: anchor.position), 2):
        both = f"{first.description} and {second.description}"
        if first.value != second.value and (first.name != second.name or first.position == second.position):
            yield f"the result cannot be both {both}" + " where they meet" * (first.name != second.name)
        elif isinstance(first.value, Number) and isinstance(second.value, Number):
            for name, sign in constraints.monotonicity:
                if name == first.name and sign * (second.value.value - first.value.value) < 0:
                    yield f"{both} is not {'in' if sign > 0 else 'de'}creasing in {name}"


def _split_categories(template: Template, dataset: Dataset) -> tuple[Template, tuple[str, ...]]:
    """Return `template` with only numeric arguments, and the categories for which the search may fit constants."""
    if template.arguments is None:
        return template, tuple(dataset.levels)
    text_symbols = {Symbol(variable.name) for variable, column in dataset.values.items() if column.dtype.kind != "f"}
    categories = tuple(name for name in dataset.levels if Symbol(name) in template.arguments)
    return replace(template, arguments=tuple(x for x in template.arguments if x not in text_symbols)), categories


def _build_teacher(teacher: str | Definition, seed: int) -> Surrogate:
    definition = Definition.resolve(teacher)
    if definition.weights is not None:
        name = definition.name
        raise InputError(f"{name} has published weights, and a teacher must be trained in each fold. Choose another.")
    return Surrogate(definition, seed)


def _parse_piecewise(text: str, resolve_name: Callable[[str], str]) -> PiecewiseSpec:
    name, count = re.fullmatch(r"(.*?)(?::\s*(\d{1,9}))?", text.strip(), re.DOTALL).groups()  # type: ignore[union-attr]
    if not 2 <= int(count or 2) <= 6:
        raise InputError(f'{format_option("piecewise", text)} asks for {count} pieces. Ask for 2 to 6, as in "T:3".')
    return PiecewiseSpec(resolve_name(name.strip()), int(count) if count else None)


def _apply_dimensionless_groups(
    config: SearchConfig, dataset: Dataset, repeating: tuple[str, ...], variables: list[Variable]
) -> SearchConfig:
    """Make a bare ? a function of dimensionless groups. If it is the whole form, scale it to the target's unit."""
    positive = [name for name, column in dataset.input_columns.items() if column.min() > 0]
    groups = [parse_expression(text, variables) for text in config.steering.pi_groups]
    expression = config.template.expression
    target = dataset.target if expression == PLACEHOLDER else Variable("?", "-")
    layout = build_dimensionless_layout(dataset.inputs, target, positive, repeating, groups)
    if (scale := layout.scale) != Number(1):
        numerator, *denominator = scale.operands if isinstance(scale, Call) and scale.operator == "/" else (scale,)
        product = PLACEHOLDER if numerator == Number(1) else call("*", numerator, PLACEHOLDER)
        expression = call("/", product, *denominator) if denominator else product
    template = replace(config.template, expression=expression, arguments=layout.groups)
    return replace(config, template=template, notes=(*config.notes, *layout.notes))


def _validate_template(config: SearchConfig, dataset: Dataset) -> None:
    template = config.template
    if template.constants:
        parse_hints(config.steering.constants, template.constants)
    elif config.steering.constants:
        raise InputError(
            f"{format_option('constants')} applies to the named constants of a form, and there are none. "
            f"Pass {format_option('form')}."
        )
    defined = {term.variable.name for term in dataset.terms}.intersection(anchor.name for anchor in config.anchors)
    if defined and not template.has_placeholder:
        raise InputError(
            f"{min(defined)} is a formula of other columns. Anchor one of those, or leave a ? in the form."
        )
    if not template.has_placeholder and (config.piecewise or config.steering.engine != "native"):
        raise InputError(
            "A form without a ? is fitted as it stands, with no search. For branches, write if(...) in it."
        )
    parts = list(template.arguments or ())
    if not template.constants:
        parts.append(substitute(template.expression, {PLACEHOLDER.name: Number(1.0)}))
    for part in parts:
        if count := int(np.sum(~np.isfinite(evaluate(part, dataset.columns)))):
            raise InputError(
                f"{to_text(part)} is not a number for {count} of the tests. Exclude them with {format_option('where')}."
            )
    arguments = list(map(Symbol, dataset.input_columns)) if template.arguments is None else template.arguments
    if config.piecewise and Symbol(config.piecewise.name) not in arguments:
        choices = ", ".join(map(to_text, arguments))
        raise InputError(f"{format_option('piecewise')} must name an input that the search uses by itself: {choices}.")
