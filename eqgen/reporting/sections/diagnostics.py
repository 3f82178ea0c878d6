"""The sections of a fit's review: its ledger, its uncertainty, and the checks of its data."""

from typing import Any

import pandas as pd

from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.reporting.document import Block, Section, build_grid, build_paragraphs
from eqgen.reporting.sections.scores import build_notes_section
from eqgen.workflows.fit.review import Review

_MAX_ROW_COUNT = 12


def build_ledger_sections(review: Review) -> list[Section]:
    return list(map(build_diagnostic_section, review.ledger))


def build_data_review_section(review: Review) -> Section:
    sentences = [sentence for diagnostic in review.data for sentence in diagnostic.sentences]
    title = "Data review (it removes nothing; the full lists are in review.csv)"
    return build_notes_section(sentences or ["Nothing stands out."], title)


def build_data_review_tables(review: Review) -> list[Section]:
    return [Section(diagnostic.title, _tabulate(diagnostic, _MAX_ROW_COUNT), folded=True) for diagnostic in review.data]


def build_diagnostic_section(diagnostic: Diagnostic) -> Section:
    return Section(diagnostic.title, [*_tabulate(diagnostic), *build_paragraphs(diagnostic.sentences)])


def _tabulate(diagnostic: Diagnostic, max_row_count: int | None = None) -> list[Block]:
    if diagnostic.table.empty:
        return []
    rows = [list(map(_format_cell, row)) for row in diagnostic.list_rows(max_row_count)]
    align = "".join("r" if dtype.kind in "if" else "p" for dtype in diagnostic.table.dtypes)
    omitted_count = len(diagnostic.table) - len(rows)
    footer = build_paragraphs([f"review.csv has {omitted_count:,} more."] if omitted_count else [])
    return [build_grid(diagnostic.headings, rows, align), *footer]


def _format_cell(cell: Any) -> str:
    return "-" if pd.isna(cell) else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
