"""Plots input importance as bars, and SHAP values as a beeswarm."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.reporting.figures.axes import Axis
from eqgen.reporting.figures.style import COLOURS, GREY, create_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from eqgen.inspection.importance import Importance

QUINTILE_COLOURS = ("#0072B2", "#56B4E9", "#BBBBBB", "#E69F00", "#B84A00")
_QUINTILE_LABELS = ("lowest", "low", "middle", "high", "highest")
_MEASURES = {"permutation": "Permutation: held-out R² lost", "shap": "SHAP: share", "gini": "Forest's Gini: share"}
_SWARM_BINS = 60


class InputEffects(NamedTuple):
    """An input's SHAP values, and its `values` in the same rows, which are empty for a category."""

    name: str
    values: Sequence[float]
    effects: Sequence[float]


def plot_importance(importance: Importance) -> Figure:
    names = [entry.name for entry in importance.inputs]
    with create_panels(len(_MEASURES), share_y=True, row_height=_compute_height(names, 0.18)) as (figure, all_axes):
        for axes, (measure, label), colour in zip(all_axes, _MEASURES.items(), COLOURS, strict=False):
            statistics = [getattr(entry, measure) for entry in importance.inputs]
            means, deviations = [s.mean for s in statistics], [s.std or 0 for s in statistics]
            axes.barh(range(len(means)), means, 0.65, color=colour, xerr=deviations, error_kw={"linewidth": 0.6})
            if measure == "shap" and importance.agreement:
                shares = [entry.equation_shap or 0 for entry in importance.inputs]
                axes.plot(shares, range(len(shares)), "D", color="black", markersize=3, label="equation", clip_on=False)
                axes.legend(loc="lower right")
            axes.set_xlabel(label)
            _label_rows(axes, names)
    return figure


def plot_beeswarm(inputs: Sequence[InputEffects], axis: Axis) -> Figure:
    """Return a row of SHAP values for each of `inputs`, coloured by the quintile of the input's value."""
    names, effects = [entry.name for entry in inputs], np.array([entry.effects for entry in inputs])
    heights = np.array([row + _compute_jitter(values, np.ptp(effects)) for row, values in enumerate(effects)])
    quintiles = np.array([assign_quintiles(np.array(e.values)) if e.values else [5] * len(e.effects) for e in inputs])
    with create_panels(1, row_height=_compute_height(names, 0.27)) as (figure, (axes,)):
        axes.axvline(0, color="black", linewidth=0.7)
        styles = zip((*_QUINTILE_LABELS, "a category"), (*QUINTILE_COLOURS, GREY), strict=True)
        for quintile, (label, colour) in enumerate(styles):
            if (mask := quintiles == quintile).any():
                axes.plot(
                    effects[mask],
                    heights[mask],
                    "o",
                    ms=2.4,
                    mew=0,
                    color=colour,
                    alpha=0.8,
                    label=label,
                    rasterized=True,
                )
        axes.set_xlabel(axis.label, parse_math=True)
        axes.legend(title="Input's value", loc="upper left", bbox_to_anchor=(1, 1), markerscale=2)
        _label_rows(axes, names)
    return figure


def assign_quintiles(values: FloatArray) -> IntArray:
    """Return each value's quintile, 0 to 4."""
    from scipy.stats import rankdata

    ranks = (2 * rankdata(values)).astype(int)  # Ties give half-integer ranks.
    return np.minimum((ranks - ranks.min()) * 5 // (np.ptp(ranks) or 1), 4)


def _compute_height(names: Sequence[str], row_height: float) -> float:
    return max(1.5, 0.6 + row_height * len(names))


def _label_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [Axis(name).label for name in names], parse_math=True)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")


def _compute_jitter(effects: FloatArray, extent: float) -> FloatArray:
    """Return vertical offsets that grow with the local density of `effects`. `extent` is the width of the axis."""
    _, bins, counts = np.unique(np.round(effects * _SWARM_BINS / (extent or 1)), False, True, True)
    return 0.4 * np.sqrt(counts[bins] / counts.max()) * np.random.default_rng(0).uniform(-1, 1, len(effects))
