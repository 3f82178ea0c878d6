"""Verifies finished equations against all of the user's constraints."""

import math
from dataclasses import replace

from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Call, Equation, Number, collect_names, substitute, verify_finite_and_sign
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.analysis.intervals import verify_output_range
from eqgen.optimize.templates.fitting import FittedConstant
from eqgen.symbolic.canonical.template import PLACEHOLDER
from eqgen.symbolic.constraints.shape import ConstraintChecker, SatisfiedConstraint
from eqgen.symbolic.constraints.validity import add_ratio_bounds
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.steering.search_config import SearchConfig
from eqgen.symbolic.steering.search_spec import apply_output_caps, fit_named_constants

_MAX_PROOF_STEPS = 2000


def filter_feasible(front: list[ParetoPoint], dataset: Dataset, config: SearchConfig) -> list[ParetoPoint]:
    """Return the points of `front` that satisfy `config`. Raise InputError if there are none."""
    if config.uses_anchor_rows:
        front = [p for p in front if all(anchor.is_satisfied(p.equation, dataset) for anchor in config.anchors)]
    anchors = _list_satisfied_anchors(config, is_embedded=not config.uses_anchor_rows)
    front = [
        point._replace(
            equation=_remove_inactive_caps(point.equation, config),
            satisfied_constraints=(*point.satisfied_constraints, *config.built_in_constraints, *anchors),
        )
        for point in front
    ]
    if front and config.is_homogeneous:
        _check_homogeneous(front[0].equation)
        front = [point for point in front if homogeneity(point.equation).is_homogeneous]
    has_form = config.template.expression != PLACEHOLDER or config.template.arguments is not None
    has_negative_input = any(column.min() < 0 for column in dataset.input_columns.values())
    is_bounded = config.constraints.is_bounded or config.formula_bounds
    has_uncounted_nodes = has_form or has_negative_input or config.anchors or is_bounded
    if has_uncounted_nodes and not config.steering.least_change:
        # The search counts each argument as one node, and the outer expression in isolation.
        front = [point for point in front if point.equation.size <= config.settings.max_size]
    if not front:
        requirements = [f"of at most {config.settings.max_size} nodes"]
        requirements += [text for text, _ in ConstraintChecker(config.constraints, dataset).list_constraints()]
        requirements += [anchor.description for anchor in config.anchors]
        requirements += [f"using {name}" for name in config.required]
        requirements += [f"piecewise in {config.piecewise.name}"] if config.piecewise else []
        raise InputError(
            f"No equation {', '.join(requirements)} was found that fits these tests and is proved sound over their "
            "range. The tests may run against a constraint. "
            f"Drop one, or raise {format_option('max_size')} or {format_option('effort')}."
        )
    return front


def fit_fixed_template(
    dataset: Dataset, training: Dataset, config: SearchConfig
) -> tuple[ParetoPoint, tuple[FittedConstant, ...]]:
    """Fit a template without a ? to `training`. Raise InputError if it violates a constraint on `dataset`."""
    capped = apply_output_caps(config.template.expression, dataset, config)
    constants = fit_named_constants(capped, training, config)
    numbers = {constant.name: Number(constant.value) for constant in constants}
    *terms, result = (replace(t, expression=substitute(t.expression, numbers)) for t in config.template.written)
    with_terms = replace(dataset, terms=(*dataset.terms, *terms))
    equation = with_terms.build_equation(apply_output_caps(result.expression, dataset, config))
    equation = _remove_inactive_caps(add_ratio_bounds(equation, dataset.columns), config)
    used = collect_names(*(term.expression for term in equation.definitions))
    if missing := [name for name in config.required if name not in used]:
        raise InputError(f"{missing[0]} is required, but is not in the form. Add it there.")
    if config.is_homogeneous:
        _check_homogeneous(equation)
    checker = ConstraintChecker(config.constraints, dataset)
    for description, constraint in checker.list_constraints():
        if point := checker.find_violation(equation, constraint):
            location = ", ".join(f"{name} = {value:.4g}" for name, value in point.items() if isinstance(value, float))
            raise InputError(
                f"The best fit of the form, {equation.text}, is not {description} at {location}. "
                f"Bound its constants with {format_option('constants')}, or leave a ? in it."
            )
    for anchor in config.anchors:
        if not anchor.is_satisfied(equation, dataset):
            raise InputError(f"No constants make this form {anchor.description}. Change the form, or leave a ? in it.")
    anchors = _list_satisfied_anchors(config, is_embedded=False)
    satisfied = (*(checker.verify(equation) or ()), *config.built_in_constraints, *anchors)
    is_verified = verify_finite_and_sign(equation, dataset.sign, _MAX_PROOF_STEPS)
    return ParetoPoint(equation, 1, 0.0, satisfied, is_verified), constants


def _list_satisfied_anchors(config: SearchConfig, is_embedded: bool) -> list[SatisfiedConstraint]:
    descriptions = [anchor.description for anchor in config.anchors]
    if not is_embedded:
        descriptions = [Message("symbolic.approximate_anchor", anchor=description) for description in descriptions]
    return [SatisfiedConstraint(description, proved=is_embedded) for description in descriptions]


def _check_homogeneous(equation: Equation) -> None:
    if not (result := homogeneity(equation)).is_homogeneous:
        raise InputError(f"The form, start or anchors give no homogeneous equation. {result.words}")


def _remove_inactive_caps(equation: Equation, config: SearchConfig) -> Equation:
    """Undo `apply_output_caps` where the equation is proved never to reach the bound."""
    low, high = config.constraints.lower_bound, config.constraints.upper_bound
    match equation.expression:
        case Call("min" | "max" as operator, (inner, Number(limit))) if limit == (high if operator == "min" else low):
            uncapped = _remove_inactive_caps(replace(equation, expression=inner), config)
            if verify_output_range(uncapped, *((-math.inf, limit) if operator == "min" else (limit, math.inf)), 64):
                return uncapped
            return replace(equation, expression=Call(operator, (uncapped.expression, Number(limit))))
    return equation
