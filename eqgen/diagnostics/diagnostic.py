"""The record that every check returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from eqgen.core.arrays import IntArray
from eqgen.core.messages import Message, list_message_records, load_templates
from eqgen.data import Dataset


@dataclass(frozen=True, eq=False)
class Diagnostic:
    """`sentences` are what needs attention, and may be empty. `table` holds the values behind them, and may be long.

    `kind` and the table's columns are identifiers. Their labels are in reporting/messages/review_labels.toml, and take
    their fields from `values`. Any text may contain the user's input, so a renderer must escape it.
    """

    kind: str
    sentences: tuple[Message, ...]
    table: pd.DataFrame = field(repr=False)
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return load_templates("review_labels")[self.kind].format(**self.values)

    @property
    def headings(self) -> list[str]:
        labels = load_templates("review_labels")
        return [labels.get(f"{self.kind}_{column}", "{0}").format(column, **self.values) for column in self.table]

    def list_rows(self, max_count: int | None = None) -> list[list[Any]]:
        """Return the first `max_count` rows of the table for display, with each boolean as its label."""
        labels, rows = load_templates("review_labels"), self.table.iloc[:max_count].to_numpy(dtype=object).tolist()
        return [[labels[str(cell).lower()] if isinstance(cell, bool) else cell for cell in row] for row in rows]

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "title": self.title,
            "sentences": list(self.sentences),
            "messages": list_message_records(self.sentences),
            "columns": list(self.table),
            "headings": self.headings,
            "rows": self.table.to_numpy(dtype=object).tolist(),
        }


def build_frame(*columns: tuple[str, Any]) -> pd.DataFrame:
    """Return a DataFrame from (name, values) pairs. Names may repeat: a user's header may equal a built-in one."""
    return pd.concat([pd.Series(values, name=name) for name, values in columns], axis="columns")


def list_location_columns(dataset: Dataset, rows: IntArray) -> list[tuple[str, Any]]:
    """Return the file's row number and the group label of `rows`, as columns for `build_frame`."""
    return [("row", dataset.row_numbers[rows]), *([] if dataset.groups is None else [("study", dataset.groups[rows])])]
