"""Writes a report's files: the HTML page, the LaTeX document, and a file for each figure and table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from eqgen.export import check_writable, write_outputs
from eqgen.parallel.context import RunContext
from eqgen.reporting.document import Report
from eqgen.reporting.figures.rendering import render_plots
from eqgen.reporting.renderers.html import read_command, to_html
from eqgen.reporting.renderers.latex import to_latex
from eqgen.reporting.renderers.latex_tables import render_table_files


def list_report_file_names(directory: str | Path, command: str) -> list[str]:
    """Return the name of every file in `directory` that the report of `command` could replace."""
    stem = _choose_stem(Path(directory), command)
    pattern = re.compile(rf"{command}-(figure-[a-z0-9-]+\.(pdf|png)|table-[a-z0-9-]+\.tex)")
    existing_names = sorted(path.name for path in Path(directory).glob(f"{command}-*") if pattern.fullmatch(path.name))
    return [f"{stem}.html", f"{stem}.tex", *existing_names]


def write_with_report(
    directory: str | Path,
    files: Mapping[str, str | bytes],
    report: Report,
    sources: Iterable[Path],
    *,
    stale: Sequence[str] = (),
    unchecked: Sequence[str] = (),
    context: RunContext | None = None,
    is_derived: bool = True,
) -> list[Path]:
    """Write `files` and `report` to `directory` atomically, and return the paths. `sources` are never overwritten.

    The `stale` files and an earlier report's figures and tables are deleted, so that none is mistaken for a result
    of this run. `unchecked` and `is_derived` are as for `write_outputs`.
    """
    sources = list(sources)
    obsolete_names = [*list_report_file_names(directory, report.command), *stale]
    check_writable(directory, [name for name in (*files, *obsolete_names) if name not in unchecked], sources)
    stem = _choose_stem(Path(directory), report.command)
    figures = render_plots(report.plots, context)
    contents = {**files, f"{stem}.html": to_html(report, figures), f"{stem}.tex": to_latex(report, figures)}
    contents |= render_table_files(report.command, report.chapters, report.tables)
    for plot in report.plots:
        contents[f"{report.get_figure_stem(plot)}.pdf"] = figures[plot.name].pdf
        contents[f"{report.get_figure_stem(plot)}.png"] = figures[plot.name].png
    return write_outputs(
        directory, contents, sources, removed=obsolete_names, unchecked=unchecked, is_derived=is_derived
    )


def _choose_stem(directory: Path, command: str) -> str:
    """Return "report", or "report-COMMAND" if report.html in `directory` was written by another command."""
    return "report" if read_command(directory / "report.html") in (None, command) else f"report-{command}"
