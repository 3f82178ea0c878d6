"""The checks that withhold a calibrated equation, and the search for options that would pass them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eqgen.calibration.aisi import is_uncorrelated
from eqgen.calibration.annex_d import MIN_SIZE_CHARACTERISTIC, MIN_SIZE_DESIGN
from eqgen.calibration.factors import Factors
from eqgen.core.arrays import BoolArray
from eqgen.core.messages import Message
from eqgen.evaluation.conditions import list_unchecked_conditions
from eqgen.evaluation.matching.columns import find_column
from eqgen.evaluation.provenance import PredictionBasis

_TRIM_FRACTIONS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_MIN_ROWS_AFTER_TRIM = 30


def list_withholding_reasons(factors: Factors) -> tuple[list[Message], list[Message]]:
    """Return the reasons to withhold both equations, and the reasons to withhold only the design equation."""
    model, steps = factors.model, factors.steps
    both = [Message("calibration.caution", caution=caution) for caution in factors.equation.cautions]
    design: list[Message] = []
    if model.held_out_indices is None or (model.held_out_indices < 0).any():  # Training rows meet the conditions.
        for condition in list_unchecked_conditions(factors.equation, model.columns):
            names = [variable.name for variable in condition.variables]
            both.append(Message("calibration.unchecked_condition", condition=condition.text, names=names))
    if factors.new_study and (count := factors.new_study.studies) < MIN_SIZE_DESIGN:
        reasons = both if count < MIN_SIZE_CHARACTERISTIC else design
        reasons.append(Message("calibration.too_few_groups", row_count=steps.n, group_count=count))
    if is_uncorrelated(factors.correlation, steps.n):
        both.append(Message("calibration.uncorrelated", correlation=factors.correlation))
    if (is_invalid := ~factors.rows & ~model.is_outside).any():
        both.append(Message("calibration.invalid_predictions", rows=factors.dataset.row_numbers[is_invalid]))
    if model.basis is PredictionBasis.FITTED:
        both.append(Message("calibration.not_held_out"))
    for tail in (tail for tail in factors.tails if tail.too_many):
        addition = Message("calibration.tail_with_scatter", count=tail.with_scatter) if steps.V_rt else ""
        counts = {"count": len(tail.rows), "row_count": steps.n, "addition": addition, "expected": tail.expected}
        side = {"is_upper": factors.high_is_unsafe, "value": tail.value, "basis": tail.basis}
        (both if tail.value == "r_k" else design).append(Message("calibration.heavy_tail", **side, **counts))
    if math.isnan(factors.as_written.r_d):
        design.append(Message("calibration.three_rows"))
    elif steps.r_d in (0, math.inf) or steps.r_k in (0, math.inf):
        both.append(Message("calibration.excessive_scatter"))
    if not factors.scatter:
        design.append(Message("calibration.no_scatter", example={"f_c": 0.15}))
    if factors.has_heavy_tail:
        design.append(_find_passing_options(factors))
    return both, design


def _find_passing_options(factors: Factors) -> Message:
    """Return the first option that removes the heavy tail: the mean ratio for b, or the widest trimmed input range."""
    with_mean = replace(factors, mean_bias=True)
    if not factors.mean_bias and not with_mean.has_heavy_tail:
        return Message("calibration.mean_bias_passes", mean=with_mean.steps.b, b=factors.steps.b)
    for condition, rows in sorted(_generate_range_limits(factors), key=lambda limit: -limit[1].sum()):
        for candidate in (replace(factors, rows=rows), replace(with_mean, rows=rows)):
            if not candidate.has_heavy_tail and math.isfinite(candidate.steps.r_d):
                where = factors.dataset.options.where
                return Message(
                    "calibration.range_passes",
                    condition=f"({where}) and {condition}" if where else condition,
                    bias=Message("calibration.with_mean_bias") if candidate.mean_bias > factors.mean_bias else "",
                    count=candidate.steps.n,
                    row_count=factors.steps.n,
                )
    return Message("calibration.nothing_passes")


def _generate_range_limits(factors: Factors) -> Iterator[tuple[str, BoolArray]]:
    """Yield one-sided conditions with their row masks. Only the equation's inputs can bound its range."""
    for variable in factors.equation.inputs:
        column = find_column(factors.evaluation.namespace, variable)
        if column is None or (values := factors.dataset.input_columns.get(column.name)) is None:
            continue
        for fraction in _TRIM_FRACTIONS:
            low, high = (float(f"{end:.3g}") for end in np.nanquantile(values[factors.rows], [fraction, 1 - fraction]))
            for comparison, mask in ((f">= {low:g}", values >= low), (f"<= {high:g}", values <= high)):
                if _MIN_ROWS_AFTER_TRIM <= (mask & factors.rows).sum() < factors.rows.sum():
                    yield f"{column.name} {comparison}", mask & factors.rows
