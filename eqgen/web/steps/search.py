"""Step 3: the search's settings, its equations while it runs, and the earlier runs side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nicegui import ui

from eqgen.expressions import Call, Equation, Expr, Number
from eqgen.reporting.document import Caution, Formula
from eqgen.reporting.sections.scores import build_headline
from eqgen.symbolic.settings import SearchSettings
from eqgen.web import tasks
from eqgen.web.components import controls
from eqgen.web.components.documents import render_blocks, show_html
from eqgen.web.components.progress import add_job_controls, get_job
from eqgen.web.jobs import describe_error
from eqgen.web.labels import get_label
from eqgen.web.page import Page, run_in_thread, show_error
from eqgen.web.project import Stage
from eqgen.web.runs import RUNS_DIRECTORY, Run, list_run_directories, load_run
from eqgen.web.steps.steering import build_steering
from eqgen.web.worker import Task
from eqgen.workflows.study_file import FitConfig

_LIVE_EQUATION_COUNT, _RUN_PAGE_SIZE = 4, 6
_EFFORTS = {0.2: "quick", 1.0: "normal", 5.0: "thorough", 25.0: "exhaustive"}


def build_step(page: Page) -> None:
    def build_content(has_dataset: bool) -> None:
        if not has_dataset:
            text = "The search needs a target and its inputs."
            return controls.add_empty_state(page, text, "data", page.state.error)
        with ui.element().classes("split wide"):
            with ui.element().classes("stack"):
                build_steering(page)
            with ui.element().classes("stack"):
                _build_search_card(page)
                page.add_region(lambda: list_run_directories(page.project), partial(_build_run_pages, page))
        return None

    page.add_region(lambda: page.state.stage >= Stage.DATASET, build_content)


def _create_task(page: Page) -> Task:
    page.project.reload_if_changed()
    state = page.state
    config = replace(state.require_prepared().config, path=None)  # The run gets its own study file and lock.
    assert state.table is not None
    return partial(tasks.search_equations, state.table, config)


def _build_search_card(page: Page) -> None:
    parent = page.project.directory / RUNS_DIRECTORY

    def get_live_equations() -> Sequence[Equation]:
        job = get_job(page, parent)
        return job.equations if job and not job.directory else ()

    async def build_live_equations(equations: Sequence[Equation]) -> None:
        if markups := await run_in_thread(_render_sample, equations):
            controls.add_hint("The best so far, from short to long. They are provisional, and not yet tested.")
        for markup in markups:
            show_html(markup, "live")

    def describe_dataset() -> str:
        if not (prepared := page.state.prepared):
            return "Search"
        return f"Search for {prepared.dataset.target.name} in {len(prepared.dataset):,} tests"

    with controls.add_card():
        with controls.add_row("between"):
            heading = controls.add_heading("")
            controls.add_choice_option(page, "settings", "effort", _EFFORTS).classes("narrow")
        page.watch(heading, describe_dataset, heading.set_text)
        message = show_error()
        page.watch(message, lambda: page.state.error, message.set_text)
        add_job_controls(page, "Search", parent, partial(_create_task, page))
        page.add_region(get_live_equations, build_live_equations, "steady")


def _render_sample(equations: Sequence[Equation]) -> list[str]:
    """Return a few of `equations`, evenly spaced and including the longest."""
    equations = [equation for equation in equations if equation.inputs]
    step = -(-len(equations) // _LIVE_EQUATION_COUNT) or 1
    return [
        render_blocks(Formula(replace(e, expression=_shorten_numbers(e.expression)))) for e in equations[::-step][::-1]
    ]


def _shorten_numbers(node: Expr) -> Expr:
    """A provisional equation's constants are not rounded yet, and would be shown with 17 digits."""
    if isinstance(node, Call):
        return Call(node.operator, tuple(map(_shorten_numbers, node.operands)))
    return Number(float(f"{node.value:.3g}")) if isinstance(node, Number) else node


def _build_run_pages(page: Page, directories: list[Path]) -> None:
    async def build_cards(number: int | None) -> None:
        start = ((number or 1) - 1) * _RUN_PAGE_SIZE
        for directory in directories[::-1][start : start + _RUN_PAGE_SIZE]:
            try:
                run, markup = await run_in_thread(_render_run, page, directory)
            except Exception as error:
                with controls.add_card(f"Run {directory.name}"):
                    show_error(describe_error(error))
            else:
                _build_run_card(page, run, markup, directory == directories[-1])

    if not directories:
        controls.add_hint("The defaults suit a first search. Each result stays here, to be compared with the next.")
        return
    page_count = -(-len(directories) // _RUN_PAGE_SIZE)
    pagination = ui.pagination(1, page_count, on_change=page.refresh).props("max-pages=10")
    pagination.set_visibility(page_count > 1)
    page.add_region(lambda: pagination.value, build_cards, "runs")


def _render_run(page: Page, directory: Path) -> tuple[Run, str]:
    run = load_run(page.project, directory)
    headline = build_headline(run.scores[run.equation.size])
    return run, render_blocks(headline, Formula(run.equation), *map(Caution, run.equation.notes))


def _build_run_card(page: Page, run: Run, markup: str, is_latest: bool) -> None:
    async def restore_settings() -> None:
        def edit(current: FitConfig) -> FitConfig:
            return replace(current, settings=run.config.settings, steering=run.config.steering)

        message.set_text(await page.edit_config(lambda state: edit(state.config)))

    with controls.add_card(classes="run"):
        with controls.add_row("between"):
            controls.add_heading(f"Run {run.directory.name}: {run.equation.size} nodes")
            with controls.add_row():
                controls.add_icon_button("history", "Use its search settings again", restore_settings)
                open_run = partial(page.navigate, step="judge", run_name=run.directory.name, size=0)
                style = "unelevated" if is_latest else "outline"
                controls.add_button("Judge", open_run, style=f"{style} icon-right=arrow_forward")
        message = show_error()
        show_html(markup, "compact")
        controls.add_hint("; ".join(_describe_settings(run.config)) or "Default settings")


def _describe_settings(config: FitConfig) -> list[str]:
    """Return the settings that differ from their defaults."""
    defaults, options = vars(SearchSettings()), config.dataset_options
    values = {name: value for name, value in vars(config.settings).items() if value != defaults[name]}
    values |= config.steering.to_toml() | {name: getattr(options, name) for name in ("where", "define")}
    values |= {"chosen_inputs": options.inputs, "ledger_entries": sum(map(len, vars(config.ledger).values()))}
    texts = {name: ", ".join(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return [
        get_label(name) + f": {text}" * (text is not True)
        for name, text in texts.items()
        if text or name in ("at_least", "at_most")
    ]
