"""Reports duplicate rows, and the group labels that share them."""

import numpy as np
import pandas as pd

from eqgen.core.arrays import IntArray
from eqgen.core.messages import Message
from eqgen.data.headers import format_header
from eqgen.diagnostics.diagnostic import Diagnostic, build_frame, list_location_columns
from eqgen.model_selection.duplicates import (
    INPUT_TOLERANCE,
    MAX_RETYPED_SEARCH_ROWS,
    TARGET_TOLERANCE,
    DuplicateGroups,
    list_duplicate_rows,
)
from eqgen.model_selection.partition import Partition


def report_duplicate_rows(duplicates: DuplicateGroups) -> Diagnostic | None:
    dataset, exact_codes, near_codes = duplicates.dataset, duplicates.exact_codes, duplicates.repeat_codes
    if not len(rows := list_duplicate_rows(near_codes)):
        return None

    def find_example_pair(row: int, codes: IntArray) -> list[int]:
        members = np.flatnonzero(codes == codes[row])
        return sorted(dataset.row_numbers[[row, members[members != row][0]]].tolist())

    messages, is_exact = [], np.bincount(exact_codes)[exact_codes[rows]] > 1
    if is_exact.any():
        count, example = len(dataset) - len(np.unique(exact_codes)), find_example_pair(rows[is_exact][0], exact_codes)
        messages.append(Message("diagnostics.exact_duplicates", count=count, example=example))
    if not is_exact.all():
        count, example = int((~is_exact).sum()), find_example_pair(rows[~is_exact][0], near_codes)
        scale = 100 * duplicates.tolerance_scale
        limits = {"input_percent": scale * INPUT_TOLERANCE, "target_percent": scale * TARGET_TOLERANCE}
        values = {"count": count, "example": example, "has_groups": dataset.groups is not None}
        messages.append(Message("diagnostics.near_duplicates", **values, **limits))
    table = build_frame(
        ("set", pd.factorize(near_codes[rows])[0] + 1),
        ("match", np.where(is_exact, "exact", "near")),
        *list_location_columns(dataset, rows),
        *((format_header(variable), dataset.input_columns[variable.name][rows]) for variable in dataset.inputs),
        (format_header(dataset.target), dataset.measured[rows]),
    )
    return Diagnostic("repeats", tuple(messages), table)


def report_retyped_copies(duplicates: DuplicateGroups) -> Diagnostic | None:
    if duplicates.exceeds_retyped_limit:
        message = Message("diagnostics.retyped_copies_not_sought", max_count=MAX_RETYPED_SEARCH_ROWS)
        return Diagnostic("retyped_copies", (message,), pd.DataFrame(columns=["row"]))
    if not len(duplicates.retyped_copies):
        return None
    dataset, (first, second, inputs) = duplicates.dataset, duplicates.retyped_copies.T
    names = [dataset.inputs[index].name for index in inputs]
    table = build_frame(
        *list_location_columns(dataset, second),
        *((f"first_{name}", values) for name, values in list_location_columns(dataset, first)),
        ("column", names),
        ("value", dataset.input_matrix[second, inputs]),
        ("first_value", dataset.input_matrix[first, inputs]),
    )
    values = {"count": len(set(second)), "example": dataset.row_numbers[[first[0], second[0]]].tolist()}
    message = Message("diagnostics.retyped_copies", **values, names=list(dict.fromkeys(names)))
    return Diagnostic("retyped_copies", (message,), table)


def report_linked_labels(partition: Partition) -> Diagnostic | None:
    links, labels, codes = partition.duplicates.links, partition.duplicates.dataset.groups, partition.group_codes
    if not links or labels is None or codes is None:
        return None
    folds = {label: index for index, (_, held_out) in enumerate(partition.folds) for label in set(labels[held_out])}
    groups, linked = dict(zip(labels, codes, strict=True)), {label for link in links for label in link[:2]}
    counts = {"linked_count": len(linked), "label_count": len(groups), "group_count": int(codes.max()) + 1}
    messages = [Message("diagnostics.shared_rows", link=links[0], **counts)]
    if count := sum(int(groups[first] != groups[second]) for first, second, _ in links):
        messages.append(Message("diagnostics.unjoined_labels", count=count))
    rows = [(*link, folds[link[0]] == folds[link[1]]) for link in links]
    table = pd.DataFrame(rows, columns=["study", "other_study", "count", "same_fold"])
    return Diagnostic("shared_tests", tuple(messages), table)
