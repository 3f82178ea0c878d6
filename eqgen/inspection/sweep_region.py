"""Where a sweep samples: each input's range or fixed value, and the domain in which the model can be trusted."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.data.headers import split_header
from eqgen.expressions import Columns, Symbol, evaluate
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.validity.domain import MahalanobisMetric
from eqgen.inspection.sweep_model import SweepModel
from eqgen.inspection.sweep_ratios import Ratio, build_shape_ratios, list_lengths, parse_ratio, select_size, sort_ratios
from eqgen.symbolic.augmentation import generate_synthetic_rows

type Ranges = Mapping[str, Any]
"""By an input's name or header, or a ratio such as a/d: (low, high), "low:high", or a value or level to hold."""

_LOG_SCALE_RATIO = 50
_CALIBRATION_ROW_COUNT = 1000
_RADIUS_QUANTILE = 0.99


class SweepDomain:
    """The points that are within `model`'s range of validity, and near a row of `dataset` if there is one.

    Distance is Mahalanobis's, on the logarithms of positive inputs, so it reflects their correlations: no wall is
    thicker than its tube. The radius is the one that covers the synthetic rows with which the search augments its data.
    """

    def __init__(self, model: SweepModel, dataset: Dataset | None) -> None:
        self.model, self.dataset = model, dataset
        self.numeric_dataset: Dataset | None = None
        self.medoid: dict[str, float] = {}
        """The row nearest to the medians of the inputs."""
        if dataset is None or not model.numeric_inputs:
            return
        X = self._stack(dataset.columns)
        if not (len(X) and np.isfinite(X).all()):
            raise InputError("The tests have cells that are empty or not numbers. Exclude those tests.")
        self.numeric_dataset = Dataset.from_matrix(model.numeric_inputs, model.target, X, dataset.measured)
        self._metric = MahalanobisMetric.fit(X, X.min(axis=0) > 0)
        self._tree = KDTree(np.unique(self._metric.transform(X), axis=0))
        synthetic = generate_synthetic_rows(self.numeric_dataset, _CALIBRATION_ROW_COUNT, np.random.default_rng(0))
        distances, _ = self._tree.query(self._metric.transform(synthetic.input_matrix))
        self._radius = float(np.quantile(distances, _RADIUS_QUANTILE)) + 1e-6
        medoid = X[np.argmin(np.abs(self._metric.standardize(X)).sum(axis=1))]
        self.medoid = dict(zip(self.numeric_dataset.columns, medoid.tolist(), strict=True))

    @property
    def exclusion_reasons(self) -> list[Message]:
        """The ways in which a point can be out of this domain."""
        reasons = [Message("sweeps.far_from_tests")] if self.numeric_dataset else []
        return reasons + [Message("sweeps.outside_validity")] * bool(self.model.validity)

    def contains(self, points: Columns) -> BoolArray:
        X, columns = self._stack(points), evaluate_terms(self.model.terms, points)
        in_domain = np.ones(len(X), bool)
        if self.numeric_dataset:
            whitened = self._metric.transform(X)
            in_domain &= np.isfinite(whitened).all(axis=1)
            distances, _ = self._tree.query(whitened[in_domain], distance_upper_bound=self._radius)
            in_domain[in_domain] = np.isfinite(distances)
        for bound in self.model.validity:
            in_domain &= ~bound.find_violations(columns)
        return in_domain

    def _stack(self, columns: Columns) -> FloatArray:
        return np.column_stack([columns[variable.name] for variable in self.model.numeric_inputs]).astype(float)


class Span(NamedTuple):
    low: float
    high: float

    @property
    def is_logarithmic(self) -> bool:
        """Linear steps through a Reynolds number from 10 to 10^6 would miss all but the last decade."""
        return self.low > 0 and self.high > _LOG_SCALE_RATIO * self.low

    def interpolate(self, fractions: FloatArray) -> FloatArray:
        if self.is_logarithmic:
            return (self.low * (self.high / self.low) ** fractions).clip(self.low, self.high)
        return (self.low * (1 - fractions) + self.high * fractions).clip(self.low, self.high)


