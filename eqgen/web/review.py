"""Aligns the review's findings with the rows of a project's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eqgen.core.arrays import BoolArray, IntArray
from eqgen.data import Column
from eqgen.data.cells import Cells
from eqgen.data.ledger.apply import find_group_column
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.roles import fill_group_labels
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.web.project import ProjectState
from eqgen.workflows.fit.review import review_data

_KIND_LABELS = {
    "unit_slips": "suspect unit",
    "outliers": "outlier",
    "offset_studies": "offset study",
    "repeats": "repeat",
    "retyped_copies": "changed copy",
}


@dataclass(frozen=True, eq=False)
class ReviewedRows:
    """Each array has an item for each row as read. `is_unused` includes `is_excluded`, the ledger's exclusions.

    `findings` pair each diagnostic with its rows, and `remarks` has a label for each one that names a row.
    """

    namespace: ColumnNamespace
    numeric_columns: Mapping[str, Column]
    target_name: str
    row_numbers: IntArray
    groups: Cells | None
    is_excluded: BoolArray
    is_unused: BoolArray
    findings: tuple[tuple[Diagnostic, BoolArray], ...]
    remarks: Cells


def get_kind_label(diagnostic: Diagnostic) -> str:
    return _KIND_LABELS.get(diagnostic.kind, diagnostic.title)


@lru_cache(maxsize=2)
def review_rows(state: ProjectState) -> ReviewedRows:
    namespace, prepared = state.namespace, state.prepared
    assert namespace is not None and state.amended is not None
    row_numbers = namespace.table.row_numbers
    group = find_group_column(namespace.table, state.config.dataset_options.group)
    groups = fill_group_labels(group)[0] if group else None
    is_excluded = ~np.isin(row_numbers, state.amended.row_numbers)
    is_unused = ~np.isin(row_numbers, prepared.dataset.row_numbers) if prepared else is_excluded
    findings, remarks = [], np.full(len(row_numbers), "", dtype=object)
    diagnostics = review_data(prepared.dataset, prepared.partition, prepared.flags) if prepared else ()
    for diagnostic in filter(lambda item: item.sentences, diagnostics):
        table, mask = diagnostic.table, np.zeros(len(row_numbers), dtype=bool)
        if "row" in table:
            mask = np.isin(row_numbers, table[["row"]].iloc[:, 0])  # A user's header may be "row" too.
        elif diagnostic.kind == "offset_studies" and groups is not None:
            mask = np.isin(groups, table["study"]) & ~is_unused
        label = get_kind_label(diagnostic)
        remarks[mask] = [f"{remark}, {label}".removeprefix(", ") for remark in remarks[mask]]
        findings.append((diagnostic, mask))
    numeric = {
        column.name: column for column in namespace.columns if np.isfinite(column.values).any() and column.is_numeric
    }
    target_name = prepared.dataset.target.name if prepared else ""
    return ReviewedRows(
        namespace, numeric, target_name, row_numbers, groups, is_excluded, is_unused, tuple(findings), remarks
    )
