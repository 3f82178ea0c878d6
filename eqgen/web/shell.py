"""The frame of a project's page: its header, the five steps, and the timers that keep it current."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.resources import files
from urllib.parse import urlencode

from nicegui import ui

from eqgen.web.components.controls import Submit, add_button, add_heading, add_hint, open_dialog
from eqgen.web.page import Application, Page, show_error
from eqgen.web.steps import clean, data, issue, judge, search
from eqgen.web.workspace import Workspace

_STEPS = {"data": data, "clean": clean, "search": search, "judge": judge, "issue": issue}
_REFRESH_SECONDS, _RELOAD_SECONDS = 0.2, 1.5


def add_styles() -> None:
    ui.colors(primary="#0b5d94", negative="#b3261e")
    ui.add_head_html(f"<style>{_read_styles()}</style>")


@cache
def _read_styles() -> str:
    report = files("eqgen.reporting.renderers").joinpath("templates/report.css").read_text(encoding="utf-8")
    return f"@scope (.report) {{{report}}}\n" + files("eqgen.web").joinpath("app.css").read_text(encoding="utf-8")


def get_project_title(workspace: Workspace, name: str) -> str:
    return (workspace.root / name).name


@contextmanager
def add_header() -> Iterator[None]:
    with ui.element("header").classes("header"):
        with ui.link(target="/").classes("brand").props('title="All projects"'):
            ui.element("img").props('src=/favicon.ico alt=""')
            ui.label("eqgen")
        yield


def add_quit_button(application: Application) -> None:
    async def quit_application() -> str:
        await ui.run_javascript(
            "window.socket.io.reconnection(false); document.body.classList.add('closed')", timeout=5
        )
        application.shut_down()
        return ""

    def build_fields() -> Submit:
        is_busy = application.runner.list_running_jobs(application.workspace.root)
        ui.label("Your work is saved." + " A job is still running, and will be stopped." * bool(is_busy))
        return quit_application

    add_button("Quit", partial(open_dialog, "Quit eqgen?", build_fields, "Quit"), "power_settings_new", "flat")


def build_project_page(page: Page) -> None:
    application, name, project = page.application, page.project_name, page.project
    page.step = page.step if page.step in _STEPS else "data"
    title = get_project_title(application.workspace, name)
    ui.add_head_html('<script>setTimeout(() => import("nicegui-plotly"), 2000)</script>')  # While the user reads.
    ui.page_title(f"{title} – eqgen")

    async def undo_edit() -> None:
        undo_message.set_text(await page.run_action(project.undo))

    async def reload_files() -> None:
        message.set_text(await page.run_action(project.reload_if_changed))

    with add_header():
        add_heading(title, 1).classes("project")
        _build_navigation(page)
        with ui.element().classes("actions"):
            badge = ui.badge("Running", color="blue-1", text_color="primary")
            undo_button = add_button("Undo", undo_edit, "undo", "flat")
            add_quit_button(application)
    with ui.element().classes("page"):
        message, undo_message = show_error(), show_error()
        page.add_region(lambda: page.step, lambda step: _STEPS[step].build_step(page))

    def format_address() -> str:
        query = {"project": name, "step": page.step, "run": page.run_name, "size": page.size}
        query |= {"tab": page.tab, "source": page.source}
        return f"/?{urlencode({key: value for key, value in query.items() if value})}"

    page.watch(badge, lambda: bool(application.runner.list_running_jobs(project.directory)), badge.set_visibility)
    page.watch(undo_button, lambda: project.can_undo, undo_button.set_enabled)
    client = ui.context.client

    def replace_address(address: str) -> None:
        with client:
            ui.navigate.history.replace(address)  # This also removes the token from the address bar.

    page.watch(message, lambda: page.step, lambda _: client.run_javascript("scrollTo(0, 0)"))
    page.watch(message, format_address, replace_address)
    ui.timer(_REFRESH_SECONDS, page.refresh)
    ui.timer(_RELOAD_SECONDS, reload_files, immediate=False)


def _build_navigation(page: Page) -> None:
    def mark_step(button: ui.button, is_current: bool) -> None:
        button.props["aria-current"] = "step" if is_current else "false"

    with ui.element("nav").props('aria-label="Steps"'):
        for number, step in enumerate(_STEPS, start=1):
            with add_button("", partial(page.navigate, step=step), style="flat").classes("step") as button:
                add_hint(str(number)).classes("number").props("aria-hidden=true")
                ui.label(step.capitalize())
            page.watch(button, lambda step=step: page.step == step, partial(mark_step, button))  # type: ignore[misc]
