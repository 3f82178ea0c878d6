"""The initial expressions of a search."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.fitting import FittedTerm, fit_constants
from eqgen.symbolic.canonical.terms import ONE, Compound, Factor, Fixed, Term, make_term
from eqgen.symbolic.constraints.structure import StructuralConstraints
from eqgen.symbolic.mutations.operators import free_constants

_MAX_SIGNED_INPUTS = 8
_MAX_SIGNED_EXPONENT = 8
_MIN_SIGN_AGREEMENT = 0.8
_MIN_EXPLAINED_VARIANCE = 0.5


def iter_seeds(problem: LeastSquaresProblem, spec: StructuralConstraints, power_laws: bool) -> Iterator[FittedTerm]:
    """Yield a constant and, with `power_laws`, the power law at each step of backward elimination."""
    if (constant := _fit_best_constant(problem)) is None:
        return
    yield constant
    if power_laws:
        yield from _iter_signed_products(problem.linearize_outer_expression(), problem)
    coefficient, count = constant.expression.coefficient or 1e-9, spec.breakpoint_count
    inputs = [index for index in problem.numeric_inputs if not count or index != spec.piecewise_input]
    optional = [i for i in inputs if power_laws and problem.is_positive[i] and i not in spec.required]
    required = [_make_neutral_factor(problem, index) for index in inputs if index in spec.required]
    for piecewise in _iter_piecewise_factors(problem, spec.piecewise_input, count) if count else [()]:
        powers = [(index, 0.0) for index in optional]
        while fit := fit_constants(Term(coefficient, (*powers, *required, *piecewise)), problem):
            yield (count and fit_constants(free_constants(fit.expression), problem)) or fit
            if not powers:
                break
            exponents = np.array([exponent for _, exponent in fit.expression.factors[: len(powers)]])
            rows = [fit.program.jacobian_rows[index] for index in fit.program.sites[-1].exponent_indices[: len(powers)]]
            del powers[int(np.argmin(exponents**2 / fit.compute_variances()[rows]))]


def _iter_signed_products(linearized: LeastSquaresProblem, problem: LeastSquaresProblem) -> Iterator[FittedTerm]:
    """Yield power laws that include inputs of both signs, from a regression of ln|target| on each ln|input|.

    No sequence of mutations leads to x y z, because neither x nor x y correlates with it.
    """
    inputs, target = linearized.inputs, linearized.target
    numeric = [index for index in problem.numeric_inputs if index not in problem.offset_inputs]
    signed = [index for index in numeric if inputs[index].min() < 0]
    indices = [*signed, *(index for index in numeric if problem.is_positive[index])]
    rows = np.flatnonzero(inputs[indices].all(axis=0) & (target != 0))
    if not signed or len(rows) <= len(indices) + 1:
        return
    inputs, target = inputs[:, rows], target[rows]
    logs, response = np.log(np.abs(inputs[indices])).T, np.log(np.abs(target))
    logs, response = logs - logs.mean(axis=0), response - response.mean()
    slopes = np.linalg.lstsq(logs, response)[0]
    if np.var(response - logs @ slopes) > (1 - _MIN_EXPLAINED_VARIANCE) * np.var(response):
        return
    exponents = dict(zip(indices, slopes.clip(-_MAX_SIGNED_EXPONENT, _MAX_SIGNED_EXPONENT).tolist(), strict=True))
    signed = sorted(signed, key=lambda index: -abs(exponents[index]))[:_MAX_SIGNED_INPUTS]
    # An input is odd if the target changes sign with it.
    parities = np.array(list(product((0, 1), repeat=len(signed))))
    agreements = np.abs((-1.0) ** (parities @ (inputs[signed] < 0)) @ np.sign(target)) / len(rows)
    if agreements.max() < _MIN_SIGN_AGREEMENT:
        return
    powers = [(index, exponents[index]) for index in indices if problem.is_positive[index]]
    integer_powers: list[Factor] = []
    magnitude_powers: list[Factor] = []
    for index, parity in zip(signed, parities[agreements.argmax()].tolist(), strict=True):
        nearest = 2 * round((exponents[index] - parity) / 2) + parity
        integer_powers += [(index, Fixed(nearest))] * bool(nearest)
        if abs(exponents[index] - nearest) < 0.1:
            magnitude_powers += [(index, Fixed(nearest))] * bool(nearest)
        else:  # As in the drag force, v abs(v).
            magnitude = Compound("max", (make_term(index), make_term(index, Fixed(-1))))
            magnitude_powers += [*[(index, ONE)] * parity, (magnitude, exponents[index] - parity)]
    for factors in dict.fromkeys([(*powers, *integer_powers), (*powers, *magnitude_powers)]):
        bases = [
            inputs[base] if isinstance(base, int) else np.abs(inputs[base.terms[0].factors[0][0]])
            for base, _ in factors
        ]
        values = np.prod([base**exponent for base, (_, exponent) in zip(bases, factors, strict=True)], axis=0)
        if fit := fit_constants(Term(float(np.median(target / values)), factors), problem):
            yield fit


def _fit_best_constant(problem: LeastSquaresProblem) -> FittedTerm | None:
    mean = float(problem.response.mean())
    mean = math.exp(mean) if problem.relative else mean
    # An outer expression may need a value of any magnitude, and be defined for only some.
    starts = (mean, 1.0, -1.0, 1e-9, -1e-9) if problem.outer_expression else (mean,)
    fits = [fit for start in starts if (fit := fit_constants(Term(start), problem, max_steps=50))]
    return min(fits, key=lambda fit: fit.loss, default=None)


def _make_neutral_factor(problem: LeastSquaresProblem, index: int) -> Factor:
    """Return a factor that is nearly 1, and can be fitted to increase or decrease with the input `index`."""
    if problem.is_positive[index]:
        return index, 0.0
    return Compound("exp", (make_term(index, 1e-6 / problem.typical_values[index]),)), ONE


def _iter_piecewise_factors(problem: LeastSquaresProblem, index: int, count: int) -> Iterator[tuple[Factor, ...]]:
    """Yield piecewise-linear functions and power laws of the input `index`, with `count` breakpoints at quantiles."""
    slope = 1e-6 / problem.typical_values[index]
    for shift in (-0.4, 0, 0.4):
        limits = np.quantile(problem.inputs[index], (np.arange(1, count + 1) + shift) / (count + 1)).tolist()
        hinges = [Compound("max" if i else "min", (make_term(index), Term(Fixed(c)))) for i, c in enumerate(limits)]
        variants: list[list[int | Compound]] = [[*hinges], [index, *hinges]]
        for bases in variants:
            yield ((Compound("sum", (Term(1.0), *(make_term(base, slope) for base in bases))), ONE),)
            if problem.is_positive[index]:
                yield tuple((base, 1e-3) for base in bases)
