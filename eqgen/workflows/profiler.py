"""Traces an equation, its interval and a surrogate along each input, through a point that the user moves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.messages import Message
from eqgen.evaluation.intervals import estimate_prediction_interval
from eqgen.expressions import Equation
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.inspection.sweep_region import SweepDomain, SweepRegion
from eqgen.workflows.fit.interpretation import fit_sweep_surrogate
from eqgen.workflows.fit.preparation import PreparedFit

_POINT_COUNT = 41


@dataclass(frozen=True, eq=False)
class Trace:
    """The predictions at the values `x` of one input. `low` and `high` bound the equation's prediction interval."""

    x: FloatArray
    predicted: FloatArray
    low: FloatArray
    high: FloatArray
    surrogate: FloatArray
    is_outside: BoolArray


@dataclass(frozen=True, eq=False)
class Profile:
    """`point` is a trace of one value, the point itself, and `warnings` say how that is outside the tests."""

    point: Trace
    traces: Mapping[str, Trace]
    level: float
    warnings: tuple[str, ...]


class Profiler:
    """Trains the surrogate of a fit. `region` has each input's span, and a typical test as its `base`."""

    def __init__(self, prepared: PreparedFit) -> None:
        self.surrogate_name = "ensemble" if prepared.search_config.teacher is None else "teacher"
        self.model = fit_sweep_surrogate(prepared.dataset, prepared.search_config, self.surrogate_name)
        self.region = SweepRegion.from_ranges(SweepDomain(self.model, prepared.dataset), {})

    def compute_profile(self, equation: Equation, point: Mapping[str, Any]) -> Profile:
        """`equation` needs its held-out record, and `point` a value for each key of `region.base`."""
        assert equation.held_out is not None
        interval, region = estimate_prediction_interval(equation.held_out), replace(self.region, base=point)
        at_point = {name: np.array([value]) for name, value in point.items()}
        parts = [at_point, *(region.build_points({name: np.linspace(0, 1, _POINT_COUNT)}) for name in region.spans)]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in point}
        surrogate = self.model.predict(evaluate_terms(self.model.terms, columns))
        predicted = np.broadcast_to(equation.evaluate(columns), surrogate.shape)
        values = predicted, *interval.compute_bounds(predicted), surrogate, equation.outside(columns)
        traces = {}
        for index, name in enumerate(region.spans):
            rows = slice(1 + index * _POINT_COUNT, 1 + (index + 1) * _POINT_COUNT)
            traces[name] = Trace(columns[name][rows], *(array[rows] for array in values))  # type: ignore[arg-type]
        terms = evaluate_terms(equation.terms, at_point)
        limits = [bound.text for bound in equation.validity if bound.find_violations(terms).any()]
        limits += [condition.text for condition, rows in equation.find_violations(at_point) if rows.any()]
        warnings = [Message("predict.outside", limit=limit) for limit in limits]
        if not warnings and equation.find_out_of_domain(at_point).any():
            warnings.append(Message("predict.out_of_domain"))
        center = Trace(np.zeros(1), *(array[:1] for array in values))  # type: ignore[arg-type]
        return Profile(center, traces, interval.level, tuple(warnings))
