"""Compiles a term to bytecode, and fits its free constants."""

import math
from functools import partial
from typing import NamedTuple

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.expressions import Expr, Symbol
from eqgen.optimize.bytecode import FIXED, Op, Program
from eqgen.optimize.kernels import run_levenberg_marquardt
from eqgen.optimize.linear_algebra import invert_cholesky_factor
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.optimize.translation import OPCODES, translate
from eqgen.symbolic.canonical.terms import CAPS, Compound, Path, Term, is_bracket, is_free, is_integer, is_one

_MAX_LOG_COEFFICIENT = 300


class Site(NamedTuple):
    """A term's instruction and the indices of its constants. `parent` is its compound's kind, "bracket", or ""."""

    path: Path
    term: Term
    parent: str
    instruction: int
    coefficient_index: int
    exponent_indices: list[int]
    base_instructions: list[int | None]
    """None for positive inputs and exponentials, which are read as logarithms."""
    is_log_scale: bool
    constant_indices: range


class CompiledTerm(Program):
    """A term with exponents to fit is computed as exp(θ + Σ a (ln x - mean ln x)).

    Fitting θ instead of the coefficient makes a power law linear, and centering decorrelates θ from the exponents.
    With `scale_in_sums`, a term's coefficient is fixed if one of its sums can hold the scale.
    """

    def __init__(self, expression: Term, problem: LeastSquaresProblem, scale_in_sums: bool = True) -> None:
        super().__init__()
        self.expression, self.problem, self._scale_in_sums = expression, problem, scale_in_sums
        self.sites: list[Site] = []
        result = self._emit_term(expression, (), "", is_fixed=False)
        if problem.outer_expression:
            result = translate(problem.outer_expression.expression, self, partial(self._emit_symbol, result))
        if problem.relative:
            self.emit(Op.LN, result)

    def decode_constants(self, values: FloatArray) -> Term:
        """Return the expression with the program's constants set to `values`."""
        constants = values.tolist()
        for site in self.sites:
            if site.is_log_scale and is_free(site.term.coefficient):
                log = constants[site.coefficient_index] - self._compute_center(site, constants)
                if abs(log) > _MAX_LOG_COEFFICIENT:
                    raise OverflowError
                constants[site.coefficient_index] = math.copysign(math.exp(log), site.term.coefficient)
        return self.expression.replace_constants(iter(constants))

    def _emit_symbol(self, inner: int, node: Expr) -> int | None:
        if not isinstance(node, Symbol):
            return None
        return self.emit(Op.COLUMN, b=3 * len(self.problem.inputs) + int(node.name)) if node.name.isdigit() else inner

    def _compute_center(self, site: Site, constants: list[float]) -> float:
        means = self.problem.mean_logs
        pairs = zip(site.term.factors, site.exponent_indices, strict=True)
        return sum([constants[index] * means[base] for (base, _), index in pairs if isinstance(base, int)])

    def _emit_term(self, term: Term, path: Path, parent: str, is_fixed: bool) -> int:
        coefficient, factors = term
        emit, is_positive = self.emit, self.problem.is_positive
        is_log = (not path and self.problem.is_log_linear) or any(
            not is_integer(power) or (not isinstance(base, int) and base.kind == "exp") for base, power in factors
        )
        scale_sum = _find_scale_sum(term) if self._scale_in_sums and not is_fixed else None
        scale = self.add_constant(coefficient, is_free(coefficient) and not is_fixed and scale_sum is None)
        log = emit(Op.CONSTANT, constant=scale) if is_log else 0
        first_log_column = len(is_positive) * (2 if is_free(coefficient) else 1)
        product: int | None = None
        exponents, bases = [], []
        for index, (base, power) in enumerate(factors):
            exponent, value = self.add_constant(power, is_free(power)), None
            if not isinstance(base, int):
                value = self._emit_compound(base, (*path, index), index != scale_sum and term.can_share_scale(base))
                if base.kind == "exp":
                    log, value = emit(Op.ADD, log, value), None
            elif is_log and is_positive[base]:
                log = emit(Op.ADD_COLUMN, log, first_log_column + base, exponent)
            else:
                value = emit(Op.COLUMN, b=base)
            exponents.append(exponent)
            bases.append(value)
            if value is not None and is_integer(power):
                value = value if power == 1 else emit(Op.INTEGER_POWER, value, int(power))
                product = value if product is None else emit(Op.MULTIPLY, product, value)
            elif value is not None:
                log = emit(Op.ADD_SCALED, log, emit(Op.LN, value), exponent)
        if is_log:
            result = emit(Op.EXP, log)
            result = result if product is None else emit(Op.MULTIPLY, result, product)
            result = result if coefficient > 0 else emit(Op.NEGATE, result)
        else:
            result = emit(Op.CONSTANT, constant=scale) if product is None else emit(Op.SCALE, product, constant=scale)
        site = Site(path, term, parent, result, scale, exponents, bases, is_log, range(scale, len(self.constants)))
        if is_log:
            center = self._compute_center(site, self.constants) if is_free(coefficient) else 0.0
            self.constants[scale] = math.log(abs(coefficient)) + center
        self.sites.append(site)
        return result

    def _emit_compound(self, base: Compound, path: Path, is_redundant: bool) -> int:
        # A redundant scale would make the normal equations singular, so the first nonzero coefficient is fixed.
        pivot = next((index for index, term in enumerate(base.terms) if term.coefficient), 0) if is_redundant else None
        result = self._emit_term(base.terms[0], (*path, 0), "bracket" if is_bracket(base) else base.kind, pivot == 0)
        for index in range(1, len(base.terms)):
            other = self._emit_term(base.terms[index], (*path, index), base.kind, pivot == index)
            result = self.emit(OPCODES[base.kind] if base.kind in CAPS else Op.ADD, result, other)
        return self.emit(OPCODES[base.kind], result) if base.kind in ("ln", "sin", "cos", "tanh") else result


