"""Resolves a study's ledger against the current data file, and verifies it with the study's lock file."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from eqgen.core.errors import InputError
from eqgen.data import Table
from eqgen.data.ledger.entries import Ledger
from eqgen.data.ledger.lock import LedgerLock, RowOrder
from eqgen.data.ledger.row_tracking import format_confirmation_hint, renumber_ledger, resolve_rows
from eqgen.workflows.ledger.exclusions import expand_exclusions
from eqgen.workflows.study_file import STUDY_FILE, StudyConfig, get_lock_path


@dataclass(frozen=True)
class ResolvedLedger:
    """`ledger` has the current row numbers, and `expanded` also has every exclusion as rows.

    `lock` is for a new study file, `source_lock` for the loaded one.
    `is_verified` is False if there was no lock to prove that the rows have not moved.
    """

    ledger: Ledger
    expanded: Ledger
    lock: LedgerLock
    source_lock: LedgerLock
    is_verified: bool
    notes: tuple[str, ...]

    @classmethod
    def resolve(cls, config: StudyConfig, table: Table) -> Self:
        saved_lock = LedgerLock.load(get_lock_path(config.path)) if config.path else None
        rows = resolve_rows(config.ledger, table, saved_lock, config.accepts_current_rows)
        ledger, notes = renumber_ledger(config.ledger, table, rows)
        order = RowOrder.from_table(table)
        lock = source_lock = LedgerLock.create(table, order, rows)
        if ledger != config.ledger:
            lock = LedgerLock.create(table, order, resolve_rows(ledger, table))
        is_verified = bool(saved_lock) or config.accepts_current_rows
        expanded = expand_exclusions(table, ledger, config.dataset_options)
        return cls(ledger, expanded, lock, source_lock, is_verified, tuple(notes))

    def check_fingerprint(self, expected: str, compute_fingerprint: Callable[[Ledger], str]) -> None:
        """Without a lock, require the first run's fingerprint, `expected`, either before or after the ledger."""
        if self.is_verified or not expected or not self.lock.tests:
            return
        with suppress(InputError):
            if expected in (compute_fingerprint(ledger) for ledger in (self.expanded, Ledger())):
                return
        raise InputError(
            "The tests are not those on which this study was first run, and there is no study.lock to tell which "
            f"tests the ledger's rows were. {format_confirmation_hint()}"
        )

    def format_lock_file(self, directory: Path, source: Path | None) -> dict[str, str]:
        """Return {file name: JSON} of the lock in `directory`, for the study file `source`, or a new one if None."""
        path = get_lock_path(directory / (source.name if source else STUDY_FILE))
        saved_lock = LedgerLock.load(path)  # This also refuses to replace a file of another kind.
        if saved_lock and not self.is_verified:
            for key in saved_lock.tests.keys() & self.lock.tests.keys():
                if not saved_lock.has_same_tests(self.lock, key):
                    raise InputError(
                        f"The ledger's rows {', '.join(key.rows)} are other tests than when the study in {directory} "
                        "was saved, as the data has been reordered. Correct them, or choose another output directory."
                    )
        return {path.name: (self.source_lock if source else self.lock).to_json()}
