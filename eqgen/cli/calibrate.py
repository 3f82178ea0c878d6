"""eqgen calibrate: partial and resistance factors for an equation."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqgen.cli import options, printing
from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError

_SCATTER_HELP = "An input's scatter in real structures: 'f_c=0.15'. May be repeated."
_NOMINAL_HELP = "An input's mean over its nominal value, 'f_c=1.2', for a clause with phi and gamma_M. May be repeated."
_BIAS_HELP = "b by least-squares, as Annex D says, or as the mean."
_AISI_HELP = "Replace a constant of AISI S100: 'beta_0=3.5'. May be repeated."
_MATCH_HELP = "Also find the factor that matches this equation's 5% fractile."
_LOADS_HELP = "Also find phi for the reliability index and loads in this file."


def calibrate(
    data: options.Data,
    target: options.Target,
    equation: Annotated[str, Option("--equation", metavar="E", help=options.EQUATION_HELP)],
    scatter: Annotated[list[str] | None, Option("--scatter", metavar="INPUT=COV", help=_SCATTER_HELP)] = None,
    nominal_ratio: Annotated[
        list[str] | None, Option("--nominal-ratio", metavar="INPUT=RATIO", help=_NOMINAL_HELP)
    ] = None,
    bias: Annotated[str, Option("--bias", metavar="METHOD", help=_BIAS_HELP)] = "least-squares",
    high_is_unsafe: options.HighIsUnsafe = False,
    aisi: Annotated[list[str] | None, Option("--aisi", metavar="NAME=VALUE", help=_AISI_HELP)] = None,
    match: Annotated[str | None, Option("--match", metavar="E", help=_MATCH_HELP)] = None,
    loads: Annotated[Path | None, Option("--loads", metavar="TOML", help=_LOADS_HELP)] = None,
    group: options.Group = None,
    where: options.Where = None,
    define: options.Define = None,
    *,
    ledger: options.Ledger = None,
    reading: options.Reading,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Find the factors of EN 1990 Annex D and AISI S100, and write the characteristic and design equations."""
    from eqgen.data import DatasetOptions, read_table
    from eqgen.reporting.reports.calibrate import format_console, save_result
    from eqgen.workflows.calibrate import CalibrationConfig, run_calibrate
    from eqgen.workflows.ledger.cleaning import clean_table

    dataset = DatasetOptions.from_toml({"target": target, "group": group, "where": where, "define": define})
    covs, constants = _parse_numbers(scatter, "--scatter 'f_c=0.15'"), _parse_numbers(aisi, "--aisi 'beta_0=3.5'")
    ratios = _parse_numbers(nominal_ratio, "--nominal-ratio 'f_c=1.2'")
    config = CalibrationConfig(
        dataset, equation, covs, bias, high_is_unsafe, constants, match, loads, nominal_ratio=ratios
    )
    result = run_calibrate(clean_table(read_table(data, **reading), ledger, dataset, [equation]), config)
    paths = save_result(result, out or Path("reports", f"{Path(data).stem}-calibration"))
    printing.print_result(result, format_console, paths, as_json)


def _parse_numbers(texts: list[str] | None, example: str) -> dict[str, float]:
    """Parse option values such as "f_c=0.15" and "f_c=0.15,d=0.04"."""
    pairs = parse_assignments((pair for text in texts or () for pair in text.split(",")), example)
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError:
        raise InputError(f'"{",".join(texts or ())}" needs numbers with a point, as in {example}.') from None
