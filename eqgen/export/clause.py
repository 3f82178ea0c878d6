"""Builds a design clause: formula, list of symbols, constants, range of validity and worked example."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import batched, groupby, permutations

from eqgen.core.errors import InputError
from eqgen.export import descriptions
from eqgen.export.annotation import copy_annotations, replace_variables
from eqgen.export.document import Block, Display, Grid, Heading, Line, Math, Paragraph, UnitLabel
from eqgen.export.term_families import ONE, SUM, FamilyMember, find_term_families
from eqgen.export.worked_example import build_worked_example
from eqgen.expressions import Bound, Equation, Expr, Lookup, NamedTerm, Number, Symbol, Variable, call, to_latex_symbol
from eqgen.expressions.ast.names import get_latex_symbol
from eqgen.expressions.latex import layout
from eqgen.expressions.latex.printer import LatexPrinter, estimate_latex_width
from eqgen.expressions.text.printer import format_float, round_directed
from eqgen.expressions.transforms.short_constants import is_within_rounding
from eqgen.expressions.transforms.subexpressions import extract_piecewise_terms, find_unused_letter

_MAX_SYMBOL_WIDTH, _COLUMN_GAP = 7.0, 1.3  # In ems.
_MAX_UNPACKED_TERMS, _MAX_DECIMAL_LENGTH, _LIMIT_DIGITS = 12, 12, 6


def build_clause(equation: Equation, converted: Equation | None = None) -> list[Block]:
    """Return the clause of `equation`. With `converted`, its form in other units, each part is given for both."""
    if converted:
        _check_conversion(equation, converted)
    equations = [equation, copy_annotations(equation, converted)] if converted else [equation]
    versions = [_lay_out(member) for member in equations]
    labels = [_label_units(first, second) for first, second in permutations(equations, 2)] or [[]]
    cautions = dict.fromkeys(caution for member in equations for caution in member.cautions)
    blocks: list[Block] = [Paragraph(f"CAUTION. {caution}") for caution in cautions]
    for label, (_, _, formulas) in zip(labels, versions, strict=True):
        blocks += [*label, *formulas]
    laid_out, printer, _ = versions[0]
    other_units = {variable.name: variable.unit for variable in equations[-1].variables}
    blocks += [Paragraph("where"), Grid((), list(_iter_symbol_rows(laid_out, printer, other_units)), "lp")]
    blocks += _build_validity_blocks([member for member, _, _ in versions], printer)
    if notes := dict.fromkeys(note for member in equations for note in descriptions.list_export_notes(member)):
        blocks += [Heading("Notes"), *(Paragraph(descriptions.typeset_note(laid_out, note)) for note in notes)]
    return [*blocks, *(block for member, printer, _ in versions for block in build_worked_example(member, printer))]


def _check_conversion(equation: Equation, converted: Equation) -> None:
    """Raise InputError unless `converted` has the symbols of `equation` and, but for rounding, its values."""
    names, converted_names = ([v.name for v in member.variables] for member in (equation, converted))
    units = {b.name: b.unit for a, b in zip(equation.variables, converted.variables, strict=False) if a.unit != b.unit}
    if names != converted_names or not units or not is_within_rounding(converted, equation.in_units(units)):
        raise InputError("The second equation is not the first in other units. Give the file that eqgen convert wrote.")


def _label_units(equation: Equation, other: Equation) -> list[Block]:
    """Return a line that names the units in which `equation` differs from `other`."""
    pairs = zip(equation.variables, other.variables, strict=True)
    units = dict.fromkeys(own.unit for own, theirs in pairs if own.unit != theirs.unit)
    spans = [span for unit in units for span in (", ", UnitLabel(unit))]
    return [Paragraph(("In ", *spans[1:], ":"))]


def _lay_out(equation: Equation) -> tuple[Equation, LatexPrinter, list[Block]]:
    """Return `equation` with the terms that its layout adds, its printer, and the blocks of its formula."""
    equation.validate()
    equation = extract_piecewise_terms(_shorten_symbols(_derive_reference_symbols(equation)))
    families = find_term_families(equation.terms)
    tabulated = {member.term.variable.name for family in families for member in family}
    equation = layout.fit_to_page_width(equation, excluded_terms=tabulated)
    printer = LatexPrinter(equation.variables)
    result = NamedTerm(equation.target, equation.expression)
    lookups = [term for term in (*equation.terms, result) if isinstance(term.expression, Lookup)]
    displayed = [term for term in equation.terms if term.variable.name not in tabulated and term not in lookups]
    displayed.sort(key=lambda term: isinstance(term.expression, Number))
    blocks = [
        *([] if result in lookups else [Display(_typeset_terms(printer, [result]), is_numbered=True)]),
        *((Paragraph("with"), Display(_typeset_terms(printer, displayed))) if displayed else ()),
        *(block for family in families for block in _build_family_blocks(equation, printer, family)),
        *(block for term in lookups for block in _build_lookup_blocks(printer, term)),
    ]
    return equation, printer, blocks


def _derive_reference_symbols(equation: Equation) -> Equation:
    """Return a copy in which a reference value such as fc_0 is typeset as its input is, with one more subscript."""
    inputs = {f"{variable.name}_0": get_latex_symbol(variable) for variable in equation.inputs}
    replacements = {
        variable: replace(variable, latex=f"{match[1]}_{{{match[2]},0}}")
        for variable in (term.variable for term in equation.terms)
        if variable.latex in ("", to_latex_symbol(variable.name))
        if (match := re.fullmatch(r"([^_]+)_\{([^_]+)\}", inputs.get(variable.name, "")))
    }
    return replace_variables(equation, replacements)


def _shorten_symbols(equation: Equation) -> Equation:
    """Return a copy in which each symbol that is too wide for a formula is x_1, x_2, ..., described by its header."""
    letter = find_unused_letter(equation, "xzuv")
    wide_variables = [v for v in equation.variables if estimate_latex_width(get_latex_symbol(v)) > _MAX_SYMBOL_WIDTH]
    replacements = {
        v: replace(v, latex=f"{letter}_{{{number}}}", description=v.description or v.header or v.name)
        for number, v in enumerate(wide_variables, start=1)
    }
    return replace_variables(equation, replacements)


def _typeset_terms(printer: LatexPrinter, terms: Sequence[NamedTerm]) -> list[str]:
    """Return the alignment rows. If there are many `terms`, short ones with the same initial share a row."""
    symbols = [printer.format_symbol(term.variable.name) for term in terms]
    max_width = layout.compute_available_width(symbols)
    rows: list[str] = []
    row_initial = ""
    for symbol, term in zip(symbols, terms, strict=True):
        lines, initial = layout.break_definition(printer, term, max_width), term.variable.name[0]
        merged = rf"{rows[-1]},\qquad {symbol} = {lines[0]}" if initial == row_initial and len(lines) == 1 else ""
        if merged and estimate_latex_width(merged.partition("&=")[2]) <= max_width:
            rows[-1] = merged
        else:
            rows += layout.format_alignment_rows(symbol, lines)
            row_initial = initial if len(terms) > _MAX_UNPACKED_TERMS and len(lines) == 1 else ""
    return rows


def _build_family_blocks(equation: Equation, printer: LatexPrinter, family: list[FamilyMember]) -> Iterator[Block]:
    """Yield one indexed formula for all members of `family`, and the tables of their weights."""
    first, last = family[0], family[-1]
    letter, index = find_unused_letter(equation, "wpqu"), find_unused_letter(equation, "ijn")
    quantities = list(dict.fromkeys(quantity for member in family for quantity in member.weights if quantity != ONE))
    weights = {quantity: f"{letter}_{{{index},{number}}}" for number, quantity in enumerate([ONE, *quantities])}
    total = f"{find_unused_letter(equation, 'strh')}_{{{index}}}"
    family_printer = LatexPrinter(equation.variables)
    family_printer.symbols |= {SUM.name: total} | {weight: weight for weight in weights.values()}
    left = re.sub(r"_\{[0-9]+\}$", f"_{{{index}}}", printer.format_symbol(first.term.variable.name))
    weighted_sum = call("+", Symbol(weights[ONE]), *(call("*", Symbol(weights[q]), q) for q in quantities))
    lines = layout.break_lines(family_printer, weighted_sum, layout.compute_available_width([left, total]))
    rows = layout.format_alignment_rows(left if first.template == SUM else total, lines)
    if first.template != SUM:
        rows = [*layout.format_alignment_rows(left, [family_printer.format_node(first.template)]), *rows]
    yield Paragraph(("and, for ", Math(rf"{index} = {first.number}, \dots, {last.number}"), ","))
    yield Display(rows)
    table = [[index, *(str(member.number) for member in family)]]
    for quantity, weight in weights.items():
        table.append([weight, *(_format_weight(printer, member.weights.get(quantity, 0.0)) for member in family)])
    # The longer dimension runs down the page.
    yield from _split_table(*(table if len(family) > len(weights) else zip(*table, strict=True)))


def _format_weight(printer: LatexPrinter, value: float) -> str:
    """Return `value` in fixed-point notation, which aligns better in a table, unless that is long."""
    text = f"{Decimal(format_float(value)):f}"
    return text if len(text) <= _MAX_DECIMAL_LENGTH else printer.format_node(Number(value))


def _split_table(labels: Sequence[str], *columns: Sequence[str]) -> Iterator[Grid]:
    """Yield `columns` as tables of about equal size that fit the page, each starting with the column `labels`."""
    label_width, *widths = (max(map(estimate_latex_width, cells)) + _COLUMN_GAP for cells in (labels, *columns))
    table_count = math.ceil(len(columns) / max(int((layout.LINE_WIDTH - label_width) / max(widths)), 1))
    for batch in batched(columns, math.ceil(len(columns) / table_count), strict=False):
        header, *rows = (list(map(Math, row)) for row in zip(labels, *batch, strict=True))
        yield Grid(header, rows, "r" * len(header))


def _build_lookup_blocks(printer: LatexPrinter, term: NamedTerm) -> Iterator[Block]:
    assert isinstance(term.expression, Lookup)
    symbol, category = (Math(printer.format_symbol(name)) for name in (term.variable.name, term.expression.name))
    yield Paragraph(("with ", symbol, " according to ", category, ":"))
    rows = [(level, Math(printer.format_node(Number(constant)))) for level, constant in term.expression.constants]
    yield Grid((category, symbol), rows, "pr")


def _iter_symbol_rows(
    equation: Equation, printer: LatexPrinter, other_units: Mapping[str, str]
) -> Iterator[tuple[Line, Line]]:
    """Yield each symbol and its description. Three or more similar terms share one row."""
    terms = [t.variable for t in equation.terms if t.variable.unit or descriptions.describe_variable(t.variable)]
    runs = [[variable] for variable in (equation.target, *equation.inputs)]
    for run in [*runs, *(list(run) for _, run in groupby(terms, _get_family_key))]:
        symbols = [Math(printer.format_symbol(variable.name)) for variable in run]
        if len(run) < 3:
            yield from zip(symbols, (_describe_symbol(equation, v, other_units) for v in run), strict=True)
        else:
            family = replace(run[0], description=_get_family_key(run[0])[2], header="")
            yield (symbols[0], " to ", symbols[-1]), _describe_symbol(equation, family, other_units)


def _get_family_key(variable: Variable) -> tuple[str, str, str]:
    """Return a stem, unit and description that are equal for "H_1, output of rule 1" and "H_2, output of rule 2"."""
    stem, _, number = variable.name.rpartition("_")
    description = re.sub(rf"\brule {number}$", "each rule", descriptions.describe_variable(variable))
    return stem if number.isdigit() else variable.name, variable.unit, description


def _describe_symbol(equation: Equation, variable: Variable, other_units: Mapping[str, str]) -> Line:
    repeats_header = to_latex_symbol(descriptions.get_header_label(variable)) == variable.latex
    description = variable.description if repeats_header else descriptions.describe_variable(variable)
    if variable.name in equation.categories:
        return description or "a category, as in the table"
    if variable.unit in ("", "-"):
        return ", ".join(filter(None, [description, descriptions.describe_unit(variable)]))
    other_unit = other_units.get(variable.name, variable.unit)
    alternative = () if other_unit == variable.unit else (" or ", UnitLabel(other_unit))
    spans = descriptions.typeset_note(equation, f"{description}, in " if description else "in ")
    return *spans, UnitLabel(variable.unit), *alternative


def _build_validity_blocks(equations: Sequence[Equation], printer: LatexPrinter) -> Iterator[Block]:
    """Yield one table of bounds, with columns for each of `equations`, and then their distinct conditions."""
    yield Heading("Range of validity")
    if equations[0].validity:
        yield Paragraph("The equation holds only in the units above, and within all of these limits.")
        yield from _tabulate_bounds(equations, printer)
    elif not equations[0].conditions:
        yield Paragraph("No range has been stated for this equation.")
    lines = (
        descriptions.typeset_condition(member, condition) for member in equations for condition in member.conditions
    )
    yield from map(Paragraph, dict.fromkeys(lines))


def _tabulate_bounds(equations: Sequence[Equation], printer: LatexPrinter) -> Iterator[Grid]:
    """A conversion can change a bound's expression, and then each of `equations` gets its own table."""
    if len({tuple(bound.expression for bound in member.validity) for member in equations}) > 1:
        for member in equations:
            yield from _tabulate_bounds([member], printer)
        return
    header: list[Line] = ["Quantity"]
    rows: list[list[Line]] = [[Math(printer.format_inline(bound.expression))] for bound in equations[0].validity]
    for member in equations:
        units: dict[Expr, str] = {Symbol(variable.name): variable.unit.strip("-") for variable in member.variables}
        has_units = any(units.get(bound.expression) for bound in member.validity)
        header += ["Minimum", "Maximum", "Unit"][: 2 + has_units]
        for row, bound in zip(rows, member.validity, strict=True):
            row += [Math(printer.format_node(Number(x))) if math.isfinite(x) else "none" for x in _round_inward(bound)]
            row += [UnitLabel(units.get(bound.expression, ""))] * has_units
    unit_align = "p" if len(equations) == 1 else "l"
    yield Grid(header, rows, "l" + "".join(unit_align if title == "Unit" else "r" for title in header[1:]))


def _round_inward(bound: Bound) -> tuple[float, float]:
    """Return the limits rounded so that the printed range is never wider. A network's have all its tests' digits."""
    low = round_directed(bound.low, _LIMIT_DIGITS, upward=True)
    high = round_directed(bound.high, _LIMIT_DIGITS, upward=False)
    return (low, high) if low <= high else (bound.low, bound.high)
