"""eqgen explain: SHAP, partial dependence and permutation importance."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eqgen.cli import options, printing

Model = Annotated[
    str,
    Argument(
        metavar="MODEL_OR_EQUATION", help="A surrogate to train, a formula, a reference, or a saved equation or model."
    ),
]
Target = Annotated[
    str, Option("--target", metavar="COLUMN", help="The column that it predicts. An equation can do without.")
]
Row = Annotated[
    int | None, Option("--row", metavar="N", help="The test to explain alone. Default: the highest prediction.")
]
Effort = Annotated[float, Option("--effort", metavar="FACTOR", help="Scale the work, for closer SHAP values.")]


def explain(
    model: Model,
    data: options.Data,
    target: Target = "",
    row: Row = None,
    effort: Effort = 1.0,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Explain a surrogate or an equation: SHAP, interactions, partial dependence and permutation importance."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.parallel.context import RunContext
    from eqgen.reporting.reports.explain import format_console, save_result
    from eqgen.workflows.explain import ExplainConfig, run_explain
    from eqgen.workflows.explained_model import resolve_table_model
    from eqgen.workflows.ledger.cleaning import clean_table

    config, dataset_options = ExplainConfig(effort, seed), DatasetOptions.from_toml({"target": target, **selection})
    table = clean_table(read_table(data, **reading), ledger, dataset_options)
    with RunContext(jobs or -1) as context:
        result = run_explain(resolve_table_model(model, table, dataset_options, seed), config, context, row)
    paths = save_result(result, out or Path("reports", f"{Path(data).stem}-explain"))
    printing.print_result(result, format_console, paths, as_json)
