"""Converts a grid's cells to typed columns: decimal marks, units in cells, percentages and missing-value codes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import CellKind, Cells, ParsedNumber, filter_strings, format_cell, parse_number
from eqgen.data.column import Column
from eqgen.data.readers.grid import Grid
from eqgen.data.roles import has_label_header
from eqgen.expressions import Variable

_OTHER_MARK = {".": ",", ",": "."}
_SAMPLE_SIZE = 10_000
_SPECIMEN_NAME = re.compile(r"[^\W\d]\S*\d\S*")
_MIN_NAME_COUNT = 5
_MISSING_VALUE_CODES = (-999, -9999, -99999, -999.9, -999.25)


def read_columns(
    grid: Grid, rows: IntArray, variables: dict[int, Variable], decimal: str | None
) -> tuple[list[Column], list[str]]:
    """Return a column for each of `variables`, which are keyed by position, and notes on what was interpreted."""
    columns = [_extract_column(grid, rows, position, variable) for position, variable in variables.items()]
    converter = _ColumnConverter(grid, rows, columns, decimal)
    return converter.convert_columns(columns, set(converter.marks.values()))


def read_case_columns(
    grid: Grid, rows: IntArray, variables: dict[int, Variable], decimal: str | None, numeric_positions: Collection[int]
) -> tuple[list[Column], list[str], str | None]:
    """Return the columns, notes on those at `numeric_positions`, and the file's decimal mark if any cell shows it.

    Those columns are numeric however many invalid cells they have. Any other is text if its numbers are ambiguous.
    """
    inputs = [_extract_column(grid, rows, p, v, True) for p, v in variables.items() if p in numeric_positions]
    others = [_extract_column(grid, rows, p, v) for p, v in variables.items() if p not in numeric_positions]
    converter = _ColumnConverter(grid, rows, inputs + others, decimal)
    marks = [mark for p, mark in converter.marks.items() if p in numeric_positions or variables[p].unit]
    # Columns without a unit may hold labels such as 1.10, so they cannot override the delimiter's conventional mark.
    unconventional_mark = {";": ".", ",": ","}.get(grid.delimiter)
    marks = marks or [mark for _, mark in sorted(converter.marks.items()) if mark != unconventional_mark]

    columns, notes = converter.convert_columns(inputs, set(marks))
    for column in others:
        try:
            columns += converter.convert_columns([column], set(marks))[0]
        except InputError:
            columns.append(_extract_column(grid, rows, column.position, column.variable, False))
    columns.sort(key=lambda column: column.position)
    return columns, notes, decimal or max(marks, key=marks.count, default=None)


class _ColumnConverter:
    """By column position, `samples` holds numbers as typed, and `marks` the decimal mark, if they show one."""

    def __init__(self, grid: Grid, rows: IntArray, columns: Iterable[Column], decimal: str | None) -> None:
        self.grid, self.rows, self.decimal = grid, rows, decimal
        self.samples = {column.position: self._sample_numbers(column) for column in columns if column.is_numeric}
        self.marks = {p: mark for p, texts in self.samples.items() if (mark := _detect_decimal_mark(texts))}

    def convert_columns(self, columns: list[Column], file_marks: set[str]) -> tuple[list[Column], list[str]]:
        """Convert the numeric `columns` in place. `file_marks` are the decimal marks that the whole file shows."""
        notes: list[str] = []
        names_by_mark: dict[str, list[str]] = {".": [], ",": []}
        for index, column in enumerate(columns):
            if not column.is_numeric:
                continue
            mark = self.decimal or self.marks.get(column.position) or self._infer_decimal_mark(column, file_marks)
            if mark == "," or not self.grid.scan.is_literal[self.rows[~np.isnan(column.values)], column.position].all():
                column = self._parse_numbers(column, mark, notes)
                if any(sign in "".join(self.samples[column.position]) for sign in {",", _OTHER_MARK[mark]}):
                    names_by_mark[mark].append(column.name)
            columns[index] = self._clear_missing_value_codes(self._apply_percent_formats(column, notes), notes)
        if names_by_mark[","]:
            notes.append(Message("data.decimal_comma", columns=names_by_mark[","]))
        if names_by_mark["."]:
            notes.append(Message("data.thousands_comma", columns=names_by_mark["."]))
        return columns, notes

    def _sample_numbers(self, column: Column) -> list[str]:
        """Return the text of every non-literal number, and of enough literals to show the decimal mark."""
        rows, is_literal = self.rows, self.grid.scan.is_literal[self.rows, column.position]
        is_integer = column.values == np.floor(column.values)
        literal_rows = [rows[is_literal & is_integer][:_SAMPLE_SIZE], rows[is_literal & ~is_integer][:_SAMPLE_SIZE]]
        sampled_rows = np.concatenate([*literal_rows, rows[~is_literal & ~np.isnan(column.values)]])
        return filter_strings(self.grid.cells[np.sort(sampled_rows), column.position])

    def _infer_decimal_mark(self, column: Column, file_marks: set[str]) -> str:
        """Return the mark for a column that parses with either, or raise InputError if its values depend on it."""
        grid, texts = self.grid, self.samples[column.position]
        if len(file_marks) == 1 and grid.delimiter:  # One program writes a text file, but a workbook's text is typed.
            return next(iter(file_marks))
        joined = "".join(texts)
        has_hundreds = "." in joined and any(len(text) == 3 and text.isdecimal() for text in texts)  # 950 and 1.200
        ambiguous_marks = ",." if grid.delimiter == ";" or "," in file_marks or has_hundreds else ","
        if not any(mark in joined for mark in ambiguous_marks):
            return "."
        text = next(text for text in texts if any(mark in text for mark in ambiguous_marks))
        row = self.rows[grid.cells[self.rows, column.position] == text][0]
        cell = grid.origin.format_cell_address(row + grid.first_row, column.position)
        point, comma = (f"{number.value:.15g}" for mark in ".," if (number := parse_number(text, mark)))
        raise InputError(
            f'{cell}: "{text.strip()}" in column {column.title} could mean {point} or {comma}.\n'
            f"Give {format_option('decimal', '.')} for {point}, or {format_option('decimal', ',')} for {comma}."
        )

    def _parse_numbers(self, column: Column, mark: str, notes: list[str]) -> Column:
        """Parse the numbers that are stored as text. One whose unit is not the column's becomes an invalid cell."""
        indices = np.flatnonzero(~np.isnan(column.values))
        cells = self.grid.cells[self.rows[indices], column.position]
        numbers = [parse_number(cell, mark) if isinstance(cell, str) else ParsedNumber(cell) for cell in cells]
        unit, scales = _resolve_unit(column.variable.unit, numbers)
        values, texts = column.values.copy(), column.texts.copy()
        values[indices] = [number.value * scales.get(number.unit, np.nan) if number else np.nan for number in numbers]
        is_invalid = np.isnan(values[indices])
        texts[indices[is_invalid]] = [format_cell(cell) for cell in cells[is_invalid]]
        if scales.get("%") == 0.01 and any(number and number.unit == "%" for number in numbers):
            values = _round_to_15_digits(values)
            notes.append(Message("data.percent_as_fraction", column=column.title, override=f"{column.name}=%"))
        elif unit != column.variable.unit:
            notes.append(Message("data.unit_from_cells", column=column.title, unit=unit))
        return replace(column, variable=replace(column.variable, unit=unit), values=values, texts=texts)

    def _apply_percent_formats(self, column: Column, notes: list[str]) -> Column:
        """Multiply percent-formatted cells by 100 in a column of %, or mark a column without a unit as fractions."""
        grid, position, is_in_percent = self.grid, column.position, column.variable.unit.startswith("%")
        may_be_fractions = not column.variable.unit and not (abs(column.values) > 1).any()
        if not (is_in_percent or may_be_fractions) or not (cells := grid.find_percent_cells()):
            return column
        is_percent = [(row, position) in cells and not isinstance(grid.cells[row, position], str) for row in self.rows]
        if not any(is_percent):
            return column
        if not is_in_percent:
            notes.append(Message("data.percent_as_fraction", column=column.title, override=f"{column.name}=%"))
            return replace(column, variable=replace(column.variable, unit="-"))
        notes.append(Message("data.percent_as_displayed", column=column.title))
        return replace(column, values=np.where(is_percent, _round_to_15_digits(100 * column.values), column.values))

    def _clear_missing_value_codes(self, column: Column, notes: list[str]) -> Column:
        """Replace codes such as -999 with NaN, unless another value is below -100."""
        is_code = np.isin(column.values, _MISSING_VALUE_CODES)
        if not is_code.any() or (column.values[~is_code] < -100).any():
            return column
        value, row_numbers = column.values[is_code][0], self.rows[is_code] + self.grid.first_row
        notes.append(Message("data.missing_value_code", value=value, column=column.title, rows=row_numbers))
        return replace(column, values=np.where(is_code, np.nan, column.values))


