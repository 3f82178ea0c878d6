"""Applies the ledger of one study to the table of another command."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from eqgen.core.config import check_keys, load_toml
from eqgen.core.errors import InputError
from eqgen.data import DatasetOptions, Table
from eqgen.data.ledger.apply import apply_ledger
from eqgen.data.ledger.entries import Ledger
from eqgen.data.ledger.lock import LedgerLock, index_entries
from eqgen.data.ledger.row_tracking import renumber_ledger, resolve_rows
from eqgen.evaluation.fitted_columns import restore_fitted_columns
from eqgen.evaluation.references import EquationLike
from eqgen.workflows.ledger.statistics import describe_changes, describe_scores
from eqgen.workflows.study_file import get_lock_path, resolve_data_path

type LedgerLike = Mapping[str, Any] | str | PathLike[str] | None
"""The lists "exclude", "correct" and "alias", or a TOML file that has them under `ledger`."""


def clean_table(
    table: Table, source: LedgerLike, options: DatasetOptions, equations: Iterable[EquationLike] = ()
) -> Table:
    """Return `table` with the ledger applied. Its notes list the changes, and score `equations` before and after.

    Its columns regain the names and units with which a saved one of `equations` was fitted to them.
    """
    table = restore_fitted_columns(table, equations, [options.target, options.where, *options.define])
    table, ledger = load_ledger(table, source)
    if not ledger:
        return table
    from eqgen.workflows.ledger.exclusions import expand_exclusions  # It loads pandas, which `check` does not need.

    if not options.target and source and not isinstance(source, Mapping):  # Repeats are compared in the target.
        options = replace(options, target=load_toml(Path(source), _get_study_target))
    ledger = expand_exclusions(table, ledger, options)
    amended = apply_ledger(table, ledger, options.group)
    notes = [*describe_changes(ledger, table), *describe_scores(table, amended, options, equations)]
    return replace(amended, notes=(*amended.notes, *notes))


def load_ledger(table: Table, source: LedgerLike, accept_current: bool = False) -> tuple[Table, Ledger]:
    """Return `table` with a note on each entry whose tests have moved, and the ledger with the current row numbers."""
    if source is None or isinstance(source, Mapping):
        return table, Ledger.from_toml(source or {})
    path = Path(source)
    lock = LedgerLock.load(get_lock_path(path))

    def resolve(content: dict[str, Any]) -> tuple[Table, Ledger]:
        if "data" not in content:  # It is not a study file, whose other keys are irrelevant here.
            check_keys(content, ("format", "ledger"))
        ledger = Ledger.from_toml(content.get("ledger", {}))
        if not (lock or accept_current) and any(key.rows for key in index_entries(ledger)):
            _check_same_data(path, content, table)
        ledger, notes = renumber_ledger(ledger, table, resolve_rows(ledger, table, lock, accept_current))
        return replace(table, notes=(*table.notes, *notes)) if notes else table, ledger

    return load_toml(path, resolve)


def _get_study_target(content: dict[str, Any]) -> str:
    tests = content.get("tests")
    return str(tests.get("target", "")) if isinstance(tests, dict) else ""


def _check_same_data(path: Path, content: dict[str, Any], table: Table) -> None:
    """Without a lock, accept row numbers only from a file that has never been run, and names no other data."""
    data = content.get("data") and resolve_data_path(content["data"], path.parent).resolve()
    if content.get("fingerprint") or (data and data != (table.source and table.source.resolve())):
        raise InputError(
            f'there is no {get_lock_path(path).name} to tell which tests its rows are. Write one with "eqgen run".'
        )
