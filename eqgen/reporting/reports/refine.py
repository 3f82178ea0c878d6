"""The output of `refine`: console text, a notebook fragment, and the report with its files."""

import re
from pathlib import Path

import pandas as pd

from eqgen.core.formatting import format_count
from eqgen.core.options import format_option
from eqgen.evaluation.statistics import Estimate
from eqgen.export import list_equation_file_names, render_equation_files, to_csv
from eqgen.export.document import Grid, Paragraph
from eqgen.expressions.notes import format_definitions_with_units
from eqgen.reporting.document import (
    Block,
    Calculator,
    Chapter,
    Formula,
    Report,
    Section,
    Validity,
    build_grid,
    build_paragraphs,
    typeset_symbol,
)
from eqgen.reporting.figures import ParityPanel
from eqgen.reporting.files import write_with_report
from eqgen.reporting.renderers.console import format_equation, format_section, render_sections
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.reporting.sections.scores import build_accuracy_plots, build_notes_section, format_subtitle
from eqgen.workflows.refine.result import Refinement, RefineResult

_RECOMMENDED_STEM = "refined"
_ROW_FILE = re.compile(r"refinement-\d+\.json")


def format_console(result: RefineResult) -> list[str]:
    table, conclusion, notes = render_sections(
        [_build_table_section(result), _build_conclusion(result), build_notes_section(result.notes)]
    )
    if (row := result.recommended) is None:
        return [table, conclusion, notes]
    lines = format_equation(row.equation).splitlines()
    marks = ["*" if term.variable.name in row.changed_names else " " for term in row.equation.definitions]
    marked = (f"{mark} {line}".rstrip() for mark, line in zip([*marks, *" " * len(lines)], lines, strict=False))
    title = "Refined equation, with * on what changed"
    return [table, conclusion, format_section(title, "\n".join(marked), *row.equation.cautions), notes]


def format_html(result: RefineResult) -> str:
    return format_html_fragment([*_build_summary(result), build_notes_section(result.notes)])


def save_result(result: RefineResult, directory: str | Path) -> list[Path]:
    """Write each row as refinement-N.json, and remove an earlier run's files for rows that this one lacks."""
    directory, rows = Path(directory), dict(enumerate(result.refinements, start=1))
    files = render_equation_files(result.equation, _RECOMMENDED_STEM, directory) if result.recommended else {}
    files["refinements.csv"] = to_csv(_build_frame(result))
    files |= {f"refinement-{number}.json": row.equation.to_json(directory) for number, row in rows.items()}
    earlier = [path.name for path in sorted(directory.glob("refinement-*")) if _ROW_FILE.fullmatch(path.name)]
    stale = [name for name in (*list_equation_file_names(_RECOMMENDED_STEM), *earlier) if name not in files]
    return write_with_report(directory, files, build_refine_report(result), result.evaluation.sources, stale=stale)


def build_refine_report(result: RefineResult) -> Report:
    evaluation, recommended = result.evaluation, result.recommended
    rows = {"refined (held out)": recommended, "original": result.baseline}
    panels = [ParityPanel(label, evaluation.dataset.measured, row.predicted) for label, row in rows.items() if row]
    equations = {label.partition(" ")[0]: row.equation for label, row in rows.items() if row}
    listed = [Section("The original", [Formula(result.baseline.equation)], folded=True)]
    listed += [
        Section(f"{number}. {row.kind}", [_describe_row(row), Formula(row.equation)], folded=True)
        for number, row in enumerate(result.refinements, start=1)
    ]
    chapters = [
        Chapter("Summary", _build_summary(result)),
        Chapter("Calculator", [Section("", [Calculator(equations)])]),
        Chapter("Accuracy", [Section("", build_accuracy_plots(evaluation, panels))]),
        Chapter("Equations", listed),
        Chapter("Data", [build_notes_section(result.notes)]),
    ]
    title = "Refinement of an equation for ", typeset_symbol(evaluation.target.name)
    subtitle = format_subtitle(evaluation, len(evaluation.dataset))
    return Report("refine", title, subtitle, chapters, {"refinements": _build_table_section(result)})


def _build_summary(result: RefineResult) -> list[Section]:
    row = result.recommended
    blocks: list[Block] = [_describe_row(row), Formula(row.equation), Validity(row.equation)] if row else []
    return [_build_conclusion(result), Section("Refined equation", blocks), _build_table_section(result)]


def _describe_row(row: Refinement) -> Paragraph:
    return Paragraph(f"Changed: {row.description}.")


def _build_conclusion(result: RefineResult) -> Section:
    row, baseline = result.recommended, result.baseline
    agreement = f"{result.agreeing_fold_count} of the {result.fold_count} folds made the same choice."
    if row is None:
        reason = "none lowers the error by more than chance"
        if result.group_count < 3:
            reason = f"{format_count(result.group_count, 'study')} cannot tell a gain from chance"
        return Section("Recommendation", build_paragraphs([f"No change is worth making: {reason}. {agreement}"]))
    lines = [
        f"Make change 1. Held out, the COV goes from {baseline.cov:.3f} to {row.cov:.3f}, and the mean from "
        f"{baseline.mean:.3f} to {row.mean:.3f}. {agreement}",
        "" if (row.gain.low or 0) > 0 else "Its gain in COV may be chance.",
        "A lower COV further down may be luck, as the best of many figures is."
        * any(round(other.cov, 3) < round(row.cov, 3) for other in result.refinements),
        "It is fitted to the tests, and may have lost the original's margin of safety: calibrate it before use.",
    ]
    return Section("Recommendation", build_paragraphs(lines))


def _build_table_section(result: RefineResult) -> Section:
    dataset = result.evaluation.dataset
    if dataset.groups is None:
        method = f"by test. Tests of one study share errors, so give {format_option('group')} if you can"
    else:
        method = f"by study ({result.group_count:,})"
    legend = [
        "Mean and COV are of test/predicted, with each choice and constant found again without each fold.",
        f"The gain is the fall in COV. Its 95% interval resamples {method}.",
    ]
    title = f"Changes to {result.name}, on {format_count(len(dataset), 'test')}"
    return Section(title, [_build_grid(result), *build_paragraphs(legend)])


def _build_grid(result: RefineResult) -> Grid:
    baseline = result.baseline
    rows = [["", "as given", "", f"{baseline.mean:.3f}", f"{baseline.cov:.3f}", "", ""]]
    for number, row in enumerate(result.refinements, start=1):
        statistics = f"{row.mean:.3f}", f"{row.cov:.3f}", _format_gain(row.gain)
        rows.append([str(number), row.kind, str(row.added_constant_count), *statistics, row.description])
    return build_grid(["", "kind", "new constants", "mean", "COV", "gain %", "change"], rows, "rlrrrrp")


def _format_gain(gain: Estimate) -> str:
    interval = "" if gain.low is None or gain.high is None else f" ({100 * gain.low:z.1f} to {100 * gain.high:z.1f})"
    return f"{100 * gain.value:z.1f}{interval}"


def _build_frame(result: RefineResult) -> pd.DataFrame:
    """Return the original as row 0, and then the refinements."""
    return pd.DataFrame(
        {
            "number": number,
            "recommended": row is (result.recommended or result.baseline),
            "kind": row.kind,
            "change": row.description,
            "new constants": row.added_constant_count,
            "mean": row.mean,
            "COV": row.cov,
            "gain": row.gain.value,
            "gain, low": row.gain.low,
            "gain, high": row.gain.high,
            "equation": "; ".join(format_definitions_with_units(row.equation)),
        }
        for number, row in enumerate([result.baseline, *result.refinements])
    )
