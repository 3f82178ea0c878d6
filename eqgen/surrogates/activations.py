"""Activation functions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray


class Activation(NamedTuple):
    """`derivative` takes the output of `function`. An output layer's target is scaled onto `output_range`."""

    function: Callable[[FloatArray], FloatArray]
    derivative: Callable[[FloatArray], FloatArray]
    output_range: tuple[float, float] = (-1.0, 1.0)


ACTIVATIONS = {
    "tanh": Activation(np.tanh, lambda y: 1 - y * y),
    "logistic": Activation(lambda x: 0.5 + 0.5 * np.tanh(0.5 * x), lambda y: y * (1 - y), (0.0, 1.0)),  # No overflow.
    "linear": Activation(lambda x: x, np.ones_like),
}
