"""Tracks the rows of a ledger's entries in a data file that may have been sorted or edited since the last run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.ledger.apply import mask_rows
from eqgen.data.ledger.entries import Ledger, parse_row_span
from eqgen.data.ledger.lock import EntryKey, LedgerLock, LockedTest, RowCells, find_rows, index_entries
from eqgen.data.table import Table


def resolve_rows(
    ledger: Ledger, table: Table, lock: LedgerLock | None = None, accept_current: bool = False
) -> dict[EntryKey, list[int]]:
    """Return the current row numbers of each entry of `ledger` that has rows, tracking those that are in `lock`.

    Raise InputError if an entry is ambiguous, unless `accept_current` takes its rows as typed.
    """
    keys = [key for key in index_entries(ledger) if key.rows]
    if lock is None or not keys:
        return {key: _read_rows(key, table) for key in keys}
    is_same_order = lock.order.is_preserved_in(table)
    located = _locate_tests(lock, table, is_same_order)
    rows = {}
    for key in keys:
        if key in lock.tests and all(test in located for test in lock.tests[key]):
            rows[key] = [located[test] for test in lock.tests[key]]
        elif not accept_current and (ambiguity := _describe_ambiguity(key, keys, lock, is_same_order)):
            entry = f'[[ledger.{key.kind}]] has rows {", ".join(key.rows)} ("{key.reason:.60}")'
            raise InputError(f"{entry}, {ambiguity}. {format_confirmation_hint()}")
        else:
            rows[key] = _read_rows(key, table)
    return rows


def renumber_ledger(ledger: Ledger, table: Table, rows: Mapping[EntryKey, list[int]]) -> tuple[Ledger, list[str]]:
    """Return `ledger` with the current row numbers, and a note on each entry whose tests have moved."""
    notes: list[str] = []
    entries: dict[str, Any] = dict.fromkeys(vars(ledger), ())
    for key, entry in index_entries(ledger).items():
        if key.rows and not _matches_rows(key, rows[key], table.row_numbers):
            notes.append(Message("data.ledger_rows_moved", old_rows=key.rows, new_rows=list(map(str, rows[key]))))
            entry = replace(entry, rows=tuple(rows[key]))
        entries[key.kind] += (entry,)
    return Ledger(**entries), notes


def format_confirmation_hint() -> str:
    option = format_option("current_rows", True)
    return f"Check the row numbers against the file as it is now, and then give {option} to eqgen run or eqgen ledger."


def _locate_tests(lock: LedgerLock, table: Table, is_same_order: bool) -> dict[LockedTest, int]:
    """Return the current row of each locked test that can be identified. Copies of one test get different rows."""
    current_names = {column.name for column in table.columns}
    names = [name for name in lock.columns if name in current_names]

    def select_cells(test: LockedTest) -> RowCells:
        return tuple(cell for name, cell in zip(lock.columns, test.cells, strict=True) if name in current_names)

    tests = dict.fromkeys(test for entry_tests in lock.tests.values() for test in entry_tests)
    matches = find_rows(table, names if 2 * len(names) > len(lock.columns) else [], set(map(select_cells, tests)))
    located: dict[LockedTest, int] = {}
    claimed: set[int] = set()
    for test in sorted(tests, key=lambda test: test.row not in matches[select_cells(test)]):
        rows = matches[select_cells(test)]
        free_rows = [row for row in rows if row not in claimed]
        if len(rows) >= test.copy_count and free_rows:  # With fewer copies, the locked one may have been deleted.
            located[test] = test.row if test.row in free_rows else free_rows[0]
            claimed.add(located[test])
        elif is_same_order:  # A cell was edited in place.
            located[test] = test.row
    return located


def _read_rows(key: EntryKey, table: Table) -> list[int]:
    return table.row_numbers[mask_rows(table, key.rows, f"[[ledger.{key.kind}]]")].tolist()


def _list_spans(key: EntryKey) -> list[tuple[int, int]]:
    return list(filter(None, map(parse_row_span, key.rows)))


def _matches_rows(key: EntryKey, rows: list[int], row_numbers: IntArray) -> bool:
    """Return whether the entry, read as typed in a table with `row_numbers`, denotes exactly `rows`."""
    spans = _list_spans(key)
    is_typed = np.any([(first <= row_numbers) & (row_numbers <= last) for first, last in spans], axis=0)
    return set(row_numbers[is_typed].tolist()) == set(rows) >= {end for span in spans for end in span}


def _describe_ambiguity(key: EntryKey, keys: list[EntryKey], lock: LedgerLock, is_same_order: bool) -> str:
    """Return why the entry `key`, which cannot be tracked, may not denote its rows as typed, or "" if it does."""
    if key in lock.tests:
        return "but one of those tests has been changed or removed, and rows have moved"
    if not is_same_order:
        return "and rows of the data file have moved since the last run, so it could mean either order"
    for old_key in lock.tests.keys() - keys:
        rows = [test.row for test in lock.tests[old_key]]
        overlaps = any(a <= d and c <= b for a, b in _list_spans(key) for c, d in _list_spans(old_key))
        if overlaps and not any(_matches_rows(entry, rows, np.array(rows)) for entry in (old_key, key)):
            return "and replaces an entry whose rows were numbered before the file was reordered"
    return ""
