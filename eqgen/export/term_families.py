"""Finds runs of named terms that differ only in their weights, as a network's units and an ANFIS's rules do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from eqgen.expressions import Call, Expr, NamedTerm, Number, Symbol, call, collect_names
from eqgen.expressions.ast.normalization import split_sign

SUM = Symbol("")  # The placeholder for the weighted sum in a family's template.
ONE = Number(1.0)
_MIN_FAMILY_SIZE = 3


@dataclass(frozen=True)
class FamilyMember:
    """The term STEM_NUMBER. `weights` has the weight of each quantity in its sum, with the intercept under `ONE`."""

    term: NamedTerm
    stem: str
    number: int
    template: Expr
    weights: dict[Expr, float]


def find_term_families(terms: Sequence[NamedTerm]) -> list[list[FamilyMember]]:
    """Return each run of adjacent `terms`, such as H_1, H_2, H_3, that share a template and do not use each other."""
    runs: list[list[FamilyMember]] = [[]]
    for member in map(_parse_member, terms):
        if member and runs[-1] and _can_extend(runs[-1], member):
            runs[-1].append(member)
        else:
            runs.append([member] if member else [])
    return [run for run in runs if len(run) >= _MIN_FAMILY_SIZE]


def _can_extend(run: list[FamilyMember], member: FamilyMember) -> bool:
    last, used_names = run[-1], collect_names(member.term.expression)
    is_next = (member.stem, member.number, member.template) == (last.stem, last.number + 1, last.template)
    return is_next and not any(earlier.term.variable.name in used_names for earlier in run)


def _parse_member(term: NamedTerm) -> FamilyMember | None:
    match = re.fullmatch(r"([A-Za-z]+)_([1-9][0-9]*)", term.variable.name)
    parts = _extract_weighted_sum(term.expression)
    return FamilyMember(term, match[1], int(match[2]), *parts) if match and parts and not term.variable.latex else None


def _extract_weighted_sum(node: Expr) -> tuple[Expr, dict[Expr, float]] | None:
    """Return the template and weights of a sum inside unary functions and operations with constants, if it has one."""
    if not isinstance(node, Call) or node.operator == "if":
        return None
    varying = [operand for operand in node.operands if collect_names(operand)]
    if len(varying) == 1 and (inner := _extract_weighted_sum(varying[0])):
        return call(node.operator, *(inner[0] if part is varying[0] else part for part in node.operands)), inner[1]
    if node.operator == "+":
        weights = dict(map(_split_weight, node.operands))
        if len(weights) == len(node.operands) and all(isinstance(quantity, Symbol | Number) for quantity in weights):
            return SUM, weights
    return None


def _split_weight(node: Expr) -> tuple[Expr, float]:
    is_negative, node = split_sign(node)
    sign = -1.0 if is_negative else 1.0
    match node:
        case Number(value):
            return ONE, sign * value
        case Call("*", (Number(value), Symbol() as quantity)):
            return quantity, sign * value
    return node, sign
