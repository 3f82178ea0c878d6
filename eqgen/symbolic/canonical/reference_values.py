"""Makes a term dimensionally homogeneous by dividing reference values out of its coefficients.

A unit is a vector: the exponent of each base dimension, and last the log10 of its factor to SI.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from eqgen.symbolic.canonical.terms import HOMOGENEOUS, ONE, Compound, Factor, Path, Term, is_bracket, make_bracket

type Vector = tuple[float, ...]

_TOLERANCE = 1e-9
_MIN_ROOT_EXPONENT = 0.25
"""A constant is written as x_0^p only if |p| is at least this, or x_0 could be far from the data."""
_MAX_CORRECTION_EXPONENT, _MAX_SIZE_EFFECT_EXPONENT = 0.3, 0.7
"""The largest |p| in x (x/x_0)^p, for any input and for a length. Beyond it, the form is x_0 (x/x_0)^(1 + p)."""


class Quantity(NamedTuple):
    """An input or the result. `unit` is None if it is unknown or has an offset."""

    unit: Vector | None
    round_value: float
    is_length: bool = False


class Scaling(NamedTuple):
    """A coefficient equals `scale` × printed^`exponent`. If `is_reference`, it is printed as a reference value."""

    scale: float = 1.0
    exponent: float = 1.0
    is_reference: bool = False


class _Power(NamedTuple):
    base: int | Compound
    exponent: float
    unit: Vector | None


class HomogeneousForm:
    """`term` times `conversion` equals `expression`. `quantities` are the inputs, and last the result.

    In `term`, the base -1 - i is `references[i]`: an index into `quantities`, and a value in that quantity's unit.
    `scalings` has the path of each coefficient of `expression` that is printed as another number.
    If `is_sum`, the first factor of `term` is a sum of mechanisms, which hold the coefficients.
    """

    def __init__(self, expression: Term, quantities: Sequence[Quantity], dimensionless: Vector) -> None:
        self._quantities, self._dimensionless = quantities, dimensionless
        self._inputs = self._list_inputs(expression.factors)
        self.references: list[tuple[int, float]] = []
        self.scalings: dict[Path, Scaling] = {}
        self.conversion = 1.0
        index = find_mechanism_sum(expression) if expression.coefficient == 1 else None
        self.is_sum = index is not None
        if index is None:
            (self.term,) = self._convert_mechanisms({(): expression}, quantities[-1].unit)
            return
        total, others = expression.factors[index][0], self._convert_factors(expression, (), skipped=index)
        assert isinstance(total, Compound)
        unit = self._multiply_units([(quantities[-1].unit, 1), *((x.unit, -x.exponent) for x in others)])
        terms = self._convert_mechanisms({(index, i): term for i, term in enumerate(total.terms)}, unit)
        self.term = Term(ONE, ((Compound("sum", terms), ONE), *(power[:2] for power in others)))

    def compute_unit(self, term: Term) -> Vector | None:
        return self._multiply_units([(x.unit, x.exponent) for x in self._convert_factors(term, ())])

    def _convert_mechanisms(self, terms: dict[Path, Term], unit: Vector | None) -> tuple[Term, ...]:
        """Give each of `terms` the dimensions of `unit`, and divide out an exact conversion that they all share."""
        powers = {path: self._convert_factors(term, path) for path, term in terms.items()}
        balanced = {path: self._balance(terms[path].coefficient, powers[path], unit, path) for path in terms}
        factor = next(iter(balanced.values()))[1]
        exact = round(factor) if factor > 1 else 1 / round(1 / factor)
        if all(math.isclose(other, exact, rel_tol=1e-11) for _, other in balanced.values()):
            self.conversion = exact
        if self.conversion == 1:
            return tuple(term for term, _ in balanced.values())
        self.scalings |= {path: Scaling(self.scalings[path].scale * self.conversion) for path in terms}
        return tuple(Term(_round_digits(c / self.conversion), product) for (c, product), _ in balanced.values())

    def _convert_factors(self, term: Term, path: Path, skipped: int | None = None) -> list[_Power]:
        input_count = len(self._quantities) - 1  # Higher indices are the one-hot columns of categories.
        return [
            _Power(base, exponent, self._quantities[base].unit if base < input_count else self._dimensionless)
            if isinstance(base, int)
            else self._convert_compound(base, exponent, (*path, index))
            for index, (base, exponent) in enumerate(term.factors)
            if index != skipped
        ]

    def _convert_compound(self, base: Compound, exponent: float, path: Path) -> _Power:
        if base.kind == "levels":
            return _Power(base, exponent, self._dimensionless)
        operands = [self._convert_factors(term, (*path, index)) for index, term in enumerate(base.terms)]
        units = [self._multiply_units([(x.unit, x.exponent) for x in powers]) for powers in operands]
        common = _select_common_unit(base.terms, units) if base.kind in HOMOGENEOUS else self._dimensionless
        for term, unit in zip(base.terms, units, strict=True):
            # Unlike quantities stay as they are, unless an operand's own inputs balance it, as in W + C t/t_0.
            missing = self._multiply_units([(common, 1), (unit, -1)])
            if missing and term.factors and not is_fractional(unit):
                common = None if self._solve(self._list_inputs(term.factors), missing, False) is None else common
        inputs, terms = self._list_inputs([(base, ONE)]), []
        for index in sorted(range(len(operands)), key=lambda index: not operands[index]):
            coefficient = base.terms[index].coefficient
            terms.append(self._balance(coefficient, operands[index], common, (*path, index), inputs)[0])
        return _Power(Compound(base.kind, tuple(terms)), exponent, common)

    def _balance(
        self, coefficient: float, powers: list[_Power], unit: Vector | None, path: Path, scope: list[int] | None = None
    ) -> tuple[Term, float]:
        """Return the product with the dimensions of `unit`, and the factor that converts its value to `unit`.

        `scope` has the inputs of the enclosing compound, and is None for a mechanism.
        """
        missing = self._multiply_units([(unit, 1), *((x.unit, -x.exponent) for x in powers)])
        exponents = self._select_references(missing, powers, scope) if missing and coefficient else None
        if missing is None or exponents is None:
            return Term(coefficient, tuple(power[:2] for power in powers)), 1.0
        fitted = len(self._quantities) - 1
        if scope is not None and len(exponents) == 1:
            ((source, exponent),) = exponents.items()
            fitted = source if abs(exponent) == 1 or (not powers and abs(exponent) >= _MIN_ROOT_EXPONENT) else fitted
        elif self._find_reference(fitted) is not None:
            fitted = -1
        is_pivot = abs(coefficient) == 1  # It has no constant that could absorb a value other than 1.
        bases = {i: self._add_reference(i, 1.0 if is_pivot else None) for i in exponents if i != fitted}
        scale = math.prod(self.references[~base][1] ** exponents[source] for source, base in bases.items())
        self.scalings[path], printed = Scaling(scale), _round_digits(coefficient / scale)
        if fitted in exponents:
            value = _round_digits(abs(coefficient / scale) ** (1 / exponents[fitted]))
            bases[fitted], printed = self._add_reference(fitted, value), math.copysign(1, coefficient)
            self.scalings[path] = Scaling(scale * printed, exponents[fitted], is_reference=True)
        residual = self._multiply_units([(missing, -1), *((self._quantities[i].unit, e) for i, e in exponents.items())])
        factor = 1.0 if is_pivot or fitted in exponents or residual is None else 10 ** residual[-1]
        return Term(printed, self._arrange_factors(powers, exponents, bases)), factor

    def _select_references(
        self, missing: Vector, powers: list[_Power], scope: list[int] | None
    ) -> dict[int, float] | None:
        """Return the exponents of the fewest quantities that make `missing`. The result is the last resort."""
        carriers = sorted(powers, key=lambda power: (power.exponent % 1 == 0, -abs(power.exponent)))
        term_inputs = self._list_inputs([power[:2] for power in carriers if power.unit and any(power.unit[:-1])])
        for inputs in (term_inputs, [*term_inputs, *(self._inputs * bool(powers) if scope is None else scope)]):
            if (exponents := self._solve(inputs, missing, has_factor=False)) is not None:
                return self._add_separate_references(exponents, missing, powers, term_inputs)
        remainder = self._multiply_units([(missing, 1), (self._quantities[-1].unit, -1)])
        exponents = self._solve(term_inputs, remainder, has_factor=False) if remainder and scope is None else None
        return None if exponents is None else exponents | {len(self._quantities) - 1: 1.0}

    def _add_separate_references(
        self, exponents: dict[int, float], missing: Vector, powers: list[_Power], inputs: list[int]
    ) -> dict[int, float]:
        """Give its own reference to a fractional power that the others match only with a factor, as GPa and MPa do."""
        sources, added = list(exponents), dict[int, float]()
        for _, power, unit in powers:
            if unit and power % 1 and self._solve(sources, unit, False) and not self._solve(sources, unit, True):
                for source, exponent in (self._solve([*sources, *inputs], unit, True) or {}).items():
                    added[source] = added.get(source, 0) - exponent * power
        if not added:
            return exponents
        remainder = self._multiply_units([(missing, 1), *((self._quantities[i].unit, -e) for i, e in added.items())])
        shared = self._solve(sources, remainder or (), has_factor=False) or {}
        return {source: round_exponent(shared.get(source, 0) + added.get(source, 0)) for source in shared | added}

    def _arrange_factors(
        self, powers: list[_Power], exponents: dict[int, float], bases: dict[int, int]
    ) -> tuple[Factor, ...]:
        """Move the references into the fractional powers: f^0.3 f_0^0.7 is (f/f_0)^0.3 f_0."""
        if not exponents:
            return tuple(power[:2] for power in powers)
        remaining, factors = dict(exponents), []
        divisors = [self._solve(list(bases), x.unit, has_factor=True) if x.unit else None for x in powers]
        for index, (power, divisor) in enumerate(zip(powers, divisors, strict=True)):
            cancels = divisor and all(exponents[source] == -e * power.exponent for source, e in divisor.items())
            if power.exponent % 1 == 0 and not (cancels and power.exponent > 1 and divisors.count(divisor) == 1):
                divisors[index] = None  # An integer power takes only the references that cancel it: (d/d_0)^2.
        for power, divisor in zip(powers, divisors, strict=True):
            for source, exponent in divisor.items() if divisor else ():
                remaining[source] = round_exponent(remaining[source] + exponent * power.exponent)
        for (base, exponent, _), divisor in sorted(zip(powers, divisors, strict=True), key=lambda x: -x[0].exponent):
            if not divisor:
                factors.append((base, exponent))
                continue
            if isinstance(base, int) and list(divisor.values()) == [1]:
                (source,) = divisor
                share = _select_scale_exponent(exponent, remaining[source], self._quantities[base].is_length)
                remaining[source], exponent = (round_exponent(x - share) for x in (remaining[source], exponent))
                factors.append((base, share))
            numerator = base.terms[0].factors if is_bracket(base) else ((base, ONE),)
            factors.append((make_bracket(*numerator, *((bases[i], -e) for i, e in divisor.items())), exponent))
        if remaining.pop(result := len(self._quantities) - 1, 0):  # As a bracket, it is printed first.
            factors.append((make_bracket((bases[result], ONE)), ONE))
        factors += [(bases[source], exponent) for source, exponent in remaining.items()]
        return tuple(factor for factor in factors if factor[1])

    def _find_reference(self, source: int, value: float | None = None) -> int | None:
        """Return the base of a reference in the unit of the quantity `source`, which equals `value` unless None."""
        unit = self._quantities[source].unit
        matches = (self._quantities[i].unit == unit and value in (None, other) for i, other in self.references)
        return next((~index for index, is_match in enumerate(matches) if is_match), None)

    def _add_reference(self, source: int, value: float | None) -> int:
        if (base := self._find_reference(source, value)) is not None:
            return base
        self.references.append((source, value or self._quantities[source].round_value))
        return -len(self.references)

    def _list_inputs(self, factors: Sequence[Factor]) -> list[int]:
        bases = Term(ONE, tuple(factors)).list_bases()
        return [base for base in bases if isinstance(base, int) and 0 <= base < len(self._quantities) - 1]

    def _solve(self, sources: list[int], unit: Vector, has_factor: bool) -> dict[int, float] | None:
        """Return the exponents of the fewest `sources` whose product has the dimensions of `unit`, and its factor."""
        end, first_sources = None if has_factor else -1, dict[Vector, int]()
        for source in sources:
            if (candidate := self._quantities[source].unit) and any(candidate[:-1]):
                first_sources.setdefault(candidate[:end], source)
        solution = _find_sparsest_combination(tuple(first_sources), unit[:end])
        return None if solution is None else {first_sources[vector]: exponent for vector, exponent in solution}

    def _multiply_units(self, powers: Sequence[tuple[Vector | None, float]]) -> Vector | None:
        total = self._dimensionless
        for unit, exponent in powers:
            if unit is None:
                return None
            total = tuple([x + exponent * y for x, y in zip(total, unit, strict=True)])
        return tuple([round(x, 13) for x in total])


def find_mechanism_sum(term: Term) -> int | None:
    """Return the index of a factor that is a sum of mechanisms: a lone sum, or the first without a constant term."""
    for index, (base, exponent) in enumerate(term.factors):
        is_sum = isinstance(base, Compound) and base.kind == "sum" and exponent == 1 and len(base.terms) > 1
        if is_sum and (len(term.factors) == 1 or all(inner.factors for inner in base.terms)):  # type: ignore[union-attr]
            return index
    return None


def is_fractional(unit: Vector | None) -> bool:
    """Return whether a dimension of `unit` has a fractional exponent, which only a reference value can balance."""
    return unit is not None and any(abs(exponent - round(exponent)) > _TOLERANCE for exponent in unit[:-1])


def _select_common_unit(terms: Sequence[Term], units: list[Vector | None]) -> Vector | None:
    """Return the unit of a sum or cap: with a constant, its pivot's; otherwise the first that is not fractional."""
    pairs = [(term, unit) for term, unit in zip(terms, units, strict=True) if term.coefficient]
    pairs.sort(key=lambda pair: (abs(pair[0].coefficient) != 1, bool(pair[0].factors)))
    whole = [unit for _, unit in pairs if not is_fractional(unit)]
    if not whole or not all(term.factors for term, _ in pairs):
        return pairs[0][1] if pairs else None
    return None if None in whole else whole[0]


