"""Step 2: the review of the tests, on linked plots and in a table, and the ledger that amends them."""

from functools import partial

import numpy as np
from nicegui import events, ui

from eqgen.core.formatting import format_count
from eqgen.data import Column
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.reporting.document import Bullets
from eqgen.reporting.figures.style import COLOURS
from eqgen.web import edits
from eqgen.web.components import controls, plots
from eqgen.web.components.documents import show_blocks
from eqgen.web.components.grid import RowGrid
from eqgen.web.labels import format_label
from eqgen.web.page import Page, run_in_thread
from eqgen.web.project import ProjectState
from eqgen.web.review import ReviewedRows, get_kind_label, review_rows
from eqgen.web.steps import ledger

_SELECTION_SCRIPT = "(event) => event.range && emit(event.range.x, event.range.y)"


def build_step(page: Page) -> None:
    axis_names: dict[tuple[int, str], str] = {}

    async def build_content(state: ProjectState) -> None:
        if not state.namespace:
            with ui.element().classes("stack"):
                controls.add_empty_state(page, "The tests cannot be read yet.", "data", state.error)
                ledger.build_ledger_card(page, state)
            return
        _CleanStep(page, state, await run_in_thread(review_rows, state), axis_names)

    page.add_region(lambda: page.state, build_content)


