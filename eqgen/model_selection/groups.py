"""Integer codes, counted from 0, for rows that must stay together: groups, and replicates (identical inputs)."""

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.errors import InputError

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def label_independent_groups(X: FloatArray, groups: ArrayLike | None = None) -> IntArray:
    """Return each row's group, merged with every group that shares a replicate; without `groups`, its replicate set."""
    replicates = label_replicates(X)
    return replicates if groups is None else merge_linked_groups(encode_group_labels(groups, len(X)), replicates)


def label_groups_or_replicates(X: FloatArray, groups: ArrayLike | None) -> IntArray:
    """Return codes shared by the rows whose errors are likely to be correlated."""
    return label_replicates(X) if groups is None else encode_group_labels(groups, len(X))


def label_replicates(X: FloatArray) -> IntArray:
    # Hashing is ten times faster than sorting whole rows, and a collision would only keep two more rows together.
    keys = np.zeros(len(X), np.uint64)
    for column in np.asarray(X, dtype=float).T:
        keys ^= (column + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        for _ in range(2):
            keys ^= keys >> np.uint64(32)
            keys *= _HASH_MULTIPLIER
    return np.unique(keys, return_inverse=True)[1]


def encode_group_labels(groups: ArrayLike, row_count: int) -> IntArray:
    """Return a code for each label. Rows with a missing label share one code, since they may be one group."""
    import pandas as pd

    labels = np.asarray(groups)
    if labels.shape != (row_count,):
        raise InputError(f"`groups` has {labels.size} labels for {row_count} rows. Pass one label for each row.")
    return pd.factorize(labels, use_na_sentinel=False)[0].astype(np.int64)


def merge_linked_groups(group_codes: IntArray, replicates: IntArray) -> IntArray:
    """Return `group_codes` after merging the groups that share a replicate set, directly or transitively."""
    representatives = np.empty(len(replicates), np.int64)
    representatives[replicates] = group_codes
    partners = representatives[replicates]
    is_shared = partners != group_codes
    if not is_shared.any():  # This avoids importing scipy, which is a tenth of a short command's time.
        return group_codes
    return label_components(int(group_codes.max()) + 1, group_codes[is_shared], partners[is_shared])[group_codes]


def label_components(node_count: int, first: IntArray, second: IntArray) -> IntArray:
    """Return each node's connected component in the undirected graph with edges from `first` to `second`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(first)), (first, second)), shape=(node_count, node_count))
    return connected_components(edges, directed=False)[1].astype(np.int64)
