"""Plots the explanation of one model: dependence on each input, interactions, and one case."""

from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.reporting.figures.axes import Axis, label_axes, label_matrix, should_use_log_scale, wrap_label
from eqgen.reporting.figures.importance import QUINTILE_COLOURS, assign_quintiles
from eqgen.reporting.figures.style import COLOURS, GREY, create_panels
from eqgen.reporting.number_format import format_statistic

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from eqgen.inspection.explanation import Explanation

_MAX_LEVEL_LABELS = 12


def plot_shap_dependence(explanation: Explanation, target: Axis) -> Figure:
    """Return each input's SHAP values against its own, coloured by the input with which it interacts most."""
    matrix, X = explanation.matrix, explanation.matrix.values[explanation.rows]
    with create_panels(len(explanation.dependence), share_y=True) as (figure, all_axes):
        for axes, index in zip(all_axes, explanation.dependence, strict=True):
            pairs = (pair for pair, strength in explanation.interactions.items() if index in pair and strength)
            partners = (sum(pair) - index for pair in pairs)
            partner = next((other for other in partners if matrix.names[other] not in matrix.levels), None)
            colours = COLOURS[0] if partner is None else np.array(QUINTILE_COLOURS)[assign_quintiles(X[:, partner])]
            axes.axhline(0, color="black", linewidth=0.7)
            size = 4 if len(X) > 300 else 10
            axes.scatter(X[:, index], explanation.effects[:, index], size, colours, linewidths=0, rasterized=True)
            if partner is not None:
                axes.set_title(Axis(f"colour: {matrix.names[partner]}").label, parse_math=True, fontsize=7)
            _label_input(axes, explanation, index, X[:, index], Axis("SHAP value", target.unit))
    return figure


def plot_partial_dependence(explanation: Explanation, target: Axis) -> Figure:
    matrix = explanation.matrix
    with create_panels(len(explanation.dependence), share_y=True) as (figure, all_axes):
        for axes, (index, (grid, average)) in zip(all_axes, explanation.dependence.items(), strict=True):
            if matrix.names[index] in matrix.levels:
                axes.plot(grid, average, "o", color=COLOURS[0], markersize=4)
            else:
                axes.plot(grid, average, "o-", color=COLOURS[0], markersize=2)
                deciles = np.quantile(matrix.values[:, index], np.arange(1, 10) / 10)
                axes.vlines(deciles, 0, 0.04, GREY, linewidth=0.6, transform=axes.get_xaxis_transform())
            _label_input(axes, explanation, index, grid, Axis(f"Mean {target.name}", target.unit))
    return figure


def plot_interactions(explanation: Explanation, target: Axis) -> Figure:
    indices = list(explanation.dependence)
    strengths = np.full((len(indices), len(indices)), np.nan)
    for pair, strength in explanation.interactions.items():
        column, row = sorted(map(indices.index, pair))
        strengths[row, column] = strength
    labels = [Axis(explanation.matrix.names[index]).label for index in indices]
    with create_panels(1) as (figure, (axes,)):
        mesh = axes.pcolormesh(strengths[1:, :-1], cmap="Blues", vmin=0, edgecolors="white", linewidth=0.5)
        figure.colorbar(mesh, axes.inset_axes((1.02, 0, 0.03, 1))).set_label(
            Axis("Mean |interaction|", target.unit).label, parse_math=True
        )
        label_matrix(axes, labels[:-1], labels[1:])
    return figure


def plot_case(explanation: Explanation, case_index: int, target: Axis) -> Figure:
    """Return a waterfall from the base value, at the bottom, to the prediction of the row at `case_index`."""
    matrix, effects = explanation.matrix, explanation.effects[case_index]
    case = matrix.decode(matrix.values[explanation.rows[[case_index]]])
    order, count = np.argsort(-np.abs(effects), kind="stable"), len(explanation.dependence)
    labels, widths = [], list(effects[order[:count]])
    for name in (matrix.names[index] for index in order[:count]):
        value = case[name][0] if name in matrix.levels else format_statistic(case[name][0])
        labels.append(Axis(f"{name} = {value}").label)
    if len(order) > count:
        labels, widths = [*labels, f"{len(order) - count} others"], [*widths, effects[order[count:]].sum()]
    ends = explanation.base_value + np.cumsum(widths[::-1])[::-1]
    with create_panels(1, row_height=0.9 + 0.22 * len(widths)) as (figure, (axes,)):
        colours = [COLOURS[1] if width > 0 else COLOURS[0] for width in widths]
        axes.use_sticky_edges = False
        bars = axes.barh(range(len(widths)), widths, 0.65, ends - widths, color=colours)
        axes.bar_label(
            bars, ["+" * bool(width > 0) + format_statistic(width, ".3g") for width in widths], padding=2, fontsize=7
        )
        for value, style, text in ((explanation.base_value, ":", "base value"), (ends[0], "--", "prediction")):
            axes.axvline(
                value, color="black", linestyle=style, linewidth=0.7, label=f"{text} {format_statistic(value)}"
            )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
        axes.set_yticks(range(len(labels)), labels, parse_math=True)
        axes.set_xlabel(target.label, parse_math=True)
        axes.margins(x=0.1)
        axes.invert_yaxis()
        axes.grid(visible=False, axis="y")
    return figure


def _label_input(axes: Axes, explanation: Explanation, index: int, values: FloatArray, y_axis: Axis) -> None:
    variable, levels = explanation.matrix.variables[index], explanation.matrix.levels
    label_axes(axes, Axis.from_variable(variable, should_use_log_scale(values)), y_axis, shared_y=True)
    if variable.name in levels:
        codes = np.unique(values).astype(int)
        codes = codes if len(codes) <= _MAX_LEVEL_LABELS else codes[:0]
        labels = [wrap_label(str(level))[:14] for level in levels[variable.name][codes]]
        axes.set_xticks(codes, labels, rotation=90 * (sum(map(len, labels)) > 20))
        axes.margins(x=0.2)
