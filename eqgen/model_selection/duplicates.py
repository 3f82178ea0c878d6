"""Finds rows that are one test listed more than once, and joins the group labels that share such rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.data.cells import Cells
from eqgen.data.dataset import Dataset, LabelledRows
from eqgen.model_selection.groups import label_components
from eqgen.model_selection.splits import compute_max_merged_size

INPUT_TOLERANCE, TARGET_TOLERANCE = 0.03, 0.01
_MIN_INPUT_COUNT = 3  # With fewer, different tests often agree by chance.
_TOLERANCE_SCALES = (1.0, 0.2)
_NEIGHBOR_COUNT = 6
_PROBE_COUNT, _WIDENING_FACTOR, _MAX_PAIR_GROWTH = 2000, 4, 4
_RETYPED_TARGET_TOLERANCE, _TARGET_WIDENING_FACTOR, _MIN_SHARED_COUNT = 0.002, 40, 3
MAX_RETYPED_SEARCH_ROWS, _MAX_TESTED_LINKS = 20_000, 100
_MAX_LABELS_PER_SET = 12
_MAX_GROUP_FRACTION = 0.75

type Link = tuple[str, str, int]  # Two group labels, and the number of tests that both list.


@dataclass(frozen=True, eq=False)
class DuplicateGroups:
    """`exact_codes` are shared by rows that are equal in every input and the target.

    `repeat_codes` are also shared by rows of different groups that agree within `tolerance_scale` times the tolerances.
    `retyped_copies` holds (row, row, input) for those that agree in all but that input.
    """

    dataset: Dataset
    exact_codes: IntArray
    repeat_codes: IntArray
    tolerance_scale: float
    retyped_copies: IntArray

    @cached_property
    def near_codes(self) -> IntArray:
        """The codes shared by all rows that appear to be one test, which no fold may split."""
        return _join_copies(self.repeat_codes, self.retyped_copies)

    @property
    def exceeds_retyped_limit(self) -> bool:
        """Whether only the number of distinct rows prevented the search for `retyped_copies`."""
        has_enough_inputs = len(self.dataset.inputs) > _MIN_INPUT_COUNT
        return has_enough_inputs and len(np.unique(self.repeat_codes)) > MAX_RETYPED_SEARCH_ROWS

    @cached_property
    def links(self) -> list[Link]:
        return [] if self.dataset.groups is None else _count_links(self.near_codes, self.dataset.groups)


def find_duplicates(dataset: Dataset) -> DuplicateGroups:
    group_codes = np.arange(len(dataset)) if dataset.groups is None else pd.factorize(dataset.groups)[0]
    values = np.column_stack([*dataset.input_columns.values(), dataset.measured])
    exact, repeats, scale = _label_duplicates(values, group_codes)
    return DuplicateGroups(dataset, exact, repeats, scale, _find_retyped_copies(values, group_codes, repeats))


def mask_repeats(values: FloatArray, labels: Cells | None, category_codes: IntArray) -> BoolArray:
    """Return the mask of rows that repeat an earlier row of `values`, which holds the inputs and then the target.

    Near duplicates within the first row's group are replicates, and stay unmarked. With few inputs different tests
    often coincide, so a repeat must then also have the same group and `category_codes`.
    """
    group_codes = np.arange(len(values)) if labels is None else pd.factorize(labels)[0]
    exact, near, _ = _label_duplicates(values, group_codes)
    if values.shape[1] - 1 < _MIN_INPUT_COUNT:
        return pd.DataFrame({"values": exact, "group": labels, "category": category_codes}).duplicated().to_numpy()
    first_groups = pd.Series(group_codes).groupby(near).transform("first").to_numpy()
    return pd.Series(exact).duplicated().to_numpy() | (group_codes != first_groups)


def list_duplicate_rows(codes: IntArray) -> IntArray:
    """Return the indices of the rows whose code is not unique, sorted by code."""
    rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
    return rows[np.argsort(codes[rows], kind="stable")]


def count_shared_rows(values: FloatArray, labels: Cells, excluded: LabelledRows | None) -> list[Link]:
    """Return the pairs of `labels` that share rows of `values`, which holds the inputs and then the target.

    `excluded` rows count too: two labels remain one group after the rows that link them are left out.
    """
    if excluded:
        values, labels = np.vstack([values, excluded.values]), np.append(labels, excluded.groups)
    group_codes = pd.factorize(labels)[0]
    _, repeats, _ = _label_duplicates(values, group_codes)
    return _count_links(_join_copies(repeats, _find_retyped_copies(values, group_codes, repeats)), labels)


def join_linked_labels(labels: Cells, links: Iterable[Link], join_copies: bool = False) -> IntArray:
    """Return a group code for each row, applying `links` in order unless the group would be too large for one fold.

    With `join_copies`, a link that covers at least half of one label's rows is always applied.
    """
    codes, names = pd.factorize(labels)
    label_sizes = np.bincount(codes)
    groups, group_sizes = np.arange(len(names)), label_sizes.copy()
    max_size = min(compute_max_merged_size(codes), _MAX_GROUP_FRACTION * len(codes))
    code_by_name = {name: code for code, name in enumerate(names)}
    for first_label, second_label, shared_count in links:
        if first_label not in code_by_name or second_label not in code_by_name:
            continue
        pair = [code_by_name[first_label], code_by_name[second_label]]
        first, second = groups[pair]
        is_copy = join_copies and 2 * shared_count >= label_sizes[pair].min()
        if first != second and (is_copy or group_sizes[first] + group_sizes[second] <= max_size):
            groups[groups == second] = first
            group_sizes[first] += group_sizes[second]
    return groups[codes]


def _label_duplicates(values: FloatArray, group_codes: IntArray) -> tuple[IntArray, IntArray, float]:
    """Return the exact codes, near codes and tolerance scale. Near rows of one group are only replicates."""
    exact = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False))[0]
    if values.shape[1] - 1 >= _MIN_INPUT_COUNT:
        distinct = np.unique(exact, return_index=True)[1]
        points, group_codes = _scale_to_tolerances(values[distinct]), group_codes[distinct]
        widening = np.append(np.full(points.shape[1] - 1, _WIDENING_FACTOR), 1)
        for scale in _TOLERANCE_SCALES:
            if not _has_chance_pairs(points / scale, group_codes, widening):
                pairs = _find_near_pairs(points / scale, group_codes)
                return exact, label_components(len(distinct), *pairs)[exact], scale
    return exact, exact, 1.0


def _find_retyped_copies(values: FloatArray, group_codes: IntArray, repeat_codes: IntArray) -> IntArray:
    """Return (row, row, input) for rows of different groups that agree in the target and in every input but one."""
    input_count, rows = values.shape[1] - 1, np.flatnonzero(~pd.Series(repeat_codes).duplicated())
    copies = [np.empty((0, 3), np.int64)]
    if input_count > _MIN_INPUT_COUNT and len(rows) <= MAX_RETYPED_SEARCH_ROWS:
        points = _scale_to_tolerances(values[rows])
        points[:, -1] *= TARGET_TOLERANCE / _RETYPED_TARGET_TOLERANCE
        for index in range(input_count):
            pairs = _find_copied_pairs(np.delete(points, index, axis=1), group_codes[rows])
            copies.append(np.column_stack([rows[pairs], np.full(len(pairs), index)]))
    return np.unique(np.vstack(copies), axis=0)


def _find_copied_pairs(points: FloatArray, group_codes: IntArray) -> IntArray:
    """Return the near pairs, unless they multiply when the target's tolerance is widened, as in a series of tests.

    That test is made on all rows, and if it fails, on each two groups that share several pairs.
    """
    pairs = np.unique(np.sort(np.column_stack(_find_near_pairs(points, group_codes))), axis=0)
    widening = np.append(np.ones(points.shape[1] - 1), _TARGET_WIDENING_FACTOR)
    if not len(pairs) or not _has_chance_pairs(points, group_codes, widening):
        return pairs
    links, indices, counts = np.unique(np.sort(group_codes[pairs]), axis=0, return_inverse=True, return_counts=True)
    is_copied = np.zeros(len(links), dtype=bool)
    for index in np.flatnonzero(counts >= _MIN_SHARED_COUNT)[:_MAX_TESTED_LINKS]:
        rows = np.isin(group_codes, links[index])
        is_copied[index] = not _has_chance_pairs(points[rows], group_codes[rows], widening)
    return pairs[is_copied[indices]]


def _join_copies(repeat_codes: IntArray, copies: IntArray) -> IntArray:
    if not len(copies):
        return repeat_codes
    return label_components(int(repeat_codes.max()) + 1, *repeat_codes[copies[:, :2]].T)[repeat_codes]


def _count_links(codes: IntArray, labels: Cells) -> list[Link]:
    """Return the pairs of `labels` that occur under one of the duplicate `codes`, by descending count."""
    labels_by_code: dict[int, set[str]] = {}
    rows = list_duplicate_rows(codes)
    for code, label in zip(codes[rows].tolist(), labels[rows].tolist(), strict=True):
        labels_by_code.setdefault(code, set()).add(label)
    pairs = (pair for names in labels_by_code.values() for pair in combinations(sorted(names)[:_MAX_LABELS_PER_SET], 2))
    return [(*pair, count) for pair, count in Counter(pairs).most_common()]


def _scale_to_tolerances(values: FloatArray) -> FloatArray:
    """Return signed logarithms in units of the tolerance. A narrow column, as in kelvins, is scaled by its span."""
    logarithms = np.arcsinh(values / (1e-9 * np.abs(values).max(axis=0)))
    spans = np.minimum(np.ptp(logarithms, axis=0) + 1e-12, 1)
    return logarithms / spans / np.append(np.full(values.shape[1] - 1, INPUT_TOLERANCE), TARGET_TOLERANCE)


def _find_near_pairs(points: FloatArray, group_codes: IntArray) -> tuple[IntArray, IntArray]:
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False)
    order = tree.indices  # Consecutive queries then traverse the same nodes.
    distances, neighbors = tree.query(points[order], _NEIGHBOR_COUNT, p=np.inf, distance_upper_bound=1)
    first, second = order[np.nonzero(np.isfinite(distances))[0]], neighbors[np.isfinite(distances)]
    spans_groups = group_codes[first] != group_codes[second]
    return first[spans_groups], second[spans_groups]


def _has_chance_pairs(points: FloatArray, group_codes: IntArray, widening: FloatArray) -> bool:
    """Return whether rows are near by chance. Such pairs multiply when the tolerance is widened, and copies do not."""
    from scipy.spatial import KDTree

    widened = points / widening
    probes = np.arange(0, len(points), -(-len(points) // _PROBE_COUNT))
    tree = KDTree(widened, balanced_tree=False)
    pairs = KDTree(widened[probes]).sparse_distance_matrix(tree, 1, p=np.inf, output_type="ndarray")
    first, second = probes[pairs["i"]], pairs["j"]
    spans_groups = group_codes[first] != group_codes[second]
    is_near = np.abs(points[first[spans_groups]] - points[second[spans_groups]]).max(axis=1, initial=0) <= 1
    return bool(len(is_near) > _MAX_PAIR_GROWTH * is_near.sum())
