"""Opens a source of cases to predict: its grid, with every cell exactly as the user provided it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from eqgen.core.errors import InputError
from eqgen.data.options import ReadOptions
from eqgen.data.readers.cell_formats import read_padded_numbers
from eqgen.data.readers.grid import CellIndex, Grid
from eqgen.data.readers.sources import load_source, parse_source
from eqgen.data.readers.table_reader import TableLike, build_table
from eqgen.data.table import Table


@dataclass(frozen=True, eq=False)
class CaseSource:
    """`formatted_numbers` holds the text of workbook numbers that are displayed as 007, 1.10 or 1.5%.

    `excluded_rows` are the grid rows that were removed from a `Table` after it was read.
    """

    grid: Grid
    read_options: ReadOptions
    path: Path | None
    formatted_numbers: dict[CellIndex, str]
    excluded_rows: tuple[int, ...] = ()


def open_cases(source: TableLike | CaseSource, **options: Any) -> CaseSource:
    """`options` are as for `read_table`. A `Table` is parsed again, because reading it as tests dropped rows."""
    if isinstance(source, CaseSource):
        return source
    if isinstance(source, Table):
        cases = _parse_cases(source.read_options, source.snapshot, source.source)
        return cases if source.is_unmodified else _apply_modifications(cases, source)
    return _parse_cases(ReadOptions.from_toml(options), *load_source(source))


def _parse_cases(options: ReadOptions, content: Any, path: Path | None) -> CaseSource:
    grid = parse_source(content, path, options, keep_original=True)
    texts = {}
    if grid.origin.sheet:
        # Unreadable formats only affect the display here. An input that depends on them is rejected on conversion.
        with suppress(InputError):
            for index in grid.find_percent_cells():
                is_in_grid = index[0] < grid.cells.shape[0] and index[1] < grid.cells.shape[1]
                if is_in_grid and not isinstance(grid.cells[index], str):
                    texts[index] = f"{Decimal(f'{grid.cells[index]:.15g}').scaleb(2):f}%"
        with suppress(Exception):  # Only xlsx is supported, and openpyxl has no common exception type.
            texts |= read_padded_numbers(content, grid.origin.sheet)
    return CaseSource(grid, options, path, texts)


def _apply_modifications(cases: CaseSource, table: Table) -> CaseSource:
    """Apply to the grid the changes made to `table` after reading, such as a ledger's exclusions and corrections."""
    grid = cases.grid
    original = build_table(grid, cases.read_options, cases.path, table.snapshot)
    original_columns = {column.position: column for column in original.columns}
    retained = np.searchsorted(original.row_numbers, table.row_numbers)
    corrections: dict[CellIndex, str | float] = {}
    for column in table.columns:
        values, texts = original_columns[column.position].values, original_columns[column.position].texts
        is_equal = np.isclose(column.values, values[retained], rtol=0, atol=0, equal_nan=True)
        for index in np.flatnonzero(~is_equal | (column.texts != texts[retained])):
            cell = column.texts[index] if np.isnan(column.values[index]) else float(column.values[index])
            corrections[int(table.row_numbers[index]) - grid.first_row, column.position] = cell
    if corrections:
        grid = replace(
            grid,
            cells=grid.cells.copy(),
            find_percent_cells=lambda: cases.grid.find_percent_cells() - corrections.keys(),
            original_cells=None,
            original_frame=None,
        )
        for cell_index, cell in corrections.items():
            grid.cells[cell_index] = cell
    formatted_numbers = {index: text for index, text in cases.formatted_numbers.items() if index not in corrections}
    excluded_rows = np.setdiff1d(original.row_numbers, table.row_numbers) - grid.first_row
    return replace(cases, grid=grid, formatted_numbers=formatted_numbers, excluded_rows=tuple(excluded_rows.tolist()))
