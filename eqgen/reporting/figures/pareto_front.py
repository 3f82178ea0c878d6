"""Plots the Pareto front of error against equation size."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from eqgen.reporting.figures.axes import Axis, label_axes
from eqgen.reporting.figures.style import COLOURS, create_panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_pareto_front(
    sizes: Sequence[int], errors: Sequence[float], selected: int, surrogates: Mapping[str, float], measure: Axis
) -> Figure:
    """Return the front, with the point at `selected` circled, and a horizontal line for each surrogate's error."""
    with create_panels(1, row_height=2.6) as (figure, (axes,)):
        axes.plot(sizes, errors, color=COLOURS[0], marker="o", markersize=3.5, label="equations")
        axes.plot(sizes[selected], errors[selected], "o", color="black", ms=9, fillstyle="none", label="recommended")
        for (name, error), colour, dashes in zip(surrogates.items(), cycle(COLOURS[1:]), cycle(["--", ":", "-."])):
            axes.axhline(error, color=colour, linestyle=dashes, linewidth=1, label=name)
        label_axes(axes, Axis("Size", "nodes"), measure)
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="x", integer=True)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
