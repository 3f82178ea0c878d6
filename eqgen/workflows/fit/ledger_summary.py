"""Lists a ledger's entries, and scores the equation before and after they are applied."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.data import Dataset, Table
from eqgen.data.ledger.apply import mask_changed_rows
from eqgen.data.ledger.entries import Ledger
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.expressions import Equation
from eqgen.model_selection import Scores, compute_scores
from eqgen.workflows.ledger.editing import number_entries
from eqgen.workflows.ledger.exclusions import expand_exclusions
from eqgen.workflows.ledger.statistics import describe_entry, describe_score_change, evaluate_without_ledger

_HELD_OUT = "equation, held out"


def summarize_ledger(
    ledger: Ledger, original: Table, table: Table, dataset: Dataset, equation: Equation, compare: Sequence[str]
) -> tuple[Diagnostic, ...]:
    """`table` is `original` with `ledger` applied, and `compare` names other equations to score likewise."""
    if not ledger:
        return ()
    expanded = expand_exclusions(original, ledger, dataset.options)
    equation = replace(equation, conditions=(), training_set=None)
    models: dict[str, Equation | str] = {_HELD_OUT: equation, "equation": replace(equation, held_out=None)}
    models |= {name: name for name in compare}
    rows_before = np.union1d(dataset.row_numbers, original.row_numbers[mask_changed_rows(original, expanded)])
    scores: dict[tuple[str, str], Scores] = {}
    messages = [Message("ledger.statistics"), Message("ledger.selection_bias")]
    for name, model in models.items():
        for stage, source, row_numbers in (("before", original, rows_before), ("after", table, dataset.row_numbers)):
            try:
                evaluation = evaluate_without_ledger(source, dataset.options, model, row_numbers)
                scores[name, stage] = compute_scores(evaluation.dataset.measured, evaluation.models[0].predicted)
                reason = scores[name, stage].reason
            except InputError as error:
                reason = str(error).splitlines()[0]
            if reason:
                messages.append(Message("ledger.stage_unscored", name=name, stage=stage, reason=reason))
    rows = [
        (*key, s.n, *(np.nan if x is None else float(f"{x:.4g}") for x in (s.mean, s.cov, s.r2, s.rmse)))
        for key, s in scores.items()
    ]
    statistics = pd.DataFrame(rows, columns=["of", "ledger", "n", "mean", "COV", "R2", "RMSE"])
    held_out = [item for (name, _), item in scores.items() if name == _HELD_OUT]
    values = {"headline": describe_score_change("Held out", *held_out)} if len(held_out) == 2 else {}
    entries = [describe_entry(item.entry, item.rows) for item in number_entries(ledger, expanded, original)]
    return (
        Diagnostic("ledger", (), pd.DataFrame(entries, columns=["tests", "change", "reason"])),
        Diagnostic("ledger_statistics", tuple(messages), statistics, values),
    )
