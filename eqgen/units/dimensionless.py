"""Dimensionless groups. A group is a vector of integer exponents, one for each variable.

Variables without a recognised unit, and temperatures in °C or °F, enter no group.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations, islice, product
from math import lcm

from eqgen.units.parser import Dimensions, read_unit

Group = tuple[int, ...]
_Factors = tuple[tuple[int, int], ...]  # (index, exponent) pairs.
_Kinds = dict[Dimensions, list[int]]  # The variables' indices, by their dimensions.

# The absolute exponents that a group may have, simplest first.
_PATTERNS = [(1, 1), (1, 2), (1, 1, 1), (1, 1, 2), (1, 2, 2), (1, 1, 1, 1), (1, 1, 1, 2), (1, 1, 2, 2), (1, 2, 2, 2)]


def enumerate_dimensionless_groups(units: Sequence[str], limit: int) -> list[Group]:
    """Return up to `limit` groups: ratios of like quantities, then groups of 2 to 4 variables with exponents up to 2.

    A group's reciprocal, a product of smaller groups, and a variable that is already dimensionless are not listed.
    """
    return list(_enumerate_groups(tuple(units), limit))


@lru_cache(maxsize=64)
def _enumerate_groups(units: tuple[str, ...], limit: int) -> tuple[Group, ...]:
    kinds: _Kinds = {}
    for index, unit in enumerate(map(read_unit, units)):
        if unit.dimensions and not unit.has_offset:
            kinds.setdefault(unit.dimensions, []).append(index)
    ratios = (((i, 1), (j, -1)) for members in kinds.values() for i, j in combinations(members, 2))
    groups = islice(chain(ratios, _generate_mixed_groups(kinds)), limit)
    return tuple(_to_vector(factors, len(units)) for factors in groups)


def _to_vector(factors: _Factors, length: int) -> Group:
    sign, exponents = 1 if min(factors)[1] > 0 else -1, dict(factors)
    return tuple(sign * exponents.get(index, 0) for index in range(length))


def _generate_mixed_groups(kinds: _Kinds) -> Iterator[_Factors]:
    """Yield the groups of unlike quantities: each dimensionless product of kinds, with each choice of variables."""
    members = list(kinds.values())
    for kind_factors in _generate_products(_encode_kinds(list(kinds))):
        counts = Counter(kind_factors)
        for choice in product(*(combinations(members[kind], count) for (kind, _), count in counts.items())):
            factors = {i: exponent for (_, exponent), chosen in zip(counts, choice, strict=True) for i in chosen}
            if len(factors) == len(kind_factors):
                yield tuple(factors.items())


def _encode_kinds(kinds: list[Dimensions]) -> list[int]:
    """Return each kind's exponents as the digits of one integer, so that a product of quantities is a sum."""
    bases = sorted({base for dimensions in kinds for base, _ in dimensions})
    scale = lcm(*(exponent.denominator for dimensions in kinds for _, exponent in dimensions))
    radix = 4096 * scale
    return [sum(int(exponent * scale) * radix ** bases.index(base) for base, exponent in kind) for kind in kinds]


def _generate_products(codes: list[int]) -> Iterator[_Factors]:
    """Yield the dimensionless products of kinds by meet-in-the-middle over the two halves of each pattern."""

    def generate_halves(sizes: tuple[int, ...]) -> Iterator[tuple[int, _Factors]]:
        choices = [[(kind, sign * size) for kind in range(len(codes)) for sign in (1, -1)] for size in sizes]
        for half in product(*choices):
            if (len(set(sizes)) == len(sizes) or half[0] <= half[1]) and (code := sum_codes(half)):
                yield code, half

    def sum_codes(factors: _Factors) -> int:
        return sum(codes[kind] * exponent for kind, exponent in factors)

    def is_reducible(factors: _Factors) -> bool:
        pairs = combinations(factors, 2) if len(factors) > 2 else ()
        return any((a[0] == b[0] and a[1] * b[1] < 0) or sum_codes((a, b)) == 0 for a, b in pairs)

    seen = set()
    for pattern in _PATTERNS:
        middle = len(pattern) // 2
        cancelling = defaultdict(list)
        for code, half in generate_halves(pattern[:middle]):
            cancelling[-code].append(half)
        for code, half in generate_halves(pattern[middle:]):
            for other in cancelling.get(code, ()):
                factors = tuple(sorted(half + other))
                if factors[0][1] > 0 and factors[0][0] != factors[-1][0] and factors not in seen:
                    seen.add(factors)
                    if not is_reducible(factors):
                        yield factors
