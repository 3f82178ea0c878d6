"""Reads the cases to predict from a table, from typed values, or both. An invalid cell fails only its own row."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list, format_suggestions
from eqgen.core.messages import Message
from eqgen.data import Column, Table, parse_headers
from eqgen.data.cells import Cells, parse_number
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.readers.case_layout import VariablePredicate, find_case_layout
from eqgen.data.readers.case_source import CaseSource
from eqgen.data.readers.case_table import CaseTable, build_header_table, read_case_table
from eqgen.evaluation.conditions import read_condition_columns
from eqgen.evaluation.matching import columns as matching
from eqgen.evaluation.matching.columns import find_column
from eqgen.evaluation.references import EquationLike, NamedEquation, resolve_equation
from eqgen.expressions import Equation, Expr, Variable, collect_names, parse_expression, to_identifier
from eqgen.expressions.ast.definitions import collect_categories
from eqgen.expressions.ast.evaluation import convert_arguments
from eqgen.expressions.ast.names import strip_underscores
from eqgen.units.conversion import convert_unit_values

type RowErrors = list[tuple[int, str]]
"""Pairs of a row index and a message. A row may have several."""

_MAX_QUOTED_LENGTH = 60


class CaseNamespace(ColumnNamespace):
    """Collects in `row_errors` the invalid cells for which a `ColumnNamespace` would raise InputError."""

    def __init__(self, cases: CaseTable, definitions: Sequence[str], formulas: Sequence[Expr]) -> None:
        self.cases = cases
        self.row_errors: RowErrors = list(cases.layout.row_errors.items())
        levels, columns = collect_categories(*formulas), cases.table.columns
        columns = tuple(self._replace_unknown_levels(c, levels[c.name]) if c.name in levels else c for c in columns)
        super().__init__(replace(cases.table, columns=columns), definitions)

    def get_numeric_column(self, name: str) -> Column:
        """Return the column `name`, which may be empty in every case."""
        column = self.get_column(name)
        return column if column.is_numeric else super().get_numeric_column(name)

    def check_numbers(self, columns: Sequence[Column], rows: BoolArray) -> None:
        for column in (column for column in self.list_source_columns(columns) if column.is_numeric):
            name, unit = column.name, column.variable.unit.strip("-")
            indices = np.flatnonzero(rows & ((column.texts != "") | np.isinf(column.values))).tolist()
            texts = [text[:_MAX_QUOTED_LENGTH] for text in column.texts[indices]]
            errors = {text: Message("predict.not_a_number", name=name, text=text, unit=unit) for text in set(texts)}
            errors[""] = Message("predict.infinite_value", name=name)
            self.row_errors += zip(indices, map(errors.__getitem__, texts), strict=True)

    def _replace_unknown_levels(self, column: Column, levels: Sequence[str]) -> Column:
        """Return `column` with a valid level in the rows that fail, since a definition is evaluated for all rows."""
        labels, missing = column.labels, Message("predict.missing_value", name=column.name)
        errors = find_unknown_levels(column.name, labels, levels)
        errors += [(index, missing) for index in np.flatnonzero(labels == "").tolist()]
        self.row_errors += errors
        if not errors or not levels:
            return column
        labels[[index for index, _ in errors]] = levels[0]
        return replace(column, values=np.full(len(labels), np.nan), texts=labels)


def read_case_namespace(
    source: CaseSource, equation: EquationLike, definitions: Sequence[str], is_solving: bool
) -> tuple[CaseNamespace, NamedEquation]:
    """Return the cases in `source`, and `equation`, which takes its units from their columns if it is a formula."""
    named = None
    with suppress(InputError):  # A formula may need the headers to parse. Other errors recur below.
        named = resolve_equation(equation)

    def resolve_for_columns(columns: Iterable[Column]) -> NamedEquation:
        return named if named and named.path else resolve_equation(equation, [column.variable for column in columns])

    variables = (named.equation.target, *named.equation.inputs) if named else ()
    layout = find_case_layout(source, _build_predicate(variables, [*definitions, *([] if named else [str(equation)])]))
    headers, formulas = _parse_definitions(build_header_table(source, layout), definitions)
    positions, levels = _find_used_columns(headers, resolve_for_columns(headers.columns).equation, formulas, is_solving)
    namespace = CaseNamespace(read_case_table(source, layout, positions, levels), definitions, formulas)
    return namespace, resolve_for_columns(namespace.columns)


def read_case_columns(
    equation: Equation,
    name: str,
    namespace: ColumnNamespace | None,
    values: Mapping[str, Any],
    unknown: str | None,
    notes: list[str],
) -> dict[str, Any]:
    """Return `values` and the table's inputs at one length, in the equation's units. The target replaces `unknown`."""
    targets = [equation.target] if unknown else []
    variables = [variable for variable in equation.inputs if variable.name != unknown] + targets
    columns = _convert_values(equation, [*equation.condition_inputs, *variables], values)
    if namespace:
        provided = [*columns, *filter(None, [unknown])]
        matches = dict(matching.match_columns(namespace, equation, name, provided))
        for variable in variables:
            if (column := find_column(namespace, variable)) and variable.name in provided:
                origin = namespace.table.origin
                raise InputError(f"{variable.name} is both a column of {origin} and a value. Give only one.")
            if column and variable is equation.target:
                matches[variable.name] = namespace.get_numeric_column(column.name)
        matching.check_units(namespace, equation, matches, name)
        notes += matching.describe_matches(namespace, equation, matches, name)
        numeric = [column for symbol, column in matches.items() if symbol not in equation.categories]
        namespace.check_numbers(namespace.list_source_columns(numeric), np.ones(len(namespace.table), dtype=bool))
        columns |= matching.convert_inputs(equation, matches, notes)
        if unknown and (column := matches.get(equation.target.name)):
            columns[equation.target.name] = matching.convert_column(column, equation.target, False, notes)
        columns = read_condition_columns(namespace, equation, notes) | columns
    if missing := [v for v in (*equation.required_inputs, *targets) if v.name not in (*columns, unknown)]:
        raise InputError(f"No value was given for {matching.format_variables(missing)}. Add {missing[0].name}=VALUE.")
    try:
        (row_count,) = np.broadcast_shapes(len(namespace.table) if namespace else 1, *map(np.shape, columns.values()))
    except ValueError:
        raise InputError("Give each input as one value, or as a list with a value for each case.") from None
    return {symbol: np.broadcast_to(column, row_count) for symbol, column in columns.items()}


def find_unknown_levels(name: str, labels: Cells, levels: Sequence[str]) -> RowErrors:
    """Return an error for each of `labels` that is neither empty nor one of `levels`."""
    indices = np.flatnonzero(~np.isin(labels.astype(str), ["", *levels])).tolist()
    texts = [str(label)[:_MAX_QUOTED_LENGTH] for label in labels[indices]]
    errors = {text: Message("predict.unknown_level", name=name, text=text, levels=levels) for text in set(texts)}
    return [(index, errors[text]) for index, text in zip(indices, texts, strict=True)]


def _build_predicate(variables: Collection[Variable], formulas: Sequence[str]) -> VariablePredicate:
    """Return a predicate for a column named like one of `variables`, or like a word or quoted header in `formulas`."""
    words = [word.strip("`") for formula in formulas for word in re.findall(r"`[^`]+`|[^\W\d]\w*", formula)]
    names = {strip_underscores(name) for name in (*(v.name for v in variables), *map(to_identifier, words))}
    headers = {*words, *(variable.header for variable in variables if variable.header)}
    return lambda variable: strip_underscores(variable.name) in names or variable.header in headers


def _parse_definitions(headers: Table, definitions: Sequence[str]) -> tuple[ColumnNamespace, list[Expr]]:
    """Return `headers` with an empty column for each definition, and the formulas. Malformed ones fail later."""
    columns, formulas = list(headers.columns), []
    for header, _, text in (definition.partition("=") for definition in definitions):
        if text.strip():
            formulas.append(parse_expression(text.strip(), [column.variable for column in columns]))
            columns.append(replace(columns[0], variable=parse_headers([header.strip()])[0], position=-1))
    return ColumnNamespace(replace(headers, columns=tuple(columns)), ()), formulas


def _find_used_columns(
    headers: ColumnNamespace, equation: Equation, formulas: Sequence[Expr], is_solving: bool
) -> tuple[set[int], dict[int, tuple[str, ...]]]:
    """Return the positions of the columns that are used as numbers, and the levels of those used as categories."""
    variables = (*equation.inputs, equation.target) if is_solving else equation.inputs
    used = [(find_column(headers, v), equation.categories.get(v.name)) for v in variables]
    for variable in equation.condition_inputs:
        used.append((find_column(headers, variable), equation.list_condition_levels(variable.name) or None))
    formula_levels = collect_categories(*formulas)
    used += [(headers.get_column(name), formula_levels.get(name)) for name in collect_names(*formulas)]
    numeric_positions = {column.position for column, levels in used if column and levels is None}
    return numeric_positions, {column.position: levels for column, levels in used if column and levels}


def _convert_values(equation: Equation, variables: Sequence[Variable], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` by identifier, in the units of `variables`."""
    by_name, arguments = {variable.name: variable for variable in variables}, {}
    for label, value in values.items():
        if (variable := by_name.get(to_identifier(label))) is None:
            hint = format_suggestions(label, by_name) or f"It takes {format_list(list(by_name)) or 'none'}."
            raise InputError(f"{label} is not among the values that the equation takes. {hint}")
        is_quantity_text = isinstance(value, str) and variable.name not in equation.text_inputs
        arguments[variable.name] = _parse_quantity(value, variable) if is_quantity_text else value
    return dict(convert_arguments([by_name[name] for name in arguments], equation.text_inputs, arguments))


def _parse_quantity(text: str, variable: Variable) -> Any:
    """Return "300" or "0.3 m" in the unit of `variable`. A comma is ambiguous, and is rejected."""
    name, number = variable.name, None if "," in text else parse_number(text, ".")
    if number is None or not np.isfinite(number.value):
        raise InputError(f'{name}={text} is not a number. Write it as in 0.5, or with a unit as in "0.3 m".')
    unit = number.unit if number.unit != "-" else ""
    if unit and not variable.unit:
        raise InputError(f"The equation states no unit for {name}, so {text} cannot be converted. Omit {unit}.")
    return convert_unit_values(np.array(number.value), unit, variable.unit, name)
