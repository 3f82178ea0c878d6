"""Renders each plot of a report once, for both the HTML page and the figure files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from eqgen.parallel.context import RunContext
from eqgen.reporting.document import Plot
from eqgen.reporting.figures.style import encode_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class RenderedFigure:
    """A figure's files, with its `width` and `height` in inches."""

    pdf: bytes
    png: bytes
    width: float
    height: float


def render_plots(plots: Sequence[Plot], context: RunContext | None = None) -> dict[str, RenderedFigure]:
    """Return each plot's figure by name. Only running workers are used, as starting them takes longer than drawing."""
    tasks = [partial(_render_figure, plot.draw) for plot in plots]
    figures = context.run_tasks(tasks, prefer="running") if context else (task() for task in tasks)
    return {plot.name: figure for plot, figure in zip(plots, figures, strict=True)}


def _render_figure(draw: Callable[[], Figure]) -> RenderedFigure:
    figure = draw()
    return RenderedFigure(encode_figure(figure, "pdf"), encode_figure(figure, "png"), *figure.get_size_inches())
