"""The console report of `eqgen inspect`."""

from typing import Any

from eqgen.core.messages import Message
from eqgen.reporting.renderers.console import format_notes, format_section, format_table

_HEADINGS = ("symbol", "unit", "role", "values", "gaps", "header")
_MAX_HEADER_WIDTH = 48


def format_console(summary: dict[str, Any]) -> list[str]:
    """Return the text blocks for `summary`, a result of `summarize_table`."""
    notes = [*summary["notes"], Message("data.default_selection")]
    columns = format_table([_HEADINGS, *map(_format_column, summary["columns"])], "<")
    return [format_section(format_title(summary), columns), format_notes(notes)]


def format_title(summary: dict[str, Any]) -> str:
    title = f'{summary["file"]}, sheet "{summary["sheet"]}"' if summary["sheet"] else summary["file"]
    title += f": {summary['rows']:,} tests in rows {summary['first_row']} to {summary['last_row']}"
    if summary["header_rows"]:
        title += f", headers in row {' and '.join(map(str, summary['header_rows']))}"
    return title


def format_values(column: dict[str, Any]) -> str:
    """Return the range, or the number of levels, of a result of `summarize_column`."""
    if column["levels"] is not None:
        return f"{column['levels']:,} different"
    return "" if column["min"] is None else f"{column['min']:.6g} to {column['max']:.6g}"


def _format_column(column: dict[str, Any]) -> tuple[str, ...]:
    if len(header := column["header"]) > _MAX_HEADER_WIDTH:
        header = header[: _MAX_HEADER_WIDTH - 3] + "..."
    return column["symbol"], column["unit"], column["role"], format_values(column), f"{column['missing'] or ''}", header
