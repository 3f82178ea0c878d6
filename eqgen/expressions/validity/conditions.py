"""Conditions that selected an equation's tests, such as shape == "tee", and so limit where it applies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from eqgen.core.arrays import BoolArray
from eqgen.expressions.ast.conditions import normalize_condition
from eqgen.expressions.ast.evaluation import UFUNCS, Columns, evaluate
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    Lookup,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    join_operands,
    substitute,
    walk,
)
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.bounds import RELATIVE_TOLERANCE, Bound


@dataclass(frozen=True)
class Condition:
    """A boolean `expression` of `variables`. It `is_inferred` if the user did not state it, but every test met it.

    A variable with the name of an input is that input. One with the target's name is the result, never a measurement.
    """

    expression: Expr
    variables: tuple[Variable, ...]
    is_inferred: bool = False

    @property
    def text(self) -> str:
        return to_text(self.expression)

    @property
    def categories(self) -> set[str]:
        """The names of the variables that are compared as text."""
        return {node.name for node in walk(self.expression) if isinstance(node, Lookup)}

    def can_evaluate(self, names: Iterable[str]) -> bool:
        return set(names) >= {variable.name for variable in self.variables}

    def find_violations(self, columns: Columns) -> BoolArray:
        """Return a mask of the rows that do not meet the condition, which include those with a missing number."""
        return ~_evaluate_with_tolerance(normalize_condition(self.expression), columns)

    def to_bound(self, levels: Mapping[str, tuple[str, ...]], formulas: Mapping[str, Expr]) -> Bound:
        """Return a bound on the condition's indicator, given each category's `levels` and `formulas` to substitute."""

        def encode_levels(node: Expr) -> Expr:
            match node:
                case Call("is" | "is not" as operator, (Lookup(name, constants),)):
                    flags = ((level, float((level in dict(constants)) == (operator == "is"))) for level in levels[name])
                    return call("==", Lookup(name, tuple(flags)), Number(1.0))
            return node.map_operands(encode_levels) if isinstance(node, Call) else node

        condition = substitute(encode_levels(normalize_condition(self.expression)), formulas)
        return Bound(call("if", condition, Number(1.0), Number(0.0)), 1.0, 1.0, label=self.text)


def infer_condition(variable: Variable, values: Iterable[str | float]) -> Condition:
    """Return the condition that `variable` has one of `values`, which are all that its tests had."""
    comparisons = [
        call("is", Lookup(variable.name, ((value, 1.0),)))
        if isinstance(value, str)
        else call("==", Symbol(variable.name), Number(float(value)))
        for value in values
    ]
    return Condition(join_operands("or", comparisons), (variable,), is_inferred=True)


def split_condition(expression: Expr, variables: Iterable[Variable]) -> tuple[Condition, ...]:
    """Return one condition for each operand of a top-level `and`, so that each can be checked without the others."""
    by_name = {variable.name: variable for variable in variables}
    if isinstance(expression, Call) and expression.operator == "and":
        return tuple(part for operand in expression.operands for part in split_condition(operand, by_name.values()))
    names = collect_names(expression)
    return (Condition(expression, tuple(by_name[name] for name in names)),) if names else ()


def rename_variables(expression: Expr, names: Mapping[str, str]) -> Expr:
    """Return `expression` with its numeric and categorical variables renamed by `names`."""
    if isinstance(expression, Symbol | Lookup):
        return replace(expression, name=names.get(expression.name, expression.name))
    if isinstance(expression, Call):
        return expression.map_operands(lambda operand: rename_variables(operand, names))
    return expression


def _evaluate_with_tolerance(condition: Expr, columns: Columns) -> BoolArray:
    """Treat sides within RELATIVE_TOLERANCE as equal, so that a/d = 2.5 stays on one side of a limit in any unit."""
    match condition:
        case Call("and" | "or" as operator, operands):
            return reduce(UFUNCS[operator], (_evaluate_with_tolerance(operand, columns) for operand in operands))
        case Call(operator, (left, right)):
            is_equal = np.isclose(evaluate(left, columns), evaluate(right, columns), rtol=RELATIVE_TOLERANCE, atol=0)
            return np.where(is_equal, "=" in operator, evaluate(condition, columns))
    return evaluate(condition, columns)
