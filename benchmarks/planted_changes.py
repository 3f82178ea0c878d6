"""How often `eqgen.refine` recommends a change that was planted in a reference equation, and none when none was.

The specimens are those of the databases in the directory EQGEN_DATA. Their results are synthetic: the changed
reference times lognormal noise.
"""

import argparse
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import eqgen
from eqgen.workflows.refine.result import Refinement


class PlantedChange(NamedTuple):
    """It replaces `old` by `new` in the reference's text. A match has its `kind`, and all of `words`."""

    kind: str
    old: str = ""
    new: str = ""
    words: tuple[tuple[str, ...], ...] = ((),)

    def is_matched_by(self, row: Refinement | None) -> bool:
        if row is None:
            return self.kind == "none"
        return row.kind == self.kind and any(all(word in row.description for word in words) for words in self.words)


def list_changes(coefficient: tuple[str, str], size: str, ratio: str, *spellings: str) -> list[PlantedChange]:
    """The overall coefficient rises by about a fifth, or the result gains (250/size)^0.2 or ratio^0.25."""
    return [
        PlantedChange("none"),
        PlantedChange("coefficient", *coefficient),
        PlantedChange("size effect", "/1000", f"/1000*(250/{size})^0.2", ((f"{size}_0",),)),
        PlantedChange("factor", "/1000", f"/1000*({ratio})^0.25", tuple((spelling,) for spelling in spellings)),
    ]


CASES = {
    ("punching_522", "punching-en1992"): list_changes(("0.18*", "0.22*"), "d", "5*d/a", "d/a", "a/d"),
    ("frp_beam_shear", "frp-shear-aci440-1r"): list_changes(("0.4*", "0.48*"), "d", "3/a_d", "a_d"),
    ("cfst_circular", "cfst-squash-load"): list_changes(("+ A_c", "+ 1.25*A_c"), "D", "6*D/L", "D/L", "L/D"),
}


def simulate_tables(
    specimens: pd.DataFrame, truth: np.ndarray, count: int, noise: float, study_fraction: float, seed: int
) -> Iterator[pd.DataFrame]:
    """Yield `specimens` with a new last column. `study_fraction` of the noise's variance is shared within a study."""
    rng, deviation = np.random.default_rng(seed), math.sqrt(math.log1p(noise**2))
    codes = pd.factorize(specimens["source"])[0] if "source" in specimens else np.arange(len(specimens))
    for _ in range(count):
        shared, independent = rng.normal(size=len(codes))[codes], rng.normal(size=len(codes))
        errors = math.sqrt(study_fraction) * shared + math.sqrt(1 - study_fraction) * independent
        yield specimens.assign(**{specimens.columns[-1]: truth * np.exp(deviation * errors)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="simulated tables for each planted change")
    parser.add_argument("--noise", type=float, default=0.12, help="the COV of the results")
    parser.add_argument("--study-fraction", type=float, default=0.0, help="the part of its variance between studies")
    parser.add_argument("--database", action="append", help="only this database")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{'reference':22}{'planted':13}{'correct':>9}{'CPU s a run':>13}  others")
    for index, ((database, name), changes) in enumerate(CASES.items()):
        if arguments.database and database not in arguments.database:
            continue
        specimens = pd.read_csv(Path(os.environ["EQGEN_DATA"], "databases", f"{database}.csv"))
        columns, reference = eqgen.read_table(specimens).columns, eqgen.reference(name).equation
        target, variables = columns[-1].name, [*reference.variables, *(column.variable for column in columns)]
        for number, change in enumerate(changes):
            assert change.old in reference.text
            planted = eqgen.Equation.parse(reference.text.replace(change.old, change.new), reversed(variables))
            evaluation = eqgen.check(specimens, target, planted).evaluation
            complete, (model,) = specimens[evaluation.rows], evaluation.models
            seed, start = 100 * arguments.seed + 10 * index + number, time.process_time()
            tables = simulate_tables(
                complete, model.predicted, arguments.repeats, arguments.noise, arguments.study_fraction, seed
            )
            rows = [eqgen.refine(table, target, name).recommended for table in tables]
            others = [row.description if row else "none" for row in rows if not change.is_matched_by(row)]
            seconds, correct = (time.process_time() - start) / len(rows), f"{len(rows) - len(others)}/{len(rows)}"
            print(f"{name:22}{change.kind:13}{correct:>9}{seconds:13.1f}  {' | '.join(others)}", flush=True)


if __name__ == "__main__":
    main()
