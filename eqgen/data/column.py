"""A table's column, its role, and column lookup by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list, format_suggestions
from eqgen.core.messages import Message
from eqgen.data.cells import Cells, Origin, format_cell
from eqgen.data.headers import abbreviate_header, split_header
from eqgen.data.labels import unify_spellings
from eqgen.expressions import Variable


class Role(StrEnum):
    """The default use of a column."""

    INPUT = "input"
    CATEGORY = "category"
    GROUP = "study"
    SERIAL_NUMBER = "serial number"
    YEAR = "year"
    SPECIMEN_NAME = "specimen name"
    TEXT = "text"
    CONSTANT = "constant"
    MOSTLY_EMPTY = "mostly empty"
    EMPTY = "empty"


@dataclass(frozen=True, eq=False)
class Column:
    """`values` is NaN where a cell is not a number, and `texts` holds those cells. `position` is the 0-based index.

    Text in a numeric column is invalid: it stops any fit that needs that cell.
    """

    variable: Variable
    position: int
    is_numeric: bool
    values: FloatArray = field(repr=False)
    texts: Cells = field(repr=False)
    role: Role = Role.INPUT

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def title(self) -> str:
        """The column's name in messages: its quoted header, if that has a label."""
        return f'"{self.variable.header}"' if split_header(self.variable.header).label else self.name

    @property
    def is_filled(self) -> BoolArray:
        return ~np.isnan(self.values) | (self.texts != "")

    @property
    def has_levels(self) -> bool:
        return not self.is_numeric and self.role in (Role.CATEGORY, Role.CONSTANT)

    @property
    def labels(self) -> Cells:
        """Every cell as text, with one spelling for each level of a category."""
        return unify_spellings(self.texts) if self.has_levels else self.typed_labels

    @property
    def typed_labels(self) -> Cells:
        """Every cell as text."""
        labels, is_number = self.texts.copy(), ~np.isnan(self.values)
        unique_values, codes = np.unique(self.values[is_number], return_inverse=True)
        labels[is_number] = np.array([format_cell(value) for value in unique_values], dtype=object)[codes]
        return labels

    def is_constant(self, rows: BoolArray) -> bool:
        """Return whether `rows` hold one distinct number, and otherwise only missing values."""
        values = self.values[rows & ~np.isnan(self.values)]
        return bool(len(values) and values.min() == values.max() and (self.texts[rows] == "").all())

    def describe_invalid_cells(self, origin: Origin, row_numbers: IntArray, rows: BoolArray) -> list[Message]:
        """Return the problem and its remedy if a numeric column has text or an infinity in `rows`, or else []."""
        invalid = np.flatnonzero(rows & ((self.texts != "") | np.isinf(self.values)))
        if not self.is_numeric or not len(invalid):
            return []
        cell, other_rows = origin.format_cell_address(row_numbers[invalid[0]], self.position), row_numbers[invalid[1:]]
        remedy = Message("data.correct_cells", rows=other_rows) if len(other_rows) else Message("data.correct_cell")
        if text := self.texts[invalid[0]][:60]:
            return [Message("data.text_cell", cell=cell, text=text, column=self.title), remedy]
        return [Message("data.infinite_cell", cell=cell, column=self.title), remedy]


def find_column_index(
    name: str, variables: Sequence[Variable], origin: Origin, header_texts: Sequence[Sequence[str]] = ()
) -> int:
    """Return the index of the variable whose identifier, or else header, or else header without unit, is `name`.

    Failing those, `name` may be a cell of `header_texts`, the rows of a joined header, or the header's abbreviation.
    """
    name = format_cell(name)
    identifiers = [variable.name for variable in variables]
    headers = [format_cell(variable.header) for variable in variables]
    labels = [split_header(variable.header).label for variable in variables]
    abbreviations = (abbreviate_header(variable.header) for variable in variables)
    for spellings in (identifiers, headers, labels, *header_texts, abbreviations):
        matches = [index for index, spelling in enumerate(spellings) if spelling and spelling == name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            symbols = format_list([identifiers[index] for index in matches], conjunction="or")
            raise InputError(f'{origin} has {len(matches)} columns headed "{name}". Choose by symbol: {symbols}.')
    hint = format_suggestions(name, identifiers) or format_suggestions(name, labels + headers)
    sentences = [f'{origin} has no column "{name}".', hint, f"Its columns are {format_list(identifiers)}."]
    raise InputError(" ".join(filter(None, sentences)))
