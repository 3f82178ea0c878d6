"""Exports equations as programs, workbooks and design clauses, and writes output directories atomically."""

from eqgen.export.annotation import annotated as annotated
from eqgen.export.csv_writer import to_csv as to_csv
from eqgen.export.equation_files import list_equation_file_names as list_equation_file_names
from eqgen.export.equation_files import render_equation_files as render_equation_files
from eqgen.export.formats import export_equation as export_equation
from eqgen.export.languages.python import to_python as to_python
from eqgen.export.outputs import check_writable as check_writable
from eqgen.export.outputs import write_outputs as write_outputs
