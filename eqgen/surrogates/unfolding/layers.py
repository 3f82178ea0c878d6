"""The equation of a feed-forward network. A linear model is a network with one layer."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.expressions import Equation, Expr, Number, call
from eqgen.surrogates.activations import ACTIVATIONS, Activation
from eqgen.surrogates.scaling import Scaling, VariableRanges
from eqgen.surrogates.unfolding import rounding
from eqgen.surrogates.unfolding.builder import EquationBuilder, build_weighted_sum
from eqgen.surrogates.unfolding.rounding import Box

# All are non-decreasing, and steepest just above 0. Only scikit-learn's networks use "relu".
_ACTIVATIONS = ACTIVATIONS | {"relu": Activation(lambda x: np.maximum(x, 0), np.sign)}
_MAX_EXPONENT = 700.0  # exp() of a larger number overflows in Python and in Excel.


class Layer(NamedTuple):
    """`matrix` has a row for each unit, with the bias last."""

    matrix: FloatArray
    activation: str


def unfold_layers(
    layers: Sequence[Layer], input_scaling: Scaling, target_scaling: Scaling, ranges: VariableRanges
) -> Equation:
    """Return the equation, in physical units, of `layers` that map scaled inputs to the scaled target."""
    hidden_count, layers = len(layers) - 1, list(layers)
    if layers[-1].activation != "linear":
        layers.append(Layer(np.array([[1.0, 0.0]]), "linear"))
    layers[0] = layers[0]._replace(matrix=rounding.fold_input_scaling(layers[0].matrix, input_scaling))
    layers[-1] = layers[-1]._replace(matrix=rounding.fold_output_scaling(layers[-1].matrix, target_scaling))
    boxes = [Box.from_range(ranges.low, ranges.high)]  # Each encloses the inputs of one layer.
    for layer in layers[:-1]:
        sums, function = boxes[-1].apply_affine(layer.matrix), _ACTIVATIONS[layer.activation].function
        boxes.append(Box.from_range(function(sums.low), function(sums.high)))
    matrices = _round_layers(layers, boxes, rounding.compute_tolerance(ranges))

    builder, unit_numbers = EquationBuilder(ranges), count(1)
    outputs: Sequence[Expr] = builder.inputs
    for depth, (layer, matrix, box) in enumerate(zip(layers, matrices, boxes, strict=True), start=1):
        units = zip(matrix, box.apply_affine(matrix).low, strict=True)
        outputs = [_build_unit(layer.activation, weights, outputs, min_sum) for weights, min_sum in units]
        if depth <= hidden_count:
            description = f"unit of hidden layer {depth}"
            outputs = [builder.add_term("H", next(unit_numbers), output, description) for output in outputs]
    return builder.build_equation(outputs[0])


def _round_layers(layers: Sequence[Layer], boxes: Sequence[Box], tolerance: float) -> list[FloatArray]:
    ends = np.cumsum([layer.matrix.size for layer in layers])
    sum_boxes = [box.apply_affine(layer.matrix) for layer, box in zip(layers, boxes, strict=True)]

    def round_weights(digits: IntArray) -> list[FloatArray]:
        parts = zip(layers, boxes, np.split(digits, ends[:-1]), strict=True)
        return [box.round_weights(layer.matrix, layer_digits) for layer, box, layer_digits in parts]

    def bound_error(matrices: list[FloatArray]) -> float:
        """A unit's error is at most that of its weighted sum times the largest derivative over the sum's range."""
        errors = np.zeros_like(boxes[0].centre)
        for layer, box, sums, matrix in zip(layers, boxes, sum_boxes, matrices, strict=True):
            sum_errors = box.bound_error(layer.matrix, matrix) + np.abs(matrix[:, :-1]) @ errors
            activation = _ACTIVATIONS[layer.activation]
            steepest = np.minimum(np.maximum(sums.low - sum_errors, np.finfo(float).tiny), sums.high + sum_errors)
            errors = sum_errors * activation.derivative(activation.function(steepest))
        return float(errors[0])

    return rounding.minimize_digits(int(ends[-1]), round_weights, bound_error, tolerance)


def _build_unit(activation: str, weights: FloatArray, inputs: Sequence[Expr], min_sum: float) -> Expr:
    """A logistic unit is written with tanh if exp could overflow at `min_sum`, the least weighted sum."""
    weighted_sum = build_weighted_sum(weights, inputs)
    if activation == "tanh":
        return call("tanh", weighted_sum)
    if activation == "relu":
        return call("max", Number(0.0), weighted_sum)
    if activation == "linear":
        return weighted_sum
    if min_sum > -_MAX_EXPONENT:
        return call("/", Number(1.0), call("+", Number(1.0), call("exp", build_weighted_sum(-weights, inputs))))
    return call("/", call("+", Number(1.0), call("tanh", call("/", weighted_sum, Number(2.0)))), Number(2.0))
