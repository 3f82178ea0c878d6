"""Renders a report as a LaTeX document."""

from collections.abc import Iterable, Mapping

from eqgen.export.clause import build_clause
from eqgen.export.document import Block, Grid, Heading, Line, Paragraph
from eqgen.export.languages.latex import LATEX_PACKAGES, render_latex
from eqgen.expressions import Equation
from eqgen.expressions.latex.layout import fit_to_page_width, format_definition_rows
from eqgen.reporting import document
from eqgen.reporting.document import Plot, Report, build_grid
from eqgen.reporting.figures.rendering import RenderedFigure
from eqgen.reporting.renderers.latex_tables import MAX_UNBROKEN_ROWS, render_inline_tables, render_line

_PREAMBLE = rf"""% Written by eqgen. Run pdflatex on it, in the folder of its figures.
\documentclass[a4paper]{{article}}
{LATEX_PACKAGES}
\usepackage{{graphicx}}
\usepackage[margin=20mm]{{geometry}}
\setlength{{\parindent}}{{0pt}}
\setlength{{\parskip}}{{0.5ex}}
\setlength{{\LTleft}}{{0pt}}
\setlength{{\LTpre}}{{1ex}}
\setlength{{\LTpost}}{{1ex}}
\raggedright
\raggedbottom
% Starts a new page unless this one has room for a heading and some of what follows it.
\newcommand{{\room}}[1]{{\par\penalty0\ifdim\dimexpr\pagegoal-\pagetotal\relax<#1\newpage\fi}}
\begin{{document}}
"""
_TEXT_WIDTH, _MAX_FIGURE_HEIGHT, _ROW_HEIGHT = 6.69, 8.5, 0.155  # In inches.


def to_latex(report: Report, figures: Mapping[str, RenderedFigure]) -> str:
    """Return the document. `figures` has the rendered plots of `report` by name."""
    parts = [rf"{{\LARGE {render_line(report.title)}}}\par", render_line(report.subtitle) + r"\par"]
    for chapter in report.nonempty_chapters:
        sections = [s for s in chapter.nonempty_sections if not isinstance(s.blocks[0], document.Calculator)]
        for index, section in enumerate(sections):
            reservation = rf"\room{{{_estimate_height(section.blocks[0], figures) + 0.9:.1f}in}}"
            if index == 0:
                parts.append(rf"{reservation}\section{{{render_line(chapter.title)}}}")
            if section.title and isinstance(section.blocks[0], Grid):
                caption = rf"\refstepcounter{{table}}\textbf{{Table \thetable.}} {render_line(section.title)}"
                parts.append(rf"{reservation if index else ''}\bigskip{{\small{caption}\par}}\nobreak")
            elif section.title:
                parts.append(rf"{reservation if index else ''}\subsection*{{{render_line(section.title)}}}")
            elif index:
                parts.append(r"\medskip")
            for block in section.blocks:
                if isinstance(block, Plot):
                    parts.append(_render_plot(block, report.get_figure_stem(block), figures[block.name]))
                else:
                    parts.append(_render_block(block))
    return _PREAMBLE + "\n\n".join(parts) + "\n\\end{document}\n"


def _render_block(block: document.Block) -> str:
    match block:
        case Paragraph(line):
            return rf"\noindent {render_line(line)}\par"
        case document.Caution(text):
            return rf"\noindent\textbf{{{render_line(text)}}}\par"
        case document.Bullets(lines):
            items = [rf"\item{{}} {render_line(line)}" for line in lines]
            return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case document.Listing(text):
            lines = [rf"\mbox{{}}{render_line(line)}\par" for line in text.splitlines()]
            return "\n".join([r"\begin{quote}\ttfamily\small\raggedright\parskip=0pt", *lines, r"\end{quote}"])
        case Grid():
            return f"{{\\small\n{render_inline_tables(block)}}}"
        case document.Headline(pairs):
            return _render_block(build_grid([label for _, label in pairs], [[value for value, _ in pairs]], "r"))
        case document.Formula(equation) | document.Validity(equation):
            blocks = build_clause(equation)  # Its first heading separates the formula from the range of validity.
            index = next(index for index, candidate in enumerate(blocks) if isinstance(candidate, Heading))
            return _render_clause_blocks(blocks[:index] if isinstance(block, document.Formula) else blocks[index + 1 :])
        case document.Choice(grid, equations):
            options = map(_render_option, (row[0] for row in grid.rows), equations, strict=True)
            return "\n\n".join([rf"\room{{{_estimate_height(grid, {}):.1f}in}}", _render_block(grid), *options])
    return ""


def _render_clause_blocks(blocks: Iterable[Block]) -> str:
    return "".join(
        render_inline_tables(block) if isinstance(block, Grid) else render_latex([block]) for block in blocks
    )


def _render_option(label: Line, equation: Equation) -> str:
    rows = " \\\\\n".join(format_definition_rows(fit_to_page_width(equation)))
    return rf"\makebox[8.5em][l]{{{render_line(label)}}}$\begin{{aligned}}[t] {rows} \end{{aligned}}$\par\smallskip"


def _render_plot(plot: Plot, stem: str, figure: RenderedFigure) -> str:
    """Return a minipage, as a float could move out of its chapter."""
    return rf"""\medskip\noindent\begin{{minipage}}{{\linewidth}}
{{\centering\includegraphics[scale={_compute_scale(figure):.3f}]{{{stem}.pdf}}\par}}\smallskip
\raggedright\small\refstepcounter{{figure}}\label{{fig:{stem}}}%
\textbf{{Figure \thefigure.}} {render_line(plot.caption)}
\end{{minipage}}\medskip"""


def _compute_scale(figure: RenderedFigure) -> float:
    return min(1, 0.998 * _TEXT_WIDTH / figure.width, _MAX_FIGURE_HEIGHT / figure.height)


def _estimate_height(block: document.Block, figures: Mapping[str, RenderedFigure]) -> float:
    """Return the inches that `block` needs before a page break."""
    if isinstance(block, Plot):
        return figures[block.name].height * _compute_scale(figures[block.name]) + 0.4
    return _ROW_HEIGHT * (min(len(block.rows), MAX_UNBROKEN_ROWS) + 3) if isinstance(block, Grid) else 0.5
