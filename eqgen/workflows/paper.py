"""The results section of a paper: what a fit's [paper] options add to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from eqgen.inspection.sweep import Sweep, compute_sweep
from eqgen.inspection.sweep_model import SweepModel
from eqgen.model_selection.partition import partition_dataset
from eqgen.parallel.context import RunContext
from eqgen.surrogates import Definition
from eqgen.surrogates.defaults import BASELINE_NAMES
from eqgen.surrogates.definitions import resolve_definitions
from eqgen.surrogates.experiment import Experiment
from eqgen.surrogates.trials import build_central_example, run_trial
from eqgen.workflows.describe import DescribeResult
from eqgen.workflows.explain import ExplainConfig, ExplainResult, run_explain
from eqgen.workflows.explained_model import train_explained_model
from eqgen.workflows.fit.interpretation import REPORT_SWEEP
from eqgen.workflows.fit.result import FitResult
from eqgen.workflows.ranking import rank_by_surrogate, select_best_trial
from eqgen.workflows.study_file import PaperOptions
from eqgen.workflows.train import TrainResult


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult:
    """`training` has the surrogates on the folds of `fit`. `explanation` and `sweep` are of the best of them."""

    fit: FitResult
    description: DescribeResult
    training: TrainResult
    explanation: ExplainResult
    sweep: Sweep

    def to_dict(self) -> dict[str, Any]:
        parts = {"description": self.description, "training": self.training, "explanation": self.explanation}
        return self.fit.to_dict() | {"paper": {name: part.to_dict() for name, part in parts.items()}}  # type: ignore[attr-defined]


def load_paper_surrogates(options: PaperOptions) -> list[Definition]:
    return resolve_definitions(options.surrogates or ("linear", *BASELINE_NAMES))


def run_paper(
    fit: FitResult, definitions: Sequence[Definition], vary: Sequence[str], context: RunContext
) -> PaperResult:
    """`vary` names the inputs and ratios of the parametric study, or is empty for all."""
    dataset, equation, seed = fit.tests, fit.equation, fit.config.settings.seed
    experiment, trials = Experiment.from_partition(partition_dataset(dataset, seed)), {}
    for index, definition in enumerate(definitions):
        context.report_progress("train", index / (len(definitions) + 1), name=definition.name)
        trials[definition.name] = run_trial(definition, experiment, context)
    context.report_progress("rank", len(definitions) / (len(definitions) + 1))
    (name, best), importance = select_best_trial(trials), fit.importance
    if name != importance.model:
        importance = rank_by_surrogate(name, best, dataset, experiment.partition, context, equation)
    examples = {key: build_central_example(trial.formula, experiment) for key, trial in trials.items() if trial.formula}
    notes = tuple(note for trial in trials.values() for note in trial.notes)
    training = TrainResult(experiment, trials, examples, importance, (), {}, notes, ())

    model = train_explained_model(best, dataset, seed)
    sweep_model = SweepModel.from_predictor(model.predict, dataset).with_bounds_of(equation)
    sweep = replace(compute_sweep(sweep_model, dataset, replace(REPORT_SWEEP, vary=vary)), name=name)
    # Without measured values, the permutation importance is not computed a second time.
    explanation = run_explain(replace(model, measured=None), ExplainConfig(seed=seed), context)
    return PaperResult(fit, DescribeResult.from_dataset(dataset), training, explanation, sweep)
