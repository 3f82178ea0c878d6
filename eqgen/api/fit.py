"""`eqgen.fit`."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from eqgen.api.result import PublicResult
from eqgen.core.cancellation import CancellationToken
from eqgen.core.progress import ProgressCallback
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.parallel.context import RunContext
from eqgen.reporting.reports import fit as report
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.workflows.fit import result
from eqgen.workflows.fit.run import run_fit
from eqgen.workflows.ledger.cleaning import LedgerLike, load_ledger
from eqgen.workflows.study_file import FitConfig


class FitResult(PublicResult, result.FitResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write the equation, the predictions, `study.toml` and the report to `directory`, atomically."""
        return report.save_result(self, Path(directory))

    def _repr_html_(self) -> str:
        return report.format_html(self)


def fit(
    table: TableLike,
    target: str,
    *,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    weights: str | None = None,
    compare: Sequence[str | Path] | str | Path = (),
    flag: Sequence[str] | str = (),
    ledger: LedgerLike = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    cancellation: CancellationToken | None = None,
    **search: Any,
) -> FitResult:
    """Train surrogates, rank the inputs and distil an equation for the column `target`.

    `compare` has formulas, references' names or files to score against the held-out predictions. `search` takes
    `max_size`, `time_limit` (seconds), `effort`, `operators`, `loss`, `seed`, `structure` and `Steering`'s fields.
    `flag` has conditions that mark tests, and `ledger` is a study file, or its "exclude", "correct" and "alias".
    `scheduler` is the address of a Dask cluster, which then does the work in place of `n_jobs` cores.
    `progress` is called with each `ProgressEvent`. After `cancellation.cancel()`, the call raises `CancelledError`.
    """
    table, entries = load_ledger(coerce_table(table), ledger)
    steering = {field.name: search.pop(field.name) for field in fields(Steering) if field.name in search}
    selection = {"target": target, "inputs": inputs, "group": group, "where": where, "define": define}
    config = FitConfig(
        table.source,
        table.read_options,
        DatasetOptions.from_toml(selection | {"weights": weights}),
        SearchSettings.from_toml(search),
        Steering(**steering),
        compare=tuple(map(str, [compare] if isinstance(compare, str | Path) else compare)),
        flags=(flag,) if isinstance(flag, str) else tuple(flag),
        ledger=entries,
    )
    with RunContext(n_jobs, progress, cancellation, scheduler) as context:
        return FitResult.from_record(run_fit(table, config, context))
