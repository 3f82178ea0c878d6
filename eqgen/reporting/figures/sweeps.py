"""Plots parametric sweeps and power-law trend lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.reporting.figures.axes import Axis, draw_scatter, label_axes
from eqgen.reporting.figures.style import COLOURS, GREY, MARKERS, create_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_MAX_MARKER_COUNT = 15
_LEGEND_STYLE: dict[str, Any] = {"ncols": 5, "alignment": "left", "fontsize": 6, "title_fontsize": 7}
_LEGEND_SPACING = {"handlelength": 0.8, "handletextpad": 0.3, "columnspacing": 0.7, "borderpad": 0}


@dataclass(frozen=True, eq=False)
class Curve:
    """NaN in `y` leaves a gap. Points that are not `in_domain` are drawn dotted, or grey."""

    x: FloatArray
    y: FloatArray
    in_domain: BoolArray
    label: str = ""


@dataclass(frozen=True, eq=False)
class ResponsePanel:
    """One panel. `family` names the variable whose values label the curves. `tested_values` get a rug.

    Without a family, every panel has the same curves, and one legend names them.
    """

    axis: Axis
    curves: Sequence[Curve]
    family: str = ""
    tested_values: FloatArray | None = None


def plot_responses(responses: Sequence[ResponsePanel], target: Axis, draw_lines: bool = True) -> Figure:
    """Return a panel for each of `responses`. They share the y axis, so that the inputs' effects can be compared."""
    with create_panels(len(responses), share_y=True) as (figure, all_axes):
        for axes, response in zip(all_axes, responses, strict=True):
            for curve, colour, marker in zip(response.curves, cycle(COLOURS), cycle(MARKERS)):
                (_draw_line if draw_lines else _draw_points)(axes, curve, colour, marker)
            if response.tested_values is not None:
                tested = np.unique(response.tested_values)
                tested = tested[(tested >= response.curves[0].x.min()) & (tested <= response.curves[0].x.max())]
                axes.vlines(tested, 0, 0.03, GREY, linewidth=0.5, transform=axes.get_xaxis_transform())
            axes.locator_params(axis="x", nbins=4)
            label_axes(axes, response.axis, target, shared_y=True)
            if response.family:
                style = _LEGEND_STYLE | _LEGEND_SPACING
                legend = axes.legend(title=response.family, loc="lower left", bbox_to_anchor=(0, 1), **style)
                legend.get_title().set_parse_math(True)
        if not responses[0].family and len(responses[0].curves) > 1:
            figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        if any(np.isfinite(curve.y[~curve.in_domain]).any() for response in responses for curve in response.curves):
            figure.supxlabel(f"{'Dotted' if draw_lines else 'Grey'}: far from the tests, or out of range", fontsize=7)
    return figure


@dataclass(frozen=True, eq=False)
class TrendPanel:
    """y = `coefficient` * x ^ `exponent`, for positive x."""

    x_axis: Axis
    y_axis: Axis
    x: FloatArray
    y: FloatArray
    coefficient: float
    exponent: float
    r2: float


def plot_trends(trends: Sequence[TrendPanel]) -> Figure:
    with create_panels(len(trends)) as (figure, all_axes):
        for step, (axes, trend) in enumerate(zip(all_axes, trends, strict=True), start=1):
            draw_scatter(axes, trend.x, trend.y)
            x = np.geomspace(trend.x.min(), trend.x.max(), 200)
            axes.plot(x, trend.coefficient * x**trend.exponent, color=COLOURS[1])
            label_axes(axes, trend.x_axis, trend.y_axis)
            axes.set_title(f"y{step} = {trend.coefficient:.3g} x^{trend.exponent:.3f}\nR² = {trend.r2:.2f}")
    return figure


def _draw_line(axes: Axes, curve: Curve, colour: str, marker: str) -> None:
    marker = marker if len(curve.x) <= _MAX_MARKER_COUNT else ""
    if not curve.in_domain.all():
        axes.plot(curve.x, curve.y, ":", color=colour, linewidth=1)
    axes.plot(
        curve.x,
        np.where(curve.in_domain, curve.y, np.nan),
        color=colour,
        marker=marker,
        markersize=3,
        label=curve.label,
    )


def _draw_points(axes: Axes, curve: Curve, colour: str, marker: str) -> None:
    draw_scatter(axes, curve.x, np.where(curve.in_domain, np.nan, curve.y), GREY, marker)
    draw_scatter(axes, curve.x, np.where(curve.in_domain, curve.y, np.nan), colour, marker, curve.label)
