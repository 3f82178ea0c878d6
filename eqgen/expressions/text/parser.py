"""Parses formulas by precedence climbing. No part of a formula is ever executed."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NoReturn

from eqgen.core.errors import InputError
from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.definitions import MAX_BRANCHES, MAX_DEPTH, check_size_limits
from eqgen.expressions.ast.evaluation import evaluate
from eqgen.expressions.ast.names import to_identifier, to_latex_symbol
from eqgen.expressions.ast.nodes import (
    FUNCTIONS,
    Call,
    ConstantVariable,
    Expr,
    Lookup,
    Number,
    Symbol,
    Variable,
    call,
    join_operands,
    walk,
)
from eqgen.expressions.text.printer import INFIX_PRECEDENCE, Precedence
from eqgen.expressions.text.quantities import Quantity, QuantityResolver
from eqgen.expressions.text.tokenizer import Token, build_syntax_error, tokenize
from eqgen.units import read_unit

_TOKEN_PRECEDENCE = INFIX_PRECEDENCE | {"-": Precedence.SUM, "=": Precedence.COMPARISON}
_FUNCTION_NAMES = (*FUNCTIONS, "min", "max", "if", "lookup")
_VARIABLE_KINDS = ("name", "header")
_OPERAND_KINDS = ("number", *_VARIABLE_KINDS)
_UNIT_SUFFIX = re.compile(r"[\[(][^\[(]*[\])]$")


def parse_expression(text: str, variables: Iterable[Variable] = ()) -> Expr:
    """Parse a formula with no `=`. A header in backticks refers to the one of `variables` that has it."""
    return _Parser(text, variables).parse_all(expects_condition=False)


def parse_condition(text: str, variables: Iterable[Variable] = ()) -> Expr:
    """Parse a condition on rows, such as `a/d > 2.5 and shape == "round"`."""
    return _Parser(text, variables, allows_text=True).parse_all(expects_condition=True)


def parse_constant(variable: Variable, text: str) -> ConstantVariable | None:
    """Return `variable` with the value of `text`, such as "200 [GPa]", or None if `text` uses any name."""
    if any(token.kind in _VARIABLE_KINDS and token.text not in ("pi", "π") for token in tokenize(text)):
        return None
    parser = _Parser(text, [variable])
    value = float(evaluate(parser.parse_all(expects_condition=False), {}))
    units = {quantity.unit for quantity in parser.literals.values()}
    if not math.isfinite(value) or (units and (len(parser.literals) > 1 or len(parser.tokens) > 4)):
        raise InputError(f'{variable.name} must be one finite number with its unit, as in "250 [mm]", not "{text}".')
    if variable.unit and any(read_unit(unit).dimensions != read_unit(variable.unit).dimensions for unit in units):
        raise InputError(f"{variable.name} is in {variable.unit}, and {text} cannot be converted to that.")
    fields = vars(variable).copy()
    fields.update(unit=variable.unit or "".join(units), value=value)
    return ConstantVariable(**fields)


def parse_definitions(
    text: str, variables: Iterable[Variable] = ()
) -> tuple[list[tuple[Variable | None, Expr]], dict[str, Variable]]:
    """Return the `name = formula` definitions in `text`, and its variables by name. An omitted name is None."""
    parser = _Parser(text, variables)
    definitions = parser.parse_definitions()
    return parser.build_resolver().resolve_definitions(definitions), parser.resolved_variables


class _Parser:
    """The parser state for one text. If `allows_text`, a variable may be compared with a quoted level."""

    def __init__(self, text: str, variables: Iterable[Variable], allows_text: bool = False) -> None:
        self.text, self.tokens, self.allows_text = text, tokenize(text), allows_text
        self.index = self.depth = 0
        self.declared_variables = {variable.name: variable for variable in variables}
        self.resolved_variables: dict[str, Variable] = {}
        self.literals: dict[str, Quantity] = {}
        self.is_pi_variable = "pi" in self.declared_variables or any(
            token.text == "`pi`" or (token.text == "pi" and successor.kind == "=")
            for token, successor in pairwise(self.tokens)
        )

    def parse_all(self, expects_condition: bool) -> Expr:
        expression = self.parse_operand(Precedence.OR, expects_condition)
        self.expect("end", "an operator")
        check_size_limits(expression)
        return self.build_resolver().resolve_expression(expression)

    def build_resolver(self) -> QuantityResolver:
        return QuantityResolver(self.declared_variables | self.resolved_variables, self.literals)

    def parse_definitions(self) -> list[tuple[Variable | None, Expr]]:
        definitions = []
        while True:
            while self.accept(";"):
                pass
            variable, unit = None, ""
            if self.lookahead.kind in _VARIABLE_KINDS and self.tokens[self.index + 1].kind in ("=", "unit"):
                variable = self.resolve_variable(self.pop_token())
                if unit := self.parse_unit():
                    variable = self.resolved_variables[variable.name] = replace(variable, unit=unit)
                self.pop_token()
            expression = self.parse_operand(Precedence.OR)
            if unit and isinstance(expression, Number):
                expression = self.add_literal(Quantity(expression.value, unit))
            check_size_limits(expression)
            definitions.append((variable, expression))
            if self.accept("end"):
                return definitions
            self.expect(";", "an operator")

    def parse_operand(self, min_precedence: int, expects_condition: bool = False) -> Expr:
        start = self.lookahead
        return self.check_type(self.parse_expression(min_precedence), expects_condition, start)

    def check_type(self, expression: Expr, expects_condition: bool, start: Token) -> Expr:
        if expects_condition and not is_condition(expression):
            self.raise_error(start, "a condition is needed here, such as a/d > 2.5")
        if not expects_condition and is_condition(expression):
            self.raise_error(start, "a number is needed here, not a condition; branch with if(condition, value, value)")
        return expression

    def parse_expression(self, min_precedence: int) -> Expr:
        """Parse the longest expression whose infix operators have at least `min_precedence`."""
        start, outer_depth = self.lookahead, self.depth
        self.increment_depth()
        left = self.parse_prefix(min_precedence)
        while (precedence := _TOKEN_PRECEDENCE.get(self.lookahead.kind)) and precedence >= min_precedence:
            self.check_type(left, precedence < Precedence.NOT, start)
            is_comparison = precedence == Precedence.COMPARISON
            left = self.parse_comparison(left) if is_comparison else self.parse_infix(left, precedence)
            self.increment_depth()
        self.depth = outer_depth
        return left

    def increment_depth(self) -> None:
        """Bound the recursion. Parentheses count here too, so MAX_DEPTH itself is checked on the tree."""
        self.depth += 1
        if self.depth > 3 * MAX_DEPTH:
            self.raise_error(self.lookahead, f"the formula is nested too deeply; the limit is {MAX_DEPTH} levels")

    def parse_infix(self, left: Expr, precedence: Precedence) -> Expr:
        if self.lookahead.kind in ("^", "/"):
            return call(self.pop_token().kind, left, self.parse_operand(Precedence.POWER))
        operator, operands = self.lookahead.kind.replace("-", "+"), [left]
        while self.lookahead.kind.replace("-", "+") == operator:
            is_subtracted = self.pop_token().kind == "-"
            operand = self.parse_operand(precedence + 1, expects_condition=precedence < Precedence.NOT)
            operands.append(call("neg", operand) if is_subtracted else operand)
        return call(operator, *operands)

    def parse_comparison(self, left: Expr) -> Expr:
        """Parse a chain of comparisons: `1 < x <= 2` means `1 < x and x <= 2`."""
        comparisons = []
        while _TOKEN_PRECEDENCE.get(self.lookahead.kind) == Precedence.COMPARISON:
            token = self.pop_token()
            operator = "==" if token.kind == "=" else token.kind
            if self.allows_text and self.lookahead.kind == "text":
                if not isinstance(left, Symbol) or operator not in ("==", "!="):
                    self.raise_error(token, 'text can only be compared with a column, as in shape == "round"')
                lookup = Lookup(left.name, ((self.parse_level(), 1.0),))
                comparisons.append(call("is" if operator == "==" else "is not", lookup))
                break
            if comparisons and any(map(is_condition, walk(left))):  # Repeating it at each level would double the tree.
                self.raise_error(token, "a branch cannot stand between two comparisons; join them with 'and'")
            right = self.parse_operand(Precedence.SUM)
            comparisons.append(call(operator, left, right))
            left = right
        return join_operands("and", comparisons)

    def parse_prefix(self, min_precedence: int) -> Expr:
        """Parse a unary operation or a primary expression."""
        if self.accept("not"):
            return call("not", self.parse_operand(Precedence.NOT, expects_condition=True))
        if self.accept("+"):
            return self.parse_operand(max(min_precedence, Precedence.PRODUCT))
        if self.accept("-"):
            operand = self.parse_operand(max(min_precedence, Precedence.PRODUCT))
            return Number(-operand.value) if isinstance(operand, Number) else call("neg", operand)
        if self.accept("("):
            inner = self.parse_expression(Precedence.OR)
            self.expect(")", "a closing bracket")
            return inner
        if self.lookahead.kind == "number":
            return self.parse_quantity()
        token = self.accept("name") or self.expect("header", "a number, a name or an opening bracket")
        if token.kind == "name" and self.accept("("):
            return self.parse_call(token)
        if token.text in ("pi", "π") and not self.is_pi_variable:
            return Number(math.pi)
        return Symbol(self.resolve_variable(token).name)

    def parse_call(self, token: Token) -> Expr:
        name = token.text.lower()
        if name == "log":
            self.raise_error(token, "log means base 10 in Excel and base e elsewhere; write ln or log10")
        if name not in _FUNCTION_NAMES:
            names = ", ".join(_FUNCTION_NAMES)
            self.raise_error(token, f"{token.text} is not a function; write * to multiply, or use one of {names}")
        if name == "lookup":
            return self.parse_lookup()
        arguments: list[tuple[Token, Expr]] = []
        while not arguments or self.accept(","):
            arguments.append((self.lookahead, self.parse_expression(Precedence.OR)))
        self.expect(")", "a comma or a closing bracket")
        if problem := _describe_arity_error(name, len(arguments)):
            self.raise_error(token, problem)
        for index, (start, operand) in enumerate(arguments):
            self.check_type(operand, name == "if" and index % 2 == 0 and index < len(arguments) - 1, start)
        return Call(name, tuple(operand for _, operand in arguments))

    def parse_lookup(self) -> Lookup:
        usage = 'as in lookup(cooling, "air": 1, "water": 0.85)'
        category = self.resolve_variable(
            self.accept("name") or self.expect("header", f"the name of a category, {usage}")
        )
        constants: dict[str, float] = {}
        while not constants or not self.accept(")"):
            self.expect(",", f"a comma and a level, {usage}")
            start, level = self.lookahead, self.parse_level()
            if level in constants:
                self.raise_error(start, "this level already has a constant")
            self.expect(":", f"a colon, {usage}")
            constants[level] = -self.parse_number() if self.accept("-") else self.parse_number()
        return Lookup(category.name, tuple(constants.items()))

    def parse_level(self) -> str:
        quoted = self.expect("text", "a level in quotation marks").text
        return quoted[1:-1].replace(quoted[0] * 2, quoted[0])

    def parse_number(self) -> float:
        token = self.expect("number", "a number")
        if math.isinf(value := float(token.text.replace("−", "-"))):
            self.raise_error(token, "this number is too large")
        return value

    def parse_quantity(self) -> Expr:
        """Parse a number, and any unit after it."""
        previous, start = [token.kind for token in self.tokens[max(self.index - 2, 0) : self.index]], self.lookahead
        value, unit = self.parse_number(), self.parse_unit()
        if unit and previous in (["number", "/"], ["number", "^"]):
            self.raise_error(start, "a unit must follow a single number; write 0.75 [in] for 3/4, and 2e5 for 2*10^5")
        return self.add_literal(Quantity(value, unit)) if unit else Number(value)

    def parse_unit(self) -> str:
        """Return the label of the unit at the lookahead, or "" if there is none."""
        if (token := self.accept("unit")) is None:
            return ""
        if not (unit := read_unit(token.text[1:-1])).is_known:
            self.raise_error(token, "this is not a unit that eqgen knows; to multiply, write * and round brackets")
        return unit.label

    def add_literal(self, quantity: Quantity) -> Symbol:
        self.literals[name := f"#{len(self.literals)}"] = quantity
        return Symbol(name)

    def resolve_variable(self, token: Token) -> Variable:
        """Return the declared variable that `token` refers to, or else a new one."""
        label = token.text.strip("`")
        if not (variable := self.find_declared_variable(token, label)):
            name = to_identifier(label)
            variable = Variable(name) if label == name else Variable(name, header=label, latex=to_latex_symbol(label))
            variable = self.declared_variables.get(name, variable)
        first = self.resolved_variables.setdefault(variable.name, variable)
        if first.header != variable.header:
            problem = f"this and {first.header or first.name} would both be called {first.name}"
            self.raise_error(token, f"{problem}; spell them alike, or rename one")
        return variable

    def find_declared_variable(self, token: Token, label: str) -> Variable | None:
        """Match `label` with an identifier, then with a header, then with a header without its unit."""
        if token.kind == "name" and label in self.declared_variables:
            return self.declared_variables[label]
        variables = self.declared_variables.values()
        matches = [variable for variable in variables if variable.header == label] or [
            variable for variable in variables if _UNIT_SUFFIX.sub("", variable.header).strip() == label
        ]
        if len(matches) > 1:
            names = " or ".join(variable.name for variable in matches)
            raise InputError(f"In the formula, {token.text} fits more than one column. Write {names}.")
        return matches[0] if matches else None

    @property
    def lookahead(self) -> Token:
        return self.tokens[self.index]

    def pop_token(self) -> Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, kind: str) -> Token | None:
        return self.pop_token() if self.lookahead.kind == kind else None

    def expect(self, kind: str, expected: str) -> Token:
        """Consume a token of `kind`, or raise a syntax error that names what was `expected`."""
        token, previous_kind = self.lookahead, self.tokens[self.index - 1].kind
        if token.kind == kind:
            return self.pop_token()
        if token.kind == "end":
            self.raise_error(token, f"the formula ends where it needs {expected}")
        if (
            token.kind == "name"
            and previous_kind == "number"
            and len(token.text) > 1
            and read_unit(token.text).is_known
        ):
            expected += f"; write * to multiply, or [{token.text}] for a unit"
        elif token.kind in (*_OPERAND_KINDS, "(") and previous_kind in (*_OPERAND_KINDS, ")"):
            expected += "; write * to multiply, and put a header that has spaces in backticks"
        elif token.kind == "," and previous_kind == "number":
            expected += "; write decimals with a point"
        raise build_syntax_error(self.text, token.position, f"expected {expected}")

    def raise_error(self, token: Token, problem: str) -> NoReturn:
        raise build_syntax_error(self.text, token.position, problem)


def _describe_arity_error(function: str, count: int) -> str:
    """Return why `function` cannot take `count` arguments, or "" if it can."""
    if function == "if":
        if count // 2 >= MAX_BRANCHES:
            return f"if has too many branches; the limit is {MAX_BRANCHES}"
        return "" if count % 2 and count > 1 else "if takes pairs of a condition and a value, then one last value"
    if function in ("min", "max"):
        return "" if count > 1 else f"{function} takes two or more values"
    return "" if count == 1 else f"{function} takes one value; write decimals with a point"
