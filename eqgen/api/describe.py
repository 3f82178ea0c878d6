"""`eqgen.describe`."""

from collections.abc import Sequence
from pathlib import Path

from eqgen.api.result import PublicResult
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.reporting.reports import describe as report
from eqgen.workflows import describe as workflow
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table


class DescribeResult(PublicResult, workflow.DescribeResult):
    figures = report.draw_figures
    _repr_html_ = report.format_html

    def save(self, directory: str | Path) -> list[Path]:
        """Write the tables as CSV, and the report with a file for each figure and table."""
        return report.save_result(self, directory)


def describe(
    table: TableLike,
    target: str | None = None,
    *,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    ledger: LedgerLike = None,
) -> DescribeResult:
    """Return each column's statistics, its range in each study, and the correlations.

    With `target`, the rows and columns are those that `fit` would use. Without it, they are all the measurements.
    """
    options = DatasetOptions(target or "", inputs or (), group, where, define or ())
    return DescribeResult.from_record(workflow.run_describe(clean_table(coerce_table(table), ledger, options), options))
