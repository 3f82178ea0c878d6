"""Tabular data: `read_table` parses a file or a DataFrame into a `Table`, and `build_dataset` selects a `Dataset`."""

from eqgen.data.column import Column as Column
from eqgen.data.column import Role as Role
from eqgen.data.dataset import Dataset as Dataset
from eqgen.data.headers import infer_variables as infer_variables
from eqgen.data.headers import parse_headers as parse_headers
from eqgen.data.options import DatasetOptions as DatasetOptions
from eqgen.data.options import ReadOptions as ReadOptions
from eqgen.data.readers.table_reader import TableLike as TableLike
from eqgen.data.readers.table_reader import coerce_table as coerce_table
from eqgen.data.readers.table_reader import read_table as read_table
from eqgen.data.selection import build_dataset as build_dataset
from eqgen.data.selection import build_surrogate_dataset as build_surrogate_dataset
from eqgen.data.table import Table as Table
