"""`eqgen.trends`."""

from collections.abc import Sequence

from eqgen.api.result import PublicResult
from eqgen.core.cancellation import CancellationToken
from eqgen.core.progress import ProgressCallback
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.inspection.sweep_region import Ranges
from eqgen.parallel.context import RunContext
from eqgen.reporting.reports import trends as report
from eqgen.surrogates.definitions import SurrogateLike
from eqgen.workflows import trends as workflow


class TrendResult(PublicResult, workflow.TrendResult):
    save = report.save_result
    _repr_html_ = report.format_html


def trends(
    table: TableLike,
    target: str,
    surrogate: SurrogateLike = workflow.DEFAULT_SURROGATE,
    *,
    inputs: Sequence[str] | str | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    weights: str | None = None,
    repeating: Sequence[str] | str = (),
    pi_groups: Sequence[str] = (),
    ranges: Ranges | None = None,
    keep_far: bool = False,
    seed: int = 0,
    progress: ProgressCallback | None = None,
    cancellation: CancellationToken | None = None,
) -> TrendResult:
    """Distil a homogeneous power law from `surrogate`, a name, a file or a regressor, by successive trend lines.

    `repeating` names Buckingham's repeating variables. `pi_groups` are dimensionless formulas such as "c/h", fitted in
    that order. `ranges` and `keep_far` are as for `sweep`.
    """
    options = DatasetOptions(target, inputs or (), group, where, define or (), weights=weights)
    names = repeating.split(",") if isinstance(repeating, str) else repeating
    config = workflow.TrendsConfig(options, surrogate, names, pi_groups, ranges, keep_far, seed)
    with RunContext(1, progress, cancellation) as context:
        return TrendResult.from_record(workflow.run_trends(coerce_table(table), config, context))
