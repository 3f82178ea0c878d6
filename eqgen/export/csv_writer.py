"""Writes CSV that is safe to open in Excel."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.data.readers.delimited import DEFAULT_DIALECT, CsvDialect

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_SIGNS = "-+=@＝＋－＠"
# Excel splits lines at its locale's list separator, whatever the file's delimiter, so a cell can start within our text.
_BEFORE_FORMULA = re.compile(rf'(^|[;\t\r\n])(?=[ "]*[{_FORMULA_SIGNS}])')
_BEFORE_FORMULA_OR_AFTER_COMMA = re.compile(rf'(^|[,;\t\r\n])(?=[ "]*[{_FORMULA_SIGNS}])')
_NUMBER_OR_DASHES = re.compile(r"-+|[-+]?[.,]?[0-9][0-9.,' \u00a0\u202f]*([eE][-+]?[0-9]+)?%?")
_CHUNK_ROW_COUNT = 8192


def to_csv(
    frame: pd.DataFrame, dialect: CsvDialect = DEFAULT_DIALECT, header_rows: Sequence[Sequence[Any]] | None = None
) -> str:
    """Return `frame` without its index, and with an apostrophe before any text that Excel would run as a formula.

    `header_rows` replaces the frame's column labels.
    """
    headers = [frame.columns] if header_rows is None else header_rows
    header_texts = [_escape_formulas([_format_cell(cell, dialect.decimal) for cell in row], dialect) for row in headers]
    chunks = [_write_rows(header_texts, dialect.delimiter)]
    for start in range(0, len(frame), _CHUNK_ROW_COUNT):
        rows = frame.iloc[start : start + _CHUNK_ROW_COUNT]
        columns = [_format_column(column, dialect) for _, column in rows.items()]
        chunks.append(_write_columns(columns, dialect.delimiter))
    # Excel parses a file that starts with ID as SYLK. Quoting the first cell prevents that, and does not change it.
    chunks[0] = re.sub(rf"\AID[^\r{re.escape(dialect.delimiter)}]*", r'"\g<0>"', chunks[0])
    # Without a byte-order mark Excel does not decode the file as UTF-8.
    return "".join(chunks if all(map(str.isascii, chunks)) else ["\ufeff", *chunks])


def _write_rows(rows: Iterable[Sequence[str]], delimiter: str) -> str:
    buffer = io.StringIO(newline="")
    # skipinitialspace quotes the empty cells of a file that is separated by spaces.
    csv.writer(buffer, delimiter=delimiter, skipinitialspace=True).writerows(rows)
    return buffer.getvalue()


def _write_columns(columns: list[list[str]], delimiter: str) -> str:
    """Return the rows. Where no cell needs quoting, `str.join` is several times faster than `csv.writer`."""
    rows, joined = zip(*columns, strict=True), "".join(map("".join, columns))
    if delimiter == " " or len(columns) < 2 or any(character in joined for character in f'{delimiter}"\r\n'):
        return _write_rows(rows, delimiter)
    return "\r\n".join(map(delimiter.join, rows)) + "\r\n"


def _format_cell(cell: Any, decimal: str) -> str:
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell).replace(".", decimal)
    return str(cell)


def _format_column(column: pd.Series, dialect: CsvDialect) -> list[str]:
    cells = (column.astype(str) if column.dtype == np.float32 else column).tolist()
    for index in np.flatnonzero(column.isna()).tolist():
        cells[index] = ""
    if column.dtype.kind in "biuf":
        texts = list(map(str, cells))
        return texts if dialect.decimal == "." else [text.replace(".", dialect.decimal) for text in texts]
    texts = [cell if type(cell) is str else _format_cell(cell, dialect.decimal) for cell in cells]
    return _escape_formulas(texts, dialect)


def _escape_formulas(texts: list[str], dialect: CsvDialect) -> list[str]:
    joined = "".join(texts)
    if not any(sign in joined for sign in _FORMULA_SIGNS):
        return texts
    pattern = _BEFORE_FORMULA if dialect.delimiter == "," else _BEFORE_FORMULA_OR_AFTER_COMMA
    return [text if _NUMBER_OR_DASHES.fullmatch(text.strip(" ")) else pattern.sub(r"\1'", text) for text in texts]
