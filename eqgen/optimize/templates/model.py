"""A template with its rows, its bounds and the role of each constant, ready to be fitted many times."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.expressions import Call, Columns, Expr, Number, Symbol, call, collect_names, evaluate, to_text, walk
from eqgen.expressions.ast.conditions import COMPARISONS, is_condition
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.optimize.templates.compiler import CompiledTemplate, StoppingCriteria

COARSE, FINE, FULL = StoppingCriteria(50, 1e-6), StoppingCriteria(200, 1e-10), StoppingCriteria(5000, 1e-20)


class ConstantFit(NamedTuple):
    values: FloatArray
    loss: float
    fixed: tuple[int, ...] = ()

    @property
    def free_count(self) -> int:
        return len(self.values) - len(self.fixed)


class TemplateModel:
    """Constants are indexed as in `names`. `bounds` has shape (2, constant).

    `breakpoints` maps each constant in a condition to the sorted values at which a row changes branch.
    """

    def __init__(
        self,
        expression: Expr,
        names: Sequence[str],
        bounds: FloatArray,
        columns: Columns,
        measured: FloatArray,
        relative: bool,
        weights: FloatArray | None,
    ) -> None:
        self.expression, self.names, self.bounds = expression, list(names), bounds
        self.columns, self.measured = columns, measured
        sign = float(np.sign(measured[0])) if relative else 1.0
        if relative and not (sign * measured > 0).all():
            raise InputError("Ratios of test to prediction need results of one sign, with no zeros. Fit the residuals.")
        self.problem = LeastSquaresProblem(np.empty((0, len(measured))), sign * measured, relative, weights)
        prediction = call("ln", call("*", Number(sign), expression)) if relative else expression
        breakpoints = _find_breakpoints(expression, set(names), columns)
        self.breakpoints = {self.names.index(name): values for name, values in breakpoints.items()}
        self.compiled = CompiledTemplate(prediction, names, columns, self.problem.response, weights)
        exponents = [node.operands[1] for node in walk(expression) if isinstance(node, Call) and node.operator == "^"]
        self.is_exponent = np.isin(names, collect_names(*exponents))
        self.is_overall = np.isin(names, list(_find_overall_factors(expression)))
        self.is_smooth = np.isin(names, list(_find_names_outside_conditions(expression)))
        self.is_log_scale = ~self.is_exponent & ~np.isin(names, list(breakpoints))
        self._min_branch_rows = [
            len(set(collect_names(value)).intersection(names).difference(breakpoints)) + 1
            if any(name in breakpoints for name in collect_names(condition))
            else 0
            for _, condition, value in self.compiled.branches
        ]

    def fit(
        self, start: FloatArray, criteria: StoppingCriteria, fixed: Collection[int] = (), use_logs: bool = True
    ) -> ConstantFit:
        """Return the local optimum at which every row stays in its branch. `use_logs` adds a first, log-scale pass."""
        raise_if_cancelled()
        bounds = self.bounds.copy()
        for index in self.breakpoints:
            if index not in fixed:  # The gap is open, because < and <= disagree at its ends.
                low, high = self.find_gap(index, start[index])
                bounds[:, index] = np.clip([np.nextafter(low, high), np.nextafter(high, low)], *bounds[:, index])
        values = np.clip(start, *bounds)
        unfitted = [*fixed, *np.flatnonzero(~self.is_smooth)]
        bounds[:, unfitted] = values[unfitted]
        if self.breakpoints:
            masks = self.compiled.assign_branches(values)
            if any(mask.sum() < minimum for mask, minimum in zip(masks, self._min_branch_rows, strict=True)):
                return ConstantFit(values, np.inf, tuple(fixed))
        if use_logs:
            improved, loss = self.compiled.fit(values, bounds, self.is_log_scale, min(criteria, FINE))
            values = improved if loss < np.inf else values
        values, loss = self.compiled.fit(values, bounds, np.zeros(len(values), dtype=bool), criteria)
        return ConstantFit(values, max(loss, self.problem.exact_loss), tuple(fixed))

    def find_gap(self, index: int, value: float) -> tuple[float, float]:
        """Return the data values on either side of `value`, for the breakpoint `index`."""
        edges = np.concatenate([[-np.inf], self.breakpoints[index], [np.inf]])
        above = int(np.searchsorted(edges, value, side="right"))
        return float(edges[above - 1]), float(edges[above])

    def linearize(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the weighted Jacobian, of shape (row, constant), and the weighted residuals."""
        if self.breakpoints:
            self.compiled.assign_branches(values)
        return self.compiled.linearize(values)

    def is_finite(self, values: FloatArray) -> bool:
        """Check with numpy, because the kernel gives ln(0) a finite value for the sake of 0^a."""
        known = {**self.columns, **dict(zip(self.names, values, strict=True))}
        return bool(np.isfinite(evaluate(self.expression, known)).all())


def iter_factors(expression: Expr, power: int = 1) -> Iterator[tuple[Expr, int]]:
    """Yield the factors of a product or quotient, each with its power of 1 or -1."""
    if isinstance(expression, Call) and expression.operator in ("*", "/"):
        for index, operand in enumerate(expression.operands):
            yield from iter_factors(operand, -power if expression.operator == "/" and index else power)
    else:
        yield expression, power


def _find_overall_factors(expression: Expr) -> set[str]:
    """Return the names that multiply or divide the whole expression, and occur nowhere else."""
    if isinstance(expression, Call) and expression.operator == "neg":
        return _find_overall_factors(expression.operands[0])
    nodes = list(walk(expression))
    return {node.name for node, _ in iter_factors(expression) if isinstance(node, Symbol) and nodes.count(node) == 1}


def _find_names_outside_conditions(expression: Expr) -> set[str]:
    if not isinstance(expression, Call):
        return set(collect_names(expression))
    return set().union(*(_find_names_outside_conditions(n) for n in expression.operands if not is_condition(n)))


def _find_breakpoints(expression: Expr, constants: set[str], columns: Columns) -> dict[str, FloatArray]:
    def has_constant(node: Expr) -> bool:
        return not constants.isdisjoint(collect_names(node))

    breakpoints: dict[str, FloatArray] = {}
    for node in walk(expression):
        if isinstance(node, Call) and node.operator in COMPARISONS and has_constant(node):
            known, fitted = sorted(node.operands, key=has_constant)
            if has_constant(known) or node.operator in ("==", "!=") or not isinstance(fitted, Symbol):
                raise InputError(
                    f"The condition {to_text(node)} cannot be fitted. A constant must stand alone on one side of "
                    "<, <=, > or >=, with only inputs and numbers on the other, as in a/d <= c."
                )
            values = evaluate(known, columns)
            breakpoints[fitted.name] = np.union1d(breakpoints.get(fitted.name, []), values[np.isfinite(values)])
    return breakpoints
