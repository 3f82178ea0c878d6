"""Hybrid learning, which alternates least squares for the consequents with a gradient step for the antecedents."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from eqgen.core.arrays import FloatArray
from eqgen.surrogates.anfis.fuzzy_sets import Antecedents
from eqgen.surrogates.training import Batch, Epoch

_INITIAL_STEP, _MIN_STEP, _MAX_STEP = 0.02, 1e-5, 0.1


@dataclass(frozen=True, eq=False)
class RuleBase:
    """First-order Sugeno rules. `coefficients` has a row for each rule, with the intercept last."""

    antecedents: Antecedents
    coefficients: FloatArray

    def predict(self, inputs: FloatArray) -> FloatArray:
        return (self.antecedents.compute_strengths(inputs) * (self.coefficients @ inputs)).sum(axis=0)

    def compute_sse(self, batch: Batch) -> float:
        """Return the sum of squared errors."""
        residuals = (block.apply_weights(self.predict(block.inputs) - block.target) for block in batch.iter_blocks())
        return sum(float(np.sum(values**2)) for values in residuals)

    def compute_sse_and_gradient(self, block: Batch, strengths: FloatArray) -> tuple[float, FloatArray]:
        """Return the sum of squared errors, and the gradient of half of it in `antecedents.parameters`."""
        outputs = self.coefficients @ block.inputs
        predicted = (strengths * outputs).sum(axis=0)
        residuals = block.apply_weights(predicted - block.target)
        sensitivities = block.apply_weights(residuals) * strengths * (outputs - predicted)
        return float(residuals @ residuals), self.antecedents.compute_gradient(block.inputs, sensitivities)


def run_hybrid_learning(antecedents: Antecedents, batch: Batch, ridge: float) -> Iterator[Epoch[RuleBase]]:
    """Yield the rules and the penalised loss, initially and after each epoch.

    `ridge` shrinks each rule towards the linear regression of all rows, which a rule that rarely fires then predicts.
    The sets are updated by resilient back-propagation, which needs no learning rate.
    """
    design = batch.apply_weights(batch.inputs)
    regression = _solve_ridge(design @ design.T, design @ batch.apply_weights(batch.target), ridge)
    blocks = list(replace(batch, target=batch.target - regression @ batch.inputs).iter_blocks())
    steps = np.full_like(antecedents.parameters, _INITIAL_STEP)
    direction = np.zeros_like(steps)
    while True:
        strengths = [antecedents.compute_strengths(block.inputs) for block in blocks]
        residual_rules = RuleBase(antecedents, _fit_consequents(blocks, strengths, ridge))
        results = map(residual_rules.compute_sse_and_gradient, blocks, strengths, strict=True)
        errors, gradients = zip(*results, strict=True)
        loss = sum(errors) + ridge * float(np.sum(residual_rules.coefficients**2))
        yield Epoch(RuleBase(antecedents, regression + residual_rules.coefficients), loss, sum(errors))

        signs = np.sign(np.sum(gradients, axis=0))
        agreement = signs * direction
        steps = np.clip(steps * np.where(agreement < 0, 0.5, 1 + 0.2 * agreement), _MIN_STEP, _MAX_STEP)
        direction = np.where(agreement < 0, 0.0, signs)
        antecedents = antecedents.with_parameters(antecedents.parameters - direction * steps)


def _fit_consequents(blocks: list[Batch], strengths: list[FloatArray], ridge: float) -> FloatArray:
    """Return the ridge regression on strength × input, from the smaller of its primal and dual systems."""
    shape = (len(strengths[0]), len(blocks[0].inputs))
    size = shape[0] * shape[1]
    if len(blocks) == 1 and len(blocks[0]) < size:
        (block,), (weights,) = blocks, strengths
        inputs, target = block.apply_weights(block.inputs), block.apply_weights(block.target)
        return (weights * _solve_ridge((weights.T @ weights) * (inputs.T @ inputs), target, ridge)) @ inputs.T
    gram, moments = np.zeros((size, size)), np.zeros(size)
    for block, weights in zip(blocks, strengths, strict=True):
        design = (weights[:, None] * block.apply_weights(block.inputs)).reshape(size, -1)
        gram += design @ design.T
        moments += design @ block.apply_weights(block.target)
    return _solve_ridge(gram, moments, ridge).reshape(shape)


def _solve_ridge(gram: FloatArray, moments: FloatArray, ridge: float) -> FloatArray:
    """Solve (`gram` + `ridge`·I) x = `moments`, overwriting `gram`."""
    gram.flat[:: len(gram) + 1] += max(ridge, 1e-12 * gram.trace())  # The floor keeps it positive definite.
    return cho_solve(cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False), moments, check_finite=False)
