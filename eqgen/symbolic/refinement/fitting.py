"""Fits the constants of a set of changes, and writes the rounded result as an equation."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.data import Dataset
from eqgen.expressions import Call, Equation, Expr, NamedTerm, Number, Symbol, call, collect_names, evaluate, substitute
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.analysis.intervals import verify_finite_and_sign, verify_output_range
from eqgen.expressions.ast.definitions import inline_terms
from eqgen.expressions.ast.nodes import ONE, build_product
from eqgen.expressions.held_out import compute_prediction_error
from eqgen.optimize.standard_errors import find_unidentifiable
from eqgen.optimize.templates.fitting import round_fit
from eqgen.optimize.templates.model import COARSE, ConstantFit, TemplateModel
from eqgen.symbolic.constraints.complexity import compute_constant_price
from eqgen.symbolic.constraints.shape import ConstraintChecker, Constraints
from eqgen.symbolic.constraints.validity import add_ratio_bounds
from eqgen.symbolic.refinement.changes import Change, Constant, Kind, apply_changes

_MIN_ROW_FRACTION = 0.03
"""Each fitted constant must affect at least this fraction of the rows, as a cap must in the search."""
_MAX_ROUNDING_INCREASE = 0.003
"""Lower than the search's, because the gains that are compared can be as small as 1%."""
_MAX_PROOF_STEPS = 64
_MIN_ERROR, _NEGLIGIBLE = 1e-6, 1e-30
_INITIAL_TERM_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class FittedChanges:
    """`changes`, and `scale` unless it is None, at their optimum. `score` is ln(error²) plus their price."""

    fitter: ChangeFitter
    changes: tuple[Change, ...]
    scale: Change | None
    template: Equation
    model: TemplateModel | None
    fit: ConstantFit
    residuals: FloatArray
    score: float

    @property
    def constants(self) -> list[Constant]:
        return [constant for change in (*self.changes, self.scale) if change for constant in change.constants]

    @cached_property
    def values(self) -> dict[str, float]:
        """The rounded value of each constant, by name."""
        if self.model is None:
            return {}
        return dict(
            zip(self.model.names, round_fit(self.model, self.fit, _MAX_ROUNDING_INCREASE).values.tolist(), strict=True)
        )

    @property
    def is_effective(self) -> bool:
        """Whether no change is undone by rounding its constants to the values that they had."""
        refits = (change for change in self.changes if change.constants and change.addition is None)
        return all(any(self.values[c.name] != c.start for c in change.constants) for change in refits)

    @cached_property
    def equation(self) -> Equation | None:
        """The rounded equation, or None if it lacks a proof or the homogeneity that the original has."""
        numbers = {name: Number(value) for name, value in self.values.items()}
        *terms, result = (
            replace(t, expression=_bind_constants(t.expression, numbers)) for t in self.template.definitions
        )
        equation = build_bounded_equation(terms, result.expression, self.fitter.dataset)
        is_sound = all(
            new or not old for new, old in zip(self.fitter.verify(equation), self.fitter.soundness, strict=True)
        )
        return equation if is_sound else None


