"""Counts the trends of an equation that an engineer would question."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from eqgen.expressions import Columns, Equation, Symbol, Variable, walk
from eqgen.units import read_unit

_STEP = 0.01
_MIN_ELASTICITY = 0.02
_MIN_ROW_FRACTION = 0.005


def list_strengths(inputs: Sequence[Variable], target: Variable) -> list[str]:
    """Return the names of the stresses among `inputs`, if `target` is a force times a power of length.

    By the theorems of limit analysis, a stronger material never lowers a collapse load.
    """
    stress = dict(read_unit("Pa").dimensions or ())
    if dict(read_unit(target.unit).dimensions or ()) | {"length": stress["length"]} != stress:
        return []
    return [variable.name for variable in inputs if dict(read_unit(variable.unit).dimensions or ()) == stress]


def count_doubtful_trends(equation: Equation, columns: Columns, strengths: Collection[str] = ()) -> int:
    """Count the inputs that move the result both ways over the rows of `columns`, and `strengths` that lower it."""
    occurrences = Counter(node.name for node in walk(equation.expression) if isinstance(node, Symbol))
    names = [v.name for v in equation.inputs if occurrences[v.name] > 1 or v.name in strengths]
    if not names:
        return 0
    baseline, count = equation.evaluate(columns), 0
    for name in names:
        shifted = equation.evaluate({**columns, name: columns[name] + _STEP * np.abs(columns[name])})
        elasticity = (shifted - baseline) / np.abs(baseline) / _STEP
        rises, falls = (np.mean(sign * elasticity > _MIN_ELASTICITY) > _MIN_ROW_FRACTION for sign in (1, -1))
        count += bool(falls and (rises or name in strengths))
    return count
