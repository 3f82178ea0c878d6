"""eqgen train: surrogates only, with their scores, formulas and the importance of the inputs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing


def _build_repeated_option(flag: str, metavar: str, text: str) -> object:
    return Option(flag, metavar=metavar, help=f"{text} May be repeated.")


Surrogates = Annotated[
    list[str] | None,
    _build_repeated_option(
        "--surrogate", "NAME_OR_TOML", "A bundled definition, or your own file. Default: seven of them."
    ),
]
Split = Annotated[
    str, Option("--split", metavar="METHOD", help="folds, or one split: random, striped, blocked, matched or study.")
]
Shares = Annotated[
    str, Option("--shares", metavar="70/15/15", help="That split's training/test or training/checking/test.")
]
Folds = Annotated[int | None, Option("--folds", metavar="N", min=2, help="The number of folds. Default: 5.")]
Repeats = Annotated[int, Option("--repeats", metavar="N", min=1, help="Draw the folds this many times.")]
Grid = Annotated[
    list[str] | None,
    _build_repeated_option("--grid", "SETTING=A,B", "Tune a setting inside each fold: 'hidden=2,4,8'."),
]
Hidden = Annotated[
    str, Option("--compare-hidden", metavar="SIZES", help="Tabulate networks' hidden sizes: '2,4,8,5x5', or 'all'.")
]
Ratios = Annotated[str, Option("--compare-shares", metavar="SPLITS", help="Tabulate split ratios: '80/20,70/15/15'.")]
InputSets = Annotated[
    list[str] | None,
    _build_repeated_option("--compare-inputs", "A,B", "Tabulate these inputs alone against all of them."),
]
Subsets = Annotated[
    list[str] | None, _build_repeated_option("--subset", "CONDITION", "Also score these tests apart: 'T > 200'.")
]


def train(
    data: options.Data,
    target: options.Target,
    surrogates: Surrogates = None,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    split: Split = "",
    shares: Shares = "",
    folds: Folds = None,
    repeats: Repeats = 1,
    grid: Grid = None,
    hidden: Hidden = "",
    ratios: Ratios = "",
    input_sets: InputSets = None,
    subsets: Subsets = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Train surrogates only: their scores, their formulas and the importance of the inputs."""
    from eqgen.cli.study import run_study
    from eqgen.data import DatasetOptions, ReadOptions
    from eqgen.parallel.context import RunContext
    from eqgen.workflows.study_file import SurrogateStudyConfig, TrainOptions

    config = SurrogateStudyConfig(
        Path(data),
        ReadOptions.from_toml(reading),
        DatasetOptions.from_toml({"target": target, **selection}),
        TrainOptions(
            seed,
            surrogates or (),
            split,
            shares,
            hidden,
            ratios,
            input_sets or (),
            subsets or (),
            folds=folds,
            repeats=repeats,
            grid=grid or (),
        ),
    )
    with RunContext(jobs or -1, printing.print_event, scheduler=scheduler) as context:
        run_study(config, context, out, as_json, ledger_file=ledger)
