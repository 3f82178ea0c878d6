"""Multi-start fitting. Starting values come from propagating the measured values down the expression tree."""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.expressions import Call, Expr, Symbol, collect_names, evaluate
from eqgen.expressions.ast.conditions import build_exclusive_branches
from eqgen.optimize.templates.breakpoints import optimize_breakpoints
from eqgen.optimize.templates.model import COARSE, FULL, ConstantFit, TemplateModel, iter_factors

_MIN_STARTS, _MAX_STARTS = 10, 60
_MIN_AGREEING_STARTS = 4
_SCANNED_STARTS = 3


def find_optimum(model: TemplateModel, starts: Mapping[str, float]) -> ConstantFit:
    """Fit from new starting values until several agree on the least loss. Every attempt uses the provided `starts`."""
    fits: list[ConstantFit] = []
    by_loss = attrgetter("loss")
    for attempt in range(_MAX_STARTS if len(starts) < len(model.names) else 2):
        start = _Initializer(model, starts, attempt).generate_start()
        fits = sorted([*fits, model.fit(start, COARSE, use_logs=attempt % 3 != 1)], key=by_loss)
        if len(fits) >= _MIN_STARTS and _has_converged(model, fits):
            break
    if fits[0].loss == np.inf or not model.is_finite(fits[0].values):
        expected = "a number with the sign of the results" if model.problem.relative else "a number"
        branches = ", with more tests than constants in each branch," if model.breakpoints else ""
        raise InputError(
            f"The form is not {expected} on every test{branches} at {'its' if starts else 'any'} starting values. "
            "Look for a division by zero, a logarithm of zero, or a root or power of a negative number, or give "
            f"{'other ' if starts else ''}starts, as in {format_option('constants', [f'{model.names[0]}=0.5'])}."
        )
    if model.breakpoints:
        fits = [optimize_breakpoints(model, fit) for fit in fits[:_SCANNED_STARTS] if fit.loss < np.inf]
        fits.sort(key=by_loss)
    return min((model.fit(fit.values, FULL, use_logs=False) for fit in fits[:2]), key=by_loss)


def _has_converged(model: TemplateModel, fits: list[ConstantFit]) -> bool:
    if model.breakpoints:  # Starts with different breakpoints cannot agree before the grid search.
        return len(fits) >= _MIN_STARTS * len(model.breakpoints) and fits[_MIN_AGREEING_STARTS].loss < np.inf
    return fits[_MIN_AGREEING_STARTS - 1].loss < fits[0].loss * (1 + 1e-4)