class _CleanStep:
    """`selected` marks rows of the table as read. `selector` is the same selection as a key of a ledger entry."""

    def __init__(
        self, page: Page, state: ProjectState, rows: ReviewedRows, axis_names: dict[tuple[int, str], str]
    ) -> None:
        self.page, self.state, self.rows, self.axis_names = page, state, rows, axis_names
        self.selected = np.isin(rows.row_numbers, page.requested_rows)
        self.selector: dict[str, str] = {}
        self.anchor_row = 0
        self.revision = 0
        is_requested, page.requested_rows = bool(page.requested_rows), ()
        with ui.element().classes("split"):
            with ui.element().classes("stack"):
                ledger.build_ledger_card(page, state)
                self._build_findings()
            with ui.element().classes("stack"):
                with controls.add_card(classes="columns"):
                    for index in range(2 if len(rows.numeric_columns) > 1 else 0):
                        self._build_plot(index)
                with controls.add_card():
                    self._build_table(is_requested)

    def select_rows(self, selected: np.ndarray, shows_only: bool = False, **selector: str) -> None:
        self.selected, self.selector, self.revision = selected, selector, self.revision + 1
        if shows_only or not selected.any():
            self.filter_switch.set_value(shows_only)
        self.page.refresh()

    def toggle_row(self, row_number: int, extends_range: bool = False) -> None:
        anchor_row, self.anchor_row = self.anchor_row or row_number, row_number
        if extends_range:
            self.select_rows(self.selected | self.grid.mask_range(anchor_row, row_number))
        else:
            self.select_rows(self.selected ^ (self.rows.row_numbers == row_number))

    def _build_findings(self) -> None:
        page, state = self.page, self.state
        with controls.add_card("Review"):
            if not state.prepared:
                ui.label(
                    state.error or f"Choose a {format_label('target')} in Data to have the tests reviewed."
                ).classes("error" if state.error else "prompt")
                return
            with controls.add_row("between"):
                controls.add_hint("Nothing is removed unless you say so.")
                style = "unelevated icon-right=arrow_forward"
                controls.add_button("Next", lambda: page.navigate(step="search"), style=style)
            for diagnostic, mask in self.rows.findings:
                self._build_finding(diagnostic, mask)
            if not self.rows.findings:
                ui.label("No repeats, outliers or suspect units were found.").classes("outcome")

    def _build_finding(self, diagnostic: Diagnostic, mask: np.ndarray) -> None:
        with ui.element().classes("finding"):
            controls.add_heading(diagnostic.title, 3)
            show_blocks(Bullets(diagnostic.sentences), classes="notes")
            with controls.add_row():
                if mask.any():
                    text = f"Select {format_count(int(mask.sum()), 'row')}"
                    controls.add_button(text, partial(self.select_rows, mask, True)).props("dense")
                if diagnostic.kind == "repeats":
                    dialog = partial(ledger.open_exclusion_dialog, self.page, "every repeat but the first")
                    controls.add_button("Keep the first of each", lambda: dialog({"repeats": True})).props("dense")
                if diagnostic.kind == "unit_slips":
                    open_dialog = partial(ledger.open_unit_dialog, self.page, diagnostic)
                    controls.add_button("Correct them", open_dialog).props("dense")

    def _build_plot(self, index: int) -> None:
        rows, names = self.rows, list(self.rows.numeric_columns)
        inputs = list(self.state.prepared.dataset.input_columns) if self.state.prepared else names
        defaults = {"y": rows.target_name or names[-1], "x": inputs[min(index, len(inputs) - 1)]}
        selects: dict[str, ui.select] = {}

        def draw_points(_: object) -> None:
            self.axis_names.update({(index, axis): select.value for axis, select in selects.items()})
            x, y = (rows.numeric_columns[selects[axis].value] for axis in "xy")
            markers = partial(plots.build_test_markers, x.values, y.values, rows.row_numbers, rows.groups)
            traces: list[plots.Figure] = []
            is_plain = ~rows.is_unused
            for index_in_review, (diagnostic, mask) in enumerate(item for item in rows.findings if item[1].any()):
                style = {"color": COLOURS[1 + index_in_review % 5], "symbol": "diamond", "size": 7, "opacity": 0.9}
                traces.insert(
                    0, markers(mask & is_plain, **style) | {"name": plots.escape_text(get_kind_label(diagnostic))}
                )
                is_plain = is_plain & ~mask
            traces = [
                markers(rows.is_unused, color=plots.GREY, symbol="x-thin-open") | {"name": "not used"},
                markers(is_plain) | {"showlegend": False},
                *traces,
                markers(self.selected, color=COLOURS[-1], symbol="circle-open", size=11, opacity=1)
                | {"showlegend": False},
            ]
            x_axis, y_axis = (plots.build_value_axis(column.variable, column.values) for column in (x, y))
            layout = {"dragmode": "select", "showlegend": True, "selections": [], "datarevision": self.revision}
            plot.update_figure(plots.build_figure(traces, x_axis, y_axis, **layout))

        def select_box(event: events.GenericEventArguments) -> None:
            """The box is applied to every row, including those that the plot's sample leaves out."""
            selected = ~rows.is_excluded
            for axis, limits in zip("xy", event.args, strict=True):
                values = rows.numeric_columns[selects[axis].value].values
                selected &= (min(limits) <= values) & (values <= max(limits))
            self.select_rows(selected, bool(selected.any()))

        with ui.element():
            with controls.add_row("axes"):
                for axis, label in (("y", "Plot"), ("x", "against")):
                    name = self.axis_names.get((index, axis))
                    controls.add_hint(label)
                    selects[axis] = controls.add_select(names, value=name if name in names else defaults[axis])
                    selects[axis].on_value_change(self.page.refresh).props(f'aria-label="{axis} axis"')
            plot = plots.add_plot("The tests. Drag a box or click a point to select.")
        plot.on("plotly_selected", select_box, js_handler=_SELECTION_SCRIPT)
        plots.on_point_click(plot, self.toggle_row)
        self.page.watch(plot, lambda: (self.revision, selects["x"].value, selects["y"].value), draw_points)

    def _build_table(self, shows_only_selected: bool) -> None:
        page, rows = self.page, self.rows

        def get_role_rank(column: Column) -> int:
            return (edits.GROUP, edits.TARGET, edits.INPUT, edits.UNUSED).index(
                edits.get_roles(self.state)[column.name]
            )

        def select_group(event: events.ValueChangeEventArguments) -> None:
            if event.value is not None:
                self.select_rows(rows.groups == event.value, True, study=event.value)

        async def select_condition() -> None:
            def evaluate_condition() -> None:
                selected[:] = rows.namespace.filter_rows(text, [])

            text, selected = condition.value.strip(), np.zeros(len(self.selected), dtype=bool)
            condition.error = (await page.run_action(evaluate_condition) if text else "") or None
            if not condition.error:
                self.select_rows(selected, bool(text), where=text)

        def open_exclusion() -> None:
            selector = self.selector or ledger.list_rows(rows.row_numbers[self.selected])
            ledger.open_exclusion_dialog(page, format_count(int(self.selected.sum()), "row"), selector)

        def open_correction() -> None:
            ledger.open_correction_dialog(page, rows.namespace.table, self.selected)

        def show_selection(_: object) -> None:
            count = int(self.selected.sum())
            status.set_text(f"{count:,} selected" if count else "Click rows or points, or drag a box on a plot")
            for element in actions:
                element.set_visibility(bool(count))
            if "study" not in self.selector:
                group_select.set_value(None)
            self.grid.row_classes = {"selected": self.selected, "excluded": rows.is_unused}
            self.grid.set_visible_rows(self.selected | (not self.filter_switch.value))

        with controls.add_row("top"):
            labels = [] if rows.groups is None else list(dict.fromkeys(rows.groups))
            group_select = controls.add_select(labels, "Select a study", with_input=True, on_change=select_group)
            group_select.classes("narrow").set_visibility(bool(labels))
            condition = controls.add_input("Select rows where", "such as d > 500").classes("narrow")
            condition.on("keydown.enter", select_condition, [])
            with controls.add_row("selection"):
                status = controls.add_hint().props("role=status")
                self.filter_switch = ui.switch("Only these", value=shows_only_selected, on_change=page.refresh)
                actions = [
                    self.filter_switch.props("dense"),
                    controls.add_button("Exclude", open_exclusion, style="unelevated"),
                    controls.add_button("Correct", open_correction),
                    controls.add_icon_button(
                        "close", "Clear the selection", lambda: self.select_rows(np.zeros_like(self.selected))
                    ),
                ]
        self.grid = RowGrid(sorted(rows.namespace.columns, key=get_role_rank), rows.row_numbers, rows.remarks)
        self.grid.on_row_toggle(self.toggle_row)
        page.watch(self.grid, lambda: (self.revision, self.filter_switch.value), show_selection)
