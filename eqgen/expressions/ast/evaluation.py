"""Evaluates a tree with numpy. No operator is protected: an undefined operation gives NaN or infinity."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.expressions.ast.conditions import build_exclusive_branches, is_condition, normalize_condition
from eqgen.expressions.ast.nodes import FUNCTIONS, Expr, Lookup, NamedTerm, Number, Symbol, Variable
from eqgen.units import read_unit
from eqgen.units.conversion import round_conversion_error

Columns = Mapping[str, Any]
"""Values by identifier: arrays of numbers, or of strings for a category."""

_NUMPY_NAMES = {"neg": "negative", "ln": "log", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_UNARY_UFUNCS: dict[str, np.ufunc] = {name: getattr(np, _NUMPY_NAMES.get(name, name)) for name in ("neg", *FUNCTIONS)}
_BINARY_UFUNCS: dict[str, np.ufunc] = {
    **{"+": np.add, "*": np.multiply, "/": np.divide, "^": np.power, "min": np.minimum, "max": np.maximum},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal},
    **{"and": np.logical_and, "or": np.logical_or},
}
UFUNCS = _UNARY_UFUNCS | _BINARY_UFUNCS


def evaluate(expression: Expr, columns: Columns) -> NDArray[Any]:
    """Return a new array with a float for each row. A condition gives a bool, which is False if a side is NaN."""
    with np.errstate(all="ignore"):
        values = evaluate_node(normalize_condition(expression) if is_condition(expression) else expression, columns)
    if np.ndim(values) == 0:
        return np.full(get_row_shape(columns), values)
    return values.copy() if isinstance(expression, Symbol) else values


def evaluate_terms(terms: Iterable[NamedTerm], columns: Columns) -> Columns:
    """Return `columns` plus the values of each of `terms`, which replace any column of the same name."""
    values = dict(columns)
    with np.errstate(all="ignore"):
        for term in terms:
            value = evaluate_node(term.expression, values)
            is_scalar = type(value) is float and (shape := get_row_shape(columns))
            values[term.variable.name] = np.full(shape, value) if is_scalar else value
    return values


def evaluate_node(node: Expr, columns: Columns) -> Any:
    """Return the value of `node`, a scalar if it is constant. The caller must suppress numpy's warnings."""
    if isinstance(node, Number):
        return float(node.value)
    if isinstance(node, Symbol):
        return to_float_array(node.name, get_column(node.name, columns))
    if isinstance(node, Lookup):
        return _evaluate_lookup(node, columns)
    operator, operands = node.operator, node.operands
    if operator in _BINARY_UFUNCS:
        return reduce(_BINARY_UFUNCS[operator], (evaluate_node(operand, columns) for operand in operands))
    if operator == "if":
        conditions, values = zip(*build_exclusive_branches(node), strict=True)
        masks = [evaluate_node(condition, columns) for condition in conditions]
        return np.select(masks, [evaluate_node(value, columns) for value in values], np.nan)
    if isinstance(lookup := operands[0], Lookup) and operator in ("is", "is not"):
        return np.isin(_get_levels(lookup, columns), list(dict(lookup.constants)), invert=operator != "is")
    return _UNARY_UFUNCS[operator](evaluate_node(operands[0], columns))


def get_row_shape(columns: Columns) -> tuple[int, ...]:
    return np.broadcast_shapes(*{np.shape(columns[name]) for name in columns})


def get_column(name: str, columns: Columns) -> Any:
    if name not in columns:
        raise InputError(f"The formula needs {name}, which is not among: {', '.join(map(str, columns)) or 'nothing'}.")
    return columns[name]


def to_float_array(name: str, values: Any) -> FloatArray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The formula needs numbers for {name} ({error}).") from None


def convert_arguments(inputs: Sequence[Variable], categories: Collection[str], arguments: Mapping[str, Any]) -> Columns:
    """Return `arguments` as arrays of one shape, in the units of `inputs`. Keys that name no input are ignored."""
    if missing := [variable.name for variable in inputs if variable.name not in arguments]:
        names = ", ".join(variable.name for variable in inputs)
        raise InputError(f"No value was given for {', '.join(missing)}. The equation takes, by keyword: {names}.")
    columns: dict[str, Any] = {}
    for variable in inputs:
        name, value = variable.name, arguments[variable.name]
        columns[name] = (
            np.asarray(value) if name in categories else to_float_array(name, _to_magnitude(variable, value))
        )
    try:
        return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
    except ValueError:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in columns.items() if values.ndim)
        raise InputError(f"The inputs differ in shape: {shapes}. Give arrays of one length, or scalars.") from None


def _get_levels(lookup: Lookup, columns: Columns) -> NDArray[np.str_]:
    """Return the category of `lookup` as strings. The float 1.0 is the level "1", unless `lookup` has "1.0"."""
    values = np.asarray(get_column(lookup.name, columns))
    if values.dtype.kind != "f":
        return values.astype(str)
    numbers, inverse = np.unique(values, return_inverse=True)
    levels = [str(number) if str(number) in dict(lookup.constants) else f"{number:.15g}" for number in numbers]
    return np.array(levels, dtype=str)[inverse.ravel()].reshape(values.shape)


def _evaluate_lookup(lookup: Lookup, columns: Columns) -> FloatArray:
    levels, constants = _get_levels(lookup, columns), dict(lookup.constants)
    try:
        return np.array([constants[level] for level in levels.ravel().tolist()], dtype=np.float64).reshape(levels.shape)
    except KeyError as error:
        valid_levels = ", ".join(f'"{level}"' for level in constants)
        raise InputError(
            f'The equation has no constant for {lookup.name} = "{error.args[0]}". Use one of: {valid_levels}.'
        ) from None


def _to_magnitude(variable: Variable, value: Any) -> Any:
    """Convert each pint quantity in `value` to `variable.unit`. numpy would strip or misread its unit."""
    if isinstance(value, list | tuple):
        return [_to_magnitude(variable, item) for item in value]
    if not hasattr(type(value), "m_as"):
        return value
    from pint import PintError

    if not (unit := read_unit(variable.unit).pint_expression):
        reason = f'is in "{variable.unit}", which cannot be converted' if variable.unit else "has no stated unit"
        raise InputError(f"{variable.name} {reason}. Give it as a plain number, in the unit that the tests used.")
    try:
        return round_conversion_error(np.asarray(value.m_as(unit), dtype=np.float64))
    except PintError:
        raise InputError(
            f"{variable.name} is in {variable.unit}, and {value.units} cannot be converted to that. Check its unit."
        ) from None