class FittedTerm(NamedTuple):
    """`gram` is [J r]ᵀ[J r], in the free constants of `program`."""

    expression: Term
    loss: float
    program: CompiledTerm
    gram: FloatArray

    @property
    def free_count(self) -> int:
        return len(self.program.free_indices)

    def compute_variances(self) -> FloatArray:
        """Return diag (JᵀJ)⁻¹: moving a constant by δ and refitting the others adds δ² / its entry to the loss."""
        return (invert_cholesky_factor(self.gram[:-1, :-1]) ** 2).sum(axis=0)


def fit_constants(
    term: Term, problem: LeastSquaresProblem, max_steps: int = 16, tolerance: float = 2e-4, abort_loss: float = math.inf
) -> FittedTerm | None:
    """Fit by `run_levenberg_marquardt`, with its stopping criteria. Return None unless finite on every row."""
    raise_if_cancelled()
    try:
        program = CompiledTerm(term, problem)
        code, constants, free_indices = program.to_arrays()
        gram = run_levenberg_marquardt(code, constants, free_indices, problem.blocks, max_steps, tolerance, abort_loss)
        loss = float(gram[-1, -1])
        if not (math.isfinite(sum(gram.diagonal().tolist())) and loss < 1e50 * max(problem.typical_response, 1.0) ** 2):
            return None
        if loss < problem.exact_loss and problem.inputs.min(initial=0.0) < 0:
            _zero_negligible_summands(program, constants, gram)
        return FittedTerm(program.decode_constants(constants), max(loss, problem.exact_loss), program, gram)
    except OverflowError, ValueError:  # A coefficient overflowed or underflowed.
        return None


def _zero_negligible_summands(program: CompiledTerm, constants: FloatArray, gram: FloatArray) -> None:
    """Remove rounding error from an exact fit: u^2 + v^2 - 1e-17 would be rejected as negative at the origin."""
    for site in program.sites:
        index = site.coefficient_index
        is_linear = site.parent == "sum" and not site.is_log_scale and (row := program.jacobian_rows[index]) != FIXED
        if is_linear and gram[row, row] * constants[index] ** 2 < program.problem.exact_loss:
            constants[index] = 0.0


def _find_scale_sum(term: Term) -> int | None:
    """Return the index of a sum that can hold the term's scale.

    t (a + b x) is linear in a and b, and a can change sign. In k t (1 + b x), b would have to pass through infinity.
    """
    for index, (base, exponent) in enumerate(term.factors):
        if not isinstance(base, int) and base.kind == "sum" and is_one(exponent) and term.can_share_scale(base):
            return index
    return None
