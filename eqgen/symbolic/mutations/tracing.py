"""Linearizes a fitted term: the value of each subterm and factor on every row, and the predictions' derivatives."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.optimize.kernels import trace_program
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.fitting import CompiledTerm, Site
from eqgen.symbolic.canonical.terms import Compound, Path, Term, get_input_index, is_bracket, is_free
from eqgen.symbolic.mutations import operators


class TracedFactor(NamedTuple):
    """`value` is the base's. The predictions' derivative by it is `adjoint`, and by the log of its term `elasticity`.

    `log` is ln(value / typical), if the base may be raised to any power.
    """

    site: Site
    factor_index: int
    base: int | Compound
    exponent: float
    value: FloatArray
    typical: float
    log: FloatArray | None
    adjoint: FloatArray
    elasticity: FloatArray

    @property
    def log_adjoint(self) -> FloatArray:
        return self.elasticity * self.exponent

    @property
    def can_merge_exponent(self) -> bool:
        is_product = isinstance(self.base, int) or is_bracket(self.base)
        return is_product and self.log is not None and is_free(self.exponent) and is_free(self.site.term.coefficient)

    def bind_merge(self, other: int, typical: float) -> Callable[[], Term]:
        return partial(operators.merge_exponents, self.site.term, self.factor_index, other, typical)

    def bind_exponent(self, exponent: float) -> Callable[[], Term]:
        return partial(operators.set_exponent, self.site.term, self.factor_index, exponent, self.typical)


class TracedTerm(NamedTuple):
    """A term in `parent`'s base. An exponential is mutated through its terms, so is never a traced factor."""

    site: Site
    value: FloatArray
    adjoint: FloatArray
    elasticity: FloatArray
    factors: list[TracedFactor]
    parent: TracedFactor | None
    depth: int


class Linearization:
    """Each instruction's `values` and `adjoints` on every row. `jacobian` is [J r]ᵀ, and `gram` is JᵀJ."""

    def __init__(self, expression: Term, problem: LeastSquaresProblem) -> None:
        # The scale must survive the removal of a sum.
        self.program = CompiledTerm(expression, problem, scale_in_sums=False)
        code, self.constants, free = self.program.to_arrays()
        self.values, self.adjoints, self.jacobian = trace_program(code, self.constants, len(free), problem.blocks)
        self.gram = self.jacobian[:-1] @ self.jacobian[:-1].T
        self._sites = {site.path: site for site in self.program.sites}

    def trace_terms(self, path: Path = (), parent: TracedFactor | None = None, depth: int = 0) -> Iterator[TracedTerm]:
        """Yield the terms in pre-order, except those of a category's lookup table."""
        site = self._sites[path]
        value, adjoint = self.values[site.instruction], self.adjoints[site.instruction]
        elasticity = value * adjoint
        factors = [self._trace_factor(site, index, elasticity) for index in range(len(site.term.factors))]
        yield TracedTerm(site, value, adjoint, elasticity, list(filter(None, factors)), parent, depth)
        for index, (base, _) in enumerate(site.term.factors):
            if not isinstance(base, int) and base.kind != "levels":
                for inner in range(len(base.terms)):
                    yield from self.trace_terms((*path, index, inner), factors[index], depth + (not is_bracket(base)))

    def _trace_factor(self, site: Site, index: int, elasticity: FloatArray) -> TracedFactor | None:
        problem, (base, exponent) = self.program.problem, site.term.factors[index]
        if (instruction := site.base_instructions[index]) is not None:
            value, adjoint = self.values[instruction], self.adjoints[instruction]
        elif isinstance(base, int):
            value = problem.padded_inputs[base]
            adjoint = elasticity * exponent / value
        else:
            return None
        if isinstance(base, int):
            typical = problem.typical_values[base]
            log = problem.padded_centered_logs[base] if problem.is_positive[base] else None
        elif value.min() > 0 and get_input_index(base) not in problem.offset_inputs:
            log = np.log(value)
            mean = float(log.sum()) / len(log)
            typical, log = math.exp(mean), log - mean
        else:
            typical, log = float(np.abs(value).mean()) or 1.0, None
        return TracedFactor(site, index, base, exponent, value, typical, log, adjoint, elasticity)
