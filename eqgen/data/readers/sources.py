"""Loads a file, a bundled example or a DataFrame, and dispatches it to the parser for its format."""

import io
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_suggestions
from eqgen.core.options import format_option
from eqgen.core.resources import get_bundled_directory
from eqgen.data.cells import Origin
from eqgen.data.frames import convert_polars_frame
from eqgen.data.options import ReadOptions
from eqgen.data.readers.delimited import read_text
from eqgen.data.readers.grid import Grid, check_byte_count, check_shape
from eqgen.data.readers.workbooks import XLS_SIGNATURE, ZIP_SIGNATURE, normalize_cell, read_workbook

if TYPE_CHECKING:
    import pandas as pd

_PARQUET_SIGNATURE = b"PAR1"


def load_source(source: str | Path | pd.DataFrame) -> tuple[bytes | pd.DataFrame, Path | None]:
    """Return the bytes and the path of a file or bundled example, or else `source` as a pandas DataFrame, and None."""
    if not isinstance(source, str | PathLike):
        return convert_polars_frame(source), None
    path = Path(source)
    examples = {example.stem: example for example in get_bundled_directory("datasets").glob("*.csv")}
    try:
        if path.is_file() or (path := examples.get(str(source), path)).is_file():
            check_byte_count(Origin(path.name), path.stat().st_size)
            return path.read_bytes(), path
        if path.is_dir():
            raise InputError(f"{path} is a directory. Give the file that holds the tests.")
        hint = format_suggestions(path.name, [sibling.name for sibling in path.parent.glob("*")])
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Close any program that is using it.") from None
    raise InputError(f"There is no file {path}. {hint or 'Check its name and directory.'}")


def parse_source(
    content: bytes | pd.DataFrame, path: Path | None, options: ReadOptions, *, keep_original: bool = False
) -> Grid:
    """Parse a result of `load_source`. The format is detected from the first bytes: extensions are often wrong."""
    if not path or not isinstance(content, bytes):
        return _convert_frame(content, Origin("The DataFrame"), keep_original)
    origin = Origin(path.name)
    if content.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        return read_workbook(content, origin, options.sheet)
    if options.sheet is not None:
        raise InputError(f"{origin} is not a workbook, so it has no sheets. Leave out {format_option('sheet')}.")
    if content.startswith(_PARQUET_SIGNATURE):
        return _convert_frame(_read_parquet(content, origin), origin, keep_original)
    return read_text(content, origin, options, keep_original=keep_original)


def _read_parquet(content: bytes, origin: Origin) -> pd.DataFrame:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InputError(f"{origin} is a Parquet file. To read it, run: pip install pyarrow") from None
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        check_shape(origin, file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas()
    except (ArrowException, OSError) as error:
        raise InputError(f"{origin} is damaged ({error}). Write it again.") from None


def _convert_frame(frame: pd.DataFrame, origin: Origin, keep_original: bool) -> Grid:
    """Return a grid with the headers in row 0, so that the rows of `frame` are numbered from 1 by position."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The tests are a {type(frame).__name__}. Give a file's path, or a pandas or polars DataFrame."
        )
    check_shape(origin, *frame.shape)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    cells = np.empty((len(frame) + 1, frame.shape[1]), dtype=object)
    for position, (label, column) in enumerate(frame.items()):
        levels = label if isinstance(label, tuple) else (label,)
        cells[0, position] = " ".join(v for v in levels if isinstance(v, str) and not v.startswith("Unnamed: "))
        cells[1:, position] = [normalize_cell(v.item() if isinstance(v, np.number) else v) for v in column.tolist()]
        cells[1:, position][column.isna().to_numpy()] = ""
    return Grid(origin, cells, first_row=0, original_frame=frame.copy(deep=False) if keep_original else None)
