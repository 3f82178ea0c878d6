"""A project: a directory whose study.toml is the only copy of its settings, shared by every tab."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from eqgen.core.errors import InputError
from eqgen.data import Table, build_dataset
from eqgen.data.ledger.apply import apply_ledger, compute_table_fingerprint
from eqgen.data.ledger.lock import LedgerLock
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.references import parse_equation_path
from eqgen.expressions.json_files import compute_digest, write_text_atomically
from eqgen.web.labels import format_label
from eqgen.web.study_text import save_config
from eqgen.workflows.fit.preparation import PreparedFit, prepare_fit
from eqgen.workflows.ledger.editing import read_study_table
from eqgen.workflows.ledger.resolution import ResolvedLedger
from eqgen.workflows.study_file import STUDY_FILE, FitConfig, get_lock_path, load_study_file

type ConfigEdit = Callable[[ProjectState], FitConfig]
type _Snapshot = dict[Path, str | None]
"""The text of the study file and of its lock, or None if one is absent."""


class Stage(IntEnum):
    """How far a config can be resolved: the last stage that raises no error."""

    NOTHING = 0
    TABLE = 1
    COLUMNS = 2
    DATASET = 3
    SEARCH = 4


@dataclass(frozen=True, eq=False)
class ProjectState:
    """`table` is as read. `namespace` adds corrections and defined columns, and `amended` lacks the excluded rows."""

    config: FitConfig
    stage: Stage = Stage.NOTHING
    error: str = ""
    table: Table | None = None
    ledger: ResolvedLedger | None = None
    amended: Table | None = None
    namespace: ColumnNamespace | None = None
    prepared: PreparedFit | None = None

    @cached_property
    def table_fingerprint(self) -> str:
        """A digest of every cell and row number as read."""
        return compute_table_fingerprint(self.table) if self.table else ""

    def require_prepared(self) -> PreparedFit:
        """Return `prepared`, or raise InputError with the reason that there is none."""
        if self.prepared is None:
            raise InputError(self.error or f"Choose a {format_label('target')} in Data first.")
        return self.prepared

    def hash_tests(self, subject: str = "") -> str:
        """Return a directory name for results on `subject` that changes with the tests, so that none is outdated."""
        config = self.require_prepared().config
        text = repr((subject, self.table_fingerprint, config.read_options, config.dataset_options, config.ledger))
        return compute_digest(text.encode(errors="replace"))[:12]


class Project:
    """Every method blocks, and is safe to call from several threads. `state` is replaced, never modified."""

    state: ProjectState
    _signature: tuple[object, object]

    def __init__(self, directory: Path) -> None:
        self.directory, self.path = directory, directory / STUDY_FILE
        self._lock = threading.RLock()
        self._history: list[_Snapshot] = []
        self._table_cache: tuple[object, Table] | None = None
        self._load()

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def reload_if_changed(self) -> None:
        """Take up changes that another program made to the study file or the data file."""
        with self._lock:
            if self._signature != (signature := self._read_signature(self.state.config)):
                if self._signature[0] != signature[0]:  # Undo would overwrite the other program's changes.
                    self._history.clear()
                self._load()

    def edit_config(self, edit: ConfigEdit, required_stage: Stage = Stage.SEARCH) -> None:
        """Save the result of `edit`, unless it fails a stage up to `required_stage` that the project passes now."""
        with self._lock:
            self.reload_if_changed()
            config = edit(self.state)
            if config == self.state.config:
                return
            _check_paths(config, self.state.config)
            if replace(config, settings=self.state.config.settings) != self.state.config:
                config = replace(config, fingerprint="")
            state = self.resolve_config(config)
            if state.error and state.stage < min(self.state.stage, required_stage):
                raise InputError(state.error)
            with self._record_history():
                save_config(config, self.path)
            self.state, self._signature = state, self._read_signature(config)

    def edit_file(self, edit: Callable[[Path, ProjectState], object]) -> None:
        """Call `edit`, which rewrites the study file or raises InputError."""
        with self._lock:
            self.reload_if_changed()
            with self._record_history():
                edit(self.path, self.state)
            self._load()

    def undo(self) -> None:
        with self._lock:
            self.reload_if_changed()
            for path, text in (self._history.pop() if self._history else {}).items():
                if text is None:
                    path.unlink(missing_ok=True)
                else:
                    write_text_atomically(path, text)
            self._load()

    def resolve_config(self, config: FitConfig) -> ProjectState:
        """Return how far `config` can be resolved, with the error that stops it."""
        state, options = ProjectState(config), config.dataset_options
        try:
            table = self._read_table(config)
            state = replace(state, stage=Stage.TABLE, table=table)
            ledger = ResolvedLedger.resolve(config, table)
            amended = apply_ledger(table, ledger.expanded, options.group)
            if options.where:
                ColumnNamespace(amended, options.define).filter_rows(options.where, [])
            namespace = ColumnNamespace(amended.before_exclusions or amended, options.define)
            state = replace(state, stage=Stage.COLUMNS, ledger=ledger, amended=amended, namespace=namespace)
            if not options.target:
                return state
            try:
                return replace(state, stage=Stage.SEARCH, prepared=prepare_fit(table, config))
            except InputError:
                build_dataset(amended, options)  # If this succeeds, the error is in the search's settings.
                state = replace(state, stage=Stage.DATASET)
                raise
        except InputError as error:
            return replace(state, error=str(error))

    def _load(self) -> None:
        config = load_study_file(self.path)
        if not isinstance(config, FitConfig):
            raise InputError(f"{self.path} is a study by eqgen {config.command}. The app opens those of eqgen fit.")
        signature = self._read_signature(config)
        self.state, self._signature = self.resolve_config(config), signature
        self._lock_ledger_rows()

    def _lock_ledger_rows(self) -> None:
        """Lock entries that were typed into the study file, so that they follow their tests if the data is sorted."""
        state, path = self.state, get_lock_path(self.path)
        if not (state.ledger and state.ledger.source_lock.tests) or (state.config.fingerprint and not state.prepared):
            return
        if not (saved := LedgerLock.load(path)) or state.ledger.source_lock.tests.keys() - saved.tests.keys():
            write_text_atomically(path, state.ledger.source_lock.to_json())

    def _read_table(self, config: FitConfig) -> Table:
        assert config.data is not None
        key = config.data.resolve(), _stat_file(config.data), config.read_options
        if not self._table_cache or self._table_cache[0] != key:
            self._table_cache = key, read_study_table(config)
        return self._table_cache[1]

    def _read_signature(self, config: FitConfig) -> tuple[object, object]:
        return _stat_file(self.path), config.data and _stat_file(config.data)

    @contextmanager
    def _record_history(self) -> Iterator[None]:
        paths = self.path, get_lock_path(self.path)
        snapshot = {path: path.read_bytes().decode() if path.exists() else None for path in paths}
        yield
        self._history.append(snapshot)


def _stat_file(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_mtime_ns, status.st_size) if path.is_file() else None


def check_formula(text: str) -> None:
    """Raise InputError if `text`, typed in the browser, names a file, which could be outside the project."""
    if parse_equation_path(text.strip()):
        raise InputError(f'"{text}" names a file. Type a formula, or choose a reference from the list.')


def _check_paths(config: FitConfig, previous: FitConfig) -> None:
    def list_texts(source: FitConfig) -> set[str]:
        return {*source.compare, *(value for value in vars(source.steering).values() if isinstance(value, str))}

    for text in list_texts(config) - list_texts(previous):
        check_formula(text)
