"""Rounds constants one at a time, refitting the others, within a budget for the increase of the loss."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

MAX_DIGITS = 15
MAX_STANDARD_ERRORS = 3.0
_MIN_EXACT_SPACING = 20
"""A value within `MAX_STANDARD_ERRORS` counts as exact if equally round values are this many standard errors apart."""


class RoundedValue(NamedTuple):
    """A lower `rank` is simpler. `spacing` is the distance to the next value of the same rank."""

    rank: int
    value: float
    spacing: float


class Candidate(NamedTuple):
    """`cost` is the predicted increase of the loss. If `is_exact`, it exceeds the allowance but is exempt from it."""

    rank: int
    cost: float
    is_exact: bool
    value: float


class Fit(Protocol):
    @property
    def loss(self) -> float: ...

    @property
    def free_count(self) -> int: ...


@dataclass
class FreeConstant[F]:
    """The lowest `priority` is rounded first. `refit` fixes it at a candidate and refits the others, or gives None."""

    priority: tuple[bool, ...]
    candidates: list[Candidate]
    refit: Callable[[Candidate], F | None]


class Rounder[F: Fit]:
    """Holds the current `fit`, whose RMS error may grow by the fraction `max_increase` in total.

    The remaining budget is never taken as less than `min_budget` × loss.
    """

    def __init__(self, fit: F, row_count: float, max_increase: float = 0.01, min_budget: float = 0.0) -> None:
        self.fit = fit
        self._row_count, self._min_budget = row_count, min_budget
        self._max_loss = fit.loss * (1 + max_increase) ** 2

    @property
    def allowance(self) -> float:
        """What one step may add to the loss: a fraction of the budget, so that the last constants can be round too."""
        budget = max(self._max_loss - self.fit.loss, self._min_budget * self.fit.loss)
        return budget * min(0.5, 2 / max(self.fit.free_count, 1))

    @property
    def residual_variance(self) -> float:
        """The increase of the loss when a constant moves by one standard error."""
        return self.fit.loss / max(self._row_count - self.fit.free_count, 1)

    def round_constants(self, list_constants: Callable[[], Iterable[FreeConstant[F]]]) -> None:
        """Fix the constant with the simplest candidate, until `list_constants` is empty or no candidate is accepted."""
        while constants := list(list_constants()):
            constant = min(constants, key=lambda constant: (constant.priority, constant.candidates[0][:2]))
            for candidate in constant.candidates:
                limit = 2 * MAX_STANDARD_ERRORS**2 * self.residual_variance if candidate.is_exact else self.allowance
                limit = limit if candidate.rank < MAX_DIGITS else math.inf
                if self.accept_fit(constant.refit(candidate), limit, is_exempt=candidate.is_exact):
                    break
            else:
                return

    def accept_fit(self, fit: F | None, allowance: float, is_exempt: bool = False) -> bool:
        """Adopt `fit` if it adds at most `allowance` to the loss, which the budget pays unless `is_exempt`."""
        if fit is None or not fit.loss <= self.fit.loss + allowance:
            return False
        if is_exempt:
            self._max_loss += max(fit.loss - self.fit.loss, 0)
        self.fit = fit
        return True

    def list_candidates(
        self, value: float, rounded_values: Iterable[RoundedValue], variance: float, is_exhaustive: bool = False
    ) -> list[Candidate]:
        """Return the `rounded_values` that are predicted to be acceptable, simplest first, and then `value` itself.

        Moving by δ adds δ² / `variance` to the loss. Unless `is_exhaustive`, stop once the cost is negligible.
        """
        candidates = []
        allowance, standard_error = self.allowance, math.sqrt(variance * self.residual_variance)
        for rank, rounded, spacing in rounded_values:
            cost = (rounded - value) * (rounded - value) / (variance + 1e-300)
            is_close = abs(rounded - value) < MAX_STANDARD_ERRORS * standard_error
            if cost <= allowance or (is_close and _MIN_EXACT_SPACING * standard_error < spacing):
                candidates.append(Candidate(rank, cost, cost > allowance, rounded))
                if not is_exhaustive and cost < 1e-4 * allowance and len(candidates) > 2:
                    break
        return [*candidates, Candidate(MAX_DIGITS, 0.0, False, value)]


def iter_rounded_exponents(value: float) -> Iterator[RoundedValue]:
    """Yield the nearest integer, half, third, then decimals. Never zero: removing a factor is a mutation's job."""
    for rank, denominator in enumerate((1, 2, 3, *(10**digits for digits in range(1, MAX_DIGITS - 3)))):
        if (nearest := round(value * denominator) / denominator) and (denominator != 3 or abs(nearest) < 2):
            yield RoundedValue(rank, nearest, 1 / denominator)


def iter_rounded_coefficients(value: float, is_limit: bool = False, is_overall: bool = False) -> Iterator[RoundedValue]:
    """Yield `value` to 1, 2, ... significant digits, after zero if it `is_limit` of a min or max."""
    if is_limit:
        yield RoundedValue(0, 0.0, 0.0)
    if not value:
        return
    magnitude = math.floor(math.log10(abs(value)))
    for digits in range(1, MAX_DIGITS):
        rounded = float(f"{value:.{digits - 1}e}")
        # A biased equation is worse than its scatter shows, so the overall coefficient stays within 1%.
        if not is_overall or abs(rounded / value - 1) < 0.01:
            yield RoundedValue(digits, rounded, 10.0 ** (magnitude - digits + 1))
