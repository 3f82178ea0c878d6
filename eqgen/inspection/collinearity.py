"""Finds inputs that follow from others, and whose importance is therefore arbitrary."""

from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from eqgen.core.arrays import FloatArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.messages import Message
from eqgen.surrogates.encoding import EncodedFeatures

_PAIR_CORRELATION_THRESHOLD = 0.9
_MULTIPLE_R2_THRESHOLD = 0.95
_MAX_COLLINEARITY_ROWS = 100_000


def detect_collinearity(features: EncodedFeatures) -> list[Message]:
    """Warn of inputs whose ranking is arbitrary: rank-correlated pairs, and inputs that all the others explain."""
    rows = np.sort(np.random.default_rng(0).permutation(len(features.values))[:_MAX_COLLINEARITY_ROWS])
    ranks = rankdata(features.values[rows], axis=0)
    ranks -= ranks.mean(axis=0)
    blocks = {entry.variable.name: block for entry in features.inputs if (block := ranks[:, entry.columns]).any()}
    pairs, paired_names = [], set()
    for a, b in combinations(blocks, 2):
        correlation = np.sqrt(max(_compute_r2(blocks[a], blocks[b]), _compute_r2(blocks[b], blocks[a])))
        if correlation >= _PAIR_CORRELATION_THRESHOLD:
            pairs.append(Message("importance.correlated_pair", first=a, second=b, correlation=correlation))
            paired_names |= {a, b}
    names = [
        name
        for name, block in blocks.items()
        if name not in paired_names
        and len(blocks) > 2
        and _compute_r2(block, np.hstack([blocks[key] for key in blocks if key != name])) >= _MULTIPLE_R2_THRESHOLD
    ]
    warnings = [Message("importance.correlated_inputs", pairs=pairs)] if pairs else []
    return [*warnings, Message("importance.multicollinear_inputs", names=names)] if names else warnings


def _compute_r2(response: FloatArray, predictors: FloatArray) -> float:
    """Return the adjusted R² of the centred columns `response` on `predictors`."""
    raise_if_cancelled()
    coefficients, _, rank, _ = np.linalg.lstsq(predictors, response)
    degrees_of_freedom = len(response) - 1 - rank
    if degrees_of_freedom < 3:
        return 0.0
    unexplained = np.sum((response - predictors @ coefficients) ** 2) / np.sum(response**2)
    return max(0.0, 1 - unexplained * (len(response) - 1) / degrees_of_freedom)
