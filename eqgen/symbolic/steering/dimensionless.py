"""Buckingham's method of repeating variables: y = scale * h(groups)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, islice

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.expressions import Call, Equation, Expr, Number, Symbol, Variable, call, collect_names, to_text, walk
from eqgen.expressions.analysis.dimensions import describe_unknown_unit, homogeneity
from eqgen.expressions.ast.nodes import build_product
from eqgen.units import Dimensions, read_unit

_Powers = dict[str, Fraction]
_DimensionsByName = Mapping[str, Dimensions]

_MAX_CANDIDATE_BASES = 300
_ROOT_PENALTY = 10


@dataclass(frozen=True)
class DimensionlessLayout:
    """`scale` has the target's dimensions. `notes` name the inputs that are in neither it nor a group, and say why."""

    scale: Expr
    groups: tuple[Expr, ...]
    notes: tuple[str, ...]


def build_dimensionless_layout(
    inputs: Sequence[Variable],
    target: Variable,
    positive: Collection[str],
    repeating: Sequence[str] = (),
    groups: Sequence[Expr] = (),
) -> DimensionlessLayout:
    """Return a scale and groups. Only `positive` inputs can divide or be under a root. `repeating` may be incomplete.

    Different units of one dimension are not converted: the constants of h absorb the factor.
    """
    if problem := _describe_unit_problem(target):
        raise InputError(f"No homogeneous equation exists for {target.name}: {problem}. {_describe_fix(target)}")
    kinds = {variable.name: _get_dimensions(variable) for variable in inputs if not _describe_unit_problem(variable)}
    _check_repeating(repeating, inputs, kinds, positive)
    basis = _select_basis(kinds, _get_dimensions(target), positive, repeating)
    scale = _build_scale(target, inputs, kinds, basis)
    for group in groups:
        _check_group(group, inputs, positive)
    selected = tuple(groups) or _build_groups(kinds, basis)
    used = collect_names(scale, *selected)
    notes = tuple(
        Message("symbolic.unused_input", name=variable.name, reason=_explain_unused(variable, positive, bool(groups)))
        for variable in inputs
        if variable.name not in used
    )
    if not used:
        raise InputError(
            f"No homogeneous equation for {target.name} uses any input. {' '.join(notes)} "
            "State the missing units, or define a column that holds a ratio."
        )
    return DimensionlessLayout(scale, selected, notes)


def _get_dimensions(variable: Variable) -> Dimensions:
    return read_unit(variable.unit).dimensions or ()


def _describe_unit_problem(variable: Variable) -> str:
    """Return why `variable` cannot be in a group, or "" if it can."""
    if read_unit(variable.unit).has_offset:
        return Message("symbolic.offset_unit", name=variable.name, unit=variable.unit)
    return describe_unknown_unit(variable)


def _describe_fix(variable: Variable) -> str:
    if read_unit(variable.unit).has_offset:
        return "Give it in K."
    return f'State its unit, as in {format_option("units", {variable.name: "mm"})}, with "-" for a pure number.'


def _explain_unused(variable: Variable, positive: Collection[str], has_user_groups: bool) -> str:
    if problem := _describe_unit_problem(variable):
        return problem
    if has_user_groups:
        return Message("symbolic.not_in_groups")
    return Message("symbolic.unit_not_cancelled", is_positive=variable.name in positive, unit=variable.unit)


def _solve_exponents(expected: Dimensions, basis: Sequence[str], kinds: _DimensionsByName) -> _Powers | None:
    """Return the exponents of the independent `basis` whose product has the `expected` dimensions, or None."""
    if not basis:
        return None if expected else {}
    columns = [dict(dimensions) for dimensions in (*(kinds[name] for name in basis), expected)]
    matrix = np.array([[float(column.get(base, 0)) for column in columns] for base in sorted(set().union(*columns))])
    solution = np.linalg.lstsq(matrix[:, :-1], matrix[:, -1])[0]
    if not np.allclose(matrix[:, :-1] @ solution, matrix[:, -1]):
        return None
    powers = {name: Fraction(power).limit_denominator(1000) for name, power in zip(basis, solution, strict=True)}
    return {name: power for name, power in powers.items() if power}


def _select_independent(names: Sequence[str], kinds: _DimensionsByName) -> list[str]:
    kept: list[str] = []
    for name in names:
        if _solve_exponents(kinds[name], kept, kinds) is None:
            kept.append(name)
    return kept


def _select_basis(
    kinds: _DimensionsByName, expected: Dimensions, positive: Collection[str], repeating: Sequence[str]
) -> list[str]:
    """Return the repeating variables that give the smallest exponents, trying the first input of each dimension."""
    first_by_dimension: dict[Dimensions, str] = {}
    for name, dimensions in kinds.items():
        if dimensions and name in positive:
            first_by_dimension.setdefault(dimensions, name)
    candidates = list(first_by_dimension.values())
    greedy = _select_independent([*repeating, *candidates], kinds)
    choices = islice(combinations(candidates, len(greedy) - len(repeating)), _MAX_CANDIDATE_BASES)
    bases = [_select_independent([*repeating, *choice], kinds) for choice in choices]

    def compute_cost(basis: list[str]) -> Fraction | int:
        products = (_solve_exponents(key, basis, kinds) or {} for key in (expected, expected, *first_by_dimension))
        return sum(abs(p) + _ROOT_PENALTY * (p.denominator > 1) for powers in products for p in powers.values())

    return min((basis for basis in (*bases, greedy) if len(basis) == len(greedy)), key=compute_cost)


