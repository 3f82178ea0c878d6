"""Options for reading a table and selecting a dataset. Their fields are keys of study.toml; None means automatic."""

from dataclasses import dataclass

from eqgen.core.config import NameList, StringList, ValidatedConfig
from eqgen.core.errors import InputError
from eqgen.core.options import format_option


@dataclass(frozen=True)
class ReadOptions(ValidatedConfig):
    """`header_row` is 1-based, and 0 means no headers. `units` and `rename` hold "column=text" assignments."""

    sheet: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    units: StringList = ()
    rename: StringList = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal not in (None, ".", ","):
            raise InputError(f'{format_option("decimal", self.decimal)} is not a decimal mark. Give "." or ",".')
        if self.header_row is not None and self.header_row < 0:
            option = format_option("header_row", self.header_row)
            raise InputError(f"{option} is negative. Rows count from 1; give 0 for a file without headers.")


@dataclass(frozen=True)
class DatasetOptions(ValidatedConfig):
    """`group="none"` ignores the group column, `where` filters rows, and `define` holds formulas such as "r = a/d"."""

    target: str
    inputs: NameList = ()
    group: str | None = None
    where: str | None = None
    define: StringList = ()
    weights: str | None = None
    """The column of row weights."""
