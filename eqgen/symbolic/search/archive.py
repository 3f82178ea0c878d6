"""The best few expressions of each size, and the selection of the next one to expand."""

import math
from bisect import insort
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from eqgen.symbolic.canonical.fitting import FittedTerm

_BUCKET_CAPACITY = 6
_DUPLICATE_TOLERANCE = 2e-4
"""Expressions whose losses have a smaller relative difference count as two spellings of one equation."""
_EXPANSION_PENALTY = 0.03
"""In ln(loss), for each earlier expansion of a candidate."""
_VISIT_PENALTY = 0.01
"""In ln(loss), for each expansion at its size. It is scaled up for small sizes, which have fewer expressions."""
_SIZE_SCORE_WEIGHT = 0.01
"""The weight of a size's best ln(loss), net of the typical gain from its nodes. It decides where a search begins."""
_EXPLOITATION_WEIGHT = 0.25
_VISIT_RADIUS = 6
"""This many smaller sizes count as half visited too, so that a short search reaches long expressions."""
_TYPICAL_GAIN_PER_NODE = 0.02
"""In ln(loss), on real datasets."""

_get_loss = attrgetter("loss")


@dataclass(eq=False, slots=True)
class ArchiveEntry:
    fit: FittedTerm
    loss: float
    size: int
    is_checked: bool = False
    expansion_count: int = 0


class Archive:
    """`penalty_function` returns a factor on a fit's loss, or infinity to reject it.

    It is slow, so it is called only when the entry is next to be expanded, or would evict another from its bucket.
    While it `exploits`, the sizes with the lowest loss are expanded most, which suits losses that price complexity.
    """

    def __init__(self, max_size: int, penalty_function: Callable[[FittedTerm], float]) -> None:
        self.max_size, self._penalty_function, self.exploits = max_size, penalty_function, False
        self.best_loss_by_size = np.full(max_size + 1, np.inf)
        self._buckets: list[list[ArchiveEntry]] = [[] for _ in range(max_size + 1)]
        self._visit_counts = np.zeros(max_size + 1)

    def add(self, fit: FittedTerm, loss: float, size: int) -> None:
        if size > self.max_size:
            return
        bucket = self._buckets[size]
        if len(bucket) >= 2 * _BUCKET_CAPACITY and loss >= bucket[-1].loss:
            return
        low, high = loss * (1 - _DUPLICATE_TOLERANCE), loss * (1 + _DUPLICATE_TOLERANCE)
        if not any(low < entry.loss < high for nearby in self._buckets[: size + 1][-7:] for entry in nearby):
            insort(bucket, ArchiveEntry(fit, loss, size), key=_get_loss)

    def discard(self, fit: FittedTerm) -> None:
        self._buckets = [[entry for entry in bucket if entry.fit is not fit] for bucket in self._buckets]

    def find_best(self, max_size: int) -> ArchiveEntry | None:
        while heads := [bucket[0] for bucket in self._buckets[: max_size + 1] if bucket]:
            if self._check_entry(best := min(heads, key=_get_loss)):
                return best
        return None

    def list_checked(self, max_size: int) -> list[ArchiveEntry]:
        return [entry for bucket in self._buckets[: max_size + 1] for entry in bucket if entry.is_checked]

    def select_parent(self) -> ArchiveEntry | None:
        """Return the next entry to expand, and update `best_loss_by_size`."""
        for bucket in self._buckets:
            while len(bucket) > _BUCKET_CAPACITY:
                if self._check_entry(bucket[0]):
                    del bucket[_BUCKET_CAPACITY:]
        while parent := self._find_lowest_score():
            if self._check_entry(parent):
                parent.expansion_count += 1
                neighbors = self._visit_counts[max(parent.size - _VISIT_RADIUS, 0) : parent.size + 2]
                np.maximum(neighbors, 0.5, out=neighbors)
                self._visit_counts[parent.size] += 1
                break
        return parent

    def _find_lowest_score(self) -> ArchiveEntry | None:
        losses, sizes = self.best_loss_by_size, np.arange(self.max_size + 1)
        losses[:] = np.minimum.accumulate([bucket[0].loss if bucket else math.inf for bucket in self._buckets])
        scale, selected, min_score = self._compute_loss_scale(), None, math.inf
        size_scores = _SIZE_SCORE_WEIGHT * (np.log(losses) / scale + _TYPICAL_GAIN_PER_NODE * sizes)
        if self.exploits:
            size_scores = _EXPLOITATION_WEIGHT * np.log(losses) / scale
        size_scores += _VISIT_PENALTY * self._visit_counts * self.max_size / np.maximum(sizes, 1)
        for bucket, best_loss, size_score in zip(self._buckets, losses.tolist(), size_scores.tolist(), strict=True):
            for entry in bucket:
                if (score := size_score + math.log(entry.loss / best_loss) / scale) >= min_score:
                    break
                if (score := score + _EXPANSION_PENALTY * entry.expansion_count) < min_score:
                    selected, min_score = entry, score
        return selected

    def _compute_loss_scale(self) -> float:
        """Near an exact law each node halves the loss, so an entry far behind may be one mutation from the law."""
        losses = self.best_loss_by_size
        best = int(np.argmin(losses))
        short = max(best // 3, int(np.argmax(np.isfinite(losses))))
        gain_per_node = math.log(losses[short] / losses[best]) / (best - short) if best > short else 0.0
        return max(1.0, gain_per_node / _TYPICAL_GAIN_PER_NODE)

    def _check_entry(self, entry: ArchiveEntry) -> bool:
        """Apply the penalty once. Return False if that moved the entry down its bucket, or removed it."""
        if entry.is_checked:
            return True
        entry.is_checked, penalty = True, self._penalty_function(entry.fit)
        if penalty > 1:
            self._buckets[entry.size].remove(entry)
            entry.loss *= penalty
            if penalty < math.inf:
                insort(self._buckets[entry.size], entry, key=_get_loss)
        return penalty == 1


def compute_pareto_front[T](candidates: Iterable[tuple[int, float, T]], min_improvement: float = 1e-4) -> list[T]:
    """Of (size, loss, item), return the items that beat all shorter ones by the fraction `min_improvement`, by size."""
    front, best_loss = [], math.inf
    for _, loss, item in sorted(candidates, key=lambda candidate: candidate[:2]):
        if loss < best_loss * (1 - min_improvement):
            front.append(item)
            best_loss = loss
    return front
