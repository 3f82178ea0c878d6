"""Renders a design clause as a Word document. pandoc converts its LaTeX into native, editable equations."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from eqgen.core.errors import InputError
from eqgen.export.clause import build_clause
from eqgen.export.document import Block, Display
from eqgen.export.formats import Format
from eqgen.export.languages.markdown import render_markdown
from eqgen.expressions import Equation

# Only the extensions that `render_markdown` uses. With one text column, tables take their widths from their rules.
_DIALECT = "markdown_strict+pipe_tables+tex_math_dollars+all_symbols_escapable-raw_html"
_OPTIONS = ["--columns=1"]


def to_word(equation: Equation) -> bytes:
    return render_word(build_clause(equation))


def render_word(blocks: Iterable[Block]) -> bytes:
    try:
        import pypandoc

        pypandoc.get_pandoc_path()
    except ImportError, OSError:
        raise InputError('Word documents need pandoc. Install it with: pip install "eqgen[word]"') from None
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "equation.docx")
        markdown = render_markdown(_split_displays(blocks))
        pypandoc.convert_text(markdown, "docx", _DIALECT, _OPTIONS, outputfile=path, verify_format=False)
        return path.read_bytes()


def _split_displays(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield a display for each row, as an alignment would become a matrix. LibreOffice needs text before a sign."""
    for block in blocks:
        if isinstance(block, Display):
            rows = (row.replace(r"&\quad {}", "&") for row in block.rows)
            yield from (Display([r"\text{ }" + row[1:] if row.startswith("&") else row]) for row in rows)
        else:
            yield block


FORMAT = Format(to_word, "docx", render_blocks=render_word)
