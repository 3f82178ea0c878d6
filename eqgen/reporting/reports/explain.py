"""The output of `eqgen explain`: console text, notebook HTML, the report and its files."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from eqgen.export import to_csv
from eqgen.export.document import Line, Paragraph, UnitLabel
from eqgen.reporting.document import R2, Block, Chapter, ColumnGroup, Plot, Report, Section, build_grid, typeset_symbol
from eqgen.reporting.figures import Axis
from eqgen.reporting.figures.explanation import (
    plot_case,
    plot_interactions,
    plot_partial_dependence,
    plot_shap_dependence,
)
from eqgen.reporting.figures.importance import InputEffects, plot_beeswarm
from eqgen.reporting.files import write_with_report
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.renderers.html import format_html_fragment
from eqgen.reporting.sections.scores import build_notes_section
from eqgen.workflows.explain import ExplainResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_TABULATED_PAIRS = 8
_NEGLIGIBLE_FRACTION = 1e-9


def format_console(result: ExplainResult) -> list[str]:
    return render_sections(build_sections(result))


def format_html(result: ExplainResult) -> str:
    return format_html_fragment(build_sections(result))


def draw_figures(result: ExplainResult) -> dict[str, Figure]:
    """Return each matplotlib figure by name."""
    return {plot.name: plot.draw() for plot in Chapter("", build_sections(result)).plots}


def save_result(result: ExplainResult, directory: str | Path) -> list[Path]:
    columns = [result.inputs, result.shap_values.add_prefix("SHAP ")]
    totals = pd.DataFrame({"base value": result.base_value, "prediction": result.predictions})
    rows = pd.concat(
        [part.reset_index(drop=True) for part in (result.predictions.index.to_series(name="row"), *columns, totals)],
        axis="columns",
    )
    points = [(name, *point) for name, curve in result.partial_dependence.items() for point in curve.items()]
    curves = pd.DataFrame(points, columns=["input", "value", "mean prediction"])
    files = {"shap.csv": to_csv(rows), "partial-dependence.csv": to_csv(curves)}
    title = f"How the {result.name} predicts ", typeset_symbol(result.target.name)
    report = Report("explain", title, f"{len(rows):,} tests", build_chapters(result))
    return write_with_report(directory, files, report, result.sources)


def build_sections(result: ExplainResult, has_notes: bool = True) -> list[Section]:
    chapters = build_chapters(result)
    return [section for chapter in (chapters if has_notes else chapters[:-1]) for section in chapter.sections]


def build_chapters(result: ExplainResult) -> list[Chapter]:
    explanation, target = result.explanation, Axis.from_variable(result.target)
    matrix, inputs = explanation.matrix, result.inputs
    effects = [
        InputEffects(name, () if name in matrix.levels else inputs[name].tolist(), result.shap_values[name].tolist())
        for name in result.partial_dependence
    ]
    summary = Plot(
        "shap-summary",
        f"SHAP values of the {result.name}. Each dot is a test, placed by how far that input moves its prediction.",
        partial(plot_beeswarm, effects, Axis(f"Effect on {target.name}", target.unit)),
    )
    dependence = [
        Plot(
            "shap-dependence",
            "SHAP values against each input. The colour is the input that it interacts with most, from blue to orange.",
            partial(plot_shap_dependence, explanation, target),
        ),
        Plot(
            "partial-dependence",
            f"Partial dependence: the mean prediction of the {result.name} as one input moves. Ticks mark deciles.",
            partial(plot_partial_dependence, explanation, target),
        ),
    ]
    return [
        Chapter("Summary", [_build_importance_section(result), Section("", [summary])]),
        Chapter("Dependence", [Section("", dependence)]),
        Chapter("Interactions", [_build_interaction_section(result)]),
        Chapter("One test", [_build_case_section(result)]),
        Chapter("Data", [build_notes_section(result.notes)]),
    ]


def _label_with_unit(text: str, result: ExplainResult) -> Line:
    return (f"{text} (", UnitLabel(result.target.unit), ")") if result.target.unit.strip("-") else text


def _build_importance_section(result: ExplainResult) -> Section:
    explanation, plan = result.explanation, result.explanation.plan
    header: list[Line] = [
        "",
        _label_with_unit("mean |SHAP|", result),
        "share",
        ("as it rises, ", typeset_symbol(result.target.name)),
    ]
    header += [(ColumnGroup("permutation: "), R2, " lost"), "SD"] if explanation.permutation else []
    rows: list[list[Line]] = [
        [
            typeset_symbol(name),
            format_statistic(shap),
            f"{share:.3f}",
            direction,
            *(format_statistic(x, "z.3f") for x in losses),
        ]
        for name, shap, share, direction, *losses in result.importance.itertuples()
    ]
    orders = "every coalition of the inputs" if plan.permutation_count is None else "sampled orders of the inputs"
    blocks: list[Block] = [
        build_grid(header, rows, "lrrlr"[: len(header)]),
        Paragraph(
            f"SHAP values are from {orders}, against {len(explanation.background)} rows that stand for the tests."
        ),
    ]
    if explanation.r2 is not None:
        basis = "on held-out folds" if result.is_held_out else "on the tests given, to which it may have been fitted"
        blocks.append(
            Paragraph(("Permutation lowers an ", R2, f" of {format_statistic(explanation.r2, '.3f')}, {basis}."))
        )
    return Section(f"Importance of the inputs to the {result.name}", blocks)


def _build_interaction_section(result: ExplainResult) -> Section:
    title, pairs = "Strongest interactions", result.interactions
    pairs = pairs[pairs["strength"] > _NEGLIGIBLE_FRACTION * result.predictions.abs().max()]
    if pairs.empty:
        return Section(title, [Paragraph("None: the effects of the inputs add up.")])
    rows: list[list[Line]] = [
        [typeset_symbol(first), typeset_symbol(second), format_statistic(strength, ".3g")]
        for first, second, strength in pairs[:_MAX_TABULATED_PAIRS].itertuples(index=False)
    ]
    caption = "Interactions: the part of a prediction that two inputs give only together, averaged over the tests."
    draw = partial(plot_interactions, result.explanation, Axis.from_variable(result.target))
    grid = build_grid(["input", "with", _label_with_unit("mean |interaction|", result)], rows, "llr")
    return Section(title, [grid, Plot("interactions", caption, draw)])


def _build_case_section(result: ExplainResult) -> Section:
    effects, case = result.shap_values.iloc[result.case_index], result.inputs.iloc[[result.case_index]]
    rows: list[list[Line]] = [["base value", "", format_statistic(result.base_value)]]
    for name in effects.abs().sort_values(ascending=False, kind="stable").index:
        value = case[name].item()
        text = format_statistic(value) if isinstance(value, float) else str(value)
        rows.append([typeset_symbol(name), text, "+" * bool(effects[name] > 0) + format_statistic(effects[name])])
    rows.append(["prediction", "", format_statistic(result.predictions.iloc[result.case_index])])
    caption = f"How the inputs of row {result.row} move the prediction of the {result.name} from the base value."
    draw = partial(plot_case, result.explanation, result.case_index, Axis.from_variable(result.target))
    grid = build_grid(["", "value", _label_with_unit("SHAP", result)], rows, "lrr")
    return Section(f"SHAP values of one test: row {result.row}", [grid, Plot("shap-case", caption, draw)])
