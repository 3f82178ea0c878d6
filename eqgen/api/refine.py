"""`eqgen.refine` and its result."""

from collections.abc import Sequence
from pathlib import Path

from eqgen.api.result import PublicResult
from eqgen.core.cancellation import CancellationToken
from eqgen.core.progress import ProgressCallback
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.evaluation.references import EquationLike
from eqgen.parallel.context import RunContext
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table
from eqgen.workflows.refine import result
from eqgen.workflows.refine.run import RefineConfig, run_refine


class RefineResult(PublicResult, result.RefineResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write each refinement, the table and the report to `directory`, and return their paths."""
        from eqgen.reporting.reports.refine import save_result

        return save_result(self, directory)

    def _repr_html_(self) -> str:
        from eqgen.reporting.reports.refine import format_html

        return format_html(self)


def refine(
    table: TableLike,
    target: str,
    equation: EquationLike,
    *,
    max_changes: int = 2,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    ledger: LedgerLike = None,
    seed: int = 0,
    progress: ProgressCallback | None = None,
    cancellation: CancellationToken | None = None,
) -> RefineResult:
    """Rank small changes to `equation` by their held-out error, and recommend up to `max_changes` of them, or none.

    `inputs` are the columns that an added factor or term may use. By default, they are all that have no gaps.
    """
    selection = {"target": target, "inputs": inputs, "group": group, "where": where, "define": define}
    config = RefineConfig(DatasetOptions.from_toml(selection), equation, max_changes, seed)
    cleaned = clean_table(coerce_table(table), ledger, config.options, [equation])
    with RunContext(1, progress, cancellation) as context:
        return RefineResult.from_record(run_refine(cleaned, config, context))
