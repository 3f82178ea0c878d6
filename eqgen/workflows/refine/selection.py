"""Fits the candidate changes to one set of rows, and selects those worth making. Each fold repeats all of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.data import Dataset
from eqgen.evaluation.statistics import estimate_rms_ratio
from eqgen.expressions import Equation, evaluate
from eqgen.symbolic.refinement.changes import Change, Kind
from eqgen.symbolic.refinement.constants import EquationConstants
from eqgen.symbolic.refinement.fitting import ChangeFitter, FittedChanges
from eqgen.symbolic.search_run import use_deterministic_numerics

type RowKey = Change | tuple[Kind | int, int]
"""Identifies a row of the table in every fold: a change to a constant, or else a kind or a count, and a rank."""

_FITTED_COUNTS = {Kind.FACTOR: 5, Kind.SIZE_EFFECT: 4, Kind.TERM: 3}
"""How many additions of each kind pass the screening."""
_LISTED_COUNTS: dict[Kind | int, int] = {Kind.FACTOR: 3, Kind.SIZE_EFFECT: 2, Kind.TERM: 1}
_LISTED_COMBINATION_COUNT = 2
_BEAM_WIDTH = 3
_MIN_DIFFERENCE = 0.03
"""Two rows must differ in their predictions by this fraction of the scatter."""

_get_score = attrgetter("score")


@dataclass(frozen=True, eq=False)
class Candidates:
    """The changes to `original` that may be tried, up to `max_changes` at once."""

    original: Equation
    constants: EquationConstants
    additions: list[Change]
    reserved_names: Collection[str]
    max_changes: int


class Selection(NamedTuple):
    """`selected` is among `rows`, or is None if no change is worth making."""

    rows: dict[RowKey, FittedChanges]
    selected: FittedChanges | None

    def list_informative_rows(self) -> dict[RowKey, FittedChanges]:
        """Return `rows` without those that rounding undid, and the combinations that lose to a single change."""
        rows = {key: fit for key, fit in self.rows.items() if fit.is_effective}
        limit = min((fit.score for fit in rows.values() if len(fit.changes) == 1), default=np.inf)
        return {k: fit for k, fit in rows.items() if len(fit.changes) == 1 or fit.score < limit or fit is self.selected}

    def find_counterpart(self, key: RowKey, fit: FittedChanges) -> FittedChanges | None:
        """Return the row `key`. If these rows do not determine it, only the scale is refitted, if `fit` does so."""
        is_scaled = fit.scale or any(change.is_scale for change in fit.changes)
        scales = (row for row in self.rows.values() if is_scaled and row.changes[0].is_scale)
        return self.rows.get(key) or min(scales, key=_get_score, default=None)


@use_deterministic_numerics()
def select_changes(candidates: Candidates, dataset: Dataset, groups: IntArray) -> Selection:
    """Select by forward steps: the scale, the best single change, then the best with each further change.

    A step that adds a constant must pay its price, and lower the error with 95% confidence over `groups`.
    """
    fitter = ChangeFitter(candidates.original, candidates.constants.scales, dataset, candidates.reserved_names)
    if (unchanged := fitter.fit([])) is None:
        return Selection({}, None)
    steps = [_extend_fits(candidates, fitter, [unchanged])]
    while len(steps) < candidates.max_changes:
        parents = [fit for fit in steps[-1] if not fit.changes[0].is_scale]
        steps.append(_extend_fits(candidates, fitter, parents[:_BEAM_WIDTH]))
    rows = {key: fit for fits in steps for key, fit in _iter_rows(fits)}
    joint = candidates.constants.joint
    if joint and len(joint.constants) > 1 and (fit := fitter.fit([joint])) and fit.equation:
        rows[joint] = fit

    def get_change_count(fit: FittedChanges) -> int:
        return len(fit.changes[0].constants) if joint in fit.changes else len(fit.changes)

    singles = [fit for fit in rows.values() if get_change_count(fit) == 1]
    stages = [[fit for fit in singles if fit.changes[0].is_scale]]
    stages += [[fit for fit in rows.values() if get_change_count(fit) == n] for n in range(1, len(steps) + 1)]
    stages = [[fit for fit in fits if fit.is_effective] for fits in stages]
    selected = unchanged
    for fits in stages:
        if (best := min(fits, key=_get_score, default=None)) and _is_improvement(best, selected, groups):
            selected = best
    return Selection(rows, None if selected is unchanged else selected)


def _extend_fits(candidates: Candidates, fitter: ChangeFitter, parents: Iterable[FittedChanges]) -> list[FittedChanges]:
    """Return the fits of each of `parents` with one more change, best first."""
    fits: dict[frozenset[Change], FittedChanges | None] = {}
    for parent in parents:
        refits = (change for change in candidates.constants.changes if not (change.is_scale and parent.changes))
        for change in (*refits, *_screen_additions(candidates.additions, parent)):
            if change not in parent.changes and (key := frozenset([*parent.changes, change])) not in fits:
                fits[key] = fitter.fit([*parent.changes, change])
    return sorted(filter(None, fits.values()), key=_get_score)


def _screen_additions(additions: list[Change], parent: FittedChanges) -> Iterator[Change]:
    """Yield the additions of each kind whose first-order effect is most correlated with the residuals of `parent`."""
    dataset, residuals = parent.fitter.dataset, parent.residuals - parent.residuals.mean()
    predicted = dataset.measured * np.exp(-parent.residuals)

    def predict_gain(change: Change) -> float:
        assert change.basis is not None
        effect = evaluate(change.basis, dataset.columns) / (predicted if change.kind is Kind.TERM else 1)
        effect -= effect.mean()
        product = float(effect @ residuals)
        return 0.0 if product < 0 <= change.constants[0].low else product**2 / (float(effect @ effect) + 1e-300)

    for kind, count in _FITTED_COUNTS.items():
        ranked = sorted((change for change in additions if change.kind is kind), key=predict_gain, reverse=True)
        simplest = min((change.complexity for change in ranked), default=0)
        # The simplest are many fewer, and may win on price with a smaller gain.
        yield from dict.fromkeys([*ranked[:count], *[c for c in ranked if c.complexity <= simplest + 0.5][:count]])


def _iter_rows(fits: list[FittedChanges]) -> Iterator[tuple[RowKey, FittedChanges]]:
    """Yield each valid change to a constant, and the best few of each kind of addition or combination."""
    listed = defaultdict[Kind | int, list[FittedChanges]](list)
    for fit in fits:
        change, *others = fit.changes
        family = len(fit.changes) if others else change.kind
        if not others and change.addition is None:
            yield from [(change, fit)] if fit.equation else []
        elif len(earlier := listed[family]) < _LISTED_COUNTS.get(family, _LISTED_COMBINATION_COUNT):
            # One function may have two spellings, as with a column a_d beside a and d.
            limit = _MIN_DIFFERENCE * fit.residuals.std()
            if all((fit.residuals - other.residuals).std() > limit for other in earlier) and fit.equation:
                yield (family, len(earlier)), fit
                earlier.append(fit)


def _is_improvement(fit: FittedChanges, incumbent: FittedChanges, groups: IntArray) -> bool:
    if fit.score >= incumbent.score:
        return False
    if len(fit.constants) == len(incumbent.constants) == len(fit.changes) == len(incumbent.changes):
        return True
    ratio = estimate_rms_ratio(fit.residuals, incumbent.residuals, groups)
    return ratio.high is not None and ratio.high < 1
