"""The `eqgen inspect` command."""

from eqgen.cli import options, printing


def inspect(data: options.Data, *, reading: options.Reading, as_json: options.Json = False) -> None:
    """Show how a file is read: its headers, symbols, units, roles, ranges and gaps."""
    from eqgen.data import read_table
    from eqgen.data.summary import summarize_table
    from eqgen.reporting.reports.inspect import format_console

    summary = summarize_table(read_table(data, **reading))
    if as_json:
        printing.print_json(summary)
    else:
        printing.print_blocks(*format_console(summary))
