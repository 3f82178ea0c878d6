"""eqgen sweep: a parametric study of an equation or a surrogate."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eqgen.cli import options, printing
from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError
from eqgen.core.messages import filter_messages

Model = Annotated[
    str,
    Argument(
        metavar="MODEL_OR_EQUATION",
        help="A formula, a reference's name, a saved equation or model, or a surrogate (--target trains it).",
    ),
]
Data = Annotated[str | None, Argument(metavar="[DATA]", help="The real tests, near which the specimens stay.")]
Target = Annotated[str | None, Option("--target", metavar="COLUMN", help="Train the surrogate to predict this column.")]
Method = Annotated[str, Option("--method", metavar="NAME", help="one-at-a-time, grid or sobol.")]
Ranges = Annotated[
    list[str] | None,
    Option(
        "--range", metavar="INPUT=LOW:HIGH", help="An input's or ratio's range, or a value to hold. May be repeated."
    ),
]
Vary = Annotated[
    str | None, Option("--vary", metavar="A,B", help="Move only these inputs, or ratios such as a/d. Default: all.")
]
Similar = Annotated[
    bool | None,
    Option("--similar/--no-similar", help="Scale all dimensions with the length that varies. Default: if needed."),
]
Points = Annotated[
    int | None,
    Option("--points", metavar="N", help="For each input (41), along each side of a grid (5), or in a sample (1024)."),
]
Compare = Annotated[
    list[str] | None, Option("--compare", metavar="E", help="Draw this equation on the same axes. May be repeated.")
]
KeepFar = Annotated[bool, Option("--keep-far", help="Flag specimens far from the tests, instead of leaving them out.")]


def sweep(
    model: Model,
    data: Data = None,
    method: Method = "one-at-a-time",
    ranges: Ranges = None,
    vary: Vary = None,
    similar: Similar = None,
    points: Points = None,
    keep_far: KeepFar = False,
    compare: Compare = None,
    target: Target = None,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate an equation or a model on virtual specimens, and write the table and its plot."""
    from eqgen.data import DatasetOptions, build_surrogate_dataset, read_table
    from eqgen.inspection.sweep import SweepConfig
    from eqgen.reporting.reports.sweep import format_console, save_result
    from eqgen.surrogates import Definition
    from eqgen.workflows.ledger.cleaning import clean_table
    from eqgen.workflows.sweep import run_sweep

    if data is None and (target or ledger or reading or "define" in selection):
        raise InputError("Options such as --target and --unit are for a file of tests. Give it after the model.")
    if target is None and selection.keys() - {"define"}:
        raise InputError("--inputs, --group and --where choose a surrogate's tests. Add --target, or leave them out.")
    dataset_options = DatasetOptions.from_toml({"target": target or "", **selection})
    table = clean_table(read_table(data, **reading), ledger, dataset_options) if data else None
    names = [name.strip() for name in vary.split(",")] if vary else ()
    config = SweepConfig(method, parse_assignments(ranges, "--range d=100:500"), names, points, keep_far, seed, similar)
    if table is not None and target:
        definition, dataset = Definition.load(model), build_surrogate_dataset(table, dataset_options)
        result = run_sweep(definition, dataset, config, compare=compare or ())
        result = replace(result, sources=(table.source,) if table.source else ())
    else:
        result = run_sweep(model, table, config, selection.get("define") or (), compare or ())
        changes = filter_messages(table.notes if table else (), "ledger.changed_rows")
        result = replace(result, notes=(*changes, *result.notes))
    paths = save_result(result, out or Path("reports", f"{result.model.target.name}-sweep"))
    printing.print_result(result, format_console, paths, as_json)
