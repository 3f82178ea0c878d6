"""eqgen predict: evaluates an equation for one case or a file of them."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from eqgen.cli import options, printing
from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError

Cases = Annotated[
    list[str] | None,
    Argument(metavar="[DATA] [x=1 ...]", help="A file of cases, values such as d=300 or 'd=0.3 m', or both."),
]
Solve = Annotated[
    str | None, Option("--solve", metavar="INPUT", help="Find this input. Give the target's value in its place.")
]
Level = Annotated[float, Option("--level", metavar="SHARE", help="The share of new tests that the interval holds.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", help="A CSV file, or its folder. Default: standard output.")
]


def predict(
    equation: options.Equation,
    arguments: Cases = None,
    solve: Solve = None,
    level: Level = 0.9,
    define: options.Define = None,
    *,
    reading: options.Reading,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate an equation, with a prediction interval and a check of its range, or solve it for an input."""
    from eqgen.data.readers.case_source import open_cases
    from eqgen.reporting.reports import predict as report
    from eqgen.workflows.predict import PredictConfig, run_predict

    data, values = _parse_arguments(arguments or [])
    if data is None and reading:
        raise InputError("Options such as --unit are for a file of cases. Give a value its own unit: 'd=0.3 m'.")
    cases = open_cases(data, **reading) if data else None
    result = run_predict(cases, PredictConfig(equation, values, solve, level, define or ()))
    paths = report.save_result(result, out) if out else []
    if as_json:
        printing.print_json(result.to_dict() | {"files": list(map(str, paths))})
        return
    if cases is None:
        printing.print_blocks(*report.format_console(result))
    else:
        if not out and sys.stdout.isatty():
            printing.print_blocks("\n".join(report.format_csv(result).removeprefix("\ufeff").expandtabs().splitlines()))
        elif not out:  # As bytes, so that a console's code page cannot alter the cells.
            echo(report.format_csv(result).encode(errors="replace"), nl=False)
        printing.print_progress(*report.format_console(result))
    printing.print_blocks(*(f"Written to {path}" for path in paths))


def _parse_arguments(arguments: list[str]) -> tuple[str | None, dict[str, str]]:
    """Return the file of cases, if any, and the NAME=VALUE pairs."""
    # Unlike Path.is_file, this never raises for a text that cannot be a path.
    files = [text for text in arguments if "=" not in text or os.path.isfile(text)]  # noqa: PTH113
    if len(files) > 1:
        problem = f'"{files[1]}" is neither the one file of cases nor a value.'
        raise InputError(f"{problem} Write values as d=300, without spaces.")
    return next(iter(files), None), parse_assignments((text for text in arguments if text not in files), "d=300")
