"""The pipeline of `eqgen fit`, from a table to an equation with cross-validated scores."""

from dataclasses import replace
from functools import partial
from typing import Any

from eqgen.core.messages import Message
from eqgen.core.progress import ProgressEvent
from eqgen.data import Table
from eqgen.evaluation.comparison import compare_held_out
from eqgen.evaluation.provenance import attach_ledger
from eqgen.model_selection import compute_scores
from eqgen.optimize.kernels import compile_kernels
from eqgen.parallel.context import RunContext
from eqgen.parallel.memory import release_freed_memory
from eqgen.symbolic.pipeline import find_equations
from eqgen.workflows.fit.cross_validation import CrossValidationResult, fit_fold
from eqgen.workflows.fit.interpretation import get_study_surrogate, sweep_surrogate
from eqgen.workflows.fit.ledger_summary import summarize_ledger
from eqgen.workflows.fit.preparation import PreparedFit, prepare_fit
from eqgen.workflows.fit.recommendation import HeldOutFront
from eqgen.workflows.fit.result import FitResult
from eqgen.workflows.fit.review import run_diagnostics
from eqgen.workflows.ranking import rank_by_surrogate, select_best_model
from eqgen.workflows.study_file import FitConfig

_FINAL_STAGE_COUNT = 3  # Importance, sweep and review.
_MAX_COPIED_CELLS = 2_000_000
"""A larger dataset is shared between threads, instead of being copied to each worker process."""


def run_fit(table: Table, config: FitConfig, context: RunContext) -> FitResult:
    # 1. Apply the ledger, select the dataset, build the folds, and validate the steering.
    prepared = prepare_fit(table, config)
    config, search_config = prepared.config, prepared.search_config
    dataset, partition = prepared.dataset, prepared.partition
    context.report_progress("read", 0.0, row_count=len(dataset))
    compile_kernels(lambda: context.report_progress("compile", 0.0))

    # 2. Search on all rows, and again without each fold.
    search, *fold_results = _run_tasks(prepared, context)
    cross_validation = CrossValidationResult(partition.folds, fold_results)

    # 3. Select the equation against the held-out rows, and attach its predictions, range and cautions.
    front = HeldOutFront(search, cross_validation, dataset, search_config)
    index = front.select_index()
    equation = attach_ledger(
        front.build_equation(index, partition), table, config.dataset_options, prepared.ledger.expanded
    )
    counterparts = front.select_counterparts(index)
    notes = [*prepared.notes, *cross_validation.failures]
    if index != search.selected_index:
        notes.insert(0, Message("fit.selection_contradicted", size=search.equation.size))
        search = replace(search, selected_index=index, fidelity=None)

    # 4. Rank and sweep the inputs by the best surrogate.
    surrogates = cross_validation.surrogates
    best = select_best_model({name: compute_scores(dataset.measured, values) for name, values in surrogates.items()})
    step = 1 / (len(fold_results) + 1 + _FINAL_STAGE_COUNT)
    model, fold_models = get_study_surrogate(search_config, best), [fold.models.get(best) for fold in fold_results]
    importance = rank_by_surrogate(best, model, dataset, partition, context, equation, fold_models)
    context.report_progress("importance", 1 - 2 * step, [equation])
    sweep = sweep_surrogate(dataset, search_config, best, equation)
    context.report_progress("sweep", 1 - step, [equation])

    # 5. Review the dataset and the equation.
    fold_equations = tuple(filter(None, counterparts))
    ledger = summarize_ledger(config.ledger, table, prepared.table, dataset, equation, config.compare)
    review = run_diagnostics(
        equation, search, fold_equations, dataset, search_config, partition, prepared.flags, ledger
    )
    comparison = compare_held_out(prepared.baselines, dataset, equation) if prepared.baselines else None
    if prepared.has_changed:
        notes.append(Message("fit.dataset_changed", is_amended=bool(ledger)))
    context.report_progress("review", 1.0, [equation])
    cautions = (*equation.cautions, *equation.notes)
    return FitResult(
        equation=equation,
        tests=dataset,
        config=config,
        ledger=prepared.ledger,
        search=search,
        fold_equations=fold_equations,
        folds=cross_validation.fold_numbers,
        extrapolated=cross_validation.find_extrapolated(counterparts),
        surrogates=surrogates,
        sweep=sweep,
        importance=importance,
        comparison=comparison,
        review=review,
        cautions=cautions,
        notes=tuple(dict.fromkeys([*cautions, *notes])),
    )


def _run_tasks(prepared: PreparedFit, context: RunContext) -> list[Any]:
    """Return the search on all rows, and the result of each fold."""
    dataset, config, folds = prepared.dataset, prepared.search_config, prepared.partition.folds
    stages = ["equation", *["fold"] * len(folds)]
    step = 1 / (len(stages) + _FINAL_STAGE_COUNT)

    def report_search(event: ProgressEvent) -> None:
        context.report_progress("search", event.fraction * step, event.equations)

    tasks: list[partial[Any]] = [
        partial(find_equations, dataset, config, RunContext(progress=context.progress and report_search)),
        *(partial(fit_fold, dataset, config, *pair) for pair in zip(folds, prepared.fold_inputs, strict=True)),
    ]
    # Searches hold the GIL and need processes. A template's constants are fitted before a process could start.
    needs_processes = config.template.has_placeholder and len(dataset) * len(dataset.values) <= _MAX_COPIED_CELLS
    context.report_progress("start", 0.0)
    results = []
    for index, result in enumerate(context.run_tasks(tasks, "processes" if needs_processes else "threads")):
        results.append(result)
        equations = [point.equation for point in results[0].front]
        values = {"number": index, "count": len(folds)} if stages[index] == "fold" else {}
        context.report_progress(stages[index], len(results) * step, equations, **values)
    release_freed_memory()
    return results
