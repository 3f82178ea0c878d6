"""The nodes of the expression tree. Unlike sympy's tree, it keeps the order and grouping of the source formula."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

FUNCTIONS = ("sqrt", "exp", "ln", "log10", "abs", "sin", "cos", "tan", "asin", "acos", "atan", "tanh")
ASSOCIATIVE_OPERATORS = ("+", "*", "min", "max")


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Symbol:
    """An input or a named term, by its identifier."""

    name: str


@dataclass(frozen=True, slots=True)
class Call:
    """An operator or a function applied to its operands.

    ASSOCIATIVE_OPERATORS take two or more, `/` and `^` take two, and `neg` and FUNCTIONS take one. a - b is a + neg(b).

    `if` takes condition, value, condition, value, ..., default value. A condition is one of `<`, `<=`, `>`, `>=`, `==`
    and `!=` on two numbers, or `and`, `or` or `not` on conditions. Conditions that select rows also have `is` and
    `is not`, which test whether a category is among the levels of a `Lookup`.
    """

    operator: str
    operands: tuple[Expr, ...]

    def map_operands(self, function: Callable[[Expr], Expr]) -> Call:
        return Call(self.operator, tuple(map(function, self.operands)))


@dataclass(frozen=True, slots=True)
class Lookup:
    """A constant for each level of the category `name`, as (level, constant) pairs."""

    name: str
    constants: tuple[tuple[str, float], ...]


Expr = Number | Symbol | Call | Lookup
ZERO, ONE = Number(0.0), Number(1.0)


@dataclass(frozen=True)
class Variable:
    """`name` is the ASCII identifier, and `header` the user's label. `unit` is "-" if dimensionless, "" if unknown."""

    name: str
    unit: str = ""
    header: str = ""
    latex: str = ""
    description: str = ""

    def to_plain(self) -> Variable:
        return Variable(self.name, self.unit, self.header, self.latex, self.description)


@dataclass(frozen=True)
class ConstantVariable(Variable):
    """Declares to the parser a name that has one `value`. An equation holds it as a named term, never as an input."""

    value: float = 0.0


@dataclass(frozen=True)
class NamedTerm:
    """An intermediate quantity, such as a size factor or a neuron. It may use inputs and earlier terms."""

    variable: Variable
    expression: Expr


def call(operator: str, *operands: Expr) -> Call:
    return Call(operator, operands)


def join_operands(operator: str, operands: Iterable[Expr]) -> Expr:
    """Return `operator` applied to `operands`, or the operand itself if there is only one."""
    operands = tuple(operands)
    return Call(operator, operands) if len(operands) > 1 else operands[0]


def build_product(factors: Iterable[Expr]) -> Expr:
    """Return the product of `factors`, omitting those equal to 1."""
    return join_operands("*", [factor for factor in factors if factor != ONE] or [ONE])


def build_sum(terms: Iterable[Expr]) -> Expr:
    """Return the sum of `terms`, omitting those equal to 0."""
    return join_operands("+", [term for term in terms if term != ZERO] or [ZERO])


def get_operands(node: Expr, operator: str) -> tuple[Expr, ...]:
    """Return the operands of `node` if it is a call of `operator`, and otherwise `node` as the only operand."""
    return node.operands if isinstance(node, Call) and node.operator == operator else (node,)


def walk(*expressions: Expr) -> Iterator[Expr]:
    """Yield every node of `expressions` in preorder."""
    stack = list(expressions[::-1])
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Call):
            stack += node.operands[::-1]


def collect_names(*expressions: Expr) -> tuple[str, ...]:
    """Return the names of the inputs, categories and named terms in `expressions`, in order of first use."""
    return tuple({node.name: None for node in walk(*expressions) if isinstance(node, Symbol | Lookup)})


def substitute(expression: Expr, replacements: Mapping[str, Expr]) -> Expr:
    """Return `expression` with each symbol whose name is a key of `replacements` replaced by its value."""
    if isinstance(expression, Call):
        return Call(expression.operator, tuple(substitute(operand, replacements) for operand in expression.operands))
    return replacements.get(expression.name, expression) if isinstance(expression, Symbol) else expression
