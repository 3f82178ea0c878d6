"""Extracts subexpressions into named terms, so that they can be printed or computed separately. No value changes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.nodes import ASSOCIATIVE_OPERATORS, Call, Expr, Lookup, NamedTerm, Symbol, Variable, walk
from eqgen.expressions.base import BaseEquation

_MAX_NODES = 100


def list_used_terms(equation: BaseEquation) -> list[NamedTerm]:
    """Return the named terms that the result or the range of validity depends on."""
    bounded_expressions = (bound.expression for bound in equation.validity)
    return select_required_terms(equation.terms, equation.expression, *bounded_expressions)


def find_unused_letter(equation: BaseEquation, letters: str) -> str:
    """Return the first of `letters` that is not the stem of a symbol of `equation`, repeated if all of them are."""
    symbols = " ".join(f"{variable.name} {variable.latex}" for variable in equation.variables)
    stems = (letter * length for length in count(1) for letter in letters)
    return next(stem for stem in stems if not re.search(rf"(^| ){stem}(?![a-z])", symbols))


def is_piecewise(node: Expr) -> bool:
    return isinstance(node, Lookup) or (isinstance(node, Call) and node.operator == "if")


def extract_piecewise_terms[E: BaseEquation](equation: E) -> E:
    """Return a copy in which every `if` and every lookup is the root of a definition."""
    return _PiecewiseExtractor(find_unused_letter(equation, "kcmn")).rewrite_equation(equation)


def split_long_expressions[E: BaseEquation](equation: E) -> E:
    """Return a copy whose definitions are far below any language's limit on the length of a statement or a cell."""
    return _LongExpressionSplitter(find_unused_letter(equation, "ABCD")).rewrite_equation(equation)


class TermExtractor(ABC):
    """Rewrites one equation. The terms that it extracts are named `stem`_1, `stem`_2, ..."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.terms: list[NamedTerm] = []
        self.symbols: dict[Expr, Symbol] = {}

    def rewrite_equation[E: BaseEquation](self, equation: E, excluded_terms: Collection[str] = ()) -> E:
        for term in list_used_terms(equation):
            expression = term.expression if term.variable.name in excluded_terms else self.rewrite_root(term.expression)
            self.terms.append(NamedTerm(term.variable, expression))
        expression = self.rewrite_root(equation.expression)
        validity = tuple(replace(b, expression=self.rewrite_operand(b.expression)) for b in equation.validity)
        return replace(equation, expression=expression, terms=tuple(self.terms), validity=validity)

    def rewrite_root(self, node: Expr) -> Expr:
        """Rewrite `node` as the right-hand side of a definition."""
        return node.map_operands(self.rewrite_operand) if isinstance(node, Call) else node

    @abstractmethod
    def rewrite_operand(self, node: Expr) -> Expr: ...

    def extract_term(self, node: Expr) -> Symbol:
        if node not in self.symbols:
            self.symbols[node] = Symbol(f"{self.stem}_{len(self.symbols) + 1}")
            self.terms.append(NamedTerm(Variable(self.symbols[node].name), node))
        return self.symbols[node]


class _PiecewiseExtractor(TermExtractor):
    def rewrite_operand(self, node: Expr) -> Expr:
        return self.extract_term(self.rewrite_root(node)) if is_piecewise(node) else self.rewrite_root(node)


class _LongExpressionSplitter(TermExtractor):
    def rewrite_root(self, node: Expr) -> Expr:
        node = super().rewrite_root(node)
        if not isinstance(node, Call) or node.operator not in ASSOCIATIVE_OPERATORS:
            return node
        operands: list[Expr] = []
        for operand in node.operands:  # A left fold, so that the operations keep their order.
            if len(operands) > 1 and len(list(walk(*operands, operand))) > _MAX_NODES:
                operands = [self.extract_term(Call(node.operator, tuple(operands)))]
            operands.append(operand)
        return Call(node.operator, tuple(operands))

    def rewrite_operand(self, node: Expr) -> Expr:
        node = self.rewrite_root(node)
        return self.extract_term(node) if len(list(walk(node))) > _MAX_NODES // 2 and not is_condition(node) else node
