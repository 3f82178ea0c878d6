"""The refinement in the Judge step: the smallest changes that improve a code equation."""

from functools import partial
from pathlib import Path

from nicegui import ui

from eqgen.core.errors import InputError
from eqgen.web import tasks
from eqgen.web.components import controls
from eqgen.web.components.documents import add_report_link, read_chapters, show_html
from eqgen.web.components.progress import add_job_controls, find_latest_result
from eqgen.web.components.references import add_reference_select
from eqgen.web.page import Page
from eqgen.web.project import check_formula
from eqgen.web.sources import REFINED_FILE, get_refinement_directory
from eqgen.web.worker import Task
from eqgen.workflows.refine.run import RefineConfig


def build_refinement(page: Page) -> None:
    page.add_region(lambda: get_refinement_directory(page.project), partial(_build_content, page))


def _build_content(page: Page, parent: Path) -> None:
    def create_task() -> Task:
        prepared = page.state.require_prepared()
        if not (source := formula.value.strip() or select.value):
            raise InputError("Choose a code equation, or type a formula.")
        check_formula(source)
        config = RefineConfig(prepared.config.dataset_options, source, seed=prepared.config.settings.seed)
        return partial(tasks.refine_equation, prepared.table, config)

    def build_result(directory: Path | None) -> None:
        if not directory:
            controls.add_hint("Refining ranks small changes to an equation that you already use, in its own notation.")
            return
        chapters = read_chapters(directory)
        with controls.add_row("end"):
            add_report_link(page, directory, "Report")
            if (path := directory / REFINED_FILE).exists():
                source = path.relative_to(page.project.directory).as_posix()
                open_issue = partial(page.navigate, step="issue", source=source)
                controls.add_button(
                    "Issue the refined equation", open_issue, style="unelevated icon-right=arrow_forward"
                )
        show_html("".join(chapters.get(name, "") for name in ("summary", "equations", "data")), "refinement")

    with ui.element().classes("split"):
        with ui.element().classes("stack"):
            select = add_reference_select(page, "Code equation").props("clearable")
            formula = controls.add_input("Or a formula", "such as 0.17*sqrt(f_c)*b*d").props("autogrow").classes("code")
            select.on_value_change(lambda: select.value and formula.set_value(""))
            formula.on_value_change(lambda: formula.value and select.set_value(None))
            add_job_controls(page, "Refine", parent, create_task)
        page.add_region(lambda: find_latest_result(parent), build_result)
