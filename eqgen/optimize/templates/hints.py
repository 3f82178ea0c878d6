"""Parses hints on constants: a=0.5 is a starting value, and 0<=a<=1 or a>0 are bounds."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.expressions import Symbol, collect_names, evaluate, parse_expression

_RELATION_PATTERN = re.compile(r"(<=|>=|[<>≤≥=])")
_RELATIONS = {"=": "=", "<": "<", "<=": "<", "≤": "<", ">": ">", ">=": ">", "≥": ">"}
_MIRRORED = {"=": "=", "<": ">", ">": "<"}


class Hints(NamedTuple):
    """`bounds` has shape (2, constant). Bounds are inclusive, whether written with < or <=."""

    starts: dict[str, float]
    bounds: FloatArray


def parse_hints(texts: Sequence[str], names: Sequence[str]) -> Hints:
    values: dict[tuple[str, str], float] = {}
    for text in texts:
        option = format_option("constants", [text])
        if not (statements := _parse_statements(text)):
            raise InputError(f"{option} cannot be read. Write a start as a=0.5, and bounds as a>0 or 0<=a<=1.")
        for name, relation, value in statements:
            if name not in names:
                raise InputError(f"{option}: the form has no constant {name}. Its constants are {', '.join(names)}.")
            if values.setdefault((name, relation), value) != value:
                role = {"=": "start", "<": "upper bound", ">": "lower bound"}[relation]
                raise InputError(f"{option} gives {name} a second {role}. Keep one.")
    bounds = [(values.get((name, ">"), -math.inf), values.get((name, "<"), math.inf)) for name in names]
    starts = {name: values[name, "="] for name in names if (name, "=") in values}
    option = format_option("constants")
    for name, (low, high) in zip(names, bounds, strict=True):
        if low >= high:
            raise InputError(
                f"{option} puts {name} above {low:g} and below {high:g}, which leaves nothing to fit. "
                "Widen the bounds, or write the number in the form."
            )
        if not low <= starts.get(name, low) <= high:
            raise InputError(f"{option} starts {name} at {starts[name]:g}, outside its bounds. Change one of them.")
    return Hints(starts, np.array(bounds).T)


def _parse_statements(text: str) -> list[tuple[str, str, float]]:
    """Return each (name, relation, number) with the name on the left, or none if `text` is malformed."""
    tokens = _RELATION_PATTERN.split(text)
    relations = [_RELATIONS[token] for token in tokens[1::2]]
    match [_parse_operand(token) for token in tokens[::2]], relations:
        case [str(name), float(value)], [relation]:
            return [(name, relation, value)]
        case [float(value), str(name)], [relation]:
            return [(name, _MIRRORED[relation], value)]
        case [float(first), str(name), float(last)], (["<", "<"] | [">", ">"]):
            return [(name, _MIRRORED[relations[0]], first), (name, relations[1], last)]
    return []


def _parse_operand(text: str) -> str | float | None:
    try:
        expression = parse_expression(text)
    except InputError:
        return None
    if isinstance(expression, Symbol):
        return expression.name
    value = math.nan if collect_names(expression) else float(evaluate(expression, {}))
    return value if math.isfinite(value) else None
