"""The output of `eqgen describe`: console text, notebook HTML, the report and its files."""

import math
from functools import partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from eqgen.core.formatting import format_count
from eqgen.export import to_csv
from eqgen.export.document import Line, Paragraph, UnitLabel
from eqgen.expressions import Variable
from eqgen.reporting.document import Chapter, Plot, Report, Section, build_grid, typeset_symbol
from eqgen.reporting.figures import Axis
from eqgen.reporting.figures.database import plot_correlations, plot_histograms
from eqgen.reporting.files import write_with_report
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.reporting.sections.scores import build_notes_section
from eqgen.workflows.describe import DescribeResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADINGS = {
    "mean": "mean",
    "std": "SD",
    "cov": "COV",
    "min": "min",
    "median": "median",
    "max": "max",
    "skewness": "skewness",
}
_FORMATS = {"cov": ".2f", "skewness": "z.2f"}
_HISTOGRAMS_PER_FIGURE = 16
_MAX_TABULATED_ROWS, _MAX_LABEL_LENGTH = 200, 40


def format_console(result: DescribeResult) -> list[str]:
    """The ranges by study are too wide for a console, and are only saved."""
    sections = [*_build_summary_sections(result), _build_correlation_section(result), build_notes_section(result.notes)]
    return render_sections(sections)


def format_html(result: DescribeResult) -> str:
    return format_html_fragment(build_sections(result))


def draw_figures(result: DescribeResult) -> dict[str, Figure]:
    """Return each matplotlib figure by name."""
    return {plot.name: plot.draw() for plot in Chapter("", build_sections(result)).plots}


def save_result(result: DescribeResult, directory: str | Path) -> list[Path]:
    tables = {"statistics": result.statistics, "correlation": result.correlation}
    if result.by_study is not None:
        tables["studies"] = result.by_study.set_axis(list(map(" ".join, result.by_study.columns)), axis="columns")
    files = {
        f"{name}.csv": to_csv(table.reset_index(names="", allow_duplicates=True)) for name, table in tables.items()
    }
    subtitle = format_count(len(result.values), "test") + "".join(f" in {path.name}" for path in result.sources)
    report = Report("describe", "The database", subtitle, build_chapters(result))
    return write_with_report(directory, files, report, result.sources, stale=["studies.csv"])


def build_sections(result: DescribeResult, has_notes: bool = True) -> list[Section]:
    chapters = build_chapters(result)
    return [section for chapter in (chapters if has_notes else chapters[:-1]) for section in chapter.sections]


def build_chapters(result: DescribeResult) -> list[Chapter]:
    columns = [(Axis.from_variable(variable), result.values[variable.name].to_numpy()) for variable in result.variables]
    histograms = [
        Plot(
            "histograms" + f"-{number}" * (number > 1),
            "The distribution of each variable.",
            partial(plot_histograms, batch),
        )
        for number, batch in enumerate(batched(columns, _HISTOGRAMS_PER_FIGURE, strict=False), start=1)
    ]
    return [
        Chapter("Summary", _build_summary_sections(result)),
        Chapter("Studies", [_build_study_section(result)]),
        Chapter("Distributions", [Section("", histograms)]),
        Chapter("Correlation", [_build_correlation_section(result)]),
        Chapter("Data", [build_notes_section(result.notes)]),
    ]


def _format_number(value: float, format_spec: str = ".4g") -> str:
    return format_statistic(None if math.isnan(value) else value, format_spec)


def _label_unit(variable: Variable) -> Line:
    return UnitLabel(variable.unit) if variable.unit.strip("-") else variable.unit


def _build_summary_sections(result: DescribeResult) -> list[Section]:
    rows: list[list[Line]] = []
    for variable, (_, row) in zip(result.variables, result.statistics.iterrows(), strict=True):
        cells = (_format_number(row[key], _FORMATS.get(key, ".4g")) for key in _HEADINGS)
        rows.append([typeset_symbol(variable.name), _label_unit(variable), f"{row['count']:.0f}", *cells])
    levels: list[list[Line]] = [
        [typeset_symbol(name) if index == 0 else "", level or "(blank)", str(count)]
        for name, counts in result.levels.items()
        for index, (level, count) in enumerate(list(counts.items())[:_MAX_TABULATED_ROWS])
    ]
    title = f"Statistics of the database ({format_count(len(result.values), 'test')}"
    title += ")" if result.by_study is None else f" from {format_count(len(result.by_study), 'source')})"
    return [
        Section(title, [build_grid(["", "unit", "n", *_HEADINGS.values()], rows, "llr")]),
        Section("Categories", [build_grid(["", "level", "tests"], levels, "lpr")] if levels else []),
    ]


def _build_study_section(result: DescribeResult) -> Section:
    if (table := result.by_study) is None:
        return Section("", [])
    header: list[Line] = ["study", "tests"]
    for variable in result.variables:
        unit = (" (", UnitLabel(variable.unit), ")") if variable.unit.strip("-") else ()
        header.append((typeset_symbol(variable.name), *unit))

    def format_range(row: pd.Series, name: str) -> str:
        low, high = (_format_number(row[name, limit]) for limit in ("min", "max"))
        return low if low == high else f"{low} to {high}" if low.startswith("-") else f"{low}–{high}"

    rows = [
        [
            _shorten_label(str(label)),
            f"{row['tests', 'count']:.0f}",
            *(format_range(row, name) for name in result.values),
        ]
        for label, row in table[:_MAX_TABULATED_ROWS].iterrows()
    ]
    omitted = [Paragraph(f"{len(table) - len(rows):,} more studies are not shown.")] * (len(table) > len(rows))
    return Section("Ranges by study", [build_grid(header, rows, "lr"), *omitted])


def _shorten_label(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 3]}..."


def _build_correlation_section(result: DescribeResult) -> Section:
    names, matrix = list(result.values), result.correlation.to_numpy()
    if len(names) < 2:
        return Section("", [])
    rows: list[list[Line]] = [
        [
            typeset_symbol(name),
            *(_format_number(r, "z.2f") if column < row else "" for column, r in enumerate(matrix[row, :-1])),
        ]
        for row, name in enumerate(names[1:], start=1)
    ]
    plot = Plot(
        "correlation", "Pearson's correlation coefficient of each pair.", partial(plot_correlations, names, matrix)
    )
    return Section(
        "Correlation coefficients (Pearson)", [build_grid(["", *map(typeset_symbol, names[:-1])], rows, "lr"), plot]
    )
