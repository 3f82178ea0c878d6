"""Parsing and conversion of units, and enumeration of dimensionless groups."""

from eqgen.units.conversion import get_unit_registry
from eqgen.units.dimensionless import enumerate_dimensionless_groups
from eqgen.units.parser import Dimensions, Unit, read_unit

__all__ = ["Dimensions", "Unit", "enumerate_dimensionless_groups", "get_unit_registry", "read_unit"]
