"""Applies an equation's conditions to a table, and translates a table's row filter into conditions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data import Column
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.columns import convert_column, find_column
from eqgen.expressions import Columns, Equation, Variable
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.notes import format_condition_with_units
from eqgen.expressions.transforms.unit_conversion import convert_condition
from eqgen.expressions.validity.conditions import Condition, rename_variables


def filter_by_conditions(
    conditions: Iterable[Condition], columns: Columns, rows: BoolArray, *, allow_empty: bool = False
) -> tuple[BoolArray, list[tuple[Condition, BoolArray]]]:
    """Return the mask of the `rows` that meet `conditions`, and each condition that dropped rows with their mask.

    A condition is skipped if it needs a variable that `columns` lacks, or would drop every row without `allow_empty`.
    """
    dropped = []
    for condition in conditions:
        if condition.can_evaluate(columns):
            violations = rows & condition.find_violations(columns)
            if violations.any() and (allow_empty or (rows & ~violations).any()):
                dropped.append((condition, violations))
                rows = rows & ~violations
    return rows, dropped


def read_condition_columns(namespace: ColumnNamespace, equation: Equation, notes: list[str]) -> dict[str, Any]:
    """Return the whole column, in the equation's unit, of each variable that only its conditions use.

    A variable is absent if the table has no such column, or one of another kind or dimension.
    """
    columns = {}
    for variable in equation.condition_inputs:
        is_text = variable.name in equation.text_inputs
        if (column := _find_condition_column(namespace, variable)) and (is_text or column.is_numeric):
            with suppress(InputError):
                columns[variable.name] = convert_column(column, variable, is_text, notes)
    return columns


def _find_condition_column(namespace: ColumnNamespace, variable: Variable) -> Column | None:
    """Return the column of `variable`. Case is ignored for a word, such as "shape", but not for a symbol."""
    matches = [column for column in namespace.columns if column.name.lower() == variable.name.lower()]
    is_word = variable.name.isalpha() and len(variable.name) > 3
    return find_column(namespace, variable) or (matches[0] if is_word and len(matches) == 1 else None)


def list_unchecked_conditions(equation: Equation, available: Iterable[str]) -> list[Condition]:
    """Return the conditions that the user stated, and that need a variable which is not among `available`."""
    names = [*available, equation.target.name]
    return [c for c in equation.conditions if not c.is_inferred and not c.can_evaluate(names)]


def describe_unchecked_conditions(equation: Equation, name: str, available: Iterable[str]) -> Iterator[Message]:
    """Yield a note for each condition that needs a variable which is not among `available`."""
    names = {*available, equation.target.name}
    for condition in equation.conditions:
        if missing := [variable.name for variable in condition.variables if variable.name not in names]:
            text = format_condition_with_units(condition)
            yield Message("evaluation.unchecked_condition", name=name, condition=text, missing=missing[0])


def translate_conditions(
    namespace: ColumnNamespace, where: str, equation: Equation, target: Column
) -> tuple[Condition, ...]:
    """Return the conditions of `where`, with the columns that are the equation's variables in its symbols and units."""
    used = (*equation.inputs, *equation.condition_inputs)
    variables = {column.name: variable for variable in used if (column := find_column(namespace, variable))}
    variables[target.name] = equation.target
    taken = {variable.name for variable in (*equation.variables, *used)}
    translated = []
    for condition in namespace.parse_conditions(where, unexpanded=variables):
        converted = convert_condition(condition, {name: variable.unit for name, variable in variables.items()})
        renamed = {
            v.name: variables.get(v.name, replace(v, name=make_unique_name(v.name, taken))) for v in converted.variables
        }
        expression = rename_variables(converted.expression, {old: new.name for old, new in renamed.items()})
        translated.append(Condition(expression, tuple(renamed.values())))
    return tuple(translated)
