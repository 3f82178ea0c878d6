"""`eqgen.train` and its result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from eqgen.api.result import PublicResult
from eqgen.core.cancellation import CancellationToken
from eqgen.core.progress import ProgressCallback
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.model_selection import SplitPlan
from eqgen.parallel.context import RunContext
from eqgen.reporting.reports.train import format_html, save_result
from eqgen.surrogates import Variations
from eqgen.surrogates.definitions import Surrogates
from eqgen.workflows import train as workflow
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table


class TrainResult(PublicResult, workflow.TrainResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write the predictions, models, formulas and report to `directory` atomically, and return their paths."""
        return save_result(self, directory)

    def _repr_html_(self) -> str:
        return format_html(self)


def train(
    table: TableLike,
    target: str,
    surrogates: Surrogates = workflow.DEFAULT_SURROGATES,
    *,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    weights: str | None = None,
    sample_weight: Any = None,
    ledger: LedgerLike = None,
    split: SplitPlan | Literal["folds"] | None = None,
    folds: Any = None,
    repeats: int = 1,
    grid: Mapping[str, Sequence[Any]] | None = None,
    variations: Variations | None = None,
    input_sets: Sequence[Sequence[str] | str] = (),
    subsets: Sequence[str] | str = (),
    seed: int = 0,
    n_jobs: int = 1,
    progress: ProgressCallback | None = None,
    cancellation: CancellationToken | None = None,
) -> TrainResult:
    """Train and score `surrogates`, and rank the inputs.

    Each is a bundled name, a TOML file, a `Definition` or a scikit-learn regressor. A dict gives them names.
    `weights` names a column of row weights, and `sample_weight` has one for each row of `table` instead.
    `split` defaults to that of the definitions if they all agree, and otherwise to five-fold cross-validation.
    `folds` is their number, drawn `repeats` times, or a scikit-learn splitter, or pairs of row indices.
    `grid` has values to try for each setting, tuned inside each fold for every surrogate that has the setting.
    `variations` overrides the definitions' `[compare]` tables. Each of `input_sets` is compared with all the inputs.
    Each of `subsets`, a condition such as "T > 200", is also scored separately.
    """
    selection = DatasetOptions(target, inputs or (), group, where, define or (), weights=weights)
    subsets = [subsets] if isinstance(subsets, str) else subsets
    config = workflow.TrainConfig(
        selection, surrogates, split, variations, input_sets, subsets, seed, folds, repeats, grid, sample_weight
    )
    with RunContext(n_jobs, progress, cancellation) as context:
        return TrainResult.from_record(
            workflow.run_train(clean_table(coerce_table(table), ledger, selection), config, context)
        )
