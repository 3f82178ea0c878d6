"""Step 1: how the file is read, and which columns and rows are used."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nicegui import ui

from eqgen.data import Column, Role
from eqgen.data.readers.workbooks import list_sheet_names
from eqgen.data.summary import summarize_column, summarize_table
from eqgen.reporting.document import Bullets
from eqgen.reporting.reports.inspect import format_title, format_values
from eqgen.web import edits, tasks
from eqgen.web.components import controls
from eqgen.web.components.documents import show_blocks
from eqgen.web.components.grid import RowGrid
from eqgen.web.components.progress import add_report_job
from eqgen.web.components.upload import FileReceiver
from eqgen.web.labels import format_label, get_label
from eqgen.web.page import Page, run_in_thread, show_error
from eqgen.web.project import ProjectState, Stage
from eqgen.web.workspace import save_data_file

_DECIMAL_MARKS = {"": "automatic", ".": "point", ",": "comma"}
_DELIMITERS = {"": "automatic", ",": "comma", ";": "semicolon", "tab": "tab", "space": "space"}
_COLUMN_PAGE_SIZE = 50


def build_step(page: Page) -> None:
    with ui.element().classes("split"):
        with ui.element().classes("stack"):
            _build_selection_card(page)
            _build_file_card(page)
        with ui.element().classes("stack"):
            with controls.add_card("Columns"):
                page.add_region(
                    lambda: [key[1:] for key in _list_column_keys(page.state)], lambda _: _build_column_pages(page)
                )
            page.add_region(lambda: page.state, _build_notes)
            with controls.add_card("Rows"):
                page.add_region(lambda: page.state, _build_preview)
            page.add_region(lambda: page.state, partial(_build_description, page))


def _build_selection_card(page: Page) -> None:
    with controls.add_card("What to predict"):
        page.add_region(lambda: _list_column_keys(page.state), lambda _: _build_role_selects(page))
        controls.add_text_option(page, "dataset_options", "where", "such as a/d >= 2.5")
        page.add_region(lambda: page.state.config.dataset_options.define, partial(_build_definitions, page))
        page.add_region(lambda: page.state, partial(_build_outcome, page))


def _build_role_selects(page: Page) -> None:
    def get_holder(role: str, state: ProjectState) -> str:
        return next((name for name, used in edits.get_roles(state).items() if used == role), "")

    def assign_group(state: ProjectState, name: str) -> Any:
        if name:
            return edits.assign_role(state, name, edits.GROUP)
        return edits.replace_fields(state.config, "dataset_options", group="none")

    columns = edits.list_columns(page.state)
    targets = {column.name: _describe_column(column) for column in columns if column.is_numeric}
    controls.bind_edit(
        page,
        controls.add_select(targets, get_label("target")),
        lambda state: get_holder(edits.TARGET, state) or None,
        lambda state, name: edits.assign_role(state, name, edits.TARGET),
    )
    groups = {"": "none"} | {column.name: _describe_column(column) for column in columns}
    select = controls.add_select(groups, get_label("group")).props('hint="Tests of one study are held out together."')
    controls.bind_edit(page, select, partial(get_holder, edits.GROUP), assign_group)


def _describe_column(column: Column) -> str:
    header = column.variable.header
    return header if header.startswith(column.name) else f"{column.name}: {header}".removesuffix(": ")


def _build_definitions(page: Page, definitions: tuple[str, ...]) -> None:
    async def add_definition() -> None:
        if text := control.value.strip():
            control.error = await page.edit_config(lambda state: edits.add_definition(state, text)) or None

    async def remove_definition(text: str) -> None:
        control.error = await page.edit_config(lambda state: edits.remove_definition(state, text)) or None

    control = controls.add_input(get_label("define"), "such as r = a/d").on("keydown.enter", add_definition, [])
    with control.add_slot("append"):
        controls.add_icon_button("add", "Add the column", add_definition)
    for text in definitions:
        with ui.element().classes("entry"):
            ui.label(text).classes("code")
            controls.add_icon_button("close", f"Remove {text}", partial(remove_definition, text))


def _build_outcome(page: Page, state: ProjectState) -> None:
    if state.error and state.stage >= Stage.TABLE:
        show_error(state.error)
        if format_label("current_rows") in state.error or state.stage == Stage.COLUMNS:
            controls.add_button("Open the rows in Clean", lambda: page.navigate(step="clean"))
    elif state.prepared:
        dataset = state.prepared.dataset
        input_count = len(dataset.inputs) + len(dataset.category_names)
        summary = f"{len(dataset):,} of {dataset.source_row_count:,} tests, {input_count} inputs"
        with controls.add_row("between"):
            ui.label(summary).classes("outcome").props("role=status")
            controls.add_button(
                "Next", lambda: page.navigate(step="clean"), style="unelevated icon-right=arrow_forward"
            )
    elif state.table:
        ui.label(f"Choose the measured result under {format_label('target')}.").classes("prompt")


def _build_notes(state: ProjectState) -> None:
    table_notes = state.table.notes if state.table else ()
    if state.prepared and (notes := [note for note in dict.fromkeys(state.prepared.notes) if note not in table_notes]):
        with controls.add_card("What is used, and what is left out"):
            show_blocks(Bullets(notes))


def _build_file_card(page: Page) -> None:
    async def build_summary(state: ProjectState) -> None:
        if not state.table:
            show_error(state.error)
            return
        summary = await run_in_thread(summarize_table, state.table)
        ui.label(format_title(summary))
        if summary["notes"]:
            show_blocks(Bullets(summary["notes"]), classes="notes")

    async def build_options(path: Path | None) -> None:
        sheets = await run_in_thread(list_sheet_names, path) if path and path.is_file() else []
        with ui.element().classes("fields"):
            if sheets:
                select = controls.add_select(sheets, get_label("sheet"))
                controls.bind_edit(page, select, _get_sheet, edits.select_sheet, required_stage=Stage.TABLE)
            controls.add_text_option(page, "read_options", "header_row", "automatic", float)
            controls.add_choice_option(page, "read_options", "decimal", _DECIMAL_MARKS)
            if not sheets:
                controls.add_choice_option(page, "read_options", "delimiter", _DELIMITERS)
                controls.add_text_option(page, "read_options", "encoding", "automatic")

    async def replace_file(name: str, content: bytes) -> str:
        def save_file() -> None:
            path = save_data_file(page.project.directory, name, content)
            try:
                page.project.edit_config(lambda state: replace(state.config, data=path))
            except Exception:
                path.unlink()
                raise

        return await page.run_action(save_file)

    with controls.add_card("How the file was read"):
        page.add_region(lambda: page.state, build_summary)
        page.add_region(lambda: page.state.config.data, build_options)
        picker = ui.button("Use a newer version of the file", icon="upload_file").props("no-caps flat dense")
        FileReceiver(replace_file).attach_picker(picker.classes("start"))


def _get_sheet(state: ProjectState) -> str | None:
    return state.table.origin.sheet if state.table else None


def _list_column_keys(state: ProjectState) -> list[tuple[str, str, bool]]:
    return [(column.name, column.variable.header, column.is_numeric) for column in edits.list_columns(state)]


def _build_column_pages(page: Page) -> None:
    if not (count := len(edits.list_columns(page.state))):
        controls.add_hint("The columns appear here once the file can be read.")
        return
    page_count = -(-count // _COLUMN_PAGE_SIZE)
    pagination = ui.pagination(1, page_count, direction_links=True, on_change=page.refresh).props("max-pages=10")
    pagination.set_visibility(page_count > 1)

    def build_table(number: int | None) -> None:
        for heading in ("Header", *map(get_label, ("rename", "units", "inputs")), "Values", "Gaps"):
            ui.label(heading).classes("column-heading")
        start = ((number or 1) - 1) * _COLUMN_PAGE_SIZE
        for index in range(start, min(start + _COLUMN_PAGE_SIZE, count)):
            _build_column_row(page, index)

    page.add_region(lambda: pagination.value, build_table, "column-table")


def _build_column_row(page: Page, index: int) -> None:
    """The row follows its column by `index`, so that a rename keeps the focus and the text of the next field."""
    column = edits.list_columns(page.state)[index]
    header_text, is_defined = column.variable.header, column.position < 0

    def get_column(state: ProjectState) -> Column:
        matches = edits.list_columns(state)[index : index + 1]
        return matches[0] if matches and matches[0].variable.header == header_text else column

    def bind_field(
        control: ui.element, get_value: Callable[[ProjectState, Column], Any], edit: Callable[..., Any]
    ) -> None:
        controls.bind_edit(
            page,
            control,
            lambda state: get_value(state, get_column(state)),
            lambda state, value: edit(state, get_column(state).name, value),
            message,
        )

    def show_summary(current: Column) -> None:
        summary = summarize_column(current)
        is_ordinary = current.role in (Role.INPUT, Role.GROUP)
        values.set_text(", ".join(filter(None, [format_values(summary), "" if is_ordinary else summary["role"]])))
        gaps.set_text(f"{summary['missing'] or ''}")
        for control, label in ((symbol, "rename"), (unit, "units"), (role, "inputs")):
            control.props["aria-label"] = f"{get_label(label)} of {current.name}"

    header = ui.label(f"= {column.variable.description}" if is_defined else header_text or "(no header)")
    header.classes("header-text").props["title"] = header.text
    symbol, unit = controls.add_input(), controls.add_input(placeholder="unknown" if column.is_numeric else None)
    roles = [edits.TARGET] * column.is_numeric + [edits.INPUT, edits.GROUP, edits.UNUSED]
    role, values, gaps = controls.add_select(roles), controls.add_hint(), controls.add_hint()
    message = show_error()
    symbol.set_enabled(not is_defined)
    unit.set_enabled(column.is_numeric and not is_defined)
    bind_field(symbol, lambda _, current: current.name, edits.rename_column)
    bind_field(unit, lambda _, current: current.variable.unit, edits.set_unit)
    bind_field(role, lambda state, current: edits.get_roles(state).get(current.name), edits.assign_role)
    page.watch(role, lambda: role.value, lambda value: role.props.update({"data-role": value}))
    page.watch(values, lambda: get_column(page.state), show_summary)


def _build_description(page: Page, state: ProjectState) -> None:
    if state.prepared:
        task = partial(tasks.describe_tests, state.prepared.table, state.config.dataset_options)
        with controls.add_card("Statistics, histograms and correlations"):
            add_report_job(page, "Describe", page.project.directory / "descriptions" / state.hash_tests(), lambda: task)


def _build_preview(state: ProjectState) -> None:
    if not state.table:
        return
    grid = RowGrid(edits.list_columns(state), state.table.row_numbers)
    if state.prepared and len(state.prepared.dataset) < len(state.table):
        grid.row_classes = {"excluded": ~np.isin(state.table.row_numbers, state.prepared.dataset.row_numbers)}
        controls.add_hint("Rows that are struck out are not used.")
