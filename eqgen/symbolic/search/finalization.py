"""Turns a fitted term into its printed form: drops negligible terms, ties ratios, and rounds every constant."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from eqgen.optimize.bytecode import FIXED
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.optimize.rounding import (
    MAX_STANDARD_ERRORS,
    Candidate,
    FreeConstant,
    RoundedValue,
    Rounder,
    iter_rounded_coefficients,
    iter_rounded_exponents,
)
from eqgen.symbolic.canonical.fitting import FittedTerm, fit_constants
from eqgen.symbolic.canonical.reference_values import Scaling
from eqgen.symbolic.canonical.rewriting import (
    expand_integer_ratios,
    group_like_inputs,
    list_ties,
    normalize_pivots,
    tie_inputs,
)
from eqgen.symbolic.canonical.simplify import simplify
from eqgen.symbolic.canonical.size import compute_written_size
from eqgen.symbolic.canonical.terms import CAPS, Fixed, Path, Term, is_free
from eqgen.symbolic.mutations.operators import free_constants
from eqgen.symbolic.search.homogenization import Homogenizer


def finalize_term(
    expression: Term,
    problem: LeastSquaresProblem,
    units: list[str | None],
    max_increase: float,
    max_size: int,
    homogenizer: Homogenizer | None = None,
) -> FittedTerm | None:
    """Return a fit with every constant fixed. `units` is as for `list_ties`, and `max_increase` as for `Rounder`.

    With `homogenizer`, the numbers that are round are those of its equation, not the term's own coefficients.
    """
    if (fit := fit_constants(free_constants(expression), problem, max_steps=60, tolerance=1e-6)) is None:
        return None
    return _Finalizer(fit, max_increase, max_size, homogenizer).finalize(units)


class _Finalizer(Rounder[FittedTerm]):
    def __init__(self, fit: FittedTerm, max_increase: float, max_size: int, homogenizer: Homogenizer | None) -> None:
        self.problem, self.max_size, self.homogenizer = fit.program.problem, max_size, homogenizer
        self._scalings: dict[Path, Scaling] | None = None
        super().__init__(fit, self.problem.total_weight, max_increase, min_budget=1e-4)

    def finalize(self, units: list[str | None]) -> FittedTerm | None:
        while self._drop_negligible_term():
            pass
        self._tie_ratios(units)
        self.round_constants(self._iter_exponents)
        if not self.accept_fit(self._refit(self._normalize(units)), math.inf):
            return None
        self.round_constants(self._iter_coefficients)
        return None if self.fit.free_count else self.fit._replace(expression=expand_integer_ratios(self.fit.expression))

    def _normalize(self, units: list[str | None]) -> Term:
        expression, typical_values = self.fit.expression, self.problem.typical_values
        if self.homogenizer is None:
            return normalize_pivots(expression, typical_values)
        term = expand_integer_ratios(normalize_pivots(expression, typical_values, self.homogenizer.has_fractional_unit))
        if compute_written_size(term) > self.max_size:
            term = expand_integer_ratios(normalize_pivots(expression, typical_values))
        return group_like_inputs(term, units)

    def _get_scalings(self, terms: dict[Path, Term]) -> dict[Path, Scaling]:
        """The scalings depend on the reference values, so they are cached only once those are fixed."""
        if self._scalings is not None or self.homogenizer is None:
            return self._scalings or {}
        scalings = self.homogenizer.build_form(self.fit.expression).scalings
        if not any(scaling.is_reference and is_free(terms[path].coefficient) for path, scaling in scalings.items()):
            self._scalings = scalings
        return scalings

    def _refit(self, expression: Term, check_size: bool = False) -> FittedTerm | None:
        """Use `check_size` after a change that can add a node: a new ratio, or an integer power of a bracket."""
        if check_size and compute_written_size(expand_integer_ratios(expression)) > self.max_size:
            return None
        return fit_constants(expression, self.problem, max_steps=20, tolerance=1e-5)

    def _drop_negligible_term(self) -> bool:
        """Remove a term of a sum that is within one standard error of zero, as in d^2 - 3e-16."""
        expression, _, program, _ = self.fit
        variances, terms = self.fit.compute_variances(), dict(expression.iter_terms())
        for site in program.sites:
            row = program.jacobian_rows[site.coefficient_index]
            squared_distance = 1 if site.is_log_scale else terms[site.path].coefficient ** 2
            if site.parent == "sum" and row != FIXED and squared_distance < self.residual_variance * variances[row]:
                with suppress(ArithmeticError, ValueError):  # The remainder may be a root of a negative number.
                    fit = self._refit(simplify(expression.replace_term(site.path, None)))
                    if self.accept_fit(fit, min(self.residual_variance, self.allowance)):
                        return True
        return False

    def _tie_ratios(self, units: list[str | None]) -> None:
        rejected = set()
        while ties := [tie for tie in list_ties(self.fit.expression, units) if tie not in rejected]:
            (path, inputs), expression = ties[0], self.fit.expression
            tied = tie_inputs(dict(expression.iter_terms())[path], inputs, self.problem.typical_values)
            fit = self._refit(expression.replace_term(path, tied), check_size=True)
            # With few rows, sampling error alone costs a true tie more than the allowance.
            sampling_cost = MAX_STANDARD_ERRORS**2 * self.residual_variance
            if not self.accept_fit(fit, max(self.allowance, sampling_cost), is_exempt=sampling_cost > self.allowance):
                rejected.add(ties[0])

    def _iter_exponents(self) -> Iterator[FreeConstant[FittedTerm]]:
        variances, terms = self.fit.compute_variances().tolist(), dict(self.fit.expression.iter_terms())
        for site in self.fit.program.sites:
            for index, (_, value) in enumerate(terms[site.path].factors):
                if (row := self.fit.program.jacobian_rows[site.exponent_indices[index]]) != FIXED:
                    candidates = self.list_candidates(value, iter_rounded_exponents(value), variances[row])
                    yield FreeConstant((), candidates, partial(self._fix_exponent, site.path, terms[site.path], index))

    def _iter_coefficients(self) -> Iterator[FreeConstant[FittedTerm]]:
        """Reference values are rounded first, inner before outer. The overall coefficient absorbs the changes last."""
        variances, terms = self.fit.compute_variances().tolist(), dict(self.fit.expression.iter_terms())
        scalings = self._get_scalings(terms)
        for site in self.fit.program.sites:
            if (row := self.fit.program.jacobian_rows[site.coefficient_index]) != FIXED:
                (value, factors), is_overall = terms[site.path], not site.path
                variance = variances[row] * (value * value if site.is_log_scale else 1)
                scaling = scalings.get(site.path, Scaling())
                values = _iter_scaled_values(value, scaling, site.parent in CAPS and not factors, is_overall)
                priority = is_overall, not scaling.is_reference, scaling.is_reference and len(site.path) <= 2
                refit = partial(self._fix_coefficient, site.path, terms[site.path])
                yield FreeConstant(priority, self.list_candidates(value, values, variance), refit)

    def _fix_exponent(self, path: Path, term: Term, index: int, new: Candidate) -> FittedTerm | None:
        base, previous = term.factors[index]
        if isinstance(base, int) and is_free(term.coefficient):
            term = Term(term.coefficient * self.problem.typical_values[base] ** (previous - new.value), term.factors)
        expression = self.fit.expression.replace_term(path, term.replace_factor(index, (base, Fixed(new.value))))
        return self._refit(expression, check_size=new.value % 1 == 0)

    def _fix_coefficient(self, path: Path, term: Term, new: Candidate) -> FittedTerm | None:
        return self._refit(self.fit.expression.replace_term(path, Term(Fixed(new.value), term.factors)))


def _iter_scaled_values(value: float, scaling: Scaling, is_limit: bool, is_overall: bool) -> Iterator[RoundedValue]:
    """Yield the coefficients near `value` that are round as printed. Flags are as for `iter_rounded_coefficients`."""
    scale, exponent, _ = scaling
    printed = (value / scale) ** (1 / exponent)
    for rank, rounded, spacing in iter_rounded_coefficients(printed, is_limit, is_overall):
        slope = abs(scale * exponent * printed ** (exponent - 1))
        yield RoundedValue(rank, rounded and scale * rounded**exponent, slope * spacing)
