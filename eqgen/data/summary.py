"""Summarizes how a table was read, for `eqgen inspect`."""

from typing import Any

import numpy as np

from eqgen.core.messages import Message, list_message_records
from eqgen.data.column import Column, Role
from eqgen.data.roles import fill_group_labels
from eqgen.data.table import Table


def summarize_table(table: Table) -> dict[str, Any]:
    """Return the source, row range, column statistics and notes of `table`, as JSON data."""
    notes = list(table.notes)
    for column in table.columns:
        if column.role is Role.GROUP and (filling := fill_group_labels(column)[1]):
            notes.append(Message("data.group_labels_filled", column=column.title, filling=filling))
        if sentences := column.describe_invalid_cells(table.origin, table.row_numbers, column.is_filled):
            notes.append(Message("data.invalid_cells", sentences=sentences))
    return {
        "file": table.origin.name,
        "sheet": table.origin.sheet,
        "header_rows": list(table.header_rows),
        "rows": len(table),
        "first_row": int(table.row_numbers[0]),
        "last_row": int(table.row_numbers[-1]),
        "columns": [summarize_column(column) for column in table.columns],
        "notes": notes,
        "messages": list_message_records(notes),
    }


def summarize_column(column: Column) -> dict[str, Any]:
    finite_values = column.values[np.isfinite(column.values)]
    labels = (
        fill_group_labels(column)[0]
        if column.role is Role.GROUP
        else column.labels
        if column.has_levels
        else column.texts
    )
    return {
        "header": column.variable.header,
        "symbol": column.name,
        "unit": column.variable.unit,
        "kind": "number" if column.is_numeric else "text",
        "role": column.role.value,
        "min": float(finite_values.min()) if len(finite_values) else None,
        "max": float(finite_values.max()) if len(finite_values) else None,
        "levels": None if column.is_numeric and column.role is not Role.GROUP else len(set(labels) - {""}),
        "missing": int((~column.is_filled).sum()),
    }