def _extract_column(
    grid: Grid, rows: IntArray, position: int, variable: Variable, is_numeric: bool | None = None
) -> Column:
    """Return a column with the grid's provisional values. If `is_numeric` is None, it is inferred from the cells."""
    kinds = grid.kinds[rows, position]
    number_count, text_count = (kinds == CellKind.NUMBER).sum(), (kinds == CellKind.TEXT).sum()
    if is_numeric is None:
        # A fifth of numbers suffices: a measurement with many remarks must raise an error, not be ignored as text.
        has_enough_numbers = number_count > 0 and (4 * number_count >= text_count or variable.unit)
        is_numeric = bool(has_enough_numbers)
        if is_numeric and text_count and not variable.unit:
            cells, numbers = grid.cells[rows, position], grid.scan.values[rows[kinds == CellKind.NUMBER], position]
            is_numeric = not (has_label_header(variable) or _are_specimen_names(cells[kinds == CellKind.TEXT], numbers))
    # In a text column, "NA" and "None" are categories like any other.
    is_text = kinds == CellKind.TEXT if is_numeric or not (text_count or number_count) else kinds != CellKind.EMPTY
    texts = np.broadcast_to(np.array("", dtype=object), len(rows))  # Allocates nothing for a purely numeric column.
    if is_text.any():
        texts = texts.copy()
        texts[is_text] = [format_cell(cell) for cell in grid.cells[rows[is_text], position]]
    values = grid.scan.values[rows, position] if is_numeric else np.full(len(rows), np.nan)
    return Column(variable, position, is_numeric, values, texts)


