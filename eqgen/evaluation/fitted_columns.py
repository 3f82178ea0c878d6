"""Gives a table's columns the names and units that they had when a saved equation was fitted to them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

import numpy as np

from eqgen.core.config import parse_assignments
from eqgen.core.messages import Message
from eqgen.data import Column, Table
from eqgen.evaluation.references import EquationLike, parse_equation_path, resolve_equation
from eqgen.expressions import Columns, Equation, Variable
from eqgen.expressions.validity.domain import TrainingSet

_TOLERANCE, _MIN_MATCHED_FRACTION = 1e-9, 0.5
"""A ledger may have corrected some of the stored tests, so not all of them need to be in the table."""
_DEFINED_NAME = re.compile(r"^[^=<>!]*=(?!=)")

type _Pairs = list[tuple[Variable, Column]]


def restore_fitted_columns(table: Table, equations: Iterable[EquationLike], formulas: Iterable[str | None]) -> Table:
    """Return `table` as the saved `equations` read it, if it holds their tests under the same headers.

    A unit in `table.read_options` is kept. A column is renamed only if `formulas` use its saved name, and not its own.
    """
    names = {name for text in formulas for name in re.findall(r"\w+", _DEFINED_NAME.sub("", text or ""))}
    for source in equations:
        if isinstance(source, Equation) or (isinstance(source, str | PathLike) and parse_equation_path(str(source))):
            table = _restore_variables(table, resolve_equation(source).equation, names)
    return table


def _restore_variables(table: Table, equation: Equation, used_names: set[str]) -> Table:
    if not (tests := equation.training_set) or tests.measured is None:
        return table
    pairs = _match_headers(table, [equation.target, *(v for v in equation.inputs if v.name in tests.columns)])
    assignments = parse_assignments(table.read_options.units, "d=mm", split_at_last=True)
    stated_names = {table.get_column(name).name for name in assignments}
    free_names = used_names - {column.name for column in table.columns}
    changes = {}
    for saved, column in pairs:
        unit = column.variable.unit if column.name in stated_names else saved.unit or column.variable.unit
        variable = replace(column.variable, unit=unit)
        if saved.name in free_names and column.name not in used_names:
            variable = replace(variable, name=saved.name, latex=saved.latex)
        if variable != column.variable:
            changes[column.name] = variable
    if not changes or not _has_stored_rows({**tests.columns, equation.target.name: tests.measured}, pairs):
        return table
    columns = tuple(replace(c, variable=changes.get(c.name, c.variable)) for c in table.columns)
    labels = [f"{v.name} [{v.unit}]" if v.unit else v.name for v in changes.values()]
    return replace(table, columns=columns, notes=(*table.notes, Message("evaluation.restored_columns", labels=labels)))


def _match_headers(table: Table, variables: Iterable[Variable]) -> _Pairs:
    """Return each of `variables` whose header is that of exactly one numeric column, with that column."""
    matches = ((v, [c for c in table.columns if c.is_numeric and c.variable.header == v.header]) for v in variables)
    return [(variable, columns[0]) for variable, columns in matches if variable.header and len(columns) == 1]


def _has_stored_rows(stored: Columns, pairs: _Pairs) -> bool:
    """Return whether the unconverted cells equal the `stored` tests, which shows that they are in the saved units."""
    cells = {variable.name: column.values for variable, column in pairs}
    is_complete = np.isfinite(list(cells.values())).all(axis=0)
    if len(cells) < 2 or not is_complete.any():  # In one column, different tests often agree.
        return False
    rows = TrainingSet({name: values[is_complete] for name, values in cells.items()}, None)
    indices = rows.find_rows(stored, next(iter(stored.values())), _TOLERANCE)
    return bool(np.mean(indices >= 0) >= _MIN_MATCHED_FRACTION)
