"""`eqgen.calibrate` and its result."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eqgen.api.result import PublicResult
from eqgen.calibration.reliability import Loads
from eqgen.data import DatasetOptions, TableLike, coerce_table
from eqgen.evaluation.references import EquationLike
from eqgen.workflows import calibrate as workflow
from eqgen.workflows.ledger.cleaning import LedgerLike, clean_table


class CalibrationResult(PublicResult, workflow.CalibrationResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write margins.csv, the report and the equations that are not withheld, and return their paths."""
        from eqgen.reporting.reports.calibrate import save_result

        return save_result(self, directory)

    def _repr_html_(self) -> str:
        from eqgen.reporting.reports.calibrate import format_html

        return format_html(self)


def calibrate(
    table: TableLike,
    target: str,
    equation: EquationLike,
    *,
    scatter: Mapping[str, float] | None = None,
    nominal_ratio: Mapping[str, float] | None = None,
    bias: str = "least-squares",
    high_is_unsafe: bool = False,
    aisi: Mapping[str, float] | None = None,
    match: EquationLike | None = None,
    loads: Loads | str | Path | None = None,
    group: str | None = None,
    where: str | None = None,
    define: Sequence[str] | None = None,
    ledger: LedgerLike = None,
) -> CalibrationResult:
    """Apply EN 1990 Annex D and AISI S100 K2.1.1 to `equation`, for a member from a new study.

    `scatter` maps inputs to coefficients of variation, and `aisi` overrides fields of `AisiConstants`. `match` is an
    equation whose 5% fractile is to be matched, and `loads` a TOML file with a target reliability index and its loads.
    `nominal_ratio` maps inputs to their mean over their nominal value, and adds the equations in `nominal`.
    """
    dataset = DatasetOptions.from_toml({"target": target, "group": group, "where": where, "define": define})
    scatter, aisi = scatter or {}, aisi or {}
    config = workflow.CalibrationConfig(
        dataset, equation, scatter, bias, high_is_unsafe, aisi, match, loads or None, nominal_ratio=nominal_ratio or {}
    )
    return CalibrationResult.from_record(
        workflow.run_calibrate(clean_table(coerce_table(table), ledger, dataset, [equation]), config)
    )
