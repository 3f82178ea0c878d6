"""Finds an equation's inputs among a table's columns, by symbol, and converts them to the equation's units."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list, format_suggestions
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Column
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.headings import check_meanings, describe_column, format_definition_hint
from eqgen.evaluation.matching.meanings import get_meanings
from eqgen.evaluation.matching.unit_inference import is_evidently_in_unit
from eqgen.expressions import Equation, Symbol, Variable, collect_names
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.names import strip_underscores
from eqgen.units import read_unit
from eqgen.units.conversion import convert_unit_values

type Matches = Mapping[str, Column]
"""The table's column for each of an equation's symbols."""


def find_column(namespace: ColumnNamespace, variable: Variable) -> Column | None:
    """Return the only column with the name of `variable`, its header, or its name without underscores. Case counts."""
    key = strip_underscores(variable.name)
    for matches in (
        [column for column in namespace.columns if column.name == variable.name],
        [column for column in namespace.columns if variable.header and column.variable.header == variable.header],
        [column for column in namespace.columns if strip_underscores(column.name) == key],
    ):
        if len(matches) == 1:
            return matches[0]
    return None


def match_columns(namespace: ColumnNamespace, equation: Equation, name: str, provided: Collection[str] = ()) -> Matches:
    """Return the column of each input that is not `provided`. One that only a bound uses may be absent."""
    matches = {v.name: c for v in equation.inputs if v.name not in provided and (c := find_column(namespace, v))}
    if missing := [v for v in equation.required_inputs if v.name not in (*matches, *provided)]:
        symbols, first = [column.name for column in namespace.columns], missing[0]
        sentences = [
            f"{namespace.table.origin} has no column for {format_variables(missing)}, which {name} needs.",
            format_suggestions(first.name, symbols),
            f"Its columns are {format_list(symbols)}.",
            f"Give {format_option('rename', [f'COLUMN={first.name}'])}, or {format_definition_hint(first)}.",
        ]
        raise InputError(" ".join(filter(None, sentences)))
    check_meanings(namespace, equation, matches, name)
    return {s: c if s in equation.categories else namespace.get_numeric_column(c.name) for s, c in matches.items()}


def check_units(namespace: ColumnNamespace, equation: Equation, matches: Matches, name: str) -> None:
    """Raise InputError for the `matches` that state no unit, unless the equation's unit can be inferred for them."""
    bounds = {bound.expression: bound for bound in equation.validity}
    unitless = [
        column
        for v in (*equation.inputs, equation.target)
        if (column := matches.get(v.name)) and v.unit and not column.variable.unit
        if not is_evidently_in_unit(v, namespace, column, bounds.get(Symbol(v.name)))
    ]
    if unitless:
        units = {column.name: "UNIT" for column in unitless if column in namespace.table.columns}
        definitions = [f"{column.name} [UNIT] = ..." for column in unitless if column.name not in units]
        options = [format_option(key, value) for key, value in (("units", units), ("define", definitions)) if value]
        raise InputError(
            f"{namespace.table.origin} does not state the unit of every column that {name} needs. Give "
            f"{' '.join(options)}, with the unit that the values are in, such as mm or %, or - for a plain ratio."
        )


def describe_matches(namespace: ColumnNamespace, equation: Equation, matches: Matches, name: str) -> list[Message]:
    """Return one note with each input's meaning and column, or none if the inputs are the table's own variables."""
    pairs = [(variable, matches[variable.name]) for variable in equation.inputs if variable.name in matches]
    if all(variable == column.variable for variable, column in pairs):
        return []
    parts = [
        Message("evaluation.match_with_meaning", symbol=v.name, meaning=texts[0], column=describe_column(namespace, c))
        if (texts := get_meanings(v))
        else Message("evaluation.match", symbol=v.name, column=describe_column(namespace, c))
        for v, c in pairs
    ]
    return [Message("evaluation.matched_inputs", name=name, matches=parts)]


def convert_column(column: Column, variable: Variable, is_category: bool, notes: list[str]) -> Any:
    """Return all values of `column` in the unit of `variable`, or its labels, and append each assumption to `notes`."""
    name, source_unit, unit = column.name, column.variable.unit, variable.unit
    if name != variable.name:
        notes.append(Message("evaluation.column_alias", column=name, symbol=variable.name))
    if is_category:
        return column.labels.astype(str)
    if unit == "-" and not source_unit:
        notes.append(Message("evaluation.assumed_ratio", column=name))
    elif unit and not source_unit:
        notes.append(Message("evaluation.assumed_unit", column=name, unit=unit))
    elif unit and read_unit(source_unit).label != read_unit(unit).label:
        notes.append(Message("evaluation.converted_unit", column=name, source_unit=source_unit, unit=unit))
    return convert_unit_values(column.values, source_unit, unit, name)


def convert_inputs(equation: Equation, matches: Matches, notes: list[str]) -> dict[str, Any]:
    """Return `convert_column` of each input of `equation` that is among `matches`."""
    inputs = (variable for variable in equation.inputs if variable.name in matches)
    return {v.name: convert_column(matches[v.name], v, v.name in equation.categories, notes) for v in inputs}


def restrict_to_inputs(equation: Equation, available: Collection[str], name: str, notes: list[str]) -> Equation:
    """Return `equation` without the inputs that are not `available`, and without the bounds that need them."""
    inputs = tuple(variable for variable in equation.inputs if variable.name in available)
    if not (absent := {variable.name for variable in equation.inputs} - set(available)):
        return equation
    bounds = []
    for bound in equation.validity:
        formulas = [term.expression for term in select_required_terms(equation.terms, bound.expression)]
        if missing := sorted(absent.intersection(collect_names(bound.expression, *formulas))):
            notes.append(Message("evaluation.unchecked_bound", name=name, bound=bound.text, missing=missing))
        else:
            bounds.append(bound)
    terms = select_required_terms(equation.terms, equation.expression, *(bound.expression for bound in bounds))
    return replace(equation, inputs=inputs, terms=tuple(terms), validity=tuple(bounds))


def format_variables(variables: Collection[Variable]) -> str:
    """Return a list such as "d (effective depth, mm) and x"."""
    details = {v.name: ", ".join(filter(None, [v.description, v.unit.strip("-")])) for v in variables}
    return format_list([f"{name} ({text})" if text else name for name, text in details.items()])
