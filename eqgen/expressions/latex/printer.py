"""Prints formulas as LaTeX that needs only amsmath, in source order, and estimates their typeset width."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from types import MappingProxyType

from eqgen.expressions.ast.conditions import split_branches
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.expressions.ast.names import escape_latex, get_latex_symbol, to_latex_symbol
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    Lookup,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    call,
    get_operands,
    join_operands,
)
from eqgen.expressions.ast.normalization import split_sign
from eqgen.expressions.text.printer import Fragment, Precedence, Printer, format_float
from eqgen.expressions.validity.bounds import Bound

_COMMANDS = {"log10": "log_{10}", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_BEFORE_CONNECTIVE = re.compile(r"(?= \\text\{ (?:and|or) \})")
_LEADING_NUMBER = re.compile(r"(\\frac\{)?[0-9]")
_TOKEN = re.compile(r"\\(?:begin|end)\{cases\}|\\(?:left|right)(?![a-z]).|\\[A-Za-z]+|\\.|\S")
_SCRIPT_SCALE = 0.82
_MAX_CONDITION_WIDTH = 15.0  # All widths are in ems of Computer Modern.
_TOKEN_WIDTHS = {
    **dict.fromkeys(["+", "-", r"\times"], 1.23),
    **dict.fromkeys(["=", "<", ">", r"\le", r"\ge", r"\ne"], 1.34),
    **dict.fromkeys([r"\left(", r"\right)", r"\left|", r"\right|", "m", "w"], 0.88),
    **dict.fromkeys(["M", "W", r"\sqrt", "&", r"\ln", r"\end{cases}"], 1.1),
    **dict.fromkeys([".", "'", "i", "l", "t", "\\ "], 0.36),
    **dict.fromkeys([r"\exp", r"\log", r"\sin", r"\cos", r"\tan"], 1.7),
    **dict.fromkeys([r"\min", r"\max", r"\tanh"], 2.15),
    **dict.fromkeys([r"\arcsin", r"\arccos", r"\arctan"], 3.0),
    **dict.fromkeys("0123456789/,()", 0.5),
    r"\,": 0.17,
    r"\qquad": 2.0,
    r"\mathrm": 0.0,
    r"\text": 0.7,  # For the spaces in its argument.
}


class LatexPrinter(Printer):
    functions = MappingProxyType({"abs": r"\left|{}\right|", "not": r"\text{{not }}\left({}\right)"})
    signs = MappingProxyType(
        {"<=": r" \le ", ">=": r" \ge ", "==": " = ", "!=": r" \ne ", "and": r" \text{ and } ", "or": r" \text{ or } "}
    )
    brackets = r"\left({}\right)"

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.symbols = {variable.name: get_latex_symbol(variable) for variable in variables}
        glyphs = {name: re.sub("[{} ]", "", symbol) for name, symbol in self.symbols.items()}
        counts = Counter(glyphs.values())
        # Two variables must never be typeset identically, as d50 and d_50 would be.
        self.symbols |= {name: rf"\mathrm{{{escape_latex(name)}}}" for name in glyphs if counts[glyphs[name]] > 1}
        self.pi = None if r"\pi" in counts else r"\pi"
        self.is_inline = False

    def split_at_breakpoints(self, node: Expr) -> list[str]:
        """Return the text of `format_node`, split wherever a line may end."""
        is_negative, unsigned = split_sign(node)
        unsigned = _flatten_quotient(unsigned)
        if isinstance(node, Call) and node.operator == "+":
            return list(self.format_summands(node.operands))
        if isinstance(unsigned, Call) and unsigned.operator == "*":
            first, *others = self.format_factors(unsigned.operands)
            return ["-" * is_negative + first, *others]
        return [self.format_node(node)]

    def format_bound(self, bound: Bound) -> str:
        low = self.format_node(Number(bound.low)) + r" \le " if math.isfinite(bound.low) else ""
        high = r" \le " + self.format_node(Number(bound.high)) if math.isfinite(bound.high) else ""
        return low + self.format_inline(bound.expression) + high

    def format_inline(self, node: Expr) -> str:
        """Format `node` with slashes instead of stacked fractions, as in an exponent."""
        was_inline, self.is_inline = self.is_inline, True
        text = self.format_node(node)
        self.is_inline = was_inline
        return text

    def format_operation(self, node: Call) -> Fragment:
        node = node if self.is_inline else _flatten_quotient(node)
        match node.operator, node.operands:
            case "*", factors:
                return "".join(self.format_factors(factors)), Precedence.PRODUCT
            case "/", (numerator, denominator) if not self.is_inline:
                return rf"\frac{{{self.format_node(numerator)}}}{{{self.format_node(denominator)}}}", Precedence.POWER
            case "^", (base, exponent):
                text = self.format_node(base, Precedence.ATOM)
                if isinstance(base, Symbol) and re.search("['^]", text):
                    text = f"{{{text}}}"  # A prime is already a superscript.
                return f"{text}^{{{self.format_inline(exponent)}}}", Precedence.POWER
            case "sqrt", (operand,):
                return rf"\sqrt{{{self.format_node(operand)}}}", Precedence.POWER
        return super().format_operation(node)

    def format_function(self, name: str, operands: list[str]) -> Fragment:
        return "\\" + _COMMANDS.get(name, name) + self.brackets.format(r",\ ".join(operands)), Precedence.POWER

    def format_factors(self, factors: tuple[Expr, ...]) -> Iterator[str]:
        """Yield the text of each of `factors`, with the space or the operator that precedes it."""
        is_number = isinstance(factors[0], Number)
        text = self.format_node(factors[0], Precedence.PRODUCT if is_number else Precedence.POWER)
        yield (
            self.brackets.format(text) if is_number and self.is_inline and "/" in text else text
        )  # 2/3 x is ambiguous.
        for factor in factors[1:]:
            text = self.format_node(factor, Precedence.POWER)
            yield (r" \times " if _LEADING_NUMBER.match(text) else r"\,") + text

    def format_constant(self, value: float) -> Fragment:
        text, precedence = super().format_constant(value)
        return text, Precedence.PRODUCT if "10^" in text else precedence

    def format_number(self, value: float) -> str:
        text = format_float(value)
        if "e" not in text and not (value < 0.01 and len(text) > 6):
            return text
        digits, exponent = f"{Decimal(text).normalize():e}".split("e")
        return ("" if digits == "1" else digits + r" \times ") + f"10^{{{int(exponent)}}}"

    def format_symbol(self, name: str) -> str:
        return self.symbols.get(name) or to_latex_symbol(name)

    def format_branches(self, node: Call) -> Fragment:
        pairs, default = split_branches(node)
        rows = [
            (value, rf"\text{{{'else if' if index else 'if'} }} {self.format_condition(condition)}")
            for index, (condition, value) in enumerate(pairs)
        ]
        return self.format_cases([*rows, (default, r"\text{otherwise}")])

    def format_condition(self, node: Expr) -> str:
        """Format the condition of a case. One wider than _MAX_CONDITION_WIDTH continues on further rows."""
        text = self.format_inline(node)
        if estimate_latex_width(text) <= _MAX_CONDITION_WIDTH:
            return text
        # A \left and its \right must be on the same row.
        first, *segments = _BEFORE_CONNECTIVE.split(text.replace(r"\left(", "(").replace(r"\right)", ")"))
        rows = [first]
        for segment in segments:
            if estimate_latex_width(rows[-1] + segment) <= _MAX_CONDITION_WIDTH:
                rows[-1] += segment
            else:
                rows.append(segment)
        return r" \\ & ".join(rows)

    def format_lookup(self, node: Lookup) -> Fragment:
        prefix = rf"\text{{if }} {self.format_symbol(node.name)}"
        rows = ((Number(value), rf"{prefix} \text{{ is {escape_latex(level)}}}") for level, value in node.constants)
        return self.format_cases(rows)

    def format_cases(self, rows: Iterable[tuple[Expr, str]]) -> Fragment:
        body = r" \\ ".join(f"{self.format_node(value)} & {condition}" for value, condition in rows)
        return rf"\begin{{cases}} {body} \end{{cases}}", Precedence.OR


def _flatten_quotient[N: Expr](node: N) -> N | Call:
    """Return a quotient without a fraction inside its numerator: (k*(d/e)^2*b/c)/1000 is k*(d/e)^2*(b/(1000*c))."""
    numerator: Expr = node
    divisors: list[Expr] = []
    while isinstance(numerator, Call) and numerator.operator == "/":
        numerator, divisor = numerator.operands
        divisors += get_operands(divisor, "*")
    if not divisors:
        return node
    factors = get_operands(numerator, "*")
    count = max((index + 1 for index, factor in enumerate(factors) if _has_fraction(factor)), default=0)
    count = count if count < len(factors) else 0  # A numerator of 1 would be no easier to read.
    quotient = call("/", join_operands("*", factors[count:]), join_operands("*", divisors))
    return call("*", *factors[:count], quotient) if count else quotient


def _has_fraction(node: Expr) -> bool:
    """Return whether `node` is typeset with a stacked fraction. Exponents have slashes."""
    if not isinstance(node, Call):
        return False
    return node.operator == "/" or any(map(_has_fraction, node.operands[: 1 if node.operator == "^" else None]))


def format_reference_unit(term: NamedTerm) -> str:
    """Return the unit that follows the number of a reference value, or "" for any other term."""
    if not collect_reference_values([term]):
        return ""
    parts = re.split(r"\^(-?[0-9]+)(?![.0-9])", term.variable.unit.replace("*", " "))
    texts = (f"^{{{part}}}" if i % 2 else rf"\text{{{escape_latex(part)}}}" for i, part in enumerate(parts) if part)
    return r"\," + "".join(texts)


def estimate_latex_width(latex: str) -> float:
    """Return a conservative estimate, in ems, of the typeset width of `latex` from LatexPrinter."""
    return _measure_group(iter(_TOKEN.findall(latex)))


def _measure_group(tokens: Iterator[str]) -> float:
    """Consume `tokens` up to the closing brace of the current group, and return their width."""
    width = 0.0
    while (token := next(tokens, "}")) != "}":
        width += _measure_atom(token, tokens)
    return width


def _measure_atom(token: str, tokens: Iterator[str]) -> float:
    """Return the width of `token` with its arguments, which are consumed from `tokens`."""
    if token == "{":
        return _measure_group(tokens)
    if token in ("^", "_"):
        return 0.05 + _SCRIPT_SCALE * _measure_atom(next(tokens, ""), tokens)
    if token == r"\frac":
        return 0.24 + max(_measure_atom(next(tokens, ""), tokens), _measure_atom(next(tokens, ""), tokens))
    if token == r"\begin{cases}":
        return _measure_cases(tokens)
    return _TOKEN_WIDTHS.get(token, 0.85 if token.lstrip("\\")[:1].isupper() else 0.6)


def _measure_cases(tokens: Iterator[str]) -> float:
    """Return the summed widths of the brace, the widest value and the widest condition."""
    widths = [0.0]
    while (token := next(tokens, r"\end{cases}")) != r"\end{cases}":
        if token in ("&", "\\\\"):
            widths.append(0.0)
        else:
            widths[-1] += _measure_atom(token, tokens)
    return _TOKEN_WIDTHS[r"\end{cases}"] + max(widths[::2]) + _TOKEN_WIDTHS["&"] + max(widths[1::2])