@lru_cache(maxsize=4096)
def _find_sparsest_combination(vectors: tuple[Vector, ...], target: Vector) -> tuple[tuple[Vector, float], ...] | None:
    """Return the first of the smallest subsets of `vectors` that combine to `target`, with their weights."""
    if max(map(abs, target), default=0) < _TOLERANCE:
        return ()
    for count in range(1, len(target) + 1):
        for subset in combinations(vectors, count):
            matrix = np.array(subset).T
            weights = np.linalg.lstsq(matrix, target)[0]
            if np.abs(matrix @ weights - target).max() < _TOLERANCE:
                return tuple(zip(subset, map(round_exponent, weights.tolist()), strict=True))
    return None


def _select_scale_exponent(exponent: float, available: float, is_length: bool) -> float:
    """Return the n with which x^`exponent` is written as x^n (x/x_0)^(`exponent` - n), out of x_0^`available`."""
    if abs(exponent - available) < (_MAX_SIZE_EFFECT_EXPONENT if is_length else _MAX_CORRECTION_EXPONENT):
        return available
    return round(exponent) if is_length and 0 < round(exponent) <= available else 0


def round_exponent(exponent: float) -> float:
    """Remove floating-point error, so that 1/3 - 1 equals -2/3."""
    if abs((decimal := round(exponent, 6)) - exponent) < 1e-11:
        return decimal
    fraction = float(Fraction(exponent).limit_denominator(12))
    return fraction if abs(fraction - exponent) < 1e-11 else exponent


def _round_digits(value: float) -> float:
    return float(f"{value:.12g}")
