"""eqgen app: the whole job in a browser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eqgen.cli import options, printing

Source = Annotated[
    Path | None,
    Argument(metavar="[FILE_OR_DIRECTORY]", help="Tests, or a project's directory. Default: the projects in reports."),
]
Port = Annotated[
    int, Option("--port", metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the address.")]


def app(source: Source = None, port: Port = 0, no_browser: NoBrowser = False, jobs: options.Jobs = None) -> None:
    """Do the whole job in a browser: read, clean, search, judge, calibrate and export."""
    from eqgen.web.server import serve

    def announce(address: str) -> None:
        printing.print_blocks(f"eqgen is at {address}\nPress Ctrl-C to stop it.")

    serve(source, Path("reports"), port=port, n_jobs=jobs or -1, opens_browser=not no_browser, announce=announce)
