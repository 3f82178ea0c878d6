"""Fits and scores a surrogate on every split of an experiment, compares its variants, and builds worked examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.provenance import attach_dataset
from eqgen.expressions import Equation
from eqgen.expressions.ast.evaluation import convert_arguments, evaluate_terms
from eqgen.expressions.held_out import list_held_out_cautions
from eqgen.model_selection import Scores, Split, SplitPlan, compute_scores
from eqgen.parallel.blas import limit_blas_threads
from eqgen.parallel.context import RunContext
from eqgen.surrogates.definitions import Definition, Variations, prefix_surrogate_errors
from eqgen.surrogates.experiment import NO_ROWS, Experiment, ModelFrame
from eqgen.surrogates.model_unfolding import unfold
from eqgen.surrogates.network.estimator import TanhNetwork
from eqgen.surrogates.surrogate import Surrogate, tune_surrogate
from eqgen.surrogates.training import fit_estimator
from eqgen.surrogates.tuning import Tuning
from eqgen.units import read_unit


@dataclass(frozen=True, eq=False)
class Trial:
    """A surrogate's final `model` and its scores. If it has a `formula`, every prediction is the formula's.

    `predicted` is the final model's, for every row. `held_out` is out of sample where `is_held_out`, and else NaN.
    `scores` has the key "held_out", and "training" and "checking" if those sets exist.
    Where a row is held out several times, `held_out` has its first prediction and `repeated` has all, shaped like
    `Experiment.split_indices`. `fold_scores` are by split. With a grid, `tuning` chose the settings of `model`, and
    `fold_settings` are those that each split chose from its own training rows.
    """

    definition: Definition
    model: Any
    formula: Equation | None
    predicted: FloatArray
    held_out: FloatArray
    is_held_out: BoolArray
    scores: Mapping[str, Scores]
    notes: tuple[str, ...]
    repeated: FloatArray
    fold_scores: tuple[Scores, ...]
    tuning: Tuning | None
    fold_settings: tuple[Mapping[str, Any], ...]


@dataclass(frozen=True)
class Comparison:
    """One surrogate's `Trial.scores` for each value of `parameter`: "hidden units", "split" or "inputs"."""

    surrogate: str
    parameter: str
    scores: Mapping[str, Mapping[str, Scores]]


class _SplitFit(NamedTuple):
    model: Any
    training_rows: IntArray
    formula: Equation | None
    predicted: FloatArray
    notes: list[Message]
    tuning: Tuning | None = None


def run_trial(definition: Definition, experiment: Experiment, context: RunContext) -> Trial:
    """Fit `definition` to each split of `experiment`, and after cross-validation to all rows."""
    dataset, measured, final_split = experiment.dataset, experiment.dataset.measured, experiment.final_split
    splits = experiment.splits if experiment.plan else (*experiment.splits, final_split)
    frame = experiment.build_model_frame(definition.logarithms)
    tasks = []
    for index, split in enumerate(splits):
        is_trained_fold = len(split.test) and definition.weights is None
        variant = experiment.select_split_inputs(index) if is_trained_fold else experiment
        variant_frame = frame if variant is experiment else variant.build_model_frame(definition.logarithms)
        tasks.append(partial(_fit_split, definition, variant, variant_frame, split))
    repeated, fold_scores, fold_settings = np.full(experiment.split_indices.shape, np.nan), [], []
    # Only the last model is retained, because a forest can take hundreds of megabytes.
    with limit_blas_threads():
        for index, fit in enumerate(context.run_tasks(tasks, prefer="threads")):
            if len(test := splits[index].test):
                np.copyto(repeated, fit.predicted, where=experiment.split_indices == index)
                fold_scores.append(compute_scores(measured[test], fit.predicted[test]))
                fold_settings.append(fit.tuning.best_settings if fit.tuning else {})
    held_out, is_held_out = repeated[0], experiment.split_indices[0] >= 0
    scores, formula = {}, fit.formula
    if len(fit.training_rows):
        sets = {"training": fit.training_rows, "checking": np.setdiff1d(final_split.checking, fit.training_rows)}
        scores = {name: compute_scores(measured[rows], fit.predicted[rows]) for name, rows in sets.items() if len(rows)}
    scores["held_out"] = experiment.score_held_out(repeated)
    if formula and len(fit.training_rows):
        formula = attach_dataset(formula, dataset, np.union1d(fit.training_rows, final_split.checking))
        is_relative = bool(frame.target_transform.sign)  # Errors are measured on the scale of the training loss.
        cautions = list_held_out_cautions(measured[is_held_out], held_out[is_held_out], is_relative)
        formula = replace(formula, cautions=cautions)
        if is_held_out.all():
            formula = replace(formula, held_out=experiment.partition.record_held_out(formula, held_out))
    by_fold = repeated, tuple(fold_scores), fit.tuning, tuple(fold_settings)
    return Trial(definition, fit.model, formula, fit.predicted, held_out, is_held_out, scores, (*fit.notes,), *by_fold)


