"""The prior of a design equation: sums add like quantities, and each constant and reference value has a price."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from eqgen.symbolic.canonical.terms import CAPS, Compound, Factor, Fixed, Term, is_bracket, is_free, is_integer, is_one
from eqgen.symbolic.constraints.complexity import CHOICE_WEIGHT, ComplexityPrices
from eqgen.units import read_unit

type Vector = tuple[float, ...]
"""The exponent of each base dimension."""

REFERENCE_PRICE = 0.06
"""In ln(loss), for each constant inside a sum or a function that must carry a unit, and for a cap that varies."""
SIZE_EFFECT_EXPONENT = Fixed(-0.5)
_MAX_PRICE = 300.0


class Dimension(NamedTuple):
    """`vector` is that of the fixed exponents, and `free_vectors` those of the bases with fitted exponents.

    `factor_count` counts the factors that are not dimensionless.
    """

    vector: Vector
    free_vectors: frozenset[Vector] = frozenset()
    factor_count: int = 0

    @property
    def is_dimensionless(self) -> bool:
        return not (self.free_vectors or any(self.vector))


class _UnlikeQuantitiesError(ValueError):
    """A sum, a cap or a function combines dimensions that no reference value reconciles."""


class DesignPrior:
    """Prices terms over inputs in `units`. A missing or unknown unit counts as dimensionless.

    `target_unit` is None inside a template. The user asked for caps on `piecewise_input`.
    """

    def __init__(
        self,
        units: Sequence[str],
        target_unit: str | None,
        complexity: ComplexityPrices,
        piecewise_input: int | None = None,
    ) -> None:
        parsed = [dict(read_unit(unit).dimensions or ()) for unit in (*units, target_unit or "", "m")]
        bases = sorted({base for dimensions in parsed for base in dimensions})
        *self.vectors, target, self._length = [tuple(float(unit.get(base, 0)) for base in bases) for unit in parsed]
        self.target, self.complexity = None if target_unit is None else target, complexity
        self._dimensionless = Dimension((0.0,) * len(bases))
        self._offset_inputs = {index for index, unit in enumerate(units) if read_unit(unit).has_offset}
        self._piecewise_input = piecewise_input
        self.lengths = {index for index, vector in enumerate(self.vectors) if vector == self._length}

    def get_max_depth(self, term: Term) -> int:
        """Only the mechanisms of an outer sum, and requested pieces, may nest sums and functions."""
        return 1 + bool(term.get_lone_sum() or self._piecewise_input is not None)

    def compute_factor(self, term: Term) -> float:
        """Return the factor on the loss of `term`, or infinity if it is not admitted."""
        return math.exp(min(price, _MAX_PRICE)) if (price := self.compute_penalty(term)) < math.inf else price

    def compute_penalty(self, term: Term) -> float:
        """Return the price of `term` in ln(loss), or infinity if it adds unlike quantities or nests too deeply."""
        prices: list[float] = []
        if term.compute_depth() > self.get_max_depth(term):
            return math.inf
        term = self._replace_size_effect(term) if self.lengths else term
        try:
            self._infer_product(term.factors, prices, is_root=bool(term.get_lone_sum()))
        except _UnlikeQuantitiesError:
            return math.inf
        return self.complexity.compute_price(term) + sum(prices)

    def _replace_size_effect(self, term: Term) -> Term:
        """Replace the size effect law, d^n (1 + d/d_0)^-0.5, by a fitted power of d, which is to cost the same."""
        for base, exponent in term.factors:
            is_law = exponent == SIZE_EFFECT_EXPONENT and not is_free(exponent)
            if is_law and (size := self._get_size_effect_input(base)) is not None:
                others = (factor for factor in term.factors if factor not in ((base, exponent), (size, 1), (size, 2)))
                return Term(term.coefficient, (*others, (size, -0.25)))
        return term

    def _get_size_effect_input(self, base: int | Compound) -> int | None:
        """Return the length d if `base` is 1 + d/d_0."""
        match base:
            case Compound("sum", (Term(1, ()), Term(slope, ((int(index), 1),)))) if slope > 0 and index in self.lengths:
                return index
        return None

    def infer_dimension(self, factors: Sequence[Factor]) -> Dimension:
        """Return the dimension of the product of `factors`, which must be part of a term with a finite penalty."""
        factors = [factor for factor in factors if self._get_size_effect_input(factor[0]) is None]
        return self._infer_product(factors, [], is_root=True)

    def compute_addend_factor(self, sibling: Dimension, addend: Dimension, is_root: bool) -> float:
        """Return the factor on the loss for the units of sibling + c addend, a sum that `is_root` or is nested."""
        if sibling.is_dimensionless:
            needs_reference, is_valid = not addend.is_dimensionless, addend.is_dimensionless or addend.factor_count == 1
        elif not addend.factor_count and sibling.factor_count == 1:
            needs_reference = is_valid = True
        else:
            needs_reference, is_valid = bool(sibling.free_vectors), self._can_add(sibling, addend.vector, is_root)
        return math.exp(REFERENCE_PRICE * needs_reference) if is_valid else math.inf

    def _can_add(self, dimension: Dimension, vector: Vector, is_root: bool) -> bool:
        """Only a mechanism may need reference values to match another term, as in (f_c/f_0)^p f_0 b d + rho f_y b d."""
        if dimension.free_vectors:
            return is_root and vector == self.target and _can_match(dimension, vector)
        return dimension.vector == vector

    def _infer_product(self, factors: Sequence[Factor], prices: list[float], is_root: bool = False) -> Dimension:
        vector, free_vectors, count = self._dimensionless
        for base, exponent in factors:
            if isinstance(base, int):
                inner, inner_free, inner_count = self.vectors[base], None, 1
            else:
                inner, inner_free, inner_count = self._infer_compound(base, prices, is_root)
                free_vectors |= inner_free
            if any(inner):
                if not is_integer(exponent):  # As in (f_c/f_0)^p, where a ratio of inputs would need no reference.
                    prices.append(CHOICE_WEIGHT * self.complexity.per_constant * inner_count)
                if is_free(exponent):
                    free_vectors |= {inner}
                else:
                    vector = tuple([total + exponent * power for total, power in zip(vector, inner, strict=True)])
            count += bool(inner_free) or any(inner)
        return Dimension(vector, free_vectors, count)

    def _infer_compound(self, base: Compound, prices: list[float], is_root: bool) -> Dimension:
        """Return the dimension of `base`, and append the price of each reference value that it needs to `prices`."""
        terms = () if base.kind == "levels" else base.terms
        varying = [self._infer_product(term.factors, prices) for term in terms if term.factors]
        if base.kind in CAPS and _has_input_on_both_sides(base):
            raise _UnlikeQuantitiesError
        if not (dimensional := [dimension for dimension in varying if not dimension.is_dimensionless]):
            prices += [REFERENCE_PRICE] * (base.kind in CAPS and len(varying) > 1)
            return self._dimensionless
        if is_bracket(base):
            return varying[0]
        if base.kind not in ("sum", *CAPS):  # As in exp(-t/t_0). An exponential in a size would not scale up.
            is_size = base.kind == "exp" and any(_is_power_of(item, self._length) for item in dimensional)
            if is_size or any(dimension.factor_count > 1 for dimension in dimensional):
                raise _UnlikeQuantitiesError
            prices += [REFERENCE_PRICE] * len(dimensional)
            return self._dimensionless
        if len(varying) < len(terms):  # As in 1 + d/d_0 or min(f_c, f_0).
            self._check_reference(base, varying)
            prices.append(REFERENCE_PRICE)
            return varying[0] if base.kind in CAPS else self._dimensionless
        common, *others = sorted(varying, key=lambda dimension: len(dimension.free_vectors))
        if base.kind in CAPS and not common.free_vectors and others and others[0].free_vectors:
            _check_effective_value(base, common, others[0])
        elif common.free_vectors or not all(self._can_add(other, common.vector, is_root) for other in others):
            raise _UnlikeQuantitiesError
        prices += [REFERENCE_PRICE for other in others if other.free_vectors or base.kind in CAPS]
        return common._replace(factor_count=1)

    def _check_reference(self, base: Compound, varying: list[Dimension]) -> None:
        """A constant may meet one kind of quantity. It may not make a zero, as in 1 - d/d_0, or cap a length.

        Nor may it be added to one where a ratio of lengths exists: the curvature in size would not extrapolate.
        """
        inputs = set(range(len(self.vectors))).intersection(Term(1.0, ((base, 1.0),)).list_bases())
        kinds = {self.vectors[index] for index in inputs} - {self._dimensionless.vector}
        if len(kinds) > 1 or any(dimension.is_dimensionless or dimension.factor_count > 1 for dimension in varying):
            raise _UnlikeQuantitiesError
        if self._piecewise_input in inputs or inputs & self._offset_inputs:
            return
        has_zero = base.kind == "sum" and len({term.coefficient > 0 for term in base.terms}) > 1
        if has_zero or (kinds == {self._length} and (base.kind in CAPS or len(self.lengths) > 1)):
            raise _UnlikeQuantitiesError


def _has_input_on_both_sides(cap: Compound) -> bool:
    """As in max(x, c/x^2), which only disguises a breakpoint. The magnitude max(x, -x) does not count."""
    first, second = cap.terms
    return first.factors != second.factors and not set(first.list_bases()).isdisjoint(second.list_bases())


def _check_effective_value(cap: Compound, quantity: Dimension, limit: Dimension) -> None:
    """A power law may cap a single input, as an effective length does, if its exponents can give it that dimension."""
    has_single_input = any(len(term.factors) == 1 and is_one(term.factors[0][1]) for term in cap.terms)
    if not (has_single_input and _can_match(limit, quantity.vector)):
        raise _UnlikeQuantitiesError


@cache
def _can_match(dimension: Dimension, vector: Vector) -> bool:
    """Return whether some values of the fitted exponents give `dimension` the exponents `vector`."""
    difference, basis = np.subtract(vector, dimension.vector), np.array(sorted(dimension.free_vectors)).T
    return bool(np.abs(difference - basis @ np.linalg.lstsq(basis, difference)[0]).max() < 1e-9)


def _is_power_of(dimension: Dimension, vector: Vector) -> bool:
    """Return whether `dimension` is a power of the dimension `vector`, whatever its fitted exponents."""
    line = Dimension((0.0,) * len(vector), frozenset([vector]))
    return all(_can_match(line, item) for item in (dimension.vector, *dimension.free_vectors))
