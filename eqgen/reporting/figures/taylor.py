"""Plots a Taylor diagram: the correlation, scatter and centred RMS error of several models."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from eqgen.reporting.figures.axes import wrap_label
from eqgen.reporting.figures.predictions import ParityPanel
from eqgen.reporting.figures.style import COLOURS, GREY, MARKERS, create_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_RADIUS = 2.0
_CORRELATIONS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def plot_taylor_diagram(panels: Sequence[ParityPanel]) -> Figure:
    """Return each panel's predictions at the radius SD/(SD of the measured values) and the angle arccos(r)."""
    points = np.array(list(map(_compute_coordinates, panels)))
    distances = np.hypot(*points.T)
    is_drawn = distances <= _MAX_RADIUS
    radius, is_half_circle = max([1.25, *1.1 * distances[is_drawn]]), bool((points[is_drawn, 0] < 0).any())
    with create_panels(1, row_height=3.2) as (figure, (axes,)):
        _draw_grid(axes, radius, is_half_circle)
        axes.plot(1, 0, "*", color="black", markersize=9, label="tests", clip_on=False)
        styles = zip(cycle(COLOURS[:-1]), cycle(MARKERS))
        for panel, (x, y), is_visible, (colour, marker) in zip(panels, points, is_drawn, styles, strict=False):
            label = wrap_label(panel.title) + ("" if is_visible else " (off the scale)")
            axes.plot(x if is_visible else np.nan, y, marker, color=colour, markersize=4.5, alpha=0.85, label=label)
        axes.set(xlim=(-radius * is_half_circle, radius), ylim=(0, radius), aspect="equal")
        axes.set_xlabel("Standard deviation, over that of the tests")
        axes.grid(visible=False)
        axes.legend(loc="upper left", bbox_to_anchor=(1.08, 1))
    return figure


def _draw_grid(axes: Axes, radius: float, is_half_circle: bool) -> None:
    angles = np.linspace(0, np.pi, 121)
    for arc_radius, style in ((radius, "-"), (1, "--")):
        axes.plot(arc_radius * np.cos(angles), arc_radius * np.sin(angles), style, color="black", linewidth=0.6)
    for correlation in (*[-0.9, -0.6, -0.3] * is_half_circle, *_CORRELATIONS):
        end_x, end_y = radius * correlation, radius * np.sqrt(1 - correlation**2)
        axes.plot([0, end_x], [0, end_y], color=GREY, linewidth=0.3)
        axes.text(1.05 * end_x, 1.05 * end_y, f"{correlation:g}", ha="center", va="center", fontsize=7)
    axes.text(0.81 * radius, 0.81 * radius, "Correlation", rotation=-45, ha="center", va="center")
    for error in (0.25, 0.5, 0.75):
        x, y = 1 + error * np.cos(angles), error * np.sin(angles)
        axes.plot(x, np.where(np.hypot(x, y) <= radius, y, np.nan), ":", color=GREY, linewidth=0.8)
        axes.text(0.99 - error, 0.02, f"{error:g}", color=GREY, fontsize=6, ha="right")


def _compute_coordinates(panel: ParityPanel) -> tuple[float, float]:
    """Return a point whose distance from (1, 0) is the centred RMS error over the SD of the measured values."""
    with np.errstate(all="ignore"):
        measured, predicted = (values - values.mean() for values in (panel.measured, panel.predicted))
        x = measured @ predicted / (measured @ measured)
        return float(x), float(np.std(predicted - x * measured) / measured.std())
