"""The fields of an equation, and its evaluation. Analyses, transforms and printers depend on this class only."""

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eqgen.core.arrays import BoolArray, FloatArray
from eqgen.core.errors import InputError, RangeWarning
from eqgen.expressions.ast.definitions import (
    check_defined,
    check_names,
    check_size_limits,
    collect_categories,
    select_required_terms,
)
from eqgen.expressions.ast.evaluation import Columns, convert_arguments, evaluate, evaluate_terms, get_row_shape
from eqgen.expressions.ast.nodes import Expr, Lookup, NamedTerm, Symbol, Variable, collect_names, walk
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.expressions.frames import read_frame
from eqgen.expressions.held_out import HeldOut
from eqgen.expressions.json_files import SourceFile
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.bounds import Bound, collect_ratios, compute_observed_bounds
from eqgen.expressions.validity.conditions import Condition
from eqgen.expressions.validity.domain import ApplicabilityDomain, TrainingSet
from eqgen.units import read_unit


@dataclass(frozen=True)
class BaseEquation:
    """target = expression, with units and a range of validity. Instantiate its subclass `Equation`.

    Each of `terms` may use the inputs and the terms before it. `alternatives` are the other equations on the front.
    `conditions` selected its tests, and are part of its range. `cautions` are reasons not to rely on it, and `notes`
    what else a user must be told. `is_calibrated` marks a characteristic or design equation, and `high_is_unsafe`
    records the direction of its margin. That is None if it is not calibrated, or its file predates that key.
    """

    target: Variable
    expression: Expr
    inputs: tuple[Variable, ...]
    terms: tuple[NamedTerm, ...] = ()
    validity: tuple[Bound, ...] = ()
    held_out: HeldOut | None = None
    alternatives: tuple[Self, ...] = ()
    conditions: tuple[Condition, ...] = ()
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_calibrated: bool = False
    training_set: TrainingSet | None = field(default=None, compare=False)
    sources: tuple[SourceFile, ...] = field(default=(), compare=False)
    high_is_unsafe: bool | None = None

    def __post_init__(self) -> None:
        terms = tuple(NamedTerm(term.variable, normalize_expression(term.expression)) for term in self.terms)
        object.__setattr__(self, "expression", normalize_expression(self.expression))
        object.__setattr__(self, "terms", terms)

    def validate(self) -> None:
        """Raise InputError if a name is invalid or undefined, or a size limit is exceeded. `__init__` omits this."""
        check_names(self.variables)
        check_size_limits(self.expression, self.terms)
        categories = {variable.name for variable in self.inputs if variable.name in self.categories}
        numbers = {variable.name for variable in self.inputs} - categories
        for term in self.terms:
            check_defined(term.expression, numbers, categories)
            numbers.add(term.variable.name)
        for expression in (self.expression, *(bound.expression for bound in self.validity)):
            check_defined(expression, numbers, categories)

    def __call__(self, frame: Any = None, /, **inputs: Any) -> Any:
        """Return the result in the target's unit: a float for scalars, an array for arrays. Warn outside the range.

        Numbers are assumed to be in each input's unit, and pint quantities are converted to it.
        A DataFrame as `frame` gives the inputs that have no keyword.
        """
        if frame is not None:
            if not hasattr(frame, "columns"):
                raise InputError(f"Pass a DataFrame, or the inputs by keyword, not a {type(frame).__name__}.")
            required = [variable for variable in self.inputs if variable.name not in inputs]
            inputs = read_frame(frame, required, self.condition_inputs) | inputs
        optional_inputs = [variable for variable in self.condition_inputs if variable.name in inputs]
        arguments = convert_arguments([*self.inputs, *optional_inputs], self.text_inputs, inputs)
        columns = evaluate_terms(self.terms, arguments)
        result = evaluate(self.expression, columns)
        for bound in self.validity:
            if (violations := bound.find_violations(columns)).any():
                quantity = f"{to_text(bound.expression)} = {evaluate(bound.expression, columns)[violations][0]:.10g}"
                count = f" ({violations.sum()} of {violations.size} cases)" if violations.size > 1 else ""
                message = f"{quantity} is outside the range of validity of {self.target.name}: {bound.text}{count}."
                warnings.warn(message, RangeWarning, stacklevel=2)
        for condition, violations in self.find_violations(columns):
            if violations.any():
                warnings.warn(f"{self.target.name} holds only for {condition.text}.", RangeWarning, stacklevel=2)
        for caution in self.cautions:
            warnings.warn(caution, stacklevel=2)
        return result if result.ndim else float(result)

    def evaluate(self, columns: Columns) -> FloatArray:
        """Return the result for each row of `columns`, a mapping by identifier or a DataFrame, with no warnings."""
        if hasattr(columns, "columns"):
            columns = read_frame(columns, self.required_inputs, self.inputs)
        return evaluate(self.expression, evaluate_terms(self.terms, columns) if self.terms else columns)

    def outside(self, columns: Columns) -> BoolArray:
        """Return a mask of the rows that violate a bound, or a condition whose variables are among `columns`."""
        if hasattr(columns, "columns"):
            columns = read_frame(columns, self.inputs, self.condition_inputs)
        values, is_outside = evaluate_terms(self.terms, columns), np.zeros(get_row_shape(columns), dtype=bool)
        for bound in self.validity:
            is_outside |= bound.find_violations(values)
        for _, violations in self.find_violations(columns):
            is_outside |= violations
        return is_outside

    def find_violations(self, columns: Columns) -> Iterator[tuple[Condition, BoolArray]]:
        """Yield each condition that `columns` and the result suffice to check, with the rows that violate it."""
        for condition in self.conditions:
            if condition.can_evaluate([*columns, self.target.name]):
                needs_result = self.target.name in collect_names(condition.expression)
                result = {self.target.name: self.evaluate(columns)} if needs_result else {}
                yield condition, condition.find_violations({**columns, **result})

    def find_out_of_domain(self, columns: Columns) -> BoolArray:
        """Return a mask of the rows outside `domain`. It is all False if there is no domain, or an input is missing."""
        domain = self.domain
        if domain is None or not all(name in columns for name in domain.names):
            return np.zeros(get_row_shape(columns), dtype=bool)
        return ~domain.contains(np.array([columns[name] for name in domain.names], dtype=float).T)

    def with_validity(self, columns: Columns) -> Self:
        """Return a copy bounded by the range of `columns` in each input, and in each ratio that the equation uses."""
        if hasattr(columns, "columns"):
            columns = read_frame(columns, self.inputs, ())
        names = [variable.name for variable in self.inputs if variable.name not in self.categories]
        ratios = collect_ratios(self._expressions, names)
        return self.with_bounds(compute_observed_bounds([*map(Symbol, names), *ratios], columns))

    def with_bounds(self, bounds: Iterable[Bound]) -> Self:
        return self._with_field("validity", tuple(bounds))

    def with_training_set(self, training_set: TrainingSet) -> Self:
        return self._with_field("training_set", training_set.select_columns([v.name for v in self.inputs]))

    def with_conditions_as_bounds(self) -> Self:
        """Return a copy for code generators, in which each condition on inputs and result alone is a labelled bound."""
        numbers = {variable.name for variable in (self.target, *self.inputs)}.difference(self.categories)
        bounds, conditions = [], []
        for condition in self.conditions:
            categories = condition.categories
            if all(v.name in (self.categories if v.name in categories else numbers) for v in condition.variables):
                bounds.append(condition.to_bound(self.categories, {self.target.name: self.expression}))
            else:
                conditions.append(condition)
        return replace(self, validity=(*self.validity, *bounds), conditions=tuple(conditions)) if bounds else self

    def list_condition_levels(self, name: str) -> tuple[str, ...]:
        """Return the levels with which the conditions compare the variable `name`."""
        lookups = (node for node in walk(*(c.expression for c in self.conditions)) if isinstance(node, Lookup))
        return tuple(level for lookup in lookups if lookup.name == name for level, _ in lookup.constants)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.target, *(term.variable for term in self.terms), *self.inputs)

    @property
    def definitions(self) -> list[NamedTerm]:
        """The named terms that the result depends on, then the result."""
        return [*select_required_terms(self.terms, self.expression), NamedTerm(self.target, self.expression)]

    @property
    def required_inputs(self) -> list[Variable]:
        """The inputs that the result depends on. The others appear only in `validity`."""
        names = collect_names(*(term.expression for term in self.definitions))
        return [variable for variable in self.inputs if variable.name in names]

    @property
    def condition_inputs(self) -> tuple[Variable, ...]:
        """The variables that the conditions use, other than the inputs and the result."""
        variables = {v.name: v for condition in self.conditions for v in condition.variables}
        return tuple(v for name, v in variables.items() if all(name != w.name for w in (self.target, *self.inputs)))

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The levels of each categorical input."""
        return collect_categories(*self._expressions)

    @property
    def text_inputs(self) -> set[str]:
        """The names of the categorical variables of the formula and of the conditions."""
        return {*self.categories, *(v.name for v in self.condition_inputs if self.list_condition_levels(v.name))}

    @property
    def domain(self) -> ApplicabilityDomain | None:
        """The applicability domain of the numeric inputs, or None without a training set."""
        if not self.training_set or not self.training_set.columns:
            return None
        return self.training_set.fit_domain(frozenset(v.name for v in self.inputs if read_unit(v.unit).has_offset))

    @property
    def held_out_predictions(self) -> FloatArray:
        assert self.held_out is not None
        return np.array(self.held_out.predictions)

    @property
    def is_best_fit(self) -> bool:
        """Whether it is known to have been fitted to tests, with no margin of safety added."""
        return bool(self.held_out or self.training_set) and not self.is_calibrated

    @property
    def _expressions(self) -> list[Expr]:
        return [*(term.expression for term in self.terms), self.expression]

    def _with_field(self, name: str, value: object) -> Self:
        """Return a copy with one field set. Unlike `replace`, it does not normalize the expressions again."""
        equation = copy(self)
        object.__setattr__(equation, name, value)
        return equation
