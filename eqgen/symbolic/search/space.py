"""The search's interface: creates a search on a dataset, and turns its terms into verified equations."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqgen.data.dataset import Dataset
from eqgen.expressions import Equation, call, evaluate
from eqgen.expressions.analysis.intervals import verify_finite_and_sign
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.conversion import ExpressionBuilder
from eqgen.symbolic.canonical.fitting import FittedTerm, fit_constants
from eqgen.symbolic.canonical.size import compute_written_size
from eqgen.symbolic.canonical.template import PLACEHOLDER, SearchTemplate
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.constraints.complexity import SURPLUS_PRICE, ComplexityPrices, compute_constant_price
from eqgen.symbolic.constraints.design import DesignPrior
from eqgen.symbolic.constraints.shape import ConstraintChecker, Constraints, SatisfiedConstraint
from eqgen.symbolic.constraints.structure import (
    StructuralConstraints,
    compute_cap_range,
    has_extreme_exponent,
    is_plausible,
)
from eqgen.symbolic.constraints.trends import count_doubtful_trends, list_strengths
from eqgen.symbolic.constraints.validity import add_ratio_bounds, extend_bound, widen_bounds
from eqgen.symbolic.mutations.basis_library import build_addend_library, build_power_library
from eqgen.symbolic.mutations.monomials import iter_mechanism_sums, list_mechanisms
from eqgen.symbolic.mutations.operators import free_constants
from eqgen.symbolic.mutations.ranking import MutationRanker
from eqgen.symbolic.search.best_first import BestFirstSearch
from eqgen.symbolic.search.finalization import finalize_term
from eqgen.symbolic.search.homogenization import Homogenizer
from eqgen.symbolic.search.seeds import iter_seeds
from eqgen.units import enumerate_dimensionless_groups, read_unit

_MAX_PI_GROUPS = 60
_MAX_TREND_ROWS = 256
_MAX_DEPTH = 2
"""Deeper nesting is hard to read, and predicts new groups no better."""
_TREND_PENALTY = 1.2
"""The factor on the loss for each doubtful trend."""
_EXTRAPOLATION_PENALTY = 1.2
"""The factor on the loss of an equation that is verified over the dataset's range, but not after `widen_bounds`."""


@dataclass(frozen=True)
class SearchSpec:
    """`max_size` counts the nodes that replace the template's placeholder.

    `anchors` pair an input with a value up to which the equation must stay finite, even beyond the dataset's range.
    With `is_design`, equations are printed with reference values and, if the engine `is_native`, follow `DesignPrior`.
    """

    template: SearchTemplate
    max_size: int
    trigonometry: bool = False
    structure: StructuralConstraints = StructuralConstraints()  # noqa: RUF009 (it is immutable)
    constraints: Constraints = Constraints()  # noqa: RUF009
    anchors: tuple[tuple[str, float], ...] = ()
    is_design: bool = False
    is_native: bool = True
    surplus_price: float = SURPLUS_PRICE
    unstable_inputs: frozenset[int] = frozenset()


class ParetoPoint(NamedTuple):
    """`size` is that of the searched part. `is_verified`, proved finite, can be False only for a user's template.

    `mean_loss` precedes rounding. In a design search, `penalty` is the factor on it for complexity and trends.
    """

    equation: Equation
    size: int
    loss: float
    satisfied_constraints: tuple[SatisfiedConstraint, ...] = ()
    is_verified: bool = True
    mean_loss: float = 0.0
    penalty: float | None = None


