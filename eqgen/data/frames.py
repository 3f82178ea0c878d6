"""Converts a polars DataFrame, without importing polars."""

import sys
from typing import Any


def convert_polars_frame(data: Any) -> Any:
    """Return a polars DataFrame as a pandas one, and any other `data` unchanged."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(data, polars.DataFrame):
        return data
    import pandas as pd

    return pd.DataFrame(data.to_dict(as_series=False))  # `to_pandas` would need pyarrow.
