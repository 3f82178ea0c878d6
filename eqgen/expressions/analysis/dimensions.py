"""Checks the dimensional homogeneity of an equation, with every constant taken as dimensionless."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, SupportsFloat

from eqgen.core.messages import Message
from eqgen.expressions.ast.conditions import COMPARISONS, split_branches
from eqgen.expressions.ast.evaluation import evaluate
from eqgen.expressions.ast.nodes import Call, Expr, Number, Symbol, Variable, collect_names
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.text.printer import to_text
from eqgen.units import read_unit

TEMPERATURE_OFFSETS = {"°C": 273.15, "°F": 459.67}
"""The zero of each relative temperature scale, in its own degrees above absolute zero."""

_TOLERANCE = 1e-9
_MAX_EXCERPT_LENGTH = 60


@dataclass(frozen=True)
class Homogeneity:
    """`is_homogeneous` is None if a unit is missing or unknown. `words` explains the outcome."""

    is_homogeneous: bool | None
    words: Message


def homogeneity(equation: BaseEquation) -> Homogeneity:
    """Check that the units balance. A constant named term, such as a reference strength, has its stated unit."""
    variables = [equation.target, *(v for v in equation.required_inputs if v.name not in equation.categories)]
    if reasons := list(filter(None, map(describe_unknown_unit, variables))):
        return Homogeneity(None, Message("expressions.dimensions_unchecked", reasons=reasons))
    checker = _UnitChecker({variable.name: _DerivedUnit.parse(variable.unit) for variable in variables})
    try:
        for term in equation.definitions[:-1]:
            is_stated = not collect_names(term.expression) and not describe_unknown_unit(term.variable)
            unit = _DerivedUnit.parse(term.variable.unit) if is_stated else checker.infer_unit(term.expression)
            checker.units[term.variable.name] = unit
        checker.infer_common_unit([equation.expression, Symbol(equation.target.name)])
    except _UnitMismatchError as error:
        return Homogeneity(False, Message("expressions.not_homogeneous", reason=error.args[0]))
    if factors := list(dict.fromkeys(checker.factors)):
        return Homogeneity(True, Message("expressions.homogeneous_with_factors", factors=factors))
    return Homogeneity(True, Message("expressions.homogeneous"))


def describe_unknown_unit(variable: Variable) -> str:
    """Return why the dimensions of `variable` are unknown, or "" if they are known."""
    if read_unit(variable.unit).dimensions is not None:
        return ""
    if not variable.unit:
        return Message("expressions.missing_unit", name=variable.name)
    return Message("expressions.unknown_unit", name=variable.name, unit=variable.unit)


def get_operand_exponents(node: Call) -> list[float] | None:
    """Return the exponent of each operand's unit in the unit of `node`. None if the operator alone does not fix it."""
    exponents = {"*": [1.0] * len(node.operands), "/": [1.0, -1.0], "sqrt": [0.5], "abs": [1.0], "neg": [1.0]}
    return exponents.get(node.operator)


def match_constant_multiple(node: Expr) -> tuple[Expr, float] | None:
    """Return (x, k) if `node` is k*x, x/c or -x, where x is its only operand that is not constant."""
    if not isinstance(node, Call) or node.operator not in ("*", "/", "neg"):
        return None
    operands = [operand for operand in node.operands if collect_names(operand)]
    if len(operands) != 1 or (node.operator == "/" and operands[0] is not node.operands[0]):
        return None
    return operands[0], float(evaluate(node.map_operands(lambda x: Number(1) if x is operands[0] else x), {}))


class _UnitMismatchError(Exception):
    """Its argument is the Message that locates the mismatch."""


@dataclass(frozen=True)
class _DerivedUnit:
    """A product of `powers` of stated units. `offset` is non-zero if the value depends on the zero of a scale."""

    powers: Mapping[str, float] = field(default_factory=dict)
    offset: float = 0.0

    @classmethod
    def parse(cls, text: str) -> Self:
        label = read_unit(text).label
        return cls({} if label == "-" else {label: 1.0}, TEMPERATURE_OFFSETS.get(label, 0.0))

    @property
    def has_dimensions(self) -> bool:
        factors = ((read_unit(label).dimensions or (), power) for label, power in self.powers.items())
        return bool(_sum_exponents(factors))

    @property
    def text(self) -> str:
        """The product as text, or "" for a pure number."""
        bases = {label: f"({label})" if set(label) & set("*/^") else label for label in self.powers}
        return " ".join(
            label if math.isclose(power, 1) else f"{bases[label]}^{power:.4g}" for label, power in self.powers.items()
        )


