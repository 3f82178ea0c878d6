"""Lists, adds and removes the ledger entries of a study file. The rest of its text, comments included, is kept.

`table` is the study's data before the ledger, and is read if it is None. A call that raises writes nothing.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import Table, read_table
from eqgen.data.ledger.apply import apply_ledger, mask_rows
from eqgen.data.ledger.entries import Correction, Entry, Ledger, compress_rows
from eqgen.data.ledger.lock import LedgerLock, index_entries
from eqgen.data.namespace import ColumnNamespace
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.json_files import write_text_atomically
from eqgen.workflows.ledger.cleaning import load_ledger
from eqgen.workflows.ledger.resolution import ResolvedLedger
from eqgen.workflows.study_file import StudyConfig, format_ledger, get_lock_path, load_study_file

_TABLE_START = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_ENTRY_HEADING = re.compile(r"[ \t]*\[\[\s*ledger\s*\.\s*(\w+)\s*\]\]")


@dataclass(frozen=True)
class ListedEntry:
    """`number` counts from 1, in the order exclude, correct, alias. `rows` are the current row numbers of `entry`."""

    number: int
    kind: str
    entry: Entry
    rows: tuple[int, ...]


def list_entries(path: Path, table: Table | None = None, accept_current: bool = False) -> list[ListedEntry]:
    config = replace(load_study_file(path), accepts_current_rows=accept_current)
    table = read_study_table(config) if table is None else table
    try:
        resolved = ResolvedLedger.resolve(config, table)
    except InputError as error:  # The numbers are needed to remove the entry that no longer fits.
        lines = (f"  {n}  {key.kind}: {key.reason:.60}" for n, key in enumerate(index_entries(config.ledger), start=1))
        raise InputError("\n".join([str(error), f"The entries of {path} are:", *lines])) from None
    return number_entries(resolved.ledger, resolved.expanded, table)


def number_entries(ledger: Ledger, expanded: Ledger, table: Table) -> list[ListedEntry]:
    """`expanded` is `ledger` with each exclusion as rows of `table`."""
    pairs = zip(index_entries(ledger).items(), index_entries(expanded).values(), strict=True)
    return [
        ListedEntry(
            number, key.kind, entry, tuple(table.row_numbers[mask_rows(table, item.rows, "The ledger")].tolist())
        )
        for number, ((key, entry), item) in enumerate(pairs, start=1)
    ]


def add_entries(
    path: Path, entries: Mapping[str, Any], table: Table | None = None, accept_current: bool = False
) -> None:
    """Append `entries`, the lists "exclude", "correct" and "alias", and lock their rows.

    A correction may omit `old`, which is then read from `table`. In a numeric column, its `new` may then be a formula.
    """
    config = replace(load_study_file(path), accepts_current_rows=accept_current)
    table, group = read_study_table(config) if table is None else table, config.dataset_options.group
    corrected = apply_ledger(table, Ledger(correct=load_ledger(table, path, accept_current)[1].correct), group)
    corrections: list[Correction] = []
    for record in entries.get("correct", ()):
        (correction,) = Ledger.from_toml({"correct": [{"old": "", **record}]}).correct
        completed = (correction,) if "old" in record else tuple(_complete_correction(corrected, correction))
        corrected = apply_ledger(corrected, Ledger(correct=completed), group)
        corrections += completed
    added = replace(Ledger.from_toml({**entries, "correct": []}), correct=tuple(corrections))
    config = replace(config, ledger=config.ledger + added)
    resolved = ResolvedLedger.resolve(config, table)
    apply_ledger(table, resolved.expanded, group)  # Validates the entries together.
    text = _read_text(path)
    addition = format_ledger(added).replace("\n", "\r\n" if "\r\n" in text else "\n")
    _write_study(path, text + addition, config.ledger, resolved.source_lock)


def remove_entries(path: Path, numbers: Collection[int]) -> None:
    """Remove the entries with these `numbers`. The data is not read, so an entry that no longer fits it can go."""
    entries, lock = index_entries(load_study_file(path).ledger), LedgerLock.load(get_lock_path(path))
    if unknown := [number for number in numbers if not 1 <= number <= len(entries)]:
        raise InputError(f"{path} has no entry {unknown[0]}. The number of entries in its ledger is {len(entries)}.")
    retained = [key for number, key in enumerate(entries, start=1) if number not in numbers]
    lists: dict[str, Any] = {kind: tuple(entries[k] for k in retained if k.kind == kind) for kind in vars(Ledger())}
    ledger = Ledger(**lists)
    removed = entries.keys() - retained
    keys_by_kind = {kind: iter([key for key in entries if key.kind == kind]) for kind in vars(ledger)}
    blocks = []
    for block in _TABLE_START.split(_read_text(path)):
        heading = _ENTRY_HEADING.match(block)
        is_removed = heading and next(keys_by_kind.get(heading[1], iter(())), None) in removed
        blocks.append("".join(re.findall(r"(?m)^[ \t]*#.*\n?", block)) if is_removed else block)
    if lock:  # The keys of identical entries are numbered, so they may change.
        pairs = zip(retained, index_entries(ledger), strict=True)
        stale = {key: tests for key, tests in lock.tests.items() if key not in entries}
        lock = replace(lock, tests=stale | {new: lock.tests[old] for old, new in pairs if old in lock.tests})
    _write_study(path, "".join(blocks), ledger, lock)


def read_study_table(config: StudyConfig) -> Table:
    """Return the study's table without the snapshot of its file's bytes, which only `predict` needs."""
    assert config.data is not None
    return replace(read_table(config.data, **config.read_options.to_toml()), snapshot=None)


def _complete_correction(table: Table, correction: Correction) -> Iterator[Correction]:
    """Yield one correction for each distinct pair of the old and the new value in `correction.rows`."""
    column, new = table.get_column(correction.column), correction.new
    indices = np.flatnonzero(mask_rows(table, correction.rows, "The correction"))
    new_cells: list[float | str] = [new] * len(indices)
    if isinstance(new, str) and new.strip() and column.is_numeric:
        try:
            values = np.full(len(table), float(new))
        except ValueError:
            name = make_unique_name("corrected", {column.name for column in table.columns})
            values = ColumnNamespace(table, [f"{name} = {new}"]).columns[-1].values
        if len(invalid := table.row_numbers[indices[~np.isfinite(values[indices])]]):
            raise InputError(f'"{new:.60}" has no finite value in row {invalid[0]}. Give a number for {column.name}.')
        new_cells = [float(f"{value:.12g}") for value in values[indices]]
    rows: dict[tuple[float | str, float | str], list[int]] = {}
    for index, cell in zip(indices, new_cells, strict=True):
        old = float(column.values[index]) if np.isfinite(column.values[index]) else str(column.labels[index])
        rows.setdefault((old, cell), []).append(table.row_numbers[index])
    for (old, cell), numbers in rows.items():
        yield replace(correction, rows=compress_rows(numbers), column=column.name, old=old, new=cell)


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", newline="")


def _write_study(path: Path, text: str, expected: Ledger, lock: LedgerLock | None) -> None:
    """Write `text` if it is the file's present content with the ledger `expected`.

    The directory's output record is not updated, so that a later `fit` refuses to overwrite the edited file.
    """
    is_valid = False
    with suppress(ValueError):
        old, new = (tomllib.loads(version.removeprefix("\ufeff")) for version in (_read_text(path), text))
        is_valid = Ledger.from_toml(new.get("ledger", {})) == expected and old | {"ledger": 0} == new | {"ledger": 0}
    if not is_valid:
        raise InputError(
            f"{path} cannot be edited: its entries are not each under a heading such as [[ledger.exclude]]. "
            f"Edit it by hand, or write a copy with eqgen run and {format_option('directory')}."
        )
    write_text_atomically(path, text)  # First: with an outdated lock, ambiguous rows stop a run.
    if lock:
        write_text_atomically(get_lock_path(path), lock.to_json())
