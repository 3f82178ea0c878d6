"""Parses a template (the option `form`): a formula with constants to fit, a `?` to search for, or both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.expressions import (
    Call,
    Equation,
    Expr,
    Lookup,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    collect_names,
    substitute,
    walk,
)
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.ast.nodes import ConstantVariable
from eqgen.symbolic.canonical.template import PLACEHOLDER

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"")


@dataclass(frozen=True)
class Template:
    """`expression` may contain PLACEHOLDER and `constants`; `terms` are its named parts that contain neither.

    `arguments` is None for a bare `?`, and `columns` are the names that the table must supply.
    """

    expression: Expr
    terms: tuple[NamedTerm, ...]
    constants: tuple[str, ...]
    arguments: tuple[Expr, ...] | None
    columns: tuple[str, ...]
    written: tuple[NamedTerm, ...] = ()
    """Without a ?: the terms that have constants, and last the result, before those terms were inlined."""

    @property
    def has_placeholder(self) -> bool:
        return PLACEHOLDER in walk(self.expression)


def parse_template(text: str, variables: Sequence[Variable], target: Variable) -> Template:
    """Parse `text`, in which every name that is not among `variables` is a constant."""
    available = {variable.name for variable in variables}
    marker = make_unique_name("searched", {*available, *re.findall(r"\w+", text)})
    parsed = Equation.parse(_encode_placeholder(text, marker), [*variables, target])
    written_terms, constant_names = split_declared_constants(parsed.terms, variables)
    if collisions := [term.variable.name for term in written_terms if term.variable.name in {*available, target.name}]:
        raise InputError(f"The form defines {collisions[0]}, which is already a column. Give the term another name.")
    used = [variable.name for variable in parsed.inputs]
    if target.name in used:
        raise InputError(f"The form uses {target.name}, which is the target. Write only the right-hand side.")
    constants = tuple(name for name in used if name not in available and name != marker)
    free_names, terms = {marker, *constants}, []
    inlined: dict[str, Expr] = {}
    for term in written_terms:
        expression = substitute(term.expression, inlined)
        if free_names.intersection(collect_names(expression)):
            inlined[term.variable.name] = expression
        else:
            terms.append(term)
    arguments: list[tuple[Expr, ...] | None] = []
    expression = _decode_placeholder(substitute(parsed.expression, inlined), Symbol(marker), arguments)
    if len(arguments) > 1:
        raise InputError("A form can use its ? only once.")
    if arguments and (unknown := [name for name in collect_names(*arguments[0] or ()) if name in constants]):
        raise InputError(
            f"{unknown[0]}, in the brackets after ?, is not a column. Choose among: {', '.join(sorted(available))}."
        )
    if not arguments and not constants:
        raise InputError("The form has nothing to fit: add a constant such as k, or a ?. To score it, use eqgen check.")
    if any(PLACEHOLDER in walk(node) for node in walk(expression) if isinstance(node, Call) and node.operator == "if"):
        raise InputError(f"The ? cannot stand inside if(...). Put it outside, or use {format_option('piecewise')}.")
    if lookups := [node.name for node in walk(expression) if isinstance(node, Lookup) and node.name not in available]:
        raise InputError(f"The form looks up {lookups[0]}, which is not a column.")
    columns = (*(name for name in used if name in available), *constant_names)
    written = (*(term for term in written_terms if term not in terms), NamedTerm(target, parsed.expression))
    if arguments:
        return Template(expression, tuple(terms), constants, arguments[0], columns)
    return Template(expression, tuple(terms), constants, (), columns, written)


def split_declared_constants(
    terms: Sequence[NamedTerm], variables: Sequence[Variable]
) -> tuple[tuple[NamedTerm, ...], list[str]]:
    """Return `terms` without those that repeat a constant among `variables`, and the names of those."""
    declared = [(v.name, Number(v.value)) for v in variables if isinstance(v, ConstantVariable)]
    names = [term.variable.name for term in terms if (term.variable.name, term.expression) in declared]
    return tuple(term for term in terms if term.variable.name not in names), names


def _encode_placeholder(text: str, marker: str) -> str:
    """Rewrite ?(a, b) as max(marker, a, b), because the formula grammar has no `?`."""
    masked = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    for match in reversed(list(re.finditer(r"\?(\s*\((\s*\))?)?", masked))):
        replacement = f" max({marker}, " if match[1] and not match[2] else f" max({marker}, {marker}) "
        text = text[: match.start()] + replacement + text[match.end() :]
    return text


def _decode_placeholder(node: Expr, marker: Symbol, arguments: list[tuple[Expr, ...] | None]) -> Expr:
    """Replace each call on `marker` by PLACEHOLDER, and append its other operands to `arguments`."""
    if not isinstance(node, Call):
        return node
    if marker in node.operands:
        operands = tuple(operand for operand in node.operands if operand != marker)
        if node.operands[0] != marker or marker.name in collect_names(*operands):
            floor = format_option("at_least")
            raise InputError(f"The ? cannot stand directly inside max(...) or another ?. Use {floor} for a floor.")
        arguments.append(operands or None)
        return PLACEHOLDER
    return Call(node.operator, tuple(_decode_placeholder(operand, marker, arguments) for operand in node.operands))
