"""Resolves constants with units, such as `d_0 = 250 [mm]`, into reference values in the unit of the inputs they meet.

A formula multiplies the numbers that its columns hold, so a constant must be in the unit of the like input beside it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from eqgen.core.errors import InputError
from eqgen.expressions.ast.definitions import name_reference
from eqgen.expressions.ast.nodes import (
    Call,
    ConstantVariable,
    Expr,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    substitute,
)
from eqgen.units import read_unit

type Definition = tuple[Variable | None, Expr]


class Quantity(NamedTuple):
    value: float
    unit: str

    def convert_to(self, unit: str) -> Quantity:
        """A converted value keeps six digits."""
        if unit == self.unit:
            return self
        return Quantity(float(f"{self.value * read_unit(self.unit).factor / read_unit(unit).factor:.6g}"), unit)


class QuantityResolver:
    """`literals` has the quantity of each symbol that stands for a number with a unit. `variables` are all in scope."""

    def __init__(self, variables: Mapping[str, Variable], literals: Mapping[str, Quantity]) -> None:
        self._variables, self._literals = variables, literals
        self._quantities = {
            n: Quantity(v.value, v.unit) for n, v in variables.items() if isinstance(v, ConstantVariable)
        }
        self._fixed_names = set(self._quantities)  # Other formulas share these, so their units stay.
        self._formulas: dict[str, Expr] = {}
        self._like_names: dict[str, str] = {}

    def resolve_expression(self, expression: Expr) -> Expr:
        """Return `expression` with each literal as a plain number. Declared constants remain symbols."""
        self._quantities |= self._literals
        converted = self._convert(expression, []) if self._quantities else expression
        return substitute(converted, {n: Number(self._quantities[n].value) for n in self._literals})

    def resolve_definitions(self, definitions: Sequence[Definition]) -> list[Definition]:
        """Return `definitions`, after one for each constant that they use, which is a number with its unit."""
        if not self._quantities and not self._literals:
            return list(definitions)
        formulas: list[Definition] = []
        constants = {name: self._variables[name] for name in self._quantities}
        for variable, expression in definitions:
            if variable:
                constants.pop(variable.name, None)
                self._quantities.pop(variable.name, None)
                self._fixed_names.discard(variable.name)
            if variable and len(definitions) > 1 and (quantity := self._match_literal(expression)):
                constants[variable.name], self._quantities[variable.name] = variable, quantity
            else:
                formulas.append((variable, expression))
        self._formulas = {variable.name: expression for variable, expression in formulas if variable}
        self._quantities |= self._literals
        context: list[Expr] = [call("+", *(expression for _, expression in formulas))]
        formulas = [(variable, self._convert(expression, context)) for variable, expression in formulas]
        used, symbols = collect_names(*(expression for _, expression in formulas)), dict[str, Expr]()
        for name in (name for name in used if name in self._literals):
            reserved = {*self._variables, *(variable.name for variable in constants.values())}
            constants[name] = Variable(name_reference(self._like_names.get(name, "c"), reserved))
            symbols[name] = Symbol(constants[name].name)
        terms = [
            (replace(variable.to_plain(), unit=self._quantities[name].unit), Number(self._quantities[name].value))
            for name, variable in constants.items()
            if name in used or not isinstance(variable, ConstantVariable)
        ]
        return [*terms, *((v, substitute(expression, symbols)) for v, expression in formulas)]

    def _match_literal(self, node: Expr) -> Quantity | None:
        match node:
            case Symbol(name):
                return self._literals.get(name)
            case Call("neg", (Symbol(name),)) if name in self._literals:
                return self._literals[name]._replace(value=-self._literals[name].value)
        return None

    def _convert(self, node: Expr, ancestors: list[Expr]) -> Expr:
        """Give each constant the unit of its first use, and multiply any other use by the factor to its unit."""
        if isinstance(node, Call):
            return node.map_operands(lambda operand: self._convert(operand, [node, *ancestors]))
        if not isinstance(node, Symbol) or (quantity := self._quantities.get(node.name)) is None:
            return node
        is_first = node.name not in self._fixed_names
        self._fixed_names.add(node.name)
        like = self._find_like_variable(node.name, ancestors)
        self._check_sibling_products(quantity, like.unit if like else quantity.unit, ancestors)
        if like is None:
            return node
        self._like_names.setdefault(node.name, like.name)
        if is_first:
            self._quantities[node.name] = quantity.convert_to(read_unit(like.unit).label)
            return node
        factor = Quantity(1, quantity.unit).convert_to(like.unit).value
        if factor < 1:
            return call("/", node, Number(Quantity(1, like.unit).convert_to(quantity.unit).value))
        return node if factor == 1 else call("*", Number(factor), node)

    def _check_sibling_products(self, quantity: Quantity, unit_text: str, ancestors: list[Expr]) -> None:
        """Refuse a constant in `unit_text` beside a product of its kind in another unit, as kN is beside mm² × MPa."""
        match ancestors[:1]:
            case [Call("+" | "-" | "min" | "max", operands)]:
                unit = read_unit(unit_text)
                for operand in operands:
                    if isinstance(operand, Call) and (text := self._format_product_unit(operand)):
                        other = read_unit(text)
                        is_like = bool(unit.dimensions) and other.dimensions == unit.dimensions
                        if is_like and not math.isclose(other.factor, unit.factor):
                            raise InputError(
                                f"In the formula, {quantity.value:g} [{quantity.unit}] is taken in {unit_text}, but "
                                f"meets a product in {text}. Multiply that product by {other.factor / unit.factor:.6g}."
                            )

    def _format_product_unit(self, node: Expr) -> str:
        """Return the unit of a product or quotient of variables that all have dimensions, and otherwise ""."""
        match node:
            case Symbol(name) if name in self._variables and read_unit(self._variables[name].unit).dimensions:
                return self._variables[name].unit
            case Call("*" | "/" as operator, operands) if all(units := list(map(self._format_product_unit, operands))):
                return "*".join(units) if operator == "*" else f"{units[0]}/({units[1]})"
        return ""

    def _find_like_variable(self, name: str, ancestors: list[Expr]) -> Variable | None:
        """Return a variable with the constant's dimensions, from the smallest enclosing subtree that has one."""
        quantity = self._quantities[name]
        unit = read_unit(quantity.unit)
        for scope in self._list_scopes(ancestors, not unit.dimensions) if unit.dimensions is not None else ():
            like = {read_unit(v.unit).label: v for v in scope[::-1] if read_unit(v.unit).dimensions == unit.dimensions}
            if unit.label in like:
                return like[unit.label]
            if not like:
                continue
            if len(like) > 1 or any(read_unit(label).has_offset for label in (unit.label, *like)):
                meetings = " and ".join(f"{variable.name} in {label}" for label, variable in like.items())
                label = f"{quantity.value:g} [{quantity.unit}]" if name in self._literals else name
                raise InputError(f"In the formula, {label} meets {meetings}. Write it in {' or '.join(like)}.")
            return next(iter(like.values()))
        return None

    def _list_scopes(self, ancestors: list[Expr], is_pure_number: bool) -> list[list[Variable]]:
        """Return the variables that a constant may meet, nearest first. A percentage or angle meets only a sibling."""
        parent = ancestors[0] if ancestors and isinstance(ancestors[0], Call) else call("+")
        if is_pure_number:
            siblings = () if parent.operator in ("*", "^") else parent.operands
            return [self._list_variables(node.name for node in siblings if isinstance(node, Symbol))]
        scopes = [self._list_variables(collect_names(node)) for node in ancestors]
        if parent.operator not in ("*", "/", "^"):  # As in min(?, 5 [kN]), where only the target has that kind of unit.
            scopes.append(self._list_variables(self._variables))
        return scopes

    def _list_variables(self, names: Iterable[str]) -> list[Variable]:
        """Return the variables `names`, other than constants. A term without a unit gives those of its formula."""
        pending = list(names)
        for name in pending:
            if name in self._formulas and not self._variables[name].unit:
                pending += [other for other in collect_names(self._formulas[name]) if other not in pending]
        return [self._variables[name] for name in pending if name in self._variables and name not in self._quantities]