@dataclass(frozen=True)
class SweepRegion:
    """`base` has the value of each input and ratio while it is not varied. `specified` names those passed as ranges.

    `size` is the length with which the other dimensions scale, if the shape is held similar.
    """

    spans: Mapping[str, Span]
    base: Mapping[str, Any]
    specified: tuple[str, ...]
    ratios: Mapping[str, Ratio] = field(default_factory=dict)
    size: str = ""

    @classmethod
    def from_ranges(cls, domain: SweepDomain, ranges: Ranges, vary: Sequence[str] = (), similar: bool = False) -> Self:
        """An input that is not in `ranges` spans the dataset, or else the range of validity."""
        model, medoid = domain.model, domain.medoid
        names, ratios = _resolve_coordinates(model, [*vary, *ranges])
        specified = {names[label]: value for label, value in ranges.items()}
        varied, dependents = [names[label] for label in vary], [ratio.dependent for ratio in ratios]
        spans: dict[str, Span] = {}
        base: dict[str, Any] = {}

        def add_coordinate(name: str, span: Span, typical_value: float) -> None:
            is_typical = span.low <= typical_value <= span.high
            base[name] = typical_value if is_typical else float(span.interpolate(np.array(0.5)))
            if span.high > span.low:
                spans[name] = span

        for name in (variable.name for variable in model.inputs):
            if name in model.levels:
                base[name] = _select_level(domain, name, specified.get(name))
            elif name in dependents:
                base[name] = math.nan
            else:
                span = _parse_span(name, specified[name]) if name in specified else _get_default_span(domain, name)
                add_coordinate(name, span, medoid.get(name, math.nan))
        size = _select_similar_size(domain, spans, [*varied, *specified]) if similar else ""
        ratios += build_shape_ratios(model, size, [*varied, *specified, *dependents]) if size else []
        for ratio in ratios:
            name, typical_value = ratio.variable.name, float(evaluate(ratio.expression, base | medoid))
            span = _parse_span(name, specified[name]) if name in specified else _get_ratio_span(domain, ratio, base)
            add_coordinate(name, span, typical_value)
            spans.pop(ratio.dependent, None)
        if fixed := [name for name in varied if name not in spans]:
            raise InputError(f"{fixed[0]} cannot vary: it is a category, or has a single value. Give a number a range.")
        if not spans:
            raise InputError(
                f"No input has a range, so there is nothing to vary. Pass one, as in {_format_example('d')}."
            )
        sorted_ratios = sort_ratios(ratios)
        for ratio in sorted_ratios.values():
            base[ratio.dependent] = float(ratio.solve(base))
        return cls({name: spans[name] for name in varied or spans}, base, tuple(specified), sorted_ratios, size)

    def build_points(self, fractions: Mapping[str, FloatArray]) -> Columns:
        """Return columns with the coordinates in `fractions` at those fractions of their spans, others at `base`."""
        count = len(next(iter(fractions.values())))
        points = {
            name: self.spans[name].interpolate(fractions[name]) if name in fractions else np.full(count, value)
            for name, value in self.base.items()
        }
        for ratio in self.ratios.values():
            points[ratio.dependent] = ratio.solve(points)
        return points

    def compute_coordinate(self, name: str, columns: Columns) -> FloatArray:
        """Return the input or ratio `name` for each row of `columns`."""
        return evaluate(self.ratios[name].expression, columns) if name in self.ratios else columns[name]


