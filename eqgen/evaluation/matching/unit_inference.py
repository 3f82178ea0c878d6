"""Decides whether a column that states no unit can only be in the unit that an equation expects."""

import math
from collections.abc import Sequence

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.data import Column
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.meanings import is_never_percentage
from eqgen.expressions import Bound, Number, Variable, collect_names, walk
from eqgen.expressions.analysis.dimensions import TEMPERATURE_OFFSETS
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.units import Unit, read_unit

_COMMON_UNITS = (
    ("-", "%"),
    ("deg", "rad"),
    ("mm", "cm", "m", "in", "ft"),
    ("mm^2", "cm^2", "m^2", "in^2", "ft^2"),
    ("N", "kN", "MN", "lbf", "kip", "kgf", "tf"),
    ("N*mm", "N*m", "kN*m", "kip*in", "kip*ft"),
    ("Pa", "kPa", "MPa", "GPa", "psi", "ksi", "kgf/cm^2"),
    ("kg/m^3", "g/cm^3", "lb/ft^3", "lb/yd^3"),
    ("m/s", "cm/s", "km/s", "ft/s"),
    ("s", "min", "h", "day", "year"),
    ("°C", "°F", "K"),
)
_PLAUSIBLE_FRACTION = 0.1
"""A unit is plausible if it puts this fraction of them inside the range."""
_MAX_RANGE_RATIO = 200
"""A range from 0 would hold any small unit, so it is taken to start at its upper end divided by this."""
_MAX_SCALE_FACTOR = 2.5
"""Below 2.54, the smallest factor between two common units of length, force or stress."""


def is_evidently_in_unit(variable: Variable, namespace: ColumnNamespace, column: Column, bound: Bound | None) -> bool:
    """Return whether the definition of `column`, or else its values and `bound`, imply `variable.unit`."""
    expected, sources = read_unit(variable.unit), namespace.list_source_columns([column])
    values, is_ratio = column.values[np.isfinite(column.values)], expected.label == "-"
    if not len(values):
        return True
    if all(source.variable.unit for source in sources):
        if is_ratio and not _has_cancelling_units(namespace, column):
            return False
        if _has_small_constants(namespace, column) if is_ratio else _has_source_unit(values, sources, expected):
            return True
    source_units = [read_unit(source.variable.unit) for source in sources if source.variable.unit]
    if any(unit.dimensions == expected.dimensions and not _is_same_unit(unit, expected) for unit in source_units):
        return False
    if is_ratio and is_never_percentage(variable):
        return True
    if bound is None or not (math.isfinite(bound.high - bound.low) or is_ratio):
        return False
    return _is_exact_span(column, bound) or _is_only_plausible_unit(values, bound, expected)


def _has_source_unit(values: FloatArray, sources: Sequence[Column], expected: Unit) -> bool:
    """Return whether all `sources` are in `expected`, and `values` are too near them to have been converted."""
    if expected.has_offset or not all(_is_same_unit(read_unit(s.variable.unit), expected) for s in sources):
        return False
    source_size = max(float(np.nanmedian(np.abs(source.values))) for source in sources)
    return source_size / _MAX_SCALE_FACTOR <= float(np.median(np.abs(values))) <= source_size * _MAX_SCALE_FACTOR


def _has_small_constants(namespace: ColumnNamespace, column: Column) -> bool:
    """Return whether no constant in the definition of `column` could make it a percentage."""
    nodes = (node for term in namespace.list_defined_terms([column]) for node in walk(term.expression))
    return all(node.value == 0 or 0.1 < abs(node.value) < 10 for node in nodes if isinstance(node, Number))


def _has_cancelling_units(namespace: ColumnNamespace, column: Column) -> bool:
    terms = namespace.list_defined_terms([column])
    si_values = {s.name: s.values * read_unit(s.variable.unit).factor for s in namespace.list_source_columns([column])}
    return bool(np.allclose(evaluate_terms(terms, si_values)[column.name], column.values, atol=0, equal_nan=True))


def _is_exact_span(column: Column, bound: Bound) -> bool:
    """Return whether `bound` is exactly the span of `column`, as for the tests that an equation was fitted to."""
    columns = dict.fromkeys(collect_names(bound.expression), column.values)
    return bound.low < bound.high and compute_observed_bounds([bound.expression], columns) == (bound,)


def _is_only_plausible_unit(values: FloatArray, bound: Bound, expected: Unit) -> bool:
    other_units = _find_other_units(expected)
    if other_units is None or _compute_fraction_inside(values, bound.low, bound.high) < _PLAUSIBLE_FRACTION:
        return False
    low = bound.high / _MAX_RANGE_RATIO if bound.low == 0 and math.isfinite(bound.high) else bound.low
    readings = (_convert_values(values, unit, expected) for unit in other_units)
    return all(_compute_fraction_inside(reading, low, bound.high) < _PLAUSIBLE_FRACTION for reading in readings)


def _find_other_units(expected: Unit) -> list[Unit] | None:
    """Return the common alternatives to `expected`, or None if they are unknown. A label such as dB has none."""
    if expected.dimensions is None:
        return []
    groups = [[read_unit(label) for label in labels] for labels in _COMMON_UNITS]
    groups = [group for group in groups if group[0].dimensions == expected.dimensions]
    groups = [group for group in groups if expected in group] or groups
    return [unit for unit in groups[0] if not _is_same_unit(unit, expected)] if groups else None


def _is_same_unit(first: Unit, second: Unit) -> bool:
    if first.dimensions is None:
        return first == second
    is_same_kind = (first.dimensions, first.has_offset) == (second.dimensions, second.has_offset)
    return is_same_kind and math.isclose(first.factor, second.factor)


def _convert_values(values: FloatArray, source: Unit, target: Unit) -> FloatArray:
    """Convert without pint, which takes half a second to load."""
    source_zero, target_zero = (TEMPERATURE_OFFSETS.get(unit.label, 0.0) for unit in (source, target))
    return (values + source_zero) * source.factor / target.factor - target_zero


def _compute_fraction_inside(values: FloatArray, low: float, high: float) -> float:
    return float(np.mean((values >= low) & (values <= high)))
