"""Loads an equation or a saved model, and the rows of a table in its units, for `sweep` and `explain`."""

import tomllib
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eqgen.core.messages import Message
from eqgen.data import Dataset, DatasetOptions, coerce_table
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.selection import drop_incomplete_rows
from eqgen.evaluation.cases import read_case_columns
from eqgen.evaluation.conditions import filter_by_conditions
from eqgen.evaluation.matching.columns import convert_column, restrict_to_inputs
from eqgen.evaluation.references import Reference, resolve_equation
from eqgen.expressions import Equation
from eqgen.expressions.notes import format_condition_with_units
from eqgen.surrogates import Definition
from eqgen.surrogates.definitions import list_bundled_names


def load_equation_rows(
    source: Any, data: Any, options: DatasetOptions, notes: list[str], sources: list[Path]
) -> tuple[Equation, Dataset | None]:
    """Return the equation, and the complete rows of `data` that meet its conditions. Extend `notes` and `sources`.

    The measured values are those of `options.target` in the equation's unit, or NaN if it is empty.
    """
    namespace = None if data is None else ColumnNamespace(coerce_table(data), options.define)
    variables = [column.variable for column in namespace.columns] if namespace else ()
    resolved = resolve_equation(source, variables)
    sources += filter(None, [resolved.path, namespace.table.source if namespace else None])
    equation = resolved.equation.with_conditions_as_bounds()
    notes += resolved.notes
    for condition in equation.conditions:
        notes.append(Message("sweeps.condition", name=resolved.name, condition=format_condition_with_units(condition)))
    if namespace is None:
        return equation, None
    columns = read_case_columns(resolved.equation, "the equation", namespace, {}, None, notes)
    rows = namespace.filter_rows(options.where, notes) if options.where else np.ones(len(namespace.table), bool)
    rows, dropped = filter_by_conditions(equation.conditions, columns, rows)
    measured = np.full(len(rows), np.nan)
    if options.target:
        column = namespace.get_numeric_column(options.target)
        namespace.check_numbers([column], rows)
        equation = replace(equation, target=equation.target if equation.target.unit else column.variable)
        measured = convert_column(column, equation.target, False, notes)
        rows = drop_incomplete_rows(namespace, rows, [column], notes)
    notes += [Message("sweeps.outside_condition", count=int(mask.sum()), condition=c.text) for c, mask in dropped]
    values = {variable: columns[variable.name][rows] for variable in equation.inputs if variable.name in columns}
    is_complete = np.all([rows[rows], *(np.isfinite(x) for x in values.values() if x.dtype.kind == "f")], axis=0)
    if count := int((~is_complete).sum()):
        notes.append(Message("sweeps.missing_input", count=count))
    dataset = Dataset(
        equation.target, measured[rows], values, tuple(values), row_numbers=namespace.table.row_numbers[rows]
    )
    dataset = dataset.select_rows(np.flatnonzero(is_complete))
    return restrict_to_inputs(equation, dataset.columns, "The equation", notes), dataset if values else None


def is_equation(model: Any) -> bool:
    """Return whether `model` is a formula, a reference, a saved equation or model, or a network's published weights."""
    if _is_surrogate_name(model):
        return Definition.load(model).weights is not None
    return isinstance(model, str | PathLike | Equation | Reference)


def _is_surrogate_name(source: Any) -> bool:
    """Return whether `source` names a bundled definition, or a TOML file that is a definition and not a reference."""
    if not isinstance(source, str | PathLike):
        return False
    with suppress(OSError, ValueError):
        if str(source).lower().endswith(".toml"):
            return "model" in tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    return str(source).lower() in list_bundled_names()
