"""Plotly figures, as plain dictionaries. Plotly interprets tags in text, so every string is escaped here."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from nicegui import ui

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data.cells import Cells
from eqgen.export.descriptions import format_unit
from eqgen.expressions import Variable
from eqgen.reporting.figures.axes import sample_point_indices, should_use_log_scale
from eqgen.reporting.figures.style import COLOURS, GREY

type Figure = dict[str, Any]

BLUE, ORANGE, GREEN = COLOURS[:3]
_MAX_POINT_COUNT, _RANDOM_POINT_COUNT, _LEVEL_COUNT = 2000, 500, 36
"""Markers are SVG, since a remote desktop often has no WebGL. More of them would slow the page."""


def add_plot(description: str, classes: str = "") -> ui.plotly:
    plot = ui.plotly(build_figure([], {"visible": False}, {"visible": False})).classes(f"plot {classes}")
    plot.props.update({"role": "img", "aria-label": description})
    return plot


def on_point_click(plot: ui.plotly, handler: Any) -> None:
    """Call `handler` with the `customdata` of a clicked point."""
    script = "(event) => event.points[0].customdata === undefined || emit(event.points[0].customdata)"
    plot.on("plotly_click", lambda event: handler(event.args), js_handler=script)


def build_figure(traces: Sequence[Mapping[str, Any]], x: Figure, y: Figure, **layout: Any) -> Figure:
    return {
        "data": list(traces),
        "layout": {
            "xaxis": x,
            "yaxis": y,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "Roboto, sans-serif", "size": 12, "color": "#1b2430"},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "showlegend": False,
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "align": "left"},
            **layout,
        },
        "config": {"displayModeBar": False, "showTips": False},
    }


def build_axis(title: str, is_logarithmic: bool = False, **options: Any) -> Figure:
    """`title` is Plotly's markup, such as that of `format_variable`."""
    scale = {"type": "log", "tickformat": "~g", "dtick": 1} if is_logarithmic else {"type": "linear"}
    style = {"gridcolor": "#edf0f4", "linecolor": "#9aa5b3", "zeroline": False, "automargin": True}
    return (
        {"title": {"text": title, "standoff": 6}, "exponentformat": "power", "minexponent": 6} | scale | style | options
    )


def build_value_axis(variable: Variable, values: FloatArray, prefix: str = "") -> Figure:
    is_logarithmic, finite = should_use_log_scale(values), values[np.isfinite(values)]
    ticks = {"dtick": "D2"} if is_logarithmic and finite.max() < 1000 * finite.min() else {}  # At 1, 2 and 5.
    return build_axis(prefix + format_variable(variable), is_logarithmic, **ticks)


def format_variable(variable: Variable) -> str:
    symbol = re.sub(r"_(.+)", r"<sub>\1</sub>", escape_text(variable.name))
    return symbol if variable.unit in ("", "-") else f"{symbol} ({escape_text(format_unit(variable.unit))})"


def escape_text(text: str) -> str:
    return escape(text, quote=False)


def build_line(x: Any, y: Any, colour: str = GREY, dash: str = "solid", width: float = 1, **options: Any) -> Figure:
    line = {"color": colour, "dash": dash, "width": width}
    return {"x": to_list(x), "y": to_list(y), "mode": "lines", "line": line, "hoverinfo": "skip", **options}


def build_test_markers(
    x: FloatArray, y: FloatArray, row_numbers: IntArray, groups: Cells | None, rows: BoolArray, **marker: Any
) -> Figure:
    """Return a trace of the tests in `rows`, or of a sample that keeps outliers. Each names its row and study."""
    indices = np.flatnonzero(rows & np.isfinite(x) & np.isfinite(y))
    if len(indices) > _MAX_POINT_COUNT:
        indices = indices[sample_point_indices(_quantize(x[indices]), _quantize(y[indices]), _RANDOM_POINT_COUNT)]
    # The colour has the transparency, because an `opacity` makes each marker a layer, which is slow to paint.
    red, green, blue = bytes.fromhex(marker.pop("color", BLUE).removeprefix("#"))
    colour = f"rgba({red},{green},{blue},{marker.pop('opacity', 0.55)})"
    texts = [f"Row {row_numbers[i]}" + ("" if groups is None else f"<br>{escape_text(groups[i])}") for i in indices]
    return {
        "x": to_list(x[indices]),
        "y": to_list(y[indices]),
        "customdata": row_numbers[indices].tolist(),
        "hovertext": texts,
        "hovertemplate": "%{hovertext}<br>%{x:.4~g}, %{y:.4~g}<extra></extra>",
        "mode": "markers",
        "marker": {"color": colour, "size": 5 if len(x) > 300 else 7, **marker},
        "unselected": {"marker": {"opacity": 1}},
    }


def _quantize(values: FloatArray) -> FloatArray:
    """Return `values` in few levels, so that a sample with a point of each occupied cell stays small."""
    coordinates = np.log(values) if should_use_log_scale(values) else values
    return np.round((coordinates - coordinates.min()) / (np.ptp(coordinates) or 1) * _LEVEL_COUNT)


def to_list(values: Any) -> list[float | None]:
    """JSON has no NaN, and Plotly leaves a gap at None."""
    return [value if np.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]
