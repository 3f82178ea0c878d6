"""Ratios as coordinates of a sweep. Each replaces one input, which is then computed from it."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list
from eqgen.expressions import (
    Call,
    Columns,
    Expr,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    evaluate,
    parse_expression,
    substitute,
    to_text,
)
from eqgen.inspection.sweep_model import SweepModel
from eqgen.units import read_unit


@dataclass(frozen=True)
class Ratio:
    """`expression`, in the model's inputs, is proportional to the input `dependent` to the power `exponent`."""

    variable: Variable
    expression: Expr
    dependent: str
    exponent: float = 1.0

    def solve(self, points: Columns) -> Any:
        """Return the `dependent` input that gives the ratio its value in `points`."""
        with np.errstate(all="ignore"):
            factor = evaluate(self.expression, {**points, self.dependent: np.array(1.0)})
            return (points[self.variable.name] / factor) ** (1 / self.exponent)


def parse_ratio(model: SweepModel, label: str, reserved: Collection[str]) -> Ratio | None:
    """Return the formula or term `label`, or None if it is neither. Its dependent input is not among `reserved`."""
    terms = {term.variable.name: term.variable for term in model.terms}
    numbers = [variable.name for variable in model.numeric_inputs]
    if label not in terms and not re.search(r"[*/^]", label):
        return None
    expression = parse_expression(label, [*model.inputs, *terms.values()])
    name = to_text(expression)
    for term in reversed(model.terms):
        expression = substitute(expression, {term.variable.name: term.expression})
    used = list(collect_names(expression))
    if unknown := [symbol for symbol in used if symbol not in numbers]:
        raise InputError(f"{unknown[0]} in {label} is not a numeric input. Choose among {format_list(numbers)}.")
    exponents = {symbol: _measure_exponent(expression, symbol, used) for symbol in used if symbol not in reserved}
    candidates = sorted((symbol for symbol in exponents if exponents[symbol]), key=lambda symbol: exponents[symbol] < 0)
    if not candidates:
        raise InputError(
            f"{label} follows from other inputs, and no input is left to follow from it. It must be proportional to "
            "a power of an input that is not itself varied or held, as a/d is to a."
        )
    variable = terms.get(name) or Variable(name, _derive_unit(model, expression))
    return Ratio(variable, expression, candidates[0], exponents[candidates[0]])


def compute_scaling_exponents(model: SweepModel) -> dict[str, float]:
    """Return the power of the size by which each input scales at constant stress: 1 for a length, 2 for a force."""
    exponents = {}
    for variable in model.numeric_inputs:
        dimensions = dict(read_unit(variable.unit).dimensions or ())
        length, mass, time = (dimensions.pop(name, 0) for name in ("length", "mass", "time"))
        if not dimensions and (mass, time) in ((0, 0), (1, -2)) and length + mass > 0:
            exponents[variable.name] = float(length + mass)
    return exponents


def list_lengths(model: SweepModel) -> list[str]:
    return [v.name for v in model.numeric_inputs if read_unit(v.unit).dimensions == read_unit("m").dimensions]


def select_size(model: SweepModel, lengths: Collection[str], columns: Columns | None) -> str:
    """Return the length that most often divides another in the range of validity, or else the most correlated one."""
    quotients = (
        b.expression for b in model.validity if isinstance(b.expression, Call) and b.expression.operator == "/"
    )
    counts = Counter(to_text(quotient.operands[1]) for quotient in quotients)
    correlations = dict.fromkeys(lengths, 0.0)
    if columns and len(varying := [name for name in lengths if 0 < columns[name].min() < columns[name].max()]) > 1:
        correlations |= zip(varying, np.corrcoef(np.log([columns[name] for name in varying])).sum(axis=0), strict=True)
    return max(lengths, key=lambda name: (counts[name], round(correlations[name], 9)))


def build_shape_ratios(model: SweepModel, size: str, reserved: Collection[str]) -> list[Ratio]:
    """Return the ratio to `size` of each input that scales with it, apart from those in `reserved`."""
    ratios = []
    for name, exponent in compute_scaling_exponents(model).items():
        if name != size and name not in reserved:
            scale = Symbol(size) if exponent == 1 else call("^", Symbol(size), Number(exponent))
            expression = call("/", Symbol(name), scale)
            ratios.append(Ratio(Variable(to_text(expression), _derive_unit(model, expression)), expression, name))
    return ratios


def sort_ratios(ratios: Collection[Ratio]) -> dict[str, Ratio]:
    """Return `ratios` by name, each after those whose dependent inputs it uses."""
    by_input: Mapping[str, Ratio] = {ratio.dependent: ratio for ratio in ratios}
    graph = {
        name: [other for other in collect_names(r.expression) if other in by_input and other != name]
        for name, r in by_input.items()
    }
    try:
        return {by_input[name].variable.name: by_input[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        names = format_list([by_input[name].variable.name for name in error.args[1][1:]])
        raise InputError(f"{names} depend on each other. Leave one out.") from None


def _measure_exponent(expression: Expr, name: str, names: list[str]) -> float:
    """Return k if `expression` is proportional to `name`^k, and otherwise 0."""
    factors = np.array([1, 2, 1e-6, 1e6])
    point = {other: np.full(4, math.pi / (index + 2)) for index, other in enumerate(names)}
    values = evaluate(expression, point | {name: point[name] * factors})
    with np.errstate(all="ignore"):
        exponents = np.log(values[1:] / values[0]) / np.log(factors[1:])
    return round(float(exponents[-1]), 12) if np.allclose(exponents, exponents[0], rtol=1e-9, atol=0) else 0.0


def _derive_unit(model: SweepModel, expression: Expr) -> str:
    """Return "-" for a quotient of inputs in one unit, and otherwise `expression` with units in place of names."""
    units = {v.name: v.unit for v in model.inputs if v.name in collect_names(expression)}
    if not all(units.values()):
        return ""
    text = re.sub(r"[^\W\d]\w*", lambda word: _enclose_unit(units.get(word[0], word[0])), to_text(expression))
    numerator, _, denominator = text.partition(")/" if text.startswith("(") else "/")
    return "-" if numerator.strip("()") == denominator.strip("()") else text


def _enclose_unit(unit: str) -> str:
    return "1" if unit == "-" else f"({unit})" if re.search("[*/]", unit) else unit
