"""Run this file with Python to regenerate eqgen/units/pint_table.json after adding a unit to the vocabulary."""

import json
from fractions import Fraction

import pint

from eqgen.units.parser import PINT_TABLE_PATH
from eqgen.units.vocabulary import OFFSET_SCALES, PINT_NAMES, UNIT_LABELS


def generate_table():
    """Return JSON with each label's size in SI base units, computed in exact arithmetic, and its dimensions."""
    registry, lines = pint.UnitRegistry(non_int_type=Fraction), []
    for label in UNIT_LABELS:
        name = ("delta_" if label in OFFSET_SCALES else "") + PINT_NAMES.get(label, label)
        quantity = registry.Quantity(1, name).to_base_units()
        dimensions = {key.strip("[]"): int(exponent) for key, exponent in sorted(quantity.dimensionality.items())}
        lines.append(f"{json.dumps(label, ensure_ascii=False)}: {json.dumps([float(quantity.magnitude), dimensions])}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def test_table_matches_pint():
    assert PINT_TABLE_PATH.read_text(encoding="utf-8") == generate_table()


if __name__ == "__main__":
    PINT_TABLE_PATH.write_text(generate_table(), encoding="utf-8", newline="\n")
