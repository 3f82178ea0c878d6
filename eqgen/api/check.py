"""`eqgen.check`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from eqgen.api.result import PublicResult
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.evaluation import comparison
from eqgen.evaluation.references import EquationLike
from eqgen.parallel.context import RunContext
from eqgen.workflows.check import CheckConfig, run_check
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table


class CheckResult(PublicResult, comparison.CheckResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write ratios.csv and the report to `directory`."""
        from eqgen.reporting.reports.check import save_result

        return save_result(self, directory)

    def _repr_html_(self) -> str:
        from eqgen.reporting.reports.check import format_html

        return format_html(self)


def check(
    table: TableLike,
    target: str,
    equations: Iterable[EquationLike] | EquationLike = (),
    *,
    surrogates: Any = (),
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    ledger: LedgerLike = None,
    weights: str | None = None,
    by: Sequence[str] = (),
    high_is_unsafe: bool = False,
    seed: int = 0,
    n_jobs: int = 1,
) -> CheckResult:
    """Score formulas, references and saved equations on the rows of `table` that all of them can use.

    `surrogates`, as for `train`, are cross-validated on `inputs` with any row `weights`.
    `by` names columns to partition the rows by.
    """
    sources = [equations] if isinstance(equations, str) or not isinstance(equations, Iterable) else list(equations)
    if not isinstance(surrogates, list | tuple):
        from eqgen.surrogates.definitions import resolve_definitions

        surrogates = [] if surrogates is None else resolve_definitions(surrogates)
    options = DatasetOptions(target, inputs or (), group, where, define or (), weights=weights)
    config = CheckConfig(options, sources, surrogates, [by] if isinstance(by, str) else by, high_is_unsafe, seed)
    with RunContext(n_jobs) as context:
        return CheckResult.from_record(
            run_check(clean_table(coerce_table(table), ledger, options, sources), config, context)
        )
