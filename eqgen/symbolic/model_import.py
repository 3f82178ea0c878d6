"""Converts a fitted gplearn or PySR model to an equation."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.expressions import Equation
from eqgen.expressions.validity.domain import TrainingSet
from eqgen.optimize.problem import LeastSquaresProblem
from eqgen.symbolic.backends.runner import extract_expressions
from eqgen.symbolic.canonical.fitting import fit_constants
from eqgen.symbolic.canonical.template import SearchTemplate
from eqgen.symbolic.canonical.terms import Term
from eqgen.symbolic.preprocessing import convert_arrays_to_dataset
from eqgen.symbolic.search.archive import compute_pareto_front
from eqgen.symbolic.search.space import ParetoPoint, SearchSpace, SearchSpec
from eqgen.symbolic.search_run import use_deterministic_numerics


def import_model(model: Any, X: Any, y: Any) -> Equation:
    """Return `model`'s selected equation, refitted to `X` and `y`, rounded, and proved finite over their range.

    The rest of its front becomes `alternatives`. `X` has the columns that the model was fitted on, and headers such as
    `d [mm]` give symbols and units. Raises InputError rather than return an equation of another structure.
    """
    try:
        dataset = convert_arrays_to_dataset(X, y)
    except ValueError as error:
        raise InputError(f"X and y must hold a number for every test: {str(error).splitlines()[0]}") from None
    template = SearchTemplate.from_dataset(dataset)
    problem = template.build_problem(dataset, None, dataset.sign)
    space = SearchSpace(dataset, SearchSpec(template, sys.maxsize))
    training_set = TrainingSet.from_columns(dataset.columns, dataset.measured)

    def finalize_member(member: Callable[[], Term]) -> ParetoPoint:
        coefficient, factors = member()
        expression = _repair_sign(Term((dataset.sign or 1) * coefficient, factors), problem)
        if not (point := space.finalize(expression, problem)):
            requirement = "finite and of one sign" if problem.relative else "finite"
            raise ValueError(f"it cannot be proved {requirement} over the range of the tests")
        return point._replace(equation=point.equation.with_training_set(training_set))

    members = extract_expressions(model, X, problem.inputs)
    alternatives: list[ParetoPoint] = []
    with use_deterministic_numerics():
        try:
            selected = finalize_member(members.selected)
        except ValueError as error:
            raise InputError(
                f"The model's equation cannot be imported: {error}. Search again with eqgen fit and "
                f"{format_option('engine')}, which scales the inputs and keeps only equations that can be proved."
            ) from None
        for member in members.alternatives:
            with suppress(ValueError):
                alternatives.append(finalize_member(member))
    front = compute_pareto_front((point.size, point.loss, point.equation) for point in [selected, *alternatives])
    return replace(selected.equation, alternatives=tuple(other for other in front if other != selected.equation))


def _repair_sign(expression: Term, problem: LeastSquaresProblem) -> Term:
    """Refit an `expression` that crosses zero at the smallest targets, where a fit to logarithms cannot start."""
    if not problem.relative or fit_constants(expression, problem, max_steps=0):
        return expression
    weighted = LeastSquaresProblem(problem.inputs, problem.target, relative=False, weights=problem.target**-2)
    return fit.expression if (fit := fit_constants(expression, weighted, 60)) else expression
