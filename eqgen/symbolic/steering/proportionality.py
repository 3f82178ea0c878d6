"""Makes the result proportional to an input, by taking that input out of the ? and multiplying by it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from eqgen.core.arrays import FloatArray
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Expr, Symbol, call, collect_names, evaluate, substitute
from eqgen.expressions.ast.definitions import inline_terms
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.symbolic.canonical.template import PLACEHOLDER
from eqgen.symbolic.steering.template import Template

_PROBE_FACTORS = (0.01, 100)
_PROBE_VALUE = 0.731
"""Stands for the ? and for each constant. It is no exponent that a user would write."""


def make_proportional(template: Template, name: str, dataset: Dataset, limits: Mapping[str, Expr]) -> Template:
    """Return `template` as a multiple of the input `name`. `limits` are bounds and anchor values, by description."""
    option = format_option("proportional", name)
    if name not in dataset.source_columns:
        raise InputError(f"{name} is a formula of other columns. Give {format_option('proportional')} those instead.")
    for description, expression in limits.items():
        if not _is_proportional(expression, name, dataset):
            raise InputError(f"The result cannot be both {description} and proportional to {name}. Drop one.")
    arguments = template.arguments
    arguments = tuple(Symbol(variable.name) for variable in dataset.inputs) if arguments is None else arguments
    arguments = tuple(x for x in arguments if name not in collect_names(inline_terms(dataset.terms, x)))
    if template.has_placeholder and not arguments:
        raise InputError(f"{option} leaves the search no input. Fit a form such as k*{name} instead.")
    multiplied = substitute(template.expression, {PLACEHOLDER.name: call("*", Symbol(name), PLACEHOLDER)})
    for expression in (template.expression, multiplied):
        if _is_proportional(expression, name, dataset):
            return replace(template, expression=normalize_expression(expression), arguments=arguments)
    raise InputError(f"{option} contradicts the form. Write {name} once in each of its terms, to the power 1.")


def _is_proportional(expression: Expr, name: str, dataset: Dataset) -> bool:
    unknowns = dict.fromkeys(collect_names(expression), _PROBE_VALUE)

    def evaluate_scaled(factor: float) -> FloatArray:
        values = {v: factor * column if v.name == name else column for v, column in dataset.values.items()}
        return evaluate(expression, unknowns | replace(dataset, values=values).columns) / factor

    return all(np.allclose(evaluate_scaled(x), evaluate_scaled(1), 1e-9, 0, equal_nan=True) for x in _PROBE_FACTORS)
