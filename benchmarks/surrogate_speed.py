"""Times eqgen's network and ANFIS against pyrenn, MLPRegressor and anfis-toolbox, at equal architecture.

    pip install --no-deps pyrenn anfis-toolbox
    python benchmarks/surrogate_speed.py

Every model is fitted to the same five folds of the concrete tests, on one thread, and timed by CPU time. Each peer runs
with several solvers and budgets, on data scaled for it beforehand. Each such setting is matched with the quickest
setting of ours whose held-out RMSE is no higher.
"""

import io
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyrenn
from anfis_toolbox import ANFISRegressor
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from eqgen.core.arrays import FloatArray
from eqgen.core.resources import get_bundled_directory
from eqgen.model_selection import build_group_folds
from eqgen.surrogates import ANFIS, TanhNetwork
from eqgen.surrogates.anfis import FewTestsWarning

HIDDEN = 8
CEMENT, SLAG, WATER, AGE = 0, 1, 3, 7
ModelFactory = Callable[..., Any]


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    rmse: float


class Pyrenn:
    def __init__(self, iterations: int, random_state: int) -> None:
        self.iterations, self.random_state = iterations, random_state

    def fit(self, X: FloatArray, y: FloatArray) -> None:
        np.random.seed(self.random_state)  # noqa: NPY002  (pyrenn draws from the global generator)
        with redirect_stdout(io.StringIO()):
            self.net = pyrenn.train_LM(X.T, y, pyrenn.CreateNN([X.shape[1], HIDDEN, 1]), k_max=self.iterations)

    def predict(self, X: FloatArray) -> FloatArray:
        return pyrenn.NNOut(X.T, self.net)


def measure(name: str, make: ModelFactory, X: FloatArray, y: FloatArray) -> Result:
    """The mean time of a fit, and the RMSE of the held-out predictions. Quick fits are repeated, and the least kept."""
    predicted, seconds = np.empty_like(y), []
    for seed, (train, held_out) in enumerate(build_group_folds(X, None, 5, 0)):
        scaled = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        mean, deviation = y[train].mean(), y[train].std()
        rows, target = scaled[train], (y[train] - mean) / deviation
        times: list[float] = []
        while len(times) < 5 and sum(times) < 0.2:
            model = make(random_state=seed)
            start = time.process_time()
            model.fit(rows, target)
            times.append(time.process_time() - start)
        seconds.append(min(times))
        predicted[held_out] = mean + deviation * np.ravel(model.predict(scaled[held_out]))
    return Result(name, float(np.mean(seconds)), float(np.sqrt(np.mean((predicted - y) ** 2))))


def compare(
    title: str,
    eqgen_models: Mapping[str, ModelFactory],
    peers: Mapping[str, ModelFactory],
    X: FloatArray,
    y: FloatArray,
) -> None:
    print(f"\n{title}\n{'':44}{'ms':>9}{'RMSE':>7}")
    results = [measure(name, make, X, y) for name, make in eqgen_models.items()]
    for result in results:
        print(format_row(result))
    for name, make in peers.items():
        peer = measure(name, make, X, y)
        match = min(
            (result for result in results if result.rmse <= peer.rmse), key=lambda result: result.seconds, default=None
        )
        comparison = (
            f"{peer.seconds / match.seconds:6.1f} x {match.name}" if match else "more accurate than any of ours"
        )
        print(f"{format_row(peer)}  {comparison}", flush=True)


def format_row(result: Result) -> str:
    return f"{result.name:44}{1000 * result.seconds:9.1f}{result.rmse:7.2f}"


def list_epoch_settings(make: ModelFactory, epochs: tuple[int, ...]) -> dict[str, ModelFactory]:
    """Our defaults, and fixed numbers of epochs on all the rows, which is how the peers train."""
    fixed = {f"eqgen, {n} epochs": partial(make, max_epochs=n, checking_fraction=0) for n in epochs}
    return {"eqgen, defaults": make, **fixed}


def compare_networks(X: FloatArray, y: FloatArray) -> None:
    mlp = partial(MLPRegressor, hidden_layer_sizes=(HIDDEN,), activation="tanh")
    peers: dict[str, ModelFactory] = {
        "MLPRegressor, defaults (adam, 200 epochs)": mlp,
        "MLPRegressor, adam to convergence": partial(mlp, max_iter=5000),
        "MLPRegressor, adam at 0.01 to convergence": partial(mlp, max_iter=5000, learning_rate_init=0.01),
        **{f"MLPRegressor, lbfgs, {n} iterations": partial(mlp, solver="lbfgs", max_iter=n) for n in (50, 200, 1000)},
        **{f"pyrenn, {n} iterations": partial(Pyrenn, n) for n in (10, 30, 100)},
    }
    eqgen_models = list_epoch_settings(partial(TanhNetwork, HIDDEN), (3, 5, 7, 10, 15, 20, 30, 50, 100))
    # pyrenn has no weight decay.
    undecayed = partial(TanhNetwork, HIDDEN, weight_decay=0, checking_fraction=0)
    eqgen_models |= {f"eqgen, no decay, best of {n}": partial(undecayed, restarts=n) for n in (1, 3, 10)}
    compare(f"Network, {X.shape[1]}-{HIDDEN}-1", eqgen_models, peers, X, y)


def compare_anfis(X: FloatArray, y: FloatArray, sets: int) -> None:
    peer = partial(ANFISRegressor, n_mfs=sets, mf_type="gaussian", init="grid", optimizer="hybrid")
    peers: dict[str, ModelFactory] = {f"anfis-toolbox, {n} epochs": partial(peer, epochs=n) for n in (1, 10, 100)}
    grid = partial(ANFIS, sets, start="grid")
    eqgen_models = list_epoch_settings(grid, (10, 20, 50))
    # The peer's least-squares step has next to no ridge.
    eqgen_models |= {
        f"{name}, ridge 1e-4": make
        for name, make in list_epoch_settings(partial(grid, ridge=1e-4), (1, 3, 5, 10)).items()
    }
    compare(f"ANFIS, a grid of {sets} Gaussian sets on each of {X.shape[1]} inputs", eqgen_models, peers, X, y)


def measure_synthetic_rows() -> None:
    print("\nSynthetic rows (Friedman's first function, with noise)")
    for name, model, n_rows, n_inputs in (
        ("6-7-1, best of 50 starts", TanhNetwork(7, restarts=50), 1800, 6),
        ("default network", TanhNetwork(), 800, 8),
        ("default network", TanhNetwork(), 10_000, 15),
        ("default network", TanhNetwork(), 100_000, 15),
        ("default ANFIS", ANFIS(), 1000, 8),
        ("default ANFIS", ANFIS(), 10_000, 15),
        ("default ANFIS", ANFIS(), 100_000, 15),
    ):
        X, y = make_friedman1(n_rows, n_inputs, noise=1.0, random_state=0)
        start = time.process_time()
        model.fit(X, y)
        print(f"{name:28}{n_rows:8,} x {n_inputs:2}{time.process_time() - start:8.3f} s", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", FewTestsWarning)
    table = pd.read_csv(get_bundled_directory("datasets") / "concrete.csv", encoding="utf-8").to_numpy(dtype=float)
    X, y = table[:, :-1], table[:, -1]
    with threadpool_limits(1):
        compare_networks(X, y)
        compare_anfis(X[:, [CEMENT, SLAG, WATER, AGE]], y, sets=2)
        compare_anfis(X[:, [CEMENT, WATER, AGE]], y, sets=3)
        measure_synthetic_rows()


if __name__ == "__main__":
    main()
