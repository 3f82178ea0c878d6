"""Plots several equations over the tests, against each input."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from eqgen.evaluation.curves import Slice
from eqgen.reporting.figures.axes import Axis, draw_scatter, label_axes, should_use_log_scale
from eqgen.reporting.figures.style import COLOURS, GREY, create_panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_slices(slices: Sequence[Slice], target: Axis) -> Figure:
    """Return a panel for each of `slices`. An equation's line is dotted outside its range."""
    with create_panels(len(slices), row_height=3.4 if len(slices) == 1 else None) as (figure, all_axes):
        for axes, panel in zip(all_axes, slices, strict=True):
            draw_scatter(axes, panel.tested, panel.adjusted, GREY, label="tests")
            widths = np.linspace(2.4, 1, len(panel.responses))  # Lines that coincide stay visible.
            for (label, response), colour, width in zip(panel.responses.items(), cycle(COLOURS), widths, strict=False):
                axes.plot(panel.grid, response.predicted, ":", color=colour, linewidth=1)
                inside = np.where(response.is_inside, response.predicted, np.nan)
                axes.plot(panel.grid, inside, color=colour, linewidth=width, label=label)
            x_axis = Axis.from_variable(panel.variable, should_use_log_scale(panel.tested))
            values = np.concatenate([panel.adjusted, *(response.predicted for response in panel.responses.values())])
            label_axes(axes, x_axis, Axis(target.name, target.unit, should_use_log_scale(values)))
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
