"""Fits LaTeX to the page: breaks sums and products over lines, and extracts named terms from what cannot be broken."""

from collections.abc import Collection, Iterable

from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.nodes import ASSOCIATIVE_OPERATORS, Call, Expr, NamedTerm, call, walk
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.latex.printer import LatexPrinter, estimate_latex_width, format_reference_unit
from eqgen.expressions.transforms.subexpressions import TermExtractor, find_unused_letter

LINE_WIDTH = 31.0
"""In ems. LaTeX's standard classes have 32.5 to 34.5, and a Word page more."""
_OPERAND_MARGIN = 4.0
"""In ems: an operator, parentheses and the indent of a continuation line."""


def fit_to_page_width[E: BaseEquation](equation: E, excluded_terms: Collection[str] = ()) -> E:
    """Return a copy with more named terms wherever a fraction or a parenthesis would be wider than the page."""
    return _WideTermExtractor(equation).rewrite_equation(equation, excluded_terms)


def compute_available_width(symbols: Iterable[str]) -> float:
    """Return the ems that remain of a line after the aligned left-hand sides `symbols` and the equals sign."""
    return LINE_WIDTH - max(map(estimate_latex_width, symbols)) - estimate_latex_width("=")


def break_lines(printer: LatexPrinter, node: Expr, max_width: float) -> list[str]:
    """Return `node` on the fewest lines of `max_width` ems. Each continuation line starts with its operator."""
    first, *segments = printer.split_at_breakpoints(node)
    lines, width = [first], estimate_latex_width(first)
    for segment in segments:
        width += estimate_latex_width(segment)
        if width <= max_width:
            lines[-1] += segment
        else:
            lines.append(r"\times " + segment.removeprefix(r"\,") if segment.startswith(r"\,") else segment.lstrip())
            width = 1 + estimate_latex_width(lines[-1])
    return lines


def break_definition(printer: LatexPrinter, term: NamedTerm, max_width: float) -> list[str]:
    """Return the lines of the right-hand side of `term`, with its unit if it is a reference value."""
    *lines, last = break_lines(printer, term.expression, max_width)
    return [*lines, last + format_reference_unit(term)]


def format_alignment_rows(left: str, lines: list[str]) -> list[str]:
    return [f"{left} &= {lines[0]}", *(rf"&\quad {{}}{line}" for line in lines[1:])]


def format_aligned(rows: list[str]) -> str:
    if len(rows) == 1:
        return rows[0].replace(" &= ", " = ", 1)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def format_definition_rows(equation: BaseEquation) -> list[str]:
    """Return the alignment rows of the result and then of its named terms."""
    printer = LatexPrinter(equation.variables)
    *terms, result = equation.definitions
    sides = [(printer.format_symbol(term.variable.name), term) for term in (result, *terms)]
    width = compute_available_width(left for left, _ in sides)
    return [row for left, term in sides for row in format_alignment_rows(left, break_definition(printer, term, width))]


class _WideTermExtractor(TermExtractor):
    def __init__(self, equation: BaseEquation) -> None:
        super().__init__(find_unused_letter(equation, "ABCDEFG"))
        self.printer = LatexPrinter(equation.variables)
        symbols = [self.printer.format_symbol(term.variable.name) for term in equation.definitions]
        self.max_width = compute_available_width([*symbols, "A_{10}"])

    def rewrite_root(self, node: Expr) -> Expr:
        if not isinstance(node, Call) or self.estimate_width(node) <= self.max_width:
            return node
        return super().rewrite_root(node) if node.operator in ("+", "*") else self.reduce_width(node, self.max_width)

    def rewrite_operand(self, node: Expr) -> Expr:
        max_width = self.max_width - _OPERAND_MARGIN
        if not isinstance(node, Call) or self.estimate_width(node) <= max_width:
            return node
        is_breakable = node.operator in ("+", "*")
        return self.extract_term(self.rewrite_root(node)) if is_breakable else self.reduce_width(node, max_width)

    def reduce_width(self, node: Call, max_width: float) -> Call:
        """Extract terms from `node`, which cannot be broken over lines, until it is at most `max_width` ems wide."""
        operator, node = node.operator, node.map_operands(self.rewrite_operand)
        while self.estimate_width(node) > max_width:
            operands = node.operands
            if operator in ASSOCIATIVE_OPERATORS and len(operands) > 8:
                batches = [operands[start : start + 6] for start in range(0, len(operands), 6)]
                terms = (self.extract_term(self.rewrite_root(Call(operator, b))) if b[1:] else b[0] for b in batches)
                node = call(operator, *terms)
            elif candidates := [x for x in walk(*operands) if isinstance(x, Call) and not is_condition(x)]:
                widest = max(candidates, key=self.estimate_width)
                node = _replace_subtree(node, widest, self.extract_term(widest))
            elif operator in ASSOCIATIVE_OPERATORS and len(operands) > 2:
                node = call(operator, self.extract_term(Call(operator, operands[:2])), *operands[2:])
            else:
                break
        return node

    def estimate_width(self, node: Expr) -> float:
        return estimate_latex_width(self.printer.format_node(node))


def _replace_subtree(node: Call, old: Expr, new: Expr) -> Call:
    return node.map_operands(lambda x: new if x == old else _replace_subtree(x, old, new) if isinstance(x, Call) else x)
