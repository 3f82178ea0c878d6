"""The results section of a paper, arranged from the sections of the other reports."""

from dataclasses import replace
from pathlib import Path

from eqgen.export import render_equation_files
from eqgen.export.document import Paragraph
from eqgen.parallel.context import RunContext
from eqgen.reporting.document import Caution, Chapter, Formula, Report, Section, Validity, typeset_symbol
from eqgen.reporting.figures import ParityPanel
from eqgen.reporting.files import write_with_report
from eqgen.reporting.reports import describe, explain, fit, train
from eqgen.reporting.sections import scores as score_sections
from eqgen.reporting.sections.comparison import build_comparison_sections
from eqgen.reporting.sections.diagnostics import build_ledger_sections
from eqgen.reporting.sections.fit import describe_folds, describe_origin, list_worst_band
from eqgen.reporting.sections.importance import build_importance_chapter
from eqgen.reporting.sections.sweeps import build_sweep_plots
from eqgen.workflows.paper import PaperResult


def format_console(result: PaperResult) -> list[str]:
    return fit.format_console(result.fit)


def save_result(result: PaperResult, directory: Path, context: RunContext | None = None) -> list[Path]:
    """Write the report and the unfolded formulas beside the fit's files, as results derived from its equation."""
    files: dict[str, str | bytes] = {}
    for name, trial in result.training.trials.items():
        files |= render_equation_files(trial.formula, f"{name}.equation", directory) if trial.formula else {}
    sources = [*result.fit.config.sources, directory / "equation.json"]
    return write_with_report(directory, files, _build_report(result), sources, context=context)


def _build_report(result: PaperResult) -> Report:
    study, training, dataset = result.fit, result.training, result.fit.tests
    fitted = dataset.measured, study.equation.evaluate(dataset.source_columns)
    equation = ParityPanel("equation", dataset.measured, study.equation.held_out_predictions, training=fitted)
    database = [*describe.build_sections(result.description, has_notes=False), *build_ledger_sections(study.review)]
    importance, bars = build_importance_chapter(training.importance, dataset.target.name).sections
    explanation = [
        importance,
        replace(bars, blocks=bars.blocks[:1]),
        *explain.build_sections(result.explanation, has_notes=False)[1:],
    ]
    sweeps = build_sweep_plots(
        result.sweep, study.equation, dataset, False, study.comparison.evaluation if study.comparison else None
    )
    unfolded = [name for name, trial in training.trials.items() if trial.formula]
    comparison = _build_comparison_sections(result, equation)
    chapters = [
        Chapter("The database", database),
        Chapter("Comparison of the models", comparison),
        Chapter("Explanation", explanation),
        Chapter("Parametric study", [Section("", sweeps)]),
        Chapter("The unfolded models", train.build_model_sections(replace(training, examples={}), unfolded)),
        Chapter("The equation", _build_equation_sections(result, equation)),
        Chapter("Notes", [score_sections.build_notes_section([*study.notes, *training.notes], "")]),
    ]
    title = "Results for ", typeset_symbol(dataset.target.name)
    return Report(
        "paper", title, f"{len(dataset):,} tests", chapters, {"models": comparison[0], "importance": importance}
    )


def _build_comparison_sections(result: PaperResult, equation: ParityPanel) -> list[Section]:
    study, trials = result.fit, result.training.trials
    held_out = {name: trial.scores["held_out"] for name, trial in trials.items()} | {"equation": study.held_out}
    fitted = {name: trial.scores["training"] for name, trial in trials.items() if "training" in trial.scores}
    panels = [*train.list_parity_panels(result.training), equation]
    method = (
        "Mean and COV are of test/predicted. Each model, and the whole search for the equation, was repeated without "
        f"each fold. The best surrogate, the {result.sweep.name}, is the one that is explained and swept."
    )
    metrics = (*score_sections.MAIN_METRICS, "MAE", "r")
    plots = [score_sections.build_parity_plot(panels, study.tests.target), score_sections.build_taylor_plot(panels)]
    return [
        Section(
            f"Accuracy on held-out tests ({describe_folds(study)})",
            [*score_sections.build_scores_table(held_out, metrics), Paragraph(method)],
        ),
        Section(
            "Accuracy on fitted tests (they flatter a model)",
            score_sections.build_scores_table(fitted | {"equation": study.fitted}, metrics),
        ),
        Section("", plots),
    ]


def _build_equation_sections(result: PaperResult, panel: ParityPanel) -> list[Section]:
    study, dataset = result.fit, result.fit.tests
    cautions = [Caution(text) for text in study.cautions if text not in study.equation.cautions]
    origin = Paragraph(f"It has {describe_origin(study)}.")
    inputs = {variable: dataset.input_columns[variable.name] for variable in dataset.inputs}
    plots = [
        score_sections.build_row_error_plot(panel, dataset.row_numbers, dataset.target),
        *score_sections.build_ratio_plots(replace(panel, title="equation (held out)"), dataset.target, inputs),
    ]
    return [
        Section("", [Formula(study.equation), *cautions, origin, *list_worst_band(study)]),
        Section("Range of validity", [Validity(study.equation)]),
        *(build_comparison_sections(study.comparison) if study.comparison else []),
        Section("", plots),
    ]
