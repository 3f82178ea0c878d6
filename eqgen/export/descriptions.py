"""The descriptions of an equation's variables, units and conditions that all exports share."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from eqgen.export.document import Line, Math, Span, UnitLabel
from eqgen.expressions import Call, Equation, Expr, Lookup, Variable
from eqgen.expressions.ast.conditions import normalize_condition
from eqgen.expressions.latex.printer import LatexPrinter
from eqgen.expressions.notes import format_condition_with_units, list_notes
from eqgen.expressions.validity.conditions import Condition

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# A name without a subscript could be a word, so it counts only as in "0.04 for d," and "reference value of d,".
_SYMBOL_IN_TEXT = re.compile(r"(\b[A-Za-z][A-Za-z0-9]*_\w+|(?:(?<=[0-9] for )|(?<=value of ))\w+(?=[,.]| and ))")


def describe_variable(variable: Variable) -> str:
    """Return the description, or else the column header if it has more than the name and the unit."""
    label = get_header_label(variable)
    return variable.description or ("" if label in ("", variable.name) else f"tabulated as {label}")


def get_header_label(variable: Variable) -> str:
    """Return the column header without its unit, in any case and with or without "^" (Mpa, N/mm2)."""
    unit = re.escape(variable.unit).replace(r"\^", r"\^?")
    return re.sub(rf"(?i)[\[(]{unit}[\])]$", "", variable.header).strip()


def describe_unit(variable: Variable) -> str:
    return {"": "unit not stated", "-": "dimensionless"}.get(variable.unit, variable.unit)


def describe_values(equation: Equation, variable: Variable, quote: Callable[[str], str]) -> str:
    """Return the unit of `variable`, or its levels as literals from `quote`, and then its description."""
    levels = equation.categories.get(variable.name)
    values = describe_unit(variable) if levels is None else "one of " + ", ".join(map(quote, levels))
    return "; ".join(filter(None, [values, describe_variable(variable)]))


def format_unit(unit: str) -> str:
    """Return kg/m³ for kg/m^3, and kN·m for kN*m."""
    return re.sub(r"\^(-?[0-9]+)(?![.0-9])", lambda power: power[1].translate(_SUPERSCRIPTS), unit).replace("*", "·")


def format_sections(sections: Mapping[str, Sequence[str]], wrap: Callable[[str], list[str]]) -> Iterator[str]:
    """Yield the lines of a comment: for each section with entries, an empty line, the title and the wrapped entries."""
    for title, entries in sections.items():
        if entries:
            yield from ["", f"{title}:", *(line for entry in entries for line in wrap(entry))]


def list_export_notes(equation: Equation) -> list[str]:
    """Return the equation's notes. An export is read without the report, so they say if there is no safety margin."""
    return [*["It is a best fit to tests, with no margin of safety."] * equation.is_best_fit, *list_notes(equation)]


def describe_manual_checks(equation: Equation) -> list[str]:
    """Return a sentence for each condition that `with_conditions_as_bounds` left, as it needs other inputs."""
    conditions = map(format_condition_with_units, equation.conditions)
    return [f"It holds only for {condition}, which you must check yourself." for condition in conditions]


def typeset_condition(equation: Equation, condition: Condition) -> Line:
    """Return `condition` as a sentence, with the unit of each variable that the list of symbols lacks."""
    unlisted = [variable for variable in equation.condition_inputs if variable in condition.variables]
    printer = LatexPrinter({variable.name: variable for variable in (*unlisted, *equation.variables)}.values())
    spans = ["It holds only where ", *_iter_condition_spans(normalize_condition(condition.expression), printer)]
    for variable in unlisted:
        if variable.unit.strip("-"):
            spans += [", with ", Math(printer.format_symbol(variable.name)), " in ", UnitLabel(variable.unit)]
    return (*spans, ".")


def typeset_note(equation: Equation, note: str) -> tuple[Span, ...]:
    """Return `note` with each of the symbols of `equation` that `_SYMBOL_IN_TEXT` finds as `Math`."""
    parts = list[Span](_SYMBOL_IN_TEXT.split(note))
    symbols = LatexPrinter(equation.variables).symbols if len(parts) > 1 else {}
    parts[1::2] = [Math(symbols[str(name)]) if name in symbols else name for name in parts[1::2]]
    return tuple(filter(None, parts))


def _iter_condition_spans(node: Expr, printer: LatexPrinter, is_nested: bool = False) -> Iterator[Span]:
    """Yield levels as text spans, which renderers escape, and the rest as `Math`."""
    match node:
        case Call("and" | "or" as operator, operands):
            yield from ["("] * is_nested
            for index, operand in enumerate(operands):
                yield from [f" {operator} "] * bool(index)
                yield from _iter_condition_spans(operand, printer, is_nested=True)
            yield from [")"] * is_nested
        case Call("is" | "is not" as operator, (Lookup(name, constants),)):
            yield from (Math(printer.format_symbol(name)), f" {operator} “{constants[0][0]}”")
        case _:
            yield Math(printer.format_inline(node))
