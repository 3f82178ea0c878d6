"""The summary, figures and files of a trend-line study."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from eqgen.core.arrays import FloatArray
from eqgen.export import render_equation_files, to_csv, write_outputs
from eqgen.expressions import Symbol, call, to_text
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.reporting.document import Formula, Section
from eqgen.reporting.figures import Axis, ParityPanel, TrendPanel, plot_parity, plot_trends, render_figure_files
from eqgen.reporting.renderers.console import (
    format_equation_block,
    format_notes,
    format_section,
    format_table,
    render_blocks,
)
from eqgen.reporting.renderers.latex_tables import render_table_files
from eqgen.reporting.reports.sweep import format_span, plot_sweep
from eqgen.reporting.sections.scores import build_scores_table
from eqgen.workflows.trends import TrendResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIDELITY = "Fidelity to the surrogate, on fresh virtual specimens (mean and COV of surrogate/equation)"
_ACCURACY = "Accuracy on held-out real tests, with steps 1 to 5 repeated in each fold (mean and COV of test/predicted)"
_JOINT = "The joint fit of the same groups, which their order and correlation do not bias"


def format_console(result: TrendResult) -> list[str]:
    spans = [[name, format_span(*span)] for name, span in result.laws.region.spans.items()]
    ratio = to_text(call("/", Symbol(result.dataset.target.name), result.layout.scale)).removesuffix("/1")
    rows = [["y", "x", "A", "p", "R2"]]
    for step, line in enumerate(result.laws.lines, start=1):
        numbers = f"{line.coefficient:.4g}", f"{line.exponent:.3f}", f"{line.r2:.3f}"
        rows.append([f"y{step} = {to_text(line.remainder)}", to_text(line.group), *numbers])
    return [
        f"1. Trained {result.surrogate} on {len(result.dataset):,} tests",
        format_section("2. Swept it on virtual specimens", format_table(spans, "<")),
        format_section("3. Dimensionless groups", f"{ratio} = h({', '.join(map(to_text, result.layout.groups))})"),
        format_section("4. Trend lines y = A x^p, each divided out before the next", format_table(rows, "<<>")),
        format_equation_block(result.equation, "5. Equation from the successive trend lines"),
        format_section("Caution", *result.equation.cautions),
        format_section(_JOINT, result.joint.text),
        format_section(_FIDELITY, render_blocks(build_scores_table(result.fidelity))),
        format_section(_ACCURACY, render_blocks(build_scores_table(result.accuracy))),
        format_notes([homogeneity(result.equation).words, *result.notes]),
    ]


def format_html(result: TrendResult) -> str:
    from eqgen.reporting.renderers.html import format_html_fragment

    sections = [
        Section("Equation from the successive trend lines", [Formula(result.equation)]),
        Section(_JOINT, [Formula(result.joint)]),
        *_build_score_sections(result).values(),
    ]
    return format_html_fragment(sections)


def save_result(result: TrendResult, directory: str | Path, extra_files: Mapping[str, str] | None = None) -> list[Path]:
    """Write both equations, the predictions, the sweep, the figures and `extra_files`, atomically."""
    files: dict[str, str | bytes] = {"predictions.csv": to_csv(result.predictions()), **(extra_files or {})}
    files["sweep.csv"] = to_csv(result.one_at_a_time.table)
    for name, equation in (("equation", result.equation), ("joint", result.joint)):
        files |= render_equation_files(equation, name, directory)
    files |= render_table_files("trends", [], _build_score_sections(result))
    return write_outputs(directory, files | render_figure_files(_plot_figures(result)), result.sources)


def _build_score_sections(result: TrendResult) -> dict[str, Section]:
    return {
        "fidelity": Section(_FIDELITY, build_scores_table(result.fidelity)),
        "accuracy": Section("Accuracy on held-out real tests", build_scores_table(result.accuracy)),
    }


def _plot_figures(result: TrendResult) -> dict[str, Figure]:
    laws, measured = result.laws, result.dataset.measured
    trends = []
    for step, line in enumerate(laws.lines, start=1):
        axes = _build_axis(to_text(line.group), line.x), _build_axis(f"y{step} = {to_text(line.remainder)}", line.y)
        trends.append(TrendPanel(*axes, line.x, line.y, line.coefficient, line.exponent, line.r2))
    predicted = result.equation.evaluate(laws.validation_points)
    parities = [
        ParityPanel("Surrogate on held-out tests", measured, result.held_out["surrogate"], source="Surrogate"),
        ParityPanel("Fidelity on fresh specimens", laws.validation_predicted, predicted, "Surrogate", "Equation"),
        ParityPanel("Equation on held-out tests", measured, result.held_out["successive"], source="Equation"),
    ]
    return {
        "sweep": plot_sweep(result.one_at_a_time),
        **({"trend-lines": plot_trends(trends)} if trends else {}),
        "parity": plot_parity(parities, Axis.from_variable(result.dataset.target)),
    }


def _build_axis(name: str, values: FloatArray) -> Axis:
    return Axis(name, is_logarithmic=bool(values.max() > 10 * values.min()))
