"""The first screen: start a project from a file, pasted cells or an example, or open an earlier one."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

from nicegui import ui

from eqgen.web.components.controls import add_button, add_card, add_heading, add_hint, add_input, add_row
from eqgen.web.components.upload import FileReceiver
from eqgen.web.jobs import describe_error
from eqgen.web.page import Application, run_in_thread, show_error
from eqgen.web.shell import add_header, add_quit_button, get_project_title
from eqgen.web.workspace import Workspace, list_examples
from eqgen.workflows.study_file import STUDY_FILE


def build_home(application: Application, error: str = "") -> None:
    workspace = application.workspace
    with add_header():
        ui.space()
        add_quit_button(application)
    with ui.element().classes("page home") as main:
        add_heading("From a table of tests to a design equation", 1)
        add_hint("Read and clean your tests, search for equations, judge them, then calibrate and export one.")
        show_error(error)
        with add_card(classes="drop-zone"):
            ui.icon("upload_file", size="2.6rem", color="primary")
            add_heading("Drop a workbook or a text file here")
            add_hint("One test a row, under headers such as d [mm]. The file stays on this computer.")
            with add_row():
                picker = ui.button("Choose a file", icon="folder_open").props("no-caps unelevated")
                add_hint("or")
                paste_target = add_input(placeholder="Paste cells from Excel here").props('aria-label="Paste cells"')
            receiver = FileReceiver(partial(_open_project, workspace.create_from_upload))
        receiver.attach_picker(picker)
        receiver.attach_drop_zone(main)
        receiver.attach_paste_target(paste_target)
        with ui.element().classes("columns"):
            _build_project_list(workspace)
            _build_example_list(workspace)


async def _open_project(create: Callable[..., str], *arguments: Any) -> str:
    try:
        ui.navigate.to(_get_address(await run_in_thread(create, *arguments)))
    except Exception as error:
        return describe_error(error)
    return ""


def _get_address(project_name: str) -> str:
    return f"/?{urlencode({'project': project_name})}"


def _build_project_list(workspace: Workspace) -> None:
    with add_card("Your projects"):
        for name in (names := workspace.list_project_names()):
            changed = datetime.fromtimestamp((workspace.root / name / STUDY_FILE).stat().st_mtime)
            with ui.link(target=_get_address(name)).classes("entry"):
                ui.label(get_project_title(workspace, name))
                add_hint(f"{changed:%Y-%m-%d %H:%M}")
        add_hint(f"{'They are' if names else 'There are none yet. Each will be'} saved as you go, in {workspace.root}")


def _build_example_list(workspace: Workspace) -> None:
    async def open_example(name: str) -> None:
        message.set_text(await _open_project(workspace.create_from_file, name))

    with add_card("Examples"):
        with add_row():
            for path in list_examples():
                add_button(path.stem, partial(open_example, str(path)))
        add_hint("New here? Try synthetic-beams: 120 invented shear tests from 12 series.")
        message = show_error()