def _are_specimen_names(texts: Cells, numbers: FloatArray) -> bool:
    """Return whether a column of `texts` and `numbers` holds names such as B-1, B-2, 3 and 4, and not measurements."""
    names = {text for text in texts if _SPECIMEN_NAME.fullmatch(text)}
    has_many_names = len(names) >= max(_MIN_NAME_COUNT, len(texts) / 2, len(numbers) / 4)
    return has_many_names and bool((numbers == np.round(numbers)).all())


def _detect_decimal_mark(texts: list[str]) -> str | None:
    """Return the mark that most unambiguous `texts` use: 1.5 and 1,234,567 parse in only one way."""
    if "," not in (joined := "".join(texts)):
        return "." if "." in joined and any("." in text and not parse_number(text, ",") for text in texts) else None
    votes = Counter(mark for text in texts for mark, other in _OTHER_MARK.items() if not parse_number(text, other))
    return votes.most_common(1)[0][0] if votes else None


def _resolve_unit(header_unit: str, numbers: Sequence[ParsedNumber | None]) -> tuple[str, dict[str, float]]:
    """Return the column's unit, and the scale factor for each unit that its cells may have."""
    cell_units = {number.unit for number in numbers if number and number.value}
    if header_unit == "-" or (not header_unit and cell_units == {"%"}):
        return "-", {"": 1, "%": 0.01}
    unit = header_unit or (cell_units.pop() if len(cell_units) == 1 else "")
    return unit, {"": 1, unit: 1} | ({"%": 1} if unit.startswith("%") else {})


def _round_to_15_digits(values: FloatArray) -> FloatArray:
    """Remove the floating-point error of scaling by a power of ten."""
    return np.array([float(f"{value:.15g}") for value in values])
