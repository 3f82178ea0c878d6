"""Builds the characteristic and design equations: a factor times the equation, valid only on the calibrated range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from eqgen.calibration.annex_d import round_factor
from eqgen.calibration.factors import Factors
from eqgen.calibration.nominal import to_nominal_columns
from eqgen.core.messages import Message
from eqgen.evaluation.conditions import translate_conditions
from eqgen.evaluation.matching.columns import find_column, restrict_to_inputs
from eqgen.evaluation.references import list_sources
from eqgen.expressions import Bound, Columns, Equation, HeldOut, Variable, parse_condition, to_latex_symbol
from eqgen.expressions.ast.conditions import COMPARISONS
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    NamedTerm,
    Number,
    Symbol,
    build_product,
    call,
    collect_names,
    substitute,
    walk,
)
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.expressions.validity.conditions import Condition, infer_condition
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.units.conversion import convert_unit_values


class Scaled(NamedTuple):
    """An expression that equals `factor` times an equation's, and the named `terms` that it uses."""

    expression: Expr
    terms: tuple[NamedTerm, ...]
    factor: float


def build_factored_equation(factors: Factors, subscript: Literal["k", "d"]) -> Equation:
    """Return the equation times r_k or r_d, for the mean values of the inputs."""
    equation, steps, source = factors.equation, factors.steps, get_target(factors)
    description = Message("calibration.target", is_design=subscript == "d", has_scatter=bool(factors.scatter))
    target = create_variable(equation, f"{source.name}_{subscript}", source.unit, description)
    factor = steps.r_d if subscript == "d" else steps.r_k
    scaled = apply_factor(equation, factor, f"k_{subscript}", upward=factors.high_is_unsafe)
    return build_calibrated_equation(factors, target, scaled)


def apply_factor(equation: Equation, factor: float, name: str, upward: bool) -> Scaled:
    """Merge `factor` into the leading coefficient, or else define it as `name`. Round that number down, or `upward`."""
    if (coefficient := _find_coefficient(equation.expression)) is not None:
        merged = round_factor(coefficient * factor, upward)
        return Scaled(_replace_first_factor(equation.expression, Number(merged)), equation.terms, merged / coefficient)
    variable = create_variable(equation, name, "-", Message("calibration.symbol_factor"))
    term = NamedTerm(variable, Number(rounded := round_factor(factor, upward)))
    first = _get_first_factor(equation.expression)
    expression = _replace_first_factor(equation.expression, build_product([Symbol(variable.name), first]))
    return Scaled(expression, (*equation.terms, term), rounded)


def get_target(factors: Factors) -> Variable:
    """Return the equation's target, or the measured column if only that has a unit."""
    return factors.equation.target if factors.equation.target.unit else factors.dataset.target


def create_variable(equation: Equation, name: str, unit: str, description: str) -> Variable:
    """Return a variable called `name`, with one more subscript if `equation` already has that name."""
    reserved_names = [variable.name for variable in (*equation.variables, *equation.condition_inputs)]
    name = make_unique_name(f"{name}_R" if name in reserved_names else name, reserved_names)
    return Variable(name, unit, latex=to_latex_symbol(name), description=description)


def build_calibrated_equation(
    factors: Factors,
    target: Variable,
    scaled: Scaled,
    notes: Sequence[str] = (),
    nominal_ratios: Mapping[str, float] | None = None,
) -> Equation:
    """Return `target` = `scaled`, with the range, conditions and tests of the calibration."""
    evaluation, equation, steps, factor = factors.evaluation, factors.equation, factors.steps, scaled.factor
    column, where = evaluation.dataset.target, evaluation.dataset.options.where
    target = replace(target, header=column.header)  # A workbook locates the measured values by the header.
    columns = {key: values[factors.rows] for key, values in factors.model.columns.items()}
    measured = convert_unit_values(factors.measured, column.unit, target.unit, target.name)
    stated = translate_conditions(evaluation.namespace, where, equation, evaluation.target) if where else ()
    conditions = [_scale_condition(c, equation.target.name, target, factor) for c in (*equation.conditions, *stated)]
    conditions += _infer_level_conditions(equation, columns, conditions)
    basis = Message("calibration.basis_independent", row_count=steps.n)
    if factors.new_study:
        basis = Message("calibration.basis_grouped", row_count=steps.n, group_count=factors.new_study.studies)
    source_notes = [Message("calibration.source_notes", notes=" ".join(equation.notes))] if equation.notes else []
    return Equation(
        target,
        scaled.expression,
        equation.inputs,
        scaled.terms,
        _restrict_bounds(factors, to_nominal_columns(columns, nominal_ratios or {})),
        equation.held_out and _scale_held_out(equation.held_out, factor, equation.target.name, target.name),
        conditions=tuple(dict.fromkeys(conditions)),
        notes=(*notes, basis, *source_notes),
        is_calibrated=True,
        high_is_unsafe=factors.high_is_unsafe,
        sources=list_sources(equation, factors.model.path),
    ).with_training_set(TrainingSet.from_columns(columns, measured))


