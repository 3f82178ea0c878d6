"""Spells the library's parameters as command-line flags or as keys of study.toml, for messages."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

_IRREGULAR_FLAGS = {
    "anchors": "--anchor",
    "constants": "--constant",
    "descriptions": "--describe",
    "directory": "--out",
    "engine_options": "--engine-option",
    "equations": "--equation",
    "input_sets": "--compare-inputs",
    "language": "--to",
    "n_jobs": "--jobs",
    "pi_groups": "--pi-group",
    "ranges": "--range",
    "subsets": "--subset",
    "surrogates": "--surrogate",
    "time_limit": "--time",
    "units": "--unit",
    "variations": "--compare-hidden",
}


def format_flag(name: str, value: Any) -> str:
    """Return the flag for the Python keyword `name`, with `value` quoted so that it can be pasted."""
    flag = _IRREGULAR_FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{flag.removeprefix('--')}"
    if isinstance(value := _list_assignments(value), list | tuple):
        return " ".join(format_flag(name, item) for item in value)
    text = str(value)
    # Windows' Command Prompt has only double quotes, but in those a POSIX shell expands or ends at these characters.
    if re.fullmatch(r"[\w.-]+", text, re.ASCII) or re.search(r'["`$\\]|!(?!=)', text):
        return f"{flag} {shlex.quote(text)}"
    return f'{flag} "{text}"'


def format_study_key(keys: Mapping[str, str], name: str, value: Any) -> str:
    """Return the TOML for the Python keyword `name` if it is among the study file's `keys`, and otherwise its flag."""
    if name not in keys:
        return format_flag(name, value)
    if value is None:
        return keys[name]
    return f"{keys[name]} = {json.dumps(_list_assignments(value), ensure_ascii=False, default=str)}"


def _list_assignments(value: Any) -> Any:
    return [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
