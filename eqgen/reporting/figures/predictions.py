"""Plots predictions against measured values, and their errors against each input and each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.model_selection import compute_scores, has_constant_sign
from eqgen.reporting.figures.axes import Axis, draw_scatter, label_axes, should_use_log_scale, wrap_label
from eqgen.reporting.figures.style import COLOURS, create_panels
from eqgen.reporting.number_format import format_statistic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BIN_COUNT, _MIN_BIN_SIZE = 8, 8
_PARITY_TOLERANCE = 0.2
_DARK_ORANGE = "#8A5F00"


@dataclass(frozen=True, eq=False)
class ParityPanel:
    """The data of one panel. `basis` labels the axis of `measured`, and `source` that of `predicted`.

    `training` has the measured and predicted values of the fitted rows, if `predicted` is of held-out ones.
    """

    title: str
    measured: FloatArray
    predicted: FloatArray
    basis: str = "Test"
    source: str = "Predicted"
    training: tuple[FloatArray, FloatArray] | None = None


def plot_parity(panels: Sequence[ParityPanel], target: Axis) -> Figure:
    """Return parity plots with the same limits, on log scales if the values are positive and span decades."""
    values = np.concatenate([side for p in panels for side in (p.measured, p.predicted, *(p.training or ()))])
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    target = replace(target, is_logarithmic=should_use_log_scale(values))
    with create_panels(len(panels), is_square=True) as (figure, all_axes):
        for axes, panel in zip(all_axes, panels, strict=True):
            axes.plot([low, high], [low, high], color="black", linewidth=0.7)
            for factor in (1 - _PARITY_TOLERANCE, 1 + _PARITY_TOLERANCE):
                x = np.clip(np.array([low, high]) / factor, low, high)
                axes.plot(x, factor * x, "--", color="black", linewidth=0.5)
            if panel.training:
                draw_scatter(axes, *panel.training, COLOURS[4], "^")
                label = _format_statistics("▲ training\n", *panel.training)
                axes.text(0.98, 0.03, label, color=_DARK_ORANGE, ha="right", transform=axes.transAxes, fontsize=6)
            draw_scatter(axes, panel.measured, panel.predicted)
            label = _format_statistics("● held out\n" if panel.training else "", panel.measured, panel.predicted)
            axes.text(0.03, 0.98, label, color=COLOURS[0], va="top", transform=axes.transAxes, fontsize=6)
            x_axis, y_axis = (replace(target, name=f"{prefix} {target.name}") for prefix in (panel.basis, panel.source))
            label_axes(axes, x_axis, y_axis)
            missing = int((~np.isfinite(panel.predicted)).sum())
            axes.set_title(wrap_label(panel.title) + (f"\n{missing} without a prediction" if missing else ""))
            axes.set_box_aspect(1)
    return figure


def plot_row_errors(predictions: ParityPanel, row_numbers: IntArray, target: Axis) -> Figure:
    """Return the measured and predicted value of each row, above its error: in percent if the target has one sign."""
    measured, predicted, x = predictions.measured, predictions.predicted, row_numbers.astype(float)
    is_relative = has_constant_sign(measured)
    errors = 100 * (predicted / measured - 1) if is_relative else predicted - measured
    with create_panels(2, row_height=1.7, columns=1) as (figure, (upper, lower)):
        draw_scatter(upper, x, measured, "black", "s", "test")
        draw_scatter(upper, x, predicted, label="predicted")
        upper.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
        label_axes(upper, Axis(""), replace(target, is_logarithmic=should_use_log_scale(measured)))
        draw_scatter(lower, x, errors)
        lower.axhline(0, color="black", linewidth=0.7)
        for limit in (-100 * _PARITY_TOLERANCE, 100 * _PARITY_TOLERANCE) if is_relative else ():
            lower.axhline(limit, color="black", linewidth=0.5, linestyle="--")
        label_axes(lower, Axis("Specimen's row in the file"), Axis("Error", "%" if is_relative else target.unit))
    return figure


def plot_ratios(predictions: ParityPanel, target: Axis, inputs: Sequence[tuple[Axis, FloatArray]]) -> Figure:
    """Return measured/predicted against each of `inputs`, or their difference if the target changes sign."""
    is_ratio = has_constant_sign(predictions.measured)
    with np.errstate(all="ignore"):
        errors = (np.divide if is_ratio else np.subtract)(predictions.measured, predictions.predicted)
    y_axis = (
        Axis("Test/predicted", "", should_use_log_scale(errors)) if is_ratio else Axis("Test − predicted", target.unit)
    )
    with create_panels(len(inputs), share_y=True) as (figure, all_axes):
        for axes, (x_axis, values) in zip(all_axes, inputs, strict=True):
            is_finite = np.isfinite(values) & np.isfinite(errors)
            x, y = values[is_finite], errors[is_finite]
            draw_scatter(axes, x, y)
            axes.axhline(float(is_ratio), color="black", linewidth=0.7)
            axes.plot(*_compute_binned_medians(x, y), color=COLOURS[1], marker="s", markersize=2.5)
            label_axes(axes, replace(x_axis, is_logarithmic=should_use_log_scale(values)), y_axis, shared_y=True)
    return figure


def _format_statistics(heading: str, measured: FloatArray, predicted: FloatArray) -> str:
    scores = compute_scores(measured, predicted)
    entries = [
        ("R²", scores.r2, ".3f"),
        ("RMSE", scores.rmse, ".4g"),
        ("mean", scores.mean, ".3f"),
        ("COV", scores.cov, ".3f"),
    ]
    lines = (f"{name} {format_statistic(value, spec)}" for name, value, spec in entries if value is not None)
    return heading + "\n".join(lines)


def _compute_binned_medians(x: FloatArray, y: FloatArray) -> tuple[list[float], list[float]]:
    """Return the medians of `x` and `y` in quantile bins of `x`. Rows with the same x are in one bin."""
    count = min(_MAX_BIN_COUNT, len(x) // _MIN_BIN_SIZE)
    if count < 2:
        return [], []
    bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count, method="inverted_cdf"), x)
    masks = [bins == number for number in np.flatnonzero(np.bincount(bins))]
    return [float(np.median(x[rows])) for rows in masks], [float(np.median(y[rows])) for rows in masks]
