"""Starts a job, and shows its progress and its outcome."""

from collections.abc import Callable
from pathlib import Path

from nicegui import ui

from eqgen.web.components.controls import add_button, add_hint, add_row
from eqgen.web.components.documents import add_report_link, read_chapters, show_html
from eqgen.web.jobs import Job, list_numbered_directories
from eqgen.web.page import Page, run_in_thread, show_error
from eqgen.web.worker import Task


def get_job(page: Page, parent: Path) -> Job | None:
    return page.application.runner.jobs.get(parent)


def find_latest_result(parent: Path) -> Path | None:
    return next(reversed(list_numbered_directories(parent)), None)


def add_job_controls(page: Page, action: str, parent: Path, create_task: Callable[[], Task]) -> None:
    """Add a button that runs `create_task()` with its results under `parent`, and becomes Stop while that runs."""
    runner = page.application.runner

    async def start_job() -> None:
        message.set_text("")
        message.set_text(await page.run_action(lambda: runner.start_job(create_task(), page.project.directory, parent)))

    async def stop_job() -> None:
        await run_in_thread(runner.stop_job, runner.jobs[parent])  # Not an action, which would wait for earlier ones.

    def read_status() -> tuple[bool, str, float, str]:
        if (job := get_job(page, parent)) and job.is_running:
            return True, job.message, job.fraction, ""
        return False, "Stopped. Nothing was saved." if job and job.is_stopped else "", 0.0, job.error if job else ""

    def show_status(status: tuple[bool, str, float, str]) -> None:
        is_running, text, fraction, error = status
        start_button.set_visibility(not is_running)
        stop_button.set_visibility(is_running)
        bar.set_visibility(is_running)
        bar.set_value(max(fraction, 0.02))
        label.set_text(text)
        message.set_text(error)

    with add_row("job") as row:
        start_button = add_button(action, start_job, "play_arrow", "unelevated")
        stop_button = add_button("Stop", stop_job, "stop", "unelevated color=negative")
        with ui.element().classes("status"):
            label = add_hint().props("role=status")
            bar = ui.linear_progress(show_value=False, size="6px").props("rounded")
    message = show_error()
    page.watch(row, read_status, show_status)


def add_report_job(page: Page, action: str, parent: Path, create_task: Callable[[], Task]) -> None:
    """Add the controls of a job, and below them the whole report of its latest result."""

    def build_report(directory: Path | None) -> None:
        if directory:
            show_html("".join(read_chapters(directory).values()))
            with add_row():
                add_report_link(page, directory)

    add_job_controls(page, action, parent, create_task)
    page.add_region(lambda: find_latest_result(parent), build_report)
