"""`eqgen describe`: the statistics of a database, overall and by study."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from eqgen.core.errors import InputError
from eqgen.core.messages import list_message_records
from eqgen.data import Dataset, DatasetOptions, Role, Table, build_surrogate_dataset
from eqgen.data.cells import Cells
from eqgen.data.namespace import ColumnNamespace
from eqgen.data.roles import fill_group_labels
from eqgen.data.selection import resolve_group_column
from eqgen.expressions import Variable

_DESCRIBED_ROLES = (Role.INPUT, Role.CATEGORY, Role.CONSTANT, Role.MOSTLY_EMPTY)
_QUANTILE_NAMES = {"25%": "q1", "50%": "median", "75%": "q3"}


@dataclass(frozen=True, eq=False, repr=False)
class DescribeResult:
    """`values` has a column for each of `variables`, by identifier, with NaN where a value is missing.

    `categories` has the labels of the text columns, and `groups` each row's study.
    """

    variables: tuple[Variable, ...]
    values: pd.DataFrame
    categories: Mapping[str, Any]
    groups: Cells | None
    notes: tuple[str, ...]
    sources: tuple[Path, ...] = ()

    @classmethod
    def from_dataset(cls, dataset: Dataset, sources: tuple[Path, ...] = ()) -> Self:
        values = pd.DataFrame(dataset.input_columns | {dataset.target.name: dataset.measured})
        return cls(
            (*dataset.inputs, dataset.target), values, dataset.categories, dataset.groups, dataset.notes, sources
        )

    def __repr__(self) -> str:
        return f"<DescribeResult: {len(self.values):,} rows of {', '.join(self.values)}>"

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each variable. `std` is the sample's, and `cov` is NaN for a variable with both signs."""
        table = self.values.describe().T.rename(columns=_QUANTILE_NAMES).astype({"count": int})
        has_one_sign = (table["min"] >= 0) | (table["max"] <= 0)
        table.insert(3, "cov", (table["std"] / table["mean"].abs()).where(has_one_sign))
        return table.assign(skewness=(self.values / self.values.abs().max()).skew())  # pandas takes tiny moments for 0.

    @cached_property
    def by_study(self) -> pd.DataFrame | None:
        """A row for each study, in the file's order: its count of `tests`, and each variable's `min` and `max`."""
        if self.groups is None:
            return None
        studies = self.values.groupby(np.asarray(self.groups), sort=False)
        table = studies.agg(["min", "max"])
        table.insert(0, ("tests", "count"), studies.size())
        return table

    @cached_property
    def correlation(self) -> pd.DataFrame:
        """Pearson's coefficients, each over the rows that have both values."""
        return self.values.corr()

    @cached_property
    def levels(self) -> dict[str, dict[str, int]]:
        """The row count of each level of each category, the most frequent first."""
        return {name: pd.Series(labels, dtype=str).value_counts().to_dict() for name, labels in self.categories.items()}

    def to_dict(self) -> dict[str, Any]:
        studies = None
        if self.by_study is not None:
            studies = {
                str(label): {
                    "tests": int(row["tests", "count"]),
                    "ranges": {name: [row[name, "min"], row[name, "max"]] for name in self.values},
                }
                for label, row in self.by_study.iterrows()
            }
        return {
            "rows": len(self.values),
            "units": {variable.name: variable.unit for variable in self.variables},
            "statistics": self.statistics.to_dict("index"),
            "levels": self.levels,
            "studies": studies,
            "correlation": self.correlation.to_dict(),
            "notes": list(self.notes),
            "messages": list_message_records(self.notes),
        }


def run_describe(table: Table, options: DatasetOptions) -> DescribeResult:
    """Describe the rows and inputs that a fit of `options.target` would use, or without a target every measurement."""
    sources = (table.source,) if table.source else ()
    if options.target:
        return DescribeResult.from_dataset(build_surrogate_dataset(table, options), sources)
    namespace, notes = ColumnNamespace(table, options.define), list(table.notes)
    rows = namespace.filter_rows(options.where, notes) if options.where else np.ones(len(table), dtype=bool)
    group = resolve_group_column(namespace, options.group, None)
    columns = list(dict.fromkeys(map(namespace.get_column, options.inputs)))
    columns = columns or [c for c in namespace.columns if c.role in _DESCRIBED_ROLES and c is not group]
    numeric = [column for column in columns if column.is_numeric and column.role is not Role.CATEGORY]
    if not numeric or not rows.any():
        raise InputError(f"{table.origin} has no {'numeric column' if rows.any() else 'selected row'} to describe.")
    namespace.check_numbers(numeric, rows)
    return DescribeResult(
        tuple(column.variable for column in numeric),
        pd.DataFrame({column.name: column.values[rows] for column in numeric}),
        {column.name: column.labels[rows] for column in columns if column not in numeric},
        fill_group_labels(group)[0][rows] if group else None,
        tuple(notes),
        sources,
    )
