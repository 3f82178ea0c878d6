"""Training utilities: parameter validation, scaled batches, the checking set, early stopping, groups and weights."""

import math
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter, validate_data

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data.weights import validate_sample_weight
from eqgen.model_selection import label_independent_groups
from eqgen.surrogates.scaling import Scaling

_MIN_CHECKING_ROWS = 5  # With fewer, chance would decide the stopping epoch and the best restart.
_BLOCK_ROWS = 2048  # The Jacobian of a block stays in the CPU cache.

is_quiet_fit: ContextVar[bool] = ContextVar("is_quiet_fit", default=False)
"""If true, an estimator stores its `notes_` without warning. Unlike a warnings filter, this is thread-safe."""


class Samples(NamedTuple):
    X: FloatArray
    y: FloatArray
    sample_weight: FloatArray | None = None

    def select_rows(self, mask: BoolArray) -> Samples:
        return Samples(self.X[mask], self.y[mask], None if self.sample_weight is None else self.sample_weight[mask])


@dataclass(frozen=True, eq=False)
class Batch:
    """Scaled data. `inputs` has the shape (inputs + 1, samples). Its last row is ones, so that biases are weights.

    `root_weights` are the square roots of the sample weights.
    """

    inputs: FloatArray
    target: FloatArray
    root_weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.target)

    def iter_blocks(self) -> Iterator[Batch]:
        for start in range(0, len(self), _BLOCK_ROWS):
            raise_if_cancelled()
            rows = slice(start, start + _BLOCK_ROWS)
            root_weights = None if self.root_weights is None else self.root_weights[rows]
            yield Batch(self.inputs[:, rows], self.target[rows], root_weights)

    def apply_weights(self, values: FloatArray) -> FloatArray:
        """Return `values`, with a column for each sample, scaled so that sums of their squares are weighted."""
        return values if self.root_weights is None else values * self.root_weights

    def compute_rmse(self, sse: ArrayLike) -> FloatArray:
        """Return the root mean square error for each weighted sum of squared errors."""
        return np.sqrt(np.divide(sse, len(self) if self.root_weights is None else np.sum(self.root_weights**2)))


class Epoch[Parameters](NamedTuple):
    """`loss` is what the algorithm minimises, and `sse` the sum of squared errors alone."""

    parameters: Parameters
    loss: float
    sse: float


@dataclass(frozen=True, eq=False)
class TrainingHistory:
    """The RMSE, in the target's unit, initially and after each epoch. The model is that of `best_epoch`.

    `checking` is empty without a checking set. `swarm` has the best particle's RMSE at each iteration, if one ran.
    """

    training: FloatArray
    checking: FloatArray
    best_epoch: int
    swarm: FloatArray = field(default_factory=lambda: np.empty(0))

    def unscale(self, target_scaling: Scaling) -> TrainingHistory:
        span = target_scaling.span
        return TrainingHistory(self.training * span, self.checking * span, self.best_epoch, self.swarm * span)


class BestEpoch[Parameters](NamedTuple):
    """The `parameters` of the epoch with the least `loss`, and the `history` of all epochs on the model's scale."""

    parameters: Parameters
    loss: float
    history: TrainingHistory


def fit_estimator(
    estimator: Any, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, **fit_params: Any
) -> Any:
    """Return `estimator` fitted without a `FewTestsWarning`."""
    with is_quiet_fit.set(True):
        return estimator.fit(X, y, **fit_params, **route_fit_parameters(estimator, groups, sample_weight))


def route_fit_parameters(estimator: Any, groups: Any, sample_weight: Any) -> dict[str, Any]:
    """Return the keywords of `estimator.fit`. It may ignore `groups`, but must accept a `sample_weight`."""
    fit_params = {}
    if groups is not None and (keyword := _find_fit_keyword(estimator, "groups")):
        fit_params[keyword] = np.asarray(groups)
    if sample_weight is not None:
        if not (keyword := _find_fit_keyword(estimator, "sample_weight")):
            option = format_option("weights")
            raise InputError(f"its fit takes no sample_weight. Choose another model, or leave out {option}.")
        fit_params[keyword] = sample_weight
    return fit_params


def validate_samples(estimator: Any, X: Any, y: Any, sample_weight: Any = None, reset: bool = True) -> Samples:
    X, y = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True, reset=reset)
    return Samples(X, y, validate_sample_weight(sample_weight, len(y)))


def drop_zero_weights(samples: Samples, groups: Any) -> tuple[Samples, Any]:
    """Return `samples` and their `groups` without the rows whose weight is 0."""
    if samples.sample_weight is None:
        return samples, groups
    is_kept = samples.sample_weight > 0
    return samples.select_rows(is_kept), None if groups is None else np.asarray(groups)[is_kept]


