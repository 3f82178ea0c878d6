"""Spells a parameter as the calling interface does: a Python keyword, a command-line flag or a study.toml key."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_READ_TABLE_KEYWORDS = ("sheet", "header_row", "encoding", "delimiter", "decimal", "units", "rename")


def format_keyword(name: str, value: Any) -> str:
    """Return the Python spelling of the parameter `name`, with `value` unless that is None."""
    if name in _READ_TABLE_KEYWORDS:
        return f"read_table({name}={'...' if value is None else repr(value)})"
    return f"`{name}`" if value is None else f"{name}={value!r}"


option_formatter: ContextVar[Callable[[str, Any], str]] = ContextVar("option_formatter", default=format_keyword)
"""The calling interface sets this for its own thread. Executors pass it on to tasks, so it must be picklable."""


def format_option(name: str, value: Any = None) -> str:
    """Return the caller's spelling of the Python keyword `name` and its `value`, such as `max_size=2`."""
    return option_formatter.get()(name, value)
