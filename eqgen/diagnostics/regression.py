"""Linear and trimmed least squares: the reference model against which the data checks measure outliers."""

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray, IntArray

_MAX_ROW_COUNT = 5000
_TRIM_ITERATIONS = 5


def subsample_evenly(rows: IntArray) -> IntArray:
    return rows[:: -(-len(rows) // _MAX_ROW_COUNT)]


def compute_trimmed_residuals(
    features: FloatArray, response: FloatArray, mask: BoolArray, trim_fraction: float
) -> tuple[FloatArray, BoolArray]:
    """Return all residuals of a fit to `mask` without its worst `trim_fraction`, and the mask of the retained rows."""
    retained = mask
    for _ in range(_TRIM_ITERATIONS):
        residuals = compute_residuals(features, response, retained)
        retained = mask & (np.abs(residuals) <= np.quantile(np.abs(residuals[mask]), 1 - trim_fraction))
    return residuals, retained


def compute_residuals(features: FloatArray, response: FloatArray, mask: BoolArray) -> FloatArray:
    """Return the residuals of all rows from a linear fit to the rows in `mask`."""
    rows = subsample_evenly(np.flatnonzero(mask))
    means, intercept = features[rows].mean(axis=0), response[rows].mean()
    coefficients = np.linalg.lstsq(features[rows] - means, response[rows] - intercept, rcond=None)[0]
    return response - intercept - (features @ coefficients - means @ coefficients)
