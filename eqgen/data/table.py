"""A parsed table: typed columns, with their row numbers and source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from eqgen.core.arrays import IntArray
from eqgen.data.cells import Origin
from eqgen.data.column import Column, find_column_index
from eqgen.data.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """`row_numbers` and `header_rows` are as in the file `source`. A DataFrame has no `source`, and counts from 1.

    `notes` report what was dropped or interpreted in reading. `header_texts` has each header row's text by column.
    `snapshot` is the source's content, which `predict` parses again as cases. `replace` resets `is_unmodified`.
    `before_exclusions` is the table that still has the rows which a ledger removed from this one.
    """

    columns: tuple[Column, ...] = field(repr=False)
    row_numbers: IntArray = field(repr=False)
    header_rows: tuple[int, ...]
    origin: Origin
    source: Path | None
    read_options: ReadOptions
    notes: tuple[str, ...]
    snapshot: bytes | pd.DataFrame | None = field(default=None, repr=False)
    is_unmodified: bool = field(default=False, init=False, repr=False)
    header_texts: tuple[Sequence[str], ...] = field(default=(), repr=False, kw_only=True)
    before_exclusions: Table | None = field(default=None, repr=False, kw_only=True)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def get_column(self, name: str) -> Column:
        """Return the column whose identifier or header is `name`."""
        variables = [column.variable for column in self.columns]
        return self.columns[find_column_index(name, variables, self.origin, self.header_texts)]
