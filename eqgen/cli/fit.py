"""eqgen fit: finds a design equation."""

from pathlib import Path
from typing import Annotated, TypedDict

from typer import Option

from eqgen.cli import options, printing
from eqgen.cli import steering_options as steer

MaxSize = Annotated[int, Option("--max-size", metavar="NODES", help="The longest equation to consider. Default: 36.")]
Effort = Annotated[float, Option("--effort", metavar="FACTOR", help="Search this many times longer than usual.")]
Time = Annotated[
    float | None,
    Option("--time", metavar="SECONDS", help="Limit each search by the clock. Results then vary between runs."),
]
Loss = Annotated[
    str, Option("--loss", metavar="KIND", help="relative or absolute. Default: relative if the target keeps one sign.")
]
Operators = Annotated[
    str, Option("--operators", metavar="SET", help="design (the default), or all to add sin, cos and tanh.")
]
Structure = Annotated[
    str,
    Option(
        "--structure",
        metavar="KIND",
        help="design (the default): units balance and constants are few. free: any formula.",
    ),
]
Compare = Annotated[
    list[str] | None,
    Option("--compare", metavar="E", help="A formula, a reference or a file to set against it. May be repeated."),
]
Flag = Annotated[
    list[str] | None,
    Option("--flag", metavar="CONDITION", help="Mark, but keep, the tests of which this is true. May be repeated."),
]


class SearchOptions(TypedDict, total=False):
    """The fields of `SearchSettings`, except `seed`."""

    max_size: MaxSize
    effort: Effort
    time_limit: Time
    loss: Loss
    operators: Operators
    structure: Structure


def fit(
    data: options.Data,
    target: options.Target,
    *,
    selection: options.Selection,
    ledger: options.Ledger = None,
    compare: Compare = None,
    flag: Flag = None,
    steering: steer.SteeringOptions,
    search: SearchOptions,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Find a design equation: surrogates, importance, distillation and held-out figures."""
    from eqgen.parallel.context import RunContext

    with RunContext(jobs or -1, printing.print_event, scheduler=scheduler) as context:
        if scheduler is None and "?" in steering.get("form", "?"):
            context.executor.preload_workers(
                "eqgen.workflows.fit.run", "eqgen.reporting.reports.fit", "matplotlib.figure"
            )
        from eqgen.cli.study import run_study
        from eqgen.data import DatasetOptions, ReadOptions
        from eqgen.symbolic.settings import SearchSettings, Steering
        from eqgen.workflows.study_file import FitConfig

        config = FitConfig(
            Path(data),
            ReadOptions.from_toml(reading),
            DatasetOptions.from_toml({"target": target, **selection}),
            SearchSettings.from_toml({"seed": seed, **search}),
            Steering.from_toml(steer.to_steering_fields(steering)),
            compare=tuple(compare or ()),
            flags=tuple(flag or ()),
        )
        run_study(config, context, out, as_json, ledger_file=ledger)
