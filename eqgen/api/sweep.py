"""`eqgen.sweep`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eqgen.api.result import PublicResult
from eqgen.evaluation.references import EquationLike
from eqgen.inspection.sweep import SweepConfig
from eqgen.inspection.sweep_region import Ranges
from eqgen.reporting.reports import sweep as report
from eqgen.workflows import sweep as workflow


class SweepResult(PublicResult, workflow.SweepResult):
    figure = report.plot_sweep
    _repr_html_ = report.format_html

    def save(self, directory: str | Path) -> list[Path]:
        """Write sweep.csv, and the figure as PDF, PNG and SVG."""
        return report.save_result(self, directory)


def sweep(
    model: Any,
    tests: Any = None,
    *,
    method: str = "one-at-a-time",
    ranges: Ranges | None = None,
    vary: Sequence[str] | str = (),
    similar: bool | None = None,
    points: int | None = None,
    keep_far: bool = False,
    define: Sequence[str] = (),
    compare: Sequence[EquationLike] | EquationLike = (),
    seed: int = 0,
) -> SweepResult:
    """Evaluate `model` at synthetic points, by the `method` "one-at-a-time", "grid" or "sobol".

    `model` is an equation (a formula, a file, an `Equation`, or the name of a reference or a published network), with
    a table as `tests`, to which `define` may add columns; a fitted estimator, with its X or its `Dataset`; or a
    `Definition` to train on a `Dataset`.
    `ranges` maps an input to (low, high), or to one value at which to hold it. `vary` names the only inputs to vary.
    Both also take ratios, such as "a/d". With `similar`, the other dimensions scale with the first length in `vary`;
    by default they do if few points would be like `tests` otherwise.
    Points far from `tests`, or outside an equation's range, are dropped, or with `keep_far` flagged.
    The equations in `compare` are evaluated at the same points.
    """
    names = [name.strip() for name in vary.split(",")] if isinstance(vary, str) else vary
    others: Sequence[Any] = compare if isinstance(compare, list | tuple) else [compare]
    config = SweepConfig(method, ranges, names, points, keep_far, seed, similar)
    return SweepResult.from_record(workflow.run_sweep(model, tests, config, define, others))
