"""Step 4: the front of a run, and the views that follow the equation that is selected on it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nicegui import ui

from eqgen.model_selection import Scores, has_constant_sign
from eqgen.reporting.document import Caution, Formula, Validity
from eqgen.reporting.sections.scores import build_headline
from eqgen.web.components import controls, plots
from eqgen.web.components.documents import add_report_link, read_chapters, render_blocks, show_html
from eqgen.web.page import Page, run_in_thread
from eqgen.web.runs import Run, find_run_directory, list_run_directories, load_run
from eqgen.web.steps.comparison import build_comparison
from eqgen.web.steps.explanation import build_explanation
from eqgen.web.steps.profiler import build_profiler
from eqgen.web.steps.refinement import build_refinement

_CHAPTER_TABS = {"Surrogates": "accuracy", "Importance": "importance", "Uncertainty": "uncertainty", "Review": "data"}


def build_step(page: Page) -> None:
    async def build_content(directory: Path | None) -> None:
        run = await run_in_thread(_load_scored_run, page, directory) if directory else None
        tabs: dict[str, Callable[[], object]] = {}
        if run:
            with ui.element().classes("overview"):
                _build_equation_card(page, run)
                _build_front_card(page, run)
            tabs = {"Errors": partial(_build_errors, page, run), "Profiler": partial(build_profiler, page, run)}
            tabs["Range"] = partial(_build_range, page, run)
        else:
            text = "No search has finished yet. Meanwhile, you can score or refine a code equation below."
            controls.add_empty_state(page, text, "search")
        tabs |= {"Compare": partial(build_comparison, page, run), "Refine": partial(build_refinement, page)}
        if run:
            tabs |= {title: partial(_build_chapter, page, run, name) for title, name in _CHAPTER_TABS.items()}
            tabs["Explain"] = partial(build_explanation, page, run)
        _build_tabs(page, tabs)

    page.add_region(lambda: find_run_directory(page.project, page.run_name), build_content)


def _load_scored_run(page: Page, directory: Path) -> Run:
    run = load_run(page.project, directory)
    _ = run.scores, run.surrogate_scores  # They are cached here, off the event loop.
    return run


def _build_tabs(page: Page, builders: dict[str, Callable[[], object]]) -> None:
    with controls.add_card():
        with ui.tabs() as tabs:
            for title in builders:
                ui.tab(title)
        tabs.set_value(page.tab if page.tab in builders else next(iter(builders)))
        tabs.props("dense no-caps align=left active-color=primary").on_value_change(
            lambda: page.navigate(tab=tabs.value)
        )
        page.add_region(lambda: str(tabs.value), lambda title: builders[title](), "tab-panel")


def _build_equation_card(page: Page, run: Run) -> None:
    sizes = list(run.front)

    def step_along_front(offset: int) -> None:
        page.navigate(size=sizes[min(max(sizes.index(run.resolve_size(page.size)) + offset, 0), len(sizes) - 1)])

    def show_equation(size: int) -> None:
        equation, scores = run.front[size], run.scores[size]
        cautions = [*equation.notes, *filter(None, [scores.reason])]
        cautions += ["These figures are for the tests as amended by the ledger."] * bool(run.config.ledger)
        content.set_content(render_blocks(Formula(equation), *map(Caution, cautions), build_headline(scores)))
        size_select.set_value(size)

    with controls.add_card():
        with controls.add_row():
            runs = {path.name: f"Run {path.name}" for path in list_run_directories(page.project)}
            run_select = controls.add_select(runs, value=run.directory.name).props("aria-label=Run")
            run_select.on_value_change(lambda: page.navigate(run_name=run_select.value, size=0))
            controls.add_icon_button("chevron_left", "Shorter equation", partial(step_along_front, -1))
            labels = {size: f"{size} nodes{', recommended' * (size == run.equation.size)}" for size in sizes}
            size_select = controls.add_select(labels, value=run.resolve_size(page.size)).props("aria-label=Size")
            size_select.classes("size").on_value_change(lambda: page.navigate(size=size_select.value))
            controls.add_icon_button("chevron_right", "Longer equation", partial(step_along_front, 1))
            controls.add_hint("A best fit, with no margin of safety")
            ui.space()
            add_report_link(page, run.directory, "Report")
            open_issue = partial(page.navigate, step="issue", source="")
            controls.add_button("Issue", open_issue, style="unelevated icon-right=arrow_forward")
        content = show_html("", "compact selected-equation")
    page.watch(content, lambda: run.resolve_size(page.size), show_equation)


def _build_front_card(page: Page, run: Run) -> None:
    uses_cov = run.scores[run.equation.size].cov is not None

    def get_error(scores: Scores) -> float:
        return np.nan if (value := scores.cov if uses_cov else scores.rmse) is None else value

    def draw_front(selected_size: int) -> None:
        sizes, errors = list(run.front), [get_error(scores) for scores in run.scores.values()]
        marker = {
            "color": [plots.ORANGE if size == selected_size else plots.BLUE for size in sizes],
            "size": [15 if size in (selected_size, run.equation.size) else 9 for size in sizes],
            "symbol": ["star" if size == run.equation.size else "circle" for size in sizes],
            "opacity": 1,
        }
        hover: dict[str, Any] = {
            "showlegend": False,
            "hoverinfo": None,
            "hovertemplate": "%{x} nodes: %{y:.3~g}<extra></extra>",
        }
        traces = [plots.build_line(sizes, errors, mode="lines+markers", marker=marker, customdata=sizes, **hover)]
        levels = {name: error for name, s in run.surrogate_scores.items() if np.isfinite(error := get_error(s))}
        if best := min(levels, key=levels.__getitem__, default=None):
            name, ends = f"best surrogate: {plots.escape_text(best)}", [sizes[0] - 0.5, sizes[-1] + 0.5]
            traces.append(plots.build_line(ends, [levels[best]] * 2, plots.GREEN, "dash", name=name))
        y_axis = plots.build_axis(f"held-out {'COV' if uses_cov else 'RMSE'}", fixedrange=True)
        x_axis = plots.build_axis("size in nodes: click a point to choose it", fixedrange=True)
        plot.update_figure(plots.build_figure(traces, x_axis, y_axis, showlegend=True))

    with controls.add_card():
        plot = plots.add_plot("Held-out error against the size of the equation", "front")
    plots.on_point_click(plot, lambda size: page.navigate(size=size))
    page.watch(plot, lambda: run.resolve_size(page.size), draw_front)


def _build_errors(page: Page, run: Run) -> None:
    async def build_plots(_: None) -> None:
        dataset = (await run_in_thread(lambda: run.prepared)).dataset
        measured, is_ratio = dataset.measured, has_constant_sign(dataset.measured)
        variables = {"": dataset.target} | {variable.name: variable for variable in dataset.inputs}

        def draw_plots(_: object) -> None:
            predicted = run.front[run.resolve_size(page.size)].held_out_predictions
            rows = np.isfinite(predicted)
            markers = partial(
                plots.build_test_markers, row_numbers=dataset.row_numbers, groups=dataset.groups, rows=rows
            )
            both = np.append(measured, predicted[np.isfinite(predicted)])
            x_axis, y_axis = (plots.build_value_axis(dataset.target, both, text) for text in ("predicted ", "test "))
            ends = [both.min(), both.max()]
            parity.update_figure(
                plots.build_figure([plots.build_line(ends, ends), markers(predicted, measured)], x_axis, y_axis)
            )
            x = dataset.input_columns[select.value] if select.value else predicted
            with np.errstate(all="ignore"):
                errors = measured / predicted if is_ratio else measured - predicted
            traces = [plots.build_line([np.nanmin(x), np.nanmax(x)], [float(is_ratio)] * 2), markers(x, errors)]
            x_axis = plots.build_value_axis(variables[select.value], x, "" if select.value else "predicted ")
            y_axis = plots.build_axis("test/predicted" if is_ratio else "test − predicted")
            residuals.update_figure(plots.build_figure(traces, x_axis, y_axis))

        def show_test(row_number: int) -> None:
            index = int(np.searchsorted(dataset.row_numbers, row_number))
            group = "" if dataset.groups is None else f", {dataset.groups[index]}"
            with selection.clear():
                ui.label(f"Row {row_number}{group}").props("role=status")
                if run.state.table_fingerprint == page.state.table_fingerprint:
                    open_row = partial(page.navigate, step="clean", requested_rows=(row_number,))
                    controls.add_button("Open in Clean", open_row, style="flat dense")
                else:
                    controls.add_hint("in the file as it was then")

        with ui.element().classes("columns"):
            with ui.element():
                with controls.add_row("axes") as selection:
                    controls.add_hint("Each test is predicted without its fold. Click a point for its row.")
                parity = plots.add_plot("Tests against held-out predictions", "parity")
            with ui.element():
                with controls.add_row("axes"):
                    controls.add_hint("Errors against")
                    options = {name: name or "the prediction" for name in variables}
                    select = controls.add_select(options, value="", on_change=page.refresh).props('aria-label="x axis"')
                residuals = plots.add_plot("Held-out errors")
        for plot in (parity, residuals):
            plots.on_point_click(plot, show_test)
        page.watch(parity, lambda: (run.resolve_size(page.size), select.value), draw_plots)

    page.add_region(lambda: None, build_plots)


def _build_range(page: Page, run: Run) -> None:
    page.add_region(
        lambda: run.resolve_size(page.size), lambda size: show_html(render_blocks(Validity(run.front[size])))
    )
    _build_chapter(page, run, "behaviour")


def _build_chapter(page: Page, run: Run, name: str) -> None:
    notice = ui.label(f"What follows is about the recommended equation, of {run.equation.size} nodes.").classes(
        "prompt"
    )
    page.watch(notice, lambda: run.resolve_size(page.size) != run.equation.size, notice.set_visibility)
    show_html(read_chapters(run.directory).get(name, ""))
