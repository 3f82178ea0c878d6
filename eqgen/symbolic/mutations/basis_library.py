"""The basis functions of the inputs that a mutation may insert."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, compress

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.canonical.size import compute_factor_size
from eqgen.symbolic.canonical.terms import ONE, Compound, Factor, Fixed, Term, compute_base_depth, make_ratio, make_term
from eqgen.symbolic.constraints.design import DesignPrior
from eqgen.symbolic.mutations.monomials import list_group_products, list_mechanisms

_MAX_PAIRS = 500
_MIN_EFFECTIVE_ROW_FRACTION = 0.05
_CAP_QUANTILES = (0.2, 0.5, 0.8)

type Entry = tuple[tuple[Factor, ...], FloatArray]


@dataclass(frozen=True, eq=False)
class BasisLibrary:
    """Entries by ascending size. `values` is (entry, row), divided by `scales`; float32 halves the time of scoring."""

    factors: list[tuple[Factor, ...]]
    sizes: IntArray
    depths: IntArray
    scales: FloatArray
    values: np.ndarray
    squares: np.ndarray
    _growth_cache: dict[tuple[int, bool], IntArray] = field(default_factory=dict)
    _prefix_cache: dict[int, BasisLibrary] = field(default_factory=dict)

    @classmethod
    def from_entries(cls, entries: list[Entry], row_count: int) -> BasisLibrary:
        values = np.array([column for _, column in entries]).reshape(-1, row_count)
        scales = np.maximum(values.max(axis=1), -values.min(axis=1))
        sizes = np.array([sum(map(compute_factor_size, factors)) for factors, _ in entries], dtype=np.int64)
        order = np.argsort(sizes, kind="stable")
        usable = order[(np.isfinite(scales) & (scales > 0))[order]]
        factors = [entries[index][0] for index in usable.tolist()]
        depths = np.array([any(map(compute_base_depth, dict(entry))) for entry in factors], dtype=np.int64)
        values *= 1 / scales[:, None]
        scaled = values.astype(np.float32)[usable]
        scaled[np.abs(scaled) < 1e-12] = 0  # Their squares would be subnormal, and slow.
        return cls(factors, sizes[usable], depths, scales[usable], scaled, scaled * scaled)

    def filter_by_size(self, max_size: int) -> BasisLibrary:
        count = int(self.sizes.searchsorted(max(max_size, 0), side="right"))
        if count not in self._prefix_cache:
            columns = {name: column[:count] for name, column in vars(self).items() if not name.startswith("_")}
            self._prefix_cache[count] = BasisLibrary(**columns)
        return self._prefix_cache[count]

    def compute_growths(self, growth: int, has_pivot: bool) -> IntArray:
        """Return the nodes that each entry adds by an operator of this `growth`. A constant needs no product node."""
        if (key := (growth, has_pivot)) not in self._growth_cache:
            counts = np.array([len(factors) for factors in self.factors])
            self._growth_cache[key] = self.sizes + growth + (has_pivot & (counts > 1)) - ((counts == 0) & (growth > 2))
        return self._growth_cache[key]


def build_addend_library(
    problem: LeastSquaresProblem,
    pi_groups: Sequence[Sequence[int]],
    trigonometry: bool,
    rng: np.random.Generator,
    prior: DesignPrior | None = None,
) -> BasisLibrary:
    """Return the entries that take a coefficient: 1, powers, logs, caps, products, ratios and `pi_groups`.

    With a `prior`, products of unlike quantities give way to products of groups, and to mechanisms.
    """
    inputs, is_positive = problem.padded_inputs, problem.is_positive
    entries: list[Entry] = [((), np.ones(inputs.shape[1]))]
    unit_powers: list[list[Entry]] = []
    for index, x in zip(problem.numeric_inputs, inputs, strict=False):
        has_root = x.min() == 0 and index not in problem.offset_inputs
        exponents = (1, -1, 2, -2, 4, 0.5) if is_positive[index] else (1, 2, 0.5) if has_root else (1, 2)
        powers: list[Entry] = [(((index, Fixed(exponent)),), x**exponent) for exponent in exponents]
        unit_powers.append(powers[: 1 + is_positive[index]])
        entries += powers + [(((base, ONE),), values) for base, values in _list_caps(index, x)]
        if is_positive[index]:
            entries.append((((Compound("ln", (make_term(index),)), ONE),), np.log(x)))
        if trigonometry:
            entries += _list_trigonometric(((index, ONE),), x, rescale=True)
    pairs = [(a, b) for first, second in combinations(unit_powers, 2) for a in first for b in second]
    if prior:
        dimensions = (prior.infer_dimension(a[0] + b[0]) for a, b in pairs)
        pairs = list(compress(pairs, (item.is_dimensionless or item.factor_count == 1 for item in dimensions)))
    sampled = np.sort(rng.permutation(len(pairs))[:_MAX_PAIRS])
    products: list[Entry] = [(a[0] + b[0], a[1] * b[1]) for a, b in (pairs[index] for index in sampled)]
    seen = {factors for factors, _ in products}
    for group, multiple in ((group, multiple) for group in pi_groups for multiple in (1, -1, 2, -2)):
        factors = tuple((index, Fixed(multiple * power)) for index, power in enumerate(group) if power)
        if len(factors) > 1 and factors not in seen and all(is_positive[j] or power > 0 for j, power in factors):
            products.append((factors, np.prod([inputs[index] ** power for index, power in factors], axis=0)))
    if prior:
        seen = {factors for factors, _ in (*entries, *products)}
        monomials = (*list_group_products(problem, prior, pi_groups), *list_mechanisms(problem, prior))
        products += [
            (item, np.prod([inputs[i] ** power for i, power in item], axis=0)) for item in monomials if item not in seen
        ]
    entries += products
    if trigonometry:
        entries += [entry for product in products[:60] for entry in _list_trigonometric(*product)]
    if prior:
        entries = [entry for entry in entries if prior.compute_penalty(Term(1.0, entry[0])) < np.inf]
        entries = [entry for entry in entries if not _is_heavy_tailed_square(*entry)]
    return BasisLibrary.from_entries(entries, inputs.shape[1])


def build_power_library(
    problem: LeastSquaresProblem, trigonometry: bool, ratios: Sequence[tuple[int, int]] = ()
) -> BasisLibrary:
    """Return the entries that take a fitted exponent, with `ratios` of positive inputs. Their values are logarithms."""
    logs = problem.padded_centered_logs + np.array(problem.mean_logs)[:, None]
    entries: list[Entry] = [(((make_ratio(i, j), 0.0),), logs[i] - logs[j]) for i, j in ratios]
    for index, x in zip(problem.numeric_inputs, problem.padded_inputs, strict=False):
        if index in problem.offset_inputs:
            continue
        if problem.is_positive[index]:
            entries.append((((index, 0.0),), np.log(x)))
        if x.min() >= 0 and x.max() > 0:  # As in the size effect, (1 + d/250)^-0.5.
            shift = problem.typical_values[index] if problem.is_positive[index] else float(np.median(x[x > 0])) / 4
            entries.append((((Compound("sum", (make_term(index), Term(Fixed(shift)))), 0.0),), np.log1p(x / shift)))
        functions = _list_trigonometric(((index, ONE),), x) if trigonometry else []
        bases = [*_list_caps(index, x), *((factors[0][0], values) for factors, values in functions)]
        entries += [(((base, 0.0),), np.log(values)) for base, values in bases if values.min() > 0]
    return BasisLibrary.from_entries(entries, problem.padded_inputs.shape[1])


def _is_heavy_tailed_square(factors: tuple[Factor, ...], values: FloatArray) -> bool:
    """Such a term is negligible on most rows, so it would fit a few and explode beyond them."""
    if not factors or any(exponent % 2 for _, exponent in factors):
        return False
    squares = (values / np.abs(values).max()) ** 2
    return bool(squares.sum() ** 2 < _MIN_EFFECTIVE_ROW_FRACTION * len(values) * (squares @ squares))


def _list_caps(index: int, x: FloatArray) -> list[tuple[Compound, FloatArray]]:
    ordered = np.sort(x)
    limits = {float(ordered[int(level * len(x))]) for level in _CAP_QUANTILES} - {ordered[0], ordered[-1]}
    return [
        (Compound(kind, (make_term(index), Term(Fixed(limit)))), function(x, limit))
        for limit in sorted(limits)
        for kind, function in (("min", np.minimum), ("max", np.maximum))
    ]


def _list_trigonometric(factors: tuple[Factor, ...], x: FloatArray, rescale: bool = False) -> list[Entry]:
    span = float(np.ptp(x)) or 1.0
    return [
        (((Compound(kind, (Term(frequency, factors),)), ONE),), getattr(np, kind)(frequency * x))
        for frequency in (ONE, *(Fixed(radians / span) for radians in (2, 5, 10) if rescale))
        for kind in ("sin", "cos", "tanh")
    ]