class SearchSpace:
    """The equations that satisfy `spec`, and are finite and of the target's sign over the range of `dataset`."""

    def __init__(self, dataset: Dataset, spec: SearchSpec) -> None:
        self.dataset, self.spec = dataset, spec
        self._checker = ConstraintChecker(spec.constraints, dataset)
        self._units = spec.template.list_units(dataset)
        # None where a ratio of two such inputs is meaningless, and "" where the unit is unknown.
        self._labels = [None if u.has_offset or u.dimensions == () else u.label for u in map(read_unit, self._units)]
        self._like_inputs = [
            [other for other, label in enumerate(self._labels) if unit and label == unit and other != index]
            for index, unit in enumerate(self._labels)
        ]
        self._columns = [evaluate(argument, dataset.columns) for argument in spec.template.arguments]
        self._cap_ranges = list(map(compute_cap_range, self._columns))
        self._builder = ExpressionBuilder(spec.template.arguments, dataset.levels, self._like_inputs)
        is_homogenized = spec.is_design and not spec.structure.breakpoint_count  # A branch needs a numeric limit.
        self._homogenizers = [
            Homogenizer(dataset, spec.template, self._like_inputs, is_exact) if is_homogenized else None
            for is_exact in (False, True)
        ]
        self._trend_columns = dataset.subsample_rows(_MAX_TREND_ROWS, np.random.default_rng(0)).source_columns
        self._strengths = list_strengths(dataset.inputs, dataset.target) if dataset.sign > 0 else []
        self.prior = self._build_prior() if spec.is_design and spec.is_native else None

    def create_search(self, problem: LeastSquaresProblem, rng: np.random.Generator) -> BestFirstSearch:
        spec, pi_groups = self.spec, enumerate_dimensionless_groups(self._units, _MAX_PI_GROUPS)
        addends = build_addend_library(problem, pi_groups, spec.trigonometry, rng, self.prior)
        pairs = ((i, j) for i, others in enumerate(self._like_inputs) for j in others if i < j and self.prior)
        ratios = [(i, j) for i, j in pairs if problem.is_positive[i] and problem.is_positive[j]][:_MAX_PI_GROUPS]
        powers = build_power_library(problem, spec.trigonometry, ratios)
        ranker = MutationRanker(
            problem, addends, powers, self._like_inputs, _MAX_DEPTH + 2 * spec.trigonometry, self.prior
        )
        seeds = iter_seeds(problem, spec.structure, spec.is_native)
        search = BestFirstSearch(ranker, seeds, spec.max_size, self._compute_penalty)
        for seed in iter_mechanism_sums(problem, list_mechanisms(problem, self.prior)) if self.prior else ():
            search.add_expression(seed)
        return search

    def finalize(self, expression: Term, problem: LeastSquaresProblem) -> ParetoPoint | None:
        """Refit and round `expression`. Return None if it then violates the spec, or cannot be verified."""
        spec = self.spec
        unrounded = fit_constants(free_constants(expression), problem) if spec.is_design else None
        homogenizer = self._homogenizers[bool(unrounded and unrounded.loss < 2 * problem.exact_loss)]
        for max_increase in (0.01, 0.0002):  # Rounding can move a zero or a pole into the range; more digits may not.
            try:
                fit = finalize_term(expression, problem, self._labels, max_increase, spec.max_size, homogenizer)
            except ArithmeticError, np.linalg.LinAlgError:  # The constants diverged.
                return None
            if fit is None or has_extreme_exponent(fit.expression):
                return None
            size = compute_written_size(fit.expression)
            if size > spec.max_size or not spec.structure.is_satisfied_by(fit.expression, self._columns):
                continue
            equation = add_ratio_bounds((homogenizer or self).build_equation(fit.expression), self.dataset.columns)
            if spec.template.expression == call("neg", PLACEHOLDER):  # A sign adds nodes unless a coefficient takes it.
                size = equation.size
            if size > spec.max_size or not verify_finite_and_sign(equation, self.dataset.sign, 64):
                continue
            if self._verify_anchors(equation, 64) and (satisfied := self._checker.verify(equation)) is not None:
                mean_loss = (unrounded or fit).loss / problem.total_weight
                return ParetoPoint(equation, size, fit.loss, satisfied, mean_loss=mean_loss)
        return None

    def refit(self, expression: Term, problem: LeastSquaresProblem) -> Equation | None:
        """Return the equation with refitted constants, neither rounded nor verified."""
        fit = fit_constants(free_constants(expression), problem, max_steps=30, tolerance=1e-4)
        return fit and self.build_equation(fit.expression)

    def build_equation(self, expression: Term) -> Equation:
        filled = self.spec.template.fill_placeholder(self._builder.build_expression(expression))
        return self.spec.template.restrict_range(self.dataset.build_equation(filled))

    def _build_prior(self) -> DesignPrior:
        dataset, structure = self.dataset, self.spec.structure
        is_bare = self.spec.template.expression in (PLACEHOLDER, call("neg", PLACEHOLDER))
        constant_price = compute_constant_price(dataset.group_codes, len(dataset))
        return DesignPrior(
            self._units,
            dataset.target.unit if is_bare else None,
            ComplexityPrices(constant_price, len(dataset), self.spec.surplus_price, self.spec.unstable_inputs),
            structure.piecewise_input if structure.breakpoint_count else None,
        )

    def _compute_penalty(self, fit: FittedTerm) -> float:
        has_structure = self.spec.structure.is_satisfied_by(fit.expression, self._columns)
        if not (has_structure and is_plausible(fit, self._cap_ranges)):
            return math.inf
        equation = self.build_equation(fit.expression)
        if not (self._checker.is_feasible(equation) and self._verify_anchors(equation, 12)):
            return math.inf
        factor = 1.0
        if self.prior:
            factor = _TREND_PENALTY ** count_doubtful_trends(equation, self._trend_columns, self._strengths)
        if verify_finite_and_sign(widen_bounds(equation), self.dataset.sign, 6):
            return factor
        return factor * _EXTRAPOLATION_PENALTY if verify_finite_and_sign(equation, self.dataset.sign, 12) else math.inf

    def _verify_anchors(self, equation: Equation, max_evaluations: int) -> bool:
        """The template has (x - anchor) * ?, which is zero at the anchor only if ? is finite there."""
        variants = (extend_bound(equation, *anchor) for anchor in self.spec.anchors)
        return all(variant is equation or verify_finite_and_sign(variant, 0, max_evaluations) for variant in variants)
