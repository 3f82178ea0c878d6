"""Synthetic equations and rows for property tests, from a seed."""

import math
import random

import numpy as np
from hypothesis import strategies

from eqgen.expressions import Call, Equation, Lookup, NamedTerm, Number, Symbol, Variable, call, collect_names
from eqgen.expressions.ast.nodes import FUNCTIONS

seeds = strategies.integers(0, 2**32)

RANGES = {"a": (0.5, 4.0), "d": (10.0, 300.0), "T": (-3.0, 5.0), "rho": (0.0, 0.04)}
LEVELS = ("air", 'wa"ter', "")
CONSTANTS = (0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 0.74, -0.27, 1 / 3, -2 / 3, 1.5e-5, 2e8, 12.5, math.pi)


def generate_random_rows(seed, row_count=60):
    generator = np.random.default_rng(seed)
    rows = {name: generator.uniform(low, high, row_count) for name, (low, high) in RANGES.items()}
    for name, limits in RANGES.items():
        rows[name][generator.integers(row_count, size=row_count // 4)] = generator.choice(limits, row_count // 4)
    rows["T"][0] = 0
    return rows | {"cooling": generator.choice(LEVELS, row_count)}


def generate_random_expression(rng, depth, names=tuple(RANGES), piecewise=True):
    """Return a tree of at most `depth` levels over `names`. `piecewise` allows branches and lookups."""

    def generate_operands(count):
        return [generate_random_expression(rng, depth - 1, names, piecewise) for _ in range(count)]

    if depth <= 0 or rng.random() < 0.1:
        if piecewise and rng.random() < 0.05:
            return Lookup("cooling", tuple((level, rng.choice(CONSTANTS)) for level in LEVELS))
        return Symbol(rng.choice(names)) if rng.random() < 0.65 else Number(rng.choice(CONSTANTS))
    kind = rng.choice(["+", "+", "*", "*", "*", "/", "ratio", "^", "power", "neg", "cap", "function", "if"])
    if kind in ("+", "*", "cap"):
        return call(rng.choice(["min", "max"]) if kind == "cap" else kind, *generate_operands(rng.choice([2, 2, 3])))
    if kind == "ratio":
        return call("/", *map(Symbol, rng.sample(names, 2)))
    if kind == "power":
        return call("^", *generate_operands(1), Number(rng.choice(CONSTANTS)))
    if kind == "if" and piecewise:
        pairs = [(_generate_condition(rng, depth - 2, names), *generate_operands(1)) for _ in range(rng.choice([1, 2]))]
        return call("if", *(operand for pair in pairs for operand in pair), *generate_operands(1))
    if kind in ("/", "^"):
        return call(kind, *generate_operands(2))
    return call("neg" if kind == "neg" else rng.choice(FUNCTIONS), *generate_operands(1))


def generate_random_equation(seed, depth=3, piecewise=True):
    rng = random.Random(seed)
    term = NamedTerm(Variable("k"), generate_random_expression(rng, 2, piecewise=piecewise))
    expression = generate_random_expression(rng, depth, (*RANGES, "k"), piecewise)
    terms = (term,) if "k" in collect_names(expression) else ()
    names = collect_names(expression, *(term.expression for term in terms))
    return Equation(Variable("y", "kN"), expression, tuple(Variable(name) for name in names if name != "k"), terms)


def _generate_condition(rng, depth, names):
    operator = rng.choice(["<", "<=", ">", ">=", "<", ">", "==", "!=", "and", "or", "not"])
    if operator in ("and", "or", "not"):
        return Call(operator, tuple(_generate_condition(rng, 0, names) for _ in range(1 if operator == "not" else 2)))
    return call(operator, *(generate_random_expression(rng, side, names, piecewise=False) for side in (depth, 0)))
