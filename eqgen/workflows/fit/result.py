"""The result of `eqgen fit`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.messages import list_message_records
from eqgen.data import Dataset
from eqgen.data.headers import format_header
from eqgen.diagnostics.diagnostic import build_frame
from eqgen.evaluation.comparison import CheckResult
from eqgen.expressions import Direction, Equation, compute_directions
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.inspection.importance import Importance
from eqgen.inspection.sweep import Sweep
from eqgen.model_selection import Band, Scores, compute_scores, find_worst_band, has_constant_sign
from eqgen.symbolic.constraints.shape import SatisfiedConstraint
from eqgen.symbolic.pipeline import SearchResult
from eqgen.workflows.fit.review import Review
from eqgen.workflows.ledger.resolution import ResolvedLedger
from eqgen.workflows.study_file import FitConfig


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """The recommended `equation`, the dataset `tests`, and the `search` on all rows that found it.

    `folds` has the fold, from 1, that held out each row, and `surrogates` each surrogate's held-out predictions.
    `extrapolated` marks the rows outside the range of validity of their fold's equation in `fold_equations`.
    `cautions` are those of the `notes` that must be printed with the equation.
    """

    equation: Equation
    tests: Dataset
    config: FitConfig
    ledger: ResolvedLedger
    search: SearchResult
    fold_equations: tuple[Equation, ...]
    folds: IntArray
    extrapolated: BoolArray
    surrogates: Mapping[str, FloatArray]
    sweep: Sweep | None
    importance: Importance
    comparison: CheckResult | None
    review: Review
    cautions: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<FitResult {self.equation.text.splitlines()[-1]!r}, {len(self.tests):,} tests>"

    @property
    def front(self) -> list[Equation]:
        """The recommended equation and its alternatives, shortest first."""
        return sorted((self.equation, *self.equation.alternatives), key=lambda equation: equation.size)

    @cached_property
    def held_out(self) -> Scores:
        """The cross-validated scores of the whole procedure."""
        return self.score_held_out(self.equation)

    @cached_property
    def fitted(self) -> Scores:
        """The scores of the printed equation on its training rows, which are optimistic."""
        return compute_scores(self.tests.measured, self.equation.evaluate(self.tests.source_columns))

    @cached_property
    def surrogate_scores(self) -> dict[str, Scores]:
        return {name: compute_scores(self.tests.measured, predicted) for name, predicted in self.surrogates.items()}

    @cached_property
    def worst_band(self) -> Band | None:
        return find_worst_band(self.tests.input_columns, self.tests.measured, self.equation.held_out_predictions)

    @cached_property
    def directions(self) -> tuple[Direction, ...]:
        return compute_directions(self.equation, self.tests.source_columns) if self.equation.inputs else ()

    @property
    def satisfied_constraints(self) -> tuple[SatisfiedConstraint, ...]:
        """For each constraint, whether it is proved or only sampled."""
        return self.search.front[self.search.selected_index].satisfied_constraints

    def score_held_out(self, equation: Equation, where: BoolArray | None = None) -> Scores:
        """Return the held-out scores of an `equation` of the front, on the rows that `where` marks or on all."""
        return compute_scores(self.tests.measured, equation.held_out_predictions, where)

    def predictions(self) -> pd.DataFrame:
        """Return one row a test: its row number in the file, its values, and the predictions of every model."""
        tests, held_out = self.tests, self.equation.held_out_predictions
        headers = {variable.name: format_header(variable) for variable in (*tests.inputs, *tests.source_variables)}
        columns: list[tuple[str, Any]] = [("row", tests.row_numbers)]
        columns += [(tests.group_column, tests.groups)] if tests.group_column else []
        columns += [
            (headers.get(name, name), values)
            for name, values in (tests.source_columns | {**tests.input_columns}).items()
        ]
        columns += [
            (format_header(tests.target), tests.measured),
            ("fitted", self.equation.evaluate(tests.source_columns)),
        ]
        columns += [("held out", held_out)]
        if has_constant_sign(tests.measured):
            with np.errstate(divide="ignore"):
                columns += [("test/held out", tests.measured / held_out)]
        columns += [("fold", self.folds), ("extrapolated", self.extrapolated)]
        columns += [
            (f"flag: {flag.condition}", np.where(flag.is_unknown, np.array(None), flag.is_flagged))
            for flag in self.review.flags
        ]
        columns += [(f"{name} held out", predicted) for name, predicted in self.surrogates.items()]
        return build_frame(*columns)

    def to_dict(self) -> dict[str, Any]:
        equation, band = self.equation, self.worst_band
        return {
            "equation": {
                "text": equation.text,
                "size": equation.size,
                "latex": equation.to_latex(),
                "units": {variable.name: variable.unit for variable in equation.variables},
                "validity": [bound.text for bound in equation.validity] + [c.text for c in equation.conditions],
                "cautions": list(self.cautions),
                "directions": {direction.name: direction.description for direction in self.directions},
                "homogeneous": homogeneity(equation).is_homogeneous,
                "source": self.search.source,
                "constraints": [constraint._asdict() for constraint in self.satisfied_constraints],
                "constants": [vars(constant) for constant in self.search.constants],
            },
            "rows": {"read": self.tests.source_row_count, "used": len(self.tests)},
            "held_out": self.held_out.to_dict() | {"extrapolated": int(self.extrapolated.sum())},
            "fidelity": self.search.fidelity and self.search.fidelity.to_dict(),
            "fitted": self.fitted.to_dict(),
            "surrogates": {name: scores.to_dict() for name, scores in self.surrogate_scores.items()},
            "worst_band": band and vars(band) | {"scores": band.scores.to_dict()},
            "front": [
                {"text": point.text, "size": point.size, "held_out": self.score_held_out(point).to_dict()}
                for point in self.front
            ],
            "importance": self.importance.to_dict(),
            "comparison": self.comparison and self.comparison.to_dict(),
            "review": self.review.to_dict(),
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }
