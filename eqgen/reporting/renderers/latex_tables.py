"""Renders tables as LaTeX: split to the page's width, and as files with a caption and a label."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, count, groupby, takewhile

from eqgen.export.clause import build_clause
from eqgen.export.document import Grid, Heading, Line, Math, Paragraph, get_spans
from eqgen.export.languages.latex import LATEX_PACKAGES, render_latex_line, render_latex_table
from eqgen.expressions.latex.printer import estimate_latex_width
from eqgen.reporting.document import (
    Block,
    Caution,
    Chapter,
    Choice,
    ColumnGroup,
    Formula,
    Section,
    Validity,
    select_columns,
    to_plain_text,
)
from eqgen.reporting.variable_grid import build_variable_grid

_MAX_TABLE_WIDTH, _CHARACTER_WIDTH, _COLUMN_GAP, _WRAPPED_WIDTH = 50.0, 0.52, 1.35, 11.0  # In ems of \small.
MAX_UNBROKEN_ROWS = 24
_MAX_PAGE_ROWS, _RULE_ROWS = 45, 3
_MAX_NAME_WORDS, _MAX_NAME_LENGTH = 5, 40


def render_table_files(
    command: str, chapters: Iterable[Chapter], named_sections: Mapping[str, Section] | None = None
) -> dict[str, str]:
    r"""Return a fragment to `\input` for each section with a table, by file name. Its label is tab:COMMAND-NAME."""
    pairs = [(section, chapter.title) for chapter in chapters for section in chapter.sections]
    tables = {name: (section, section.title) for name, section in (named_sections or {}).items()}
    named_titles = {title for _, title in tables.values()}
    for section, chapter_title in pairs:
        if section.title not in named_titles and any(map(_list_grids, section.blocks)):
            caption = section.title or chapter_title
            stem = _derive_name(caption)
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            tables[next(name for name in names if name not in tables)] = section, caption
    return {
        f"{command}-table-{name}.tex": _render_table_file(section.blocks, caption, f"tab:{command}-{name}")
        for name, (section, caption) in tables.items()
    }


def render_inline_tables(grid: Grid) -> str:
    """Return `grid` as uncaptioned tables that fit the page. A longtable's header would align only on a second run."""
    size = math.ceil(len(grid.rows) / math.ceil(len(grid.rows) / MAX_UNBROKEN_ROWS)) if grid.rows else 1
    return "".join(
        _convert_to_tabular(_render_longtable(replace(part, rows=rows), groups)) + "\n"
        for part, groups in _split_wide_grid(grid)
        for rows in batched(part.rows, size, strict=False)
    )


def render_line(line: Line) -> str:
    """Return `line` escaped, without the ligature that would turn the two hyphens of a flag into a dash."""
    return render_latex_line(line).replace("--", "-{}-")


def _derive_name(caption: str) -> str:
    words = re.findall(r"[a-z0-9]+", re.split(r"[(:]", caption.lower())[0])
    return "-".join(words[:_MAX_NAME_WORDS])[:_MAX_NAME_LENGTH] or "untitled"


def _list_grids(block: Block) -> list[Grid]:
    match block:
        case Validity(equation):
            return [build_variable_grid(equation)]
        case Formula(equation):  # The weights of an unfolded model.
            blocks = takewhile(lambda part: not isinstance(part, Heading), build_clause(equation))
            return [part for part in blocks if isinstance(part, Grid) and part.header]
        case Choice(grid):
            return [grid]
    return [block] if isinstance(block, Grid) else []


