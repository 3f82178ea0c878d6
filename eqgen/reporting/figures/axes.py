"""Labels and scales axes, and draws scatter plots of any size on them."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.export.descriptions import format_unit
from eqgen.expressions.ast.names import GREEK_LETTER_NAMES, collapse_whitespace, to_latex_symbol
from eqgen.reporting.figures.style import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from eqgen.expressions import Variable


MAX_DRAWN_POINT_COUNT, _MAX_VECTOR_POINT_COUNT = 10_000, 2000
_BIN_COUNT = 150  # Along each axis, so that a bin is about as wide as a marker.
_LOG_SCALE_RATIO, _MAX_LINE_LENGTH = 50, 30
_SYMBOL = re.compile(rf"\b(?:[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+|(?:{'|'.join(sorted(GREEK_LETTER_NAMES))})_?)\b")
_UNSUPPORTED_BY_MATHTEXT = re.compile(r"[\\\u0500-\u1fff\u2300-\U0010ffff]")


@dataclass(frozen=True)
class Axis:
    """`unit` is "" or "-" for none."""

    name: str
    unit: str = ""
    is_logarithmic: bool = False

    @classmethod
    def from_variable(cls, variable: Variable, is_logarithmic: bool = False) -> Self:
        return cls(re.sub("^ln_", "ln ", variable.name), variable.unit, is_logarithmic)

    @property
    def label(self) -> str:
        """The text to set with `parse_math`: symbols such as f_c are mathtext, and the rest is literal."""
        name = wrap_label(self.name).replace("$", r"\$")
        unit = wrap_label(format_unit(self.unit)).replace("$", r"\$")
        gap = " " if len(name + unit) < _MAX_LINE_LENGTH else "\n"
        if not _UNSUPPORTED_BY_MATHTEXT.search(name + unit):
            name = _SYMBOL.sub(lambda symbol: f"${to_latex_symbol(symbol[0])}$", name)
        return name if self.unit in ("", "-") else f"{name}{gap}({unit})"


def wrap_label(text: str) -> str:
    """Return `text` on at most two lines that fit above a panel."""
    return textwrap.fill(collapse_whitespace(text), _MAX_LINE_LENGTH, max_lines=2, placeholder="…")


def should_use_log_scale(values: FloatArray) -> bool:
    """Return whether the finite `values` are positive and span more than `_LOG_SCALE_RATIO`."""
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > _LOG_SCALE_RATIO * finite.min())


def label_axes(axes: Axes, x: Axis, y: Axis, shared_y: bool = False) -> None:
    """Set the labels and scales, after plotting. With `shared_y`, only the first panel of a row labels `y`."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    position = axes.get_subplotspec()
    axes.set_xlabel(x.label, parse_math=True)
    axes.set_ylabel("" if shared_y and position and not position.is_first_col() else y.label, parse_math=True)
    for spec, axis, set_scale in ((x, axes.xaxis, axes.set_xscale), (y, axes.yaxis, axes.set_yscale)):
        if spec.is_logarithmic:
            set_scale("log")
            low, high = axis.get_data_interval()
            axis.set_major_locator(
                LogLocator(subs=(1,) if high > 100 * low else (1, 3) if high > 20 * low else (1, 2, 5))
            )
            axis.set_major_formatter(FuncFormatter(lambda value, _: _format_log_tick(value)))
            axis.set_minor_locator(NullLocator())


def label_matrix(axes: Axes, column_labels: Sequence[str], row_labels: Sequence[str]) -> None:
    """Label the cells of a `pcolormesh`, with its first row at the top."""
    rotation = 90 if max(len(re.sub(r"\\[a-z]+|[${}_]", "", label)) for label in column_labels) > 4 else 0
    axes.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels, parse_math=True, rotation=rotation)
    axes.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels, parse_math=True)
    axes.invert_yaxis()
    axes.grid(visible=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_scatter(
    axes: Axes, x: FloatArray, y: FloatArray, colour: str = COLOURS[0], marker: str = "o", label: str | None = None
) -> None:
    """Draw markers that are smaller and fainter the more there are. Very many are rasterized, to keep a PDF small."""
    is_rasterized = len(x) > _MAX_VECTOR_POINT_COUNT
    size, alpha = (2, 0.3) if is_rasterized else (5, 0.45) if len(x) > 300 else (13, 0.75)
    if len(x) > MAX_DRAWN_POINT_COUNT:
        indices = sample_point_indices(x, y, MAX_DRAWN_POINT_COUNT)
        x, y = x[indices], y[indices]
    axes.scatter(x, y, size, colour, marker=marker, alpha=alpha, linewidths=0, label=label, rasterized=is_rasterized)


def sample_point_indices(x: FloatArray, y: FloatArray, max_count: int) -> IntArray:
    """Return `max_count` random finite points, for the density, and one of each occupied grid cell, for outliers."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite) <= max_count:
        return finite
    grid = np.full((_BIN_COUNT + 1, _BIN_COUNT + 1), -1)
    grid[_assign_bins(x[finite]), _assign_bins(y[finite])] = finite
    return np.union1d(np.random.default_rng(0).choice(finite, max_count, replace=False), grid[grid >= 0])


def _assign_bins(values: FloatArray) -> IntArray:
    coordinates = np.log(values) if should_use_log_scale(values) else values
    return ((coordinates - coordinates.min()) / (np.ptp(coordinates) or 1) * _BIN_COUNT).astype(np.int64)


def _format_log_tick(value: float) -> str:
    if 1e-3 <= value < 1e5:
        return f"{value:g}"
    digit, exponent = f"{value:.0e}".split("e")
    return ("" if digit == "1" else f"{digit}×") + format_unit(f"10^{int(exponent)}")
