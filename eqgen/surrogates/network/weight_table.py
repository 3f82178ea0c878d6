"""Parses a network's weights in the layouts that SPSS and MATLAB print."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.data import parse_headers
from eqgen.expressions import Variable
from eqgen.surrogates.activations import ACTIVATIONS
from eqgen.surrogates.scaling import Scaling, VariableRanges
from eqgen.surrogates.training import require_choice

_BIAS = "(Bias)"
_ACTIVATION_NAMES = {
    **{name: name for name in ACTIVATIONS},
    **{"tansig": "tanh", "logsig": "logistic", "purelin": "linear"},
    **{"hyperbolic tangent": "tanh", "sigmoid": "logistic", "identity": "linear"},
}
_COMMON_KEYS = ("inputs", "target", "activation", "output_activation")


class WeightTable(NamedTuple):
    """Each of `matrices` has a row for each unit of a layer, with the bias last."""

    headers: list[str]
    ranges: VariableRanges
    input_scaling: Scaling
    target_scaling: Scaling
    matrices: list[FloatArray]
    activation: str
    output_activation: str


def read_weight_table(table: Mapping[str, Any]) -> WeightTable:
    """No entry of `table` has a default, because a misread table would still give plausible predictions."""
    _require_keys(table, (*_COMMON_KEYS, "layers") if "layers" in table else (*_COMMON_KEYS, "IW", "LW", "b"))
    inputs, target = table["inputs"], table["target"]
    if not (isinstance(inputs, Mapping) and inputs and isinstance(target, Mapping) and len(target) == 1):
        raise InputError('weights: give each of the inputs, and one target, as "header" = [minimum, maximum].')
    activation, output_activation = (_read_activation(table, key) for key in ("activation", "output_activation"))
    (target_range,) = target.values()
    if output_activation == "logistic" and not isinstance(target_range, Mapping):
        raise InputError(
            "weights.target: a logistic output may have been scaled onto [0, 1] or onto [-1, 1]. "
            "Say which, as {min = ..., max = ..., onto = [0, 1]}."
        )
    entries = [*inputs.items(), *target.items()]
    *variables, target_variable = parse_headers(header for header, _ in entries)
    low, high, origin, span = np.array([_read_range(*entry) for entry in entries]).T
    matrices = (
        _read_spss_layers(table["layers"], variables, list(inputs))
        if "layers" in table
        else _read_matlab_layers(table, len(inputs))
    )
    if len(matrices[-1]) != 1:
        raise InputError(f"weights: the last layer has {len(matrices[-1])} units. Add the output layer, which has one.")
    ranges = VariableRanges(tuple(variables), target_variable, low[:-1], high[:-1], float(low[-1]), float(high[-1]))
    scalings = Scaling(origin[:-1], span[:-1]), Scaling(origin[-1], span[-1])
    return WeightTable(list(inputs), ranges, *scalings, matrices, activation, output_activation)


def _require_keys(table: Mapping[str, Any], keys: Collection[str]) -> None:
    if unknown := [key for key in table if key not in keys]:
        raise InputError(f"weights: {unknown[0]!r} is not expected. The entries are: {', '.join(keys)}.")
    if missing := [key for key in keys if key not in table]:
        hint = " Give IW, LW and b as MATLAB prints them, or layers as SPSS does." if "IW" in missing else " Add it."
        raise InputError(f"weights: {missing[0]} is missing.{hint}")


def _read_activation(table: Mapping[str, Any], key: str) -> str:
    name = str(table[key]).lower()
    require_choice(f"weights.{key}", name, _ACTIVATION_NAMES)
    return _ACTIVATION_NAMES[name]


def _read_range(header: str, entry: Any) -> tuple[float, float, float, float]:
    """Return a variable's minimum and maximum, and the origin and span of its scaling."""
    location = f'weights, the range of "{header}"'
    if not isinstance(entry, Mapping):
        entry = dict(zip(("min", "max"), _read_numbers(entry, location, 2), strict=True), onto=[-1, 1])
    values = {key: _read_numbers(value, f"{location}, {key}", 1)[0] for key, value in entry.items() if key != "onto"}
    onto = _read_numbers(entry.get("onto", [-1, 1]), f"{location}, onto", 2)
    if set(entry) == {"xoffset", "gain", "ymin"} and values["gain"] > 0:  # mapminmax, whose ymax is 1
        onto[0] = values["ymin"]
        values = {"min": values["xoffset"], "max": values["xoffset"] + (1 - values["ymin"]) / values["gain"]}
    elif set(entry) not in ({"min", "max", "onto"}, {"min", "max", "mean", "sd"}):
        raise InputError(
            f"{location}: give [min, max], {{min, max, onto}}, {{min, max, mean, sd}}, "
            "or {xoffset, gain, ymin} with a positive gain."
        )
    low, high = values["min"], values["max"]
    if low >= high or onto[0] >= onto[1] or values.get("sd", 1) <= 0:
        raise InputError(f"{location}: each range must rise from its first number to its second, and sd be above 0.")
    if "sd" in values:
        return low, high, values["mean"], values["sd"]
    scaling = Scaling.from_range(low, high, (onto[0], onto[1]))
    return low, high, float(scaling.origin), float(scaling.span)


