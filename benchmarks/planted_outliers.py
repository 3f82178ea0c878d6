"""The share of planted outliers that the review finds, and its false alarms, on any directory of databases.

python benchmarks/planted_outliers.py DIRECTORY [--draws N]

Each file's last column of numbers is its target. In each draw, 2% of the targets are multiplied by 3. A false alarm
is any other row that is listed, although real databases have outliers of their own: "untouched" is the share listed
when nothing is planted. "COV" is that of test/predicted of the `ensemble` surrogate on held-out studies.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqgen
from eqgen.core.arrays import BoolArray
from eqgen.data import Dataset
from eqgen.diagnostics.outliers import detect_outliers
from eqgen.model_selection import compute_scores
from eqgen.model_selection.partition import partition_dataset
from eqgen.surrogates import Ensemble
from eqgen.symbolic.preprocessing import encode_dataset

PLANTED_FRACTION, PLANTED_FACTOR = 0.02, 3


def mask_outliers(dataset: Dataset) -> BoolArray:
    partition = partition_dataset(dataset, 0)
    diagnostics = filter(None, detect_outliers(encode_dataset(dataset, (), partition.group_codes)[0], partition))
    rows = [row for diagnostic in diagnostics if diagnostic.kind == "outliers" for row in diagnostic.table["row"]]
    return np.isin(dataset.row_numbers, rows)


def compute_held_out_cov(dataset: Dataset) -> float | None:
    partition, X, predicted = partition_dataset(dataset, 0), dataset.input_matrix, np.empty(len(dataset))
    for training, held_out in partition.folds:
        groups = None if partition.group_codes is None else partition.group_codes[training]
        predicted[held_out] = Ensemble().fit(X[training], dataset.measured[training], groups).predict(X[held_out])
    return compute_scores(dataset.measured, predicted).cov


def measure(dataset: Dataset, draw_count: int) -> dict[str, float | None]:
    started = time.process_time()
    untouched, seconds = mask_outliers(dataset).mean(), time.process_time() - started
    is_planted, is_listed = np.zeros((2, draw_count, len(dataset)), dtype=bool)
    for seed, mask in enumerate(is_planted):
        mask[np.random.default_rng(seed).permutation(len(dataset))[: round(PLANTED_FRACTION * len(dataset))]] = True
        is_listed[seed] = mask_outliers(replace(dataset, measured=np.where(mask, PLANTED_FACTOR, 1) * dataset.measured))
    return {
        "tests": len(dataset),
        "COV": compute_held_out_cov(dataset),
        "planted": is_planted.sum(),
        "found %": 100 * is_listed[is_planted].mean(),
        "false alarms %": 100 * is_listed[~is_planted].mean(),
        "untouched %": 100 * untouched,
        "CPU s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    results = {}
    for path in sorted(options.directory.glob("*.csv")):
        table = eqgen.read_table(path)
        dataset = table.tests([column.name for column in table.columns if column.is_numeric][-1])
        results[path.stem] = measure(dataset, options.draws)
    print(pd.DataFrame.from_dict(results, orient="index").round(2).to_string())


if __name__ == "__main__":
    main()
