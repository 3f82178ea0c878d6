"""Formats lists, counts and row numbers for messages, and values for JSON."""

import math
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eqgen.core.arrays import IntArray

_MAX_ROW_RANGES = 8


def format_list(items: Sequence[str], quoted: bool = False, conjunction: str = "and", max_items: int = 30) -> str:
    """Return "a, b and c". Items beyond `max_items` are only counted."""
    words = [f'"{item}"' if quoted else item for item in items[:max_items]]
    if len(items) > max_items:
        words.append(f"{len(items) - max_items:,} more")
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_row_numbers(row_numbers: IntArray) -> str:
    """Return "row 4" or "5 rows (4, 10-13)"."""
    if len(row_numbers) == 1:
        return f"row {row_numbers[0]}"
    starts = [0, *(row_numbers[1:] - row_numbers[:-1] != 1).nonzero()[0][:_MAX_ROW_RANGES] + 1]
    bounds = [(row_numbers[start], row_numbers[stop - 1]) for start, stop in zip(starts, [*starts[1:], 0], strict=True)]
    ranges = [f"{first}" if first == last else f"{first}-{last}" for first, last in bounds[:_MAX_ROW_RANGES]]
    return f"{len(row_numbers):,} rows ({', '.join(ranges)}{', ...' if len(starts) > _MAX_ROW_RANGES else ''})"


def format_suggestions(query: str, names: Iterable[str]) -> str:
    """Return a question that offers the `names` closest to `query`, or "" if none is close."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        spellings.setdefault(name.casefold().replace("_", ""), []).append(name)
    keys = get_close_matches(query.casefold().replace("_", ""), spellings)
    matches = [name for key in keys for name in spellings[key]]
    return f"Did you mean {format_list(matches, quoted=True, conjunction='or')}?" if matches else ""


def to_json_value(value: Any) -> Any:
    """Return `value` in built-in types for strict JSON: arrays become lists, and non-finite numbers None."""
    if isinstance(value, Mapping):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
