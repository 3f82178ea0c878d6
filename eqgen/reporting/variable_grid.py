"""The table of an equation's variables, units and bounds."""

import math
from collections.abc import Iterator

from eqgen.export.descriptions import describe_unit, describe_variable
from eqgen.export.document import Grid, Line, Math, UnitLabel
from eqgen.expressions import Bound, Equation, Number, Symbol
from eqgen.expressions.latex.printer import LatexPrinter
from eqgen.reporting.document import select_columns


def build_variable_grid(equation: Equation) -> Grid:
    """Return each variable with its unit and bounds, then the bounds on terms and ratios, without empty columns."""
    grid = Grid(("", "unit", "from", "to", ""), list(_iter_variable_rows(equation)), "llrrp")
    return select_columns(grid, [index for index, cells in enumerate(zip(*grid.rows, strict=True)) if any(cells)])


def _iter_variable_rows(equation: Equation) -> Iterator[list[Line]]:
    printer = LatexPrinter(equation.variables)

    def typeset_limits(bound: Bound | None) -> list[Line]:
        limits = (bound.low, bound.high) if bound else (-math.inf, math.inf)
        return [Math(printer.format_node(Number(limit))) if math.isfinite(limit) else "" for limit in limits]

    bounds = list(equation.validity)
    for variable in (equation.target, *equation.inputs):
        variable_bound = next((bound for bound in bounds if bound.expression == Symbol(variable.name)), None)
        bounds = [bound for bound in bounds if bound is not variable_bound]
        unit = UnitLabel("–" if variable.unit == "-" else describe_unit(variable))
        kind = "category" if variable.name in equation.categories else unit
        symbol = Math(printer.format_symbol(variable.name))
        yield [symbol, kind, *typeset_limits(variable_bound), describe_variable(variable)]
    for bound in bounds:
        yield [Math(printer.format_inline(bound.expression)), "", *typeset_limits(bound), ""]