class ChangeFitter:
    """Fits changes of `original` to `dataset` by least squares on ln(measured/predicted).

    `scales` are the changes that refit its overall coefficient. New terms take none of `reserved_names`.
    """

    def __init__(
        self, original: Equation, scales: Sequence[Change], dataset: Dataset, reserved_names: Collection[str]
    ) -> None:
        self.original, self.dataset, self._scales, self._reserved_names = original, dataset, scales, reserved_names
        row_count = len(dataset)
        self._price = max(compute_constant_price(dataset.group_codes, row_count), math.log(row_count) / row_count)
        sign = Constraints(lower_bound=0) if dataset.sign > 0 else Constraints(upper_bound=0)
        self._checker = ConstraintChecker(sign, dataset)
        self.soundness = self.verify(build_bounded_equation(original.terms, original.expression, dataset))

    def fit(self, changes: Sequence[Change]) -> FittedChanges | None:
        """Return the better fit of `changes`, with and without the scale. None if the rows determine neither."""
        paths = [path for change in changes for path in change.edits]
        if len(set(paths)) < len(paths):
            return None
        if not changes or any(change.is_scale for change in changes):
            return self._fit_with_scale(changes, None)
        fits = []
        for scale in self._scales:  # The next is tried if a cap keeps this one from some rows.
            if fit := self._fit_with_scale(changes, scale):
                fits.append(fit)
                if (
                    fit.model
                    and fit.scale
                    and np.mean(fit.model.linearize(fit.fit.values)[0][:, -1] == 0) < _MIN_ROW_FRACTION
                ):
                    break
        return min(fits, key=attrgetter("score"), default=None)

    def _fit_with_scale(self, changes: Sequence[Change], scale: Change | None) -> FittedChanges | None:
        applied, dataset = [*changes, *filter(None, [scale])], self.dataset
        template = apply_changes(self.original, applied, self._reserved_names)
        expression = inline_terms(template.terms, template.expression)
        constants = [constant for change in applied for constant in change.constants]
        names = [constant.name for constant in constants]
        if len(names) >= len(dataset) or not set(names) <= set(collect_names(expression)):
            return None  # Another change dropped the part that holds a constant.
        model, optima = None, [ConstantFit(np.empty(0), 0.0)]
        if constants:
            bounds = np.array([(constant.low, constant.high) for constant in constants]).T
            model = TemplateModel(expression, names, bounds, dataset.columns, dataset.measured, True, None)
            # A chosen reference value acts as a coefficient, so such a factor cannot save the price of the scale.
            is_optional = scale and not any(x.reference and isinstance(x.reference.expression, Number) for x in changes)
            starts, variants = self._list_starts(applied), [(), (len(names) - 1,)] if is_optional else [()]
            optima = [min((model.fit(x, COARSE, fixed) for x in starts), key=attrgetter("loss")) for fixed in variants]
        fits = []
        for fit in (fit for fit in optima if model is None or _is_determined(model, fit)):
            predicted = evaluate(expression, dataset.columns | dict(zip(names, fit.values, strict=True)))
            if np.isfinite(residuals := np.log(dataset.measured / predicted)).all():
                refitted = None if fit.fixed else scale
                complexity = sum(change.complexity for change in changes) + bool(refitted)
                error = compute_prediction_error(dataset.measured, predicted, is_relative=True)
                score = 2 * math.log(error + _MIN_ERROR) + self._price * complexity
                fits.append(FittedChanges(self, tuple(changes), refitted, template, model, fit, residuals, score))
        return min(fits, key=attrgetter("score"), default=None)

    def verify(self, equation: Equation) -> tuple[bool, bool, bool]:
        """Return whether it is proved finite and of the right sign, has that sign when sampled, and is homogeneous."""
        # Additions are proved apart from the rest, since an input that occurs in both would loosen its enclosure.
        names = {variable.name for variable in self.original.variables}
        added = [name for name in collect_names(equation.expression) if name not in names and self.dataset.sign > 0]
        rest = substitute(equation.expression, dict.fromkeys(added, Number(_NEGLIGIBLE)))
        is_finite = verify_finite_and_sign(replace(equation, expression=rest), self.dataset.sign, _MAX_PROOF_STEPS)
        is_finite &= all(verify_output_range(replace(equation, expression=Symbol(x)), 0, math.inf) for x in added)
        return is_finite, is_finite or self._checker.is_feasible(equation), bool(homogeneity(equation).is_homogeneous)

    def _list_starts(self, changes: Sequence[Change]) -> list[FloatArray]:
        """Return the equation's own values, and then each other start with the remaining constants at those."""
        constants, columns = [constant for change in changes for constant in change.constants], self.dataset.columns
        start = {constant.name: constant.start for constant in constants}
        for change in changes:
            if change.kind is Kind.TERM and change.basis:
                fraction = np.mean(np.abs(evaluate(change.basis, columns) / self.dataset.measured))
                start[change.constants[0].name] = _INITIAL_TERM_FRACTION / fraction
        others = [start | {constant.name: value} for constant in constants for value in constant.other_starts]
        return [np.array(list(values.values())) for values in (start, *others)]


def build_bounded_equation(terms: Sequence[NamedTerm], expression: Expr, dataset: Dataset) -> Equation:
    """Return the equation with the range of `dataset` in each of its inputs and ratios."""
    return add_ratio_bounds(replace(dataset, terms=tuple(terms)).build_equation(expression), dataset.columns)


def _is_determined(model: TemplateModel, fit: ConstantFit) -> bool:
    if not math.isfinite(fit.loss) or (fit.values == model.bounds).any():
        return False
    if not (jacobian := np.delete(model.linearize(fit.values)[0], fit.fixed, axis=1)).size:
        return True
    if not np.isfinite(jacobian).all():
        return False
    return bool((jacobian != 0).mean(axis=0).min() >= _MIN_ROW_FRACTION and not find_unidentifiable(jacobian).any())


def _bind_constants(node: Expr, numbers: Mapping[str, Number]) -> Expr:
    """Substitute `numbers`. A fitted coefficient or exponent of 1 is omitted, and (a/d)^(-0.2) becomes (d/a)^0.2."""
    if not isinstance(node, Call):
        return substitute(node, numbers)
    operands = [_bind_constants(operand, numbers) for operand in node.operands]
    is_fitted = [isinstance(operand, Symbol) and operand.name in numbers for operand in node.operands]
    match node.operator, operands:
        case "*", _:
            return build_product(x for x, fitted in zip(operands, is_fitted, strict=True) if not fitted or x != ONE)
        case "^", [base, Number(exponent)] if is_fitted[1]:
            if exponent < 0 and isinstance(base, Call) and base.operator == "/":
                base, exponent = call("/", *base.operands[::-1]), -exponent
            return base if exponent == 1 else call("^", base, Number(exponent))
    return Call(node.operator, tuple(operands))
