"""Weight initialisation and training algorithms for a network.

Each algorithm yields an `Epoch` of weights initially and after each epoch, until it converges.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dposv

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.surrogates.network.architecture import Architecture
from eqgen.surrogates.training import Batch, Epoch

type Epochs = Iterator[Epoch[FloatArray]]

_INERTIA = 0.8
_ACCELERATION = 2.0  # The swarm's c1 and c2.
_MAX_VELOCITY = 0.2  # A tenth of the width of [-1, 1].
_INITIAL_DAMPING = 1e-2  # A fraction of the mean diagonal of JᵀJ.
_MIN_DAMPING, _MAX_DAMPING = 1e-12, 1e10
# Training has converged when `_WINDOW` epochs reduce the loss by less than this fraction.
_TOLERANCE = 1e-3
_WINDOW = 5


def draw_glorot_weights(network: Architecture, rng: np.random.Generator) -> FloatArray:
    """Return Glorot's uniform initialisation, under which no unit starts saturated."""
    limits = [np.sqrt(6 / (rows + columns)) for rows, columns in network.shapes]
    counts = [rows * columns for rows, columns in network.shapes]
    return rng.uniform(-1, 1, network.weight_count) * np.repeat(limits, counts)


def run_particle_swarm(
    network: Architecture, batch: Batch, rng: np.random.Generator, particles: int, iterations: int
) -> tuple[FloatArray, FloatArray]:
    """Return the best weights in [-1, 1] that the swarm finds, and the best RMSE initially and after each iteration."""

    def compute_errors(positions: FloatArray) -> FloatArray:
        raise_if_cancelled()
        return np.array([network.compute_sse(position, batch) for position in positions])

    positions = rng.uniform(-1, 1, (particles, network.weight_count))
    velocities = rng.uniform(-_MAX_VELOCITY, _MAX_VELOCITY, positions.shape)
    best_positions, best_errors = positions.copy(), compute_errors(positions)
    history = [best_errors.min()]
    for _ in range(iterations):
        cognitive, social = _ACCELERATION * rng.random((2, *positions.shape))
        global_best = best_positions[best_errors.argmin()]
        acceleration = cognitive * (best_positions - positions) + social * (global_best - positions)
        velocities = np.clip(_INERTIA * velocities + acceleration, -_MAX_VELOCITY, _MAX_VELOCITY)
        positions = np.clip(positions + velocities, -1, 1)
        errors = compute_errors(positions)
        is_better = errors < best_errors
        best_positions[is_better], best_errors[is_better] = positions[is_better], errors[is_better]
        history.append(best_errors.min())
    return best_positions[best_errors.argmin()], batch.compute_rmse(history)


def run_levenberg_marquardt(network: Architecture, batch: Batch, weights: FloatArray, decay: float) -> Epochs:
    solver = _LevenbergMarquardt(network, batch, weights)
    losses = deque([solver.compute_loss(decay)], maxlen=_WINDOW + 1)
    yield Epoch(weights, losses[-1], solver.sse)
    while solver.try_step(decay):
        losses.append(solver.compute_loss(decay))
        yield Epoch(solver.weights, losses[-1], solver.sse)
        if len(losses) > _WINDOW and losses[0] - losses[-1] < _TOLERANCE * losses[-1]:
            return
        solver.linearize()


def run_bayesian_regularization(network: Architecture, batch: Batch, weights: FloatArray) -> Epochs:
    """Levenberg-Marquardt, with the decay α/β re-estimated after each step from MacKay's evidence.

    With γ effective parameters, α = γ / Σw² and β = (n − γ) / Σr². The loss is −ln(evidence), less a constant.
    """
    solver = _LevenbergMarquardt(network, batch, weights)
    decay = 1e-2
    losses: deque[float] = deque(maxlen=_WINDOW + 1)
    while True:
        eigenvalues = np.maximum(np.linalg.eigvalsh(solver.hessian), 0.0)
        misfit = len(batch) * np.log(solver.compute_loss(decay) + np.finfo(float).tiny)
        losses.append(float(misfit + np.log1p(eigenvalues / decay).sum()) / 2)
        yield Epoch(solver.weights, losses[-1], solver.sse)
        if len(losses) > _WINDOW:
            if np.ptp(losses) < _TOLERANCE * len(batch) / 2:
                return
            # An earlier update would count the untrained network's error as noise, and decay every weight to 0.
            gamma = float(np.sum(eigenvalues / (eigenvalues + decay)))
            noise_variance = solver.sse / max(len(batch) - gamma, 1.0)
            decay = float(np.clip(noise_variance * gamma / (solver.weights @ solver.weights + 1e-12), 1e-10, 1e6))
        if not solver.try_step(decay):
            return
        solver.linearize()


def run_momentum_descent(
    network: Architecture, batch: Batch, weights: FloatArray, decay: float, learning_rate: float, momentum: float
) -> Epochs:
    """Batch gradient descent on the mean loss. A step that raises it by over 4% is undone, and the rate lowered."""

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        sse, gradient = network.compute_sse_and_gradient(weights, batch)
        return sse + decay * float(weights @ weights), (gradient + decay * weights) / len(batch)

    loss, gradient = compute_loss_and_gradient(weights)
    velocity = np.zeros_like(weights)
    while True:
        yield Epoch(weights, loss, max(loss - decay * float(weights @ weights), 0.0))
        velocity = momentum * velocity - learning_rate * gradient
        new_loss, new_gradient = compute_loss_and_gradient(weights + velocity)
        if new_loss <= 1.04 * loss:
            weights, loss, gradient = weights + velocity, new_loss, new_gradient
        else:
            velocity, learning_rate = np.zeros_like(weights), 0.7 * learning_rate


class _LevenbergMarquardt:
    """Damped Gauss-Newton steps on Σr² + decay·Σw², with Nielsen's damping rule. `hessian` is JᵀJ."""

    def __init__(self, network: Architecture, batch: Batch, weights: FloatArray) -> None:
        self.network, self.batch, self.weights = network, batch, weights
        self.sse = network.compute_sse(weights, batch)
        self.linearize()
        self.damping = max(_INITIAL_DAMPING * float(self.hessian.diagonal().mean()), _MIN_DAMPING)

    def compute_loss(self, decay: float) -> float:
        return self.sse + decay * float(self.weights @ self.weights)

    def linearize(self) -> None:
        self.hessian, self.gradient = self.network.compute_normal_equations(self.weights, self.batch)

    def try_step(self, decay: float) -> bool:
        """Take a step from the last linearisation that reduces the loss. Return False if there is none."""
        loss, gradient = self.compute_loss(decay), self.gradient + decay * self.weights
        growth = 2.0
        while self.damping < _MAX_DAMPING:
            damped = self.hessian.copy()
            damped.flat[:: len(damped) + 1] += decay + self.damping
            _, step, is_singular = dposv(damped.T, gradient, lower=True, overwrite_a=True)
            if not is_singular:
                weights = self.weights - step
                sse = self.network.compute_sse(weights, self.batch)
                reduction = loss - sse - decay * float(weights @ weights)
                if reduction > 0:
                    gain_ratio = min(reduction / float(step @ (gradient + self.damping * step)), 1.0)
                    self.damping = max(self.damping * max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3), _MIN_DAMPING)
                    self.weights, self.sse = weights, sse
                    return True
            self.damping *= growth
            growth *= 2
        return False
