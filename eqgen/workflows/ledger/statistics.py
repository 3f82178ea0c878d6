"""Notes on what a ledger changed, and on the scores of equations before and after."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data import DatasetOptions, Table
from eqgen.data.cells import format_cell
from eqgen.data.ledger.apply import clear_invalid_cells, mask_rows
from eqgen.data.ledger.entries import Alias, Correction, Entry, Ledger, RowSpans
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.models import Evaluation, evaluate_models
from eqgen.evaluation.references import EquationLike, resolve_equation
from eqgen.model_selection import Scores, compute_scores


def describe_entry(entry: Entry, rows: Sequence[int]) -> tuple[str, str, str]:
    """Return the tests that `entry` selects, whose row numbers are `rows`, its change to them, and its reason."""

    def format_value(value: float | str) -> str:
        return f'"{value}"' if isinstance(value, str) else format_cell(value)

    tests = Message("ledger.rows", rows=np.array(rows)) if rows else Message("ledger.no_rows")
    if isinstance(entry, Correction):
        old, new = format_value(entry.old), format_value(entry.new)
        return tests, Message("ledger.corrected", column=entry.column, old=old, new=new), entry.reason
    selector: str = entry.study and Message("ledger.study", study=entry.study)
    if isinstance(entry, Alias):
        return selector or tests, Message("ledger.aliased", group=entry.same_as), entry.reason
    if selector := Message("ledger.repeats") if entry.repeats else entry.where or selector:
        tests = Message("ledger.selection", selector=selector, rows=tests)
    return tests, Message("ledger.excluded"), entry.reason


def describe_changes(ledger: Ledger, table: Table) -> list[str]:
    """Return a note for each reason in `ledger`, whose exclusions are expanded. `table` is the original."""
    spans: dict[tuple[str, str], RowSpans] = {}
    for kind, entries in (("excluded", ledger.exclude), ("corrected", ledger.correct)):
        for entry in entries:
            spans[kind, entry.reason] = spans.get((kind, entry.reason), ()) + entry.rows
    notes: list[str] = []
    for (kind, reason), rows in spans.items():
        if len(row_numbers := table.row_numbers[mask_rows(table, rows, "The ledger")]):
            notes.append(Message("ledger.changed_rows", kind=kind, rows=row_numbers, reason=reason))
    if ledger.alias:
        notes.append(Message("ledger.aliases", reasons=list(dict.fromkeys(entry.reason for entry in ledger.alias))))
    return notes


def describe_scores(
    original: Table, amended: Table, options: DatasetOptions, equations: Iterable[EquationLike]
) -> list[str]:
    """Return a note for each of `equations` with its scores on `original` and on `amended`."""
    notes: list[str] = []
    for equation in equations:
        try:
            evaluations = [evaluate_without_ledger(table, options, equation) for table in (original, amended)]
        except InputError as error:
            notes.append(Message("ledger.unscored", reason=str(error).splitlines()[0]))
            continue
        before, after = (compute_scores(item.dataset.measured, item.models[0].predicted) for item in evaluations)
        notes.append(describe_score_change(evaluations[0].models[0].name, before, after))
    return notes


def describe_score_change(name: str, before: Scores, after: Scores) -> Message:
    def describe(scores: Scores) -> Message:
        if scores.cov is not None:
            return Message("ledger.ratio_scores", n=scores.n, mean=scores.mean, cov=scores.cov)
        return Message("ledger.rmse_score", n=scores.n, rmse=np.nan if scores.rmse is None else scores.rmse)

    return Message("ledger.score_change", name=name, before=describe(before), after=describe(after))


def evaluate_without_ledger(
    table: Table, options: DatasetOptions, source: EquationLike, row_numbers: IntArray | None = None
) -> Evaluation:
    """Evaluate the equation `source` on the rows that have numbers, including those that its own ledger excluded."""
    table = clear_invalid_cells(table, np.ones(len(table), dtype=bool))
    named = resolve_equation(source, [column.variable for column in ColumnNamespace(table, options.define).columns])
    if (held_out := named.equation.held_out) and held_out.amendments:
        source = replace(named.equation, held_out=replace(held_out, amendments=None))
    evaluation = evaluate_models(table, options, [source], row_numbers)
    return replace(evaluation, models=(replace(evaluation.models[0], name=named.name),))
