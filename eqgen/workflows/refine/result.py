"""The result of `eqgen refine`."""

from dataclasses import dataclass, field
from typing import Any

from eqgen.core.arrays import FloatArray
from eqgen.core.formatting import format_count
from eqgen.core.messages import list_message_records
from eqgen.evaluation.models import Evaluation
from eqgen.evaluation.statistics import Estimate
from eqgen.expressions import Equation


@dataclass(frozen=True, eq=False)
class Refinement:
    """One row of the table. `mean` and `cov` are those of test/`predicted`, held out and in the table's unit.

    `gain` is the fraction by which `cov` is below the original's. `changes` describes each change, `changed_names`
    has the definitions that are edited or new, and `constant_count` counts the constants that were fitted.
    """

    equation: Equation
    kind: str
    changes: tuple[str, ...]
    changed_names: tuple[str, ...]
    constant_count: int
    added_constant_count: int
    predicted: FloatArray = field(repr=False)
    mean: float
    cov: float
    gain: Estimate

    @property
    def text(self) -> str:
        return self.equation.text

    @property
    def description(self) -> str:
        return "; ".join(self.changes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "kind": self.kind,
            "cov": self.cov,
            "mean": self.mean,
            "gain": self.gain.value,
            "gain_interval": None if self.gain.low is None else [self.gain.low, self.gain.high],
            "changes": list(self.changes),
            "changed_names": list(self.changed_names),
            "fitted_constants": self.constant_count,
            "added_constants": self.added_constant_count,
        }


@dataclass(frozen=True, eq=False, repr=False)
class RefineResult:
    """`recommended` is the first of `refinements`, or None if no change is worth making. `baseline` is the original.

    `agreeing_fold_count` of the `fold_count` folds made the same choice. Intervals resample `group_count` groups.
    """

    evaluation: Evaluation
    baseline: Refinement
    refinements: tuple[Refinement, ...]
    recommended: Refinement | None
    agreeing_fold_count: int
    fold_count: int
    group_count: int
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.evaluation.models[0].name

    @property
    def equation(self) -> Equation:
        """The recommended equation, or the original if no change is worth making."""
        return (self.recommended or self.baseline).equation

    def __repr__(self) -> str:
        outcome = self.recommended.description if self.recommended else "no change"
        return f"<RefineResult of {self.name} on {format_count(len(self.evaluation.dataset), 'test')}: {outcome}>"

    def to_dict(self) -> dict[str, Any]:
        dataset = self.evaluation.dataset
        return {
            "rows": {"read": len(self.evaluation.rows), "used": len(dataset)},
            "resampled": {"by": "tests" if dataset.groups is None else "studies", "n": self.group_count},
            "baseline": {"name": self.name, **self.baseline.to_dict()},
            "recommended": self.recommended and self.recommended.to_dict(),
            "folds": {"count": self.fold_count, "agreeing": self.agreeing_fold_count},
            "refinements": [row.to_dict() | {"recommended": row is self.recommended} for row in self.refinements],
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }
