"""The output of `eqgen train`: console text, notebook HTML and files."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import batched
from pathlib import Path

from eqgen.export import render_equation_files, to_csv
from eqgen.export.document import Grid, Line, Paragraph
from eqgen.parallel.context import RunContext
from eqgen.reporting.document import (
    INDENT,
    R2,
    Calculator,
    Chapter,
    ColumnGroup,
    Formula,
    Plot,
    Report,
    Section,
    Validity,
    build_grid,
    build_paragraphs,
    typeset_symbol,
)
from eqgen.reporting.figures import ParityPanel, plot_membership_functions
from eqgen.reporting.files import write_with_report
from eqgen.reporting.number_format import format_statistic
from eqgen.reporting.renderers.console import render_sections
from eqgen.reporting.renderers.html import render_summary
from eqgen.reporting.sections import scores as score_sections
from eqgen.reporting.sections.importance import build_importance_chapter, build_importance_section
from eqgen.reporting.sections.training import build_training_sections
from eqgen.reporting.sections.validation import build_validation_sections, describe_splits
from eqgen.surrogates import ANFIS, KernelNeighbors
from eqgen.surrogates.serialization import SerializableRegressor
from eqgen.surrogates.trials import Comparison, WorkedExample
from eqgen.workflows.train import TrainResult

_STEPS_PER_LINE = 5
_TITLES = {"training": "Fitted tests (they flatter a model)", "checking": "Checking tests (they stopped its training)"}
_COMPARED_METRICS: tuple[Line, ...] = ("r", R2, "RMSE", "MAPE %", "COV")


def format_console(result: TrainResult) -> list[str]:
    """The long formulas come first, so that the scores remain on the screen."""
    sections = [
        *(section for name in result.trials for section in _build_formula_sections(result, name)),
        build_importance_section(result.importance, result.experiment.dataset.target.name),
        *_build_comparison_sections(result),
        *_build_in_sample_sections(result),
        *build_validation_sections(result),
        *_build_held_out_sections(result),
        _build_data_section(result),
    ]
    return render_sections(sections)


def format_html(result: TrainResult) -> str:
    return render_summary(_build_train_report(result))


def save_result(
    result: TrainResult,
    directory: str | Path,
    extra_files: Mapping[str, str] | None = None,
    context: RunContext | None = None,
) -> list[Path]:
    """Write the predictions, models, formulas, report and `extra_files` (text by name) to `directory` atomically."""
    files = {
        "predictions.csv": to_csv(result.predictions()),
        "folds.csv": to_csv(result.fold_scores()),
        **(extra_files or {}),
    }
    for name, trial in result.trials.items():
        # A model of logarithms is saved only as its formula, because its file would not record the transform.
        if isinstance(trial.model, SerializableRegressor) and not trial.definition.logarithms:
            files[f"{name}.model.json"] = trial.model.to_json()
        if trial.formula:
            files |= render_equation_files(trial.formula, f"{name}.equation", directory)
    return write_with_report(directory, files, _build_train_report(result), result.sources, context=context)


def list_parity_panels(result: TrainResult) -> list[ParityPanel]:
    """Return each surrogate's held-out predictions, with its final model's of the training rows if it was trained."""
    measured, rows = result.experiment.dataset.measured, result.experiment.final_split.training
    return [
        ParityPanel(
            name,
            measured[trial.is_held_out],
            trial.held_out[trial.is_held_out],
            training=(measured[rows], trial.predicted[rows]) if "training" in trial.scores else None,
        )
        for name, trial in result.trials.items()
    ]


def build_model_sections(result: TrainResult, names: Iterable[str]) -> list[Section]:
    """Return the formula, the diagram and the training curves of each surrogate in `names`."""
    sections: list[Section] = []
    for number, name in enumerate(names, start=1):
        trial = result.trials[name]
        sections += [*_build_formula_sections(result, name), _build_membership_section(trial.model, name, number)]
        sections += build_training_sections(trial, name, number)
    return sections


def _build_train_report(result: TrainResult) -> Report:
    dataset, trials = result.experiment.dataset, result.trials
    target = dataset.target.name
    held_out = list(_build_held_out_sections(result))
    panels, rows = list_parity_panels(result), next(iter(trials.values())).is_held_out
    formulas = {name: trial.formula for name, trial in trials.items() if trial.formula}
    best = next((panel for panel in panels if panel.title == result.importance.model), panels[0])
    plots = [
        score_sections.build_parity_plot(panels, dataset.target),
        score_sections.build_taylor_plot(panels),
        score_sections.build_row_error_plot(best, dataset.row_numbers[rows], dataset.target),
    ]
    accuracy = [Section("", plots), *build_validation_sections(result), *_build_in_sample_sections(result)]
    chapters = [
        Chapter("Summary", held_out),
        Chapter("Calculator", [Section("", [Calculator(formulas)] if formulas else [])]),
        Chapter("Accuracy", [*accuracy, *_build_comparison_sections(result)]),
        build_importance_chapter(result.importance, target),
        Chapter("Models", build_model_sections(result, trials)),
        Chapter("Data", [_build_data_section(result)]),
    ]
    tables = {"surrogates": held_out[0], "importance": build_importance_section(result.importance, target)}
    return Report("train", ("Surrogates for ", typeset_symbol(target)), f"{len(dataset):,} tests", chapters, tables)


def _build_held_out_sections(result: TrainResult) -> Iterator[Section]:
    split = describe_splits(result.experiment)
    tables = {f"Held-out tests ({split})": {name: trial.scores["held_out"] for name, trial in result.trials.items()}}
    tables |= {f"Held-out tests where {condition}": dict(scores) for condition, scores in result.subsets.items()}
    for title, scores in tables.items():
        errors = score_sections.build_scores_table(scores, score_sections.ERROR_METRICS)
        ratios = [block for block in score_sections.build_ratios_table(scores) if block not in errors]
        yield Section(title, [*errors, *ratios])


def _build_in_sample_sections(result: TrainResult) -> Iterator[Section]:
    for key, title in _TITLES.items():
        if scores := {name: trial.scores[key] for name, trial in result.trials.items() if key in trial.scores}:
            yield Section(title, score_sections.build_scores_table(scores))


def _build_comparison_sections(result: TrainResult) -> Iterator[Section]:
    yield from map(_build_comparison_section, result.comparisons)
    if result.comparisons:
        text = "Choosing the best line of a table uses up its held-out tests: that line's figures are then optimistic."
        yield Section("", [Paragraph(text)])


def _build_data_section(result: TrainResult) -> Section:
    dataset = result.experiment.dataset
    row_counts = f"Used {len(dataset):,} of {dataset.source_row_count:,} rows."
    return score_sections.build_notes_section([row_counts, *result.notes])


def _build_formula_sections(result: TrainResult, name: str) -> Iterator[Section]:
    trial, example = result.trials[name], result.examples.get(name)
    definition, model = trial.definition, trial.model
    lines: list[Line] = [f"{name}: {definition.description or definition.model}"]
    if definition.source:
        lines.append((INDENT, f"After: {definition.source}"))
    if isinstance(model, KernelNeighbors):
        lines.append((INDENT, f"k = {model.n_neighbors_}"))
    yield Section("", build_paragraphs(lines))
    if trial.formula:
        if isinstance(model, ANFIS):
            stages = ", before and after training" if _has_trained_sets(model) else " (training did not change them)"
            yield Section(f"Rules of {name}", build_paragraphs(model.rules()), folded=True)
            yield Section(f"Sets of {name}{stages}", [_build_sets_grid(model)], folded=True)
        yield Section(f"Formula of {name}", [Formula(trial.formula), Validity(trial.formula)], folded=True)
    if example:
        title = f"Worked example: row {example.row}, where the test gave {example.measured:g}"
        yield Section(title, build_paragraphs(_format_example(example)), folded=True)


def _build_membership_section(model: object, name: str, number: int) -> Section:
    if not isinstance(model, ANFIS) or not model.sets_:
        return Section("", [])
    ranges = model.ranges_
    limits = {variable.name: (ranges.low[index], ranges.high[index]) for index, variable in enumerate(ranges.inputs)}
    draw = partial(plot_membership_functions, model.initial_sets_, model.sets_, limits)
    stages = (
        "dotted before training, and solid after it" if _has_trained_sets(model) else "training did not change them"
    )
    caption = f"The fuzzy sets of {name}: {stages}."
    return Section("", [Plot(f"sets-{number}", caption, draw)])


def _has_trained_sets(model: ANFIS) -> bool:
    return model.history_.best_epoch > 0


def _format_example(example: WorkedExample) -> list[str]:
    inputs = (f"{name} = {value:{'' if isinstance(value, str) else '.12g'}}" for name, value in example.inputs.items())
    *terms, target = (f"{name} = {value:.6g}" for name, value in example.steps.items())
    return [", ".join(inputs), *map(", ".join, batched(terms, _STEPS_PER_LINE, strict=False)), target]


def _build_sets_grid(model: ANFIS) -> Grid:
    fields = ("centre", "width", "slope") if model.membership == "bell" else ("centre", "width")
    rows: list[list[Line]] = []
    for before, after in zip(model.initial_sets_, model.sets_, strict=True):
        cells = [format_statistic(getattr(fuzzy_set, field)) for field in fields for fuzzy_set in (before, after)]
        rows.append([typeset_symbol(after.input.name), after.label, *cells])
    return build_grid(["", "", *(f"{field} {stage}" for field in fields for stage in ("before", "after"))], rows, "lpr")


def _build_comparison_section(comparison: Comparison) -> Section:
    keys = [key for key in _TITLES if any(key in scores for scores in comparison.scores.values())]
    header: list[Line] = [comparison.parameter, *((f"{key} ", R2) for key in keys)]
    header += [(ColumnGroup("held out: "), "n"), *_COMPARED_METRICS]
    rows = []
    for label, scores in comparison.scores.items():
        in_sample = [format_statistic(scores[key].r2 if key in scores else None, ".3f") for key in keys]
        rows.append([label, *in_sample, *score_sections.format_metrics(scores["held_out"], ("n", *_COMPARED_METRICS))])
    held_out = {label: scores["held_out"] for label, scores in comparison.scores.items()}
    title = f"{comparison.surrogate}, by {comparison.parameter}"
    return Section(title, [build_grid(header, rows), *score_sections.explain_missing_metrics(held_out, len(held_out))])
