"""Lists the changes to an equation's own numbers. It reads the inputs of a dataset, and never the target."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.expressions import Call, Columns, Equation, Expr, NamedTerm, Number, Symbol, Variable, call, collect_names
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.evaluation import evaluate, evaluate_terms
from eqgen.expressions.ast.nodes import get_operands
from eqgen.optimize.templates.model import iter_factors
from eqgen.symbolic.refinement.changes import PREFACTOR, Change, Constant, Kind, NodePath, apply_changes, multiply_by

MAX_CONSTANTS = 60
MAX_EXPONENT = 3.0
_CAP_QUANTILES = (0.1, 0.5, 0.9)
_STEP = 1e-6
_RANK_TOLERANCE = 1e-5
_MAX_SCALE_VARIATION = 0.35
"""A coefficient is a scale if the COV of the result's elasticity to it is below this."""
_MIN_JOINT_ROW_FRACTION = 0.2
"""A constant on which fewer rows depend is not refitted together with the others."""


class EquationConstants:
    """`changes` has one for each coefficient, exponent and cap of `equation` that the rows in `columns` tell apart.

    `scales` has its overall coefficient, if any, and PREFACTOR unless no cap can come between that and the result.
    `joint` refits every identifiable coefficient and exponent.
    π, unit conversions, and the integers in an area or a volume are left as they are.
    """

    def __init__(self, equation: Equation, columns: Columns) -> None:
        self._equation, self._columns = equation, evaluate_terms(equation.terms, columns)
        self._conversions: set[Change] = set()
        candidates = [
            change
            for index, term in reversed(list(enumerate(equation.definitions)))
            for change in self._iter_changes(term.expression, (index,), term.variable)
        ]
        if (count := sum(len(change.constants) for change in candidates)) > MAX_CONSTANTS:
            raise InputError(f"The equation has {count} constants, and at most {MAX_CONSTANTS} can be refitted.")
        self.scales = [PREFACTOR]
        self.changes = [c for c in candidates if c.kind in (Kind.CAP_MOVED, Kind.CAP_DROPPED)]
        self._elasticities: dict[Change, FloatArray] = {}
        # Of constants with the same effect, such as 0.18 and 100 in 0.18*(100*rho)^(1/3), the first is kept.
        for change in sorted((c for c in candidates if c not in self.changes), key=self._rank_constant):
            self._add_if_distinct(change)
        self.joint = self._combine_constants()
        self.changes += [PREFACTOR] * (PREFACTOR in self.scales)

    def _iter_changes(self, node: Expr, path: NodePath, term: Variable) -> Iterator[Change]:
        if not isinstance(node, Call) or is_condition(node):
            return
        raise_if_cancelled()
        is_area = any(self._has_unit(node, f"m^{power}") for power in (2, 3, 4))
        if node.operator == "sqrt":
            yield _build_refit(Kind.EXPONENT, path, 0.5, term, lambda p, root: call("^", root.operands[0], p))
        if node.operator in ("min", "max"):
            yield from self._iter_cap_changes(node, path, term)
        for index, operand in enumerate(node.operands):
            child = (*path, index)
            if not isinstance(operand, Number):
                if node.operator == "+" and not is_area and not _has_coefficient(operand):
                    yield _build_refit(Kind.COEFFICIENT, child, 1.0, term, lambda k, x: multiply_by(x, [k]))
                yield from (
                    change
                    for change in self._iter_changes(operand, child, term)
                    if not is_area or all(constant.start % 1 for constant in change.constants)
                )
            elif abs(value := operand.value) in (0, 1, math.pi) or (is_area and value % 1 == 0):
                continue
            elif node.operator == "^" and index:
                if value % 1 or self._has_unit(node.operands[0], "-"):
                    yield _build_refit(Kind.EXPONENT, child, value, term)
            elif node.operator not in ("min", "max"):
                change = _build_refit(Kind.COEFFICIENT, child, value, term)
                is_decade = node.operator in ("*", "/") and math.log10(abs(value)) % 1 == 0 and value != 0.1
                if is_decade or self._has_unit(node, "m"):
                    self._conversions.add(change)
                yield change

    def _iter_cap_changes(self, node: Call, path: NodePath, term: Variable) -> Iterator[Change]:
        """A cap is a number or, if there is none, the operand that governs the fewest rows."""
        values = np.array([evaluate(operand, self._columns) for operand in node.operands])
        counts = (values == evaluate(node, self._columns)).sum(axis=1)
        numbers = [index for index, operand in enumerate(node.operands) if isinstance(operand, Number)]
        for index in numbers or [int(counts.argmin())]:
            cap, drop = node.operands[index], partial(_drop_operand, index)
            if cap == Number(0):  # It keeps a quantity from changing sign.
                continue
            if counts[index]:
                yield Change(Kind.CAP_DROPPED, (), 1.0, {path: drop}, dropped=NamedTerm(term, cap))
            if isinstance(cap, Number):
                change = _build_refit(Kind.CAP_MOVED, (*path, index), cap.value, term)
                # The loss is flat in a cap that no row reaches, so the fit also starts inside the data.
                starts = tuple(np.quantile(evaluate(drop(node), self._columns), _CAP_QUANTILES).tolist())
                yield replace(change, constants=(change.constants[0]._replace(other_starts=starts),))

    def _rank_constant(self, change: Change) -> tuple[bool, ...]:
        start = change.constants[0].start
        return change.kind is Kind.EXPONENT, start == 1, change in self._conversions, start % 1 == 0

    def _add_if_distinct(self, change: Change) -> None:
        (constant,), template = change.constants, apply_changes(self._equation, [change], ())

        def compute_elasticity(factor: float) -> FloatArray:
            low, high = (template.evaluate({**self._columns, constant.name: constant.start * x}) for x in (1, factor))
            with np.errstate(all="ignore"):
                return np.nan_to_num(np.log(high / low) / math.log(factor), posinf=0, neginf=0)

        elasticity = compute_elasticity(1 + _STEP)
        if elasticity.any() and any(_is_dependent(elasticity, [other]) for other in self._elasticities.values()):
            return
        is_overall = elasticity.any() and _is_dependent(elasticity, [np.ones_like(elasticity)])
        if is_overall and (change in self._conversions or change.kind is Kind.EXPONENT):
            return
        if change.kind is Kind.COEFFICIENT and elasticity.std() < _MAX_SCALE_VARIATION * abs(elasticity.mean()):
            change = change if change in self._conversions else replace(change, complexity=1.0, is_scale=True)
        if is_overall:
            is_uncapped = all(np.allclose(compute_elasticity(x), elasticity, rtol=1e-4) for x in (1e-3, 1e3))
            self.scales = [change] if is_uncapped else [change, PREFACTOR]
        self.changes.append(change)
        self._elasticities[change] = elasticity

    def _combine_constants(self) -> Change | None:
        chosen: list[Change] = []
        for change, elasticity in self._elasticities.items():
            is_determined = np.mean(elasticity != 0) >= _MIN_JOINT_ROW_FRACTION
            if is_determined and not _is_dependent(elasticity, [self._elasticities[other] for other in chosen]):
                chosen.append(change)
        if not chosen:
            return None
        constants = tuple(change.constants[0] for change in chosen)
        edits = {path: edit for change in chosen for path, edit in change.edits.items()}
        is_scale = any(change.is_scale for change in chosen)
        return Change(Kind.ALL_CONSTANTS, constants, len(constants) + 1, edits, is_scale=is_scale)

    def _has_unit(self, node: Expr, unit: str) -> bool:
        part = replace(self._equation, target=Variable("#part", unit), expression=node)
        return bool(homogeneity(part).is_homogeneous)