def _get_first_factor(node: Expr) -> Expr:
    return _get_first_factor(node.operands[0]) if isinstance(node, Call) and node.operator in ("*", "/") else node


def _replace_first_factor(node: Expr, replacement: Expr) -> Expr:
    if isinstance(node, Call) and node.operator in ("*", "/"):
        return call(node.operator, _replace_first_factor(node.operands[0], replacement), *node.operands[1:])
    return replacement


def _find_coefficient(node: Expr) -> float | None:
    first = _get_first_factor(node)
    return first.value if isinstance(first, Number) and first.value > 0 and first.value != math.pi else None


def _scale_condition(condition: Condition, old_name: str, target: Variable, factor: float) -> Condition:
    """Rewrite a condition on the old target so that it still tests the value before `factor` is applied."""
    expression = substitute(condition.expression, {old_name: call("/", Symbol(target.name), Number(factor))})
    variables = tuple(target if variable.name == old_name else variable for variable in condition.variables)
    return replace(condition, expression=expression, variables=variables)


def _infer_level_conditions(equation: Equation, columns: Columns, stated: list[Condition]) -> list[Condition]:
    """Return a condition, unless already `stated`, for each category of which some level has no row in `columns`."""
    conditions = []
    for variable in equation.inputs:
        levels = equation.categories.get(variable.name, ())
        tested = [level for level in levels if level in columns.get(variable.name, levels)]
        if len(tested) < len(levels):
            conditions.append(infer_condition(variable, tested))
    return [new for new in conditions if all(new.expression != old.expression for old in stated)]


def _scale_held_out(held_out: HeldOut, factor: float, old_name: str, new_name: str) -> HeldOut:
    """Return the record times `factor`. It carries the ledger, and lets `check` score the new equation held out."""
    conversions = tuple((new_name if name == old_name else name, a, b) for name, a, b in held_out.conversions)
    predictions = tuple(factor * value for value in held_out.predictions)
    return replace(held_out, predictions=predictions, conversions=conversions)


def _restrict_bounds(factors: Factors, columns: Columns) -> tuple[Bound, ...]:
    """Return the equation's bounds, narrowed to the span of `columns` in each input, ratio and operand of `where`."""
    equation, namespace = restrict_to_inputs(factors.equation, columns, "", notes=[]), factors.evaluation.namespace
    expressions = [bound.expression for bound in (*equation.validity, *equation.with_validity(columns).validity)]
    if where := factors.dataset.options.where:
        symbols = {column.name: Symbol(v.name) for v in equation.inputs if (column := find_column(namespace, v))}
        for node in walk(parse_condition(where, [column.variable for column in namespace.columns])):
            if isinstance(node, Call) and node.operator in COMPARISONS:
                sides = (side for side in node.operands if set() < set(collect_names(side)) <= set(symbols))
                expressions += [substitute(side, symbols) for side in sides]
    spans = compute_observed_bounds(dict.fromkeys(expressions), evaluate_terms(equation.terms, columns))
    bounds = {span.expression: span for span in spans}
    for bound in factors.equation.validity:
        span = bounds.get(bound.expression, bound)
        low, high = max(bound.low, span.low), min(bound.high, span.high)
        # A nominal ratio can shift a narrow span past the bound, which the mean values still meet.
        bounds[bound.expression] = Bound(bound.expression, low, high) if low <= high else span
    return tuple(bounds.values())