def split_checking_set(
    estimator: Any, samples: Samples, checking: Any, groups: Any, fraction: float, seed: int
) -> tuple[Samples, Samples | None]:
    """Return the training set and the checking set, from the arguments of `estimator.fit`.

    If `checking` is None, up to `fraction` of the rows are drawn for it, in whole groups and sets of replicates.
    """
    samples, groups = drop_zero_weights(samples, groups)
    if checking is not None:
        if not isinstance(checking, tuple | list) or len(checking) not in (2, 3):
            raise InputError("checking is not a pair. Pass the checking set as checking=(X, y) or (X, y, weights).")
        return samples, validate_samples(estimator, *Samples(*checking), reset=False)
    mask = _draw_checking_mask(samples.X, groups, round(fraction * len(samples.y)), seed)
    return samples.select_rows(~mask), samples.select_rows(mask) if mask.any() else None


def scale_batches(
    training: Samples, checking: Samples | None, input_scaling: Scaling, target_scaling: Scaling
) -> tuple[Batch, Batch | None]:
    def build_batch(X: FloatArray, y: FloatArray, sample_weight: FloatArray | None) -> Batch:
        root_weights = None if sample_weight is None else np.sqrt(sample_weight)
        return Batch(append_ones(input_scaling.scale(X)), target_scaling.scale(y), root_weights)

    return build_batch(*training), build_batch(*checking) if checking else None


def append_ones(X: FloatArray) -> FloatArray:
    """Return `X`, of shape (samples, inputs), in the layout of `Batch.inputs`."""
    inputs = np.ones((X.shape[1] + 1, len(X)))
    inputs[:-1] = X.T
    return inputs


def select_best_epoch[Parameters](
    epochs: Iterator[Epoch[Parameters]],
    compute_error: Callable[[Parameters, Batch], float],
    training: Batch,
    checking: Batch | None,
    max_epochs: int,
    patience: int,
) -> BestEpoch[Parameters]:
    """Run `epochs`, which yields the initial state and then the state after each epoch.

    With a `checking` set, the loss is `compute_error` on it, and training stops after `patience` epochs without a gain.
    """
    best_loss, best_index = math.inf, 0
    training_errors, losses = [], []
    for index, (parameters, training_loss, sse) in enumerate(islice(epochs, max_epochs + 1)):
        raise_if_cancelled()
        loss = training_loss if checking is None else compute_error(parameters, checking)
        training_errors.append(sse)
        losses.append(loss)
        if index == 0 or loss < best_loss:
            best_parameters, best_loss, best_index = parameters, loss, index
        elif checking is not None and index - best_index >= patience:
            break
    checking_errors = np.empty(0) if checking is None else checking.compute_rmse(losses)
    history = TrainingHistory(training.compute_rmse(training_errors), checking_errors, best_index)
    return BestEpoch(best_parameters, best_loss, history)


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")


def require_count(name: str, value: Any, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} is {value!r}. Give an integer that is at least {minimum}.")


def require_number(name: str, value: Any, minimum: float = 0.0, below: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not minimum <= float(value) < below:
        upper_limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} is {value!r}. Give a number that is at least {minimum:g}{upper_limit}.")


def _find_fit_keyword(estimator: Any, name: str) -> str | None:
    """Return the keyword of `estimator.fit` that passes the parameter `name` to its final regressor, or None."""
    if has_fit_parameter(estimator, name):
        return name
    if isinstance(estimator, Pipeline):
        step_name, step = estimator.steps[-1]
        keyword = _find_fit_keyword(step, name)
        return keyword and f"{step_name}__{keyword}"
    if isinstance(estimator, TransformedTargetRegressor):
        return _find_fit_keyword(estimator.regressor, name) if estimator.regressor is not None else None
    if hasattr(estimator, "cv") and hasattr(estimator, "estimator"):  # A search, such as GridSearchCV.
        if name == "groups":
            return name if get_routing_for_object(estimator.cv).consumes("split", [name]) else None
        return _find_fit_keyword(estimator.estimator, name)
    return None


def _draw_checking_mask(X: FloatArray, groups: Any, max_rows: int, seed: int) -> BoolArray:
    if max_rows < _MIN_CHECKING_ROWS:
        return np.zeros(len(X), dtype=bool)
    _, group_codes, sizes = np.unique(label_independent_groups(X, groups), return_inverse=True, return_counts=True)
    is_selected = np.zeros(len(sizes), dtype=bool)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        if sizes[group] <= max_rows:
            is_selected[group] = True
            max_rows -= sizes[group]
    return is_selected[group_codes] & (sizes[is_selected].sum() >= _MIN_CHECKING_ROWS)
