"""The workbook's first sheet: input cells, the live result, the range check, constants and intermediate terms."""

import math
from typing import Any

from eqgen.export.check_case import find_check_case
from eqgen.export.descriptions import describe_manual_checks, describe_variable, format_unit, list_export_notes
from eqgen.export.worksheet import CellPrinter, Sheet
from eqgen.expressions import Equation, Lookup, Variable, evaluate, to_text
from eqgen.expressions.ast.evaluation import evaluate_terms

INSIDE, OUTSIDE, INCOMPLETE, UNSTATED = "inside", "OUTSIDE", "input missing", "not stated"
_SHEET_NAME = "Calculator"
_FIRST_INPUT_ROW = 5
_HEADER_STYLES = ("", "right", "unit", "right", "right", "unit")
_COLUMN_WIDTHS = (18, 14, 11, 11, 11, 46)


class CalculatorSheet(Sheet):
    """The sheet for `equation`, whose piecewise parts must be named terms.

    `tables` has the ranges of each lookup's levels and constants, for formulas on any sheet.
    """

    def __init__(self, book: Any, equation: Equation) -> None:
        super().__init__(book, _SHEET_NAME)
        self.equation = equation
        self.result_row = _FIRST_INPUT_ROW + len(equation.inputs) + 2
        self.first_bound_row = self.result_row + 6
        row = self.first_bound_row + (len(equation.validity) + 2 if equation.validity else 0)
        self.table_rows: dict[Lookup, int] = {}
        self.tables: dict[Lookup, tuple[str, str]] = {}
        for node in (*(term.expression for term in equation.terms), equation.expression):
            if isinstance(node, Lookup) and node not in self.tables:
                last_row = row + len(node.constants) - 1
                self.tables[node] = f"{_SHEET_NAME}!$A${row}:$A${last_row}", f"{_SHEET_NAME}!$B${row}:$B${last_row}"
                self.table_rows[node], row = row, last_row + 3
        self.rows = {variable.name: _FIRST_INPUT_ROW + index for index, variable in enumerate(equation.inputs)}
        self.rows |= {term.variable.name: row + index for index, term in enumerate(equation.terms)}
        self.printer = CellPrinter(equation, {name: f"B{row}" for name, row in self.rows.items()}, self.tables)
        self.case = find_check_case(equation)
        self.values = evaluate_terms(equation.terms, self.case.inputs) if self.case else {}

    def write(self) -> None:
        equation = self.equation
        for column, width in enumerate(_COLUMN_WIDTHS):
            self.worksheet.set_column(column, column, width)
        self.worksheet.hide_gridlines(2)
        self.write_value(1, 0, f"Equation for {equation.target.name}", "title")
        self.write_value(2, 0, "Type in the yellow cells, in the units shown. Written by eqgen.", "note")
        warnings = [*(f"CAUTION. {text}" for text in equation.cautions), *describe_manual_checks(equation)]
        if statements := [*warnings, *list_export_notes(equation)]:  # In one cell, so that the inputs keep their rows.
            self._write_paragraph(3, "\n".join(statements), "warning" if warnings else "prose")
        self._write_inputs()
        self._write_result()
        self._write_bounds()
        self._write_lookup_tables()
        self._write_terms()

    def format_bound_check(self, index: int, value: str, sheet_prefix: str = f"{_SHEET_NAME}!") -> str:
        """Return the condition that the formula `value` is within the cells that hold the limits of bound `index`."""
        bound, row = self.equation.validity[index], self.first_bound_row + index
        checks = [f"{value}>={sheet_prefix}$D${row}"] * math.isfinite(bound.low)
        checks += [f"{value}<={sheet_prefix}$E${row}"] * math.isfinite(bound.high)
        return f"AND({', '.join(checks) or 'TRUE'})"

    def _write_inputs(self) -> None:
        titles = ("Input", "Value", "Unit", "Minimum", "Maximum", "Meaning")
        self.write_header(_FIRST_INPUT_ROW - 1, titles, _HEADER_STYLES)
        limits = {to_text(bound.expression): (bound.low, bound.high) for bound in self.equation.validity}
        for variable in self.equation.inputs:
            row, is_category = self.rows[variable.name], variable.name in self.equation.categories
            self._write_label(row, variable)
            self.write_value(row, 1, self.values.get(variable.name), "level input" if is_category else "input")
            for column, limit in enumerate(limits.get(variable.name, ()), start=3):
                self.write_value(row, column, limit, "note")
            if is_category:
                levels = next(table[0] for node, table in self.tables.items() if node.name == variable.name)
                self.worksheet.data_validation(f"B{row}", {"validate": "list", "source": f"={levels}"})

    def _write_result(self) -> None:
        equation, row, printer = self.equation, self.result_row, self.printer
        self.write_header(row - 1, ("Result", "Value", "Unit", "", "", "Meaning"), _HEADER_STYLES)
        self._write_label(row, equation.target)
        formula = printer.add_input_guard(printer.format_formula(equation.expression), "NA()")
        self.write_formula(row, 1, formula, self.case.result if self.case else "#N/A", "result")
        checks = f"F{self.first_bound_row}:F{self.first_bound_row + len(equation.validity) - 1}"
        flag = f'IF(COUNTIF({checks}, "{OUTSIDE}")>0, "{OUTSIDE}", "{INSIDE}")'
        flag, cached = (flag, INSIDE) if equation.validity else (f'"{UNSTATED}"', UNSTATED)
        self.write_value(row + 1, 0, "Range of validity")
        flag = printer.add_input_guard(flag, f'"{INCOMPLETE}"')
        self.write_formula(row + 1, 1, flag, cached if self.case else INCOMPLETE, "right")
        self.highlight_cells(f"B{row}:B{row + 1}", f'=OR($B${row + 1}="{OUTSIDE}", $B${row + 1}="{INCOMPLETE}")')
        self._write_paragraph(row + 3, f"{equation.target.name} = {to_text(equation.expression)}", "prose")

    def _write_bounds(self) -> None:
        for index, bound in enumerate(self.equation.validity):
            row = self.first_bound_row + index
            if index == 0:
                self.write_header(row - 1, ("Limit on", "Value", "", "Minimum", "Maximum", "Check"), _HEADER_STYLES)
            value = float(evaluate(bound.expression, self.values)) if self.case else math.nan
            self.write_value(row, 0, bound.label or to_text(bound.expression))
            self.write_formula(row, 1, self.printer.format_formula(bound.expression), value)
            self.write_value(row, 3, bound.low)
            self.write_value(row, 4, bound.high)
            flag = format_range_flag(self.format_bound_check(index, f"B{row}", sheet_prefix=""))
            self.write_formula(row, 5, flag, INSIDE if self.case else OUTSIDE, "unit")
            self.highlight_cells(f"A{row}:F{row}", f'=$F${row}="{OUTSIDE}"')

    def _write_lookup_tables(self) -> None:
        for node, first_row in self.table_rows.items():
            self.write_header(first_row - 1, (node.name, "Constant"), _HEADER_STYLES)
            for row, (level, constant) in enumerate(node.constants, start=first_row):
                self.write_value(row, 0, level, "level")
                self.write_value(row, 1, constant)

    def _write_terms(self) -> None:
        for index, term in enumerate(self.equation.terms):
            row, text, width = self.rows[term.variable.name], to_text(term.expression), _COLUMN_WIDTHS[-1]
            if index == 0:
                self.write_header(row - 1, ("Term", "Value", "Unit", "", "", "Meaning"), _HEADER_STYLES)
            self._write_label(row, term.variable, text if len(text) <= width else text[: width - 3] + "...")
            value = float(self.values.get(term.variable.name, math.nan))
            self.write_formula(row, 1, self.printer.format_formula(term.expression), value)

    def _write_label(self, row: int, variable: Variable, default_description: str = "") -> None:
        self.write_value(row, 0, variable.name)
        self.write_value(row, 2, format_unit(variable.unit), "unit")
        self.write_value(row, 5, describe_variable(variable) or default_description, "unit")

    def _write_paragraph(self, row: int, text: str, style: str) -> None:
        self.worksheet.merge_range(row - 1, 0, row - 1, len(_COLUMN_WIDTHS) - 1, "", self.styles[style])
        self.worksheet.set_row(row - 1, 15 * sum(1 + len(line) // 100 for line in text.split("\n")))
        self.write_value(row, 0, text, style)


def format_range_flag(condition: str) -> str:
    """Return a formula that gives INSIDE where `condition` holds, and OUTSIDE where it fails or is an error."""
    return f'IF(IFERROR({condition}, FALSE), "{INSIDE}", "{OUTSIDE}")'
