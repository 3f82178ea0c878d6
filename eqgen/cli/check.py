"""eqgen check: scores equations on the same tests."""

from typing import Annotated

from typer import Option

from eqgen.cli import options, printing

Equations = Annotated[
    list[str] | None, Option("--equation", metavar="E", help=f"{options.EQUATION_HELP} May be repeated.")
]
Surrogates = Annotated[
    list[str] | None,
    Option("--surrogate", metavar="NAME_OR_TOML", help="Also cross-validate this surrogate. May be repeated."),
]
By = Annotated[
    list[str] | None,
    Option("--by", metavar="COLUMN", help="Also by study, category or range: source, d, 'a_d=1,2.5'. May be repeated."),
]


def check(
    data: options.Data,
    target: options.Target,
    equations: Equations = None,
    surrogates: Surrogates = None,
    by: By = None,
    high_is_unsafe: options.HighIsUnsafe = False,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Score formulas, code equations and saved equations on the same tests."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.parallel.context import RunContext
    from eqgen.reporting.reports.check import format_console, save_result
    from eqgen.workflows.check import CheckConfig, run_check
    from eqgen.workflows.ledger.cleaning import clean_table

    table, dataset_options = read_table(data, **reading), DatasetOptions.from_toml({"target": target, **selection})
    config = CheckConfig(dataset_options, equations or (), surrogates or (), by or (), high_is_unsafe, seed)
    with RunContext(jobs or -1) as context:
        result = run_check(clean_table(table, ledger, dataset_options, config.equations), config, context)
    printing.print_result(result, format_console, save_result(result, out) if out else [], as_json)
