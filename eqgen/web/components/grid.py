"""A scrolling table whose rows stay on the server, and are fetched in blocks."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from fastapi import HTTPException
from nicegui import ui

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.data import Column
from eqgen.data.cells import Cells, format_cell
from eqgen.export.descriptions import format_unit

_MAX_BLOCK_SIZE = 1000
_DATASOURCE = """({getRows: async (request) => {
  const {colId = "", sort = ""} = request.sortModel[0] ?? {};
  const query = new URLSearchParams({start: request.startRow, stop: request.endRow, column: colId, order: sort});
  const response = await fetch(`/rows/KEY?${query}`).catch(() => null);
  if (response?.status !== 200) return request.failCallback();
  const {rows, count} = await response.json();
  request.successCallback(rows, count);
}})"""
_grids: WeakValueDictionary[str, RowGrid] = WeakValueDictionary()


class RowGrid(ui.aggrid):
    """The rows of `columns` among `visible_rows`. Each of `row_classes` is a CSS class with the mask of its rows.

    `remarks`, if there are any, are shown after the row number.
    """

    def __init__(self, columns: Sequence[Column], row_numbers: IntArray, remarks: Cells | None = None) -> None:
        key = secrets.token_hex(8)
        self.columns, self.row_numbers, self.remarks = list(columns), row_numbers, remarks
        self.visible_rows = np.ones(len(row_numbers), dtype=bool)
        self.sort_order = "", False
        self.row_classes: Mapping[str, BoolArray] = {}
        definitions = [{"field": "row", "headerName": "Row", "pinned": "left", "width": 76, "type": "numericColumn"}]
        if remarks is not None:
            definitions.append({"field": "remark", "headerName": "Finding", "tooltipField": "remark", "width": 110})
        definitions += [_define_column(index, column) for index, column in enumerate(columns)]
        rules = {f":{name}": f"(row) => row.data?.classes.includes('{name}')" for name in ("selected", "excluded")}
        options = {
            "columnDefs": definitions,
            "rowModelType": "infinite",
            ":datasource": _DATASOURCE.replace("KEY", key),
            "rowClassRules": rules,
            "rowHeight": 26,
            "headerHeight": 32,
            "suppressMovableColumns": True,
            "suppressMultiSort": True,
            "blockLoadDebounceMillis": 30,
            "overlayNoRowsTemplate": "No rows",
            ":tabToNextCell": "() => false",
            ":tabToNextHeader": "() => false",
        }
        super().__init__(options, auto_size_columns=False)
        self.classes("table")
        _grids[key] = self

    def on_row_toggle(self, handler: Callable[[int, bool], object]) -> None:
        """Call `handler` with the row number, and whether Shift is down, on a click or the space bar."""
        emit = f"cell.data && getElement({self.id}).$emit('rowToggled', cell.data.row, cell.event.shiftKey)"
        self.options[":onCellClicked"] = f"(cell) => {emit}"
        self.options[":onCellKeyDown"] = f"(cell) => cell.event.key === ' ' && {emit}"
        self.on("rowToggled", lambda event: handler(*event.args))

    def set_visible_rows(self, rows: BoolArray) -> None:
        """Fetch the rows again, with their current classes. The scroll position stays unless `rows` differ."""
        is_unchanged, self.visible_rows = np.array_equal(rows, self.visible_rows), rows
        call = (
            "refreshInfiniteCache()" if is_unchanged else f"setGridOption('datasource', {self.options[':datasource']})"
        )
        self.client.run_javascript(f"void getElement({self.id})?.api?.{call}")

    def mask_range(self, first_row: int, last_row: int) -> BoolArray:
        """Return the mask of the rows that are shown from one row number to the other, in the current order."""
        indices, mask = self.list_indices(), np.zeros(len(self.row_numbers), dtype=bool)
        if len(ends := np.flatnonzero(np.isin(self.row_numbers[indices], (first_row, last_row)))):
            mask[indices[ends[0] : ends[-1] + 1]] = True
        return mask

    def list_indices(self) -> IntArray:
        """Return the visible rows in the order that the browser last requested."""
        indices, (sort_field, is_descending) = np.flatnonzero(self.visible_rows), self.sort_order
        keys: dict[str, Any] = {f"c{i}": c.values if c.is_numeric else c.texts for i, c in enumerate(self.columns)}
        if (values := (keys | {"row": self.row_numbers, "remark": self.remarks}).get(sort_field)) is not None:
            if values.dtype == object:
                indices = indices[np.argsort(values[indices], stable=True)][:: -1 if is_descending else 1]
            else:  # NaN sorts last in either order.
                indices = indices[np.argsort(-values[indices] if is_descending else values[indices], stable=True)]
        return indices

    def format_row(self, index: int) -> dict[str, Any]:
        row = {f"c{number}": _format_value(column, index) for number, column in enumerate(self.columns)}
        classes = [name for name, rows in self.row_classes.items() if rows[index]]
        remark = "" if self.remarks is None else self.remarks[index]
        return row | {"row": int(self.row_numbers[index]), "remark": remark, "classes": classes}


def serve_rows(key: str, start: int, stop: int, column: str = "", order: str = "") -> dict[str, Any]:
    """The endpoint of `_DATASOURCE`. A grid that was just deleted may still be asked, which is no error."""
    if (grid := _grids.get(key)) is None:
        raise HTTPException(204)
    grid.sort_order = column, order == "desc"
    rows = list(map(grid.format_row, grid.list_indices()[start : min(stop, start + _MAX_BLOCK_SIZE)]))
    return {"rows": rows, "count": int(grid.visible_rows.sum())}


def _define_column(index: int, column: Column) -> dict[str, Any]:
    unit = column.variable.unit
    title = column.name if unit in ("", "-") else f"{column.name} ({format_unit(unit)})"
    width = min(max(8 * len(title) + 36, 84 if column.is_numeric else 150), 220)
    definition = {"field": f"c{index}", "headerName": title, "headerTooltip": column.variable.header}
    return definition | {"minWidth": width, "flex": width} | ({"type": "numericColumn"} if column.is_numeric else {})


def _format_value(column: Column, index: int) -> str:
    value = column.values[index]
    return str(column.texts[index]) if np.isnan(value) else format_cell(float(f"{value:.7g}"))