def _render_table_file(blocks: Sequence[Block], caption: str, label: str) -> str:
    """Return a float, which two-column journals need, or longtables if the rows do not fit on one page."""
    parts = [part for block in blocks for grid in _list_grids(block) for part in _split_wide_grid(grid)]
    tables = [_render_longtable(*part) for part in parts]
    lines = [block.line for block in blocks if isinstance(block, Paragraph)]
    lines += [block.text for block in blocks if isinstance(block, Caution)]
    notes = [rf"{{\noindent\raggedright {render_line(line)}\par}}" for line in lines]
    title = rf"\caption{{{render_line(caption)}}}\label{{{label}}}"
    if sum(len(grid.rows) + _RULE_ROWS for grid, _ in parts) <= _MAX_PAGE_ROWS:
        body = [
            r"\begin{table}[htbp]\centering\small",
            title,
            *map(_convert_to_tabular, tables),
            *notes,
            r"\end{table}",
        ]
    else:
        opening, rest = tables[0].split("\n", 1)
        header, has_header, _ = rest.partition(r"\endhead")
        first_header = rf"{header}\endfirsthead" if has_header else ""
        # `render_latex_table` takes back the number of an uncaptioned table.
        first = rf"{opening}{title}\\{first_header}{rest}\stepcounter{{table}}"
        body = [r"{\small", first, *tables[1:], *notes, "}"]
    return "\n".join([f"% Written by eqgen, for a document with {LATEX_PACKAGES}", *body, ""])


def _convert_to_tabular(longtable: str) -> str:
    opening, *rows, _ = longtable.split("\n")
    columns = opening.removeprefix(r"\begin{longtable}").removeprefix("[l]")
    return "\n".join(
        [rf"\par\nobreak\smallskip\noindent\begin{{tabular}}{columns}", *rows, r"\end{tabular}\par\medskip"]
    )


def _render_longtable(grid: Grid, groups: Sequence[str]) -> str:
    """`groups` has the heading above each column, or ""."""
    table = render_latex_table(grid, repeat_header=len(grid.rows) > _MAX_PAGE_ROWS)
    if not any(groups):
        return table
    cells, rules, first = [], "", 1
    for heading, members in groupby(groups):
        column_count = len(list(members))
        cells.append(rf"\multicolumn{{{column_count}}}{{c}}{{{render_line(heading)}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + column_count - 1}}}" if heading else ""
        first += column_count
    return table.replace(r"\toprule", "\\toprule\n" + rf"{' & '.join(cells)} \\ {rules}", 1)


def _split_wide_grid(grid: Grid) -> Iterator[tuple[Grid, list[str]]]:
    """Yield tables that fit the page's width, each starting with the first column, and the group of each column.

    A group starts a new table unless it fits whole. One that is wider than the page repeats its heading.
    """
    grid, groups = _extract_column_groups(grid)
    columns = zip(*filter(None, [grid.header, *grid.rows]), strict=True)
    widths = [max(map(_estimate_width, cells)) for cells in columns]
    widths = [min(w, _WRAPPED_WIDTH) if kind == "p" else w for w, kind in zip(widths, grid.align, strict=True)]
    parts = [[0]]
    for index, group in enumerate(groups[1:], start=1):
        starts_group = group and group != groups[index - 1]
        added = [other for other, name in enumerate(groups) if name == group] if starts_group else [index]
        if len(parts[-1]) > 1 and sum(widths[i] + _COLUMN_GAP for i in [*parts[-1], *added]) > _MAX_TABLE_WIDTH:
            parts.append([0])
        parts[-1].append(index)
    for indices in parts:
        part = select_columns(grid, indices)
        rows = [row for row in part.rows if len(parts) == 1 or any(row[1:])]
        yield replace(part, rows=rows), [groups[index] for index in indices]


def _extract_column_groups(grid: Grid) -> tuple[Grid, list[str]]:
    """Return `grid` without the `ColumnGroup` spans of its header, and the heading of each column's group."""
    header: list[Line] = []
    groups, heading = [], ""
    for spans in map(get_spans, grid.header):
        if spans and isinstance(spans[0], ColumnGroup):
            heading, spans = spans[0].strip(" :"), spans[1:]
        header.append(spans)
        groups.append(heading)
    return replace(grid, header=header), groups or [""] * len(grid.align)


def _estimate_width(line: Line) -> float:
    return sum(
        estimate_latex_width(span.latex) if isinstance(span, Math) else _CHARACTER_WIDTH * len(to_plain_text(span))
        for span in get_spans(line)
    )
