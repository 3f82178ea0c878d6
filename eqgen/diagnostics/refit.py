"""The printed equation with its numbers turned into named constants, so that it can be refitted to other rows."""

from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.arrays import FloatArray, IntArray
from eqgen.core.cancellation import raise_if_cancelled
from eqgen.data import Dataset
from eqgen.expressions import Columns, Equation, Variable
from eqgen.expressions.ast.conditions import is_condition
from eqgen.expressions.ast.definitions import collect_reference_values, make_unique_name
from eqgen.expressions.ast.evaluation import evaluate, evaluate_terms
from eqgen.expressions.ast.nodes import Call, Expr, Lookup, Number, Symbol, call, collect_names, substitute, walk
from eqgen.optimize.standard_errors import find_unidentifiable
from eqgen.optimize.templates.fitting import FittedConstant, fit_template
from eqgen.optimize.templates.hints import parse_hints
from eqgen.optimize.templates.model import FINE, TemplateModel
from eqgen.symbolic.pipeline import SearchResult
from eqgen.symbolic.steering.search_config import SearchConfig

MAX_REFIT_ROWS = 5000


@dataclass(frozen=True, eq=False)
class RefitModel:
    """`constants` maps each constant of `expression` to its printed value, and `hints` holds the user's bounds."""

    expression: Expr
    constants: dict[str, float]
    columns: Columns
    measured: FloatArray
    is_relative: bool
    hints: tuple[str, ...] = ()
    weights: FloatArray | None = None

    def build_template(self, rows: IntArray | slice = slice(None)) -> TemplateModel:
        names, columns = list(self.constants), {name: values[rows] for name, values in self.columns.items()}
        bounds = parse_hints(self.hints, names).bounds
        weights = None if self.weights is None else self.weights[rows]
        return TemplateModel(self.expression, names, bounds, columns, self.measured[rows], self.is_relative, weights)

    def refit(self, initial: FloatArray, rows: IntArray | slice = slice(None)) -> FloatArray:
        """Return the local optimum of the constants on `rows`, starting at `initial`, or NaN if the fit fails."""
        raise_if_cancelled()
        fit = self.build_template(rows).fit(initial, FINE)
        return fit.values if np.isfinite(fit.loss) else np.full(len(initial), np.nan)

    def refit_and_predict(self, equation: Equation, training: Dataset, held_out: Dataset) -> FloatArray:
        """Return the predictions for `held_out`, after refitting the constants of `equation` to `training`."""
        values = np.array(list(self.constants.values()))
        if self.constants:
            columns = evaluate_terms(equation.terms, training.columns)
            columns = {name: columns[name] for name in columns.keys() - collect_reference_values(equation.terms)}
            values = replace(self, columns=columns, measured=training.measured, weights=training.sample_weight).refit(
                values
            )
        numbers = dict(zip(self.constants, map(Number, values.tolist()), strict=True))
        return evaluate(substitute(self.expression, numbers), evaluate_terms(equation.terms, held_out.columns))

    def estimate_constants(self, group_codes: IntArray | None) -> tuple[FittedConstant, ...]:
        """Return each constant's estimate and confidence interval, with its printed `value`."""
        template = Equation(Variable(""), self.expression, tuple(map(Variable, collect_names(self.expression))))
        hints, relative = [f"{name}={value!r}" for name, value in self.constants.items()], self.is_relative
        fit = fit_template(
            template,
            self.columns,
            self.measured,
            relative=relative,
            weights=self.weights,
            groups=group_codes,
            hints=hints,
        )
        return tuple(replace(constant, value=self.constants[constant.name]) for constant in fit.constants)


def build_refit_model(search: SearchResult, dataset: Dataset, config: SearchConfig) -> RefitModel:
    """Free the constants of the user's template or, for a searched equation, the numbers that are identifiable."""
    template, expression, is_relative = config.template, search.equation.expression, bool(config.sign)
    columns = dict(evaluate_terms(template.terms if search.constants else search.equation.terms, dataset.columns))
    references = {} if search.constants else collect_reference_values(search.equation.terms)
    columns = {name: values for name, values in columns.items() if name not in references}
    constants = {constant.name: constant.value for constant in search.constants}
    if constants:
        hints = tuple(config.steering.constants)
        return RefitModel(
            template.expression, constants, columns, dataset.measured, is_relative, hints, dataset.sample_weight
        )

    conditions = [node for node in walk(expression) if is_condition(node)]
    fixed = {0.0, 1.0, config.constraints.lower_bound, config.constraints.upper_bound}
    for part in (template.expression, *conditions):
        fixed |= {node.value for node in walk(part) if isinstance(node, Number)}

    def free_number(value: float) -> Expr:
        if value in fixed:
            return Number(value)
        if conditions and value in constants.values():  # The same constant is printed again in each branch.
            return Symbol(next(name for name in constants if constants[name] == value))
        name = make_unique_name(f"k{len(constants) + 1}", {*columns, *constants, *references, dataset.target.name})
        constants[name] = float(value)
        return Symbol(name)

    def free_level(category: Lookup, level: str, value: float) -> Expr:
        indicator = Lookup(category.name, tuple((other, float(other == level)) for other, _ in category.constants))
        return indicator if value == 1 else call("*", free_number(value), indicator)

    def free_numbers(node: Expr) -> Expr:
        match node:
            case Number(value):
                return free_number(value)
            case Lookup():
                return call("+", *(free_level(node, *pair) for pair in node.constants))
            case Call("/", (Number(numerator), Number(denominator))):
                return free_number(numerator / denominator)
            case Call(operator, operands) if not is_condition(node):
                return Call(operator, tuple(map(free_numbers, operands)))
        return node

    match expression:
        case Call("*" | "/" as operator, (*scaled, Number() as conversion)):
            expression = call(operator, *map(free_numbers, scaled), conversion)
        case _:
            expression = free_numbers(expression)
    # The references come last, so that each is fixed before the coefficient with which it is redundant.
    used = (name for name in collect_names(expression) if name in references)
    constants |= {name: references[name].value for name in used if references[name].value != 1}
    expression = substitute(expression, {name: references[name] for name in references.keys() - constants})
    return _fix_unidentifiable(
        RefitModel(expression, constants, columns, dataset.measured, is_relative, (), dataset.sample_weight)
    )


def _fix_unidentifiable(model: RefitModel) -> RefitModel:
    """Substitute the printed value of each redundant constant, such as the reference value in k*(d/300)^n."""
    while constants := dict(model.constants):
        jacobian = model.build_template().linearize(np.array(list(constants.values())))[0]
        is_redundant = ~np.isfinite(jacobian).all(axis=0)
        if not is_redundant.any() and not (is_redundant := find_unidentifiable(jacobian)).any():
            break
        name = list(constants)[np.flatnonzero(is_redundant)[-1]]
        expression = substitute(model.expression, {name: Number(constants.pop(name))})
        model = replace(model, expression=expression, constants=constants)
    return model
