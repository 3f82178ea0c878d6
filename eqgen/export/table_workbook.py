"""Builds the workbook for an equation and a table of tests, matching and converting columns as `predict` does."""

from collections.abc import Sequence

import numpy as np

from eqgen.core.messages import Message
from eqgen.data import Role, Table
from eqgen.data.ledger.apply import clear_invalid_cells, mask_rows
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.cases import read_case_columns
from eqgen.evaluation.conditions import filter_by_conditions
from eqgen.evaluation.fitted_columns import restore_fitted_columns
from eqgen.evaluation.matching.columns import check_units, convert_column, find_column, restrict_to_inputs
from eqgen.evaluation.provenance import apply_study_ledger, read_ledger
from eqgen.export.languages.excel import to_excel
from eqgen.expressions import Equation

_LABEL = "the equation"


def build_table_workbook(
    equation: Equation, table: Table, define: Sequence[str] = (), unannotated: Equation | None = None
) -> tuple[bytes, list[str]]:
    """Return the workbook, and notes on what was reinterpreted. Columns are matched to the variables of `unannotated`.

    The equation's ledger is applied. Rows that it excludes, or that violate a condition, are listed with the reason.
    """
    table = restore_fitted_columns(table, [unannotated or equation], define)
    amended = apply_study_ledger(table, [equation], define)
    is_excluded = ~np.isin(table.row_numbers, amended.row_numbers)
    table = clear_invalid_cells(amended.before_exclusions or amended, is_excluded)
    namespace, notes, target = ColumnNamespace(table, define), list(amended.notes), equation.target
    columns = read_case_columns(unannotated or equation, _LABEL, namespace, {}, None, notes)
    exclusions, all_rows, measured = np.full(len(table), "", dtype=object), np.ones(len(table), dtype=bool), None
    for condition, rows in filter_by_conditions(reversed(equation.conditions), columns, all_rows, allow_empty=True)[1]:
        exclusions[rows] = f"outside {condition.text}"
    if column := find_column(namespace, target):
        column = namespace.get_numeric_column(column.name)
        check_units(namespace, equation, {target.name: column}, _LABEL)
        namespace.check_numbers([column], all_rows)
        measured = convert_column(column, target, False, notes)
        if equation.held_out and not amended.before_exclusions:
            is_amended = equation.held_out.find_amended_rows(equation, columns, measured)
            exclusions[is_amended] = "excluded or corrected by the ledger"
    else:
        notes.append(Message("export.no_target_column", target=target.name))
    if is_excluded.any():
        for entry in read_ledger(equation).exclude:
            exclusions[mask_rows(table, entry.rows, "The ledger")] = f"by the ledger: {entry.reason}"
    labels = {"row": table.row_numbers} | {c.name: c.labels for c in table.columns if c.role is Role.GROUP}
    condition_names = {variable.name for variable in equation.condition_inputs} - {target.name}
    labels |= {name: values for name, values in columns.items() if name in condition_names}
    return to_excel(restrict_to_inputs(equation, columns, _LABEL, notes), columns, measured, labels, exclusions), notes
