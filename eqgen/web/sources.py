"""The equations that can be calibrated and exported, and the files that are downloaded for them."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eqgen.data import DatasetOptions, Table
from eqgen.evaluation.references import resolve_equation
from eqgen.export.formats import find_format
from eqgen.export.table_workbook import build_table_workbook
from eqgen.expressions import Equation
from eqgen.web.edits import list_columns
from eqgen.web.jobs import list_numbered_directories
from eqgen.web.project import Project
from eqgen.web.runs import Run

REFINED_FILE = "refined.json"
_CALIBRATIONS_DIRECTORY = "calibrations"


@dataclass(frozen=True)
class Download:
    """`notes` say what was matched, converted or left out in making the file."""

    content: bytes
    file_name: str
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class EquationSource:
    """`text` names `equation` as the library takes it, relative to the project. `table` and `options` are its tests.

    `calibrations` is the parent directory of its calibrations on those tests, and `results` has its own report.
    """

    text: str
    equation: Equation
    table: Table
    options: DatasetOptions
    calibrations: Path
    results: Path | None


def get_refinement_directory(project: Project) -> Path:
    """Return the parent directory of the refinements on the project's current tests."""
    state = project.state
    return project.directory / "refinements" / (state.hash_tests() if state.prepared else "none")


def list_other_sources(project: Project) -> dict[str, str]:
    """Return a label for each refined and each compared equation, by its text."""
    paths = (path / REFINED_FILE for path in list_numbered_directories(get_refinement_directory(project)))
    refined = {
        path.relative_to(project.directory).as_posix(): f"Refinement {path.parent.name}"
        for path in paths
        if path.exists()
    }
    return refined | {text: text for text in project.state.config.compare}


def load_run_source(run: Run, size: int) -> EquationSource:
    """The table is as read, because the equation carries its ledger."""
    text, state = run.get_equation_path(size), run.state
    assert state.table is not None
    calibrations = run.project.directory / _CALIBRATIONS_DIRECTORY / state.hash_tests(f"{text} {run.front[size].text}")
    return EquationSource(text, run.front[size], state.table, run.config.dataset_options, calibrations, run.directory)


def load_other_source(project: Project, text: str) -> EquationSource:
    """`text` is a key of `list_other_sources`. The table is the project's current one, with its ledger applied."""
    state = project.state
    path = None if text in state.config.compare else project.directory / text
    table, options = state.require_prepared().table, state.config.dataset_options
    equation = resolve_equation(path or text, [column.variable for column in list_columns(state)]).equation
    calibrations = project.directory / _CALIBRATIONS_DIRECTORY / state.hash_tests(f"{text} {equation.text}")
    return EquationSource(text, equation, table, options, calibrations, path.parent if path else None)


def render_export(source: EquationSource, path: Path | None, language: str, lists_tests: bool) -> Download:
    """Return the export of the calibrated equation at `path`, or else of `source`."""
    equation, export_format = Equation.load(path) if path else source.equation, find_format(language)
    file_name = export_format.get_file_name(equation, path)
    if lists_tests:
        workbook, notes = build_table_workbook(equation, source.table, source.options.define)
        return Download(workbook, file_name, notes)
    content = export_format.render(equation)
    return Download(content.encode(errors="replace") if isinstance(content, str) else content, file_name)


def archive_directory(directory: Path) -> bytes:
    """Return a ZIP file of the results in `directory`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(directory.iterdir()):
            if path.is_file(follow_symlinks=False) and not path.name.startswith("."):
                archive.write(path, path.name)
    return buffer.getvalue()
