"""eqgen run: repeats a study from the file that fit, train or trends wrote."""

from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from eqgen.cli import options, printing
from eqgen.cli import steering_options as steer
from eqgen.cli.fit import Compare, Flag, SearchOptions
from eqgen.cli.spelling import format_study_key
from eqgen.core.errors import InputError
from eqgen.core.options import option_formatter


class _Overrides(options.Selection, options.Reading, SearchOptions, total=False):
    target: options.Target
    compare: Compare
    flags: Flag
    seed: options.Seed


def run(
    path: Annotated[Path, Argument(metavar="STUDY.toml", help="The file that fit, train or trends wrote.")],
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    current_rows: options.CurrentRows = False,
    as_json: options.Json = False,
    *,
    ledger: options.Ledger = None,
    settings: _Overrides,
    steering: steer.SteeringOptions,
) -> None:
    """Repeat a study, with any of fit's options in place of its own.

    Results go to --out, or else beside its file. With changed options they go to a new subdirectory, variant-N.
    """
    from eqgen.cli.study import run_study
    from eqgen.parallel.context import RunContext
    from eqgen.workflows.study_file import list_study_keys, load_study_file, override_study, read_study_command

    overrides: dict[str, Any] = {**settings}
    overrides |= {name: value for name, value in steer.to_steering_fields(steering).items() if name in steering}
    is_variant = bool(overrides or ledger)
    variants = (path.parent / f"variant-{number}" for number in count(1))
    directory = out or (next(option for option in variants if not option.exists()) if is_variant else path.parent)
    is_in_place = directory.resolve() == path.parent.resolve()
    if is_variant and is_in_place:
        raise InputError(f"With changed options, results in {directory} would not match {path}. Give another --out.")
    keys = {name: key for name, key in list_study_keys(read_study_command(path)).items() if name not in overrides}
    with option_formatter.set(partial(format_study_key, keys)):
        config = replace(load_study_file(path), accepts_current_rows=current_rows)
        if is_variant:
            config, ledger = override_study(config, overrides), ledger or path
        with RunContext(jobs or -1, printing.print_event, scheduler=scheduler) as context:
            run_study(config, context, directory, as_json, not is_in_place, ledger)
