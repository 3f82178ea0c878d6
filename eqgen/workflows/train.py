"""`eqgen train`: scores surrogates on the same held-out rows, unfolds them, and ranks the inputs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from eqgen.core.config import check_seed, check_type
from eqgen.core.errors import InputError
from eqgen.core.formatting import to_json_value
from eqgen.core.messages import Message, list_message_records
from eqgen.core.options import format_option
from eqgen.data import Dataset, DatasetOptions, Table, build_surrogate_dataset
from eqgen.data.headers import format_header
from eqgen.data.ledger.apply import clear_invalid_cells
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.selection import MIN_ROW_COUNT
from eqgen.data.weights import validate_sample_weight
from eqgen.inspection.importance import Importance
from eqgen.model_selection import Scores, SplitPlan
from eqgen.model_selection.partition import partition_dataset
from eqgen.model_selection.splitters import resolve_folds
from eqgen.parallel.context import RunContext
from eqgen.surrogates import ANFIS, Definition, Variations
from eqgen.surrogates.definitions import Surrogates, add_grid, resolve_definitions
from eqgen.surrogates.experiment import Experiment
from eqgen.surrogates.trials import Comparison, Trial, WorkedExample, build_central_example, compare_variants, run_trial
from eqgen.workflows.ledger.statistics import describe_score_change
from eqgen.workflows.ranking import rank_by_surrogate, select_best_model, select_best_trial

DEFAULT_SURROGATES = ("linear", "network", "log-network", "anfis", "neighbors", "forest", "ensemble")
_FOLD_METRICS = ("n", "mean", "cov", "r2", "rmse", "mae", "mape")


@dataclass(frozen=True)
class TrainConfig:
    """The arguments of `eqgen.train`, which documents them."""

    selection: DatasetOptions
    surrogates: Surrogates = DEFAULT_SURROGATES
    split: SplitPlan | Literal["folds"] | None = None
    variations: Variations | None = None
    input_sets: Sequence[Sequence[str] | str] = ()
    subsets: Sequence[str] = ()
    seed: int = 0
    folds: Any = None
    repeats: int = 1
    grid: Mapping[str, Sequence[Any]] | None = None
    sample_weight: Any = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not (isinstance(self.split, str) and self.split == "folds"):
            check_type("split", self.split, SplitPlan | None, 'a SplitPlan or "folds" (a splitter goes in `folds`)')
        check_type("variations", self.variations, Variations | None, "a Variations")
        check_type("input_sets", self.input_sets, list | tuple, "a list of sets of inputs")
        check_type("subsets", self.subsets, list | tuple, "a list of conditions")
        for condition in self.subsets:
            check_type("subsets", condition, str, "a list of conditions")


@dataclass(frozen=True, eq=False, repr=False)
class TrainResult:
    """`trials` and `examples` are by surrogate name. `subsets` has held-out scores by condition, then by surrogate."""

    experiment: Experiment
    trials: Mapping[str, Trial]
    examples: Mapping[str, WorkedExample]
    importance: Importance
    comparisons: tuple[Comparison, ...]
    subsets: Mapping[str, Mapping[str, Scores]]
    notes: tuple[str, ...]
    sources: tuple[Path, ...]

    def __repr__(self) -> str:
        dataset = self.experiment.dataset
        return f"TrainResult(target={dataset.target.name!r}, rows={len(dataset)}, surrogates={list(self.trials)})"

    def predictions(self) -> pd.DataFrame:
        """Return each row's number in the file, inputs, measured value, set or fold, and predictions."""
        experiment, dataset = self.experiment, self.experiment.dataset
        sets = np.full(experiment.split_indices.shape, "", dtype=object)
        sets[0] = "unused: duplicates the test set"
        sets[0, experiment.final_split.training], sets[0, experiment.final_split.checking] = "training", "checking"
        is_held_out = experiment.split_indices >= 0
        numbers = experiment.split_indices[is_held_out] + 1
        sets[is_held_out] = "test" if experiment.plan else [f"fold {number}" for number in numbers]
        columns: list[tuple[Any, Any]] = [("row", dataset.row_numbers)]
        if dataset.group_column:
            columns.append((dataset.group_column, dataset.groups))
        columns += [*dataset.features.items(), (format_header(dataset.target), dataset.measured), ("set", sets[0])]
        for name, trial in self.trials.items():
            if experiment.plan:
                columns.append((name, trial.predicted))
            else:
                columns += [(f"{name} held out", trial.held_out), (f"{name} fitted", trial.predicted)]
        for index in range(1, len(sets)):
            columns.append((f"set {index + 1}", sets[index]))
            columns += [(f"{name} held out {index + 1}", trial.repeated[index]) for name, trial in self.trials.items()]
        return pd.concat([pd.Series(np.asarray(values), name=header) for header, values in columns], axis="columns")

    def fold_scores(self) -> pd.DataFrame:
        """Return a row for each surrogate and fold: its held-out scores, and any settings that the fold chose."""
        return pd.DataFrame(
            {"surrogate": name, "fold": number}
            | {metric: getattr(scores, metric) for metric in _FOLD_METRICS}
            | {f"best {setting}": value for setting, value in settings.items()}
            for name, trial in self.trials.items()
            for number, (scores, settings) in enumerate(zip(trial.fold_scores, trial.fold_settings, strict=True), 1)
        )

    def to_dict(self) -> dict[str, Any]:
        dataset, plan, fold_set = self.experiment.dataset, self.experiment.plan, self.experiment.fold_set
        folds = {"method": "folds", "folds": len(fold_set.folds) // fold_set.repeats, "repeats": fold_set.repeats}
        return {
            "rows": {"read": dataset.source_row_count, "used": len(dataset)},
            "split": asdict(plan) if plan else folds | {"splitter": fold_set.splitter or None},
            "surrogates": [
                {
                    "name": name,
                    "model": trial.definition.model,
                    **_serialize_scores(trial.scores),
                    "folds": [scores.to_dict() for scores in trial.fold_scores],
                    "tuning": _serialize_tuning(trial),
                    "formula": trial.formula.text if trial.formula else None,
                    "example": asdict(self.examples[name]) if name in self.examples else None,
                    "rules": trial.model.rules() if trial.formula and isinstance(trial.model, ANFIS) else None,
                }
                for name, trial in self.trials.items()
            ],
            "importance": self.importance.to_dict(),
            "comparisons": [
                {"surrogate": entry.surrogate, "varied": entry.parameter, "lines": _serialize_scores(entry.scores)}
                for entry in self.comparisons
            ],
            "subsets": _serialize_scores(self.subsets),
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }


def run_train(table: Table, config: TrainConfig, context: RunContext) -> TrainResult:
    """Validate all of `config` against `table`, then train each surrogate and rank the inputs."""
    dataset = _apply_sample_weight(build_surrogate_dataset(table, config.selection), table, config.sample_weight)
    definitions, notes = resolve_definitions(config.surrogates), list(dataset.notes)
    if not definitions:
        raise InputError(f"{format_option('surrogates')} is empty. Name at least one surrogate.")
    if config.grid is not None:
        definitions = add_grid(definitions, config.grid)
    experiment = _build_experiment(dataset, definitions, config, notes)
    if dataset.categories:
        notes.append(Message("surrogates.indicator_columns", categories=list(dataset.categories)))
    namespace = ColumnNamespace(table, config.selection.define)
    input_sets = [_resolve_input_set(names, namespace, experiment) for names in config.input_sets]
    subset_masks = {
        condition: np.isin(dataset.row_numbers, table.row_numbers[namespace.filter_rows(condition, notes=[])])
        for condition in config.subsets
    }
    if config.variations and config.variations.hidden and all("hidden" not in d.setting_names for d in definitions):
        raise InputError(f"Only a network has hidden sizes to compare. Add {format_option('surrogates', 'network')}.")

    trials, comparisons, step_count = {}, [], len(definitions) + 1
    for index, definition in enumerate(definitions):
        context.report_progress("train", index / step_count, name=definition.name)
        trial = trials[definition.name] = run_trial(definition, experiment, context)
        variations = config.variations or definition.compare
        comparisons += compare_variants(definition, experiment, variations, input_sets, context, trial)
        notes += trial.notes
    if table.before_exclusions:
        notes.append(_describe_unexcluded_scores(table.before_exclusions, trials, config, context))
    context.report_progress("rank", len(definitions) / step_count)
    importance = rank_by_surrogate(*select_best_trial(trials), dataset, experiment.partition, context)

    examples = {
        name: build_central_example(trial.formula, experiment) for name, trial in trials.items() if trial.formula
    }
    subsets = {
        condition: {name: experiment.score_held_out(trial.repeated, mask) for name, trial in trials.items()}
        for condition, mask in subset_masks.items()
    }
    sources = (table.source,) if table.source else ()
    return TrainResult(experiment, trials, examples, importance, tuple(comparisons), subsets, tuple(notes), sources)


def _describe_unexcluded_scores(
    table: Table, trials: Mapping[str, Trial], config: TrainConfig, context: RunContext
) -> str:
    """Train the best of `trials` again on `table`, which has the rows that a ledger excluded, and compare them."""
    best = trials[name := select_best_model({name: trial.scores["held_out"] for name, trial in trials.items()})]
    table = clear_invalid_cells(table, np.ones(len(table), dtype=bool))
    try:
        dataset = _apply_sample_weight(build_surrogate_dataset(table, config.selection), table, config.sample_weight)
        experiment = _build_experiment(dataset, [trial.definition for trial in trials.values()], config, [])
        before = run_trial(best.definition, experiment, context)
    except InputError as error:
        return Message("ledger.unscored", reason=str(error).splitlines()[0])
    return describe_score_change(f"{name}, held out", before.scores["held_out"], best.scores["held_out"])


def _apply_sample_weight(dataset: Dataset, table: Table, sample_weight: Any) -> Dataset:
    """Return `dataset` with the weights of its rows, from one for each row of `table`, without those of weight 0."""
    full_table = table.before_exclusions or table
    if (weights := validate_sample_weight(sample_weight, len(full_table))) is None:
        return dataset
    if dataset.weights is not None:
        raise InputError(f"Pass {format_option('weights')} or `sample_weight`, not both.")
    weights = weights[np.isin(full_table.row_numbers, dataset.row_numbers)]
    notes = [*dataset.notes, Message("model_selection.sample_weight")]
    if (is_zero := weights == 0).any():
        notes.append(Message("model_selection.zero_weights", rows=dataset.row_numbers[is_zero], column="sample_weight"))
    if (count := int((~is_zero).sum())) < MIN_ROW_COUNT:
        raise InputError(f"sample_weight is above 0 for {count} usable tests, and at least {MIN_ROW_COUNT} are needed.")
    return replace(dataset, weights=weights, notes=tuple(notes)).select_rows(np.flatnonzero(~is_zero))


def _build_experiment(
    dataset: Dataset, definitions: Sequence[Definition], config: TrainConfig, notes: list[str]
) -> Experiment:
    """Return the folds or the split that `config` asks for, or else the split of `definitions`. Extend `notes`."""
    split, has_folds = config.split, config.folds is not None or config.repeats != 1
    if has_folds and isinstance(split, SplitPlan):
        options = map(format_option, ("folds", "repeats", "split"))
        raise InputError("{} and {} are for cross-validation. Leave them out, or leave out {}.".format(*options))
    plans = {split or "folds"} if split or has_folds else {definition.split for definition in definitions}
    if len(plans) > 1:
        notes.append(Message("surrogates.different_splits"))
    plan, partition = plans.pop() if len(plans) == 1 else None, partition_dataset(dataset, config.seed)
    if isinstance(plan, SplitPlan):
        return Experiment.from_partition(partition, plan)
    fold_set = resolve_folds(partition, config.folds, config.repeats)
    notes += fold_set.notes
    return Experiment.from_partition(partition, fold_set=fold_set)


def _resolve_input_set(names: Sequence[str] | str, namespace: ColumnNamespace, experiment: Experiment) -> list[str]:
    """Return the identifiers of the inputs `names`: identifiers or headers, in a list or separated by commas."""
    names = replace(experiment.dataset.options, inputs=names).inputs
    identifiers = [namespace.get_column(name).name for name in names]
    if not identifiers or not set(identifiers) <= set(experiment.input_names):
        raise InputError(
            f'"{", ".join(names)}" in {format_option("input_sets")} is not a set of inputs. '
            f"Choose among: {', '.join(experiment.input_names)}."
        )
    return identifiers


def _serialize_tuning(trial: Trial) -> dict[str, Any] | None:
    """A setting that JSON cannot hold, such as a pipeline's step, becomes its `repr`."""
    if not trial.tuning:
        return None
    content = {"best": trial.tuning.best_settings, "best_by_fold": trial.fold_settings, **vars(trial.tuning)}
    return json.loads(json.dumps(to_json_value(content), default=repr))


def _serialize_scores(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Convert each `Scores` in the nested mapping `scores` to a dict."""
    return {
        key: item.to_dict() if isinstance(item, Scores) else _serialize_scores(item) for key, item in scores.items()
    }
