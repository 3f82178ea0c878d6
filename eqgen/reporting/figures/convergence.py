"""Plots the error of a model during its training, and that of the particle swarm that started it."""

from typing import TYPE_CHECKING

from eqgen.reporting.figures.axes import Axis, label_axes, should_use_log_scale
from eqgen.reporting.figures.style import COLOURS, GREY, create_panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from eqgen.expressions import Variable
    from eqgen.surrogates.training import TrainingHistory


def plot_convergence(history: TrainingHistory, target: Variable) -> Figure:
    from matplotlib.ticker import MaxNLocator

    name, is_logarithmic = f"RMSE of {Axis.from_variable(target).name}", should_use_log_scale(history.training**2)
    with create_panels(2 if len(history.swarm) else 1) as (figure, all_axes):
        if len(history.swarm):
            all_axes[0].plot(history.swarm, color=COLOURS[2], drawstyle="steps-post", label="Best particle")
            label_axes(all_axes[0], Axis("Swarm iteration"), Axis(name, target.unit))
        axes = all_axes[-1]
        axes.plot(history.training, color=COLOURS[0], label="Training")
        if len(history.checking):
            axes.plot(history.checking, "--", color=COLOURS[1], label="Checking")
        axes.axvline(history.best_epoch, color=GREY, linestyle=":", label=f"Kept: epoch {history.best_epoch}")
        label_axes(axes, Axis("Epoch"), Axis(name, target.unit, is_logarithmic))
        for axes in all_axes:
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
            axes.legend()
    return figure
