"""Plots a database's histograms and its correlation matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.reporting.figures.axes import Axis, label_axes, label_matrix, should_use_log_scale
from eqgen.reporting.figures.style import COLOURS, create_panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BIN_COUNT, _MAX_ANNOTATED_COLUMNS = 25, 20


def plot_histograms(columns: Sequence[tuple[Axis, FloatArray]]) -> Figure:
    """Return a panel for each of `columns`, in logarithmic bins where it is positive and spans decades."""
    with create_panels(len(columns)) as (figure, all_axes):
        for axes, (axis, column) in zip(all_axes, columns, strict=True):
            values = column[np.isfinite(column)]
            is_logarithmic = should_use_log_scale(values)
            bin_count = int(np.clip(np.sqrt(len(values)), 1, _MAX_BIN_COUNT))
            counts, edges = np.histogram(np.log(values) if is_logarithmic else values, bin_count)
            axes.stairs(counts, np.exp(edges) if is_logarithmic else edges, fill=True, color=COLOURS[0])
            axes.locator_params(axis="y", integer=True, nbins=5)
            label_axes(axes, replace(axis, is_logarithmic=is_logarithmic), Axis("Tests"), shared_y=True)
    return figure


def plot_correlations(names: Sequence[str], correlations: FloatArray) -> Figure:
    """Return the lower triangle of `correlations`."""
    lower = np.where(np.tri(len(names), k=-1, dtype=bool), correlations, np.nan)[1:, :-1]
    labels = [Axis(name).label for name in names]
    with create_panels(1, row_height=min(6.5, 1.2 + 0.28 * len(names)) if len(names) > 6 else None) as (
        figure,
        (axes,),
    ):
        mesh = axes.pcolormesh(lower, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
        figure.colorbar(mesh, axes.inset_axes((1.02, 0, 0.03, 1))).set_label("Correlation coefficient")
        for (row, column), value in np.ndenumerate(lower) if len(names) <= _MAX_ANNOTATED_COLUMNS else ():
            if np.isfinite(value):
                colour = "white" if abs(value) > 0.6 else "black"
                text = f"{value:z.2f}".replace("-", "−")
                axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center", fontsize=6.5)
        label_matrix(axes, labels[:-1], labels[1:])
    return figure
