"""Evaluates column definitions (`define`) and row filters (`where`) over a table's columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eqgen import expressions
from eqgen.core.arrays import BoolArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list, format_row_numbers
from eqgen.core.messages import Message, filter_messages
from eqgen.core.options import format_option
from eqgen.data.column import Column, Role, find_column_index
from eqgen.data.headers import parse_headers, split_header
from eqgen.data.labels import list_replacements
from eqgen.data.table import Table
from eqgen.expressions import Call, Expr, Lookup, NamedTerm, Number, Symbol, Variable, evaluate, walk
from eqgen.expressions.text.parser import parse_constant
from eqgen.expressions.validity.conditions import Condition, split_condition

_DEFINED_POSITION = -1  # The position of a column that is not in the file.


class ColumnNamespace:
    """The source columns of `table`, then one defined column for each "name = formula" in `definitions`."""

    def __init__(self, table: Table, definitions: Sequence[str]) -> None:
        self.table = table
        self.columns = list(table.columns)
        self._formulas: dict[Column, Expr] = {}
        for definition in definitions:
            self._define_column(definition)

    @property
    def _variables(self) -> list[Variable]:
        return [column.variable for column in self.columns]

    def get_column(self, name: str) -> Column:
        return self.columns[find_column_index(name, self._variables, self.table.origin, self.table.header_texts)]

    def get_numeric_column(self, name: str) -> Column:
        """Return the column `name`. Raise InputError if it is empty or holds text."""
        column = self.get_column(name)
        if not column.is_filled.any():
            problem = f"{self.table.origin}: column {column.title} is empty. Fill it, or choose another."
            raise InputError("\n".join([problem, *filter_messages(self.table.notes, "data.unsaved_formulas")]))
        if not column.is_numeric:
            row = int(column.is_filled.argmax())
            cell = self.table.origin.format_cell_address(self.table.row_numbers[row], column.position)
            raise InputError(
                f'{cell}: column {column.title} holds text, such as "{column.texts[row][:60]}", '
                "where numbers are needed.\nCorrect its cells, or choose another column."
            )
        return column

    def list_source_columns(self, columns: Sequence[Column]) -> list[Column]:
        """Return the table's columns among `columns` and their dependencies."""
        return [column for column in self._list_dependencies(columns) if column not in self._formulas]

    def list_defined_terms(self, columns: Sequence[Column]) -> tuple[NamedTerm, ...]:
        """Return the defined columns among `columns` and their dependencies, in order of definition."""
        defined = (column for column in self._list_dependencies(columns) if column in self._formulas)
        return tuple(NamedTerm(column.variable.to_plain(), self._formulas[column]) for column in defined)

    def filter_rows(self, text: str, notes: list[str]) -> BoolArray:
        """Return the mask of rows that satisfy the condition `text`, and report the others in `notes`."""
        condition = self._unify_levels(expressions.parse_condition(text, self._variables))
        operands = self._collect_operands(condition)
        self._check_levels(condition)
        compared = [self.get_column(node.name) for node in walk(condition) if isinstance(node, Symbol)]
        for column in self.list_source_columns(compared):  # Text cannot be compared, but an infinity can be filtered.
            self.check_numbers([column], column.texts != "")
        rows = np.broadcast_to(evaluate(condition, operands), len(self.table))
        if not rows.all():
            notes.append(Message("data.filtered_rows", rows=self.table.row_numbers[~rows], condition=text))
        return rows

    def parse_conditions(self, text: str, unexpanded: Collection[str] = ()) -> tuple[Condition, ...]:
        """Return the conditions in `text`, with each defined column not in `unexpanded` replaced by its formula."""
        expression = self._unify_levels(expressions.parse_condition(text, self._variables))
        for column, formula in reversed(self._formulas.items()):
            if column.name not in unexpanded:
                expression = expressions.substitute(expression, {column.name: formula})
        return split_condition(self._convert_numeric_codes(expression), self._variables)

    def check_numbers(self, columns: Sequence[Column], rows: BoolArray) -> None:
        """Raise InputError if `columns` or their dependencies have text or an infinity in `rows`."""
        origin, row_numbers = self.table.origin, self.table.row_numbers
        for column in self._list_dependencies(columns):
            if column not in self._formulas:
                if sentences := column.describe_invalid_cells(origin, row_numbers, rows):
                    raise InputError("\n".join(sentences))
            elif len(invalid := row_numbers[rows & ~np.isfinite(column.values)]):
                raise InputError(
                    f"{origin}: the formula for {column.name} has no finite value in {format_row_numbers(invalid)}.\n"
                    f"Change {format_option('define')}, or leave them out with {format_option('where')}."
                )

    def _define_column(self, definition: str) -> None:
        header, _, text = (part.strip() for part in definition.partition("="))
        if not split_header(header).label or not text:
            example = format_option("define", "r = a/d")
            raise InputError(f'"{definition}" needs a name, "=" and a formula, as in {example}.')
        (variable,) = parse_headers([header])
        if any(column.name == variable.name for column in self.columns):
            remedy = f"Give {format_option('define')} another name."
            raise InputError(f'{self.table.origin} already has a column "{variable.name}". {remedy}')
        constant = parse_constant(variable, text)
        formula = Number(constant.value) if constant else expressions.parse_expression(text, self._variables)
        values = np.full(len(self.table), evaluate(formula, self._collect_operands(formula)))
        variable, texts = constant or replace(variable, description=text), np.full(len(self.table), "", dtype=object)
        role = Role.CONSTANT if constant else Role.INPUT
        self.columns.append(Column(variable, _DEFINED_POSITION, True, values, texts, role))
        self._formulas[self.columns[-1]] = formula

    def _collect_operands(self, formula: Expr) -> dict[str, Any]:
        return {
            n.name: self.get_numeric_column(n.name).values if isinstance(n, Symbol) else self.get_column(n.name).labels
            for n in walk(formula)
            if isinstance(n, Symbol | Lookup)
        }

    def _list_dependencies(self, columns: Sequence[Column]) -> list[Column]:
        """Return `columns` and their transitive dependencies, in the namespace's order."""
        required = set(columns)
        for column, formula in reversed(self._formulas.items()):
            if column in required:
                required.update(map(self.get_column, expressions.collect_names(formula)))
        return [column for column in self.columns if column in required]

    def _convert_numeric_codes(self, node: Expr) -> Expr:
        """Rewrite a text comparison on a numeric column, such as code == "2", as a numeric comparison."""
        match node:
            case Call("is" | "is not" as operator, (Lookup(name, ((level, _),)),)) if self.get_column(name).is_numeric:
                column = self.get_column(name)
                if np.isfinite(code := float(column.values[(column.labels == level).argmax()])):
                    return expressions.call("==" if operator == "is" else "!=", Symbol(name), Number(code))
            case Call(operator, operands):
                return Call(operator, tuple(map(self._convert_numeric_codes, operands)))
        return node

    def _unify_levels(self, node: Expr) -> Expr:
        """Replace each level that a condition spells as some row does by the spelling that the category uses."""
        match node:
            case Call("is" | "is not" as operator, (Lookup(name, constants),)) if self.get_column(name).has_levels:
                column = self.get_column(name)
                spellings = dict(list_replacements(column.texts, column.labels))
                return expressions.call(operator, Lookup(name, tuple((spellings.get(k, k), v) for k, v in constants)))
            case Call():
                return node.map_operands(self._unify_levels)
        return node

    def _check_levels(self, condition: Expr) -> None:
        """Reject a level that no row has: misspelled after !=, it would silently keep every row."""
        for lookup in (node for node in walk(condition) if isinstance(node, Lookup)):
            column = self.get_column(lookup.name)
            levels = list(dict.fromkeys(column.labels))
            if unknown := [level for level, _ in lookup.constants if level not in levels]:
                raise InputError(
                    f'{self.table.origin}: no test has "{unknown[0]}" in column {column.title}. '
                    f"Use {format_list(levels, quoted=True, conjunction='or')}."
                )
