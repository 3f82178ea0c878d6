"""Shows what `reporting` renders: sections, formulas, and the chapters of a saved report."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from nicegui import ui

from eqgen.reporting.document import Block, Section
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.web.page import Page
from eqgen.web.runs import REPORT_FILE

# As in report.html. Users' text cannot match it, because that is escaped.
_CHAPTER = re.compile(
    r'<section class="chapter" id="([^"]+)">\s*<h2>.*?</h2>(.*?)(?=<section class="chapter"|</main>)', re.S
)


def render_blocks(*blocks: Block) -> str:
    return format_html_fragment([Section("", blocks)])


def show_html(markup: str, classes: str = "") -> ui.html:
    """The browser sanitizes `markup` too, since a saved report may come from someone else."""
    return ui.html(markup, sanitize=True).classes(f"report {classes}")


def show_blocks(*blocks: Block, classes: str = "") -> ui.html:
    return show_html(render_blocks(*blocks), classes)


def show_sections(sections: Iterable[Section]) -> ui.html:
    return show_html(format_html_fragment(sections))


def read_chapters(directory: Path) -> dict[str, str]:
    """Return the HTML of each chapter of the report in `directory`, by its id."""
    return dict(_CHAPTER.findall((directory / REPORT_FILE).read_text(encoding="utf-8", errors="replace")))


def add_report_link(page: Page, directory: Path, text: str = "Open the report") -> None:
    path = (directory / REPORT_FILE).relative_to(page.application.workspace.root).as_posix()
    button = ui.button(text, icon="open_in_new").props("no-caps no-wrap outline target=_blank")
    button.props["href"] = f"/reports/{quote(path)}"
