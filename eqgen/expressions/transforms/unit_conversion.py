"""Converts an equation, with its range, conditions and stored tests, to other units."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.expressions.analysis.dimensions import TEMPERATURE_OFFSETS, describe_unknown_unit, homogeneity
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.expressions.ast.nodes import Call, Expr, NamedTerm, Number, Symbol, Variable, call
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.transforms.rescaling import Affine, rescale_expression, to_constant
from eqgen.expressions.validity.bounds import Bound
from eqgen.expressions.validity.conditions import Condition
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.units import Unit, read_unit

_UNIT_SYMBOL = re.compile(r"[^\d*/^().-]+")


def convert_units[E: BaseEquation](equation: E, units: Mapping[str, str]) -> E:
    """Convert to `units`, keyed by variable name or by unit. "mm" also converts mm^2; "kN" with "m" converts kN*m."""
    members = (equation, *equation.alternatives)
    variables = [variable for member in members for variable in (*member.variables, *member.condition_inputs)]
    for key, unit in units.items():
        _check_conversion(key, unit, variables)
    if not any(_resolve_unit(variable, units) for variable in variables):
        stated = ", ".join(dict.fromkeys(variable.unit for variable in variables if variable.unit))
        remedy = f"Its units are {stated}." if stated else "It states none: give its variables their units first."
        raise InputError(f"Nothing in the equation is in {' or '.join(units) or 'a unit to convert'}. {remedy}")
    return _convert_equation(equation, units)


def convert_condition(condition: Condition, units: Mapping[str, str]) -> Condition:
    """Return `condition` with each variable in the unit that `units` gives for its name, if both units are known."""
    return _Conversion((v, _get_unit_by_name(v, units)) for v in condition.variables).convert_condition(condition)


class _Conversion:
    """The new variables by name, and the `transforms` that give their old values. A unit of None is unchanged."""

    def __init__(self, new_units: Iterable[tuple[Variable, Unit | None]]) -> None:
        self.variables: dict[str, Variable] = {}
        self.transforms: dict[str, Affine] = {}
        for variable, new_unit in new_units:
            if new_unit:
                name, old_unit = variable.name, read_unit(variable.unit)
                scale = new_unit.factor / old_unit.factor
                old_zero, new_zero = (TEMPERATURE_OFFSETS.get(unit.label, 0.0) for unit in (old_unit, new_unit))
                self.transforms[name] = Affine(Symbol(name), scale, scale * new_zero - old_zero)
                self.variables[name] = replace(variable, unit=new_unit.label, header="")  # It names the old unit.

    def get_variable(self, variable: Variable) -> Variable:
        return self.variables.get(variable.name, variable)

    def get_transform(self, name: str) -> Affine:
        return self.transforms.get(name, Affine(Symbol(name)))

    def convert_term(self, term: NamedTerm, is_homogeneous: bool) -> NamedTerm:
        """Without a stated unit, A = b*d scales with its inputs, while k = sqrt(200/d) keeps its value."""
        name, rescaled = term.variable.name, rescale_expression(term.expression, self.transforms)
        powers = (t.scale**power for t in self.transforms.values() if not t.offset for power in (1, 2, 3, 4))
        if not term.variable.unit and (is_homogeneous or any(math.isclose(rescaled.scale, x) for x in powers)):
            self.transforms[name] = Affine(Symbol(name), rescaled.scale)
        transform = self.get_transform(name)
        if is_homogeneous and name in self.variables and (kept := self.convert_homogeneous(term, False)) is not None:
            return NamedTerm(self.get_variable(term.variable), kept)
        return NamedTerm(self.get_variable(term.variable), rescaled.to_expression(transform.scale, transform.offset))

    def convert_homogeneous(self, term: NamedTerm, has_reference_values: bool) -> Expr | None:
        """Change only the final conversion factor, as in k*b*d*f/1000. None without that or a reference value."""
        inner, factor = _split_conversion_factor(term.expression)
        if factor == 1 and not has_reference_values:
            return None
        rescaled, target = rescale_expression(inner, self.transforms), self.get_transform(term.variable.name)
        if rescaled.offset or target.offset:
            return None
        factor *= rescaled.scale / target.scale
        number = to_constant(max(factor, 1 / factor))
        return (
            rescaled.expression
            if number == Number(1)
            else call("*" if factor > 1 else "/", rescaled.expression, number)
        )

    def convert_bound(self, bound: Bound) -> Bound:
        rescaled = rescale_expression(bound.expression, self.transforms)
        low, high = map(rescaled.convert_value, (bound.low, bound.high))
        return Bound(normalize_expression(rescaled.expression), low, high)

    def convert_condition(self, condition: Condition) -> Condition:
        if not any(variable.name in self.transforms for variable in condition.variables):
            return condition
        expression = normalize_expression(rescale_expression(condition.expression, self.transforms).expression)
        return replace(condition, expression=expression, variables=tuple(map(self.get_variable, condition.variables)))

    def convert_training_set(self, rows: TrainingSet, target_name: str) -> TrainingSet:
        def convert_column(name: str, values: FloatArray) -> FloatArray:
            transform = self.transforms.get(name)
            return (values - transform.offset) / transform.scale if transform else values

        columns = {name: convert_column(name, values) for name, values in rows.columns.items()}
        return TrainingSet(columns, None if rows.measured is None else convert_column(target_name, rows.measured))


def _convert_equation[E: BaseEquation](equation: E, units: Mapping[str, str]) -> E:
    conversion = _Conversion((v, _resolve_unit(v, units)) for v in (*equation.condition_inputs, *equation.variables))
    is_homogeneous = bool(homogeneity(equation).is_homogeneous)
    terms = tuple(conversion.convert_term(term, is_homogeneous) for term in equation.terms)
    target, training_set = conversion.get_transform(equation.target.name), equation.training_set
    steps = ((name, transform.scale, transform.offset) for name, transform in conversion.transforms.items())
    held_out = equation.held_out and replace(
        equation.held_out,
        predictions=tuple(map(target.convert_value, equation.held_out.predictions)),
        measured=tuple(map(target.convert_value, equation.held_out.measured)),
        conversions=(*steps, *equation.held_out.conversions),
    )
    result, has_references = (
        NamedTerm(equation.target, equation.expression),
        bool(collect_reference_values(equation.terms)),
    )
    expression = conversion.convert_homogeneous(result, has_references) if is_homogeneous else None
    if expression is None:
        expression = rescale_expression(equation.expression, conversion.transforms).to_expression(
            target.scale, target.offset
        )
    return replace(
        equation,
        target=conversion.get_variable(equation.target),
        expression=expression,
        inputs=tuple(map(conversion.get_variable, equation.inputs)),
        terms=terms,
        validity=tuple(map(conversion.convert_bound, equation.validity)),
        held_out=held_out,
        alternatives=tuple(_convert_equation(alternative, units) for alternative in equation.alternatives),
        conditions=tuple(map(conversion.convert_condition, equation.conditions)),
        training_set=training_set and conversion.convert_training_set(training_set, equation.target.name),
    )


def _split_conversion_factor(node: Expr) -> tuple[Expr, float]:
    """Return `node` without a final positive number, and that factor: x*1000, x/1000 or, calibrated, 0.9*(x/1000)."""
    match node:
        case Call("/", (inner, Number(divisor))) if divisor > 0:
            return inner, 1 / divisor
        case Call("*", (*operands, Number(factor))) if factor > 0:
            return call("*", *operands), factor
        case Call("*", operands):
            parts, factors = zip(*map(_split_conversion_factor, operands), strict=True)
            return call("*", *parts), math.prod(factors)
    return node, 1.0


def _resolve_unit(variable: Variable, units: Mapping[str, str]) -> Unit | None:
    """Return the new unit of `variable`. Keys of `units` match its name, or its unit, or every symbol in its unit."""
    if named_unit := _get_unit_by_name(variable, units):
        return named_unit
    unit, pairs = read_unit(variable.unit), [(read_unit(key), read_unit(value)) for key, value in units.items()]
    pairs = [(old, new) for old, new in pairs if _is_convertible(old, new)]
    for old, new in pairs:
        if _is_convertible(unit, old) and unit.has_offset == old.has_offset and math.isclose(unit.factor, old.factor):
            return new
    replacements = {old.label: new.label for old, new in pairs if _UNIT_SYMBOL.fullmatch(new.label)}
    if (symbols := set(_UNIT_SYMBOL.findall(unit.label))) and symbols <= replacements.keys():
        new = read_unit(_UNIT_SYMBOL.sub(lambda match: replacements[match[0]], unit.label))
        return new if _is_convertible(unit, new) else None
    return None


def _get_unit_by_name(variable: Variable, units: Mapping[str, str]) -> Unit | None:
    unit = read_unit(units.get(variable.name, ""))
    return unit if _is_convertible(read_unit(variable.unit), unit) else None


def _is_convertible(first: Unit, second: Unit) -> bool:
    return first.dimensions is not None and first.dimensions == second.dimensions


def _check_conversion(key: str, unit: str, variables: Sequence[Variable]) -> None:
    """Raise InputError unless `key`, read as a unit or as a variable's name (h, m), can be converted to `unit`."""
    variable = next((variable for variable in variables if variable.name == key), None)
    if (new_unit := read_unit(unit)).dimensions is None:
        raise InputError(f'{key} cannot be converted to "{unit}", which is not a unit that eqgen knows. Check it.')
    if _is_convertible(read_unit(key), new_unit) or (variable and _is_convertible(read_unit(variable.unit), new_unit)):
        return
    if variable and (reason := describe_unknown_unit(variable)):
        raise InputError(f"{key} cannot be converted to {unit}: {reason}. Give the equation that unit first.")
    if not variable and read_unit(key).dimensions is None:
        names = ", ".join(dict.fromkeys(variable.name for variable in variables))
        raise InputError(f'"{key}" is neither a unit nor a variable of the equation. Its variables are {names}.')
    source = f"{key}, in {variable.unit}," if variable else key
    raise InputError(f"{source} cannot be converted to {unit}: they measure different things. Choose another unit.")
