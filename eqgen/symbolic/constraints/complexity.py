"""The price of an expression's constants and structural choices, in ln(loss)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.symbolic.canonical.terms import CAPS, HOMOGENEOUS, Compound, Term, is_bracket, is_free, is_integer, is_one

_MIN_CONSTANT_PRICE, _ROW_WEIGHT, _GROUP_WEIGHT = 0.002, 0.7, 0.25
CHOICE_WEIGHT = 0.5
"""The price of a structural choice, as a fraction of that of a constant."""
_REPEAT_WEIGHT = 0.7
"""An input that is used again counts as this fraction of a new one."""
_TYPICAL_CONSTANT_COUNT = 4
"""The median in design codes' equations. The nth constant beyond it costs n times the surplus price more."""
SURPLUS_PRICE, EXPLORATORY_SURPLUS_PRICE = 0.025, 0.004
"""Inner folds use the lower price, since the path to a short equation often leads through longer ones."""
_UNIT_COEFFICIENT_WEIGHT = 0.7
"""A coefficient of 1, as in exp(x/y), counts as this fraction of a constant towards the surplus."""
_IRREGULARITY_PRICE = 0.03


class _Counts(NamedTuple):
    constants: int
    choices: float
    surplus: float
    irregularities: int
    inputs: set[int]


def compute_constant_price(group_codes: IntArray | None, row_count: int) -> float:
    """Return the ln(loss) that a constant must gain.

    It can fit the rows' noise, as in the BIC, and the errors that a group's rows share, by Kish's group count.
    """
    sizes = np.ones(row_count) if group_codes is None else np.unique(group_codes, return_counts=True)[1]
    group_count = row_count**2 / float(sizes @ sizes)
    return _MIN_CONSTANT_PRICE + _ROW_WEIGHT * math.log(row_count) / row_count + _GROUP_WEIGHT / group_count


@dataclass(frozen=True)
class ComplexityPrices:
    """Each of `unstable_inputs`, which the inner folds seldom used, costs one more constant."""

    per_constant: float
    row_count: int
    per_surplus: float = SURPLUS_PRICE
    unstable_inputs: frozenset[int] = frozenset()

    def compute_price(self, term: Term) -> float:
        counts = _count_complexity(term)
        total = counts.constants + CHOICE_WEIGHT * counts.choices + len(self.unstable_inputs & counts.inputs)
        small_sample_factor = self.row_count / max(self.row_count - counts.constants - 1, 1)  # As in the AICc.
        return (
            self.per_constant * small_sample_factor * total
            + self.per_surplus * counts.surplus * (counts.surplus + 1) / 2
            + _IRREGULARITY_PRICE * counts.irregularities
        )

    def estimate_price_change(self, term: Term, growths: list[int]) -> list[float]:
        """Return about the lowest change of the price of `term` by a mutation that adds each of `growths` nodes.

        One that adds no node may remove a constant, and one more in every three nodes that it removes.
        """
        surplus_price = self.per_surplus * _count_complexity(term).surplus
        return [
            self.per_constant * (growth > 1) + surplus_price * (growth > 4)
            if growth > 0
            else (self.per_constant + surplus_price) * (growth / 3 - 1)
            for growth in growths
        ]


def _count_complexity(term: Term) -> _Counts:
    """Constants are all numbers but ±1 and integer exponents up to 2. A category's table is one towards the surplus.

    Each input, sum and function is a choice, the best of many that were tried, and a cap is two.
    Irregularities are what codes seldom print: a fitted exponent inside a factor or on a sum of products, and, counted
    twice, a second term in the same inputs.
    """
    inputs: list[int] = []
    correction_terms: list[frozenset[int | Compound]] = []
    constants = choices = level_constants = irregularities = unit_coefficients = 0
    pending = [(term, -bool(term.get_lone_sum()))]  # The mechanisms of an outer sum have depth 0.
    for inner, depth in pending:
        constants += _has_coefficient(inner)
        for base, exponent in inner.factors:
            is_fractional = not is_integer(exponent)
            constants += is_fractional or abs(exponent) > 2
            irregularities += is_fractional and (depth > 0 or _is_sum_of_products(base))
            if isinstance(base, int):
                inputs.append(base)
                continue
            constants -= inner.can_share_scale(base)
            if base.kind == "levels":
                constants, level_constants = constants + len(base.terms), level_constants + len(base.terms) - 2
            else:
                pending += [(operand, depth + 1) for operand in base.terms]
            if not is_bracket(base):
                choices += 1 + (base.kind in CAPS)
                unit_count = len(base.terms) - sum(map(_has_coefficient, base.terms))
                unit_coefficients += max(unit_count - (base.kind in HOMOGENEOUS), 0)
                if depth >= 0 and base.kind in ("sum", "exp"):
                    correction_terms += [frozenset(dict(factors)) for _, factors in base.terms if factors]
    distinct = set(inputs)
    return _Counts(
        constants,
        choices + unit_coefficients + len(distinct) + _REPEAT_WEIGHT * (len(inputs) - len(distinct)),
        max(constants - level_constants + _UNIT_COEFFICIENT_WEIGHT * unit_coefficients - _TYPICAL_CONSTANT_COUNT, 0),
        irregularities + 2 * (len(correction_terms) - len(set(correction_terms))),
        distinct,
    )


def _has_coefficient(term: Term) -> bool:
    return is_free(term.coefficient) or abs(term.coefficient) != 1


def _is_sum_of_products(base: int | Compound) -> bool:
    """Return whether `base` is a sum of anything but plain inputs."""
    if isinstance(base, int) or base.kind != "sum" or is_bracket(base):
        return False
    return not all(len(factors) == 1 and is_one(factors[0][1]) for _, factors in base.terms)
