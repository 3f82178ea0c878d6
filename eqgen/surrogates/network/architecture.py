"""A feed-forward network as a function of a flat weight vector: its output, gradient and Jacobian."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.surrogates.activations import ACTIVATIONS
from eqgen.surrogates.training import Batch


@dataclass(frozen=True)
class Architecture:
    """`sizes` counts the inputs, the units of each hidden layer, and the one output.

    A layer's weights are a matrix with a row for each unit, and the bias in the last column.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...]

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(unit_count, input_count + 1) for input_count, unit_count in pairwise(self.sizes)]

    @cached_property
    def slices(self) -> list[slice]:
        ends = accumulate((rows * columns for rows, columns in self.shapes), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def weight_count(self) -> int:
        return self.slices[-1].stop

    def split_weights(self, weights: FloatArray) -> list[FloatArray]:
        return [weights[indices].reshape(shape) for indices, shape in zip(self.slices, self.shapes, strict=True)]

    def predict(self, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        return self._run_forward(weights, inputs)[-1][0]

    def compute_sse(self, weights: FloatArray, batch: Batch) -> float:
        """Return the sum of squared errors."""
        residuals = batch.apply_weights(self.predict(weights, batch.inputs) - batch.target)
        return float(residuals @ residuals)

    def compute_sse_and_gradient(self, weights: FloatArray, batch: Batch) -> tuple[float, FloatArray]:
        """Return the sum of squared errors, and the gradient of half of it."""
        outputs = self._run_forward(weights, batch.inputs)
        residuals = batch.apply_weights(outputs[-1][0] - batch.target)
        gradient, loss_gradient = np.empty_like(weights), batch.apply_weights(residuals)
        for layer, sensitivity in self._run_backward(weights, outputs):
            gradient[self.slices[layer]] = ((sensitivity * loss_gradient) @ outputs[layer].T).ravel()
        return float(residuals @ residuals), gradient

    def compute_normal_equations(self, weights: FloatArray, batch: Batch) -> tuple[FloatArray, FloatArray]:
        """Return JᵀJ and Jᵀr, for the residuals r and their Jacobian J. The Gram matrix of [J r] contains both."""
        gram = np.zeros((self.weight_count + 1, self.weight_count + 1))
        for block in batch.iter_blocks():
            outputs = self._run_forward(weights, block.inputs)
            jacobian = np.empty((self.weight_count + 1, len(block)))
            for layer, sensitivity in self._run_backward(weights, outputs):
                layer_rows = jacobian[self.slices[layer]].reshape(*self.shapes[layer], len(block))
                np.multiply(sensitivity[:, None], outputs[layer], out=layer_rows)
            jacobian[-1] = outputs[-1][0] - block.target
            jacobian = block.apply_weights(jacobian)
            gram += jacobian @ jacobian.T
        return gram[:-1, :-1], gram[-1, :-1]

    def _run_forward(self, weights: FloatArray, inputs: FloatArray) -> list[FloatArray]:
        """Return `inputs` and then each layer's outputs, all in the layout of `Batch.inputs`."""
        outputs = [inputs]
        for matrix, activation in zip(self.split_weights(weights), self.activations, strict=True):
            values = np.empty((len(matrix) + 1, inputs.shape[1]))
            values[:-1] = ACTIVATIONS[activation].function(matrix @ outputs[-1])
            values[-1] = 1.0
            outputs.append(values)
        return outputs

    def _run_backward(self, weights: FloatArray, outputs: list[FloatArray]) -> Iterator[tuple[int, FloatArray]]:
        """Yield each layer's index, last first, and the output's derivative with respect to its weighted sums."""
        matrices = self.split_weights(weights)
        sensitivity = ACTIVATIONS[self.activations[-1]].derivative(outputs[-1][:-1])
        for layer in reversed(range(len(matrices))):
            yield layer, sensitivity
            if layer:
                derivatives = ACTIVATIONS[self.activations[layer - 1]].derivative(outputs[layer][:-1])
                sensitivity = np.dot(matrices[layer][:, :-1].T, sensitivity) * derivatives
