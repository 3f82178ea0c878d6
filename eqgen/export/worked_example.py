"""Builds the worked example of a clause: rounded inputs, each step, and the result."""

from collections.abc import Iterator, Mapping
from itertools import batched

from eqgen.export.check_case import find_check_case
from eqgen.export.document import Block, Display, Grid, Heading, Line, Math, Paragraph, Span, UnitLabel
from eqgen.expressions import Equation, NamedTerm, Number, Variable, collect_names, substitute
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.latex.layout import LINE_WIDTH, break_lines, compute_available_width, format_alignment_rows
from eqgen.expressions.latex.printer import LatexPrinter, estimate_latex_width, format_reference_unit
from eqgen.expressions.transforms.subexpressions import is_piecewise

_MAX_SUBSTITUTED_STEPS, _SIGNIFICANT_DIGITS = 6, 5


def build_worked_example(equation: Equation, printer: LatexPrinter) -> Iterator[Block]:
    if not equation.inputs or not (case := find_check_case(equation)):
        return
    yield Heading("Worked example")
    spans: list[Span] = []
    for variable in equation.inputs:
        separator = " and " if variable is equation.inputs[-1] else ", "
        spans += [separator if spans else "Take ", *_typeset_value(printer, variable, case.inputs[variable.name])]
    yield Paragraph((*spans, ". Then"))
    steps = equation.definitions
    names, exact = [step.variable.name for step in steps], evaluate_terms(steps, case.inputs)
    values = {name: Number(float(value)) for name, value in case.inputs.items() if not isinstance(value, str)}
    values |= {name: Number(float(f"{exact[name]:.{_SIGNIFICANT_DIGITS}g}")) for name in names}
    computed = [step for step in steps if step is steps[-1] or not isinstance(step.expression, Number)]
    if len(computed) <= _MAX_SUBSTITUTED_STEPS:
        max_width = compute_available_width(map(printer.format_symbol, names))
        yield Display([row for step in computed for row in _typeset_step(printer, step, values, max_width)])
    else:
        entries = [f"{printer.format_symbol(name)} = {printer.format_node(values[name])}" for name in names[:-1]]
        column_count = max(int(LINE_WIDTH / (max(map(estimate_latex_width, entries)) + 1)), 1)
        cells: list[Line] = [*map(Math, entries), *[""] * (-len(entries) % column_count)]
        yield Grid((), list(batched(cells, column_count, strict=True)), "l" * column_count)
    yield Paragraph(("so that ", *_typeset_value(printer, equation.target, values[equation.target.name].value), "."))


def _typeset_value(printer: LatexPrinter, variable: Variable, value: float | str) -> tuple[Span, ...]:
    symbol = printer.format_symbol(variable.name)
    if isinstance(value, str):
        return Math(symbol), f" as “{value}”"
    quantity = Math(f"{symbol} = {printer.format_node(Number(value))}")
    return (quantity,) if variable.unit in ("", "-") else (quantity, "\N{NO-BREAK SPACE}", UnitLabel(variable.unit))


def _typeset_step(printer: LatexPrinter, step: NamedTerm, values: Mapping[str, Number], max_width: float) -> list[str]:
    """Return the rows for `step`: its formula with `values` substituted, unless trivial or too wide, and its value."""
    symbol, value = printer.format_symbol(step.variable.name), printer.format_node(values[step.variable.name])
    if is_piecewise(step.expression) or not collect_names(step.expression):
        return format_alignment_rows(symbol, [value + format_reference_unit(step)])
    lines = break_lines(printer, substitute(step.expression, values), max_width)
    if lines == [value] or max(map(estimate_latex_width, lines)) > max_width:
        return format_alignment_rows(symbol, [value])
    if len(lines) == 1 and estimate_latex_width(f"{lines[0]} = {value}") <= max_width:
        return format_alignment_rows(symbol, [f"{lines[0]} = {value}"])
    return [*format_alignment_rows(symbol, lines), f"&= {value}"]
