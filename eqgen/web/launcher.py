"""`eqgen-app`: starts the app without a console, from a desktop shortcut or with a file dropped on one."""

import sys
from pathlib import Path

from platformdirs import user_documents_path

from eqgen.core.errors import InputError

_IDLE_TIMEOUT_SECONDS = 600


def main() -> None:
    from eqgen.web.server import serve  # Worker processes import this module, and need no server.

    source = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    directory = user_documents_path() / "eqgen"
    try:
        serve(source, directory, idle_timeout=_IDLE_TIMEOUT_SECONDS)
    except (InputError, OSError) as error:  # There is no console to show it.
        serve(None, directory, idle_timeout=_IDLE_TIMEOUT_SECONDS, startup_error=str(error))
