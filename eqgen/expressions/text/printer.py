"""The base printer, which handles precedence and parentheses for every language, and the printer of formula text."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from enum import IntEnum
from functools import reduce
from types import MappingProxyType

from eqgen.expressions.ast.conditions import COMPARISONS
from eqgen.expressions.ast.nodes import Call, Expr, Lookup, Number, Symbol, call, collect_names
from eqgen.expressions.ast.normalization import find_recurring_fraction, split_sign


class Precedence(IntEnum):
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    POWER = 7
    ATOM = 8


Fragment = tuple[str, Precedence]
"""Text, and the precedence of its outermost operator."""

INFIX_PRECEDENCE = {
    "or": Precedence.OR,
    "and": Precedence.AND,
    **dict.fromkeys(COMPARISONS, Precedence.COMPARISON),
    "+": Precedence.SUM,
    **dict.fromkeys("*/", Precedence.PRODUCT),
    "^": Precedence.POWER,
}


class Printer(ABC):
    """Formats a tree so that the target language performs the same operations in the same order."""

    functions: Mapping[str, str] = MappingProxyType({})
    """Templates by operator, such as "np.log({})". One with two fields is applied pairwise. Default: `name(a, ...)`."""
    signs: Mapping[str, str] = MappingProxyType({})
    """The infix operators that the language spells differently, with their spaces."""
    brackets = "({})"
    pi: str | None = "pi"
    minus_before_power = False
    """Whether the language parses -x^2 as (-x)^2, as spreadsheets do."""

    def format_node(self, node: Expr, min_precedence: int = Precedence.OR) -> str:
        """Return the text of `node`, parenthesized if its precedence is below `min_precedence`."""
        text, precedence = self.format_fragment(node)
        return text if precedence >= min_precedence else self.brackets.format(text)

    def format_fragment(self, node: Expr) -> Fragment:
        is_negative, node = split_sign(node)
        if is_negative:
            text = self.format_node(node, Precedence.PRODUCT)
            text = self.brackets.format(text) if self.minus_before_power and "^" in text else text
            return "-" + text, Precedence.SUM
        if isinstance(node, Number):
            return self.format_constant(float(node.value))
        if isinstance(node, Symbol):
            return self.format_symbol(node.name), Precedence.ATOM
        if isinstance(node, Lookup):
            return self.format_lookup(node)
        return self.format_branches(node) if node.operator == "if" else self.format_operation(node)

    def format_operation(self, node: Call) -> Fragment:
        if node.operator == "+":
            return "".join(self.format_summands(node.operands)), Precedence.SUM
        template = self.functions.get(node.operator)
        if template is None and node.operator in INFIX_PRECEDENCE:
            return self.format_infix(node)
        operands = [self.format_node(operand) for operand in node.operands]
        if template is None:
            return self.format_function(node.operator, operands)
        if template.count("{}") == 2:
            return reduce(template.format, operands), Precedence.ATOM
        return template.format(", ".join(operands)), Precedence.ATOM

    def format_function(self, name: str, operands: list[str]) -> Fragment:
        return f"{name}({', '.join(operands)})", Precedence.ATOM

    def format_summands(self, terms: tuple[Expr, ...]) -> Iterator[str]:
        """Yield the text of each of `terms`, with the operator that precedes it."""
        yield self.format_node(terms[0], Precedence.SUM)
        for is_negative, term in map(split_sign, terms[1:]):
            yield (" - " if is_negative else " + ") + self.format_node(term, Precedence.PRODUCT)

    def format_infix(self, node: Call) -> Fragment:
        operator, precedence = node.operator, INFIX_PRECEDENCE[node.operator]
        # Only * and / are left-associative in every language, so a^b^c gets parentheses.
        first = self.format_node(node.operands[0], precedence + (precedence != Precedence.PRODUCT))
        others = [self.format_node(operand, precedence + 1) for operand in node.operands[1:]]
        separator = self.signs.get(operator, operator if precedence >= Precedence.PRODUCT else f" {operator} ")
        return separator.join([first, *others]), precedence

    def format_constant(self, value: float) -> Fragment:
        """Format a non-negative `value` as pi, a division by zero, a recurring fraction or a literal."""
        if value == math.pi and self.pi:
            return self.pi, Precedence.ATOM
        if not math.isfinite(value):
            return self.format_fragment(call("/", Number(float(value > 0)), Number(0.0)))
        if fraction := find_recurring_fraction(value):
            return self.format_fragment(call("/", Number(fraction.numerator), Number(fraction.denominator)))
        return self.format_number(value), Precedence.ATOM

    def format_number(self, value: float) -> str:
        return format_float(value)

    def format_symbol(self, name: str) -> str:
        return name

    @abstractmethod
    def format_branches(self, node: Call) -> Fragment:
        """Format an `if`. Generated code should use `build_exclusive_branches`, and give NaN if none applies."""

    @abstractmethod
    def format_lookup(self, node: Lookup) -> Fragment: ...


def to_text(expression: Expr, names: Collection[str] = ()) -> str:
    """Return text that parses to the same values. `names` are the other variables in scope, which may shadow `pi`."""
    printer = _TextPrinter()
    if "pi" in names or "pi" in collect_names(expression):
        printer.pi = None
    return printer.format_node(expression)


def format_float(value: float) -> str:
    """Return the shortest digits that parse to `value`: 2, 0.74, 1.5e-5, 2e8."""
    digits, _, exponent = repr(float(value)).removesuffix(".0").partition("e")
    if not exponent and digits.endswith("000000") and "." not in digits:
        digits, _, exponent = f"{value:.15e}".partition("e")
        digits = digits.rstrip("0").rstrip(".")
    return f"{digits}e{int(exponent)}" if exponent else digits


def round_directed(value: float, digits: int, upward: bool) -> float:
    """Round `value` up or down to `digits` significant digits. Its repr is rounded, so 0.1 does not become 0.101."""
    return float(Context(digits, ROUND_CEILING if upward else ROUND_FLOOR).create_decimal(repr(float(value))))


class _TextPrinter(Printer):
    def format_symbol(self, name: str) -> str:
        return "`pi`" if name == "pi" else name

    def format_operation(self, node: Call) -> Fragment:
        first = node.operands[0]
        if node.operator == "not":
            return "not " + self.format_node(first, Precedence.NOT), Precedence.NOT
        if node.operator in ("is", "is not") and isinstance(first, Lookup):
            operator = "==" if node.operator == "is" else "!="
            return f"{self.format_symbol(first.name)} {operator} {_quote(first.constants[0][0])}", Precedence.COMPARISON
        return super().format_operation(node)

    def format_branches(self, node: Call) -> Fragment:
        return self.format_operation(node)

    def format_lookup(self, node: Lookup) -> Fragment:
        constants = (f"{_quote(level)}: {format_float(value)}" for level, value in node.constants)
        return f"lookup({self.format_symbol(node.name)}, {', '.join(constants)})", Precedence.ATOM


def _quote(level: str) -> str:
    return '"' + level.replace('"', '""') + '"'
