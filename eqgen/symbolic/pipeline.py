"""The whole procedure on one dataset: inner cross-validation, search, rounding, and selection of one equation."""

import time
from dataclasses import dataclass, replace

import numpy as np

from eqgen.core.messages import Message
from eqgen.data import Dataset
from eqgen.expressions import Equation
from eqgen.model_selection import Scores, compute_scores
from eqgen.optimize.kernels import compile_kernels
from eqgen.optimize.templates.fitting import FittedConstant
from eqgen.parallel.context import RunContext
from eqgen.symbolic.augmentation import (
    MAX_FITTED_ROWS,
    AugmentedDataset,
    LabelSource,
    augment_dataset,
    generate_synthetic_rows,
    label_rows,
)
from eqgen.symbolic.inner_cv import ModelSelectionResult, run_inner_cv
from eqgen.symbolic.search.space import ParetoPoint
from eqgen.symbolic.search_run import Budget, SearchRun, use_deterministic_numerics
from eqgen.symbolic.selection import select_equation
from eqgen.symbolic.steering.feasibility import filter_feasible, fit_fixed_template
from eqgen.symbolic.steering.piecewise import to_piecewise
from eqgen.symbolic.steering.search_config import SearchConfig
from eqgen.symbolic.steering.search_spec import build_search_spec

_EXPANSIONS, _INNER_CV_EXPANSIONS = {False: 70, True: 60}, {False: 25, True: 22}
"""By `SearchSpec.is_design`. A design search needs fewer, because it concentrates on the sizes that pay."""
_ROWS_FOR_FULL_BUDGET = 300
"""Fewer rows cannot support a long equation unless they follow an exact law, and get as little as half the budget."""
_MAX_EXPLORED_ROWS = 1280
_SHORT_TIMEOUT_SECONDS = 0.3
"""Within this time limit, more expansions on fewer rows find the better expression."""
_SHORT_TIMEOUT_EXPLORED_ROWS, _SHORT_TIMEOUT_FITTED_ROWS = 512, 1280
_MIN_SECONDS_FOR_INNER_CV = 3.0
_INNER_CV_TIME_FRACTION = 0.45
_FIDELITY_ROW_COUNT = 2000


@dataclass(frozen=True)
class SearchResult:
    """`front` has the best equation of each size, shortest first.

    `fidelity` scores the selected one against the surrogate. `constants` are those of a template without a ?.
    """

    front: tuple[ParetoPoint, ...]
    selected_index: int
    source: LabelSource
    fidelity: Scores | None = None
    constants: tuple[FittedConstant, ...] = ()

    @property
    def equation(self) -> Equation:
        return self.front[self.selected_index].equation


@use_deterministic_numerics()
def find_equations(
    dataset: Dataset,
    config: SearchConfig,
    context: RunContext | None = None,
    *,
    start_time: float | None = None,
    is_noiseless: bool = False,
) -> SearchResult:
    """Return the Pareto front for `dataset`, whose target `is_noiseless` if it is a model's prediction.

    The time limit counts from `start_time`, by `time.perf_counter`. Progress events carry unrounded equations.
    """
    context, start_time = context or RunContext(), start_time or time.perf_counter()
    levels = {name: dataset.levels[name] for name in config.categories}
    dataset = replace(dataset, terms=(*dataset.terms, *config.template.terms), levels=levels)
    source: LabelSource = "tests" if config.teacher is None else "teacher"
    if not config.template.has_placeholder:
        return _fit_without_search(dataset, config, source)
    compile_kernels()  # All at once: a kernel that one short search never called would delay the next.
    spec = build_search_spec(dataset, config)
    effort, timeout = config.settings.effort, config.settings.time_limit
    budget_fraction = min(max(len(dataset) / _ROWS_FOR_FULL_BUDGET, 0.5), 1.0)

    selection = ModelSelectionResult(source, spec.max_size)
    has_time = timeout is None or timeout >= _MIN_SECONDS_FOR_INNER_CV
    if config.steering.engine == "native" and not is_noiseless and has_time:
        expansion_count = round(_INNER_CV_EXPANSIONS[spec.is_design] * effort * budget_fraction)
        inner_timeout = timeout and _INNER_CV_TIME_FRACTION * timeout
        selection = run_inner_cv(dataset, config, spec, expansion_count, inner_timeout, context)
        spec = replace(spec, unstable_inputs=selection.unstable_inputs)

    explored_rows, fitted_rows = _MAX_EXPLORED_ROWS, MAX_FITTED_ROWS
    if timeout is not None and timeout <= _SHORT_TIMEOUT_SECONDS:
        explored_rows, fitted_rows = _SHORT_TIMEOUT_EXPLORED_ROWS, _SHORT_TIMEOUT_FITTED_ROWS
    run = SearchRun(dataset, config, spec, selection.source, fitted_rows)
    if selection.best_expressions:
        run.relabel_synthetic_rows(selection.best_expressions, selection.blend_weight)
    expansion_count = round(
        _EXPANSIONS[spec.is_design] * effort * (budget_fraction if selection.source == "sweeps" else 1)
    )
    # The margin is for the step in progress at the deadline, and for the selection.
    deadline = timeout and start_time + timeout - min(0.12 * timeout, 0.05)
    budget = Budget(expansion_count, explored_rows, deadline).reserve_rounding_time(len(run.problem.target))
    search = run.explore(budget, selection.initial_expressions, context)
    if selection.source == "sweeps" and (exact := run.list_exact_expressions(search)):  # Sweeps would bias a law.
        selection = ModelSelectionResult("tests", spec.max_size)
        run = SearchRun(dataset, config, spec, selection.source, fitted_rows)
        search = run.explore(budget, exact, context)

    front = filter_feasible(run.finalize_front(search, deadline), dataset, config)
    is_noiseless |= source == "teacher"
    index = select_equation(
        front, run.data, config.sign, selection.max_size, is_noiseless, config.steering.least_change
    )
    if config.piecewise:
        front = [point._replace(equation=to_piecewise(point.equation, config.piecewise.name)) for point in front]
    return SearchResult(tuple(front), index, selection.source, _score_fidelity(front[index].equation, run.data))


def _fit_without_search(dataset: Dataset, config: SearchConfig, source: LabelSource) -> SearchResult:
    data = augment_dataset(dataset, source, config.teacher, np.random.default_rng(config.settings.seed))
    point, constants = fit_fixed_template(dataset, data.real, config)
    if source == "teacher":
        constants = tuple(replace(constant, basis=Message("symbolic.teacher_intervals")) for constant in constants)
    return SearchResult((point,), 0, source, _score_fidelity(point.equation, data), constants)


def _score_fidelity(equation: Equation, data: AugmentedDataset) -> Scores | None:
    """Score `equation` against the surrogate, on new synthetic rows inside its range of validity."""
    if data.teacher is None:
        return None
    rows = label_rows(generate_synthetic_rows(data.real, _FIDELITY_ROW_COUNT, np.random.default_rng(1)), data.teacher)
    return compute_scores(rows.measured, equation.evaluate(rows.columns), ~equation.outside(rows.columns))