def _build_scale(target: Variable, inputs: Sequence[Variable], kinds: _DimensionsByName, basis: list[str]) -> Expr:
    """Return a product with `target`'s dimensions. An input that reaches zero, such as a load, may be a factor."""
    expected = _get_dimensions(target)
    if (powers := _solve_exponents(expected, basis, kinds)) is not None:
        return _build_monomial(powers)
    for name in kinds:
        if name not in basis and (powers := _solve_exponents(expected, [name, *basis], kinds)) and powers[name] == 1:
            return _build_monomial(powers)
    usable = format_list([f"{variable.name} ({variable.unit})" for variable in inputs if variable.name in kinds])
    reasons = "".join(f"; {problem}" for variable in inputs if (problem := _describe_unit_problem(variable)))
    raise InputError(
        f"No homogeneous equation exists for {target.name}: no product of {usable if kinds else 'the inputs'} has the "
        f"dimensions of {target.unit}{reasons}. An input that reaches zero cannot divide. Add the missing quantity "
        "as an input, even a constant one such as g, or accept an equation that holds only in the stated units."
    )


def _build_groups(kinds: _DimensionsByName, basis: list[str]) -> tuple[Expr, ...]:
    """Return a group for each input that is not in `basis`, with that input in the numerator."""
    return tuple(
        _build_monomial({name: Fraction(1)} | {other: -power for other, power in powers.items()})
        for name, dimensions in kinds.items()
        if name not in basis and (powers := _solve_exponents(dimensions, basis, kinds)) is not None
    )


def _build_monomial(powers: _Powers) -> Expr:
    numerator, denominator = (
        build_product(_build_power(name, sign * power) for name, power in powers.items() if sign * power > 0)
        for sign in (1, -1)
    )
    return numerator if denominator == Number(1) else call("/", numerator, denominator)


def _build_power(name: str, power: Fraction) -> Expr:
    if power == Fraction(1, 2):
        return call("sqrt", Symbol(name))
    return Symbol(name) if power == 1 else call("^", Symbol(name), Number(float(power)))


def _check_usable(name: str, inputs: Sequence[Variable], role: str) -> None:
    by_name = {variable.name: variable for variable in inputs}
    if name not in by_name:
        raise InputError(f"{name} cannot be {role}: it is not an input. Choose among {format_list(list(by_name))}.")
    if problem := _describe_unit_problem(by_name[name]):
        raise InputError(f"{name} cannot be {role}: {problem}. {_describe_fix(by_name[name])}")


def _check_repeating(
    names: Sequence[str], inputs: Sequence[Variable], kinds: _DimensionsByName, positive: Collection[str]
) -> None:
    for index, name in enumerate(names):
        _check_usable(name, inputs, "a repeating variable")
        prefix = f"{name} cannot be a repeating variable"
        if name not in positive:
            raise InputError(f"{prefix}: it would divide, and it is not positive in every test. Choose another.")
        if (powers := _solve_exponents(kinds[name], names[:index], kinds)) is not None:
            reason = f"it has the dimensions of {to_text(_build_monomial(powers))}" if powers else "it is a pure number"
            raise InputError(f"{prefix}: {reason}. Choose inputs that form no dimensionless group among themselves.")


def _check_group(group: Expr, inputs: Sequence[Variable], positive: Collection[str]) -> None:
    text = to_text(group)
    if not collect_names(group):
        raise InputError(f"The group {text} uses no input. Write a ratio such as a/d.")
    for name in collect_names(group):
        _check_usable(name, inputs, f"in the group {text}")
    if not (result := homogeneity(Equation(Variable("a group", "-"), group, tuple(inputs)))).is_homogeneous:
        raise InputError(f"{text} is not dimensionless: {result.words.values['reason']}. Correct the group.")
    for node in (node for node in walk(group) if isinstance(node, Call)):
        if unsafe := [name for name in collect_names(*_list_positive_operands(node)) if name not in positive]:
            raise InputError(
                f"The group {text} has {unsafe[0]} in a denominator or under a root, but it is not positive in "
                "every test. Invert the group, or exclude those tests."
            )


def _list_positive_operands(node: Call) -> tuple[Expr, ...]:
    if node.operator == "^":
        exponent = node.operands[1]
        is_whole = isinstance(exponent, Number) and exponent.value >= 0 and exponent.value % 1 == 0
        return () if is_whole else node.operands[:1]
    return node.operands[-1:] if node.operator in ("/", "sqrt", "ln", "log10") else ()
