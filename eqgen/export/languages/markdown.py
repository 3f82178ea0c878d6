"""Renders a design clause as Markdown, with LaTeX between dollar signs."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched

from eqgen.export.clause import build_clause
from eqgen.export.descriptions import format_unit
from eqgen.export.document import Block, Display, Grid, Heading, Line, Math, Paragraph, Span, UnitLabel, get_spans
from eqgen.export.formats import Format
from eqgen.expressions import Equation
from eqgen.expressions.latex.layout import format_aligned

_ESCAPES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"} | {mark: "\\" + mark for mark in "\\`*_[]{}#|$~^@"})
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_MAX_DISPLAY_ROWS = 20  # A page cannot break inside one display.


def to_markdown(equation: Equation) -> str:
    return render_markdown(build_clause(equation))


def render_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_render_block, blocks)) + "\n"


def _render_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_render_span(text)}"
        case Paragraph(line):
            return _render_line(line)
        case Display(rows):
            parts = map(list, batched(rows, _MAX_DISPLAY_ROWS, strict=False))
            return "\n\n".join(f"$$\n{format_aligned(part).removeprefix('&')}\n$$" for part in parts)
    return _render_table(block)


def _render_table(grid: Grid) -> str:
    # Converters take the columns' widths from the lengths of the rules.
    rules = {"l": ":-----", "r": "-----:", "p": ":" + "-" * (20 if grid.align == "lp" else 5)}
    rule = "|" + "|".join(rules[kind] for kind in grid.align) + "|"
    return "\n".join([_render_row(grid.header or [""] * len(grid.align)), rule, *map(_render_row, grid.rows)])


def _render_row(cells: Sequence[Line]) -> str:
    return "| " + " | ".join(map(_render_line, cells)) + " |"


def _render_line(line: Line) -> str:
    return "".join(map(_render_span, get_spans(line)))


def _render_span(span: Span) -> str:
    if isinstance(span, Math):
        return "$" + span.latex.replace("|", r"\vert{}") + "$"  # A bar would end a table cell.
    text = format_unit(span.label) if isinstance(span, UnitLabel) else span
    return _CONTROL_CHARACTERS.sub(" ", text).translate(_ESCAPES)


FORMAT = Format(to_markdown, "md", render_blocks=render_markdown)
