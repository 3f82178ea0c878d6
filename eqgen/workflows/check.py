"""The `check` command: scores equations and surrogates on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from eqgen.core.config import check_seed
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions, Table, build_surrogate_dataset
from eqgen.evaluation.comparison import CheckResult, compare_models
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.evaluation.provenance import PredictionBasis, apply_study_ledger
from eqgen.evaluation.references import EquationLike
from eqgen.parallel.context import RunContext


@dataclass(frozen=True)
class CheckConfig:
    """The arguments of `eqgen.check`, apart from the table."""

    options: DatasetOptions
    equations: Sequence[EquationLike] = ()
    surrogates: Sequence[Any] = ()
    by: Sequence[str] = ()
    high_is_unsafe: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        equations, inputs, surrogates = map(format_option, ("equations", "inputs", "surrogates"))
        if not self.equations and not self.surrogates:
            raise InputError(
                f'There is nothing to check. Give {equations}; "eqgen references" lists the built-in ones.'
            )
        if self.options.inputs and not self.surrogates:
            raise InputError(f"{inputs} applies only to {surrogates}; an equation names its own inputs. Leave it out.")
        if self.options.weights and not self.surrogates:
            raise InputError(f"{format_option('weights')} applies only to the training of {surrogates}. Leave it out.")
        check_seed(self.seed)


def run_check(table: Table, config: CheckConfig, context: RunContext) -> CheckResult:
    table = apply_study_ledger(table, config.equations, config.options.define)
    if config.surrogates:
        evaluation = _evaluate_with_surrogates(table, config, context)
    else:
        evaluation = evaluate_models(table, config.options, config.equations)
    return compare_models(evaluation, config.by, config.high_is_unsafe)


def _evaluate_with_surrogates(table: Table, config: CheckConfig, context: RunContext) -> Evaluation:
    """Cross-validate `config.surrogates`, and evaluate `config.equations` on the rows that they were trained on."""
    from eqgen.model_selection.partition import partition_dataset
    from eqgen.surrogates.definitions import resolve_definitions
    from eqgen.surrogates.experiment import Experiment
    from eqgen.surrogates.trials import run_trial

    dataset = build_surrogate_dataset(table, config.options)
    evaluation = evaluate_models(table, config.options, config.equations, dataset.row_numbers)
    experiment = Experiment.from_partition(partition_dataset(dataset, config.seed))
    models, notes = list(evaluation.models), [*evaluation.notes, *dataset.notes]
    for definition in resolve_definitions(config.surrogates):
        trial = run_trial(definition, experiment, context)
        model = evaluation.align_predictions(definition.name, dataset, trial.held_out, trial.predicted)
        models.append(model if definition.weights is None else replace(model, basis=PredictionBasis.AS_GIVEN))
        notes += trial.notes
    return replace(evaluation, models=tuple(models), notes=tuple(dict.fromkeys(notes)))
