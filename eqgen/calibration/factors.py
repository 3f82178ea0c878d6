"""Annex D applied to one equation on a subset of the rows, with the scatter of its inputs and of its groups."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eqgen.calibration import annex_d
from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.evaluation.models import Evaluation, ModelPredictions
from eqgen.evaluation.provenance import PredictionBasis
from eqgen.expressions import Columns, Equation
from eqgen.model_selection.statistics import VarianceComponents, estimate_variance_components

_RELATIVE_STEP = 1e-7
_MAX_SENSITIVITY = 1e3  # A larger one is a discontinuity between two branches.


@dataclass(frozen=True)
class InputScatter:
    """An input's COV, and the root mean square over the rows of the sensitivity (dg/dX)·X/g."""

    name: str
    cov: float
    sensitivity: float


@dataclass(frozen=True, eq=False)
class Factors:
    """The calibration of `equation`, the first model of `evaluation`, on the mask `rows`.

    `group_codes` (None if no group is named) and each input's `sensitivities` cover all rows of `evaluation`.
    """

    evaluation: Evaluation
    equation: Equation
    rows: BoolArray
    group_codes: IntArray | None
    scatter: Mapping[str, float]
    sensitivities: Mapping[str, FloatArray]
    mean_bias: bool
    high_is_unsafe: bool

    @property
    def model(self) -> ModelPredictions:
        return self.evaluation.models[0]

    @property
    def dataset(self) -> Dataset:
        return self.evaluation.dataset

    @property
    def measured(self) -> FloatArray:
        return self.dataset.measured[self.rows]

    @property
    def predicted(self) -> FloatArray:
        return self.model.predicted[self.rows]

    @property
    def ratios(self) -> FloatArray:
        return self.measured / self.predicted

    @property
    def correlation(self) -> float:
        """Pearson's coefficient, which is C_c of AISI S100 Eq. K2.1.1-7, or NaN if either series is constant."""
        is_defined = np.ptp(self.measured) and np.ptp(self.predicted)
        return float(np.corrcoef(self.measured, self.predicted)[0, 1]) if is_defined else math.nan

    @cached_property
    def inputs(self) -> tuple[InputScatter, ...]:
        rms = {name: float(np.sqrt(np.mean(values[self.rows] ** 2))) for name, values in self.sensitivities.items()}
        return tuple(InputScatter(name, cov, rms[name]) for name, cov in self.scatter.items())

    @cached_property
    def as_written(self) -> annex_d.AnnexD:
        return self._apply_annex_d(math.hypot(*(scatter.cov * scatter.sensitivity for scatter in self.inputs)))

    @cached_property
    def components(self) -> VarianceComponents | None:
        codes = self.group_codes
        return None if codes is None else estimate_variance_components(np.log(self.ratios), codes[self.rows])

    @cached_property
    def new_study(self) -> annex_d.NewStudyFactors | None:
        return self._derive_for_new_study(self.as_written.Q_rt)

    @cached_property
    def steps(self) -> annex_d.AnnexD:
        """`as_written`, with the r_k and r_d that are issued: the safer of its values and those of `new_study`."""
        return self.compute_steps(self.as_written.V_rt)

    def compute_steps(self, V_rt: float) -> annex_d.AnnexD:
        """Return `steps` for a member whose inputs' scatter causes the COV `V_rt`."""
        steps = self._apply_annex_d(V_rt)
        if (new_study := self._derive_for_new_study(steps.Q_rt)) is None:
            return steps
        select_safer = np.maximum if self.high_is_unsafe else np.minimum
        r_k, r_d = select_safer([steps.r_k, steps.r_d], [new_study.r_k, new_study.r_d])
        with np.errstate(all="ignore"):
            gamma_M = r_d / r_k if self.high_is_unsafe else r_k / r_d
        return replace(steps, r_k=float(r_k), r_d=float(r_d), gamma_M=float(gamma_M))

    @cached_property
    def tails(self) -> tuple[annex_d.Tail, ...]:
        """The tails of `ratios` and, if those are held out, also of the printed equation's own ratios."""
        ratios, row_numbers = {self.model.basis: self.ratios}, self.dataset.row_numbers[self.rows]
        if self.model.basis is PredictionBasis.HELD_OUT:
            ratios[PredictionBasis.FITTED] = self.measured / self.model.direct[self.rows]
        return tuple(
            tail
            for basis, values in ratios.items()
            for tail in annex_d.count_tail_rows(values, row_numbers, basis.value, self.steps, self.high_is_unsafe)
        )

    @property
    def has_heavy_tail(self) -> bool:
        return any(tail.too_many for tail in self.tails)

    def _apply_annex_d(self, V_rt: float) -> annex_d.AnnexD:
        return annex_d.compute_annex_d(self.measured, self.predicted, V_rt, self.mean_bias, self.high_is_unsafe)

    def _derive_for_new_study(self, Q_rt: float) -> annex_d.NewStudyFactors | None:
        if self.components is None:
            return None
        return annex_d.compute_new_study_factors(self.components, Q_rt, self.high_is_unsafe)


def compute_sensitivities(equation: Equation, columns: Columns, scatter: Mapping[str, float]) -> dict[str, FloatArray]:
    """Return |(dg/dX)·X/g| at each row, for each input in `scatter`. At a kink it is that of the steeper side."""
    names, baseline, sensitivities = list_numeric_inputs(equation), equation.evaluate(columns), {}
    for name, cov in scatter.items():
        option = format_option("scatter", {name: cov})
        if name not in names:
            raise InputError(f"{option} names {name}, which the equation does not use. It uses {format_list(names)}.")
        if not 0 <= cov < 1:
            raise InputError(f"{option} is not a coefficient of variation. Pass a fraction below 1, such as 0.15.")
        with np.errstate(all="ignore"):
            steps = (_RELATIVE_STEP, -_RELATIVE_STEP)
            perturbed = [equation.evaluate({**columns, name: columns[name] * (1 + step)}) for step in steps]
            one_sided = np.abs(np.array(perturbed) / baseline - 1) / _RELATIVE_STEP
        sensitivities[name] = np.where(one_sided < _MAX_SENSITIVITY, one_sided, 0).max(axis=0)
    return sensitivities


def list_numeric_inputs(equation: Equation) -> list[str]:
    return [variable.name for variable in equation.required_inputs if variable.name not in equation.categories]
