"""A table of cases: its values for an equation, and its original cells for the output."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from eqgen.data.cells import Cells, format_cell
from eqgen.data.column import Column, Role
from eqgen.data.labels import compute_label_key
from eqgen.data.readers.case_layout import CaseLayout
from eqgen.data.readers.case_source import CaseSource
from eqgen.data.readers.delimited import CsvDialect, infer_dialect, resolve_delimiter
from eqgen.data.readers.values import read_case_columns
from eqgen.data.roles import assign_roles
from eqgen.data.table import Table


@dataclass(frozen=True, eq=False)
class CaseTable:
    """`numeric_positions` are the grid columns that the equation takes as numbers."""

    table: Table
    source: CaseSource
    layout: CaseLayout
    numeric_positions: frozenset[int]
    dialect: CsvDialect

    def get_original_cells(self, position: int, *, headers: bool = False) -> Cells:
        """Return a column's cases, or its `headers`: text, except unformatted numbers of a workbook or a DataFrame."""
        grid = self.source.grid
        rows = np.array(self.layout.header_rows, dtype=np.int64) if headers else self.layout.rows
        cells = (grid.cells if grid.original_cells is None else grid.original_cells)[rows, position]
        if formatted_numbers := self.source.formatted_numbers:
            for index, row in enumerate(rows.tolist()):
                if text := formatted_numbers.get((row, position)):
                    cells[index] = text.replace(".", self.dialect.decimal)
        return cells


def build_header_table(source: CaseSource, layout: CaseLayout) -> Table:
    """Return a table without rows, in which an equation's columns can be looked up before their cells are read."""
    grid, variables = source.grid, layout.variables
    return Table(
        columns=tuple(Column(v, position, True, np.empty(0), np.empty(0, object)) for position, v in variables.items()),
        row_numbers=layout.rows[:0],
        header_rows=tuple(row + grid.first_row for row in layout.header_rows if grid.first_row),
        origin=grid.origin,
        source=source.path,
        read_options=source.read_options,
        notes=layout.notes,
        header_texts=tuple(grid.get_texts(row, list(variables)) for row in layout.header_rows),
    )


def read_case_table(
    source: CaseSource, layout: CaseLayout, numeric_positions: Collection[int], levels: Mapping[int, Collection[str]]
) -> CaseTable:
    """Convert the cases. `levels` holds, by position, the levels that the equation names for each category."""
    grid, options = source.grid, source.read_options
    columns, notes, decimal = read_case_columns(grid, layout.rows, layout.variables, options.decimal, numeric_positions)
    columns = list(assign_roles(columns, has_headers=bool(layout.header_rows)))
    for index, column in enumerate(columns):
        if (position := column.position) in levels and position not in numeric_positions:
            columns[index] = _convert_to_category(column, grid.cells[layout.rows, position], set(levels[position]))
    table = replace(
        build_header_table(source, layout),
        columns=tuple(columns),
        row_numbers=layout.rows + grid.first_row,
        notes=(*layout.notes, *notes),
    )
    # A file of one column has no delimiter to reuse.
    delimiter = grid.delimiter if grid.delimiter and grid.cells.shape[1] > 1 else resolve_delimiter(options.delimiter)
    return CaseTable(table, source, layout, frozenset(numeric_positions), infer_dialect(delimiter, decimal))


def _convert_to_category(column: Column, cells: Cells, levels: set[str]) -> Column:
    """Give each cell that spells one of `levels` that level, even if it parses as a number or a gap: 007, None."""
    keys = Counter(map(compute_label_key, levels))
    level_by_key = {key: level for level in levels if keys[key := compute_label_key(level)] == 1}
    texts = list(map(format_cell, cells))
    matches = {text: text if text in levels else level_by_key.get(compute_label_key(text)) for text in set(texts)}
    labels = [matches[text] or label for text, label in zip(texts, column.typed_labels, strict=True)]
    # As TEXT, two levels that differ only in case stay distinct.
    return Column(
        column.variable, column.position, False, np.full(len(cells), np.nan), np.array(labels, object), Role.TEXT
    )