def compare_variants(
    definition: Definition,
    experiment: Experiment,
    variations: Variations,
    input_sets: Sequence[Sequence[str]],
    context: RunContext,
    trial: Trial | None = None,
) -> list[Comparison]:
    """Score `definition` for each hidden size and split ratio in `variations`, and for each of `input_sets`.

    `trial` is that of `definition` on `experiment`, which is then not repeated for the full set of inputs.
    """
    if definition.weights is not None:
        return []
    input_count, method = len(experiment.input_names), experiment.plan.method if experiment.plan else "random"
    sizes = range(1, 2 * input_count + 2) if variations.hidden == "all" else variations.hidden
    plans = [SplitPlan(method, shares) for shares in variations.shares]
    subsets = {", ".join(names): (definition, experiment.select_inputs(names)) for names in input_sets}
    variants_by_parameter = {
        "hidden units": {
            "x".join(map(str, np.ravel(size))): (definition.with_settings(hidden=size), experiment)
            for size in (sizes if "hidden" in definition.setting_names else ())
        },
        "split": {str(plan): (definition, Experiment.from_partition(experiment.partition, plan)) for plan in plans},
        "inputs": {f"all {input_count}": (definition, experiment), **subsets} if subsets else {},
    }

    def score_variant(variant: Definition, variant_experiment: Experiment) -> Mapping[str, Scores]:
        is_unchanged = variant is definition and variant_experiment is experiment
        return (trial if trial and is_unchanged else run_trial(variant, variant_experiment, context)).scores

    return [
        Comparison(definition.name, parameter, {key: score_variant(*variants[key]) for key in variants})
        for parameter, variants in variants_by_parameter.items()
        if variants
    ]


@dataclass(frozen=True)
class WorkedExample:
    """`row` is the row number in the source file. `steps` has the value of each named term, and then the target's."""

    row: int
    inputs: Mapping[str, float | str]
    steps: Mapping[str, float]
    measured: float


def build_central_example(formula: Equation, experiment: Experiment) -> WorkedExample:
    """Evaluate `formula` for the row nearest the inputs' medians, preferring rows in its range of validity."""
    dataset, values = experiment.dataset, experiment.encoded.values
    distances = (np.abs(values - np.median(values, axis=0)) / np.ptp(values, axis=0).clip(1e-300)).sum(axis=1)
    row = np.lexsort([distances, formula.outside(dataset.source_columns)])[0]
    case = {variable.name: dataset.source_columns[variable.name][row].item() for variable in formula.inputs}
    steps = _evaluate_steps(formula, case)
    return WorkedExample(int(dataset.row_numbers[row]), case, steps, float(dataset.measured[row]))


def worked_example(equation: Equation, case: Mapping[str, float]) -> dict[str, float]:
    """Return the value of each named term of `equation`, and then the target's, for the input values in `case`."""
    equation(**case)  # Rejects a missing input, and warns outside the range of validity.
    return _evaluate_steps(equation, case)


