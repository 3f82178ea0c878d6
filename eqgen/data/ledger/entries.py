"""The ledger's entries (exclusions, corrections and group aliases), and their TOML form in a study file."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, fields
from itertools import groupby
from numbers import Integral, Real
from typing import Any, Self

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list

RowSpans = tuple[int | str, ...]
"""The file's row numbers, singly or as inclusive spans such as "10-13"."""

_ROW_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


@dataclass(frozen=True)
class Exclusion:
    """Selects `rows`, the group `study`, the rows that satisfy `where`, or `repeats` of an earlier row."""

    reason: str
    rows: RowSpans = ()
    study: str = ""
    where: str = ""
    repeats: bool = False


@dataclass(frozen=True)
class Correction:
    """`old` is the expected content of `column` in each of `rows`. "" stands for an empty cell."""

    rows: RowSpans
    column: str
    old: float | str
    new: float | str
    reason: str


@dataclass(frozen=True)
class Alias:
    """Assigns `rows`, or all rows labelled `study`, to the group `same_as`."""

    same_as: str
    reason: str
    rows: RowSpans = ()
    study: str = ""


Entry = Exclusion | Correction | Alias
_ENTRY_TYPES: dict[str, type[Entry]] = {"exclude": Exclusion, "correct": Correction, "alias": Alias}
_SELECTOR_KEYS = ("rows", "study", "where", "repeats")


@dataclass(frozen=True)
class Ledger:
    exclude: tuple[Exclusion, ...] = ()
    correct: tuple[Correction, ...] = ()
    alias: tuple[Alias, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.exclude or self.correct or self.alias)

    def __add__(self, other: Ledger) -> Ledger:
        return Ledger(self.exclude + other.exclude, self.correct + other.correct, self.alias + other.alias)

    def to_toml(self) -> dict[str, list[dict[str, Any]]]:
        return {kind: list(map(_serialize_entry, entries)) for kind, entries in vars(self).items() if entries}

    @classmethod
    def from_toml(cls, table: Any) -> Self:
        kinds = format_list(list(_ENTRY_TYPES), conjunction="or")
        if not isinstance(table, Mapping):
            raise InputError(f"The ledger must hold lists of entries under {kinds}.")
        entries: dict[str, Any] = {}
        for kind, records in table.items():
            if kind not in _ENTRY_TYPES:
                raise InputError(f'The ledger has no "{kind}". Use {kinds}.')
            if not isinstance(records, list | tuple) or not all(isinstance(record, Mapping) for record in records):
                raise InputError(f"ledger.{kind} must be a list of entries. Head each with [[ledger.{kind}]].")
            entries[kind] = tuple(_parse_entry(kind, index, record) for index, record in enumerate(records))
        return cls(**entries)


def format_entry_name(kind: str, index: int) -> str:
    return f"Entry {index + 1} of [[ledger.{kind}]]"


def parse_row_span(span: int | str) -> tuple[int, int] | None:
    """Return the first and the last row number of `span`, or None if it is malformed or descending."""
    match = _ROW_SPAN.fullmatch(str(span))
    return (int(match[1]), int(match[2] or match[1])) if match and int(match[1]) <= int(match[2] or match[1]) else None


def compress_rows(row_numbers: Iterable[int]) -> RowSpans:
    """Return ascending `row_numbers` with each run of three or more as one span."""
    spans: list[int | str] = []
    for _, pairs in groupby(enumerate(map(int, row_numbers)), key=lambda pair: pair[1] - pair[0]):
        run = [row for _, row in pairs]
        spans += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return tuple(spans)


def _serialize_entry(entry: Entry) -> dict[str, Any]:
    record = {key: value for key, value in vars(entry).items() if value not in ((), "", False) or key in ("old", "new")}
    items = sorted(record.items(), key=lambda item: (item[0] not in _SELECTOR_KEYS, item[0] == "reason"))
    return {key: list(value) if key == "rows" else value for key, value in items}


def _parse_entry(kind: str, index: int, record: Mapping[str, Any]) -> Entry:
    entry_type, name = _ENTRY_TYPES[kind], format_entry_name(kind, index)
    defaults = {field.name: field.default for field in fields(entry_type)}
    if unknown := [key for key in record if key not in defaults]:
        raise InputError(f'{name} has "{unknown[0]}", which is not a valid key. It takes {format_list([*defaults])}.')
    if not isinstance(record.get("reason"), str) or not record["reason"].strip():
        raise InputError(f'{name} gives no reason. Add one that a checker can follow, as in reason = "failed in bond".')
    if missing := [key for key, default in defaults.items() if default is MISSING and key not in record]:
        raise InputError(f"{name} lacks {format_list(missing)}. It takes {format_list([*defaults])}.")
    selectors = [key for key in _SELECTOR_KEYS if key in defaults]
    if sum(key in record for key in selectors) != 1:
        choices = format_list(selectors, conjunction="or")
        raise InputError(f"{name} must say which tests it means. Give either {choices}.")
    return entry_type(**{key: _parse_value(key, value, name) for key, value in record.items()})


def _parse_value(key: str, value: Any, entry_name: str) -> Any:
    if key == "rows":
        spans = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        if not spans or not all(map(parse_row_span, spans)):
            raise InputError(f'{entry_name} has rows = {value!r:.60}. Give row numbers, as in rows = [4, "10-13"].')
        return tuple(span if isinstance(span, str) else int(span) for span in spans)
    if key == "repeats":
        if value is not True:
            raise InputError(f"{entry_name} has repeats = {value!r:.60}. Give repeats = true, or remove the entry.")
        return value
    is_cell = key in ("old", "new")
    if isinstance(value, str) and (is_cell or value.strip()):
        return value
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value) and key != "column":
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if is_cell else f"{number:.15g}"
    raise InputError(f"{entry_name} has {key} = {value!r:.60}. Give {'a number, or ' * is_cell}text in quotes.")
