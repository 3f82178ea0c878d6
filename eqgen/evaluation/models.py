"""Evaluates several equations on the rows of a table that all of them can use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Column, Dataset, DatasetOptions, Role, Table
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.roles import fill_group_labels
from eqgen.data.selection import drop_incomplete_rows, resolve_group_column
from eqgen.evaluation.conditions import describe_unchecked_conditions, filter_by_conditions, read_condition_columns
from eqgen.evaluation.matching import columns as matching
from eqgen.evaluation.provenance import PredictionBasis, determine_basis
from eqgen.evaluation.references import EquationLike, NamedEquation, resolve_equation
from eqgen.expressions import Columns, Equation
from eqgen.units.conversion import convert_unit_values


@dataclass(frozen=True, eq=False)
class ModelPredictions:
    """One model's predictions, in the target column's unit. A surrogate has no `equation`, and `path` is its file.

    `predicted` is held out where possible, and `direct` never is. `columns` are the inputs in the equation's units.
    `held_out_indices` has each row's index in the equation's held-out record, or -1.
    """

    name: str
    basis: PredictionBasis
    predicted: FloatArray = field(repr=False)
    direct: FloatArray = field(repr=False)
    is_outside: BoolArray = field(repr=False)
    equation: Equation | None = None
    columns: Columns = field(default_factory=dict, repr=False)
    held_out_indices: IntArray | None = field(default=None, repr=False)
    path: Path | None = None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A dataset and each model's predictions for it. `sources` are the files that were read.

    The dataset's inputs are all the measurements that vary, used or not, with NaN for gaps. It was selected from
    `namespace` by the mask `rows` and the columns `target` and `group`.
    """

    dataset: Dataset
    models: tuple[ModelPredictions, ...]
    notes: tuple[str, ...]
    sources: tuple[Path, ...]
    namespace: ColumnNamespace
    rows: BoolArray = field(repr=False)
    target: Column
    group: Column | None

    def align_predictions(self, name: str, fit: Dataset, held_out: FloatArray, fitted: FloatArray) -> ModelPredictions:
        """Return the predictions of a model that was cross-validated on `fit`, a superset of `dataset`."""
        rows = np.isin(fit.row_numbers, self.dataset.row_numbers)
        return ModelPredictions(
            name, PredictionBasis.HELD_OUT, held_out[rows], fitted[rows], np.zeros(rows.sum(), bool)
        )


def evaluate_models(
    table: Table,
    options: DatasetOptions,
    equations: Iterable[EquationLike],
    row_numbers: IntArray | None = None,
    *,
    is_first_limiting: bool = False,
) -> Evaluation:
    """Evaluate `equations` on the rows that have the target and every required input, and are among any `row_numbers`.

    Each equation's conditions and ledger drop rows too, or with `is_first_limiting` only those of the first.
    """
    namespace, notes = ColumnNamespace(table, options.define), list(table.notes)
    target = namespace.get_numeric_column(options.target)
    named_equations = [resolve_equation(source, [c.variable for c in namespace.columns]) for source in equations]
    matched = [_MatchedEquation(named, namespace, target) for named in named_equations]
    required = [target, *(column for equation in matched for column in equation.required_columns)]

    rows = namespace.filter_rows(options.where, notes) if options.where else np.ones(len(table), dtype=bool)
    rows = drop_incomplete_rows(namespace, rows, required, notes)
    if row_numbers is not None and (is_unfitted := rows & ~np.isin(table.row_numbers, row_numbers)).any():
        notes.append(Message("evaluation.dropped_unfitted", rows=table.row_numbers[is_unfitted]))
        rows = rows & ~is_unfitted
    for equation in matched[: 1 if is_first_limiting else None]:
        rows = equation.drop_excluded_rows(rows, notes)
    namespace.check_numbers(required, rows)
    if not rows.any():
        problem = f"{table.origin} has no test to judge by."
        raise InputError("\n".join([problem, *notes, "Fill the gaps, or ask for less."]))

    models = tuple(equation.predict(rows, notes) for equation in matched)
    sources = tuple(filter(None, [table.source, *(model.path for model in models)]))
    group = resolve_group_column(namespace, options.group, target)
    labels = fill_group_labels(group)[0][rows] if group else None
    values = {
        column.variable: column.values[rows]
        for column in namespace.columns
        if column.is_numeric and column.role in (Role.INPUT, Role.MOSTLY_EMPTY) and column is not group
        if not _can_determine_target(namespace, [column], target) and not column.is_constant(rows)
    }
    dataset = Dataset(
        target.variable,
        target.values[rows],
        values,
        inputs=tuple(values),
        groups=labels if labels is not None and len(set(labels)) > 1 else None,
        row_numbers=table.row_numbers[rows],
        options=options,
    )
    return Evaluation(dataset, models, tuple(dict.fromkeys(notes)), sources, namespace, rows, target, group)


