"""A change to an equation, and the template that applying some changes gives. Its tree is edited, never rewritten."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import count
from typing import NamedTuple

from eqgen.expressions import Call, Equation, Expr, NamedTerm, Number, Symbol, Variable, call, substitute
from eqgen.expressions.ast.definitions import name_reference, select_required_terms
from eqgen.expressions.ast.nodes import get_operands

type NodePath = tuple[int, ...]
"""An index in `Equation.definitions`, and then an operand index for each level of the tree."""

REFERENCE = Symbol("#reference")
"""Stands for the reference value of a change until it is named. No identifier starts with "#"."""


class Kind(StrEnum):
    COEFFICIENT = "coefficient"
    EXPONENT = "exponent"
    ALL_CONSTANTS = "all constants"
    CAP_MOVED = "cap moved"
    CAP_DROPPED = "cap dropped"
    FACTOR = "factor"
    SIZE_EFFECT = "size effect"
    TERM = "term"


class Constant(NamedTuple):
    """A constant to fit within `low` and `high`. If it is in the definition `term_name`, `start` is its value there."""

    name: str
    start: float
    low: float
    high: float
    term_name: str = ""
    other_starts: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Change:
    """`edits` replace nodes of the equation, and `addition` is a new factor or, for `Kind.TERM`, a new summand.

    `reference` has the input that REFERENCE stands for, and its value. `basis` is the derivative of `addition` by
    its constant, for screening. `complexity` is in constants. `is_scale` if it moves nearly all predictions alike.
    """

    kind: Kind
    constants: tuple[Constant, ...]
    complexity: float
    edits: Mapping[NodePath, Callable[[Expr], Expr]] = field(default_factory=dict)
    addition: Expr | None = None
    reference: NamedTerm | None = None
    basis: Expr | None = None
    is_scale: bool = False
    dropped: NamedTerm | None = None


PREFACTOR = Change(Kind.COEFFICIENT, (Constant("#prefactor", 1.0, 0.0, float("inf")),), 1.25, is_scale=True)
"""A new overall coefficient, for an equation that has none."""


def apply_changes(equation: Equation, changes: Sequence[Change], reserved_names: Collection[str]) -> Equation:
    """Return `equation` with a symbol for each constant of `changes`, and a named term for each addition."""
    edits = {path: edit for change in changes for path, edit in change.edits.items()}

    def edit_node(node: Expr, path: NodePath) -> Expr:
        if isinstance(node, Call):
            node = Call(node.operator, tuple(edit_node(x, (*path, index)) for index, x in enumerate(node.operands)))
        return edits[path](node) if path in edits else node

    *terms, (_, result) = ((t.variable, edit_node(t.expression, (i,))) for i, t in enumerate(equation.definitions))
    names = {*reserved_names, *(variable.name for variable in equation.variables)}
    prefactor: list[Expr] = [Symbol(PREFACTOR.constants[0].name)] if PREFACTOR in changes else []
    factors: list[Expr] = []
    summands: list[Expr] = []
    for change in changes:
        if (addition := change.addition) is None:
            continue
        if change.reference:
            source = change.reference.variable
            names.add(name := name_reference(source.name, names))
            variable = Variable(name, source.unit, description=f"reference value of {source.name}")
            terms.append((variable, change.reference.expression))
            addition = substitute(addition, {REFERENCE.name: Symbol(name)})
        if change.kind is Kind.TERM:
            stem, unit, symbols = equation.target.name.partition("_")[0], equation.target.unit, summands
        else:  # The first factor takes the new coefficient, so that the equation's own numbers stay as they are.
            stem, unit, symbols, addition, prefactor = "k", "-", factors, multiply_by(addition, prefactor), []
        names.add(name := next(f"{stem}_{number}" for number in count(1) if f"{stem}_{number}" not in names))
        terms.append((Variable(name, unit, description=f"added {change.kind}"), addition))
        symbols.append(Symbol(name))
    result = call("+", multiply_by(result, [*prefactor, *factors]), *summands)
    required = select_required_terms([NamedTerm(*term) for term in terms], result)
    return replace(equation, expression=result, terms=tuple(required))


def multiply_by(node: Expr, factors: Sequence[Expr]) -> Expr:
    """Return `node` with `factors` at the front of its numerator, after any coefficient."""
    if not factors:
        return node
    if isinstance(node, Call) and node.operator == "/":
        return call("/", multiply_by(node.operands[0], factors), node.operands[1])
    first, *others = get_operands(node, "*")
    if first == Number(1):
        return call("*", *factors, *others)
    is_coefficient = isinstance(first, Number) or (isinstance(first, Symbol) and first.name.startswith("#"))
    return call("*", first, *factors, *others) if is_coefficient else call("*", *factors, first, *others)
