"""How many tests from studies that `fit` was never given fall inside its 90% prediction intervals.

Each CSV file is a database whose last column is the target. Its studies, or its sets of replicates where it names none,
are assigned to five folds. The whole fit is run without one fold, and the saved equation predicts that fold. A test
without an interval counts as a miss. The last two columns count the tests that `predict` flags as unlike any test: of
those that the fit was given, and of the others that are inside every bound.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import eqgen
from eqgen.model_selection import build_group_folds

FOLD_COUNT = 5


def measure_coverage(path: Path, n_splits: int, n_jobs: int) -> pd.DataFrame:
    """Return, for each held-out row, whether its interval covers it and whether it is inside the range."""
    table = eqgen.read_table(path)
    dataset = table.tests(table.columns[-1].name)
    frame = pd.concat([dataset.features, dataset.y], axis="columns")
    if dataset.group_column:
        frame[dataset.group_column] = dataset.groups
    results = []
    for training, held_out in build_group_folds(dataset.X.to_numpy(), dataset.groups, FOLD_COUNT, seed=0)[:n_splits]:
        fit_result = eqgen.fit(frame.iloc[training], dataset.target.name, n_jobs=n_jobs)
        with tempfile.TemporaryDirectory() as directory:
            fit_result.equation.save(saved := Path(directory, "equation.json"))
            cases = frame.iloc[held_out]
            prediction = eqgen.predict(saved, cases)
        measured = dataset.measured[held_out]
        is_covered = (prediction.low <= measured) & (measured <= prediction.high)
        is_unlike = np.char.startswith(prediction.list_flags(), "unlike any test")
        training_flags = eqgen.predict(fit_result.equation, frame.iloc[training]).list_flags()
        training_fraction = np.char.startswith(training_flags, "unlike any test").mean()
        columns = {
            "hit": is_covered,
            "inside": ~prediction.outside | is_unlike,
            "unlike": is_unlike,
            "training": training_fraction,
        }
        results.append(pd.DataFrame(columns | {"has_interval": prediction.interval is not None}))
    return pd.concat(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="CSV files, or directories of them")
    parser.add_argument("--splits", type=int, default=FOLD_COUNT, help="how many of the five folds to hold out in turn")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    coverages = []
    print(f"{'':26}{'tests':>6}{'covered':>9}{'inside bounds':>15}{'given':>7}{'unlike: own':>13}{'unseen':>8}")
    for path in (file for root in arguments.paths for file in (sorted(root.glob("*.csv")) or [root])):
        coverage = measure_coverage(path, arguments.splits, arguments.jobs)
        coverages.append(coverage.hit.mean())
        inside = coverage[coverage.inside]
        print(
            f"{path.stem:26}{len(coverage):6}{coverages[-1]:9.1%}{inside.hit.mean():15.1%}{coverage.has_interval.mean():7.0%}"
            f"{coverage.training.max():13.1%}{inside.unlike.mean():8.1%}",
            flush=True,
        )
    print(f"{'median':32}{np.median(coverages):9.1%}")


if __name__ == "__main__":
    main()
