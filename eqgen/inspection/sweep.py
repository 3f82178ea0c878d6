"""Parametric sweeps: one input at a time, on a grid, or on a Sobol sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import qmc

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Columns
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.inspection.sweep_model import SweepModel, select_points
from eqgen.inspection.sweep_ratios import list_lengths
from eqgen.inspection.sweep_region import Ranges, Span, SweepDomain, SweepRegion

_DEFAULT_POINTS = {"one-at-a-time": 41, "grid": 5, "sobol": 1024}
"""Per input, per side, and in total."""
_MAX_POINTS = 1_000_000
_MAX_SOBOL_BATCHES = 64
_PROBE_FRACTIONS = np.linspace(0, 1, 201)
_LOW_COVERAGE, _MIN_COVERAGE_GAIN = 0.35, 1.5
_NARROWING_MARGIN = 0.15


@dataclass(frozen=True, eq=False)
class SweepConfig:
    """See `eqgen.sweep`."""

    method: str = "one-at-a-time"
    ranges: Ranges | None = None
    vary: Sequence[str] = ()
    points: int | None = None
    keep_far: bool = False
    seed: int = 0
    similar: bool | None = False
    """None holds the shape similar only if few points would be in the domain otherwise."""
    narrows_spans: bool = False
    """Whether each span is reduced to its part in the domain, with a margin."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """The arrays cover every point, in or out of the domain. `columns` has the inputs and the terms."""

    region: SweepRegion
    columns: Columns
    predicted: FloatArray
    in_domain: BoolArray
    varied: Any
    """The name of the input that is varied at each point, or None unless the method is one-at-a-time."""
    notes: tuple[str, ...]
    name: str = ""


def compute_sweep(model: SweepModel, dataset: Dataset | None, config: SweepConfig) -> Sweep:
    """Evaluate `model` at the points in its domain, or with `config.keep_far` at all of them."""
    method, keep_far = config.method, config.keep_far
    if method not in _DEFAULT_POINTS:
        raise InputError(f"{format_option('method', method)} is not a kind of sweep. Use one-at-a-time, grid or sobol.")
    steps = _DEFAULT_POINTS[method] if config.points is None else config.points
    if not isinstance(steps, Integral) or steps < 2:
        raise InputError(f"{format_option('points')} must be a whole number from 2, not {steps!r}.")
    domain = SweepDomain(model, dataset)
    region, notes = _select_region(domain, config)
    names, varied = list(region.spans), None
    count = {"one-at-a-time": steps * len(names), "grid": steps ** len(names), "sobol": steps}[method]
    if count > _MAX_POINTS:
        raise InputError(
            f"That is {count:,} specimens, and the limit is {_MAX_POINTS:,}. Lower {format_option('points')}, "
            f"name the inputs with {format_option('vary')}, or pass {format_option('method', 'sobol')}."
        )
    if method == "sobol":
        points = sample_sobol_points(region, domain, steps, config.seed, keep_far)
    elif method == "grid":
        grids = np.meshgrid(*[np.linspace(0, 1, steps)] * len(names), indexing="ij")
        points = region.build_points({name: grid.ravel() for name, grid in zip(names, grids, strict=True)})
    else:
        points = _concatenate([region.build_points({name: np.linspace(0, 1, steps)}) for name in names])
        varied = np.repeat(names, steps)
    in_domain, columns, reasons = domain.contains(points), evaluate_terms(model.terms, points), domain.exclusion_reasons
    total, is_kept = len(in_domain), in_domain | keep_far
    if not is_kept.any():
        raise InputError(
            f"All {total:,} specimens are {' or '.join(reasons)}. "
            f"Narrow the ranges, or pass {format_option('keep_far', True)} to see them flagged."
        )
    predicted = np.full(total, np.nan)
    predicted[is_kept] = model.predict(select_points(columns, is_kept))
    notes += [] if domain.numeric_dataset else [Message("sweeps.no_tests")]
    if (count := int((~in_domain).sum())) and keep_far:
        notes.append(Message("sweeps.far_flagged", count=count, total=total, reasons=reasons))
    elif count:
        notes.append(Message("sweeps.far_dropped", count=count, total=total, reasons=reasons))
    if count := int((is_kept & ~np.isfinite(predicted)).sum()):
        notes.append(Message("sweeps.undefined", count=count))
    return Sweep(region, columns, predicted, in_domain, varied, tuple(notes))


def _select_region(domain: SweepDomain, config: SweepConfig) -> tuple[SweepRegion, list[Message]]:
    """Return the region, and a note if its shape is held similar, or if doing so would keep far more points."""
    build_region = partial(SweepRegion.from_ranges, domain, config.ranges or {}, config.vary)
    region, notes = build_region(bool(config.similar)), []
    lengths = [name for name in list_lengths(domain.model) if name in region.spans and region.spans[name].low > 0]
    if lengths and not config.similar and config.method != "sobol":
        similar = build_region(True)
        plain_coverage, similar_coverage = (
            min(_probe_span(domain, candidate, name).mean() for name in names)
            for candidate, names in ((region, lengths), (similar, [similar.size]))
        )
        if plain_coverage < min(_LOW_COVERAGE, similar_coverage / _MIN_COVERAGE_GAIN):
            region = similar if config.similar is None else region
            notes.append(
                Message("sweeps.similar_selected" if region.size else "sweeps.similar_hint", name=similar.size)
            )
    if region.size in region.spans and region.ratios:
        notes.append(Message("sweeps.similar", name=region.size, ratios=list(region.ratios)))
    if config.narrows_spans:
        region = replace(region, spans={name: _narrow_span(domain, region, name) for name in region.spans})
    return region, notes


def _probe_span(domain: SweepDomain, region: SweepRegion, name: str) -> BoolArray:
    return domain.contains(region.build_points({name: _PROBE_FRACTIONS}))


def _narrow_span(domain: SweepDomain, region: SweepRegion, name: str) -> Span:
    if len(inside := _PROBE_FRACTIONS[_probe_span(domain, region, name)]) < 2:
        return region.spans[name]
    limits = inside[[0, -1]] + _NARROWING_MARGIN * np.ptp(inside) * np.array([-1, 1])
    return Span(*region.spans[name].interpolate(limits).tolist())


def sample_sobol_points(region: SweepRegion, domain: SweepDomain, count: int, seed: int, keep_far: bool) -> Columns:
    """Return the shortest prefix of a scrambled Sobol sequence that has `count` points in `domain` (or kept)."""
    sequence = qmc.Sobol(len(region.spans), seed=seed)
    batch_size = 1 << (count - 1).bit_length()  # The sequence is balanced in runs of 2^k.
    batches: list[Columns] = []
    masks: list[BoolArray] = []
    while sum(map(np.sum, masks)) < count and len(batches) < min(_MAX_SOBOL_BATCHES, 2 * _MAX_POINTS // batch_size):
        batches.append(region.build_points(dict(zip(region.spans, sequence.random(batch_size).T, strict=True))))
        masks.append(domain.contains(batches[-1]) | keep_far)
    return select_points(_concatenate(batches), slice(np.searchsorted(np.cumsum(np.concatenate(masks)), count) + 1))


def _concatenate(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
