"""Fits a template's constants, estimates their confidence intervals, and rounds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.expressions import Columns, Equation, NamedTerm, Number, collect_names, substitute
from eqgen.expressions.ast.definitions import inline_terms
from eqgen.optimize import rounding
from eqgen.optimize.linear_algebra import invert_cholesky_factor
from eqgen.optimize.rounding import MAX_DIGITS, Candidate, FreeConstant, Rounder
from eqgen.optimize.standard_errors import estimate_standard_errors, find_unidentifiable
from eqgen.optimize.templates.breakpoints import estimate_breakpoint_interval, round_breakpoint
from eqgen.optimize.templates.hints import parse_hints
from eqgen.optimize.templates.model import FINE, FULL, ConstantFit, TemplateModel
from eqgen.optimize.templates.multistart import find_optimum


class UnidentifiableError(InputError):
    """The rows do not determine the constants `names`."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class FittedConstant:
    """`value` is the rounded number in the equation. The other fields describe `estimate`, the unrounded optimum.

    `interval` is the 95% confidence interval, and `basis` its assumption. A scanned breakpoint has no standard error.
    """

    name: str
    value: float
    estimate: float
    standard_error: float | None
    interval: tuple[float, float]
    basis: Message
    on_bound: bool


@dataclass(frozen=True)
class FittedTemplate:
    equation: Equation
    constants: tuple[FittedConstant, ...]


def fit_template(
    template: Equation,
    columns: Columns,
    measured: FloatArray,
    *,
    relative: bool,
    weights: FloatArray | None = None,
    groups: ArrayLike | None = None,
    hints: Sequence[str] = (),
) -> FittedTemplate:
    """Fit every input of `template` that is not in `columns`. The result has no range of validity.

    The residual is ln(measured/predicted) if `relative`. `hints` are starts ("a=0.5") and bounds ("0<=a<=1", "a>0").
    """
    expression = inline_terms(template.terms, template.expression)
    names = [name for name in collect_names(expression) if name not in columns and name not in template.categories]
    _check_constant_count(names, len(measured))
    starts, bounds = parse_hints(hints, names)
    model = TemplateModel(expression, names, bounds, columns, np.asarray(measured, dtype=float), relative, weights)
    best = find_optimum(model, starts)
    # A jump is a breakpoint that only partitions the rows. In if(T < c, 1, 1 - b (T - c)), c is not one.
    is_unidentifiable = find_unidentifiable(model.linearize(best.values)[0])
    jumps = [index for index in model.breakpoints if is_unidentifiable[index]]
    midpoints = [np.clip(model.find_gap(index, best.values[index]), *bounds[:, index]).mean() for index in jumps]
    best = _fix_jumps(model, best, jumps, midpoints)
    uncertainties = _estimate_uncertainties(model, best, jumps, groups)
    start = _fix_jumps(model, best, jumps, [round_breakpoint(model, best.values, index) for index in jumps])
    fixed = {*jumps, *np.flatnonzero((start.values == bounds).any(axis=0))}
    values = round_fit(model, start._replace(fixed=tuple(fixed))).values.tolist()
    on_bound = (best.values == bounds).any(axis=0).tolist()
    constants = tuple(
        FittedConstant(name, values[index], float(best.values[index]), *uncertainties[index], on_bound[index])
        for index, name in enumerate(names)
    )
    numbers = {constant.name: Number(constant.value) for constant in constants}
    *terms, result = (NamedTerm(term.variable, substitute(term.expression, numbers)) for term in template.definitions)
    inputs = tuple(variable for variable in template.inputs if variable.name not in numbers)
    return FittedTemplate(Equation(template.target, result.expression, inputs, tuple(terms)), constants)


def round_fit(model: TemplateModel, fit: ConstantFit, max_increase: float = 0.01) -> ConstantFit:
    """Return `fit` with its free constants rounded, while its RMS error grows by at most `max_increase` of itself."""
    rounder = Rounder(fit, len(model.measured), max_increase)
    rounder.round_constants(partial(_iter_free_constants, model, rounder))
    return rounder.fit


def _check_constant_count(names: list[str], row_count: int) -> None:
    if not names:
        raise InputError(
            "The form has no constant to fit: every name in it is a column. "
            "Write a new name, such as k, where a number is to be found."
        )
    if row_count <= len(names):
        raise InputError(
            f"The form has {len(names)} constants ({', '.join(names)}) and there are only {row_count} tests. "
            "Write numbers for some of them, or add tests."
        )


def _check_identifiable(names: list[str], jacobian: FloatArray) -> None:
    if unused := [name for name, gradient in zip(names, jacobian.T, strict=True) if not gradient.any()]:
        raise UnidentifiableError(
            f"At the best fit, no test depends on {' or '.join(unused)}: it is in a cap, branch or term that no test "
            "reaches. Write a number for it, or leave that part out of the form.",
            unused,
        )
    if collinear := [names[index] for index in np.flatnonzero(find_unidentifiable(jacobian))]:
        raise UnidentifiableError(
            f"The tests cannot tell {', '.join(collinear[:-1])} and {collinear[-1]} apart: a change in one can be "
            "undone by the rest. Write a number for one of them, or check that each is not a misspelt column.",
            collinear,
        )


