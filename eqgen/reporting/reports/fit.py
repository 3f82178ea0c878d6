"""The output of `eqgen fit`: console text, the report, and the saved files."""

import math
from pathlib import Path

from eqgen.export import list_equation_file_names, render_equation_files, to_csv
from eqgen.export.document import Paragraph
from eqgen.expressions import Equation
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.expressions.notes import format_definitions_with_units
from eqgen.parallel.context import RunContext
from eqgen.parallel.memory import release_freed_memory
from eqgen.reporting.document import (
    Block,
    Calculator,
    Caution,
    Chapter,
    Formula,
    Listing,
    Report,
    Section,
    Validity,
    build_paragraphs,
    typeset_symbol,
)
from eqgen.reporting.files import write_with_report
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers import console
from eqgen.reporting.renderers.html import render_summary
from eqgen.reporting.sections.comparison import build_comparison_sections
from eqgen.reporting.sections.diagnostics import (
    build_data_review_section,
    build_data_review_tables,
    build_diagnostic_section,
    build_ledger_sections,
)
from eqgen.reporting.sections.fit import (
    build_behaviour_sections,
    build_scores_section,
    describe_folds,
    describe_origin,
    list_alternatives,
    list_worst_band,
)
from eqgen.reporting.sections.fit_plots import build_accuracy_plots, build_size_blocks
from eqgen.reporting.sections.importance import build_importance_chapter, build_importance_section
from eqgen.reporting.sections.scores import (
    build_headline,
    build_notes_section,
)
from eqgen.reporting.sections.selection import SELECTION_TITLE, list_selection_notes
from eqgen.reporting.sections.sweeps import build_sweep_plots
from eqgen.workflows.fit.result import FitResult
from eqgen.workflows.study_file import STUDY_FILE

RESULT_FILES = (*list_equation_file_names("equation"), "predictions.csv", "review.csv")
_SHORTER_COUNT, _LONGER_COUNT = 5, 2


def format_console(result: FitResult) -> list[str]:
    review, importance = result.review, build_importance_section(result.importance, result.tests.target.name)
    selection_notes = list_selection_notes(result.notes)
    return [
        console.format_notes(selection_notes, SELECTION_TITLE),
        console.format_equation_block(result.equation, f"Equation ({describe_origin(result)})"),
        "It is a best fit, with no margin of safety: for that, use eqgen calibrate.",
        console.format_section("Caution", *result.cautions),
        console.format_section("Units", homogeneity(result.equation).words),
        *console.render_sections([*build_behaviour_sections(result), build_scores_section(result)]),
        _format_uncertainty(result),
        *console.render_sections(build_comparison_sections(result.comparison) if result.comparison else ()),
        _format_alternatives(result),
        *console.render_sections([importance, *build_ledger_sections(review), build_data_review_section(review)]),
        console.format_notes(note for note in result.notes if note not in (*result.cautions, *selection_notes)),
    ]


def format_html(result: FitResult) -> str:
    return render_summary(_build_report(result, result.config.to_toml(Path())))


def save_result(
    result: FitResult, directory: Path, writes_study_file: bool = True, context: RunContext | None = None
) -> list[Path]:
    """Write the result's files to `directory` atomically. The running workers of `context` help to render plots."""
    release_freed_memory()
    contents: tuple[str | bytes, ...] = (
        *render_equation_files(result.equation, "equation", directory).values(),
        to_csv(result.predictions()).encode(errors="replace"),  # Encoded at once, or a large one is held twice.
        to_csv(result.review.to_frame()),
    )
    files, study_text = dict(zip(RESULT_FILES, contents, strict=True)), result.config.to_toml(directory)
    if writes_study_file:
        files[STUDY_FILE] = study_text
    lock = result.ledger.format_lock_file(directory, None if writes_study_file else result.config.path)
    report, sources = _build_report(result, study_text), result.config.sources
    # A fit is not derived from an equation that it is only compared with.
    return write_with_report(
        directory, files | lock, report, sources, unchecked=list(lock), context=context, is_derived=False
    )


def _format_uncertainty(result: FitResult) -> str:
    parts = [
        console.render_sections([build_diagnostic_section(item)]) if item.kind == "constants" else item.sentences
        for item in result.review.uncertainty
    ]
    return console.format_section("Uncertainty", *(line for part in parts for line in part))


def _format_alternatives(result: FitResult) -> str:
    front = list_alternatives(result)
    index = next(index for index, equation in enumerate(front) if equation is result.equation)
    shorter, longer = _sample_evenly(front[:index], _SHORTER_COUNT), _sample_evenly(front[:index:-1], _LONGER_COUNT)
    rows = [["", "nodes", "COV", "R2", ""]]
    for equation in sorted([*shorter, result.equation, *longer[::-1]], key=lambda equation: equation.size):
        scores, marker = result.score_held_out(equation), "*" * (equation is result.equation)
        statistics = [format_statistic(value, ".3f") for value in (scores.cov, scores.r2)]
        rows.append([marker, str(equation.size), *statistics, _format_on_one_line(equation)])
    title = "Shorter and longer equations, with the held-out figures of their size (* is recommended)"
    hint = "To use another in any command, add its size to the file's name: equation.json@NODES."
    return console.format_section(title, console.format_table(rows, "<>>><"), hint) if shorter or longer else ""


