"""eqgen export: writes an equation in another language."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from eqgen.cli import options, printing
from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError

Language = Annotated[
    str,
    Option(
        "--to", metavar="LANGUAGE", help="Such as excel, word, latex, markdown, python, c, fortran, matlab, js or vba."
    ),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="A file or its folder. Default: standard output, or for Excel and Word here."),
]
Size = Annotated[int | None, Option("--size", metavar="N", min=1, help="Another equation from the fit, by its size.")]
Latex = Annotated[
    list[str] | None, Option("--latex", metavar="SYMBOL=LATEX", help="Typeset a symbol: 'fc=f_{ck}'. May be repeated.")
]
Describe = Annotated[
    list[str] | None,
    Option("--describe", metavar="SYMBOL=TEXT", help="Explain a symbol: 'd=effective depth'. May be repeated."),
]
Symbols = Annotated[
    str | None, Option("--symbols", metavar="REFERENCE", help="Explain the inputs as this reference does, by symbol.")
]
Beside = Annotated[
    str | None, Option("--beside", metavar="EQUATION", help="For a clause: add its form in other units, from convert.")
]
Tests = Annotated[str | None, Option("--data", metavar="DATA", help="For Excel: tests to list with their predictions.")]


def export(
    equation: options.Equation,
    language: Language,
    out: Out = None,
    size: Size = None,
    latex: Latex = None,
    describe: Describe = None,
    symbols: Symbols = None,
    beside: Beside = None,
    data: Tests = None,
    define: options.Define = None,
    *,
    reading: options.Reading,
) -> None:
    """Write an equation as a program, an Excel calculator, or a clause for a design guide."""
    from eqgen.data import read_table
    from eqgen.evaluation.references import parse_equation_path, resolve_equation
    from eqgen.export import annotated, write_outputs
    from eqgen.export.annotation import adopt_symbols
    from eqgen.export.clause import build_clause
    from eqgen.export.formats import find_format
    from eqgen.export.table_workbook import build_table_workbook
    from eqgen.reporting.renderers.console import format_notes

    export_format = find_format(language)
    if data and export_format is not find_format("excel"):
        raise InputError("Only a workbook lists the tests. Give --to excel, or leave out --data.")
    if beside and not export_format.render_blocks:
        raise InputError("Only a clause has two systems of units. Give --to latex, word or markdown, or omit --beside.")
    if not data and (define or reading.keys() - {"units"}):
        raise InputError("Options such as --sheet and --define are for a file of tests. Give it with --data.")
    if size and not str(parse_equation_path(equation)).lower().endswith(".json"):
        raise InputError("Only the equation.json of a fit has other sizes. Give that file, or leave out --size.")
    table = read_table(data, **reading) if data else None
    variables = [column.variable for column in table.columns] if table else ()
    source = resolve_equation(f"{equation}@{size}" if size else equation, variables)
    exported = annotated(
        adopt_symbols(source.equation, resolve_equation(symbols).equation) if symbols else source.equation,
        latex=parse_assignments(latex, "--latex 'fc=f_{ck}'"),
        descriptions=parse_assignments(describe, "--describe 'd=effective depth'"),
        units=None if table else parse_assignments(reading.get("units"), "--unit d=mm"),
    )
    workbook, notes = build_table_workbook(exported, table, define or (), source.equation) if table else (b"", [])
    other = resolve_equation(beside) if beside else None
    if other and export_format.render_blocks:
        content = export_format.render_blocks(build_clause(exported, other.equation))
    else:
        content = workbook or export_format.render(exported)
    if notes := [*source.notes, *notes]:
        printing.print_progress(format_notes(notes))
    if out is None and isinstance(content, str):
        echo(content.encode(errors="replace"), nl=False)  # As bytes, so that a console's code page cannot alter it.
        return
    if not out or not out.suffix or out.is_dir():
        out = (out or Path()) / export_format.get_file_name(exported, source.path)
    protected = [source.path, table.source if table else None, other.path if other else None]
    write_outputs(out.parent, {out.name: content}, filter(None, protected))
    printing.print_progress(f"Written to {out}")
