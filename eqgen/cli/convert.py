"""eqgen convert: rewrites an equation for other units."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing
from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError

Conversions = Annotated[
    list[str],
    Option("--unit", metavar="OLD=NEW", help="Convert a unit, 'MPa=psi', or one variable, 'd=in'. May be repeated."),
]
Round = Annotated[bool, Option("--round", help="Shorten the new constants, and score the rounded equation.")]
Tests = Annotated[str | None, Option("--data", metavar="DATA", help="Score on these tests. Default: those it stores.")]
Target = Annotated[str | None, Option("--target", metavar="COLUMN", help="The measured column of --data.")]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Save the converted equation as this JSON file.")]


def convert(
    equation: options.Equation,
    units: Conversions,
    should_round: Round = False,
    data: Tests = None,
    target: Target = None,
    where: options.Where = None,
    define: options.Define = None,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Rewrite an equation's constants for other units."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.evaluation.references import resolve_equation
    from eqgen.export import write_outputs
    from eqgen.reporting.reports.convert import format_console
    from eqgen.workflows.convert import run_convert

    if out and out.suffix.lower() != ".json":
        raise InputError(f"An equation is saved as JSON. Give --out {out}.json.")
    if bool(data) != bool(target) or (not data and (where or define)):
        raise InputError("Scoring on a file of tests needs both --data and --target. Give both, or neither.")
    table, selection = read_table(data) if data else None, {"target": target, "where": where, "define": define}
    source = resolve_equation(equation, [column.variable for column in table.columns] if table else ())
    tests = (table, DatasetOptions.from_toml(selection)) if table else None
    result = run_convert(source, parse_assignments(units, "--unit MPa=psi"), should_round, tests)
    protected = filter(None, [source.path, table.source if table else None])
    paths = write_outputs(out.parent, {out.name: result.converted.to_json(out.parent)}, protected) if out else []
    if as_json:
        printing.print_json(result.to_dict() | {"files": [*map(str, paths)]})
    else:
        printing.print_blocks(*format_console(result, should_round), *(f"Written to {path}" for path in paths))