def _read_spss_layers(layers: Any, inputs: Sequence[Variable], headers: Sequence[str]) -> list[FloatArray]:
    """`layers` has a table for each layer, with a row for each of its inputs and a column for each unit."""
    if not isinstance(layers, list | tuple) or not layers or not all(isinstance(rows, Mapping) for rows in layers):
        raise InputError("weights.layers: give a table of rows for each layer, each under [[weights.layers]].")
    matrices: list[FloatArray] = []
    for number, rows in enumerate(layers, start=1):
        location = f"weights, layer {number}"
        if _BIAS not in rows:
            raise InputError(f'{location}: the "{_BIAS}" row is missing. Add it, with a number for each unit.')
        labels = [label for label in rows if label != _BIAS]
        if matrices:
            ordered = sorted(labels, key=lambda label: [int(digits) for digits in re.findall(r"\d+", label)])
            if len(labels) != len(matrices[-1]):
                raise InputError(
                    f"{location} has {len(labels)} rows besides {_BIAS}. "
                    f"Give one for each of the {len(matrices[-1])} units of the layer before."
                )
        else:
            ordered = [key if key in rows else variable.name for key, variable in zip(headers, inputs, strict=True)]
            if sorted(ordered) != sorted(labels):
                raise InputError(
                    f"{location} has the rows {', '.join(labels)}. Give one each for {', '.join(ordered)}."
                )
        unit_count = len(_read_numbers(rows[_BIAS], f'{location}, row "{_BIAS}"'))
        columns = [_read_numbers(rows[label], f'{location}, row "{label}"', unit_count) for label in [*ordered, _BIAS]]
        matrices.append(np.column_stack(columns))
    return matrices


def _read_matlab_layers(table: Mapping[str, Any], input_count: int) -> list[FloatArray]:
    """Read net.IW{1}, each net.LW{i+1,i} and each net.b{i}, which have a row for each unit."""
    biases, layer_weights = table["b"], table["LW"]
    if not isinstance(biases, list | tuple) or len(biases) < 2:
        raise InputError("weights.b: give a list of biases for each layer, as in b = [[0.1, -0.2], [0.3]].")
    if len(biases) == 2:
        layer_weights = [
            [np.ravel(np.array(layer_weights, dtype=object))]
        ]  # The output's one row, in any number of brackets.
    if not isinstance(layer_weights, list | tuple) or len(layer_weights) != len(biases) - 1:
        raise InputError(f"weights.LW: b has {len(biases)} layers, so give a list of {len(biases) - 1} matrices.")
    matrices: list[FloatArray] = []
    for number, (rows, bias) in enumerate(zip([table["IW"], *layer_weights], biases, strict=True), start=1):
        location = f"weights.LW{{{number},{number - 1}}}" if matrices else "weights.IW"
        fan_in = len(matrices[-1]) if matrices else input_count
        bias = _read_numbers(bias, f"weights.b{{{number}}}")
        if not isinstance(rows, list | tuple | np.ndarray) or len(rows) != len(bias):
            raise InputError(f"{location}: give {len(bias)} rows, one for each bias, with {fan_in} numbers in each.")
        weights = [_read_numbers(row, f"{location}, row {index + 1}", fan_in) for index, row in enumerate(rows)]
        matrices.append(np.column_stack([weights, bias]))
    return matrices


def _read_numbers(entry: Any, location: str, count: int | None = None) -> FloatArray:
    values = np.array(entry, dtype=object).ravel()
    for value in values:
        if isinstance(value, bool) or not isinstance(value, int | float) or not np.isfinite(value):
            raise InputError(f"{location}: {value!r} is not a number. Correct it.")
    if not len(values) or (count and len(values) != count):
        raise InputError(f"{location} has {len(values)} numbers. Give {count or 'one for each unit'}.")
    return values.astype(float)
