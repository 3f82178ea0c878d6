"""Renders sections as plain text. Nothing is wrapped or truncated, so that an equation can be copied."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from eqgen.export.document import Grid, Paragraph
from eqgen.expressions import Equation, to_text
from eqgen.expressions.notes import format_condition_with_units, format_definitions_with_units, list_notes
from eqgen.reporting.document import Block, Bullets, Caution, Formula, Section, to_plain_text

_ALIGNMENT_SPECS = str.maketrans("lpr", "<<>")


def render_sections(sections: Iterable[Section]) -> list[str]:
    texts = ((section.title, render_blocks(section.blocks)) for section in sections)
    return [format_section(title, text) if title else text for title, text in texts]


def render_blocks(blocks: Iterable[Block]) -> str:
    """Return the text of `blocks`, with an empty line before a table. Blocks with no text form are omitted."""
    texts = ("\n" * (i > 0 and isinstance(block, Grid)) + _render_block(block) for i, block in enumerate(blocks))
    return "\n".join(filter(None, texts))


def format_section(title: str, *parts: str) -> str:
    """Return `title` with `parts` indented under it, or "" if they are all empty."""
    lines = [line and f"  {line}" for part in parts for line in part.splitlines()]
    return "\n".join([title, *lines]) if lines else ""


def format_table(rows: Iterable[Sequence[str]], align: str = "<>") -> str:
    """Return `rows` in aligned columns. `align` has a < or > for each column, and its last applies to the rest."""
    cells = [list(map(strip_control_characters, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(align.ljust(len(widths), align[-1]), widths, strict=False)]
    return "\n".join("  ".join(map(format, row, specs, strict=True)).rstrip() for row in cells)


def format_equation_block(equation: Equation, title: str = "Equation") -> str:
    return format_section(title, format_equation(equation))


def format_equation(equation: Equation) -> str:
    """Return the formula, a table of each variable's unit and range, and the conditions."""
    bounds = {to_text(bound.expression): bound.text for bound in equation.validity}
    bounds |= {name: ", ".join(f'"{level}"' for level in levels) for name, levels in equation.categories.items()}
    rows = [["", "unit", "valid for" if equation.validity else "", ""]]
    for variable in (equation.target, *equation.inputs):
        header = "" if variable.header.partition(" ")[0] in ("", variable.name) else variable.header
        rows.append([variable.name, variable.unit, bounds.pop(variable.name, ""), variable.description or header])
    rows += [[ratio, "", text, ""] for ratio, text in bounds.items()]
    conditions = [f"It holds only for {format_condition_with_units(condition)}." for condition in equation.conditions]
    return "\n".join([*format_definitions_with_units(equation), "", format_table(rows, "<"), *conditions])


def format_notes(notes: Iterable[str], title: str = "Notes") -> str:
    return format_section(title, *(f"- {note}" for note in dict.fromkeys(notes)))


def format_written_paths(paths: Sequence[Path]) -> str:
    """Return the list of what `write_outputs` wrote, with one line for all figures and one for all tables."""
    if not paths:
        return ""
    pattern = re.compile(r"^(\w+-(figure|table))-[a-z0-9-]+\.(pdf|png|tex)$")
    names = dict.fromkeys(pattern.sub(r"\1-*", path.name) for path in paths if path.is_file())
    names = dict.fromkeys(re.sub(r"^refinement-\d+", "refinement-*", name) for name in names)
    notice = "Results that were derived from the earlier equation are out of date, and were moved to"
    notices = [f"{notice} {path}" for path in paths if path.is_dir()]
    return "\n\n".join([format_section(f"Written to {paths[0].parent}", *names), *notices])


def strip_control_characters(text: str) -> str:
    """Return `text` with a space for each control character, which a terminal would interpret."""
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)


def _render_block(block: Block) -> str:
    match block:
        case Paragraph(line) | Caution(line):
            return to_plain_text(line)
        case Bullets(lines):
            return "\n".join(f"- {to_plain_text(line)}" for line in lines)
        case Grid(header, rows, align):
            cells = (list(map(to_plain_text, row)) for row in (header, *rows) if row)
            return format_table(cells, align.translate(_ALIGNMENT_SPECS))
        case Formula(equation):
            return "\n".join([format_equation(equation), *equation.cautions, *list_notes(equation)])
    return ""
