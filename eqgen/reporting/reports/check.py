"""The console text, notebook display and files of a `CheckResult`. Renderers are imported only when needed."""

from pathlib import Path

from eqgen.evaluation.comparison import CheckResult
from eqgen.reporting.document import Calculator, Chapter, Formula, Report, Section, Validity, typeset_symbol
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.sections import comparison
from eqgen.reporting.sections.equation_plots import build_group_plots, build_slice_plots
from eqgen.reporting.sections.scores import build_accuracy_plots, build_notes_section, format_subtitle


def format_console(result: CheckResult) -> list[str]:
    sections = [comparison.build_row_section(result), *comparison.build_comparison_sections(result)]
    sections += [*comparison.build_detail_sections(result), build_notes_section(result.evaluation.notes)]
    return render_sections(sections)


def format_html(result: CheckResult) -> str:
    from eqgen.reporting.renderers.html import format_html_fragment

    sections = [*comparison.build_comparison_sections(result), build_notes_section(result.evaluation.notes)]
    return format_html_fragment(sections)


def save_result(result: CheckResult, directory: str | Path) -> list[Path]:
    """Write ratios.csv, with a row for each test, and the report to `directory`."""
    from eqgen.export.csv_writer import to_csv
    from eqgen.reporting.files import write_with_report

    files = {"ratios.csv": to_csv(result.predictions())}
    return write_with_report(directory, files, _build_report(result), result.evaluation.sources)


def _build_report(result: CheckResult) -> Report:
    evaluation, summary = result.evaluation, comparison.build_comparison_sections(result)
    equations = {label: s.model.equation for label, s in comparison.label_scores(result) if s.model.equation}
    panels, first = comparison.list_prediction_series(result), evaluation.models[0]
    groups = build_group_plots(panels[0], evaluation.dataset.target, first.equation, first.columns)
    plots = Section("", [*build_accuracy_plots(evaluation, panels), *groups, *build_slice_plots(evaluation, equations)])
    chapters = [
        Chapter("Summary", summary),
        Chapter("Equations", [Section(label, [Formula(e), Validity(e)]) for label, e in equations.items()]),
        Chapter("Calculator", [Section("", [Calculator(equations)] if equations else [])]),
        Chapter("Accuracy", [comparison.build_row_section(result), *comparison.build_detail_sections(result), plots]),
        Chapter("Data", [build_notes_section(evaluation.notes)]),
    ]
    title = "Equations for ", typeset_symbol(evaluation.target.name), " against tests"
    subtitle = format_subtitle(evaluation, len(evaluation.dataset))
    return Report("check", title, subtitle, chapters, {"comparison": summary[0]})
