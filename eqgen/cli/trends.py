"""eqgen trends: a power law from a surrogate, by successive trend lines."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing
from eqgen.cli.sweep import Ranges

Surrogate = Annotated[
    str,
    Option("--surrogate", metavar="NAME_OR_TOML", help="A bundled definition, or your own file. Default: log-anfis."),
]
Repeating = Annotated[str, Option("--repeating", metavar="A,B", help="The inputs that make the others dimensionless.")]
Groups = Annotated[
    list[str] | None,
    Option(
        "--pi-group", metavar="FORMULA", help="A dimensionless group, such as 'c/h'. Repeat it, in the order to fit."
    ),
]
KeepFar = Annotated[bool, Option("--keep-far", help="Sweep the whole of the ranges, even far from any test.")]


def trends(
    data: options.Data,
    target: options.Target,
    surrogate: Surrogate = "",
    repeating: Repeating = "",
    pi_groups: Groups = None,
    ranges: Ranges = None,
    keep_far: KeepFar = False,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Distil a power law in dimensionless groups from a surrogate, one trend line after another."""
    from eqgen.cli.study import run_study
    from eqgen.data import DatasetOptions, ReadOptions
    from eqgen.parallel.context import RunContext
    from eqgen.workflows.study_file import SurrogateStudyConfig, TrendsOptions

    config = SurrogateStudyConfig(
        Path(data),
        ReadOptions.from_toml(reading),
        DatasetOptions.from_toml({"target": target, **selection}),
        TrendsOptions(seed, surrogate, repeating, pi_groups or (), ranges or (), keep_far),
    )
    with RunContext(progress=printing.print_event) as context:
        run_study(config, context, out, as_json, ledger_file=ledger)
