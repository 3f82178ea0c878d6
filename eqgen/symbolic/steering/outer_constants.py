"""Fixes the named constants around a template's ?, which the search itself cannot fit."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from eqgen.core.errors import InputError
from eqgen.data import Dataset
from eqgen.expressions import (
    Call,
    Equation,
    Expr,
    Number,
    Symbol,
    Variable,
    call,
    collect_names,
    evaluate,
    substitute,
    walk,
)
from eqgen.expressions.ast.definitions import make_unique_name
from eqgen.expressions.ast.nodes import build_product
from eqgen.optimize.templates.fitting import UnidentifiableError, fit_template
from eqgen.symbolic.canonical.conversion import ExpressionBuilder
from eqgen.symbolic.canonical.size import compute_size
from eqgen.symbolic.canonical.template import PLACEHOLDER, SearchTemplate, build_quotient
from eqgen.symbolic.constraints.validity import compute_known_bounds
from eqgen.symbolic.search.space import SearchSpace, SearchSpec
from eqgen.symbolic.selection import compute_squared_errors
from eqgen.symbolic.steering.search_config import SearchConfig

_PILOT_COUNT, _PILOT_EXPANSIONS, _PILOT_MAX_SIZE, _PILOT_MAX_ROWS = 2, 12, 15, 512
_MIN_SECONDS_FOR_PILOT = 3.0


def fix_outer_constants(dataset: Dataset, config: SearchConfig, arguments: tuple[Expr, ...]) -> Expr:
    """Return the template with numbers for its named constants.

    They are first fitted with a power law for the ?. That biases them unless the ? is one, so they are then refitted
    together with each expression that a short pilot search finds, and the fit with the lowest BIC is kept.
    """
    if not config.template.constants:
        return config.template.expression
    nodes = list(walk(config.template.expression))
    hinted = re.findall(r"\w+", " ".join(config.steering.constants))
    removable = {Symbol(name) for name in config.template.constants if name not in hinted}
    template = _remove_redundant_scale(config.template.expression, {k for k in removable if nodes.count(k) == 1})
    if set(collect_names(template)).isdisjoint(config.template.constants):
        return template
    outer, _ = _fit_jointly(template, *_build_power_law(arguments, dataset, config), dataset, config, use_starts=False)
    if (config.settings.time_limit or math.inf) < _MIN_SECONDS_FOR_PILOT:
        return outer
    best_bic = math.inf
    for _ in range(_PILOT_COUNT):
        previous = outer
        for inner, size in _iter_pilot_front(SearchTemplate(outer, arguments), dataset, config):
            with suppress(InputError):
                candidate, loss = _fit_jointly(template, *_name_numbers(inner, dataset, config), dataset, config)
                if (bic := len(dataset) * math.log(loss) + size * math.log(len(dataset))) < best_bic:
                    outer, best_bic = candidate, bic
        if outer == previous:
            break
    return outer


def _remove_redundant_scale(node: Expr, constants: set[Symbol]) -> Expr:
    """Rewrite k q ? and k q / ? as q ?, for one k among `constants`: the ? has its own coefficient."""
    if not isinstance(node, Call):
        return node
    factors = list(_iter_factors(node, {PLACEHOLDER, *constants}))
    scales = [factor for factor, _ in factors if factor in constants]
    if len(scales) != 1 or all(factor != PLACEHOLDER for factor, _ in factors):
        return node.map_operands(lambda operand: _remove_redundant_scale(operand, constants))
    kept = [(factor, 1 if factor == PLACEHOLDER else power) for factor, power in factors if factor not in scales]
    return build_quotient(*([factor for factor, power in kept if power == side] for side in (1, -1)))


def _iter_factors(node: Expr, symbols: set[Symbol], power: int = 1) -> Iterator[tuple[Expr, int]]:
    """Yield each factor with its power of 1 or -1. A product or quotient that has none of `symbols` stays whole."""
    if isinstance(node, Call) and node.operator in ("*", "/") and not symbols.isdisjoint(walk(node)):
        for index, operand in enumerate(node.operands):
            yield from _iter_factors(operand, symbols, -power if node.operator == "/" and index else power)
    else:
        yield node, power


def _build_power_law(
    arguments: tuple[Expr, ...], dataset: Dataset, config: SearchConfig
) -> tuple[Expr, dict[str, float]]:
    """Return a power law in the positive `arguments`, and the values of its constants at which it is 1."""
    reserved = {*dataset.columns, *config.template.constants}
    positive = [argument for argument in arguments if np.min(evaluate(argument, dataset.columns)) > 0]
    scale = make_unique_name("scale", reserved)
    powers = {make_unique_name(f"power_{index}", reserved): argument for index, argument in enumerate(positive)}
    factors: list[Expr] = [Symbol(scale), *(call("^", argument, Symbol(name)) for name, argument in powers.items())]
    return build_product(factors), {scale: 1.0} | dict.fromkeys(powers, 0.0)


def _name_numbers(inner: Expr, dataset: Dataset, config: SearchConfig) -> tuple[Expr, dict[str, float]]:
    """Return `inner` with a symbol for each number that is not an integer, and the values of those symbols."""
    reserved, values = {*dataset.columns, *config.template.constants}, dict[str, float]()

    def replace_numbers(node: Expr) -> Expr:
        if isinstance(node, Number) and node.value % 1:
            values[name := make_unique_name(f"number_{len(values)}", reserved)] = node.value
            return Symbol(name)
        return node.map_operands(replace_numbers) if isinstance(node, Call) else node

    return replace_numbers(inner), values


def _iter_pilot_front(template: SearchTemplate, dataset: Dataset, config: SearchConfig) -> Iterator[tuple[Expr, int]]:
    """Yield the best replacement of the ? at each size, with that size, after a short search without constraints."""
    rng = np.random.default_rng(config.settings.seed)
    template = replace(template, known_bounds=compute_known_bounds(template.expression, dataset))
    space = SearchSpace(dataset, SearchSpec(template, _PILOT_MAX_SIZE, config.settings.operators == "all"))
    rows = dataset.subsample_rows(_PILOT_MAX_ROWS, rng)
    problem = template.build_problem(rows, rows.sample_weight, config.sign)
    search = space.create_search(problem, rng)
    for _ in range(_PILOT_EXPANSIONS):
        search.expand()
    builder = ExpressionBuilder(template.arguments, dataset.levels, [[] for _ in template.arguments])
    for fit in search.list_pareto_front():
        yield dataset.add_pooled_levels(builder.build_expression(fit.expression)), compute_size(fit.expression)


def _fit_jointly(
    template: Expr,
    inner: Expr,
    inner_values: Mapping[str, float],
    dataset: Dataset,
    config: SearchConfig,
    use_starts: bool = True,
) -> tuple[Expr, float]:
    """Fit `template` with `inner` for its ?. Return `template` with its constants fixed, and the mean squared error.

    A constant of `inner` that the rows do not determine is fixed at its entry in `inner_values`, so that an InputError
    names only the user's constants.
    """
    names = [name for name in config.template.constants if name in collect_names(template)]
    free = list(inner_values)[: max(len(dataset) - len(names) - 1, 0)]
    while True:
        fixed = {name: Number(value) for name, value in inner_values.items() if name not in free}
        trial = substitute(template, {PLACEHOLDER.name: substitute(inner, fixed)})
        starts = [f"{name}={inner_values[name]!r}" for name in free if use_starts]
        try:
            fitted = fit_template(
                Equation(dataset.target, trial, tuple(map(Variable, collect_names(trial)))),
                dataset.columns,
                dataset.measured,
                relative=bool(config.sign),
                weights=dataset.sample_weight,
                hints=[*config.steering.constants, *starts],
            )
            break
        except InputError as error:
            suspects = [name for name in free if not isinstance(error, UnidentifiableError) or name in error.names]
            if not suspects or (use_starts and not isinstance(error, UnidentifiableError)):
                raise
            free.remove(suspects[-1])
    predicted = evaluate(fitted.equation.expression, dataset.columns)
    errors = compute_squared_errors(dataset.measured, predicted, config.sign, dataset.measured)
    loss = np.average(errors, weights=dataset.weights)
    values = {constant.name: Number(constant.value) for constant in fitted.constants if constant.name in names}
    return substitute(template, values), float(loss) + 1e-300
