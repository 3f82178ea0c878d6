"""Parses a unit as engineers type it."""

import json
import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

from eqgen.units import vocabulary

Dimensions = tuple[tuple[str, Fraction], ...]
"""Base dimensions and their exponents, by name: (("length", 1), ("time", -1)). A pure number has none."""

_Powers = list[tuple[str, Fraction]]

PINT_TABLE_PATH = Path(__file__).with_name("pint_table.json")
"""Generated from pint by tests/units/test_pint_table.py. Loading pint itself would add 0.4 s to every command."""
_MAX_UNIT_LENGTH = 40
_EXPONENT = r"\^\((-?\d(?:\.\d+|/[1-9])?)\)|\^?(-?\d(?:\.\d+)?)"
_POWER = re.compile(rf"(√?)([^\s\d*/^().√-]+)(?:{_EXPONENT})?(?:[\s*.-]+|$|(?=[^\W\d]|[√°]))")
_TYPOGRAPHY = str.maketrans({"μ": "µ", "−": "-", "–": "-", "—": "-", "·": "*", "⋅": "*", "•": "*", "×": "*", "⁄": "/"})
_FORCE_LABELS = {"kg": "kgf", "lb": "lbf"}


@dataclass(frozen=True)
class Unit:
    """A unit as eqgen prints it (`label`) and as pint reads it (`pint_expression`).

    `factor` converts a value to SI base units. `dimensions` is None for a unit that is missing or not recognised.
    `has_offset` marks °C and °F, whose ratios are meaningless and whose `factor` applies only to differences.
    """

    label: str
    pint_expression: str = ""
    dimensions: Dimensions | None = None
    factor: float = 1.0
    has_offset: bool = False

    @property
    def is_known(self) -> bool:
        """Whether this is certainly a unit, even one without dimensions to analyse, such as dB."""
        return self.dimensions is not None or self.label.lower().split("/")[0] in vocabulary.OPAQUE_UNITS


@lru_cache(maxsize=4096)
def read_unit(text: str) -> Unit:
    """Return the unit that `text` denotes. "-" is dimensionless, and unrecognised text is kept as a label."""
    typed = " ".join(text.split())
    normalized = _normalize_text(typed)
    if normalized.lower() in vocabulary.PURE_NUMBERS:
        return Unit("-", "dimensionless", ())
    powers = _parse_quotient(normalized) if len(normalized) <= _MAX_UNIT_LENGTH else None
    return _build_unit(_convert_masses_to_forces(powers)) if powers else Unit(typed)


def _normalize_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", text)).translate(_TYPOGRAPHY).replace("**", "^")
    text = re.sub(r"(?i)(?:°|\bdeg(?:rees?|\.)?) ?(C|F)(?:elsius|ahrenheit)?\b", lambda m: f"°{m[1].upper()}", text)
    text = re.sub(r"(?i)\b(wt|vol)[. ]+%", "%", text)
    text = re.sub(r" ?/ ?| per ", "/", text).strip()
    return vocabulary.FULL_TEXT_SYNONYMS.get(text.replace("^", ""), text)


def _parse_quotient(text: str) -> _Powers | None:
    """Return (label, exponent) pairs, or None. Everything after a slash divides, as in W/m K and m3/s/m."""
    if text in vocabulary.SYMBOL_RATIOS:
        return None
    numerator, *denominators = re.split(r"/(?!\d\))", text)
    powers = [] if numerator in ("", "1") and denominators else _parse_product(numerator)
    divisors = list(map(_parse_product, denominators))
    if powers is None or None in divisors:
        return None
    return powers + [(label, -exponent) for divisor in divisors for label, exponent in divisor or []]


def _parse_product(text: str) -> _Powers | None:
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    powers: _Powers = []
    position = 0
    while match := _POWER.match(text, position):
        root, word, bracketed, bare = match.groups()
        label = vocabulary.LABELS.get(word) or vocabulary.LOWERCASE_LABELS.get(word.lower())
        exponent = Fraction(bracketed or bare or 1) / (2 if root else 1)
        if label is None or exponent == 0:
            return None
        if parts := _parse_product(label) if re.search(r"[*^]", label) else None:
            powers += [*parts[:-1], (parts[-1][0], parts[-1][1] * exponent)]  # kNm2 is kN*m^2.
        else:
            powers.append((label, exponent))
        position = match.end()
    return powers if powers and position == len(text) else None


def _convert_masses_to_forces(powers: _Powers) -> _Powers:
    """Read kg/cm2 as a stress, and lb as a force unless it is per volume or per time."""
    is_stress = powers[0] == ("kg", 1) and powers[1:] in ([("cm", -2)], [("mm", -2)])
    is_load = ("lb", 1) in powers and all(label in ("lb", "in", "ft") and power > -3 for label, power in powers)
    return [(_FORCE_LABELS.get(label, label), power) for label, power in powers] if is_stress or is_load else powers


def _build_unit(powers: _Powers) -> Unit:
    has_offset = len(powers) == 1 and powers[0][0] in vocabulary.OFFSET_SCALES and powers[0][1] == 1
    factor, pint_powers = 1.0, []
    exponents: dict[str, Fraction] = {}
    for label, power in powers:
        name = vocabulary.PINT_NAMES.get(label, label)
        pint_powers.append((f"delta_{name}" if label in vocabulary.OFFSET_SCALES and not has_offset else name, power))
        size, unit_dimensions = _load_pint_table()[label]
        factor *= size ** float(power)
        for dimension, exponent in unit_dimensions.items():
            exponents[dimension] = exponents.get(dimension, Fraction()) + exponent * power
    dimensions = tuple(sorted((name, exponent) for name, exponent in exponents.items() if exponent))
    return Unit(_format_powers(powers, "^"), _format_powers(pint_powers, "**"), dimensions, factor, has_offset)


@cache
def _load_pint_table() -> dict[str, tuple[float, dict[str, int]]]:
    return json.loads(PINT_TABLE_PATH.read_text(encoding="utf-8"))


def _format_powers(powers: _Powers, operator: str) -> str:
    def format_power(name: str, exponent: Fraction) -> str:
        decimal = f"{float(exponent):.12g}"
        text = decimal if Fraction(decimal) == exponent else f"({exponent})"
        return name if exponent == 1 else f"{name}{operator}{text}"

    numerator = "*".join(format_power(name, exponent) for name, exponent in powers if exponent > 0)
    return "/".join([numerator or "1", *(format_power(name, -exponent) for name, exponent in powers if exponent < 0)])
