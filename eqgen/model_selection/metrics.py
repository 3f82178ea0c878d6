"""Error metrics of predictions against measured values, and the band of rows with the largest error."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message

_BAND_FRACTION, _MIN_BAND_SIZE, _BAND_COUNT = 0.1, 8, 40


@dataclass(frozen=True)
class RatioSummary:
    """`std` is the sample standard deviation, so it and `cov` are None for a single row."""

    mean: float
    std: float | None
    cov: float | None
    min: float
    max: float


@dataclass(frozen=True)
class Scores:
    """Metrics of `n` predictions, of which `broken` are not finite. An undefined metric is None, with a `reason`.

    `mape`, `max_ape` (the mean and the maximum of |predicted - measured| / |measured|) and `rrmse` (RMSE over the mean
    measured value) are percentages. `r2` is 1 - SSE/SST, not r². `mean` and `cov` are those of measured/predicted.
    """

    n: int
    broken: int = 0
    r: float | None = None
    r2: float | None = None
    rmse: float | None = None
    mae: float | None = None
    mape: float | None = None
    max_ape: float | None = None
    rrmse: float | None = None
    test_over_predicted: RatioSummary | None = None
    predicted_over_test: RatioSummary | None = None
    reason: str = ""

    @property
    def mean(self) -> float | None:
        return self.test_over_predicted.mean if self.test_over_predicted else None

    @property
    def cov(self) -> float | None:
        return self.test_over_predicted.cov if self.test_over_predicted else None

    @property
    def aa(self) -> float | None:
        """Average accuracy, 100 - MAPE."""
        return None if self.mape is None else 100 - self.mape

    def to_dict(self) -> dict[str, Any]:
        return {"n": self.n, "mean": self.mean, "cov": self.cov, "aa": self.aa} | asdict(self)


@dataclass(frozen=True)
class Band:
    """The rows with `low <= name <= high`. `name` is an input's identifier, or None for the prediction."""

    name: str | None
    low: float
    high: float
    scores: Scores

    @property
    def n(self) -> int:
        return self.scores.n


def compute_scores(measured: ArrayLike, predicted: ArrayLike, where: BoolArray | None = None) -> Scores:
    """Score all rows, or the mask `where`. A single non-finite prediction leaves every metric undefined."""
    y_true, y_pred = np.asarray(measured, dtype=float), np.asarray(predicted, dtype=float)
    if y_true.ndim != 1 or y_true.shape != y_pred.shape:
        raise InputError(f"Give one prediction for each test: the shapes are {y_pred.shape} and {y_true.shape}.")
    if not np.isfinite(y_true).all():
        raise InputError("`measured` has values that are not finite. Exclude those rows before scoring.")
    if where is not None:
        y_true, y_pred = y_true[where], y_pred[where]
    if (n := len(y_true)) == 0:
        return Scores(n, reason=Message("model_selection.no_rows"))
    if count := int(np.sum(~np.isfinite(y_pred))):
        return Scores(n, count, reason=Message("model_selection.non_finite", count=count, row_count=n))
    with np.errstate(over="ignore", invalid="ignore"):
        errors, has_variance = y_pred - y_true, np.ptp(y_true) > 0
        scores = Scores(
            n,
            r=float(np.corrcoef(y_true, y_pred)[0, 1]) if has_variance and np.ptp(y_pred) > 0 else None,
            r2=float(1 - np.mean(errors**2) / y_true.var()) if has_variance else None,
            rmse=float(np.sqrt(np.mean(errors**2))),
            mae=float(np.abs(errors).mean()),
        )
        return _add_relative_metrics(scores, y_true, y_pred)


def has_constant_sign(values: FloatArray) -> bool:
    """Return whether all `values` are positive or all negative, so that ratios and logarithms are meaningful."""
    return bool((values > 0).all() or (values < 0).all())


def find_worst_band(columns: Mapping[str, FloatArray], measured: FloatArray, predicted: FloatArray) -> Band | None:
    """Return the band of one input, or of the prediction, with the largest error, or None for too few rows.

    A band holds at least a tenth of the rows, and at least eight, but never all. The error is the mean square of
    ln(measured/predicted), or of the residual if `measured` changes sign. Non-finite errors rank above all others.
    """
    with np.errstate(all="ignore"):
        errors = (np.log(measured / predicted) if has_constant_sign(measured) else measured - predicted) ** 2
    is_invalid = ~np.isfinite(errors)
    errors[is_invalid] = 0
    axes: list[tuple[str | None, FloatArray]] = [*columns.items(), (None, predicted)]
    bands = ((name, values, mask) for name, values in axes for mask in _generate_band_masks(values))
    worst = max(bands, key=lambda band: (is_invalid[band[2]].mean(), errors[band[2]].mean()), default=None)
    if worst is None:
        return None
    name, values, mask = worst
    return Band(name, float(values[mask].min()), float(values[mask].max()), compute_scores(measured, predicted, mask))


def _add_relative_metrics(scores: Scores, measured: FloatArray, predicted: FloatArray) -> Scores:
    if measured.min() < 0 < measured.max():
        return replace(scores, reason=Message("model_selection.mixed_signs"))
    if measured.any() and scores.rmse is not None:
        scores = replace(scores, rrmse=float(100 * scores.rmse / np.abs(measured.mean())))
    if count := int(np.sum(measured == 0)):
        return replace(scores, reason=Message("model_selection.zero_measured", count=count, row_count=scores.n))
    percentages = 100 * np.abs(predicted / measured - 1)
    scores = replace(scores, mape=float(percentages.mean()), max_ape=float(percentages.max()))
    if count := int(np.sum(np.sign(predicted) != np.sign(measured))):
        return replace(scores, reason=Message("model_selection.wrong_sign", count=count, row_count=scores.n))
    ratios, reciprocals = _summarize_ratios(measured / predicted), _summarize_ratios(predicted / measured)
    return replace(scores, test_over_predicted=ratios, predicted_over_test=reciprocals)


def _summarize_ratios(ratios: FloatArray) -> RatioSummary:
    mean, std = float(ratios.mean()), float(ratios.std(ddof=1)) if len(ratios) > 1 else None
    return RatioSummary(mean, std, None if std is None else std / mean, float(ratios.min()), float(ratios.max()))


def _generate_band_masks(values: FloatArray) -> Iterator[BoolArray]:
    """Yield overlapping bands, each including every row that ties with its limits."""
    ordered = np.sort(values[np.isfinite(values)])
    width = max(_MIN_BAND_SIZE, int(np.ceil(_BAND_FRACTION * len(values))))
    if len(ordered) < 2 * width:
        return
    for start in np.unique(np.linspace(0, len(ordered) - width, _BAND_COUNT).astype(int)):
        mask = (values >= ordered[start]) & (values <= ordered[start + width - 1])
        if not mask.all():
            yield mask