class _MatchedEquation:
    """An equation whose inputs are matched to the columns of `namespace`, and its result to `target`."""

    def __init__(self, named: NamedEquation, namespace: ColumnNamespace, target: Column) -> None:
        self.named, self.namespace, self.target = named, namespace, target
        self.matches = matching.match_columns(namespace, named.equation, named.name)
        self.required_columns = [self.matches[variable.name] for variable in named.equation.required_inputs]
        if _can_determine_target(namespace, self.required_columns, target):
            option = format_option("target")
            raise InputError(f"{named.name} uses the measured {target.name} itself. Check the formula and {option}.")

    def drop_excluded_rows(self, rows: BoolArray, notes: list[str]) -> BoolArray:
        """Return `rows` without those that violate a stated condition on the inputs, or that the ledger changed."""
        equation, name, row_numbers = self.named.equation, self.named.name, self.namespace.table.row_numbers
        if stated := [condition for condition in equation.conditions if not condition.is_inferred]:
            rows, dropped = filter_by_conditions(stated, self._read_columns(equation, []), rows)
            notes += [
                Message("evaluation.dropped_by_condition", rows=row_numbers[mask], name=name, condition=condition.text)
                for condition, mask in dropped
            ]
        if equation.held_out and equation.held_out.amendments:
            # The ledger's row numbers apply only to the table that was fitted, so its rows are identified by value.
            is_amended = rows.copy()
            columns = {symbol: values[rows] for symbol, values in self._read_columns(equation, []).items()}
            is_amended[rows] = equation.held_out.find_amended_rows(equation, columns, self._read_measured([])[rows])
            if is_amended.any():
                notes.append(Message("evaluation.dropped_by_ledger", rows=row_numbers[is_amended], name=name))
            rows = rows & ~is_amended
        return rows

    def predict(self, rows: BoolArray, notes: list[str]) -> ModelPredictions:
        original, name = self.named.equation, self.named.name
        matching.check_units(self.namespace, original, {**self.matches, original.target.name: self.target}, name)
        notes += [*self.named.notes, *matching.describe_matches(self.namespace, original, self.matches, name)]
        equation = matching.restrict_to_inputs(original, self.matches, name, notes)
        columns = {symbol: values[rows] for symbol, values in self._read_columns(equation, notes).items()}
        notes += describe_unchecked_conditions(equation, name, columns)
        measured = self._read_measured(notes)[rows]
        predicted = direct = np.broadcast_to(equation.evaluate(columns), measured.shape)
        basis, indices = determine_basis(equation, name, columns, measured, notes)
        if indices is not None:
            predicted = np.where(indices >= 0, equation.held_out_predictions[indices], direct)
        units = equation.target.unit, self.target.variable.unit
        predicted, direct = (convert_unit_values(values, *units, name) for values in (predicted, direct))
        is_outside = np.broadcast_to(equation.outside(columns), measured.shape)
        return ModelPredictions(name, basis, predicted, direct, is_outside, original, columns, indices, self.named.path)

    def _read_columns(self, equation: Equation, notes: list[str]) -> Columns:
        inputs = matching.convert_inputs(equation, self.matches, notes)
        return inputs | read_condition_columns(self.namespace, equation, notes)

    def _read_measured(self, notes: list[str]) -> FloatArray:
        variable = replace(self.named.equation.target, name=self.target.name)
        return matching.convert_column(self.target, variable, False, notes)


def _can_determine_target(namespace: ColumnNamespace, columns: Sequence[Column], target: Column) -> bool:
    """Return whether the source columns of `columns` include all those of `target`."""
    return set(namespace.list_source_columns([target])) <= set(namespace.list_source_columns(columns))
