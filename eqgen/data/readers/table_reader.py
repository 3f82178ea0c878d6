"""Reads a table of tests: cells, then layout, data rows, variables, values and roles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import Origin
from eqgen.data.column import find_column_index
from eqgen.data.dataset import Dataset
from eqgen.data.headers import parse_headers
from eqgen.data.options import DatasetOptions, ReadOptions
from eqgen.data.readers.grid import Grid
from eqgen.data.readers.layout import find_layout, join_header_rows
from eqgen.data.readers.rows import find_data_rows
from eqgen.data.readers.sources import load_source, parse_source
from eqgen.data.readers.values import read_columns
from eqgen.data.roles import assign_roles, describe_labels
from eqgen.data.selection import build_dataset
from eqgen.data.table import Table
from eqgen.expressions import Variable, to_identifier, to_latex_symbol
from eqgen.units import read_unit

if TYPE_CHECKING:
    import pandas as pd

type TableLike = Table | pd.DataFrame | str | Path


class SelectableTable(Table):
    """The result of `read_table`. `tests` is defined here so that `Table` does not depend on `build_dataset`."""

    def tests(
        self,
        target: str,
        inputs: Sequence[str] | None = None,
        group: str | None = None,
        where: str | None = None,
        define: Sequence[str] | None = None,
    ) -> Dataset:
        """Return the complete rows of `target` and its inputs. The parameters are the fields of `DatasetOptions`."""
        options = {"target": target, "inputs": inputs, "group": group, "where": where, "define": define}
        return build_dataset(self, DatasetOptions.from_toml(options))


def read_table(source: str | Path | pd.DataFrame, **choices: Any) -> SelectableTable:
    """Read a workbook, a text or Parquet file, a pandas or polars DataFrame, or a bundled example by its name.

    `choices` are fields of `ReadOptions`: `read_table("tests.xlsx", sheet="Beams", units={"d": "mm"})`.
    """
    options = ReadOptions.from_toml(choices)
    content, path = load_source(source)
    grid = parse_source(content, path, options)
    # A shallow copy suffices, because pandas copies the data on a write.
    return build_table(grid, options, path, content if isinstance(content, bytes) else content.copy(deep=False))


def coerce_table(source: TableLike) -> Table:
    return source if isinstance(source, Table) else read_table(source)


def build_table(grid: Grid, options: ReadOptions, path: Path | None, snapshot: Any) -> SelectableTable:
    """Return the table of tests in `grid`, which was parsed from `snapshot`, the content of `path` or a DataFrame."""
    layout = find_layout(grid, options.header_row)
    rows, row_notes = find_data_rows(grid, layout)
    headers = join_header_rows(grid, layout.header_rows, layout.columns, layout.numeric_columns, options.header_row)
    header_texts = tuple(grid.get_texts(row, layout.columns) for row in layout.header_rows)
    variables, unit_notes = resolve_variables(headers, options, grid.origin, header_texts)
    variables_by_position = dict(zip(layout.columns.tolist(), variables, strict=True))
    columns, value_notes = read_columns(grid, rows, variables_by_position, options.decimal)
    if unknown_units := [v.unit for v in variables if v.unit and read_unit(v.unit).dimensions is None]:
        unit_notes.append(Message("data.unknown_units", units=list(dict.fromkeys(unknown_units))))
    typed_columns = assign_roles(columns, has_headers=bool(layout.header_rows))
    table = SelectableTable(
        columns=typed_columns,
        row_numbers=rows + grid.first_row,
        header_rows=tuple(row + grid.first_row for row in layout.header_rows if grid.first_row),
        origin=grid.origin,
        source=path,
        read_options=options,
        notes=(*grid.notes, *layout.notes, *row_notes, *value_notes, *unit_notes, *describe_labels(typed_columns)),
        snapshot=snapshot,
        header_texts=header_texts,
    )
    object.__setattr__(table, "is_unmodified", True)
    return table


def resolve_variables(
    headers: list[str], options: ReadOptions, origin: Origin, header_texts: Sequence[Sequence[str]] = ()
) -> tuple[list[Variable], list[str]]:
    """Return the variables of `headers` after `options.rename` and `options.units`, and notes on replaced units."""
    variables = list(parsed := parse_headers(headers))
    example = format_option("rename", "Effective depth=d")
    for old_name, new_name in parse_assignments(options.rename, example, split_at_last=True).items():
        index = find_column_index(old_name, parsed, origin, header_texts)
        variables[index] = replace(parsed[index], name=to_identifier(new_name), latex=to_latex_symbol(new_name))
    names = [variable.name for variable in variables]
    if duplicates := [name for name in names if names.count(name) > 1]:
        option = format_option("rename")
        raise InputError(f'{option} gives two columns the name "{duplicates[0]}". Choose another, or rename both.')

    notes: list[str] = []
    for name, text in parse_assignments(options.units, format_option("units", "d=mm"), split_at_last=True).items():
        index = find_column_index(name, variables, origin, header_texts)
        header_unit, unit = variables[index].unit, read_unit(text.replace("[", "").replace("]", "")).label
        if header_unit not in ("", unit):
            notes.append(Message("data.unit_overridden", column=names[index], unit=unit, header_unit=header_unit))
        variables[index] = replace(variables[index], unit=unit)
    return variables, notes