@dataclass
class _UnitChecker:
    """Infers units from the `units` of the names. `factors` records where equal dimensions met in different units."""

    units: dict[str, _DerivedUnit]
    factors: list[Message] = field(default_factory=list)

    def infer_unit(self, node: Expr) -> _DerivedUnit:
        if isinstance(node, Symbol):
            return self.units[node.name]
        if not isinstance(node, Call) or not collect_names(node):
            return _DerivedUnit()
        if node.operator in ("+", "min", "max", *COMPARISONS):
            return self.infer_common_unit(node.operands, is_sum=node.operator == "+")
        if node.operator == "if":
            pairs, default = split_branches(node)
            for condition, _ in pairs:
                self.infer_unit(condition)
            return self.infer_common_unit([*(value for _, value in pairs), default])
        if multiple := match_constant_multiple(node):
            unit = self.infer_unit(multiple[0])
            return _DerivedUnit(unit.powers, unit.offset and unit.offset * multiple[1])
        units = [self.infer_unit(operand) for operand in node.operands]
        is_logical = node.operator in ("and", "or", "not", "is", "is not")
        return _DerivedUnit() if is_logical else self._combine_units(node, units)

    def infer_common_unit(self, nodes: Iterable[Expr], is_sum: bool = False) -> _DerivedUnit:
        """Return the unit that `nodes` must share. Zero is compatible with any unit that has no offset."""
        operands = [(node, self.infer_unit(node)) for node in nodes]
        first, common = next(((node, unit) for node, unit in operands if node != Number(0)), operands[0])
        for node, unit in operands:
            if node != Number(0) and not self._match_units(unit, common):
                expected, actual = _describe_quantity(first, common), _describe_quantity(node, unit)
                raise _UnitMismatchError(Message("expressions.unit_mismatch", first=expected, second=actual))
            if not is_sum and abs(unit.offset - common.offset) > _TOLERANCE:
                raise _build_offset_error(first if common.offset else node)
        return _DerivedUnit(common.powers, sum(unit.offset for _, unit in operands) if is_sum else common.offset)

    def _combine_units(self, node: Call, units: list[_DerivedUnit]) -> _DerivedUnit:
        """Return the unit of a product, a power or a function, whose operands have `units`."""
        exponents = get_operand_exponents(node)
        if node.operator == "^" and not collect_names(node.operands[1]):
            exponents = [float(evaluate(node.operands[1], {})), 0.0]
        for operand, unit in zip(node.operands, units, strict=True):
            if abs(unit.offset) > _TOLERANCE:
                raise _build_offset_error(operand)
            if exponents is None and not self._match_units(unit, _DerivedUnit()):
                argument, text = _describe_quantity(operand, unit), _format_excerpt(node)
                raise _UnitMismatchError(
                    Message("expressions.dimensional_argument", argument=argument, expression=text)
                )
        return _multiply_units(*zip(units, exponents, strict=True)) if exponents else _DerivedUnit()

    def _match_units(self, unit: _DerivedUnit, reference: _DerivedUnit) -> bool:
        """Return whether `unit` has the dimensions of `reference`, and record any conversion factor between them."""
        quotient = _multiply_units((reference, 1), (unit, -1))
        if quotient.has_dimensions:
            return False
        factor = math.prod(read_unit(label).factor ** power for label, power in quotient.powers.items())
        if not math.isclose(factor, 1, rel_tol=_TOLERANCE):
            self.factors.append(Message("expressions.unit_factor", unit=unit.text, reference=reference.text))
        return True


def _sum_exponents(factors: Iterable[tuple[Iterable[tuple[str, SupportsFloat]], float]]) -> dict[str, float]:
    """Return the non-zero exponent of each base in a product. A factor is ((base, exponent) pairs, power)."""
    totals: dict[str, float] = {}
    for pairs, power in factors:
        for base, exponent in pairs:
            totals[base] = totals.get(base, 0.0) + float(exponent) * power
    return {base: total for base, total in totals.items() if abs(total) > _TOLERANCE}


def _multiply_units(*factors: tuple[_DerivedUnit, float]) -> _DerivedUnit:
    return _DerivedUnit(_sum_exponents((unit.powers.items(), power) for unit, power in factors))


def _build_offset_error(node: Expr) -> _UnitMismatchError:
    return _UnitMismatchError(Message("expressions.temperature_offset", expression=_format_excerpt(node)))


def _describe_quantity(node: Expr, unit: _DerivedUnit) -> Message:
    return Message("expressions.quantity", expression=_format_excerpt(node), unit=unit.text)


def _format_excerpt(node: Expr) -> str:
    text = to_text(node)
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[: _MAX_EXCERPT_LENGTH - 3] + "..."
