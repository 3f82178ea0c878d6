"""The console text, notebook display and CSV file of a `PredictionResult`."""

from pathlib import Path

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data.readers.delimited import DEFAULT_DIALECT
from eqgen.evaluation.prediction_table import build_verbatim_table
from eqgen.export.csv_writer import to_csv
from eqgen.export.outputs import write_outputs
from eqgen.reporting.document import Bullets, Section
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers.console import format_notes, format_section, format_table
from eqgen.workflows.predict import PredictionResult

_NO_MARGIN = "This is a best estimate, with no margin of safety: eqgen calibrate gives a design equation."
_MAX_DISPLAYED_ROWS = 20


def format_console(result: PredictionResult) -> list[str]:
    """Return the only case and the notes, or for a table of cases one block of notes to accompany `format_csv`."""
    if result.cases or len(result.values) != 1:
        return [format_notes(_list_table_notes(result))]
    rows = [[v.name, _format_quantity(result.columns[v.name][0], v.unit, ".10g")] for v in result.typed_variables]
    return [_format_case(result), format_section("For", format_table(rows, "<")), format_notes(result.notes)]


def format_html(result: PredictionResult) -> str:
    from eqgen.reporting.renderers.html import format_html_fragment

    notes = format_html_fragment([Section("Notes", [Bullets(_list_table_notes(result))])])
    return result.frame().to_html(max_rows=_MAX_DISPLAYED_ROWS) + notes


def format_csv(result: PredictionResult) -> str:
    """Return the cases and their results as CSV, in the dialect of the file of cases."""
    header_rows, body = build_verbatim_table(result.cases, result.list_result_columns())
    return to_csv(body, result.cases.dialect if result.cases else DEFAULT_DIALECT, header_rows)


def save_result(result: PredictionResult, path: str | Path) -> list[Path]:
    """Write `format_csv` to `path`, or to predicted.csv in it if it is a directory or has no extension."""
    file = Path(path) / "predicted.csv" if Path(path).is_dir() or not Path(path).suffix else Path(path)
    if file.suffix.lower() not in (".csv", ".tsv", ".txt"):
        option = format_option("directory", str(file.with_suffix(".csv")))
        raise InputError(f"Predictions are written as CSV, which Excel opens. Give {option}.")
    return write_outputs(file.parent, {file.name: format_csv(result)}, result.sources)[:1]


def _format_case(result: PredictionResult) -> str:
    """Return the first case's solution, value, interval and warnings. Raise InputError if it has no value."""
    equation, target, lines = result.equation, result.equation.target, []
    if solution := result.solution:
        name, unit = solution.variable.name, solution.variable.unit
        if np.isnan(solution.lowest[0]):
            raise InputError(f"No value of {name} gives that {target.name}. Check the values and their units.")
        lines.append(f"{name} = {_format_quantity(solution.lowest[0], unit)}")
        if solution.highest[0] > solution.lowest[0]:
            lines[0] += f" is the lowest solution, and {_format_quantity(solution.highest[0], unit)} the highest"
    elif not np.isfinite(result.values[0]):
        raise InputError("The formula has no value for these inputs. Check them, and their units.")
    lines.append(f"{target.name} = {_format_quantity(result.values[0], target.unit)}")
    if interval := result.interval:
        limits = f"{format_statistic(result.low[0])} to {_format_quantity(result.high[0], target.unit)}"
        basis = f"going by {interval.n:,} held-out tests"
        lines.append(f"{100 * interval.level:g}% of new tests should give {limits}, {basis}.")
    lines += [_NO_MARGIN] * equation.is_best_fit
    if result.outside[0]:
        flag = result.list_flags()[0].removesuffix(".")
        lines.append(f"WARNING: {flag}. Neither the result nor any interval can be relied on here.")
    else:
        lines += [f"WARNING: {caution}" for caution in equation.cautions]
    return "\n".join(lines)


def _format_quantity(value: float | str, unit: str, spec: str = ".4g") -> str:
    return value if isinstance(value, str) else f"{format_statistic(value, spec)} {unit.strip('-')}".rstrip()


def _list_table_notes(result: PredictionResult) -> list[str]:
    has_failed = ~np.isfinite(result.values)
    counts = f"{(result.outside & ~has_failed).sum():,} are outside the range and {has_failed.sum():,} have no result"
    return [*result.notes, *[_NO_MARGIN] * result.equation.is_best_fit, f"Of {len(has_failed):,} cases, {counts}."]
