"""Saves a config to an existing study file, and keeps the comments that a user wrote there."""

import re
import tomllib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from eqgen.core.errors import InputError
from eqgen.data.ledger.entries import Ledger
from eqgen.expressions.json_files import write_text_atomically
from eqgen.workflows.study_file import FitConfig

# The comments above the first entry, or at the end of the file, belong to the ledger.
_LEDGER_START = re.compile(r"(?:^[ \t]*(?:#.*)?\n)*(?:^[ \t]*\[\[\s*ledger\b|\Z)", re.MULTILINE)
_CORRECTED_COLUMN = re.compile(r"""^([ \t]*column[ \t]*=[ \t]*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*')""", re.MULTILINE)


def save_config(config: FitConfig, path: Path) -> None:
    """Only the settings pass through tomlkit, which would reorder the ledger's entries."""
    new_settings, _ = _split_text(config.to_toml(path.parent))
    settings, ledger = _split_text(path.read_text(encoding="utf-8-sig"))
    names = (tomlkit.string(entry.column).as_string() for entry in config.ledger.correct)
    ledger = _CORRECTED_COLUMN.sub(lambda match: match[1] + next(names, match[2]), ledger)  # It may have been renamed.
    document, content = tomlkit.parse(settings), tomllib.loads(ledger)
    if content.keys() - {"ledger"} or Ledger.from_toml(content.get("ledger", {})) != config.ledger:
        raise InputError(f"{path} cannot be updated. Move its ledger to the end, under [[ledger.KIND]] headings.")
    _merge_tables(document, tomllib.loads(new_settings))
    write_text_atomically(path, f"{tomlkit.dumps(document).rstrip()}\n{ledger}")


def _split_text(text: str) -> tuple[str, str]:
    match = _LEDGER_START.search(text)
    assert match is not None
    return text[: match.start()], text[match.start() :]


def _merge_tables(document: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    """Change only the keys of `document` that differ from `values`."""
    for key in set(document) - set(values):
        del document[key]
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(document.get(key), MutableMapping):
            _merge_tables(document[key], value)
        elif document.get(key) != value:
            document[key] = value
