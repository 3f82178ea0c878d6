"""eqgen describe: the database section of a paper."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing

Target = Annotated[str, Option("--target", metavar="COLUMN", help="Describe only what a fit of this column would use.")]


def describe(
    data: options.Data,
    target: Target = "",
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    reading: options.Reading,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Describe a database: statistics, ranges by study, histograms and correlations."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.reporting.reports.describe import format_console, save_result
    from eqgen.workflows.describe import run_describe
    from eqgen.workflows.ledger.cleaning import clean_table

    dataset_options = DatasetOptions.from_toml({"target": target, **selection})
    result = run_describe(clean_table(read_table(data, **reading), ledger, dataset_options), dataset_options)
    paths = save_result(result, out or Path("reports", f"{Path(data).stem}-describe"))
    printing.print_result(result, format_console, paths, as_json)
