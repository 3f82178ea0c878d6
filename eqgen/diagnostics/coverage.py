"""Counts the rows and groups in each part of an equation's range of validity."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from eqgen.core.arrays import BoolArray, FloatArray, IntArray
from eqgen.core.messages import Message
from eqgen.diagnostics.diagnostic import Diagnostic

_BIN_COUNT, _END_BIN_COUNT = 5, 2
_LOG_SCALE_RATIO = 30  # A range that spans this factor is binned logarithmically.
_MIN_ROW_COUNT, _MIN_GROUP_COUNT = 5, 5
_MAX_LISTED_ENDS = 4


def measure_range_coverage(columns: Mapping[str, FloatArray], group_codes: IntArray | None) -> Diagnostic | None:
    """Tabulate five equal bins of each column, and report the ends whose two bins have few rows or a single group."""

    def count_rows_and_groups(mask: BoolArray) -> tuple[int, int | None]:
        return int(mask.sum()), None if group_codes is None else int(np.count_nonzero(np.bincount(group_codes[mask])))

    rows, ends = [], []
    has_many_groups = group_codes is not None and group_codes.max() + 1 >= _MIN_GROUP_COUNT
    for name, values in columns.items():
        low, high = values.min(), values.max()
        if low == high:
            continue
        edges = (np.geomspace if low > 0 and high > _LOG_SCALE_RATIO * low else np.linspace)(low, high, _BIN_COUNT + 1)
        bins, limits = np.searchsorted(edges[1:-1], values, side="right"), [float(f"{edge:.4g}") for edge in edges]
        rows += [(name, *limits[i : i + 2], *count_rows_and_groups(bins == i)) for i in range(_BIN_COUNT)]
        for is_end, operator in ((bins < _END_BIN_COUNT, "<"), (bins >= _BIN_COUNT - _END_BIN_COUNT, ">")):
            count, group_count = count_rows_and_groups(is_end)
            if (count < _MIN_ROW_COUNT and 20 * count < len(values)) or (group_count == 1 and has_many_groups):
                limit = values[~is_end].min() if operator == "<" else values[~is_end].max()
                end = {"name": name, "operator": operator, "limit": limit}
                ends.append(Message("diagnostics.sparse_end", **end, count=count, is_one_group=group_count == 1))
    if len(ends) > _MAX_LISTED_ENDS:
        ends[_MAX_LISTED_ENDS:] = [Message("diagnostics.more_items", count=len(ends) - _MAX_LISTED_ENDS)]
    messages = (Message("diagnostics.sparse_ranges", ends=ends),) if ends else ()
    table = pd.DataFrame(rows, columns=["input", "from", "to", "tests", "studies"])
    return Diagnostic("support", messages, table.dropna(axis="columns", how="all")) if rows else None
