"""Rejects a column whose headings disagree with the input that it was matched to, unless the user mapped it."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Column, Table
from eqgen.data.cells import format_cell
from eqgen.data.headers import parse_headers, split_header
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.readers.layout import is_column_numbering
from eqgen.evaluation.matching.meanings import get_meanings, has_meaning_words, matches_meaning
from eqgen.expressions import Equation, Variable, to_identifier
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.ast.names import strip_underscores
from eqgen.units import read_unit

_SHELL_METACHARACTERS = re.compile(r'["“”`$!%\\]|^-')
"""What cmd, PowerShell or a POSIX shell may alter inside double quotes, or would pass on as an option."""


def check_meanings(namespace: ColumnNamespace, equation: Equation, matches: Mapping[str, Column], name: str) -> None:
    """Raise InputError, with the options that resolve it, if any of `matches` (by symbol) needs confirmation."""
    table, conflicts = namespace.table, []
    for variable in equation.inputs:
        column = matches.get(variable.name)
        if not column or variable == column.variable or _is_mapped_by_user(table, variable, column):
            continue
        symbol, has_same_header = column.name, variable.header == column.variable.header
        is_fitted_column = has_same_header and (equation.held_out or equation.training_set)
        if not is_fitted_column and (other := _find_same_symbol(table, column)):
            raise InputError(
                f"{table.origin} has two columns for {variable.name}, which {name} needs: "
                f"{describe_column(namespace, column)} and {describe_column(namespace, other)}. "
                f"Choose the first with {format_option('rename', [f'{symbol}={symbol}'])}, or the second with "
                f"{format_option('rename', [f'{symbol}={symbol}_other', f'{other.name}={symbol}'])}."
            )
        # A fit records only the header, so the other header rows of its own table are no conflict.
        label = split_header(column.variable.header).label
        is_recorded = label in get_meanings(variable) or (has_same_header and equation.held_out)
        if not is_recorded and not matches_meaning(variable, column.variable, _list_headings(table, column)):
            conflicts.append(_format_conflict(namespace, variable, column))
    if conflicts:
        problem = f"{table.origin} has headers that do not agree with the inputs of {name}."
        raise InputError("\n".join([problem, *conflicts]))


def describe_column(namespace: ColumnNamespace, column: Column) -> Message:
    """Return the definition of `column`, its headings, or its number if they have no label."""
    if column not in namespace.table.columns:
        variable = column.variable
        return Message("evaluation.column_definition", header=variable.header, formula=variable.description)
    headings = [format_cell(heading) for heading in _list_headings(namespace.table, column) if heading]
    if any(split_header(heading).label for heading in headings):
        return Message("evaluation.column_headings", headings=headings)
    return Message("evaluation.column_number", number=column.position + 1)


def format_definition_hint(variable: Variable) -> str:
    """Return the option that would define `variable` by a formula."""
    return format_option("define", [f"{variable.name}{f' [{variable.unit}]' if variable.unit else ''} = FORMULA"])


def _list_headings(table: Table, column: Column) -> list[str]:
    """Return the descriptions and group headings over `column` that its header omits, and then the header."""
    header, positions = column.variable.header, [other.position for other in table.columns]
    rows = table.header_texts if len(table.header_texts) > 1 and column.position in positions else ()
    filled_rows = [*map(_fill_group_headings, rows[:-1]), *map(list, rows[-1:])]
    texts = [row[positions.index(column.position)] for row in filled_rows if not is_column_numbering(row)]
    omitted = [
        text
        for text in (*texts, column.variable.description)
        if text not in (header, split_header(header).label) and _has_label(text, column.variable.unit)
    ]
    return [*dict.fromkeys(omitted), header]


def _fill_group_headings(row: Sequence[str]) -> list[str]:
    """Extend each heading over the empty cells to its right, unless `row` has merged cells or describes columns."""
    has_merged_cells = any(left and left == right for left, right in pairwise(row))
    if has_merged_cells or 3 * sum(map(bool, row)) >= 2 * len(row):
        return list(row)
    return [*accumulate(row, lambda previous, text: text or previous, initial="")][1:]


def _has_label(text: str, unit: str) -> bool:
    """Return whether `text` is more than `unit`, with or without brackets."""
    bare_text = text.strip("()[] ")
    return bool(bare_text) and (not unit or split_header(f"[{bare_text}]").unit != unit)


def _find_same_symbol(table: Table, column: Column) -> Column | None:
    """Return another column whose header gives the symbol of `column`."""
    numbered = (other for other in table.columns if re.fullmatch(rf"{column.name}_\d+", other.name))
    return next((c for c in numbered if parse_headers([c.variable.header])[0].name == column.name), None)


def _is_mapped_by_user(table: Table, variable: Variable, column: Column) -> bool:
    renames = parse_assignments(table.read_options.rename, format_option("rename", ["x1=d"]), split_at_last=True)
    is_explicit = column not in table.columns or column.name in map(to_identifier, renames.values())
    return is_explicit and strip_underscores(column.name) == strip_underscores(variable.name)


def _format_conflict(namespace: ColumnNamespace, variable: Variable, column: Column) -> str:
    """Return the conflict between `variable` and `column`, and the three options that resolve it."""
    table, name, key = namespace.table, variable.name, _get_rename_key(namespace.table, column)
    # Confirming keeps the column's symbol, which the user's other options may already use.
    symbol = column.name if strip_underscores(column.name) == strip_underscores(name) else name
    unused_name = make_unique_name(f"{name}_other", [other.name for other in namespace.columns])
    release = [f"{key}={unused_name}"] if column.name == name else []
    release_option = f"{format_option('rename', release)} " if release else ""
    replacements = [
        _get_rename_key(table, other)
        for other in table.columns
        if other is not column and read_unit(other.variable.unit).dimensions == read_unit(variable.unit).dimensions
        if has_meaning_words(variable, other.variable, _list_headings(table, other))
    ]
    replacement = replacements[0] if len(replacements) == 1 else "COLUMN"
    return (
        f'- {name} means "{get_meanings(variable)[0]}", but its column is {describe_column(namespace, column)}.\n'
        f"  If they are the same quantity: {format_option('rename', [f'{key}={symbol}'])}\n"
        f"  To use another column: {format_option('rename', [*release, f'{replacement}={name}'])}\n"
        f"  To compute it: {release_option}{format_definition_hint(variable)}"
    )


def _get_rename_key(table: Table, column: Column) -> str:
    """Return the header of `column`, or its label or symbol where the header is ambiguous or unsafe in a shell."""
    header = format_cell(column.variable.header)
    others = [other.variable for other in table.columns if other is not column]
    taken = {text for v in others for text in (v.name, format_cell(v.header), split_header(v.header).label)}
    keys = (key for key in (header, split_header(header).label) if key and key not in taken)
    return next((key for key in keys if not _SHELL_METACHARACTERS.search(key)), column.name)
