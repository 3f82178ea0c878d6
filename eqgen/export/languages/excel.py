"""Generates an Excel workbook: a calculator, and a sheet of tests with live predictions."""

import io
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eqgen.core.errors import InputError
from eqgen.export.calculator_sheet import INCOMPLETE, INSIDE, OUTSIDE, UNSTATED, CalculatorSheet, format_range_flag
from eqgen.export.descriptions import format_unit
from eqgen.export.formats import Format
from eqgen.export.worksheet import CellPrinter, Sheet
from eqgen.expressions import Columns, Equation, Variable
from eqgen.expressions.ast.evaluation import evaluate_terms, get_column
from eqgen.expressions.transforms.subexpressions import extract_piecewise_terms, split_long_expressions

_FIRST_ROW = 2
_MAX_ROW_COUNT, _MAX_COLUMN_COUNT = 1_048_576, 16_384
_ROW = "\0"  # The placeholder for the row number in a formula.


def to_excel(
    equation: Equation,
    columns: Columns | None = None,
    measured: ArrayLike | None = None,
    labels: Mapping[str, ArrayLike] | None = None,
    exclusions: ArrayLike = (),
) -> bytes:
    """Return the workbook. Without `columns`, the tests' inputs by identifier, their sheet has one row to fill down.

    `labels` has further columns by heading. `exclusions` has, for each test, the reason that it gets no ratio, or "".
    """
    import xlsxwriter

    equation.validate()
    equation = split_long_expressions(extract_piecewise_terms(equation.with_conditions_as_bounds()))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # So that the same equation gives the same file.
        calculator = CalculatorSheet(book, equation)
        calculator.write()
        if columns is None and calculator.case:
            columns = {name: [value] for name, value in calculator.case.inputs.items()}
        if columns is not None:
            _write_tests(Sheet(book, "Tests"), calculator, columns, measured, labels or {}, np.asarray(exclusions, str))
    return content.getvalue()


def _write_tests(
    sheet: Sheet,
    calculator: CalculatorSheet,
    columns: Columns,
    measured: Any,
    labels: Mapping[str, Any],
    exclusions: Any,
) -> None:
    """Write the columns: `labels`, `exclusions`, inputs, `measured`, prediction, ratio, range flag and terms."""
    from xlsxwriter.utility import xl_col_to_name

    equation = calculator.equation
    names = [variable.name for variable in equation.inputs]
    inputs = {n: np.asarray(get_column(n, columns), str if n in equation.categories else float) for n in names}
    row_count = max([1, *(np.size(columns[name]) for name in columns)]) if measured is None else np.size(measured)
    measured = np.full(row_count, np.nan) if measured is None else np.asarray(measured, float)
    is_excluded, exclusion_cell = exclusions != "", xl_col_to_name(len(labels)) + _ROW
    if is_excluded.any():
        labels = {**labels, "reason for exclusion": exclusions.tolist()}
    data = [*labels.items(), *((_format_heading(variable), inputs[variable.name]) for variable in equation.inputs)]
    data.append((_format_heading(equation.target, " test"), measured))
    first_term_index = len(data) + 3
    if row_count + _FIRST_ROW > _MAX_ROW_COUNT or first_term_index + len(equation.terms) > _MAX_COLUMN_COUNT:
        raise InputError("A sheet in Excel cannot hold so many tests or terms. Export without the tests.")

    indices = {name: index for index, name in enumerate(names, start=len(labels))}
    indices |= {term.variable.name: index for index, term in enumerate(equation.terms, start=first_term_index)}
    printer = CellPrinter(equation, {name: xl_col_to_name(i) + _ROW for name, i in indices.items()}, calculator.tables)
    test, prediction, _, flag = (xl_col_to_name(len(data) - 1 + offset) for offset in range(4))
    computed = list(_iter_formula_columns(calculator, printer, inputs, measured, test + _ROW, prediction + _ROW))

    for index, (_, values) in enumerate(data):
        for row, value in enumerate(np.asarray(values).tolist(), start=_FIRST_ROW):
            sheet.write_value(row, index, value, "label" if isinstance(value, str) else "default")
    for offset, (_, formula, values, style) in enumerate(computed):
        if offset in (1, 2) and is_excluded.any():  # Text as ratio and flag keeps the row out of AVERAGE and STDEV.
            formula = f'IF({exclusion_cell}="", {formula}, "excluded")'
            values = np.where(is_excluded, "excluded", values)
        for row, value in enumerate(np.broadcast_to(values, row_count).tolist(), start=_FIRST_ROW):
            sheet.write_formula(row, len(data) + offset, formula.replace(_ROW, str(row)), value, style)
    headings = [column[0] for columns in (data, computed) for column in columns]
    sheet.write_header(1, headings, ["right"] * len(headings))
    for index, heading in enumerate(headings):
        texts = [heading, *map(str, labels.get(heading, ()))]
        sheet.worksheet.set_column(index, index, min(max(*(len(text) + 2 for text in texts), 11), 30))
    sheet.highlight_cells(f"{flag}{_FIRST_ROW}:{flag}{_MAX_ROW_COUNT}", f'={flag}{_FIRST_ROW}="{OUTSIDE}"')
    sheet.worksheet.freeze_panes(1, 0)
    sheet.worksheet.set_landscape()
    sheet.worksheet.repeat_rows(0)


