"""Relates a table to the fit that produced an equation: which rows were fitted, and which the ledger changed."""

import json
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data import DatasetOptions, Table
from eqgen.data.ledger.apply import apply_ledger, compute_table_fingerprint, find_group_column, mask_changed_rows
from eqgen.data.ledger.entries import Ledger
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.references import EquationLike, resolve_equation
from eqgen.expressions import Columns, Equation
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.held_out import LedgerChanges, compute_row_digests
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.expressions.validity.domain import TrainingSet

_EXACT_TOLERANCE, _MIN_EXACT_FRACTION = 1e-6, 0.05
_ROUNDED_TOLERANCE, _MIN_ROUNDED_FRACTION = 0.005, 0.5
"""Values that were rounded to three digits agree within this tolerance. Fewer matches could be coincidences."""


class PredictionBasis(StrEnum):
    """Whether a model's predictions are independent of the rows that they are scored on."""

    HELD_OUT = "held out"
    NEW_TESTS = "new tests"
    FITTED = "fitted"
    AS_GIVEN = "as given"


def determine_basis(
    equation: Equation, name: str, columns: Columns, measured: FloatArray, notes: list[str]
) -> tuple[PredictionBasis, IntArray | None]:
    """Return the basis and, if it is `HELD_OUT`, each row's index among the held-out predictions, or -1."""
    held_out, training_set = equation.held_out, equation.training_set
    if held_out:
        indices = held_out.find_indices(equation, columns, measured)
        if training_set and (is_new := indices < 0).any() and training_set.has_measured(np.array(held_out.measured)):
            new_columns = {symbol: values[is_new] for symbol, values in columns.items()}
            indices[is_new] = _find_rounded_rows(training_set, new_columns, measured[is_new])
        if count := int((indices >= 0).sum()):
            if new_count := len(indices) - count:
                notes.append(Message("evaluation.partly_held_out", name=name, count=count, new_count=new_count))
            else:
                notes.append(Message("evaluation.held_out", name=name, count=count))
            return PredictionBasis.HELD_OUT, indices
    elif training_set:
        if count := count_fitted_rows(training_set, columns, measured):
            notes.append(Message("evaluation.fitted", name=name, count=count))
            return PredictionBasis.FITTED, None
    else:
        bounded = [bound.expression for bound in equation.validity]
        if (
            not bounded
            or compute_observed_bounds(bounded, evaluate_terms(equation.terms, columns)) != equation.validity
        ):
            return PredictionBasis.AS_GIVEN, None
        notes.append(Message("evaluation.fitted_range", name=name))
        return PredictionBasis.FITTED, None
    notes.append(Message("evaluation.new_tests", name=name))
    return PredictionBasis.NEW_TESTS, None


def count_fitted_rows(training_set: TrainingSet, columns: Columns, measured: FloatArray) -> int:
    """Return how many of these rows are in `training_set`, or 0 if the matches are few enough to be coincidences."""
    count = int((training_set.find_rows(columns, measured, _EXACT_TOLERANCE) >= 0).sum())
    if count >= _MIN_EXACT_FRACTION * min(len(measured), len(training_set)):
        return count
    return int((_find_rounded_rows(training_set, columns, measured) >= 0).sum())


def attach_ledger(equation: Equation, original: Table, selection: DatasetOptions, ledger: Ledger) -> Equation:
    """Return `equation` and its alternatives with `ledger`, and digests of the `original` rows that it changes."""
    exclusions = tuple(entry for entry in ledger.exclude if entry.rows)  # A condition may select no row.
    if not (ledger := replace(ledger, exclude=exclusions)):
        return equation
    rows, namespace = mask_changed_rows(original, ledger), ColumnNamespace(original, selection.define)
    corrections = tuple(replace(entry, column=original.get_column(entry.column).name) for entry in ledger.correct)
    content = {
        "table": compute_table_fingerprint(original),
        "columns": [column.name for column in original.columns],
        "group": group.name if (group := find_group_column(original, selection.group)) else "none",
        "entries": replace(ledger, correct=corrections).to_toml(),
    }

    def attach_changes(member: Equation) -> Equation:
        assert member.held_out is not None
        inputs = [namespace.get_column(variable.name) for variable in member.required_inputs]
        columns = {c.name: (c.labels if c.name in member.categories else c.values)[rows] for c in inputs}
        digests = compute_row_digests(member, columns, namespace.get_column(selection.target).values[rows])
        changes = LedgerChanges(" ".join(digests), json.dumps(content))
        return replace(member, held_out=replace(member.held_out, amendments=changes))

    return replace(attach_changes(equation), alternatives=tuple(map(attach_changes, equation.alternatives)))


def apply_study_ledger(table: Table, equations: Iterable[EquationLike], define: Iterable[str]) -> Table:
    """Return `table` with the ledger applied of the first of `equations` that was fitted to this same table."""
    variables = [column.variable for column in ColumnNamespace(table, tuple(define)).columns]
    for named in (resolve_equation(source, variables) for source in equations):
        if not (changes := named.equation.held_out and named.equation.held_out.amendments):
            continue
        try:
            content = json.loads(changes.ledger)
            if content["table"] != compute_table_fingerprint(table):
                continue
            names = dict(zip(content["columns"], (column.name for column in table.columns), strict=True))
            ledger, group = read_ledger(named.equation), names.get(content["group"], "none")
            corrections = tuple(replace(entry, column=names[entry.column]) for entry in ledger.correct)
        except ValueError, KeyError, TypeError, RecursionError:
            raise InputError(f"The ledger in {named.name} is damaged. Run its study again.") from None
        amended = apply_ledger(table, replace(ledger, correct=corrections), group)
        counts = (
            Message("evaluation.ledger_exclusions", count=len(table) - len(amended)),
            Message("evaluation.ledger_corrections", count=len(ledger.correct)),
            Message("evaluation.ledger_aliases", count=len(ledger.alias)),
        )
        note = Message("evaluation.applied_ledger", name=named.name, changes=[c for c in counts if c.values["count"]])
        return replace(amended, notes=(*table.notes, note))
    return table


def read_ledger(equation: Equation) -> Ledger:
    """Return the ledger that is attached to `equation`, with the row numbers of the table that it was fitted to."""
    changes = equation.held_out and equation.held_out.amendments
    return Ledger.from_toml(json.loads(changes.ledger)["entries"]) if changes else Ledger()


def _find_rounded_rows(training_set: TrainingSet, columns: Columns, measured: FloatArray) -> IntArray:
    """Return each row's index in `training_set` within the rounding tolerance, or -1."""
    if len(training_set.columns) + (training_set.measured is not None) >= 3:  # In fewer, different rows often agree.
        indices = training_set.find_rows(columns, measured, _ROUNDED_TOLERANCE)
        if (indices >= 0).sum() >= _MIN_ROUNDED_FRACTION * min(len(measured), len(training_set)):
            return indices
    return np.full(len(measured), -1)
