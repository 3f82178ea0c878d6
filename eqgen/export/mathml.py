"""Renders an equation as MathML, which browsers typeset without a script, a font or the network."""

from html import escape

from eqgen.expressions import Equation, Lookup, NamedTerm, Number
from eqgen.expressions.latex.layout import fit_to_page_width
from eqgen.expressions.latex.printer import LatexPrinter, format_reference_unit
from eqgen.expressions.transforms.subexpressions import extract_piecewise_terms


def to_mathml(equation: Equation) -> str:
    """Return a <div class="formula"> for the result and for each named term. Lines wrap between terms and factors."""
    equation.validate()
    equation = fit_to_page_width(extract_piecewise_terms(equation))
    printer = LatexPrinter(equation.variables)
    *terms, result = equation.definitions
    return "\n".join(f'<div class="formula">{_render_definition(printer, term)}</div>' for term in (result, *terms))


def convert_latex_to_mathml(latex: str) -> str:
    """Return one <math> element. `latex` must come from eqgen's printer, as it is not sanitized."""
    from latex2mathml.converter import convert

    markup = convert(latex.replace("<", r"\lt ").replace(">", r"\gt "))  # The converter does not escape them.
    return markup.replace(' xmlns="http://www.w3.org/1998/Math/MathML" display="inline"', ' displaystyle="true"')


def _render_definition(printer: LatexPrinter, term: NamedTerm) -> str:
    left, node = printer.format_symbol(term.variable.name), term.expression
    if isinstance(node, Lookup):
        category = convert_latex_to_mathml(printer.format_symbol(node.name))
        cases = ((f"{left} = {printer.format_node(Number(value))}", escape(level)) for level, value in node.constants)
        return "<br>".join(f"{convert_latex_to_mathml(latex)} if {category} is “{level}”" for latex, level in cases)
    first, *others = printer.split_at_breakpoints(node)
    first += format_reference_unit(term)
    # The empty group keeps a leading sign spaced as an operator.
    return "<wbr>".join(map(convert_latex_to_mathml, [f"{left} = {first}", *("{}" + piece for piece in others)]))