def _fit_split(definition: Definition, experiment: Experiment, frame: ModelFrame, split: Split) -> _SplitFit:
    """An estimator whose `fit` takes no checking set trains on the checking rows too."""
    if definition.weights is not None:
        return _apply_published_weights(definition.name, definition.weights, experiment)
    with prefix_surrogate_errors(definition.name):
        uses_checking = len(split.checking) > 0 and has_fit_parameter(definition.build_estimator(), "checking")
    rows = split.training if uses_checking else np.union1d(split.training, split.checking)
    dataset, seed, codes = experiment.dataset, experiment.partition.seed, experiment.partition.group_codes
    groups, weights = None if codes is None else codes[rows], dataset.select_rows(rows).sample_weight
    training = experiment.features.iloc[rows], dataset.y.iloc[rows], groups, weights
    tuning = tune_surrogate(definition, *training, seed)
    definition = definition.with_tuning(tuning)
    # Only a formula needs `frame`'s logarithms, and only eqgen's estimators accept its headers.
    if not definition.is_native or (definition.logarithms and not definition.kind.has_formula):
        model = Surrogate(definition, seed).fit(*training)
        return _SplitFit(model, rows, None, model.predict(experiment.features), [], tuning)
    fit_params = {}
    if uses_checking:
        fit_params["checking"] = (*frame.select_rows(split.checking), dataset.select_rows(split.checking).sample_weight)
    with prefix_surrogate_errors(definition.name):
        model = definition.build_estimator(seed)
        model = fit_estimator(model, *frame.select_rows(rows), groups, weights, **fit_params)
    notes = [Message("surrogates.model_note", name=definition.name, note=note) for note in getattr(model, "notes_", ())]
    if definition.kind.has_formula:
        try:
            formula = experiment.undo_log_transform(unfold(model, *frame.select_rows(rows)), frame, rows)
            formula = experiment.expand_encoded_inputs(formula, rows)
            formula.validate()
            return _SplitFit(model, rows, formula, formula.evaluate(dataset.source_columns), notes, tuning)
        except InputError as error:
            notes.append(Message("surrogates.no_formula", name=definition.name, error=str(error)))
    return _SplitFit(model, rows, None, frame.target_transform.invert(model.predict(frame.X)), notes, tuning)


def _apply_published_weights(name: str, weights: Mapping[str, Any], experiment: Experiment) -> _SplitFit:
    with prefix_surrogate_errors(name):
        network = TanhNetwork.from_weights(weights)
        _check_variables(network, experiment)
    columns, row_count = experiment.dataset.source_columns, len(experiment.dataset)
    formula = experiment.expand_encoded_inputs(network.to_equation(), np.arange(row_count))
    outside_count = formula.outside(columns).sum()
    note = Message("surrogates.published_weights", name=name, outside_count=outside_count, row_count=row_count)
    return _SplitFit(network, NO_ROWS, formula, formula.evaluate(columns), [note])


def _check_variables(network: TanhNetwork, experiment: Experiment) -> None:
    """Raise InputError unless each variable of `network` is in `experiment`, in an equivalent unit."""
    ranges, available = network.ranges_, {variable.name: variable for variable in experiment.encoded.variables}
    if missing := [variable.name for variable in ranges.inputs if variable.name not in available]:
        raise InputError(
            f"its weights need {', '.join(missing)}, and the inputs are {', '.join(available)}. "
            f"Name the column with {format_option('rename', {'COLUMN': missing[0]})}."
        )
    columns = [experiment.dataset.target, *(available[variable.name] for variable in ranges.inputs)]
    for expected, actual in zip([ranges.target, *ranges.inputs], columns, strict=True):
        if expected.unit and not _is_same_unit(expected.unit, actual.unit):
            prefix = f"its weights take {expected.name} in {expected.unit}, and {actual.name}"
            if actual.unit:
                raise InputError(f"{prefix} is in {actual.unit}. Convert the column.")
            raise InputError(f"{prefix} has no unit. State it with {format_option('units')}.")


def _is_same_unit(first: str, second: str) -> bool:
    a, b = read_unit(first), read_unit(second)
    is_commensurable = a.dimensions is not None and (a.dimensions, a.has_offset) == (b.dimensions, b.has_offset)
    return first == second or (is_commensurable and math.isclose(a.factor, b.factor))


def _evaluate_steps(equation: Equation, case: Mapping[str, float]) -> dict[str, float]:
    columns = convert_arguments(equation.inputs, equation.categories, dict(case))
    values = evaluate_terms(equation.terms, columns)
    steps = {term.variable.name: float(values[term.variable.name]) for term in equation.terms}
    return steps | {equation.target.name: float(equation.evaluate(columns))}
