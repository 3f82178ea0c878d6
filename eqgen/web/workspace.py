"""The directory that the app serves. It, and each of its subdirectories, is a project if it holds a study.toml."""

import ntpath
import re
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

from eqgen.core.errors import InputError
from eqgen.core.resources import get_bundled_directory
from eqgen.data import DatasetOptions, ReadOptions, read_table
from eqgen.data.readers.sources import load_source
from eqgen.expressions.json_files import write_and_sync, write_text_atomically
from eqgen.symbolic.settings import SearchSettings, Steering
from eqgen.web.labels import format_label
from eqgen.web.project import Project
from eqgen.web.runs import import_command_line_run
from eqgen.workflows.study_file import STUDY_FILE, FitConfig, load_study_file

ROOT_PROJECT = "."
_MAX_STEM_LENGTH = 60


class Workspace:
    """With `is_project`, the first new project is `root` itself."""

    def __init__(self, root: Path, is_project: bool = False) -> None:
        self.root, self.is_project = root.resolve(), is_project
        self._projects: dict[str, Project] = {}
        self._lock = threading.RLock()

    def list_project_names(self) -> list[str]:
        """Return the names of the projects, most recently changed first."""
        paths = [*self.root.glob(STUDY_FILE), *self.root.glob(f"*/{STUDY_FILE}")]
        paths = [path for path in paths if path.is_file() and path.resolve().is_relative_to(self.root)]
        paths.sort(key=lambda path: path.stat().st_mtime, reverse=True)
        return [path.parent.relative_to(self.root).as_posix() for path in paths]

    def open_project(self, name: str) -> Project:
        with self._lock:
            if name not in self.list_project_names():
                raise InputError(f'{self.root} has no project "{name}".')
            if name not in self._projects:
                self._projects[name] = Project(self.root / name)
            self._projects[name].reload_if_changed()
            import_command_line_run(self._projects[name])
            return self._projects[name]

    def create_from_file(self, source: str | Path) -> str:
        """Return the project that reads the file or bundled example `source` in place, creating it if there is none."""
        _, path = load_source(source)
        assert path is not None
        with self._lock:
            for name in self.list_project_names():
                with suppress(InputError):
                    config = load_study_file(self.root / name / STUDY_FILE)
                    if isinstance(config, FitConfig) and config.data and config.data.resolve() == path.resolve():
                        return name
            target = read_table(path).columns[-1].name if path in list_examples() else ""
            return self._write_study_file(self._choose_directory(path.stem), path, target)

    def create_from_upload(self, file_name: str, content: bytes) -> str:
        """Return a new project with a copy of the file. If that is unreadable, raise InputError and leave nothing."""
        with self._lock:
            directory = self._choose_directory(Path(_sanitize_file_name(file_name)).stem)
            path = save_data_file(directory, file_name, content)
            try:
                read_table(path)
            except InputError as error:
                # An error that names a reading option can be corrected in the project.
                if not any(format_label(name) in str(error) for name in vars(ReadOptions())):
                    path.unlink()
                    with suppress(OSError):  # Only empty directories are removed.
                        path.parent.rmdir()
                        if directory != self.root:
                            directory.rmdir()
                    raise
            return self._write_study_file(directory, path, "")

    def _choose_directory(self, stem: str) -> Path:
        if self.is_project and not self.list_project_names():
            return self.root
        return _find_unused_path(self.root / _sanitize_file_name(stem))

    def _write_study_file(self, directory: Path, data: Path, target: str) -> str:
        directory.mkdir(parents=True, exist_ok=True)
        config = FitConfig(data, ReadOptions(), DatasetOptions(target), SearchSettings(), Steering())
        write_text_atomically(directory / STUDY_FILE, config.to_toml(directory))
        return directory.relative_to(self.root).as_posix()


def list_examples() -> list[Path]:
    return sorted(get_bundled_directory("datasets").glob("*.csv"))


def save_data_file(directory: Path, file_name: str, content: bytes) -> Path:
    """Write an uploaded file to the project in `directory`, under a safe name that replaces no other file."""
    path = _find_unused_path(directory / "data" / _sanitize_file_name(file_name))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_and_sync(path, content)
    return path


def _sanitize_file_name(name: str) -> str:
    """Return `name` without directories, and valid on Windows too."""
    path = Path(re.sub(r"[^\w .,()-]", "_", ntpath.basename(name)).strip(" .") or "tests")
    name = path.stem[:_MAX_STEM_LENGTH].rstrip(" .") + path.suffix[:10]
    return f"_{name}" if ntpath.isreserved(name) else name


def _find_unused_path(path: Path) -> Path:
    candidates = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False))
