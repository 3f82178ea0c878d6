"""A process that runs one task at a time, and that can be terminated with all its descendants."""

import gc
import multiprocessing
import os
import signal
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from eqgen.core.cancellation import CancelledError
from eqgen.core.errors import InputError, describe_memory_failure
from eqgen.core.options import option_formatter
from eqgen.core.progress import ProgressCallback, ProgressEvent
from eqgen.parallel.context import RunContext
from eqgen.web.labels import format_label

type Task = Callable[[Path, RunContext], object]
"""Writes its results to a directory. It must be picklable."""


class Worker:
    """The process starts at once and imports the workflows, so that its first task does not wait for them."""

    def __init__(self, n_jobs: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="eqgen-", ignore_cleanup_errors=True)
        self._connection, child_connection = context.Pipe()
        arguments = child_connection, n_jobs, self._temporary_directory.name
        self._process = context.Process(target=_serve_tasks, args=arguments)
        self._process.start()
        child_connection.close()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run_task(self, task: Task, working_directory: Path, output_directory: Path, progress: ProgressCallback) -> None:
        """Block until `task` ends. Raise its error, or CancelledError if the process ended first."""
        try:
            self._connection.send((task, working_directory, output_directory))
            while isinstance(reply := self._connection.recv(), ProgressEvent):
                progress(reply)
        except EOFError, OSError:
            raise CancelledError("The worker process ended.") from None
        if reply:
            raise reply

    def terminate(self) -> None:
        if self._process.is_alive():
            _terminate_process_tree(self._process.pid)
        self._process.join()
        self._temporary_directory.cleanup()


def _terminate_process_tree(pid: int | None) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.terminate()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    _terminate_process_tree(os.getpid())


def _serve_tasks(connection: Connection, n_jobs: int, temporary_directory: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tempfile.tempdir = temporary_directory
    # loky's tracker outlives a terminated worker to release its semaphores, and would warn that it does.
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
    gc.set_threshold(100_000)
    option_formatter.set(format_label)
    import_module("eqgen.web.tasks").preload_search()
    with suppress(EOFError):
        while True:
            task, working_directory, output_directory = connection.recv()
            connection.send(_run_task(task, working_directory, output_directory, RunContext(n_jobs, connection.send)))


def _run_task(task: Task, working_directory: Path, output_directory: Path, context: RunContext) -> Exception | None:
    """Return the error, as a type that can be unpickled."""
    try:
        with chdir(working_directory), context:
            task(output_directory, context)
    except InputError as error:
        return InputError(str(error))
    except Exception as error:
        description = describe_memory_failure(error)
        return InputError(description) if description else RuntimeError(f"{error!r}\n{traceback.format_exc()}")
    return None
