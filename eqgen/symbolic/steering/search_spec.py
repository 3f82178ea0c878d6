"""Builds the specification of a search on one dataset: the template around the ?, and what must be inside it."""

import math

from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import Dataset
from eqgen.expressions import Equation, Expr, Number, Symbol, Variable, call, collect_names, evaluate
from eqgen.expressions.ast.definitions import select_required_terms
from eqgen.expressions.ast.nodes import substitute
from eqgen.optimize.templates.fitting import FittedConstant, fit_template
from eqgen.symbolic.canonical.template import PLACEHOLDER, SearchTemplate
from eqgen.symbolic.constraints.structure import StructuralConstraints
from eqgen.symbolic.constraints.validity import compute_known_bounds, compute_magnitude_bounds
from eqgen.symbolic.search.space import SearchSpec
from eqgen.symbolic.steering.anchors import HARD_ANCHOR_WEIGHT, append_anchor_rows, embed_anchors
from eqgen.symbolic.steering.outer_constants import fix_outer_constants
from eqgen.symbolic.steering.search_config import SearchConfig
from eqgen.units import read_unit


def build_search_spec(dataset: Dataset, config: SearchConfig) -> SearchSpec:
    settings, default = config.settings, SearchTemplate.from_dataset(dataset)
    arguments = default.arguments if config.template.arguments is None else config.template.arguments
    unsigned_arguments = tuple(_negate_if_negative(argument, dataset) for argument in arguments)
    outer = fix_outer_constants(dataset, config, unsigned_arguments)
    known_bounds = compute_known_bounds(outer, dataset)
    if config.anchors and not config.uses_anchor_rows:
        outer = embed_anchors(outer, config.anchors, dataset.terms)
    outer_size = 0
    if (capped := apply_output_caps(outer, dataset, config)) != PLACEHOLDER and not config.steering.least_change:
        outer_size = dataset.build_equation(substitute(capped, {PLACEHOLDER.name: Number(math.pi)})).size - 1
    if outer_size >= settings.max_size:
        raise InputError(
            f"{format_option('max_size', settings.max_size)} is smaller than the {outer_size + 1} nodes of the form. "
            f"Pass at least {outer_size + 1}."
        )
    if outer == PLACEHOLDER:
        capped = apply_output_caps(default.expression, dataset, config)
    structure = StructuralConstraints(_find_required_arguments(dataset, config, outer, arguments))
    if config.piecewise:
        name, count = config.piecewise
        structure = StructuralConstraints(
            structure.required, arguments.index(Symbol(name)), (count or 2) - 1, allows_more_breakpoints=count is None
        )
    template = SearchTemplate(capped, unsigned_arguments, known_bounds, compute_magnitude_bounds(dataset))
    max_size = settings.max_size - outer_size
    anchors = tuple((anchor.name, anchor.position) for anchor in config.anchors)
    trigonometry, is_design = settings.operators == "all", settings.structure == "design"
    return SearchSpec(
        template,
        max_size,
        trigonometry,
        structure,
        config.constraints,
        anchors,
        is_design,
        config.steering.engine == "native",
    )


def fit_named_constants(expression: Expr, dataset: Dataset, config: SearchConfig) -> tuple[FittedConstant, ...]:
    """Return the constants of `expression`, fitted and rounded. Heavily weighted rows impose the anchors."""
    weights = dataset.sample_weight
    if config.anchors:
        dataset, weights = append_anchor_rows(dataset, weights, config.anchors, HARD_ANCHOR_WEIGHT, config.sign)
    fitted = fit_template(
        Equation(dataset.target, expression, tuple(map(Variable, collect_names(expression)))),
        dataset.columns,
        dataset.measured,
        relative=bool(config.sign),
        weights=weights,
        groups=dataset.group_codes,
        hints=config.steering.constants,
    )
    return fitted.constants


def apply_output_caps(expression: Expr, dataset: Dataset, config: SearchConfig) -> Expr:
    """Wrap `expression` in max and min for the bounds on the result, so that constants are fitted with them."""
    for bound in config.formula_bounds:
        expression = call(bound.operator, expression, bound.expression)
    low, high = config.constraints.lower_bound, config.constraints.upper_bound
    if config.is_homogeneous and dataset.target.unit not in ("-", "%"):
        return expression  # A cap in kN is not homogeneous, so equations that exceed the bounds are rejected instead.
    if math.isfinite(low) and not (dataset.sign > 0 and low <= 0):
        expression = call("max", expression, Number(low))
    if math.isfinite(high) and not (dataset.sign < 0 and high >= 0):
        expression = call("min", expression, Number(high))
    return expression


def _negate_if_negative(argument: Expr, dataset: Dataset) -> Expr:
    """Return -`argument` if it is never positive, so that it can take any power. A value in °C stays as it is."""
    values = evaluate(argument, dataset.columns)
    has_offset = any(Symbol(v.name) == argument and read_unit(v.unit).has_offset for v in dataset.inputs)
    return call("neg", argument) if values.min() < 0 and values.max() <= 0 and not has_offset else argument


def _find_required_arguments(
    dataset: Dataset, config: SearchConfig, outer: Expr, arguments: tuple[Expr, ...]
) -> tuple[int, ...]:
    """Return, for each required input that `outer` lacks, the index of the simplest argument that uses it."""
    outer_names, *argument_names = (
        collect_names(part, *(term.expression for term in select_required_terms(dataset.terms, part)))
        for part in (outer, *arguments)
    )
    indices = []
    for name in (name for name in config.required if name not in outer_names):
        candidates = [(len(names), index) for index, names in enumerate(argument_names) if name in names]
        if not candidates:
            raise InputError(f"{name} is required, but the search may not use it. Add it to the inputs or the form.")
        indices.append(min(candidates)[1])
    return tuple(dict.fromkeys(indices))
