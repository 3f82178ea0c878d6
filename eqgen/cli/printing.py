"""Writes to the console. Nothing is markup, and nothing is wrapped or truncated, so an equation can be copied."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from eqgen.core.formatting import to_json_value
from eqgen.core.progress import ProgressEvent


def print_result(
    result: Any, format_console: Callable[[Any], Iterable[str]], paths: Sequence[Path], as_json: bool
) -> None:
    """Print a command's `result` and the `paths` that it wrote, as JSON or as the blocks of `format_console`."""
    from eqgen.reporting.renderers.console import format_written_paths

    if as_json:
        print_json(result.to_dict() | {"files": list(map(str, paths))})
    else:
        print_blocks(*format_console(result), format_written_paths(paths))


def print_blocks(*blocks: str) -> None:
    """Print the blocks that are not empty, each followed by a blank line."""
    for block in filter(None, blocks):
        _write_text(block + "\n", sys.stdout)


def print_progress(message: str) -> None:
    _write_text(message, sys.stderr)


def print_event(event: ProgressEvent) -> None:
    """Print each completed stage, but not the search's intermediate results."""
    if event.stage != "search":
        print_progress(event)


def print_json(value: Any) -> None:
    _write_text(json.dumps(to_json_value(value), indent=2, allow_nan=False), sys.stdout)


def _write_text(text: str, stream: TextIO) -> None:
    from eqgen.reporting.renderers.console import strip_control_characters

    encoding = stream.encoding or "utf-8"
    lines = "\n".join(map(strip_control_characters, text.split("\n")))
    print(lines.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
