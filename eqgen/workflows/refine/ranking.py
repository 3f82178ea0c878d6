"""Scores each change on held-out rows, ranks them, and attaches to each equation its range, notes and record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.messages import Message
from eqgen.data.provenance import attach_dataset
from eqgen.evaluation.references import list_sources
from eqgen.evaluation.statistics import Estimate, estimate_cov_ratio
from eqgen.expressions import Bound, Equation, HeldOut, collect_names
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.held_out import compute_prediction_error, list_held_out_cautions
from eqgen.expressions.validity.bounds import compute_observed_bounds
from eqgen.symbolic.augmentation import MAX_FITTED_ROWS
from eqgen.symbolic.refinement.description import count_added_constants, describe_changes, list_changed_names
from eqgen.symbolic.refinement.fitting import FittedChanges, build_bounded_equation
from eqgen.workflows.refine.preparation import PreparedRefinement
from eqgen.workflows.refine.result import Refinement, RefineResult
from eqgen.workflows.refine.selection import Selection


def rank_refinements(prepared: PreparedRefinement, selection: Selection, folds: Sequence[Selection]) -> RefineResult:
    """Return the rows of `selection`, each scored by its counterparts in `folds`."""
    dataset, (model,), notes = prepared.dataset, prepared.evaluation.models, list(prepared.notes)
    original_predictions = np.broadcast_to(prepared.original.evaluate(dataset.columns), len(dataset))

    def predict_held_out(fits: Sequence[FittedChanges | None]) -> FloatArray:
        """A fold that has no such change predicts with the original."""
        predictions = original_predictions.copy()
        for fit, (_, rows) in zip(fits, prepared.folds, strict=True):
            if fit and fit.equation:
                predictions[rows] = fit.equation.evaluate(dataset.select_rows(rows).columns)
        return predictions

    predictions = {
        fit: predict_held_out([fold.find_counterpart(key, fit) for fold in folds])
        for key, fit in selection.list_informative_rows().items()
    }
    if selected := selection.selected:
        # The folds' own choices count the cost of choosing. If they do better, they describe other equations.
        chosen, counterparts = predict_held_out([fold.selected for fold in folds]), predictions[selected]
        errors = [compute_prediction_error(dataset.measured, x, True) for x in (chosen, counterparts)]
        if max(errors) < compute_prediction_error(dataset.measured, original_predictions, True):
            predictions[selected] = max(chosen, counterparts, key=lambda x: _compute_cov(dataset.measured / x))
        else:
            selected = None
    # A change that gives a held-out row no valid prediction is not offered.
    valid = {fit: x for fit, x in predictions.items() if np.isfinite(np.log(dataset.measured / x)).all()}
    rows = {fit: _build_row(prepared, fit, values, original_predictions) for fit, values in valid.items()}
    ranked = sorted(rows, key=lambda fit: (fit is not selected, rows[fit].cov))
    choices = [set(fit.changes if fit else ()) for fit in (selected, *(fold.selected for fold in folds))]

    if outside_count := int(model.is_outside.sum()):
        notes.append(Message("refinement.outside_range", count=outside_count, name=model.name))
    if len(dataset) > MAX_FITTED_ROWS:
        notes.append(Message("refinement.subsampled", row_count=MAX_FITTED_ROWS))
    statistics = _compute_statistics(dataset.measured, original_predictions, original_predictions, prepared.groups)
    return RefineResult(
        prepared.evaluation,
        baseline=Refinement(prepared.original, "none", (), (), 0, 0, model.predicted, *statistics),
        refinements=tuple(rows[fit] for fit in ranked),
        recommended=rows[selected] if selected else None,
        agreeing_fold_count=choices[1:].count(choices[0]),
        fold_count=len(folds),
        group_count=len(np.unique(prepared.groups)),
        notes=tuple(dict.fromkeys(notes)),
    )


def _build_row(prepared: PreparedRefinement, fit: FittedChanges, held_out: FloatArray, base: FloatArray) -> Refinement:
    """`held_out` and `base`, the original's predictions, are in the equation's unit."""
    dataset, original, (model,) = prepared.dataset, prepared.original, prepared.evaluation.models
    assert fit.equation is not None
    equation = build_bounded_equation(fit.equation.terms, fit.equation.expression, dataset)
    equation, changes = attach_dataset(equation, dataset), describe_changes(fit)
    has_groups = dataset.group_codes is not None
    record = HeldOut.from_predictions(
        equation, dataset.columns, dataset.measured, held_out, prepared.groups, has_groups
    )
    notes = [Message("refinement.origin", name=model.name, changes=changes)]
    notes += [Message("refinement.original_note", note=note) for note in original.notes]
    notes += [] if fit.fitter.verify(equation)[0] else [Message("refinement.unverified")]
    equation = replace(
        _restore_bounds(equation, prepared),
        held_out=record,
        conditions=tuple(dict.fromkeys([*original.conditions, *equation.conditions])),
        cautions=list_held_out_cautions(dataset.measured, held_out),
        notes=tuple(notes),
        sources=list_sources(original, model.path),
    )
    return Refinement(
        equation,
        " + ".join(change.kind for change in fit.changes),
        changes,
        list_changed_names(original, equation),
        len(fit.constants),
        count_added_constants(fit),
        prepared.evaluation.dataset.measured * held_out / dataset.measured,
        *_compute_statistics(dataset.measured, held_out, base, prepared.groups),
    )


def _restore_bounds(equation: Equation, prepared: PreparedRefinement) -> Equation:
    """Also bound what the original bounds, such as a/d: by the rows if they have it, and otherwise as it was."""
    original, columns = prepared.original, prepared.dataset.columns
    inputs, bounds = list(equation.inputs), {bound.expression: bound for bound in equation.validity}
    terms = {term.variable.name: term for term in equation.terms}
    for bound in (bound for bound in original.validity if bound.expression not in bounds):
        required = select_required_terms(original.terms, bound.expression)
        terms = terms | {term.variable.name: term for term in required if term.variable.name not in terms}
        names = collect_names(bound.expression, *(term.expression for term in required))
        used = [variable for variable in original.inputs if variable.name in names]
        observed: tuple[Bound, ...] = ()
        if all(variable.name in columns for variable in used):
            known = evaluate_terms(select_required_terms(list(terms.values()), bound.expression), columns)
            observed = compute_observed_bounds([bound.expression], known)
        bounds[bound.expression] = observed[0] if observed else bound
        inputs += used
    return replace(
        equation, inputs=tuple(dict.fromkeys(inputs)), terms=tuple(terms.values()), validity=tuple(bounds.values())
    )


def _compute_statistics(
    measured: FloatArray, predicted: FloatArray, base: FloatArray, groups: IntArray
) -> tuple[float, float, Estimate]:
    """Return the mean and the COV of measured/`predicted`, and the fraction by which that COV is below `base`'s."""
    ratios = measured / predicted
    ratio = estimate_cov_ratio(ratios, measured / base, groups)
    gain = Estimate(*(None if end is None else 1 - end for end in (ratio.value, ratio.high, ratio.low)))  # type: ignore[arg-type]
    return float(ratios.mean()), _compute_cov(ratios), gain


def _compute_cov(ratios: FloatArray) -> float:
    return float(ratios.std(ddof=1) / ratios.mean())
