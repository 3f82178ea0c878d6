"""Cell addresses, cell classification, and parsing of numbers such as 1,234.5 or 1 234,5 or −3 or 1.5% or 300 mm."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xlsxwriter.utility import xl_col_to_name

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.units import read_unit

Cells = NDArray[np.object_]
"""Strings, with "" for an empty cell, and the numbers that a workbook or a DataFrame stores as numbers."""

_MISSING_VALUE = re.compile(
    r"[-–—−_.?/*]+|n[./ ]*[adr]\.?|nan|null|none|missing|unknown|not (?:available|reported|given|measured)"
    r"|<na>|#(?:n/a|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
_NUMBER_PATTERNS = {
    decimal: re.compile(
        rf"(?P<digits>[-+]?(?:(?:[1-9]\d{{0,2}}(?P<separator>[{thousands} '])\d{{3}}(?:(?P=separator)\d{{3}})*|\d+)"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+))"
        r"(?:(?:[eE]| ?[x×*·] ?10\^)(?P<exponent>[-+]?\d+))?"
        r"(?P<unit> ?[%‰°].*| [^\W\d].*|[^\W\d]{2}.*)?"  # One letter with no space is a name, as in 1A.
    )
    for decimal, thousands in ((".", ","), (",", "."))
}
_LITERAL_CHARACTERS = re.compile(r"[0-9eE+.\- ]*")
_TO_ASCII = str.maketrans("−–－\u00a0\u202f\u2009’％．", "---   '%.", "\u200b\ufeff")
_BLOCK_ROW_COUNT = 1024


@dataclass(frozen=True)
class Origin:
    """The name of a data source and its sheet, for messages."""

    name: str
    sheet: str | None = None

    def __str__(self) -> str:
        return f'{self.name}, sheet "{self.sheet}"' if self.sheet else self.name

    def format_cell_address(self, row_number: int, position: int) -> str:
        return f"{self}, cell {xl_col_to_name(position)}{row_number}" if self.sheet else f"{self}, row {row_number}"


class CellKind(IntEnum):
    EMPTY = 0
    MISSING = 1
    TEXT = 2
    NUMBER = 3


class CellScan(NamedTuple):
    """Each cell's kind and numeric value. Unless `is_literal` (`float` parses it), that depends on the decimal mark."""

    kinds: NDArray[np.int8]
    values: FloatArray
    is_literal: BoolArray


class ParsedNumber(NamedTuple):
    value: float
    unit: str = ""


@lru_cache(maxsize=65536)
def parse_number(text: str, decimal: str) -> ParsedNumber | None:
    """Parse `text` with the decimal mark `decimal`. Return None if it is not a number."""
    text = text.translate(_TO_ASCII).strip()
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return ParsedNumber(-np.inf if text.startswith("-") else np.inf)
    match = _NUMBER_PATTERNS[decimal].fullmatch(text)
    if not match or (match["unit"] and read_unit(match["unit"]).dimensions is None):
        return None
    digits = match["digits"].replace(match["separator"] or " ", "").replace(",", ".")
    return ParsedNumber(float(f"{digits}e{match['exponent'] or 0}"), read_unit(match["unit"] or "").label)


@lru_cache(maxsize=4096)
def format_cell(cell: str | float) -> str:
    """Return a string with its whitespace collapsed, or a number with up to 15 significant digits."""
    return " ".join(cell.split()) if isinstance(cell, str) else f"{cell:.15g}"


def filter_strings(cells: Cells) -> list[str]:
    return [cell for cell in cells.tolist() if isinstance(cell, str)]


def scan_cells(cells: Cells) -> CellScan:
    """Classify the 2-D array `cells`, in blocks of rows: a whole column's strings would not fit in the CPU cache."""
    kinds, values, is_literal = (np.full(cells.shape, initial) for initial in (np.int8(0), np.nan, False))
    for start in range(0, len(cells), _BLOCK_ROW_COUNT):
        for position, block in enumerate(cells[start : start + _BLOCK_ROW_COUNT].T):
            filled_rows = np.flatnonzero(block != "")
            index = start + filled_rows, position
            if (literals := _parse_literals(block[filled_rows])) is not None:
                kinds[index], values[index], is_literal[index] = CellKind.NUMBER, literals, True
            else:
                kinds[index], values[index], is_literal[index] = zip(*map(_scan_cell, block[filled_rows]), strict=True)
    return CellScan(kinds, values, is_literal)


def _parse_literals(cells: Cells) -> FloatArray | None:
    """Fast path: convert all `cells` at once, or return None if any is not a float literal."""
    try:
        text = "".join(cells.tolist())
    except TypeError:  # A workbook or a DataFrame also holds numbers.
        text = "".join(filter_strings(cells))
    try:  # `float` alone would also accept "1_2", "nan" and "inf".
        return cells.astype(float) if _LITERAL_CHARACTERS.fullmatch(text) else None
    except ValueError:
        return None


@lru_cache(maxsize=65536)
def _scan_cell(cell: str | float) -> tuple[int, float, bool]:
    if not isinstance(cell, str):
        return CellKind.NUMBER, cell, True
    if number := parse_number(cell, ".") or parse_number(cell, ","):
        is_literal = bool(_LITERAL_CHARACTERS.fullmatch(cell)) and " " not in cell.strip() and cell.count(".") < 2
        return CellKind.NUMBER, number.value, is_literal
    if not (text := cell.translate(_TO_ASCII).strip()):
        return CellKind.EMPTY, np.nan, False
    return CellKind.MISSING if _MISSING_VALUE.fullmatch(text) else CellKind.TEXT, np.nan, False
