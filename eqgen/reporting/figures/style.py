"""The style of every figure: journal column widths, a colour-blind-safe palette and reproducible files."""

import io
import math
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from PIL.Image import Image

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe-Ito, without yellow.
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#8C8C8C"

_SINGLE_COLUMN_WIDTH, _DOUBLE_COLUMN_WIDTH = 3.5, 7.2  # Inches.
_REPRODUCIBLE_METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}
_DPI = 300
_PALETTE_SIZE, _WHITE_THRESHOLD = 128, 251
_RC_PARAMS = {
    "text.parse_math": False,  # A header such as "cost ($)" is text.
    "mathtext.default": "regular",  # Subscripts in the labels' own font: each further one is slow to embed.
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Placing it automatically is slow.
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.4,
    "legend.fontsize": 7,
    "legend.edgecolor": "none",
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "savefig.dpi": _DPI,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "eqgen",
}
_MATPLOTLIB_LOCK = threading.RLock()


@contextmanager
def create_panels(
    count: int, share_y: bool = False, is_square: bool = False, row_height: float | None = None, columns: int = 0
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure, one or two journal columns wide, and its `count` axes. The layout is computed on exit.

    `row_height` is in inches, and forces a width of two columns. `columns` is the number of panels in a row.
    """
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    columns = columns or (2 if count == 4 else 4 if count > 6 and count != 9 else min(count, 3))
    rows = math.ceil(count / columns)
    width = _SINGLE_COLUMN_WIDTH if count == 1 and not row_height else _DOUBLE_COLUMN_WIDTH
    height = row_height or (width / columns if is_square else 2.7 if rows == 1 else 2.3 if columns < 4 else 1.8)
    with _use_style():
        figure = Figure((width, height * rows))
        axes = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
        for unused_axes in axes[count:]:
            unused_axes.remove()
        yield figure, axes[:count]
        # A figure that keeps a layout engine is drawn twice on each save, and shifts slightly.
        ConstrainedLayoutEngine().execute(figure)


def encode_figure(figure: Figure, kind: str) -> bytes:
    """Return `figure` as a file of `kind` "pdf", "png" or "svg". The same figure always gives the same bytes."""
    buffer = io.BytesIO()
    with _use_style():
        if kind == "png":
            _quantize_figure(figure).save(buffer, kind, dpi=(_DPI, _DPI))
        else:
            figure.savefig(buffer, format=kind, metadata=_REPRODUCIBLE_METADATA[kind])
    return buffer.getvalue()


def render_figure_files(figures: Mapping[str, Figure]) -> dict[str, bytes]:
    """Return the PDF, PNG and SVG of each of `figures`, by file name."""
    return {f"{name}.{kind}": encode_figure(figures[name], kind) for name in figures for kind in ("pdf", "png", "svg")}


@contextmanager
def _use_style() -> Iterator[None]:
    """Override the user's matplotlib settings, under a lock: they and the mathtext parser are process-wide."""
    import matplotlib.style

    with _MATPLOTLIB_LOCK, matplotlib.style.context(["default", _RC_PARAMS]):
        # A missing glyph is drawn as a box, and the tables show it. `catch_warnings` would not be thread-safe.
        warnings.filterwarnings("ignore", "Glyph .* missing from", module=__name__)
        yield


def _quantize_figure(figure: Figure) -> Image:
    """Return `figure` as a palette image, whose file is a quarter of the size and faster to write."""
    from PIL.Image import Quantize, frombuffer

    pixels = io.BytesIO()
    figure.savefig(pixels, format="rgba")
    width = int(figure.get_figwidth() * _DPI)
    image = frombuffer("RGBA", (width, pixels.tell() // (4 * width)), pixels.getvalue(), "raw", "RGBA", 0, 1)
    reduced = image.convert("RGB").quantize(_PALETTE_SIZE, Quantize.FASTOCTREE)
    # Quantization leaves the background slightly off white.
    reduced.putpalette([255 if level > _WHITE_THRESHOLD else level for level in reduced.getpalette() or ()])
    return reduced
