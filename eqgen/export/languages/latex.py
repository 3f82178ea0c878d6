"""Renders a design clause, or any other document blocks, as LaTeX."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched

from eqgen.export.clause import build_clause
from eqgen.export.document import Block, Display, Grid, Heading, Line, Math, Paragraph, Span, UnitLabel, get_spans
from eqgen.export.formats import Format
from eqgen.expressions import Equation, escape_latex
from eqgen.expressions.latex.layout import format_aligned

LATEX_PACKAGES = r"\usepackage{amsmath, array, booktabs, longtable, siunitx}"

# LaTeX empties \@nodocument at \begin{document}.
_PREAMBLE = rf"""% Written by eqgen. Compile this file, or include it in a document that has the packages named below.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\eqgenend{{}}
\else
  \documentclass[a4paper]{{article}}
  {LATEX_PACKAGES}
  \def\eqgenend{{\end{{document}}}}
  \begin{{document}}
\fi
"""
_SIUNITX = re.compile(r"(?:(?:°C|°F?|%|µ?[A-Za-z]{1,8}|1)(?:\^-?[0-9])?(?:[*/](?!$)|$)){1,5}")
_SIUNITX_NAMES = {"*": ".", "°C": r"\degreeCelsius ", "°": r"\degree ", "%": r"\percent ", "µ": r"\micro "}
_POWER = re.compile(r"\^(-?[0-9.]+|\([-0-9/]+\))")
_MAX_WORD_LENGTH, _MAX_UNWRAPPED_LENGTH, _MAX_UNBROKEN_ROWS = 16, 24, 12


def to_latex_clause(equation: Equation) -> str:
    r"""Return a file that compiles alone, and that a document with `LATEX_PACKAGES` can `\input`."""
    return _render_file(build_clause(equation))


def _render_file(blocks: Iterable[Block]) -> str:
    return f"{_PREAMBLE}\n{render_latex(blocks)}\n\\eqgenend\n"


def render_latex(blocks: Iterable[Block]) -> str:
    """Return a fragment for a document with `LATEX_PACKAGES`."""
    return "".join(_render_block(block) + "\n" for block in blocks)


def render_latex_table(grid: Grid, repeat_header: bool = True, is_unbroken: bool = False) -> str:
    """Return a booktabs table, which may span pages unless `is_unbroken`. A repeated header needs two LaTeX runs."""
    align, rows = grid.align, list(map(_render_row, grid.rows))
    fraction = (0.9 - 0.16 * (len(align) - align.count("p"))) / max(align.count("p"), 1)
    wrapping = rf">{{\raggedright\arraybackslash}}p{{{max(fraction, 0.2):.2f}\linewidth}}"
    columns = "".join(
        kind if kind != "p" else wrapping if any(_should_wrap(row[index]) for row in grid.rows) else "l"
        for index, kind in enumerate(align)
    )
    if grid.header:
        body = (
            [r"\endhead", r"\bottomrule", r"\endfoot", *rows]
            if repeat_header and not is_unbroken
            else [*rows, r"\bottomrule"]
        )
        rows = [r"\toprule", _render_row(grid.header), r"\midrule", *body]
    if is_unbroken:
        return "\n".join([rf"\begin{{center}}\begin{{tabular}}{{{columns}}}", *rows, r"\end{tabular}\end{center}"])
    begin = rf"\begin{{longtable}}{'' if grid.header else '[l]'}{{{columns}}}"
    return "\n".join([begin, *rows, r"\end{longtable}\addtocounter{table}{-1}"])  # It is numbered even with no caption.


def render_latex_line(line: Line) -> str:
    return "".join(map(_render_span, get_spans(line)))


def _render_block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"\n\\subsubsection*{{{escape_latex(text)}}}"
        case Paragraph(line):
            text = render_latex_line(line)
            return rf"{{\noindent\raggedright {text}\par}}" if _should_wrap(line) else rf"\noindent {text}"
        case Grid():
            return render_latex_table(block, is_unbroken=bool(block.header) and len(block.rows) <= _MAX_UNBROKEN_ROWS)
        case Display(rows, True) if len(rows) <= _MAX_UNBROKEN_ROWS:
            return f"\\begin{{equation}}\n{format_aligned(list(rows))}\n\\end{{equation}}"
    body = " \\\\\n".join(block.rows) + (r" \stepcounter{equation}\tag{\theequation}" if block.is_numbered else "")
    return f"{{\\allowdisplaybreaks\\begin{{align*}}\n{body}\n\\end{{align*}}}}%"


def _render_row(cells: Sequence[Line]) -> str:
    text = " & ".join(map(render_latex_line, cells))
    # After the end of a row, LaTeX would parse these characters as options.
    return ("{}" if text.lstrip().startswith(("[", "*", "(")) else "") + text + r" \\"


def _should_wrap(line: Line) -> bool:
    spans = get_spans(line)
    texts = (span.label if isinstance(span, UnitLabel) else span for span in spans if not isinstance(span, Math))
    return sum(map(len, texts)) > _MAX_UNWRAPPED_LENGTH or len(spans) > 6


def _render_span(span: Span) -> str:
    if isinstance(span, Math):
        return f"${span.latex}$"
    if isinstance(span, UnitLabel):
        return _render_unit(span.label)
    return r"\," if span == "\N{NO-BREAK SPACE}" else _escape_text(span)


def _escape_text(text: str) -> str:
    """Return `text` escaped, with breakpoints inside each very long word."""
    words = []
    for word in re.split(r"\s+", text):
        step = 4 if len(word) > _MAX_WORD_LENGTH else _MAX_WORD_LENGTH
        chunks = batched(word.replace("“", "``").replace("”", "''"), step, strict=False)
        words.append(r"\allowbreak{}".join(escape_latex("".join(chunk)) for chunk in chunks))
    return " ".join(words)


def _render_unit(label: str) -> str:
    if _SIUNITX.fullmatch(label):
        macros = re.sub(r"°C|[*°%µ]", lambda sign: _SIUNITX_NAMES[sign[0]], _POWER.sub(r"^{\1}", label))
        return rf"\si{{{macros.strip()}}}"
    parts = _POWER.split(label.replace("*", "·"))
    return "".join(
        rf"\textsuperscript{{{part.strip('()')}}}" if index % 2 else _escape_text(part)
        for index, part in enumerate(parts)
    )


FORMAT = Format(to_latex_clause, "tex", render_blocks=_render_file)
