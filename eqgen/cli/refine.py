"""eqgen refine: ranks small changes to an equation."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing

Inputs = Annotated[
    str | None,
    Option("--inputs", metavar="A,B", help="The columns that a new factor or term may use. Default: all without gaps."),
]
MaxChanges = Annotated[int, Option("--max-changes", metavar="N", help="How many changes may be made at once.")]


def refine(
    data: options.Data,
    target: options.Target,
    equation: Annotated[str, Option("--equation", metavar="E", help=options.EQUATION_HELP)],
    max_changes: MaxChanges = 2,
    inputs: Inputs = None,
    group: options.Group = None,
    where: options.Where = None,
    define: options.Define = None,
    *,
    ledger: options.Ledger = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Rank small changes to a code equation, in its own notation, and recommend one or none."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.parallel.context import RunContext
    from eqgen.reporting.reports.refine import format_console, save_result
    from eqgen.workflows.ledger.cleaning import clean_table
    from eqgen.workflows.refine.run import RefineConfig, run_refine

    selection = {"target": target, "inputs": inputs, "group": group, "where": where, "define": define}
    config = RefineConfig(DatasetOptions.from_toml(selection), equation, max_changes, seed)
    with RunContext(1, printing.print_event) as context:
        result = run_refine(
            clean_table(read_table(data, **reading), ledger, config.options, [equation]), config, context
        )
    paths = save_result(result, out or Path("reports", f"{Path(data).stem}-refinements"))
    printing.print_result(result, format_console, paths, as_json)
