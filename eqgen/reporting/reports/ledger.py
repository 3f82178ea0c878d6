"""The output of `eqgen ledger`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eqgen.core.messages import Message
from eqgen.reporting.renderers.console import format_section, format_table
from eqgen.workflows.ledger.editing import ListedEntry
from eqgen.workflows.ledger.statistics import describe_entry


def format_console(entries: Sequence[ListedEntry], path: Path, is_changed: bool) -> list[str]:
    rows = [(str(item.number), *describe_entry(item.entry, item.rows)) for item in entries]
    table = format_table([("", "tests", "change", "reason"), *rows], "><<<") if rows else Message("ledger.empty")
    return [format_section(Message("ledger.title", path=path), table), Message("ledger.rerun", path=path) * is_changed]


def list_records(entries: Sequence[ListedEntry]) -> list[dict[str, Any]]:
    return [{"number": item.number, "kind": item.kind, **vars(item.entry), "rows": item.rows} for item in entries]
