"""Writes the cells of an Excel worksheet, and prints expressions as cell formulas."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from eqgen.core.errors import InputError
from eqgen.expressions import Call, Equation, Expr, Lookup
from eqgen.expressions.ast.conditions import split_branches
from eqgen.expressions.text.printer import Fragment, Precedence, Printer, format_float

_INPUT = {"bg_color": "#FFF9DB", "border": 1, "border_color": "#BFBFBF", "align": "right"}
_COMPUTED = {"num_format": "[>=1000]0.0;[>=1]0.000;General"}  # Never fewer than four digits.
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#EDEFF2"}
_STYLES: dict[str, dict[str, Any]] = {
    "default": {},
    "title": {"bold": True, "font_size": 14},
    "header": _HEADER,
    "header right": _HEADER | {"align": "right"},
    "note": {"font_color": "#595959"},
    "prose": {"font_color": "#595959", "text_wrap": True, "valign": "top"},
    "warning": {"font_color": "#9C0006", "bold": True, "text_wrap": True, "valign": "top"},
    "unit": {"indent": 1},
    "header unit": _HEADER | {"indent": 1},
    "input": _INPUT,
    "level input": _INPUT | {"num_format": "@"},  # Or Excel would turn a level such as 1-2 into a date.
    "level": {"num_format": "@"},
    "label": {"num_format": "@", "align": "right"},
    "computed": _COMPUTED,
    "right": {"align": "right"},
    "result": _COMPUTED | {"bold": True, "border": 1, "border_color": "#BFBFBF", "bg_color": "#E2EFDA"},
    "ratio": {"num_format": "0.000", "align": "right"},
    "highlight": {"font_color": "#9C0006", "bg_color": "#FFC7CE", "bold": True},
}
_MAX_FORMULA_LENGTH = 8192 - 100  # Excel's limit, less a margin for the enclosing checks.


class Sheet:
    """A new sheet `name` in the xlsxwriter workbook `book`. Rows count from 1, as in an address, and columns from 0."""

    def __init__(self, book: Any, name: str) -> None:
        self.styles = {style: book.add_format(properties) for style, properties in _STYLES.items()}
        self.worksheet = book.add_worksheet(name)
        self.worksheet.set_paper(9)  # A4
        self.worksheet.fit_to_pages(1, 0)

    def write_value(self, row: int, column: int, value: str | float | None, style: str = "default") -> None:
        """Write `value`. A string is never interpreted as a formula, and a non-finite number leaves a blank."""
        if isinstance(value, str):
            self.worksheet.write_string(row - 1, column, value, self.styles[style])
        elif value is not None and math.isfinite(value):
            self.worksheet.write_number(row - 1, column, value, self.styles[style])
        else:
            self.worksheet.write_blank(row - 1, column, None, self.styles[style])

    def write_formula(self, row: int, column: int, formula: str, value: str | float, style: str = "computed") -> None:
        """Write `formula` with its cached `value`, for readers that do not recalculate."""
        cached = value if isinstance(value, str) or math.isfinite(value) else "#NUM!"
        self.worksheet.write_formula(row - 1, column, f"={formula}", self.styles[style], cached)

    def write_header(self, row: int, titles: Sequence[str], styles: Sequence[str]) -> None:
        for column, (title, style) in enumerate(zip(titles, styles, strict=False)):
            self.write_value(row, column, title, f"header {style}".strip())

    def highlight_cells(self, cells: str, condition: str) -> None:
        """Colour the range `cells` red while `condition`, which is written for its first cell, holds."""
        rule = {"type": "formula", "criteria": condition, "format": self.styles["highlight"]}
        self.worksheet.conditional_format(cells, rule)


class CellPrinter(Printer):
    """Prints cell formulas. They use addresses, so that no symbol is mistaken for a cell or for another symbol.

    `cells` has the address of each variable, and `tables` the ranges of each lookup's levels and constants.
    """

    signs = MappingProxyType({"==": "=", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="})
    functions = MappingProxyType({"and": "AND({})", "or": "OR({})"})
    pi = "PI()"
    minus_before_power = True

    def __init__(self, equation: Equation, cells: Mapping[str, str], tables: Mapping[Lookup, tuple[str, str]]) -> None:
        self.cells, self.tables = cells, tables
        self._numeric_cells = [cells[v.name] for v in equation.inputs if v.name not in equation.categories]

    def format_formula(self, node: Expr) -> str:
        formula = self.format_node(node)
        if len(formula) > _MAX_FORMULA_LENGTH:
            raise InputError("A formula is too long for a cell in Excel. Give names to some of its parts.")
        return formula

    def add_input_guard(self, formula: str, fallback: str) -> str:
        """Return `formula`, giving `fallback` unless every numeric input is a number: a blank would count as 0."""
        cells = self._numeric_cells
        return f"IF(COUNT({', '.join(cells)})<{len(cells)}, {fallback}, {formula})" if cells else formula

    def format_function(self, name: str, operands: list[str]) -> Fragment:
        return super().format_function(name.upper(), operands)

    def format_number(self, value: float) -> str:
        return format_float(value).upper()

    def format_constant(self, value: float) -> Fragment:
        return super().format_constant(value) if math.isfinite(value) else ("NA()", Precedence.ATOM)

    def format_symbol(self, name: str) -> str:
        return self.cells[name]

    def format_branches(self, node: Call) -> Fragment:
        pairs, default = split_branches(node)
        prefix = "".join(f"IF({self.format_node(condition)}, {self.format_node(value)}, " for condition, value in pairs)
        return prefix + self.format_node(default) + ")" * len(pairs), Precedence.ATOM

    def format_lookup(self, node: Lookup) -> Fragment:
        # VLOOKUP and MATCH would ignore case, and treat * and ? as wildcards. An unknown level divides by zero.
        levels, constants = self.tables[node]
        matches = f"EXACT({levels}, {self.cells[node.name]})"
        return f"SUMPRODUCT({matches}*{constants})/SUMPRODUCT({matches}*1)", Precedence.PRODUCT
