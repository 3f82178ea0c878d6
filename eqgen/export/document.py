"""The document model of a design clause, which the LaTeX, Markdown and Word exports render."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Math:
    """LaTeX that eqgen generated. User text must be a `str` span instead, which is always escaped."""

    latex: str


@dataclass(frozen=True)
class UnitLabel:
    label: str


Span = str | Math | UnitLabel
Line = Span | tuple[Span, ...]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Display:
    """Displayed formulas, as the `rows` of a LaTeX alignment."""

    rows: Sequence[str]
    is_numbered: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. `align` has a letter for each column: l, r, or p for text that wraps. `header` may be empty."""

    header: Sequence[Line]
    rows: Sequence[Sequence[Line]]
    align: str


Block = Heading | Paragraph | Display | Grid


def get_spans(line: Line) -> tuple[Span, ...]:
    return line if isinstance(line, tuple) else (line,)
