"""Held-out error and time of the search, beside a power law, on any directory of databases.

python benchmarks/held_out.py DIRECTORY [--seconds S] [--seeds N]

Each file's last column of numbers is its target, which must be positive. The error is the root mean square of
ln(test/predicted) over three folds that keep studies together. Run nothing else meanwhile.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import eqgen
from eqgen.data import Dataset
from eqgen.model_selection import build_group_folds
from eqgen.optimize.kernels import compile_kernels
from eqgen.surrogates import Ensemble, OnLogarithms
from eqgen.symbolic.selection import compute_squared_errors


def measure(dataset: Dataset, seconds: float | None, seed: int) -> dict[str, float]:
    X, y = dataset.X, dataset.y
    predicted = {name: np.empty(len(y)) for name in ("eqgen", "power law", "ensemble")}
    sizes, times = [], []
    for training, held_out in build_group_folds(X.to_numpy(), dataset.groups, 3, seed):
        training_data = X.iloc[training], y.iloc[training]
        started = time.perf_counter()
        search = eqgen.EquationRegressor(time_limit=seconds, random_state=seed)
        groups = None if dataset.groups is None else dataset.groups[training]
        search.fit(*training_data, groups=groups)
        times.append(time.perf_counter() - started)
        sizes.append(search.equation_.size)
        models = (
            search,
            OnLogarithms().fit(*training_data),
            Ensemble(random_state=seed).fit(*training_data, groups=groups),
        )
        for values, model in zip(predicted.values(), models, strict=True):
            values[held_out] = model.predict(X.iloc[held_out])
    errors = {
        name: compute_squared_errors(dataset.measured, values, 1, dataset.measured)
        for name, values in predicted.items()
    }
    return {name: np.sqrt(squares.mean()) for name, squares in errors.items()} | {
        "nodes": np.mean(sizes),
        "s": np.mean(times),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seconds", type=float, help="a time limit for each search, in place of the default work")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    compile_kernels()
    scores = {}
    for path in sorted(options.directory.glob("*.csv")):
        table = eqgen.read_table(path)
        dataset = table.tests([column.name for column in table.columns if column.is_numeric][-1])
        scores[path.stem] = pd.DataFrame(
            [measure(dataset, options.seconds, seed) for seed in range(options.seeds)]
        ).mean()
    print(pd.DataFrame(scores).T.round(3).to_string())


if __name__ == "__main__":
    main()
