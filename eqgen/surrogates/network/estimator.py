"""The feed-forward network as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.expressions import Equation
from eqgen.parallel.blas import limit_blas_threads
from eqgen.surrogates import training
from eqgen.surrogates.activations import ACTIVATIONS
from eqgen.surrogates.network import optimizers
from eqgen.surrogates.network.architecture import Architecture
from eqgen.surrogates.network.weight_table import read_weight_table
from eqgen.surrogates.scaling import Scaling, VariableRanges
from eqgen.surrogates.serialization import SerializableRegressor, read_array
from eqgen.surrogates.training import Batch, BestEpoch, require_choice, require_count, require_number
from eqgen.surrogates.unfolding.layers import Layer, unfold_layers

# The default (max_epochs, patience) of each algorithm. Gradient descent gains far less in an epoch than the others.
_SCHEDULES = {"levenberg-marquardt": (100, 10), "bayesian": (200, 10), "momentum": (5000, 200)}
_MAX_WEIGHTS = 5000  # The size of JᵀJ is the square of this.


@dataclass(eq=False, repr=False)
class TanhNetwork(SerializableRegressor):
    """A small feed-forward network. It scales its inputs and target onto [-1, 1] itself.

    Parameters
    ----------
    hidden : the number of units in the hidden layer, or in each of several, as in (5, 5).
    activation, output_activation : "tanh", "logistic" or "linear".
    training : "levenberg-marquardt", "bayesian" (which estimates the weight decay) or "momentum".
    weight_decay : λ in Σr² + λ Σw², on the scaled values.
    restarts : the number of initialisations. The one with the least checking error, or else training loss, is kept.
    start : "random", or "pso" for the best position of a swarm of `particles` after `swarm_iterations`.
    checking_fraction : the fraction of rows held out for early stopping if `fit` receives no checking set.
        Bayesian training holds none out.
    max_epochs, patience : training stops after `max_epochs`, or after `patience` without a lower checking error.
        None selects the algorithm's default.
    learning_rate, momentum : for `training="momentum"`.
    """

    _FILE_KIND, _FORMAT_VERSION = "network", 1

    hidden: int | Sequence[int] = 8
    _: KW_ONLY
    activation: str = "tanh"
    output_activation: str = "linear"
    training: str = "levenberg-marquardt"
    weight_decay: float = 0.01
    restarts: int = 1
    start: str = "random"
    checking_fraction: float = 0.15
    max_epochs: int | None = None
    patience: int | None = None
    learning_rate: float = 0.4
    momentum: float = 0.9
    particles: int = 20
    swarm_iterations: int = 100
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, checking: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """`checking` is a pair (X, y) for early stopping. By default it is drawn from the rows, in whole `groups`."""
        self._check_parameters()
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        fraction = 0.0 if self.training == "bayesian" else self.checking_fraction
        samples = training.validate_samples(self, X, y, sample_weight)
        sets = training.split_checking_set(self, samples, checking, groups, fraction, seed)
        self.ranges_ = ranges = VariableRanges.from_data(X, y, samples.sample_weight)
        self.input_scaling_ = ranges.input_scaling
        output_range = ACTIVATIONS[self.output_activation].output_range
        self.target_scaling_ = Scaling.from_range(ranges.target_low, ranges.target_high, output_range)
        self.architecture_ = self._build_architecture()
        if self.training != "momentum" and self.architecture_.weight_count > _MAX_WEIGHTS:
            raise InputError(
                f"This network has {self.architecture_.weight_count:,} weights, and the limit of {self.training} "
                f'training is {_MAX_WEIGHTS:,}. Give fewer hidden units, or use training="momentum".'
            )
        batches = training.scale_batches(*sets, self.input_scaling_, self.target_scaling_)
        with limit_blas_threads():
            results = [self._train(*batches, rng) for rng in np.random.default_rng(seed).spawn(self.restarts)]
        self.weights_, _, history = min(results, key=lambda result: result.loss)
        self.history_, self.n_epochs_ = history.unscale(self.target_scaling_), len(history.training) - 1
        return self

    def predict(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        inputs = training.append_ones(self.input_scaling_.scale(validate_data(self, X, dtype=np.float64, reset=False)))
        with limit_blas_threads():
            return self.target_scaling_.unscale(self.architecture_.predict(self.weights_, inputs))

    def to_equation(self) -> Equation:
        """Return the network in physical units. In its range of validity, it is within 0.1% of the target's range."""
        check_is_fitted(self)
        return unfold_layers(self.list_layers(), self.input_scaling_, self.target_scaling_, self.ranges_)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Any]) -> Self:
        """Return a fitted network from ranges and weights in the layout of SPSS or MATLAB. See docs/migrating.md."""
        table = read_weight_table(weights)
        hidden = [len(matrix) for matrix in table.matrices[:-1]]
        network = cls(hidden, activation=table.activation, output_activation=table.output_activation)
        network.n_features_in_, network.feature_names_in_ = len(table.headers), np.array(table.headers, dtype=object)
        network.ranges_, network.architecture_ = table.ranges, network._build_architecture()
        network.input_scaling_, network.target_scaling_ = table.input_scaling, table.target_scaling
        network.weights_, network.n_epochs_ = np.concatenate(table.matrices, axis=None), 0
        return network

    @property
    def _hidden_sizes(self) -> tuple[Any, ...]:
        return tuple(self.hidden) if isinstance(self.hidden, list | tuple) else (self.hidden,)

    def _build_architecture(self) -> Architecture:
        activations = (self.activation,) * len(self._hidden_sizes) + (self.output_activation,)
        return Architecture((self.n_features_in_, *self._hidden_sizes, 1), activations)

    def list_layers(self) -> list[Layer]:
        network = self.architecture_
        return list(map(Layer, network.split_weights(self.weights_), network.activations, strict=True))

    def _train(self, batch: Batch, checking: Batch | None, rng: np.random.Generator) -> BestEpoch[FloatArray]:
        network, decay = self.architecture_, self.weight_decay
        if self.start == "pso":
            weights, swarm = optimizers.run_particle_swarm(network, batch, rng, self.particles, self.swarm_iterations)
        else:
            weights, swarm = optimizers.draw_glorot_weights(network, rng), np.empty(0)
        if self.training == "bayesian":
            epochs = optimizers.run_bayesian_regularization(network, batch, weights)
        elif self.training == "momentum":
            epochs = optimizers.run_momentum_descent(network, batch, weights, decay, self.learning_rate, self.momentum)
        else:
            epochs = optimizers.run_levenberg_marquardt(network, batch, weights, decay)
        max_epochs, patience = _SCHEDULES[self.training]
        max_epochs, patience = self.max_epochs or max_epochs, self.patience or patience
        best = training.select_best_epoch(epochs, network.compute_sse, batch, checking, max_epochs, patience)
        return best._replace(history=replace(best.history, swarm=swarm))

    def _check_parameters(self) -> None:
        for size in self._hidden_sizes:
            require_count("hidden", size)
        require_choice("activation", self.activation, ACTIVATIONS)
        require_choice("output_activation", self.output_activation, ACTIVATIONS)
        require_choice("training", self.training, _SCHEDULES)
        require_choice("start", self.start, ("random", "pso"))
        for name in ("restarts", "particles", "swarm_iterations"):
            require_count(name, getattr(self, name))
        for name in ("max_epochs", "patience"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        require_number("weight_decay", self.weight_decay)
        require_number("learning_rate", self.learning_rate, minimum=1e-9)
        require_number("momentum", self.momentum, below=1)
        require_number("checking_fraction", self.checking_fraction, below=1)

    def _dump_state(self) -> dict[str, Any]:
        return {
            "input_scaling": {key: values.tolist() for key, values in vars(self.input_scaling_).items()},
            "target_scaling": {key: values.tolist() for key, values in vars(self.target_scaling_).items()},
            "layers": [
                {"activation": activation, "weights": matrix[:, :-1].tolist(), "biases": matrix[:, -1].tolist()}
                for matrix, activation in self.list_layers()
            ],
        }

    def _restore_state(self, content: Mapping[str, Any]) -> None:
        self.input_scaling_ = _read_scaling(content["input_scaling"], (self.n_features_in_,))
        self.target_scaling_ = _read_scaling(content["target_scaling"], ())
        layers = content["layers"]
        sizes = (self.n_features_in_, *(len(layer["biases"]) for layer in layers[:-1]), 1)
        self.architecture_ = Architecture(sizes, tuple(layer["activation"] for layer in layers))
        matrices = []
        for layer, (rows, columns) in zip(layers, self.architecture_.shapes, strict=True):
            require_choice("activation", layer["activation"], ACTIVATIONS)
            weights = read_array(layer["weights"], (rows, columns - 1), "weights")
            matrices.append(np.column_stack([weights, read_array(layer["biases"], (rows,), "biases")]))
        self.weights_ = np.concatenate(matrices, axis=None)


def _read_scaling(entry: Mapping[str, Any], shape: tuple[int, ...]) -> Scaling:
    return Scaling(read_array(entry["origin"], shape, "origin"), read_array(entry["span"], shape, "span"))
