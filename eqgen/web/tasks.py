"""The tasks that run in a worker process. Each calls one workflow, and saves its result as the command line does."""

from importlib import import_module
from pathlib import Path

from eqgen.data import DatasetOptions, Table
from eqgen.expressions import Equation
from eqgen.optimize.kernels import compile_kernels
from eqgen.parallel.context import RunContext
from eqgen.reporting.reports import calibrate, describe, explain, fit, refine
from eqgen.workflows.calibrate import CalibrationConfig, run_calibrate
from eqgen.workflows.describe import run_describe
from eqgen.workflows.explain import ExplainConfig, run_explain
from eqgen.workflows.explained_model import resolve_table_model
from eqgen.workflows.fit.run import run_fit
from eqgen.workflows.refine.run import RefineConfig, run_refine
from eqgen.workflows.study_file import FitConfig

OPTIONS_FILE = "options.toml"


def preload_search() -> None:
    """Do while the user reads what the first search would otherwise wait for."""
    compile_kernels()
    import_module("matplotlib.figure")


def describe_tests(table: Table, options: DatasetOptions, directory: Path, _: RunContext) -> None:
    describe.save_result(run_describe(table, options), directory)


def explain_model(
    table: Table, options: DatasetOptions, model: str | Equation, seed: int, directory: Path, context: RunContext
) -> None:
    resolved = resolve_table_model(model, table, options, seed)
    explain.save_result(run_explain(resolved, ExplainConfig(seed=seed), context), directory)


def search_equations(table: Table, config: FitConfig, directory: Path, context: RunContext) -> None:
    fit.save_result(run_fit(table, config, context), directory, context=context)


def refine_equation(table: Table, config: RefineConfig, directory: Path, context: RunContext) -> None:
    refine.save_result(run_refine(table, config, context), directory)


def calibrate_equation(table: Table, config: CalibrationConfig, options: str, directory: Path, _: RunContext) -> None:
    """`options` is the TOML of the form's values, from which the form is filled again."""
    calibrate.save_result(run_calibrate(table, config), directory)
    (directory / OPTIONS_FILE).write_text(options, encoding="utf-8")
