"""A 2-D array of raw cells, before header detection, and the size limits on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.data.cells import Cells, CellScan, Origin, format_cell, scan_cells

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 30_000_000
MAX_BYTES = 500_000_000  # Of a file, and of a workbook after decompression.

type CellIndex = tuple[int, int]
"""A 0-based (row, column) in a grid."""


@dataclass(frozen=True, eq=False)
class Grid:
    """`first_row` is the user's number for row index 0, and `field_counts` are the lengths of a text file's rows.

    `find_percent_cells` returns the numbers that a workbook displays as percentages. Only a grid of cases has
    `original_cells` (a text file's cells with their leading spaces) or `original_frame`.
    """

    origin: Origin
    cells: Cells
    first_row: int = 1
    delimiter: str = ""
    field_counts: IntArray | None = None
    find_percent_cells: Callable[[], set[CellIndex]] = set
    notes: tuple[str, ...] = ()
    original_cells: Cells | None = None
    original_frame: pd.DataFrame | None = None

    @cached_property
    def scan(self) -> CellScan:
        return scan_cells(self.cells)

    @property
    def kinds(self) -> NDArray[np.int8]:
        return self.scan.kinds

    def get_texts(self, row: int, columns: Sequence[int] | IntArray) -> list[str]:
        return [format_cell(cell) for cell in self.cells[row, columns]]


def check_shape(origin: Origin, row_count: int, column_count: int) -> None:
    if row_count > MAX_ROWS or column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise create_size_error(origin)


def create_size_error(origin: Origin) -> InputError:
    return InputError(
        f"{origin} is too large: eqgen reads up to {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells, "
        "counting the empty ones between. Copy the tests that you need, and nothing else, to a new file."
    )


def check_byte_count(origin: Origin, byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"{origin} holds {byte_count / 1e6:,.0f} MB of data, and eqgen reads up to {MAX_BYTES / 1e6:,.0f} MB. "
            "Copy the tests that you need to a new file."
        )
