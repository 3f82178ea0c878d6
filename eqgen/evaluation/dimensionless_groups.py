"""Finds an equation's dimensionless groups, such as L/D, against which its errors are plotted."""

from itertools import combinations

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.expressions import Columns, Equation, Expr, Symbol, Variable, call, collect_names, evaluate
from eqgen.expressions.analysis.dimensions import homogeneity
from eqgen.expressions.ast.evaluation import evaluate_terms
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.bounds import collect_ratios
from eqgen.units import read_unit

_MAX_GROUP_COUNT = 6


def compute_groups(equation: Equation, columns: Columns) -> dict[str, FloatArray]:
    """Return each group's values by its text: ratios in the formula and range, pure terms, then like inputs' ratios.

    A group that is constant, or is a multiple of an earlier one or of its reciprocal, is omitted.
    """
    inputs = [v for v in equation.inputs if v.name in columns and v.name not in equation.categories]
    formulas = [term.expression for term in equation.definitions] + [bound.expression for bound in equation.validity]
    ratios = [r for r in collect_ratios(formulas, [v.name for v in inputs]) if _is_dimensionless(r, equation)]
    candidates = [ratio for ratio in ratios if len(collect_names(ratio)) > 1]
    candidates += [Symbol(term.variable.name) for term in equation.definitions[:-1] if term.variable.unit == "-"]
    values = evaluate_terms(equation.definitions[:-1], columns)
    for first, second in combinations(inputs, 2):
        if first.unit.strip("-%") and first.unit == second.unit and not read_unit(first.unit).has_offset:
            pair = sorted((first.name, second.name), key=lambda name: -np.nanmedian(np.abs(columns[name])))
            candidates.append(call("/", *map(Symbol, pair)))
    groups: dict[str, FloatArray] = {}
    for candidate in candidates:
        group = evaluate(candidate, values)
        if len(groups) < _MAX_GROUP_COUNT and _is_new(group, list(groups.values())):
            groups[to_text(candidate)] = group
    return groups


def _is_dimensionless(ratio: Expr, equation: Equation) -> bool:
    """Return True also if an input has no unit."""
    return homogeneity(Equation(Variable("group_", "-"), ratio, equation.inputs)).is_homogeneous is not False


def _is_new(group: FloatArray, others: list[FloatArray]) -> bool:
    with np.errstate(all="ignore"):
        combined = [group, *(group / other for other in others), *(group * other for other in others)]
    finite = (values[np.isfinite(values)] for values in map(np.atleast_1d, combined))
    return all(len(values) > 1 and not np.allclose(values, values[0], rtol=1e-9, atol=0) for values in finite)