def _resolve_coordinates(model: SweepModel, labels: Sequence[str]) -> tuple[dict[str, str], list[Ratio]]:
    """Return the name of the input or ratio that each of `labels` denotes, and the distinct ratios."""
    inputs = {label: variable.name for variable in model.inputs for label in (variable.header, variable.name)}
    inputs = {split_header(label).label: name for label, name in inputs.items()} | inputs
    names = {label: inputs[label] for label in labels if label and label in inputs}
    ratios: dict[str, Ratio] = {}
    for label in (label for label in labels if label not in names):
        if not (ratio := parse_ratio(model, label, [*names.values(), *(r.dependent for r in ratios.values())])):
            choices = format_list([variable.name for variable in model.inputs])
            raise InputError(f"{label} is not an input. Choose among {choices}, or give a ratio of them.")
        names[label] = ratios.setdefault(ratio.variable.name, ratio).variable.name
    return names, list(ratios.values())


def _select_similar_size(domain: SweepDomain, spans: Mapping[str, Span], named: Sequence[str]) -> str:
    """Return the first of `named` that is a positive length with a span, or else the best such length."""
    model = domain.model
    lengths = [name for name in list_lengths(model) if name in spans and spans[name].low > 0]
    if not lengths:
        raise InputError(
            f"{format_option('similar', True)} needs a positive length that can vary, with its unit stated. "
            f"Or hold each ratio, as in {format_option('ranges', {'a/d': '2.5'})}."
        )
    candidates = [name for name in named if name in lengths][:1] or lengths
    return select_size(model, candidates, domain.dataset.columns if domain.dataset else None)


def _get_ratio_span(domain: SweepDomain, ratio: Ratio, base: Mapping[str, Any]) -> Span:
    """Return the range in the dataset, or else in the validity, or else over the range of the dependent input."""
    if domain.dataset and np.isfinite(values := evaluate(ratio.expression, domain.dataset.columns)).any():
        return Span(float(values[np.isfinite(values)].min()), float(values[np.isfinite(values)].max()))
    for bound in domain.model.validity:
        if bound.expression in (ratio.expression, Symbol(ratio.variable.name)) and math.isfinite(
            bound.high - bound.low
        ):
            return Span(bound.low, bound.high)
    with suppress(InputError):
        ends = evaluate(
            ratio.expression, {**base, ratio.dependent: np.array(_get_default_span(domain, ratio.dependent))}
        )
        if np.isfinite(ends).all():
            return Span(float(ends.min()), float(ends.max()))
    name = ratio.variable.name
    raise InputError(
        f"{name} has no known range. Pass the tests, or a range as in {format_option('ranges', {name: '1:3'})}."
    )


def _select_level(domain: SweepDomain, name: str, level: Any) -> str:
    """Return `level` if it is valid, or for None the most frequent one."""
    levels = domain.model.levels[name]
    if level is None:
        return max(levels, key=Counter(domain.dataset.columns[name].tolist() if domain.dataset else ()).__getitem__)
    if level not in levels:
        choices = format_list(list(map(str, levels)), quoted=True, conjunction="or")
        raise InputError(f"{name} has no level {level!r}. Use {choices}.")
    return level


def _parse_span(name: str, value: Any) -> Span:
    try:
        low, high = np.broadcast_to(np.array(value.split(":") if isinstance(value, str) else value, float), 2).tolist()
    except TypeError, ValueError:
        low = high = math.nan
    if not -math.inf < low <= high < math.inf:
        raise InputError(
            f"{value!r} is no range for {name}. Pass the lower end and then the upper, in its own unit, "
            f"as in {_format_example(name)}, or one value at which to hold it."
        )
    return Span(low, high)


def _get_default_span(domain: SweepDomain, name: str) -> Span:
    if domain.dataset:
        return Span(float(domain.dataset.columns[name].min()), float(domain.dataset.columns[name].max()))
    for bound in domain.model.validity:
        if bound.expression == Symbol(name) and math.isfinite(bound.high - bound.low):
            return Span(bound.low, bound.high)
    raise InputError(f"{name} has no known range. Pass the tests, a range as in {_format_example(name)}, or one value.")


def _format_example(name: str) -> str:
    return format_option("ranges", {name: "100:500"})
