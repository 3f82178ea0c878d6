"""Starts the app's server on the loopback interface."""

import gc
import secrets
import socket
import time
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, Response
from nicegui import Client, app, ui

from eqgen.core.errors import InputError
from eqgen.core.options import option_formatter
from eqgen.web.components.grid import serve_rows
from eqgen.web.home import build_home
from eqgen.web.jobs import JobRunner
from eqgen.web.labels import format_label
from eqgen.web.page import Application, Page, run_in_thread
from eqgen.web.runs import REPORT_FILE
from eqgen.web.security import LOOPBACK_ADDRESS, AccessGuard
from eqgen.web.shell import add_styles, build_project_page
from eqgen.web.workspace import ROOT_PROJECT, Workspace, list_examples
from eqgen.workflows.study_file import STUDY_FILE

_ICON = Path(__file__).with_name("icon.svg")
# A report keeps its calculator, but runs in an opaque origin, from which it cannot reach the app.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)
_RECONNECT_TIMEOUT_SECONDS = 60


def serve(
    source: Path | None,
    default_directory: Path,
    *,
    port: int = 0,
    n_jobs: int = -1,
    opens_browser: bool = True,
    announce: Callable[[str], object] | None = None,
    idle_timeout: float | None = None,
    startup_error: str = "",
) -> None:
    """Serve until Ctrl-C, Quit, or `idle_timeout` seconds without a tab or a job. `announce` gets the address.

    `source` is a data file, a study file or a directory. Without a directory, projects go in `default_directory`.
    """
    with _bind_socket(port) as listener, closing(JobRunner(n_jobs)) as runner:
        with option_formatter.set(format_label):
            workspace, project_name = _open_workspace(source, default_directory)
        runner.start_idle_worker()
        port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
        api = FastAPI(openapi_url=None)
        server = uvicorn.Server(
            uvicorn.Config(
                AccessGuard(api, port, token),
                log_config=None,  # The default needs a console, which the launcher lacks.
                proxy_headers=False,
                timeout_graceful_shutdown=1,
            )
        )
        application = Application(workspace, runner, lambda: setattr(server, "should_exit", True))
        _add_routes(api, application, [startup_error])
        app.on_shutdown(runner.close)  # After SIGTERM, uvicorn ends the process without unwinding this function.
        if idle_timeout:
            app.timer(idle_timeout / 10, _create_idle_check(application, idle_timeout))
        query = {"token": token} | ({"project": project_name} if project_name else {})
        address = f"http://{LOOPBACK_ADDRESS}:{port}/?{urlencode(query)}"
        gc.freeze()  # A full collection of the libraries' objects would stall the page.
        if announce:
            announce(address)
        if opens_browser:
            app.on_startup(lambda: run_in_thread(webbrowser.open, address))
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _bind_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be opened: {error.strerror}. Choose another, or leave it out.") from None


def _open_workspace(source: Path | None, default_directory: Path) -> tuple[Workspace, str]:
    """Return the workspace, and the name of the project to open or else ""."""
    if source is None:
        return Workspace(default_directory), ""
    if source.name == STUDY_FILE and source.is_file():
        source = source.parent
    is_new_directory = not (
        source.exists() or source.suffix or any(path.stem == str(source) for path in list_examples())
    )
    if source.is_dir() or is_new_directory:
        return Workspace(source, is_project=True), ROOT_PROJECT if (source / STUDY_FILE).is_file() else ""
    workspace = Workspace(default_directory)
    return workspace, workspace.create_from_file(source)


def _add_routes(api: FastAPI, application: Application, errors: list[str]) -> None:
    """The first screen shows each of `errors` once."""
    root = application.workspace.root

    @api.get("/reports/{path:path}")
    def serve_report(path: str) -> Response:
        report = (root / path).resolve()
        if not (report.name == REPORT_FILE and report.is_relative_to(root) and report.is_file()):
            raise HTTPException(404)
        return FileResponse(report, headers={"Content-Security-Policy": _REPORT_POLICY})

    api.get("/rows/{key}")(serve_rows)

    @ui.page("/", response_timeout=600)  # The first request reads the project's data file.
    async def build_page(
        project: str = "", step: str = "", run: str = "", size: int = 0, tab: str = "", source: str = ""
    ) -> None:
        add_styles()
        try:
            opened = await run_in_thread(application.workspace.open_project, project) if project else None
        except (InputError, OSError) as error:
            return build_home(application, str(error))
        if opened:
            return build_project_page(Page(application, project, opened, step, run, size, tab, source))
        return build_home(application, errors.pop() if errors else "")

    ui.run_with(
        api,
        title="eqgen",
        favicon=_ICON,
        language="en-US",
        binding_refresh_interval=None,
        reconnect_timeout=_RECONNECT_TIMEOUT_SECONDS,
        gzip_middleware_factory=None,
        tailwind=False,
        show_welcome_message=False,
    )


def _create_idle_check(application: Application, timeout: float) -> Callable[[], None]:
    last_active_time = time.monotonic()

    def check_idle_time() -> None:
        nonlocal last_active_time
        is_connected = any(client.has_socket_connection for client in Client.instances.values())
        if is_connected or application.runner.list_running_jobs(application.workspace.root):
            last_active_time = time.monotonic()
        elif time.monotonic() - last_active_time > timeout:
            application.shut_down()

    return check_idle_time
