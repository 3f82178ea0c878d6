"""The scores of each fold of `train`, and the settings that tuning chose."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from eqgen.export.document import Line, Paragraph
from eqgen.reporting.document import ColumnGroup, Section, build_grid
from eqgen.reporting.number_format import format_statistic
from eqgen.surrogates.experiment import Experiment
from eqgen.surrogates.trials import Trial
from eqgen.surrogates.tuning import Tuning
from eqgen.workflows.train import TrainResult

_METRICS = {"R²": ("r2", ".3f"), "COV": ("cov", ".3f"), "RMSE": ("rmse", ".4g")}
_MAX_CANDIDATE_ROWS = 12


def describe_splits(experiment: Experiment) -> str:
    """Return a phrase such as "10 folds, 3 repeats, studies kept together"."""
    folds, repeats, splitter, _ = experiment.fold_set
    scheme = f"{len(folds)} splits of {splitter}" if splitter else f"{len(folds) // repeats} folds"
    grouping = "studies" if experiment.dataset.group_column else "replicates"
    return f"{experiment.plan or scheme}{f', {repeats} repeats' * (repeats > 1)}, {grouping} kept together"


def build_validation_sections(result: TrainResult) -> Iterator[Section]:
    if len(result.experiment.splits) > 1:
        yield _build_fold_section(result.trials)
    for name, trial in result.trials.items():
        if trial.tuning:
            yield _build_tuning_section(name, trial.tuning, trial.fold_settings)


def _build_fold_section(trials: Mapping[str, Trial]) -> Section:
    """A metric's mean is missing if any fold lacks the metric, because the other folds would flatter the model."""
    header: list[Line] = [""]
    for heading in _METRICS:
        header += [(ColumnGroup(f"{heading}: "), "mean"), "SD", "worst"]
    rows = []
    for name, trial in trials.items():
        cells = [name]
        for metric, spec in _METRICS.values():
            values = np.array([getattr(scores, metric) for scores in trial.fold_scores], dtype=float)
            statistics = values.mean(), values.std(ddof=1), values.min() if metric == "r2" else values.max()
            cells += [format_statistic(None if np.isnan(value) else value, spec) for value in statistics]
        rows.append(cells)
    return Section("Scores by fold", [build_grid(header, rows)])


def _build_tuning_section(name: str, tuning: Tuning, fold_settings: Sequence[Mapping[str, Any]]) -> Section:
    order = np.argsort(tuning.errors, kind="stable")[:_MAX_CANDIDATE_ROWS]
    choices = [repr(settings) for settings in fold_settings]  # By text: an array or an estimator has no equality.
    rows = [
        [*map(str, settings.values()), format_statistic(error), str(choices.count(repr(settings)))]
        for settings, error in ((tuning.candidates[index], tuning.errors[index]) for index in order)
    ]
    header = [*tuning.best_settings, "inner RMSE" + " of ln" * tuning.on_logarithm, "folds that chose it"]
    text = "The kept model has the first line's settings. Each fold chose its own, without its held-out tests."
    if len(order) < len(tuning.errors):
        text += f" These are the best {len(order)} of {len(tuning.errors)} combinations."
    return Section(f"Tuning of {name}", [build_grid(header, rows, "r"), Paragraph(text)])
