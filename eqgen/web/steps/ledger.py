"""The ledger in the Clean step: its list of entries, and the dialogs that add one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_count
from eqgen.data import Table
from eqgen.data.ledger.entries import Entry, compress_rows
from eqgen.data.ledger.lock import index_entries
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.reporting.sections.diagnostics import build_diagnostic_section
from eqgen.web.components import controls
from eqgen.web.components.documents import show_blocks
from eqgen.web.labels import format_label, get_label
from eqgen.web.page import Page, show_error
from eqgen.web.project import ProjectState
from eqgen.workflows.ledger.editing import add_entries, number_entries, remove_entries
from eqgen.workflows.ledger.statistics import describe_entry


def build_ledger_card(page: Page, state: ProjectState) -> None:
    async def remove_entry(entry: Entry) -> None:
        message.set_text(await page.run_action(page.project.edit_file, partial(_remove_entry, entry)))

    async def accept_rows() -> None:
        def write_lock(path: Path, current: ProjectState) -> None:
            add_entries(path, {}, current.table, accept_current=True)

        message.set_text(await page.run_action(page.project.edit_file, write_lock))

    entries = list(index_entries(state.config.ledger).values())
    rows: list[Any] = [()] * len(entries)
    if state.ledger and state.table:
        rows = [item.rows for item in number_entries(state.ledger.ledger, state.ledger.expanded, state.table)]
    with controls.add_card("Ledger"):
        message = show_error()
        for entry, row_numbers in zip(entries, rows, strict=True):
            tests, change, reason = describe_entry(entry, row_numbers)
            with ui.element().classes("entry"):
                with ui.element():
                    ui.label(f"{tests[:1].upper()}{tests[1:]}: {change}" if state.ledger else change)
                    controls.add_hint(reason)
                controls.add_icon_button("undo", f"Undo: {reason}", partial(remove_entry, entry))
        if format_label("current_rows") in state.error:
            controls.add_button(get_label("current_rows"), accept_rows)
        if not entries:
            controls.add_hint(
                "Exclusions and corrections are listed here with their reasons. Your file is never changed."
            )


def _remove_entry(entry: Entry, path: Path, state: ProjectState) -> None:
    """Find `entry` by value, as another tab may have changed its number."""
    if entry in (entries := list(index_entries(state.config.ledger).values())):
        remove_entries(path, [entries.index(entry) + 1])


def list_rows(row_numbers: IntArray) -> dict[str, Any]:
    return {"rows": list(compress_rows(row_numbers))}


def open_exclusion_dialog(page: Page, subject: str, selector: Mapping[str, Any]) -> None:
    def build_fields() -> controls.Submit:
        return _add_reason_field(page, "exclude", lambda: [selector], "such as Failed in bond", has_focus=True)

    controls.open_dialog(f"Exclude {subject}", build_fields, "Exclude")


def open_correction_dialog(page: Page, table: Table, selected: BoolArray) -> None:
    def build_fields() -> controls.Submit:
        def show_current_values() -> None:
            labels = list(dict.fromkeys(table.get_column(column.value).labels[selected]))
            current.set_text(f"Now: {', '.join(label or '(empty)' for label in labels[:6])}{' …' * (len(labels) > 6)}")

        names = [column.name for column in table.columns]
        target = page.state.config.dataset_options.target
        column = controls.add_select(names, "Column", value=target if target in names else names[0])
        current = controls.add_hint()
        new = controls.add_input("New value", "a number, or a formula such as f_c/145").props("autofocus")
        column.on_value_change(show_current_values)
        show_current_values()

        def list_records() -> list[Mapping[str, Any]]:
            if not new.value.strip():
                raise InputError("Enter the new value.")
            return [list_rows(table.row_numbers[selected]) | {"column": column.value, "new": new.value.strip()}]

        return _add_reason_field(page, "correct", list_records, "such as Entered in psi")

    controls.open_dialog(f"Correct {format_count(int(selected.sum()), 'row')}", build_fields, "Correct")


def open_unit_dialog(page: Page, diagnostic: Diagnostic) -> None:
    """Offer the values that `detect_unit_errors` suggests."""

    def build_fields() -> controls.Submit:
        show_blocks(*build_diagnostic_section(diagnostic).blocks, classes="limited")
        rows = diagnostic.table[["row", "column", "corrected"]].itertuples(index=False)
        records: list[Mapping[str, Any]] = [
            {"rows": [row], "column": column, "new": float(f"{value:.6g}")} for row, column, value in rows
        ]
        return _add_reason_field(page, "correct", lambda: records, "such as Entered in psi", has_focus=True)

    controls.open_dialog(diagnostic.title, build_fields, "Correct")


def _add_reason_field(
    page: Page, kind: str, list_records: Callable[[], list[Mapping[str, Any]]], example: str, has_focus: bool = False
) -> controls.Submit:
    """Add the field, and return the function that adds the records to the ledger under `kind`, with that reason."""
    reason, table = controls.add_input("Reason", example).props("autofocus" * has_focus), page.state.table

    def add_records(path: Path, state: ProjectState) -> None:
        if state.table is not table:
            raise InputError("The table has changed since these rows were selected. Cancel, and select them again.")
        if not reason.value.strip():
            raise InputError("Give a reason that a checker can follow.")
        add_entries(path, {kind: [{**record, "reason": reason.value.strip()} for record in list_records()]}, table)

    return partial(page.run_action, page.project.edit_file, add_records)