class _Initializer:
    """Attempt 0 takes default values. Later ones draw signs, fractions and exponents, seeded by `attempt`.

    `target` is the value that a node should have on each row, and NaN on rows outside the node's branch.
    """

    def __init__(self, model: TemplateModel, starts: Mapping[str, float], attempt: int) -> None:
        self.model, self.known = model, {**model.columns, **starts}
        self.is_default, self.random = attempt == 0, np.random.default_rng(attempt)

    def generate_start(self) -> FloatArray:
        with np.errstate(all="ignore"):
            self._initialize_breakpoints()
            self._propagate(self.model.expression, self.model.measured)
        return np.array([self.known[name] for name in self.model.names])

    def _initialize_breakpoints(self) -> None:
        count = len(self.model.breakpoints)
        levels = np.arange(1, count + 1) / (count + 1)
        if not self.is_default:
            levels = np.sort(self.random.uniform(0.05, 0.95, count))[:: -1 if self.random.random() < 0.4 else 1]
        for (index, values), level in zip(self.model.breakpoints.items(), levels, strict=True):
            if (name := self.model.names[index]) not in self.known:
                low, high = self.model.bounds[:, index]
                self._set_constant(name, _compute_quantile(values[(low <= values) & (values <= high)], level))

    def _propagate(self, node: Expr, target: FloatArray) -> None:
        """Set the unknown constants of `node` so that it has about the magnitude of `target`."""
        match node if self._has_unknown(node) else None:
            case Symbol(name):
                self._set_constant(name, _compute_quantile(target, self._draw_uniform(0.5, 0.2, 0.8)))
            case Call("+", terms):
                self._propagate_sum(terms, target)
            case Call("*" | "/"):  # The factor that can best absorb a scale is last, and compensates for the others.
                *others, (last, power) = sorted(iter_factors(node), key=lambda pair: self._rank_scalability(pair[0]))
                for factor, exponent in others:
                    self._propagate(factor, _fill(target, 1.0))
                    target = target / evaluate(factor, self.known) ** exponent
                self._propagate(last, target**power)
            case Call("^", operands):
                self._propagate_power(operands[0], operands[1], target)
            case Call("min" | "max", operands):  # They start equal, since one that governs no row cannot be fitted.
                for operand in sorted(operands, key=lambda arg: (self._has_unknown(arg), isinstance(arg, Symbol))):
                    self._propagate(operand, target)
                    target = _fill(target, 1.0) * evaluate(operand, self.known)
            case Call("if") as piecewise:
                for condition, value in build_exclusive_branches(piecewise):
                    self._propagate(value, np.where(evaluate(condition, self.known), target, np.nan))
            case Call("neg" | "abs" as operator, (operand,)):
                self._propagate(operand, -target if operator == "neg" else target)
            case Call("sqrt", (operand,)):
                self._propagate(operand, target**2)
            case Call("ln" | "log10", (operand,)):
                self._propagate(operand, _fill(target, 3 ** self._draw_uniform(1, 0.2, 3)))
            case Call("exp", (Call("+") as total,)) if self.random.random() < 0.5:
                self._propagate(total, np.log(np.abs(target)))
            case Call(_, (operand, *_)):
                self._propagate(operand, _fill(target, self._draw_fraction(max_log10=0.7)))

    def _propagate_sum(self, terms: tuple[Expr, ...], target: FloatArray) -> None:
        """Start unknown terms as corrections to the known ones, if any: 1 - b T must not start below zero."""
        unknown = sorted(filter(self._has_unknown, terms), key=lambda term: isinstance(term, Symbol))
        known = [evaluate(term, self.known) for term in terms if term not in unknown]
        if known and (self.is_default or self.random.random() < 0.7):
            for term in unknown:
                self._propagate(term, _fill(target, self._draw_fraction()) * np.sum(known, axis=0))
            return
        for term in unknown[:-1]:
            self._propagate(term, self._draw_fraction() * target)
        others = [evaluate(term, self.known) for term in terms if term is not unknown[-1]]
        self._propagate(unknown[-1], target - np.sum(others, axis=0))

    def _propagate_power(self, base: Expr, exponent: Expr, target: FloatArray) -> None:
        if any(name in self.model.columns for name in collect_names(exponent)) and isinstance(base, Symbol):
            self._propagate(exponent, _fill(target, self._draw_fraction()))
            self._propagate(base, np.exp(_fill(target, self._draw_fraction()) / evaluate(exponent, self.known)))
            return
        is_fitted = self._has_unknown(exponent)
        self._propagate(exponent, _fill(target, self._draw_sign(0.3) * self._draw_uniform(0.5, 0.1, 2)))
        root = _fill(target, 1.0) if is_fitted else np.abs(target) ** (1 / evaluate(exponent, self.known))
        self._propagate(base, root)

    def _rank_scalability(self, factor: Expr) -> int:
        if not self._has_unknown(factor):
            return 0
        if not isinstance(factor, Call):
            return 3
        return 1 + (factor.operator in ("+", "min", "max", "if") and all(map(self._has_unknown, factor.operands)))

    def _set_constant(self, name: str, value: float) -> None:
        low, high = self.model.bounds[:, self.model.names.index(name)]
        if not low < value < high:
            bound, direction = (low, 1) if value <= low else (high, -1)
            distance = min(high - low, abs(bound) or abs(value) or 1.0)
            value = bound + direction * distance * self._draw_uniform(0.5, 0.05, 0.95)
        self.known[name] = value

    def _has_unknown(self, node: Expr) -> bool:
        return any(name not in self.known for name in collect_names(node))

    def _draw_uniform(self, default: float, low: float, high: float) -> float:
        return default if self.is_default else self.random.uniform(low, high)

    def _draw_sign(self, negative_probability: float) -> int:
        return -1 if self._draw_uniform(1, 0, 1) < negative_probability else 1

    def _draw_fraction(self, max_log10: float = 0.1) -> float:
        return self._draw_sign(0.4) * 10 ** self._draw_uniform(-0.5, -1.3, max_log10)


def _fill(target: FloatArray, value: float) -> FloatArray:
    return np.where(np.isnan(target), np.nan, value)


def _compute_quantile(values: FloatArray, level: float) -> float:
    usable = np.sort(values[np.isfinite(values) & (values != 0)])
    return float(usable[int(level * len(usable))]) if len(usable) else 1.0
