"""Lists the factors and terms that an equation may gain, from the search's dimensionless groups and mechanisms."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from eqgen.data import Dataset
from eqgen.expressions import Expr, NamedTerm, Number, Symbol, Variable, call, evaluate, substitute
from eqgen.expressions.ast.nodes import ONE
from eqgen.expressions.transforms.rescaling import to_constant
from eqgen.symbolic.canonical.template import SearchTemplate, build_quotient
from eqgen.symbolic.constraints.complexity import ComplexityPrices
from eqgen.symbolic.constraints.design import DesignPrior
from eqgen.symbolic.mutations.monomials import list_group_products, list_mechanisms
from eqgen.symbolic.refinement.changes import REFERENCE, Change, Constant, Kind, multiply_by
from eqgen.symbolic.refinement.constants import MAX_EXPONENT
from eqgen.symbolic.search.homogenization import select_round_value
from eqgen.units import enumerate_dimensionless_groups, read_unit

type Powers = Sequence[tuple[Variable, float]]

_MAX_GROUPS = 60
_SIZE_RANGE_FACTOR = 10
"""The transitional size d_0 of 1/sqrt(1 + d/d_0) stays within this factor of the tested sizes."""


def list_additions(dataset: Dataset) -> list[Change]:
    """Return the candidates in the inputs of `dataset`.

    The measured values are not used, so the list can serve every fold.
    """
    inputs, units = dataset.inputs, [variable.unit for variable in dataset.inputs]
    if not inputs:
        return []
    neutral = dataset.with_rows(dataset.values, np.ones(len(dataset)))
    problem = SearchTemplate.from_dataset(neutral).build_problem(neutral, None, 1)
    prior = DesignPrior(units, dataset.target.unit, ComplexityPrices(0.0, len(dataset)))
    groups = enumerate_dimensionless_groups(units, _MAX_GROUPS)
    pure_numbers = [[(v, 1.0)] for v in inputs if not read_unit(v.unit).dimensions]
    elementary = [
        *pure_numbers,
        *([(v, float(n)) for v, n in zip(inputs, group, strict=True) if n] for group in groups),
    ]
    products, mechanisms = (
        [[(inputs[index], power) for index, power in monomial if isinstance(index, int)] for monomial in monomials]
        for monomials in (list_group_products(problem, prior, groups), list_mechanisms(problem, prior))
    )
    changes: list[Change] = []
    seen: set[frozenset[tuple[Variable, float]]] = set()
    for powers in elementary + products:
        reciprocal = [(variable, -power) for variable, power in powers]
        if frozenset(powers) not in seen:
            seen |= {frozenset(powers), frozenset(reciprocal)}
            # Products are about ten times as many, so the best of them fits that much more noise.
            changes += _iter_group_factors(powers, reciprocal, dataset, 2.0 if powers in elementary else 3.0)
    for variable in inputs:
        changes += _iter_input_factors(variable, dataset)
    for powers in mechanisms if read_unit(dataset.target.unit).dimensions else elementary:
        changes += _iter_terms(powers, dataset)
    return changes


def _iter_group_factors(powers: Powers, reciprocal: Powers, dataset: Dataset, complexity: float) -> Iterator[Change]:
    """Yield g^p, 1 + c g and 1 + c/g for the group g. c may be negative only where g^p is undefined."""
    for group in map(_build_monomial, (powers, reciprocal)):
        values = evaluate(group, dataset.columns)
        is_usable = np.isfinite(values).all() and np.ptp(values) > 1e-9 * abs(values[0])
        is_original = group == _build_monomial(powers)
        if not is_usable or (values.min() < 0 and not is_original):
            continue
        if (is_positive := values.min() > 0) and is_original:
            yield _build_power(Kind.FACTOR, group, call("ln", group), complexity)
        slope = Constant(f"#slope {group}", 0.1 / np.abs(values).max(), 0.0 if is_positive else -math.inf, math.inf)
        addition = call("+", ONE, multiply_by(group, [Symbol(slope.name)]))
        yield Change(Kind.FACTOR, (slope,), complexity, addition=addition, basis=group)


def _iter_input_factors(variable: Variable, dataset: Dataset) -> Iterator[Change]:
    """Yield (x/x_0)^p and, for a length, Bažant's 1/sqrt(1 + x/x_0)."""
    unit, symbol, values = read_unit(variable.unit), Symbol(variable.name), dataset.columns[variable.name]
    is_length = unit.dimensions == read_unit("m").dimensions
    if not unit.dimensions or unit.has_offset or values.min() <= 0:
        return
    typical, ratio = select_round_value(values), call("/", symbol, REFERENCE)
    kind = Kind.SIZE_EFFECT if is_length else Kind.FACTOR
    yield _build_power(kind, ratio, call("ln", symbol), 2.0 if is_length else 2.5, NamedTerm(variable, Number(typical)))
    if is_length:
        limits = values.min() / _SIZE_RANGE_FACTOR, values.max() * _SIZE_RANGE_FACTOR
        size = Constant(f"#size {variable.name}", typical, *limits)
        addition = call("/", ONE, call("sqrt", call("+", ONE, ratio)))
        reference, basis = (
            NamedTerm(variable, Symbol(size.name)),
            substitute(addition, {REFERENCE.name: Number(typical)}),
        )
        yield Change(kind, (size,), 2.5, addition=addition, reference=reference, basis=call("ln", basis))


def _iter_terms(powers: Powers, dataset: Dataset) -> Iterator[Change]:
    """Yield c × the product, with the conversion to the target's unit last. c is positive, as for a mechanism."""
    product = _build_monomial(powers)
    if not np.isfinite(values := evaluate(product, dataset.columns)).all() or not values.any():
        return
    coefficient = Constant(f"#term {product}", 1.0, 0.0, math.inf)
    addition = multiply_by(product, [Symbol(coefficient.name)])
    # A percentage or an angle is used as the number that the column holds.
    units = [(read_unit(variable.unit), power) for variable, power in (*powers, (dataset.target, -1))]
    factor = math.prod(unit.factor**power for unit, power in units if unit.dimensions)
    if (conversion := to_constant(max(factor, 1 / factor))) != ONE:
        addition = call("*" if factor > 1 else "/", addition, conversion)
    basis = substitute(addition, {coefficient.name: ONE})
    yield Change(Kind.TERM, (coefficient,), 3.0, addition=addition, basis=basis)


def _build_power(kind: Kind, base: Expr, basis: Expr, complexity: float, reference: NamedTerm | None = None) -> Change:
    exponent = Constant(f"#exponent {basis}", 0.01, -MAX_EXPONENT, MAX_EXPONENT)
    addition = call("^", base, Symbol(exponent.name))
    return Change(kind, (exponent,), complexity, addition=addition, reference=reference, basis=basis)


def _build_monomial(powers: Powers) -> Expr:
    def build_factors(sign: int) -> list[Expr]:
        selected = [(Symbol(variable.name), float(abs(power))) for variable, power in powers if sign * power > 0]
        return [symbol if power == 1 else call("^", symbol, Number(power)) for symbol, power in selected]

    return build_quotient(build_factors(1), build_factors(-1))
