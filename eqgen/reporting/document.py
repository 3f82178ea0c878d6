"""The document model of a report, which the HTML, LaTeX and console renderers share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from eqgen.export.document import Grid, Line, Math, Paragraph, Span, UnitLabel, get_spans
from eqgen.expressions import Equation, to_latex_symbol

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class MathWithText(Math):
    """LaTeX with a plain `text` equivalent for the console."""

    text: str


R2 = MathWithText("R^2", "R2")
INDENT = MathWithText(r"\quad", "  ")


class ColumnGroup(str):
    """The first span of a header cell, such as "held out: ". It heads the columns up to the next group."""

    __slots__ = ()


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Caution:
    """A warning, rendered with emphasis."""

    text: str


@dataclass(frozen=True)
class Listing:
    """Preformatted text, such as a command or a file's content."""

    text: str


@dataclass(frozen=True)
class Headline:
    """Key statistics, as pairs of a formatted value and its label."""

    statistics: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Formula:
    equation: Equation


@dataclass(frozen=True)
class Validity:
    """The units and the range of validity of an equation, without its formula."""

    equation: Equation


@dataclass(frozen=True)
class Calculator:
    """An interactive form for `equations` by label, with the first selected. Only the HTML page renders it."""

    equations: Mapping[str, Equation]


@dataclass(frozen=True)
class Choice:
    """A `grid` with a row for each of `equations`. On the HTML page, selecting a row shows its equation."""

    grid: Grid
    equations: Sequence[Equation]
    selected_index: int


@dataclass(frozen=True)
class Plot:
    """A figure whose file names contain `name`. `draw` may be called in another process."""

    name: str
    caption: str
    draw: Callable[[], Figure]


Block = Paragraph | Grid | Bullets | Caution | Listing | Headline | Formula | Validity | Calculator | Choice | Plot


@dataclass(frozen=True)
class Section:
    """A section without `blocks` is omitted from a report. A `folded` one starts collapsed on the HTML page."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]

    @property
    def nonempty_sections(self) -> list[Section]:
        return [section for section in self.sections if section.blocks]

    @property
    def plots(self) -> list[Plot]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Plot)]


@dataclass(frozen=True)
class Report:
    """The report of `command`. The first chapter is the summary.

    Each section with a table gets a LaTeX file, named after its title, or by its key in `tables`.
    """

    command: str
    title: Line
    subtitle: str
    chapters: Sequence[Chapter]
    tables: Mapping[str, Section] = field(default_factory=dict)

    @property
    def nonempty_chapters(self) -> list[Chapter]:
        return [chapter for chapter in self.chapters if chapter.nonempty_sections]

    @property
    def plots(self) -> list[Plot]:
        return [plot for chapter in self.chapters for plot in chapter.plots]

    def get_figure_stem(self, plot: Plot) -> str:
        return f"{self.command}-figure-{plot.name}"


def typeset_symbol(name: str) -> MathWithText:
    return MathWithText(to_latex_symbol(name), name)


def build_paragraphs(lines: Iterable[Line]) -> list[Paragraph]:
    return [Paragraph(line) for line in lines if line]


def build_grid(header: Sequence[Line], rows: Iterable[Sequence[Line]], align: str = "pr") -> Grid:
    """Return a `Grid` in which the last letter of `align` applies to all remaining columns."""
    body = list(rows)
    return Grid(header, body, align.ljust(len(header or body[0]), align[-1]))


def select_columns(grid: Grid, indices: Sequence[int]) -> Grid:
    header, *rows = ([row[index] for index in indices if row] for row in (grid.header, *grid.rows))
    return Grid(header, rows, "".join(grid.align[index] for index in indices))


def to_plain_text(line: Line) -> str:
    return "".join(map(_get_span_text, get_spans(line)))


def _get_span_text(span: Span) -> str:
    if isinstance(span, Math):
        return span.text if isinstance(span, MathWithText) else span.latex
    return span.label if isinstance(span, UnitLabel) else span