def _iter_formula_columns(
    calculator: CalculatorSheet, printer: CellPrinter, inputs: Columns, measured: Any, test: str, prediction: str
) -> Iterator[tuple[str, str, Any, str]]:
    """Yield each computed column's heading, formula, cached values and style. `test` and `prediction` are cells."""
    equation, categories = calculator.equation, calculator.equation.categories
    numbers = [values for name, values in inputs.items() if name not in categories]
    is_missing = np.any([np.zeros(len(measured), bool), *(~np.isfinite(values) for values in numbers)], axis=0)
    is_known = {name: np.isin(inputs[name], levels) for name, levels in categories.items()}
    is_invalid = np.any([is_missing, *(~mask for mask in is_known.values())], axis=0)
    inputs = {**inputs} | {name: np.where(mask, inputs[name], categories[name][0]) for name, mask in is_known.items()}

    predicted = np.where(is_invalid, np.nan, equation.evaluate(inputs))
    formula = printer.add_input_guard(printer.format_formula(equation.expression), "NA()")
    yield _format_heading(equation.target, " predicted"), formula, predicted, "computed"
    with np.errstate(all="ignore"):
        ratios = np.where(np.isnan(measured), "", (measured / predicted).astype(object))
    yield "test/predicted", f'IF(ISNUMBER({test}), {test}/{prediction}, "")', ratios, "ratio"

    quantities = (printer.format_formula(bound.expression) for bound in equation.validity)
    checks = ", ".join(calculator.format_bound_check(index, quantity) for index, quantity in enumerate(quantities))
    flag, cached = (format_range_flag(f"AND({checks})"), INSIDE) if checks else (f'"{UNSTATED}"', UNSTATED)
    flags = np.where(is_missing, INCOMPLETE, np.where(equation.outside(inputs), OUTSIDE, cached))
    yield "range of validity", printer.add_input_guard(flag, f'"{INCOMPLETE}"'), flags, "right"
    term_values = evaluate_terms(equation.terms, inputs)
    for term in equation.terms:
        values = np.where(is_invalid, np.nan, term_values[term.variable.name])
        yield _format_heading(term.variable), printer.format_formula(term.expression), values, "computed"


def _format_heading(variable: Variable, suffix: str = "") -> str:
    return variable.name + suffix + (f" [{format_unit(variable.unit)}]" if variable.unit else "")


FORMAT = Format(to_excel, "xlsx")