def _build_refit(
    kind: Kind, path: NodePath, value: float, term: Variable, build: Callable[..., Expr] = lambda symbol, _: symbol
) -> Change:
    """Return the change that replaces the node at `path` by `build`(symbol, node). The constant keeps its sign."""
    name, limit = f"#{kind}{path}", max(MAX_EXPONENT, 2 * abs(value)) if kind is Kind.EXPONENT else math.inf
    low, high = (0.0, limit) if value > 0 else (-limit, 0.0)
    return Change(kind, (Constant(name, value, low, high, term.name),), 2.0, {path: partial(build, Symbol(name))})


def _drop_operand(index: int, node: Expr) -> Expr:
    assert isinstance(node, Call)
    first, *others = (*node.operands[:index], *node.operands[index + 1 :])
    return call(node.operator, first, *others) if others else first


def _has_coefficient(summand: Expr) -> bool:
    """A root counts, since a coefficient before it would be a second edit of the same node."""
    factors = [factor for factor, _ in iter_factors(get_operands(summand, "neg")[0])]
    return get_operands(summand, "sqrt") != (summand,) or not all(map(collect_names, factors))


def _is_dependent(vector: FloatArray, others: Sequence[FloatArray]) -> bool:
    basis = np.array(others).reshape(-1, len(vector)).T
    remainder = vector - basis @ np.linalg.lstsq(basis, vector)[0]
    return bool(np.linalg.norm(remainder) <= _RANK_TOLERANCE * np.linalg.norm(vector))