def _format_on_one_line(equation: Equation) -> str:
    """Return the result's definition, followed by the reference values."""
    *lines, result = format_definitions_with_units(equation)
    references = collect_reference_values(equation.terms)
    return "; ".join([result, *(line for line in lines if line.partition(" ")[0] in references)])


def _sample_evenly(equations: list[Equation], count: int) -> list[Equation]:
    """Return up to `count` of `equations`, evenly spaced from the first."""
    return equations[:: max(math.ceil(len(equations) / count), 1)]


def _build_report(result: FitResult, study_text: str) -> Report:
    data_name = result.config.data.name if result.config.data else ""
    dataset, target, review = result.tests, result.tests.target.name, result.review
    comparison_sections = build_comparison_sections(result.comparison) if result.comparison else []
    scores = build_scores_section(result)
    compared = result.comparison.evaluation if result.comparison else None
    sweeps = build_sweep_plots(result.sweep, result.equation, dataset, compared=compared)
    chapters = [
        _build_summary(result),
        Chapter("Calculator", [Section("", _build_calculator(result))]),
        Chapter("Size", [Section("", build_size_blocks(result))]),
        Chapter("Accuracy", [scores, *comparison_sections, Section("", build_accuracy_plots(result))]),
        Chapter("Uncertainty", list(map(build_diagnostic_section, review.uncertainty))),
        Chapter("Behaviour", [*build_behaviour_sections(result), Section("", sweeps)]),
        build_importance_chapter(result.importance, target),
        Chapter(
            "Data",
            [
                *build_ledger_sections(review),
                build_data_review_section(review),
                *build_data_review_tables(review),
                build_notes_section(result.notes),
            ],
        ),
        Chapter("Repeating it", [Section("", _build_rerun_blocks(data_name, study_text))]),
    ]
    tables = {"surrogates": scores, "importance": build_importance_section(result.importance, target)}
    row_count_text = f" of the {dataset.source_row_count:,} rows" if len(dataset) < dataset.source_row_count else ""
    subtitle = f"{len(dataset):,} tests{row_count_text}" + (f" in {data_name}" if data_name else "")
    tables |= {"comparison": comparison_sections[0]} if comparison_sections else {}
    return Report("fit", ("An equation for ", typeset_symbol(target)), subtitle, chapters, tables)


def _build_summary(result: FitResult) -> Chapter:
    equation, scores = result.equation, result.held_out
    blocks: list[Block] = [
        Formula(equation),
        *(Caution(text) for text in result.cautions if text not in equation.cautions),
    ]
    blocks.append(
        Paragraph(f"It has {describe_origin(result)}. It holds no margin of safety: for that, use eqgen calibrate.")
    )
    method = f"The whole search was repeated in {describe_folds(result)}. Each test was predicted from the other folds."
    quality: list[Block] = [build_headline(scores), *([Caution(scores.reason)] if scores.reason else [])]
    if result.review.ledger:
        quality.append(Caution("These figures are for the tests as amended by the ledger, which is under Data."))
        statistics = result.review.find("ledger_statistics")
        quality += build_paragraphs([statistics.values.get("headline", "")] if statistics else [])
    return Chapter(
        "Summary",
        [
            Section(SELECTION_TITLE, build_paragraphs(list_selection_notes(result.notes))),
            Section("The equation", blocks),
            Section("How good it is on unseen tests", [*quality, Paragraph(method), *list_worst_band(result)]),
            Section("Where it is valid", [Validity(equation), Paragraph(homogeneity(equation).words)]),
        ],
    )


def _build_calculator(result: FitResult) -> list[Block]:
    equations = {f"recommended, {result.equation.size} nodes": result.equation}
    equations |= {f"{other.size} nodes": other for other in list_alternatives(result) if other is not result.equation}
    return [Calculator(equations)] if result.equation.inputs else []


def _build_rerun_blocks(data_name: str, study_text: str) -> list[Block]:
    instruction = (
        "In the folder of this report, run:" if data_name else "Save the tests, name their file in study.toml, and run:"
    )
    return [
        Paragraph(instruction),
        Listing("eqgen run study.toml"),
        *build_paragraphs(
            ["Without a time limit, the same tests and settings give the same equation. The settings were:"]
        ),
        Listing("\n".join(line for line in study_text.splitlines() if not line.startswith("#"))),
    ]
