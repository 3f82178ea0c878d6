"""Runs tasks on worker processes in the background. A job's directory appears only when its results are complete."""

import logging
import re
import secrets
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from eqgen.core.cancellation import CancelledError
from eqgen.core.errors import InputError
from eqgen.core.progress import ProgressEvent
from eqgen.expressions import Equation
from eqgen.web.worker import Task, Worker

_CARET_LINES = re.compile(r"\n.*\n *\^$")  # They repeat a control's text, and align only in a console's font.
_logger = logging.getLogger("eqgen")


@dataclass(eq=False)
class Job:
    """`equations` are those of the latest progress event that had any. `directory` is set on success."""

    worker: Worker
    message: str = "Starting"
    fraction: float = 0.0
    equations: tuple[Equation, ...] = ()
    is_running: bool = True
    is_stopped: bool = False
    error: str = ""
    directory: Path | None = None

    def record_progress(self, event: ProgressEvent) -> None:
        self.message, self.fraction = str(event), max(self.fraction, event.fraction)
        self.equations = event.equations or self.equations


@dataclass(eq=False)
class JobRunner:
    """Keeps one idle worker. `jobs` has the latest job of each parent directory."""

    n_jobs: int
    jobs: dict[Path, Job] = field(default_factory=dict)
    _idle_worker: Worker | None = None
    _is_closed: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def list_running_jobs(self, directory: Path) -> list[Job]:
        return [job for parent, job in list(self.jobs.items()) if job.is_running and parent.is_relative_to(directory)]

    def start_idle_worker(self) -> None:
        with self._lock:
            if not (self._is_closed or self._idle_worker):
                self._idle_worker = Worker(self.n_jobs)

    def start_job(self, task: Task, working_directory: Path, parent: Path) -> None:
        """Run `task` in `working_directory`, with its results in the next numbered subdirectory of `parent`."""
        with self._lock:
            if parent in self.jobs and self.jobs[parent].is_running:
                return  # A second click, or another tab.
            worker, self._idle_worker = self._idle_worker, None
            job = self.jobs[parent] = Job(worker if worker and worker.is_alive else Worker(self.n_jobs))
        threading.Thread(target=self._run_job, args=(job, task, working_directory, parent), daemon=True).start()

    def stop_job(self, job: Job) -> None:
        with self._lock:
            if job.is_running:
                job.is_stopped = True
                job.worker.terminate()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._idle_worker:
                self._idle_worker.terminate()
        for job in list(self.jobs.values()):
            self.stop_job(job)

    def _run_job(self, job: Job, task: Task, working_directory: Path, parent: Path) -> None:
        staging, is_complete = create_staging_path(parent), False
        try:
            job.worker.run_task(task, working_directory, staging, job.record_progress)
            is_complete = True
            job.directory = publish_directory(staging)
        except CancelledError:
            job.error = "" if job.is_stopped else "The worker process was terminated, most likely for lack of memory."
        except Exception as error:
            job.error = describe_error(error) + f"\nThe finished results are kept in {staging}." * is_complete
        with self._lock:
            if self._is_closed or self._idle_worker or not job.worker.is_alive:
                job.worker.terminate()
            else:
                self._idle_worker = job.worker
            if not is_complete:
                shutil.rmtree(staging, ignore_errors=True)
            job.is_running = False
        self.start_idle_worker()


def describe_error(error: Exception) -> str:
    """Return the text to show for `error`. Any but bad input or a file system error is logged with its traceback."""
    if isinstance(error, InputError | OSError):
        return _CARET_LINES.sub("", str(error))
    _logger.error("Unexpected error", exc_info=error)
    return f"Internal error: {type(error).__name__}: {str(error).partition('\n')[0]}. The project is unchanged."


def list_numbered_directories(parent: Path) -> list[Path]:
    """Return the results in `parent`, oldest first."""
    paths = (path for path in parent.glob("*/") if path.name.isascii() and path.name.isdecimal())
    return sorted(paths, key=lambda path: int(path.name))


def create_staging_path(parent: Path) -> Path:
    return parent / f".eqgen-{secrets.token_hex(8)}"


def publish_directory(staging: Path) -> Path:
    """Rename `staging` to the next number among its siblings. Relative paths in its files remain valid."""
    numbers = [int(path.name) for path in list_numbered_directories(staging.parent)]
    return staging.rename(staging.with_name(str(max(numbers, default=0) + 1)))
