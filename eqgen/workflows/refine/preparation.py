"""Selects the rows and the inputs on which an equation is refined, in the equation's own symbols and units."""

from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_row_numbers
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Column, Dataset, DatasetOptions, Table, build_dataset
from eqgen.diagnostics.leakage import detect_target_leakage
from eqgen.evaluation.matching.columns import convert_column, match_columns
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.evaluation.provenance import PredictionBasis
from eqgen.evaluation.references import EquationLike
from eqgen.expressions import Equation, Variable
from eqgen.expressions.transforms.unit_conversion import convert_condition
from eqgen.model_selection import Fold
from eqgen.model_selection.groups import label_groups_or_replicates
from eqgen.model_selection.partition import partition_dataset
from eqgen.units import read_unit

_MAX_RESIDUAL_CORRELATION = 0.99


@dataclass(frozen=True, eq=False)
class PreparedRefinement:
    """`dataset` has the rows of `evaluation`, and its `inputs` are those that an addition may use.

    `groups` has each row's study, or else its set of replicates.
    """

    original: Equation
    evaluation: Evaluation
    dataset: Dataset
    folds: list[Fold]
    groups: IntArray
    notes: list[str]


def prepare_refinement(table: Table, options: DatasetOptions, source: EquationLike, seed: int) -> PreparedRefinement:
    """Unless `options.inputs` names them, columns with gaps are left out, so the rows are those of `check`."""
    row_numbers = build_dataset(table, options).row_numbers if options.inputs else None
    evaluation = evaluate_models(table, options, [source], row_numbers)
    (model,), namespace, notes = evaluation.models, evaluation.namespace, list(evaluation.notes)
    assert model.equation is not None
    _check_predictions(evaluation)
    original = _adopt_target(model.equation, evaluation.target.variable)
    matches = match_columns(namespace, original, model.name)
    columns = {v: matches[v.name] for v in original.inputs if v.name in matches}
    required = [columns[variable] for variable in original.required_inputs]
    extra = [column for column in _list_usable_columns(evaluation, required, notes) if column not in required]
    symbols = {variable.name for variable in original.variables}
    if conflicts := [column for column in extra if column not in columns.values() and column.name in symbols]:
        notes.append(Message("refinement.name_conflicts", names=[c.name for c in conflicts], name=model.name))
    extra = [column for column in extra if column not in conflicts]
    columns |= {_adopt_unit(column.variable, original): column for column in extra if column not in columns.values()}

    # The folds and the conditions are those of `fit` with these inputs.
    selected = build_dataset(table, replace(options, inputs=[c.name for c in (*required, *extra) if c.is_numeric]))
    selected = selected.select_rows(np.flatnonzero(np.isin(selected.row_numbers, evaluation.dataset.row_numbers)))
    partition = partition_dataset(selected, seed)
    if not options.inputs and (derived := _find_derived_columns(selected, evaluation, extra)):
        names = [column.name for column in derived]
        notes.append(Message("refinement.derived_columns", names=names, target=evaluation.target.name))
        extra = [column for column in extra if column not in derived]

    rows, categories = evaluation.rows, original.categories
    columns = {variable: column for variable, column in columns.items() if column in (*required, *extra)}
    values = {v: convert_column(column, v, v.name in categories, [])[rows] for v, column in columns.items()}
    named = [namespace.get_column(name) for name in options.inputs] or [*required, *extra]
    units = {variable.name: variable.unit for variable in (original.target, *values)}
    dataset = Dataset(
        original.target,
        convert_column(evaluation.target, original.target, False, [])[rows],
        values,
        inputs=tuple(v for v in values if v.name not in categories and columns[v] in named and np.ptp(values[v])),
        group_codes=partition.group_codes,
        conditions=tuple(convert_condition(condition, units) for condition in selected.conditions),
    )
    groups = label_groups_or_replicates(selected.input_matrix, partition.group_codes)
    return PreparedRefinement(original, evaluation, dataset, partition.folds, groups, notes)


def _check_predictions(evaluation: Evaluation) -> None:
    (model,), dataset = evaluation.models, evaluation.dataset
    if model.basis in (PredictionBasis.HELD_OUT, PredictionBasis.FITTED):
        raise InputError(
            f"{model.name} was fitted to tests in this table, so none of them could be held out from it. "
            "Refine a published equation, or one that was fitted to other tests."
        )
    sign = np.sign(np.median(dataset.measured))
    if (
        is_invalid := ~((sign * dataset.measured > 0) & (sign * model.predicted > 0) & np.isfinite(model.predicted))
    ).any():
        raise InputError(
            f"Refining needs {dataset.target.name} and its prediction by {model.name} to be finite and of one sign, "
            f"with no zeros, which fails in {format_row_numbers(dataset.row_numbers[is_invalid])}. "
            f"Leave them out with {format_option('where')}."
        )


def _list_usable_columns(evaluation: Evaluation, required: list[Column], notes: list[str]) -> list[Column]:
    """Return the measurements that are complete, and independent of the target's sources that `required` omits."""
    namespace, dataset = evaluation.namespace, evaluation.dataset
    results = set(namespace.list_source_columns([evaluation.target])) - set(namespace.list_source_columns(required))
    columns = [namespace.get_column(name) for name in dataset.options.inputs or dataset.input_columns]
    columns = [c for c in columns if c.is_numeric and results.isdisjoint(namespace.list_source_columns([c]))]
    if incomplete := [column for column in columns if not np.isfinite(column.values[evaluation.rows]).all()]:
        notes.append(Message("refinement.incomplete_columns", names=[column.name for column in incomplete]))
    return [column for column in dict.fromkeys(columns) if column not in incomplete]


def _find_derived_columns(selected: Dataset, evaluation: Evaluation, extra: list[Column]) -> list[Column]:
    """Return those of `extra` that were computed from the target, such as a stress at failure or test/predicted."""
    residuals, derived = np.log(selected.measured / evaluation.models[0].predicted), []
    for column in extra:
        values = column.values[evaluation.rows]
        if values.min() > 0 and np.ptp(values) and np.ptp(residuals):
            derived += [column] * bool(abs(np.corrcoef(np.log(values), residuals)[0, 1]) > _MAX_RESIDUAL_CORRELATION)
    while leakage := detect_target_leakage(
        replace(selected, inputs=tuple(v for v in selected.inputs if all(v.name != c.name for c in derived)))
    ):
        if (suspect := evaluation.namespace.get_column(leakage.sentences[0].values["suspect"])) not in extra:
            break
        derived.append(suspect)
    return derived


def _adopt_target(equation: Equation, target: Variable) -> Equation:
    """Return a formula that states no unit for its result with the unit of `target` and, if it has none, the name."""
    if equation.target.unit:
        return equation
    is_unnamed = equation.target.name == "y" and all(variable.name != target.name for variable in equation.variables)
    return replace(equation, target=target if is_unnamed else replace(equation.target, unit=target.unit))


def _adopt_unit(variable: Variable, equation: Equation) -> Variable:
    """Return `variable` in the unit of a like input of `equation`, so that their ratio needs no conversion."""
    unit = read_unit(variable.unit)
    for other in (read_unit(other.unit) for other in equation.required_inputs):
        if unit.dimensions and unit.dimensions == other.dimensions and not (unit.has_offset or other.has_offset):
            return variable if unit.label == other.label else replace(variable, unit=other.label, header="")
    return variable