def _fix_jumps(model: TemplateModel, fit: ConstantFit, jumps: list[int], jump_values: list[float]) -> ConstantFit:
    values = fit.values.copy()
    values[jumps] = jump_values
    return model.fit(values, FULL, fixed=jumps, use_logs=False) if jumps else fit


def _estimate_uncertainties(
    model: TemplateModel, best: ConstantFit, jumps: list[int], groups: ArrayLike | None
) -> dict[int, tuple[float | None, tuple[float, float], Message]]:
    """Return the standard error, the interval and the basis of each constant, by index."""
    smooth = [index for index in range(len(model.names)) if index not in jumps]
    jacobian, residuals = model.linearize(best.values)
    _check_identifiable([model.names[index] for index in smooth], jacobian[:, smooth])
    codes = None if groups is None else np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
    is_weighted = model.problem.weights is not None
    errors, t_quantile, basis = estimate_standard_errors(jacobian[:, smooth], residuals, codes, is_weighted)

    def clip_interval(index: int, ends: ArrayLike) -> tuple[float, float]:
        return tuple(np.clip(np.sort(np.asarray(ends)), *model.bounds[:, index]).tolist())

    uncertainties: dict[int, tuple[float | None, tuple[float, float], Message]] = {}
    for index, error in zip(smooth, errors.tolist(), strict=True):
        value, margins = best.values[index], t_quantile * error * np.array([-1, 1])
        # An overall factor compensates for exponents multiplicatively, so its logarithm is what is normal.
        is_lognormal = model.is_overall[index] and (model.problem.relative or model.is_exponent.any())
        with np.errstate(all="ignore"):
            ends = value * np.exp(margins / value) if is_lognormal and value else value + margins
        uncertainties[index] = error, clip_interval(index, ends), basis
    for index in model.breakpoints:
        # At the end of its gap a breakpoint is at an active bound, which the Jacobian does not show.
        is_at_end = np.isclose(model.find_gap(index, best.values[index]), best.values[index], rtol=1e-9, atol=0)
        if index in jumps or is_at_end.any():
            interval = clip_interval(index, estimate_breakpoint_interval(model, best, index))
            uncertainties[index] = None, interval, Message("optimize.likelihood_ratio")
    return uncertainties


def _iter_free_constants(model: TemplateModel, rounder: Rounder[ConstantFit]) -> Iterator[FreeConstant[ConstantFit]]:
    """Yield the constants left to round. Exponents go first, and an overall factor last, to absorb the changes."""
    fit = rounder.fit
    if not (free := [index for index in range(len(model.names)) if index not in fit.fixed]):
        return
    jacobian, whitening = model.linearize(fit.values)[0][:, free], np.zeros((len(free), len(model.names)))
    try:
        whitening[:, free] = invert_cholesky_factor(jacobian.T @ jacobian)
    except np.linalg.LinAlgError:  # A derivative is infinite, as that of a root at zero.
        return
    covariance = whitening.T @ whitening
    for index in free:
        value, (low, high) = float(fit.values[index]), model.bounds[:, index]
        # Zero would delete a part of the user's formula, so it is a candidate only if the fit is exact.
        values = [rounding.RoundedValue(0, 0.0, 0.0)] if fit.loss <= model.problem.exact_loss else []
        if model.is_exponent[index] and abs(value) > 0.01:
            values += rounding.iter_rounded_exponents(value)
        else:
            values += rounding.iter_rounded_coefficients(value, is_overall=model.is_overall[index])
        values = [rounded for rounded in values if low <= rounded.value <= high]
        candidates = rounder.list_candidates(value, values, float(covariance[index, index]), is_exhaustive=True)
        refit = partial(_fix_constant, model, fit, index, covariance[index])
        yield FreeConstant((not model.is_exponent[index], model.is_overall[index]), candidates, refit)


def _fix_constant(model: TemplateModel, fit: ConstantFit, index: int, row: FloatArray, new: Candidate) -> ConstantFit:
    """Refit from the shifts that the covariance `row` predicts: with the old c, a new a may make 1 - c T^a < 0."""
    if new.rank == MAX_DIGITS:
        return fit._replace(fixed=(*fit.fixed, index))
    shifts = row / row[index] * (new.value - fit.values[index])
    with np.errstate(all="ignore"):
        values = np.where(model.is_log_scale, fit.values * np.exp(shifts / fit.values), fit.values + shifts)
    values = np.clip(np.where(np.isfinite(values), values, fit.values), *model.bounds)
    values[index] = new.value
    return model.fit(values, FINE, (*fit.fixed, index))
