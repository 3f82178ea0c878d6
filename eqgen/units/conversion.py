"""Converts values between units with pint."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.units.parser import read_unit

if TYPE_CHECKING:
    import pint

_SIGNIFICANT_DIGITS = 13


@cache
def get_unit_registry() -> pint.UnitRegistry:
    import pint

    return pint.UnitRegistry()


def convert_unit_values(values: FloatArray, unit: str, target_unit: str, name: str) -> FloatArray:
    """Return `values` of the quantity `name` in `target_unit`, or unchanged if either unit is empty."""
    source, target = read_unit(unit), read_unit(target_unit)
    if not unit or not target_unit or source.label == target.label:
        return values
    if source.dimensions is None or source.dimensions != target.dimensions:
        raise InputError(
            f'{name} is in "{unit}" and is needed in "{target_unit}", and one cannot be converted to the other. '
            f"Check that they are the same quantity; {format_option('units')} states a column's unit, and "
            f"{format_option('rename')} its symbol."
        )
    quantity = get_unit_registry().Quantity(values, source.pint_expression)
    return round_conversion_error(quantity.m_as(target.pint_expression))


def round_conversion_error(values: FloatArray) -> FloatArray:
    """Round off the last bits, which could put 473.15 K beyond a bound or a breakpoint at 200 °C."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values))))
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)
