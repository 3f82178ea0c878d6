"""The pipeline of `eqgen refine`, from a table and an equation to a ranked table of changes."""

from dataclasses import dataclass

import numpy as np

from eqgen.core.config import check_seed
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions, Table
from eqgen.evaluation.references import EquationLike
from eqgen.optimize.kernels import compile_kernels
from eqgen.parallel.context import RunContext
from eqgen.symbolic.augmentation import MAX_FITTED_ROWS
from eqgen.symbolic.refinement.additions import list_additions
from eqgen.symbolic.refinement.constants import EquationConstants
from eqgen.symbolic.search_run import use_deterministic_numerics
from eqgen.workflows.refine.preparation import PreparedRefinement, prepare_refinement
from eqgen.workflows.refine.ranking import rank_refinements
from eqgen.workflows.refine.result import RefineResult
from eqgen.workflows.refine.selection import Candidates, Selection, select_changes

_MAX_CHANGES_LIMIT = 4


@dataclass(frozen=True)
class RefineConfig:
    """The arguments of `eqgen.refine`, apart from the table."""

    options: DatasetOptions
    equation: EquationLike
    max_changes: int = 2
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.options.weights:
            raise InputError(f"A refinement weights every test equally. Leave out {format_option('weights')}.")
        if self.max_changes not in range(1, _MAX_CHANGES_LIMIT + 1):
            option = format_option("max_changes")
            raise InputError(f"{option} must be 1 to {_MAX_CHANGES_LIMIT}, not {self.max_changes!r}.")


def run_refine(table: Table, config: RefineConfig, context: RunContext) -> RefineResult:
    prepared = prepare_refinement(table, config.options, config.equation, config.seed)
    context.report_progress("read", 0.0, row_count=len(prepared.dataset))
    compile_kernels(lambda: context.report_progress("compile", 0.0))
    with use_deterministic_numerics():
        selection, *fold_selections = _select_in_each_fold(prepared, config, context)
        return rank_refinements(prepared, selection, fold_selections)


def _select_in_each_fold(prepared: PreparedRefinement, config: RefineConfig, context: RunContext) -> list[Selection]:
    """Return the selection on all rows, and then the one without each fold."""
    dataset, original, rng = prepared.dataset, prepared.original, np.random.default_rng(config.seed)
    sample = dataset.subsample_rows(MAX_FITTED_ROWS, rng)
    candidates = Candidates(
        original,
        EquationConstants(original, sample.columns),
        list_additions(sample),
        {*dataset.columns, *(column.name for column in prepared.evaluation.namespace.columns)},
        config.max_changes,
    )
    selections, count = [], len(prepared.folds)
    for number, rows in enumerate([np.arange(len(dataset)), *(training for training, _ in prepared.folds)]):
        rows = np.sort(rng.choice(rows, min(len(rows), MAX_FITTED_ROWS), replace=False))
        selections.append(select_changes(candidates, dataset.select_rows(rows), prepared.groups[rows]))
        context.report_progress("fold" if number else "refine", (number + 1) / (count + 1), number=number, count=count)
    return selections
