"""Data augmentation: synthetic rows near the real ones, labelled by a surrogate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Equation
from eqgen.surrogates import Ensemble
from eqgen.surrogates.training import fit_estimator

type LabelSource = Literal["tests", "sweeps", "teacher"]
"""Real rows only; real rows and synthetic rows labelled by the ensemble; or both labelled by the user's teacher."""

MAX_FITTED_ROWS = 20_000
"""Larger datasets are subsampled, which still determines more digits of each constant than rounding keeps."""
_MAX_SURROGATE_ROWS = 4000
_SYNTHETIC_ROW_COUNT = 640
_SYNTHETIC_WEIGHT_FRACTION = 0.65
_STEP_FRACTION = 0.3
"""A synthetic row's offset from its real row, as a fraction of the difference between two other rows."""
_RANGE_MARGIN = 0.1
"""The fraction of a column's range by which a synthetic row may exceed it."""


@dataclass(frozen=True, eq=False)
class AugmentedDataset:
    """`teacher` labelled the `synthetic` rows, and for the source "teacher" the `real` ones too."""

    real: Dataset
    synthetic: Dataset | None = None
    teacher: Any = None

    def stack_rows(self) -> tuple[Dataset, FloatArray | None]:
        """Return all rows, and weights that sum to the real row count: synthetic rows add no information."""
        real, synthetic, fraction = self.real, self.synthetic, _SYNTHETIC_WEIGHT_FRACTION
        if synthetic is None:
            return real, real.sample_weight
        weights = np.repeat([1 - fraction, fraction * len(real) / len(synthetic)], [len(real), len(synthetic)])
        if real.sample_weight is not None:
            weights[: len(real)] *= real.sample_weight
        if synthetic.sample_weight is not None:
            weights[len(real) :] *= synthetic.sample_weight
        return real.concatenate(synthetic), weights

    def subsample_rows(self, max_count: int, rng: np.random.Generator) -> AugmentedDataset:
        """Return at most `max_count` real rows and as many synthetic ones."""
        real = self.real.subsample_rows(max_count, rng)
        synthetic = self.synthetic and self.synthetic.subsample_rows(max_count, rng)
        return self if real is self.real and synthetic is self.synthetic else type(self)(real, synthetic, self.teacher)


def augment_dataset(
    dataset: Dataset, source: LabelSource, teacher: Any, rng: np.random.Generator, max_rows: int = MAX_FITTED_ROWS
) -> AugmentedDataset:
    real = dataset.subsample_rows(max_rows, rng)
    if source == "tests":
        return AugmentedDataset(real)
    training = real.subsample_rows(_MAX_SURROGATE_ROWS, rng)
    model = Ensemble(random_state=int(rng.integers(2**31))) if source == "sweeps" else clone(teacher)
    model = fit_surrogate(model, training)
    synthetic = label_rows(generate_synthetic_rows(training, _SYNTHETIC_ROW_COUNT, rng), model)
    return AugmentedDataset(real if source == "sweeps" else label_rows(real, model), synthetic, model)


def generate_synthetic_rows(dataset: Dataset, count: int, rng: np.random.Generator) -> Dataset:
    """Return up to `count` perturbed rows, each with the categories, target and weight of its real row.

    Steps along differences between real rows, in logarithms, preserve dependencies between inputs: h stays above d,
    and a column that is the ratio of two others remains so.
    """
    origin, first, second = rng.integers(len(dataset), size=(3, count))
    values = {
        variable: _perturb_column(column, origin, first, second) if column.dtype.kind == "f" else column[origin]
        for variable, column in dataset.values.items()
    }
    synthetic = dataset.with_rows(values, dataset.measured[origin])
    if dataset.weights is not None:
        synthetic = replace(synthetic, weights=dataset.weights[origin])
    # Between two rows, a term may be undefined or change its sign.
    keeps_sign = (synthetic.input_matrix > 0) | (dataset.input_matrix.min(axis=0) <= 0)
    return synthetic.select_rows(np.flatnonzero((np.isfinite(synthetic.input_matrix) & keeps_sign).all(axis=1)))


def fit_surrogate(model: Any, dataset: Dataset) -> Any:
    return fit_estimator(model, dataset.feature_matrix, dataset.measured, dataset.group_codes, dataset.sample_weight)


def label_rows(dataset: Dataset, model: Any) -> Dataset:
    """Return the rows with `model`'s predictions as their target, without those of a sign that no row has."""
    predicted = np.ravel(model.predict(dataset.feature_matrix)).astype(float)
    valid = np.flatnonzero(np.isfinite(predicted) & ((dataset.sign * predicted > 0) | (dataset.sign == 0)))
    if len(valid) < len(dataset) / 2:
        raise InputError(
            f"Most of the teacher's predictions are not numbers, or have the wrong sign. "
            f"Pass another {format_option('teacher')}."
        )
    return replace(dataset, measured=predicted).select_rows(valid)


def blend_pseudo_labels(synthetic: Dataset, equations: Sequence[Equation], weight: float, sign: int) -> Dataset:
    """Move each label by the fraction `weight` towards the median of `equations`, in logarithms unless `sign` is 0.

    Away from the real rows the ensemble tends to a power law, while equations keep their shape. A label is unchanged
    unless most equations predict it, because the median of the few that do could be an outlier.
    """
    with np.errstate(all="ignore"):
        votes = np.array([np.broadcast_to(item.evaluate(synthetic.columns), len(synthetic)) for item in equations])
        votes, labels = (np.log(sign * x) if sign else x.copy() for x in (votes, synthetic.measured))
    votes = np.where(np.isfinite(votes), votes, np.nan)
    has_majority = np.isfinite(votes).sum(axis=0) > len(equations) / 2
    labels[has_majority] += weight * (np.nanmedian(votes[:, has_majority], axis=0) - labels[has_majority])
    return replace(synthetic, measured=sign * np.exp(labels) if sign else labels)


def _perturb_column(column: FloatArray, origin: IntArray, first: IntArray, second: IntArray) -> FloatArray:
    """A zero stays zero, and a non-negative column stays non-negative."""
    is_positive = column.min() > 0
    values = np.log(column) if is_positive else column
    low, high = values.min(), values.max()
    margin = _RANGE_MARGIN * (high - low)
    perturbed = values[origin] + _STEP_FRACTION * (values[first] - values[second])
    perturbed = perturbed.clip(low - margin if is_positive or low < 0 else 0, high + margin)
    return np.exp(perturbed) if is_positive else np.where(values[origin] == 0, 0.0, perturbed)
