"""Interventional SHAP values and interactions of any model, within a budget of predictions.

shap's explainers call a model once for each row, and a call to a forest takes milliseconds. So they are given a game
whose players are the inputs and whose outputs are many rows. That also avoids their test for equal values, which
would ignore an input of the order of 1e-9.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import rankdata

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.inspection.input_matrix import MatrixPredictor
from eqgen.parallel.context import RunContext

_MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS = 10, 100
_BACKGROUND_CANDIDATES, _MAX_RANKED_ROWS = 100, 5000
_MAX_DISCRETE_VALUES = 10
_MAX_EXACT_INPUTS, _MAX_PERMUTATIONS = 10, 32
_BATCH_PREDICTIONS = 20_000
_ROUNDING_TOLERANCE = 1e-13
_GLOBAL_RNG_LOCK = threading.Lock()


@dataclass(frozen=True)
class ShapPlan:
    """`permutation_count` orders of the inputs are each run forwards and backwards. None evaluates every coalition."""

    background_size: int
    permutation_count: int | None

    @classmethod
    def from_budget(cls, prediction_count: float, row_count: int, input_count: int) -> ShapPlan:
        """Spend `prediction_count` on the background and on coalitions about equally, or exceed it for the minimum."""
        per_row, order_size = prediction_count / row_count, 2 * input_count
        coalition_count = max(order_size, math.sqrt(per_row * order_size / _MIN_BACKGROUND_ROWS))
        coalition_count = max(coalition_count, per_row / _MAX_BACKGROUND_ROWS)
        is_exact = input_count <= _MAX_EXACT_INPUTS and 2**input_count - 2 <= 1.5 * coalition_count
        permutation_count = min(int(coalition_count / order_size), _MAX_PERMUTATIONS)
        size = per_row / (2**input_count if is_exact else permutation_count * order_size)
        return cls(
            int(np.clip(size, _MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS)), None if is_exact else permutation_count
        )


class _CoalitionGame:
    """The mean prediction of each of `rows` when the inputs outside a coalition take the `background`'s values.

    The mean skips combinations for which the model is undefined. If there is no other, it is `base_value`.
    """

    def __init__(self, predict: MatrixPredictor, rows: FloatArray, background: FloatArray, base_value: float) -> None:
        self._predict, self._rows, self._background = predict, rows, background
        self._base_value = base_value
        self._cache = {np.zeros(rows.shape[1], bool).tobytes(): np.full(len(rows), base_value)}

    def __call__(self, coalitions: FloatArray) -> FloatArray:
        masks = coalitions.astype(bool)
        self.evaluate_coalitions(masks)
        return np.array([self._cache[mask.tobytes()] for mask in masks])

    def evaluate_coalitions(self, masks: BoolArray) -> None:
        missing = list({mask.tobytes(): mask for mask in masks if mask.tobytes() not in self._cache}.values())
        step = max(1, 2 * _BATCH_PREDICTIONS // (len(self._rows) * len(self._background)))
        for start in range(0, len(missing), step):
            batch = np.array(missing[start : start + step])
            X = np.where(batch[:, None, None], self._rows[:, None], self._background)
            predicted = self._predict(X.reshape(-1, X.shape[-1])).reshape(X.shape[:-1])
            self._cache.update(
                zip(map(np.ndarray.tobytes, batch), _average_finite(predicted, self._base_value), strict=True)
            )


def select_background(X: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
    """Return `size` rows with the means of `X`, and nearly its distributions and rank correlations.

    Each column holds the means of `size` equal quantile bins, in the order of a sample of real rows. A column of few
    whole numbers may be a code, so it holds the bins' medians. A plain sample would shift every SHAP value.
    """
    if len(X) <= size:
        return X
    pool = X[rng.permutation(len(X))[:_MAX_RANKED_ROWS]]
    pool_ranks = rankdata(pool, axis=0) / (len(pool) + 1) - 0.5
    moments = pool_ranks.T @ pool_ranks / len(pool)
    samples = (pool_ranks[rng.choice(len(pool), size, replace=False)] for _ in range(_BACKGROUND_CANDIDATES))
    # Ties are broken at random, or they would correlate the columns.
    orders = [
        rankdata(sample + 1e-9 * rng.random(sample.shape), "ordinal", axis=0).astype(int) - 1 for sample in samples
    ]
    order = min(orders, key=lambda ranks: np.square(np.cov(ranks.T / size, bias=True) - moments).sum())
    edges, columns = np.linspace(0, len(X), size + 1), []
    for column, ranks in zip(np.sort(X, axis=0).T, order.T, strict=True):
        medians = column[((edges[:-1] + edges[1:]) / 2).astype(int)]
        sums = np.interp(edges, np.arange(len(X) + 1), np.append(0, np.cumsum(column - column[0])))
        means = (column[0] + np.diff(sums) * size / len(X)).clip(column[0], column[-1])
        columns.append((medians if is_discrete(column) else means)[ranks])
    return np.column_stack(columns)


def is_discrete(column: FloatArray) -> bool:
    return bool((column % 1 == 0).all()) and len(np.unique(column)) <= _MAX_DISCRETE_VALUES


def compute_shap_values(
    predict: MatrixPredictor,
    rows: FloatArray,
    background: FloatArray,
    plan: ShapPlan,
    rng: np.random.Generator,
    context: RunContext,
) -> tuple[FloatArray, float]:
    """Return the SHAP value of each of `rows` and inputs, and the base value, with which they sum to the prediction."""
    from shap import ExactExplainer

    input_count, base_value = rows.shape[1], float(_average_finite(predict(background), default=0.0))

    def explain_batch(batch: FloatArray, seed: int) -> FloatArray:
        game = _CoalitionGame(predict, batch, background, base_value)
        if plan.permutation_count is None:
            explanation = ExactExplainer(game, np.zeros((1, input_count)))(np.ones((1, input_count)), silent=True)
        else:
            explanation = _explain_by_permutations(game, input_count, plan.permutation_count, seed)
        return explanation.values.reshape(input_count, len(batch)).T

    # Each batch of rows draws its own permutations, so that their errors average out.
    batch_count = min(len(rows), math.ceil(len(rows) * len(background) * 2 * input_count / _BATCH_PREDICTIONS))
    tasks = [partial(explain_batch, batch, int(rng.integers(2**31))) for batch in np.array_split(rows, batch_count)]
    effects = np.vstack(list(context.run_tasks(tasks, prefer="threads")))
    # An unused input gets exactly 0, instead of the rounding error of a mean.
    scales = abs(base_value) + np.abs(effects).sum(axis=1, keepdims=True)
    effects[np.abs(effects) < _ROUNDING_TOLERANCE * scales] = 0
    return effects, base_value


def compute_interactions(
    predict: MatrixPredictor, rows: FloatArray, background: FloatArray, base_value: float, indices: Sequence[int]
) -> dict[tuple[int, int], float]:
    """Return the mean absolute Shapley-Taylor interaction over `rows` of each pair of the inputs `indices`.

    The other inputs play as one, so a pair needs 8 coalitions, most of them shared with other pairs.
    """
    from shap import ExactExplainer

    game, identity = _CoalitionGame(predict, rows, background, base_value), np.eye(rows.shape[1])
    players = {
        (i, j): np.array([identity[i], identity[j], 1 - identity[i] - identity[j]]) for i, j in combinations(indices, 2)
    }
    subsets = np.array(list(np.ndindex(2, 2, 2)))
    game.evaluate_coalitions(
        np.array([subsets @ members for members in players.values()], bool).reshape(-1, len(identity))
    )

    def compute_strength(members: FloatArray) -> float:
        explainer = ExactExplainer(lambda coalitions: game(coalitions @ members), np.zeros((1, 3)))
        values = explainer(np.ones((1, 3)), interactions=True, silent=True).values.reshape(3, 3, -1)
        return float(np.abs(values[0, 1] + values[1, 0]).mean())

    return {pair: compute_strength(members) for pair, members in players.items()}


def _explain_by_permutations(game: _CoalitionGame, input_count: int, permutation_count: int, seed: int) -> Any:
    """shap seeds and draws from numpy's global generator, so it runs under a lock, and the model outside that."""
    from shap import PermutationExplainer

    def run_explainer(function: MatrixPredictor) -> Any:
        with _GLOBAL_RNG_LOCK:
            state = np.random.get_state()  # noqa: NPY002
            try:
                explainer = PermutationExplainer(function, np.zeros((1, input_count)), seed=seed)
                return explainer(
                    np.ones((1, input_count)), max_evals=permutation_count * (2 * input_count + 1), silent=True
                )
            finally:
                np.random.set_state(state)  # noqa: NPY002

    masks: list[BoolArray] = []

    def record_coalitions(coalitions: FloatArray) -> FloatArray:
        masks.append(coalitions.astype(bool))
        return np.zeros(len(coalitions))

    run_explainer(record_coalitions)
    game.evaluate_coalitions(np.vstack(masks))
    return run_explainer(game)


def _average_finite(values: FloatArray, default: float) -> FloatArray:
    """Return the mean of the finite `values` along the last axis, or `default` where there are none."""
    is_finite = np.isfinite(values)
    counts = is_finite.sum(axis=-1)
    return np.where(counts, values.sum(axis=-1, where=is_finite) / counts.clip(1), default)
