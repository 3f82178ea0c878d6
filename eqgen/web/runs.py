"""Loads a project's finished searches. Each is an ordinary output directory of `eqgen fit`, in runs/."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from eqgen.core.errors import InputError
from eqgen.export import write_outputs
from eqgen.export.outputs import OutputRecord
from eqgen.expressions import Equation
from eqgen.expressions.json_files import compute_digest
from eqgen.model_selection import Scores, compute_scores
from eqgen.web.jobs import create_staging_path, list_numbered_directories, publish_directory
from eqgen.web.project import Project, ProjectState
from eqgen.workflows.fit.preparation import PreparedFit
from eqgen.workflows.study_file import STUDY_FILE, FitConfig, get_lock_path, load_study_file

RUNS_DIRECTORY, EQUATION_FILE, REPORT_FILE = "runs", "equation.json", "report.html"
_SURROGATE_HEADER = re.compile(r"(?!test/)(.+) held out")  # As in `FitResult.predictions`.


@dataclass(frozen=True, eq=False)
class Run:
    project: Project
    directory: Path
    config: FitConfig
    equation: Equation

    @cached_property
    def front(self) -> dict[int, Equation]:
        """The recommended equation and those of its alternatives that have inputs, by ascending size."""
        equations = [*(other for other in self.equation.alternatives if other.inputs), self.equation]
        return {equation.size: equation for equation in sorted(equations, key=lambda equation: equation.size)}

    @cached_property
    def scores(self) -> dict[int, Scores]:
        """The held-out scores, by size."""
        return {size: score_held_out(equation) for size, equation in self.front.items()}

    @cached_property
    def state(self) -> ProjectState:
        """The tests that were searched. Raises InputError if the data file no longer gives it."""
        state = self.project.resolve_config(self.config)
        if not state.prepared or state.prepared.has_changed or not _has_same_tests(self.equation, state.prepared):
            problem = f"The data file no longer has the tests of run {self.directory.name}."
            raise InputError(f"{problem} Search again to judge an equation on the current ones.\n{state.error}".strip())
        return state

    @property
    def prepared(self) -> PreparedFit:
        return self.state.require_prepared()

    @cached_property
    def surrogate_scores(self) -> dict[str, Scores]:
        import pandas as pd

        assert self.equation.held_out is not None
        frame = pd.read_csv(self.directory / "predictions.csv", usecols=_SURROGATE_HEADER.fullmatch)
        measured = np.array(self.equation.held_out.measured)
        return {
            header.removesuffix(" held out"): compute_scores(measured, values.to_numpy(float))
            for header, values in frame.items()
        }

    def resolve_size(self, size: int) -> int:
        """Return `size` if the front has it, and otherwise the recommended size."""
        return size if size in self.front else self.equation.size

    def get_equation_path(self, size: int) -> str:
        """Return the equation of `size` as the library takes it, relative to the project's directory."""
        path = (self.directory / EQUATION_FILE).relative_to(self.project.directory).as_posix()
        return path if size == self.equation.size else f"{path}@{size}"


def _has_same_tests(equation: Equation, prepared: PreparedFit) -> bool:
    """Return whether the held-out predictions of `equation` align with the rows of the dataset."""
    return bool(equation.held_out and np.array_equal(equation.held_out.measured, prepared.dataset.measured))


def score_held_out(equation: Equation) -> Scores:
    assert equation.held_out is not None
    return compute_scores(np.array(equation.held_out.measured), equation.held_out_predictions)


def list_run_directories(project: Project) -> list[Path]:
    return list_numbered_directories(project.directory / RUNS_DIRECTORY)


def find_run_directory(project: Project, name: str) -> Path | None:
    """Return the run called `name`, or else the latest, or None if there is none."""
    directories = list_run_directories(project)
    return next((path for path in directories if path.name == name), directories[-1] if directories else None)


def load_run(project: Project, directory: Path) -> Run:
    path = directory / EQUATION_FILE
    return _load_run(project, directory, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=16)
def _load_run(project: Project, directory: Path, _modification_time: int) -> Run:
    config, equation = load_study_file(directory / STUDY_FILE), Equation.load(directory / EQUATION_FILE)
    if not isinstance(config, FitConfig) or not equation.held_out:
        raise InputError(f"{directory} does not hold the results of a search.")
    return Run(project, directory, config, equation)


def import_command_line_run(project: Project) -> None:
    """Copy the results of `eqgen fit` or `eqgen run` into runs/, before their study file is edited."""
    source, prepared = project.directory / EQUATION_FILE, project.state.prepared
    if not source.is_file() or not prepared:
        return
    content, digests = source.read_bytes(), OutputRecord.load(project.directory).digests
    copies = [path for directory in list_run_directories(project) for path in directory.glob(EQUATION_FILE)]
    if any(path.read_bytes() == content for path in copies):
        return
    # `fit` records the study file that it writes, and `run` writes its results after reading one.
    is_recorded = compute_digest(project.path.read_bytes()) in digests.get(STUDY_FILE, ())
    is_unedited = is_recorded or project.path.stat().st_mtime_ns < source.stat().st_mtime_ns
    if not is_unedited or not _has_same_tests(Equation.load(source), prepared):
        return
    staging = create_staging_path(project.directory / RUNS_DIRECTORY)
    paths = [project.directory / name for name in digests]
    files: dict[str, str | bytes] = {path.name: path.read_bytes() for path in paths if path.is_file()}
    files[STUDY_FILE] = replace(prepared.config, path=None).to_toml(staging)
    files[get_lock_path(project.path).name] = prepared.ledger.lock.to_json()
    write_outputs(staging, files)
    publish_directory(staging)
