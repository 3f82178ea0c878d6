"""The summary, figure and files of a parametric sweep."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.export import to_csv, write_outputs
from eqgen.expressions import Variable
from eqgen.reporting.document import Bullets, Plot, Section, build_grid
from eqgen.reporting.figures import Axis, Curve, ResponsePanel, plot_responses, render_figure_files
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.renderers.latex_tables import render_table_files
from eqgen.reporting.sections.sweeps import build_sweep_axis
from eqgen.workflows.sweep import SweepResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CURVES = 5


def format_console(result: SweepResult) -> list[str]:
    return render_sections(_build_sections(result))


def format_html(result: SweepResult) -> str:
    from eqgen.reporting.renderers.html import format_html_fragment

    plot = Plot("sweep", "The result against each input that varies.", lambda: plot_sweep(result))
    return format_html_fragment([*_build_sections(result), Section("", [plot])])


def save_result(result: SweepResult, directory: str | Path) -> list[Path]:
    files: dict[str, str | bytes] = {"sweep.csv": to_csv(result.table).encode(errors="replace")}
    files |= render_table_files("sweep", [], {"ranges": _build_sections(result)[0]})
    return write_outputs(directory, files | render_figure_files({"sweep": plot_sweep(result)}), result.sources)


def plot_sweep(result: SweepResult) -> Figure:
    variables = {variable.name: variable for variable in _list_coordinates(result)}
    panels = [_build_panel(result, variables, name) for name in result.sweep.region.spans]
    return plot_responses(panels, Axis.from_variable(result.model.target), draw_lines=result.config.method != "sobol")


def format_span(low: float, high: float) -> str:
    return f"{format_statistic(low)} to {format_statistic(high)}"


def _list_coordinates(result: SweepResult) -> list[Variable]:
    return [*result.model.inputs, *(ratio.variable for ratio in result.sweep.region.ratios.values())]


def _build_sections(result: SweepResult) -> list[Section]:
    sweep, target = result.sweep, result.model.target

    def format_predicted(mask: BoolArray) -> str:
        values = sweep.predicted[mask & np.isfinite(sweep.predicted)]
        return format_span(values.min(), values.max()) if len(values) else "-"

    rows = []
    dependents = {ratio.dependent: name for name, ratio in sweep.region.ratios.items()}
    for variable in _list_coordinates(result):
        span, base = sweep.region.spans.get(variable.name), sweep.region.base[variable.name]
        cells = ["", format_statistic(base) if isinstance(base, float) else str(base), ""]
        if variable.name in dependents:
            cells = [f"follows {dependents[variable.name]}", "", ""]
        elif span and sweep.varied is None:
            cells = [format_span(*span), "", ""]
        elif span:
            cells = [format_span(*span), cells[1], format_predicted(sweep.varied == variable.name)]
        rows.append([variable.name, variable.unit, *cells])
    header = ["", "unit", "swept over", "held at", "" if sweep.varied is None else f"{target.name} runs from"]
    overall = f"{target.name} from {format_predicted(result.is_kept)} {target.unit.strip('-')}".rstrip()
    title = f"{len(result.table):,} specimens ({result.config.method}) give {overall}"
    notes = [Bullets(list(dict.fromkeys(result.notes)))] if result.notes else []
    return [Section(title, [build_grid(header, rows, "l")]), Section("Notes", notes)]


def _build_panel(result: SweepResult, variables: dict[str, Variable], name: str) -> ResponsePanel:
    sweep, names = result.sweep, list(result.sweep.region.spans)
    axis = build_sweep_axis(sweep.region, variables[name])
    tested = sweep.region.compute_coordinate(name, result.dataset.columns) if result.dataset else None

    def build_curve(mask: BoolArray, label: str = "") -> Curve:
        return Curve(sweep.columns[name][mask], sweep.predicted[mask], sweep.in_domain[mask], label)

    if result.config.method != "grid" or len(names) == 1:
        rows = result.is_kept if sweep.varied is None else sweep.varied == name
        curve = build_curve(rows, "swept model")
        others = [
            Curve(
                curve.x,
                np.where(result.is_kept, response.predicted, np.nan)[rows],
                curve.in_domain & response.is_inside[rows],
                label,
            )
            for label, response in result.compared.items()
        ]
        return ResponsePanel(axis, [curve, *others], tested_values=tested)
    # One curve for each of several levels of the next input, with the others at the levels nearest their base.
    family = names[(names.index(name) + 1) % len(names)]
    mask = np.ones(len(sweep.predicted), bool)
    for other in set(names) - {name, family}:
        values = sweep.columns[other]
        mask &= values == values[np.argmin(np.abs(values - sweep.region.base[other]))]
    levels = np.unique(sweep.columns[family])
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, _MAX_CURVES).round().astype(int))]
    curves = [build_curve(mask & (sweep.columns[family] == level), f"{float(f'{level:.3g}'):g}") for level in levels]
    return ResponsePanel(axis, curves, Axis.from_variable(variables[family]).label, tested)
