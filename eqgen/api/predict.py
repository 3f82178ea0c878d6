"""`eqgen.predict`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eqgen.api.result import PublicResult
from eqgen.data import TableLike
from eqgen.data.readers.case_source import CaseSource, open_cases
from eqgen.evaluation.intervals import DEFAULT_LEVEL
from eqgen.evaluation.references import EquationLike
from eqgen.workflows import predict as workflow


class PredictionResult(PublicResult, workflow.PredictionResult):
    def save(self, directory: str | Path) -> list[Path]:
        """Write predicted.csv to `directory`, or to that path itself if it names a CSV file."""
        from eqgen.reporting.reports.predict import save_result

        return save_result(self, directory)

    def _repr_html_(self) -> str:
        from eqgen.reporting.reports.predict import format_html

        return format_html(self)


def predict(
    equation: EquationLike,
    cases: TableLike | CaseSource | None = None,
    values: Mapping[str, Any] | None = None,
    *,
    solve: str | None = None,
    level: float = DEFAULT_LEVEL,
    define: Sequence[str] = (),
) -> PredictionResult:
    """Evaluate `equation` for the rows of `cases`, for `values` by input, or both, with intervals of coverage `level`.

    A value is a number, an array, a pint quantity or a text such as "0.3 m". The input `solve` is computed from the
    others and the target's value.
    """
    config = workflow.PredictConfig(equation, values or {}, solve, level, define)
    return PredictionResult.from_record(workflow.run_predict(None if cases is None else open_cases(cases), config))
