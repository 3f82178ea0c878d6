"""The comparison in the Judge step: the selected equation against code equations and typed formulas."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from nicegui import ui

from eqgen.core.errors import InputError
from eqgen.evaluation.comparison import compare_held_out, compare_models
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.reporting.document import Formula, Section
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.reporting.sections.comparison import build_comparison_sections, label_scores
from eqgen.reporting.sections.scores import build_notes_section
from eqgen.web import edits
from eqgen.web.components import controls
from eqgen.web.components.documents import show_html
from eqgen.web.components.references import add_reference_select
from eqgen.web.labels import get_label
from eqgen.web.page import Page, run_in_thread
from eqgen.web.project import ProjectState
from eqgen.web.runs import Run
from eqgen.workflows.study_file import FitConfig


def build_comparison(page: Page, run: Run | None) -> None:
    def get_subject() -> tuple[ProjectState, int]:
        return page.state, run.resolve_size(page.size) if run else 0

    async def build_result(subject: tuple[ProjectState, int]) -> None:
        if subject[0].config.compare:
            show_html(await run_in_thread(_render_comparison, run, *subject), "comparison")
        else:
            controls.add_hint("Choose a code equation or type a formula, and it is scored on the same tests.")

    with ui.element().classes("split wide"):
        with ui.element().classes("stack"):
            _build_inputs(page, run)
            page.add_region(lambda: page.state.config.compare, partial(_build_entries, page))
        page.add_region(get_subject, build_result)


def _build_inputs(page: Page, run: Run | None) -> None:
    async def add_equation(control: ui.select | ui.input) -> None:
        def edit(state: ProjectState) -> FitConfig:
            state.require_prepared()
            return replace(state.config, compare=tuple(dict.fromkeys([*state.config.compare, text])))

        if text := (control.value or "").strip():
            error = await page.edit_config(edit)
            select.set_value(None)  # First, because a new value clears the message.
            control.error = error or None

    async def fit_constants() -> None:
        def edit(state: ProjectState) -> FitConfig:
            return edits.replace_fields(state.config, "steering", form=formula.value, start="")

        formula.error = (await page.edit_config(edit) if formula.value.strip() else "Type a formula.") or None
        if not formula.error:
            page.navigate(step="search")

    def copy_equation() -> None:
        assert run is not None
        formula.set_value(run.front[run.resolve_size(page.size)].text)

    select = add_reference_select(page, get_label("compare"))
    select.on_value_change(partial(add_equation, select))
    formula = controls.add_input("Formula", "such as 0.17*sqrt(f_c)*b*d").props("autogrow").classes("code")
    formula.on("keydown.enter.exact.prevent", partial(add_equation, formula), [])
    with controls.add_row():
        controls.add_button("Score", partial(add_equation, formula), style="unelevated")
        controls.add_button("Use as the form", fit_constants)
        if run:
            controls.add_button("Edit the equation", copy_equation, style="flat")
    controls.add_hint("A formula is scored as typed. If it came from these tests, that flatters it.")


def _build_entries(page: Page, texts: tuple[str, ...]) -> None:
    async def remove_equation(text: str) -> None:
        await page.edit_config(lambda s: replace(s.config, compare=tuple(t for t in s.config.compare if t != text)))

    for text in texts:
        with ui.element().classes("entry"):
            ui.label(text).classes("code")
            controls.add_icon_button("close", f"Remove {text}", partial(remove_equation, text))


@lru_cache(maxsize=2)
def _evaluate_baselines(run: Run | None, state: ProjectState) -> Evaluation:
    """Evaluate on the run's tests, with any column that was renamed or defined since for a code."""

    def describe_columns(config: FitConfig) -> object:
        return config.read_options, config.dataset_options.define

    has_same_columns = run and describe_columns(run.config) == describe_columns(state.config)
    source = run.prepared if run and has_same_columns else state.require_prepared()
    dataset = (run.prepared if run else source).dataset
    baselines = evaluate_models(source.table, source.config.dataset_options, state.config.compare, dataset.row_numbers)
    measured = dataset.measured[np.isin(dataset.row_numbers, baselines.dataset.row_numbers)]
    if not np.array_equal(measured, baselines.dataset.measured) or baselines.dataset.target.unit != dataset.target.unit:
        raise InputError("The target's values or unit have changed since this run. Search again to compare.")
    return baselines


def _render_comparison(run: Run | None, state: ProjectState, size: int) -> str:
    baselines = _evaluate_baselines(run, state)
    result = compare_held_out(baselines, run.prepared.dataset, run.front[size]) if run else compare_models(baselines)
    formulas = [
        Section(label, [Formula(score.model.equation)], folded=True)
        for label, score in label_scores(result)
        if score.model.equation
    ]
    return format_html_fragment([*build_comparison_sections(result), *formulas, build_notes_section(baselines.notes)])
