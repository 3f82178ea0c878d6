"""study.lock records the cells of each row that a ledger names, so that its entries can be tracked when rows move."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from eqgen.data.column import Role
from eqgen.data.ledger.entries import Entry, Ledger
from eqgen.data.table import Table
from eqgen.expressions import compute_fingerprint, dump_versioned_json, load_versioned_json

_FILE_KIND, _FORMAT_VERSION = "ledger lock", 1

type RowCells = tuple[float | str, ...]


class EntryKey(NamedTuple):
    """A ledger entry as typed. `kind` is "exclude", "correct" or "alias"; `occurrence` numbers identical entries."""

    kind: str
    reason: str
    rows: tuple[str, ...]
    occurrence: int


@dataclass(frozen=True)
class LockedTest:
    """A test's `row` number at the last run, its `cells`, and the number of rows with those cells."""

    row: int
    cells: RowCells
    copy_count: int


@dataclass(frozen=True)
class RowOrder:
    """Digests of a table's row numbers, and of each numeric column in file order and sorted."""

    row_count: int
    row_numbers: str
    columns: Mapping[str, Sequence[str]]

    @classmethod
    def from_table(cls, table: Table, row_count: int | None = None) -> Self:
        numbers = table.row_numbers[:row_count]
        columns = {c.name: c.values[:row_count] for c in table.columns if c.role is Role.INPUT}
        digests = {
            name: [compute_fingerprint({}, values), compute_fingerprint({}, np.sort(values))]
            for name, values in columns.items()
        }
        return cls(len(numbers), compute_fingerprint({}, numbers), digests)

    def is_preserved_in(self, table: Table) -> bool:
        """Return whether no row has moved in `table`. Rows may have been appended, and some columns edited."""
        return self.is_consistent_with(self.from_table(table, self.row_count))

    def is_consistent_with(self, current: RowOrder) -> bool:
        """Return whether `current` has the same row numbers, no permuted column, and half of the columns unchanged."""
        pairs = [(digests, current.columns[name]) for name, digests in self.columns.items() if name in current.columns]
        is_permuted = any(old[0] != new[0] and old[1] == new[1] for old, new in pairs)
        unchanged_count = sum(old[0] == new[0] for old, new in pairs)
        return current.row_numbers == self.row_numbers and not is_permuted and 2 * unchanged_count >= max(len(pairs), 1)


@dataclass(frozen=True)
class LedgerLock:
    """`tests` holds the rows of each ledger entry at the last run, and `columns` the names of their cells."""

    order: RowOrder
    columns: tuple[str, ...]
    tests: Mapping[EntryKey, tuple[LockedTest, ...]]

    @classmethod
    def create(cls, table: Table, order: RowOrder, rows: Mapping[EntryKey, Sequence[int]]) -> Self:
        """Lock each entry's `rows` of `table`. Serial numbers are omitted, because they may change with the order."""
        names = tuple(column.name for column in table.columns if column.role is not Role.SERIAL_NUMBER)
        cells = dict(_iter_row_cells(table, names)) if rows else {}
        copies = find_rows(table, names, {cells[row] for numbers in rows.values() for row in numbers})
        tests = {
            key: tuple(LockedTest(row, cells[row], len(copies[cells[row]])) for row in numbers)
            for key, numbers in rows.items()
        }
        return cls(order, names, tests)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Return None if there is no such file."""
        return load_versioned_json(path, _FILE_KIND, _FORMAT_VERSION, cls._from_json) if path.exists() else None

    def has_same_tests(self, other: LedgerLock, key: EntryKey) -> bool:
        """Return False if the rows are in another order in `other`, and the entry `key` denotes other tests there."""
        cells, other_cells = ([test.cells for test in lock.tests[key]] for lock in (self, other))
        return cells == other_cells or self.order.is_consistent_with(other.order)

    def to_json(self) -> str:
        entries = [key._asdict() | {"tests": list(map(asdict, tests))} for key, tests in self.tests.items()]
        return dump_versioned_json(
            _FILE_KIND, _FORMAT_VERSION, {"order": asdict(self.order), "columns": self.columns, "entries": entries}
        )

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> Self:
        columns, order = tuple(map(str, content["columns"])), content["order"]

        def load_test(record: dict[str, Any]) -> LockedTest:
            cells = (c if isinstance(c, str) else float(c) for _, c in zip(columns, record["cells"], strict=True))
            return LockedTest(int(record["row"]), tuple(cells), int(record["copy_count"]))

        tests = {}
        for entry in content["entries"]:
            key = EntryKey(entry["kind"], entry["reason"], tuple(map(str, entry["rows"])), entry["occurrence"])
            tests[key] = tuple(map(load_test, entry["tests"]))
        digests = {name: [in_file, in_sorted] for name, (in_file, in_sorted) in order["columns"].items()}
        return cls(RowOrder(int(order["row_count"]), order["row_numbers"], digests), columns, tests)


def index_entries(ledger: Ledger) -> dict[EntryKey, Entry]:
    indexed: dict[EntryKey, Entry] = {}
    for kind, entries in vars(ledger).items():
        for entry in entries:
            keys = (EntryKey(kind, entry.reason, tuple(map(str, entry.rows)), number) for number in count())
            indexed[next(key for key in keys if key not in indexed)] = entry
    return indexed


def _iter_row_cells(table: Table, names: Sequence[str]) -> Iterator[tuple[int, RowCells]]:
    """Yield each row's number and its cells in the columns `names`: finite numbers, or else text."""
    columns = [
        (
            value if math.isfinite(value) else text or str(value)
            for value, text in zip(c.values.data, c.texts, strict=True)
        )
        for c in map(table.get_column, names)
    ]
    yield from zip(table.row_numbers.tolist(), zip(*columns, strict=True), strict=True)


def find_rows(table: Table, names: Sequence[str], expected: set[RowCells]) -> dict[RowCells, list[int]]:
    """Return the numbers of the rows that hold each of the `expected` cells in the columns `names`."""
    matches: dict[RowCells, list[int]] = {cells: [] for cells in expected}
    for row, cells in _iter_row_cells(table, names) if expected and names else ():
        if cells in matches:
            matches[cells].append(row)
    return matches
