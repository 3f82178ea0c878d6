"""Target leakage: an input that was computed from the target, such as a stress at failure or a test/code ratio."""

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.messages import Message
from eqgen.data import Dataset
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame
from eqgen.diagnostics.regression import compute_trimmed_residuals, subsample_evenly

_ROUNDING_TOLERANCE = 0.01  # Of the residuals' standard deviation, as a fraction of the response's.
_TRIM_FRACTION = 0.05  # Mistyped rows may violate the relation.
_MIN_ROWS_PER_INPUT = 4


def detect_target_leakage(dataset: Dataset) -> Diagnostic | None:
    """Report inputs that determine the target exactly, as a power law or linearly. Measured targets have scatter."""
    rows = subsample_evenly(np.arange(len(dataset)))
    columns, measured = {name: values[rows] for name, values in dataset.input_columns.items()}, dataset.measured[rows]
    if len(columns) < 2 or len(rows) < _MIN_ROWS_PER_INPUT * (len(columns) + 1):
        return None
    models = [(False, {name: _scale_to_unit(values) for name, values in columns.items()}, _scale_to_unit(measured))]
    if (measured > 0).all():
        logarithms = {name: np.log(values) for name, values in columns.items() if (values > 0).all()}
        models.insert(0, (True, logarithms, np.log(measured)))
    for is_power_law, features, response in models:
        if names := _find_determining_inputs(features, response):
            suspect = _select_suspect(features, names)
            values = {"target": dataset.target.name, "names": names, "suspect": suspect, "has_several": len(names) > 1}
            message = Message("diagnostics.target_leakage", is_power_law=is_power_law, **values)
            table = build_frame(("input", names), ("likeliest", [name == suspect for name in names]))
            return Diagnostic("disguised_target", (message,), table)
    return None


def _scale_to_unit(values: FloatArray) -> FloatArray:
    """Return `values` with a largest magnitude of 1, so that their squares neither overflow nor underflow."""
    return values / (np.abs(values).max() or 1)


def _find_determining_inputs(features: dict[str, FloatArray], response: FloatArray) -> list[str]:
    """Return a minimal set of `features` that fits `response` exactly, or an empty list."""
    names = list(features)
    if _compute_residual_fraction(features, names, response) > _ROUNDING_TOLERANCE:
        return []
    for name in features:
        others = [other for other in names if other != name]
        if _compute_residual_fraction(features, others, response) <= _ROUNDING_TOLERANCE:
            names = others
    return names


def _select_suspect(features: dict[str, FloatArray], names: list[str]) -> str:
    """Return the name most like a target: predictable from the remaining features, with many distinct values."""
    others = [name for name in features if name not in names]
    distinct = {name: len(set(features[name])) / len(features[name]) for name in names}
    return min(names, key=lambda name: _compute_residual_fraction(features, others, features[name]) - distinct[name])


def _compute_residual_fraction(features: dict[str, FloatArray], names: list[str], response: FloatArray) -> float:
    if not names:
        return 1.0
    scaled = np.column_stack([features[name] / (features[name].std() or 1) for name in names])
    residuals, retained = compute_trimmed_residuals(scaled, response, np.ones(len(response), bool), _TRIM_FRACTION)
    return float(residuals[retained].std() / std) if (std := response[retained].std()) else 1.0
