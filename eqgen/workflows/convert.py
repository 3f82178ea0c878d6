"""The `convert` command: an equation in other units, and the scores of its rounded form."""

from dataclasses import dataclass, replace
from typing import Any

from eqgen.data import DatasetOptions, Table
from eqgen.evaluation.fitted_columns import restore_fitted_columns
from eqgen.evaluation.models import evaluate_models
from eqgen.evaluation.provenance import apply_study_ledger
from eqgen.evaluation.references import NamedEquation, list_sources
from eqgen.expressions import Equation
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.notes import list_notes
from eqgen.expressions.transforms.short_constants import evaluate_training_set
from eqgen.model_selection import Scores, compute_scores
from eqgen.units import read_unit

_LABELS = ("original", "converted")


@dataclass(frozen=True)
class ConversionResult:
    """`scores` has both equations' own predictions on the same tests. It is empty if there are none."""

    original: Equation
    converted: Equation
    scores: dict[str, Scores]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.converted.text,
            "units": {variable.name: variable.unit for variable in self.converted.variables},
            "original": self.original.text,
            "scores": {
                label: {"n": s.n, "mean": s.mean, "cov": s.cov, "rmse": s.rmse} for label, s in self.scores.items()
            },
            "notes": list(self.notes),
        }


def run_convert(
    source: NamedEquation, units: dict[str, str], should_round: bool, tests: tuple[Table, DatasetOptions] | None = None
) -> ConversionResult:
    """Convert `source` to `units`. Score it on `tests`, or else, if it is rounded, on the tests that it stores."""
    original = source.equation
    converted = replace(original.in_units(units, should_round), sources=list_sources(original, source.path))
    notes = [homogeneity(converted).words, *source.notes]
    notes += [note for note in list_notes(converted) if note not in list_notes(original)]
    for old, new in zip(original.variables, converted.variables, strict=True):
        if old.unit != new.unit and (read_unit(old.unit).has_offset or read_unit(new.unit).has_offset):
            notes.append(f"{old.name} was converted as a temperature, not as a difference of temperatures.")
    scores = {}
    if tests:
        table, options = tests
        table = restore_fitted_columns(table, [original], [options.target, options.where, *options.define])
        table = apply_study_ledger(table, [original], options.define)
        evaluation = evaluate_models(table, options, [original, converted], is_first_limiting=True)
        measured, models = evaluation.dataset.measured, zip(_LABELS, evaluation.models, strict=True)
        scores = {label: compute_scores(measured, model.direct) for label, model in models}
    elif should_round:
        scores = _score_stored_tests(original, converted)
    return ConversionResult(original, converted, scores, tuple(notes))


def _score_stored_tests(original: Equation, converted: Equation) -> dict[str, Scores]:
    """Score both in the units of `original`, whose target may be a temperature."""
    tests, units = original.training_set, {v.name: v.unit for v in original.variables if v not in converted.variables}
    if tests is None or tests.measured is None or not units:
        return {}
    pairs = zip(_LABELS, map(evaluate_training_set, (original, converted.in_units(units))), strict=True)
    return {label: compute_scores(tests.measured, predicted) for label, predicted in pairs if predicted is not None}
