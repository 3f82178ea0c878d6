"""Reads an equation's variables from a pandas or polars DataFrame."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from eqgen.core.errors import InputError
from eqgen.expressions.ast.names import collapse_whitespace
from eqgen.expressions.ast.nodes import Variable


def read_frame(frame: Any, required: Iterable[Variable], optional: Iterable[Variable]) -> dict[str, Any]:
    """Return the columns of `frame` by identifier. A header in another unit does not match: none is converted."""
    labels: dict[str, list[Any]] = {}
    for index, label in enumerate(frame.columns):
        labels.setdefault(collapse_whitespace(label) if isinstance(label, str) else f"x{index}", []).append(label)
    columns = {}
    for variable, is_required in (dict.fromkeys(optional, False) | dict.fromkeys(required, True)).items():
        name, unit = variable.name, variable.unit
        with_unit = [f"{name} [{unit}]", f"{name} ({unit})"]
        if not unit:  # A typed formula takes the column's unit, if only one is offered.
            with_unit = [label for label in labels if label.startswith((f"{name} [", f"{name} ("))]
            with_unit = with_unit if len(with_unit) == 1 and name not in labels else []
        headers = [header for header in (collapse_whitespace(variable.header), *with_unit, name) if header]
        matches = next((labels[header] for header in headers if header in labels), [])
        if len(matches) == 1:
            columns[name] = np.asarray(frame[matches[0]])
        elif matches:
            raise InputError(f'The DataFrame has {len(matches)} columns "{matches[0]}". Keep one.')
        elif is_required:
            raise InputError(
                f'The DataFrame has no column "{headers[0]}". Add or rename one, or call eqgen.predict, which matches '
                "other headers and converts units."
            )
    return columns
