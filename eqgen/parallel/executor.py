"""Runs tasks in the calling thread and on worker processes, threads or a Dask cluster.

Each process spends seconds and hundreds of megabytes on imports, so the caller runs tasks too. Under joblib it idles.
"""

import gc
import logging
import os
import shutil
import signal
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import LokyBackend, SequentialBackend, get_active_backend

from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import describe_memory_failure
from eqgen.core.options import option_formatter
from eqgen.parallel.dask_backend import DaskBackend

type _Task = Callable[[], Any]
type _Queue = deque[tuple[_Task, Future[Any]]]

_MAX_WORKERS_STARTED_EARLY = 7  # A fit has eight tasks.
_POLL_SECONDS, _IDLE_SECONDS = 0.05, 300
_logger = logging.getLogger("eqgen")


class _WorkerPool:
    def __init__(self, count: int, modules: Sequence[str]) -> None:
        _logger.debug("Starting %d worker processes", count)
        self.count, directory = count, tempfile.mkdtemp(prefix="eqgen-")
        # A killed worker cannot delete its temporary files, so this process does, in `stop` or at exit.
        self._delete_directory = weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self.processes = ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, initializer=_initialize_worker, initargs=(modules, directory)
        )

    def stop(self) -> None:
        self.processes.shutdown(kill_workers=True)
        self._delete_directory()


_idle_pools: deque[_WorkerPool] = deque()
"""The pool of a finished run. The next executor takes it over exclusively, which saves seconds of imports."""


class Executor:
    """Owns up to `n_jobs` - 1 worker processes, from their first use until `stop_workers` or `release_workers`."""

    def __init__(self, n_jobs: int) -> None:
        self.n_jobs = n_jobs
        self._pool: _WorkerPool | None = None
        self._is_preloaded = False

    def run_tasks(self, tasks: Sequence[_Task], prefer: str) -> Iterator[Any]:
        """Yield the results of `tasks` in order. Within `cluster`, they go there whatever `n_jobs` is."""
        backend, _ = get_active_backend()
        if prefer == "running":
            return self._run_with_workers(tasks, self._pool.count if self._pool else 0)
        if isinstance(backend, DaskBackend):
            return backend.run_tasks([partial(_run_with_formatter, option_formatter.get(), task) for task in tasks])
        if prefer == "processes" and isinstance(backend, LokyBackend | SequentialBackend):
            return self._run_with_workers(tasks, effective_n_jobs(self.n_jobs) - 1)
        self.stop_workers()
        calls = (delayed(copy_context().run)(_run_unless_cancelled, task) for task in tasks)
        return iter(Parallel(self.n_jobs, return_as="generator", require="sharedmem")(list(calls)))

    def preload_workers(self, *modules: str) -> None:
        """Start the workers now, so that they import `modules` while the caller does. They end with this run."""
        self._is_preloaded = True
        self._start_workers(min(effective_n_jobs(self.n_jobs) - 1, _MAX_WORKERS_STARTED_EARLY), modules)

    def stop_workers(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.stop()

    def release_workers(self) -> None:
        """Leave the idle workers to the next run, unless another run has left some."""
        if self._pool and not (self._is_preloaded or _idle_pools):
            _idle_pools.append(self._pool)
            self._pool = None
        self.stop_workers()

    def _start_workers(self, count: int, modules: Sequence[str]) -> None:
        if count <= 0:
            return
        self._pool = self._pool or (None if self._is_preloaded else _pop_first(_idle_pools))
        if self._pool and self._pool.count >= count:
            # Only a task makes a pool start its processes. One that lost a process while idle raises.
            with suppress(RuntimeError), _ignore_sigint():
                self._pool.processes.submit(int)
                return
        self.stop_workers()
        self._pool = _WorkerPool(count, modules)
        with _ignore_sigint():
            self._pool.processes.submit(int)

    def _run_with_workers(self, tasks: Sequence[_Task], worker_count: int) -> Iterator[Any]:
        """The first task runs in the calling thread, where it can report progress."""
        worker_count = min(worker_count, len(tasks) - 1)
        futures: list[Future[Any]] = [Future() for _ in tasks]
        queue: _Queue = deque(zip(tasks, futures, strict=True))
        entry = _pop_first(queue)
        try:
            # Workers import first. Later, loky would take the growth in memory for a leak, and replace them.
            modules = {getattr(task, "func", task).__module__ or "" for task in tasks}
            self._start_workers(worker_count, sorted(name for name in modules if name.startswith("eqgen.")))
            for _ in range(worker_count):
                self._submit_next(queue, option_formatter.get())
            for future in futures:
                while not future.done():
                    raise_if_cancelled()
                    if entry := entry or _pop_first(queue):
                        _resolve_future(*entry, queue)
                        entry = None
                    else:
                        wait([future], _POLL_SECONDS)
                yield future.result()
        except BaseException:
            queue.clear()
            if worker_count > 0 and not all(future.done() and not future.exception() for future in futures):
                self.stop_workers()
            raise

    def _submit_next(self, queue: _Queue, formatter: Any) -> None:
        """Give a worker one task at a time, so that none waits for a busy worker while the caller is free."""
        if not ((pool := self._pool) and (entry := _pop_first(queue))):
            return
        task, future = entry

        def on_done(worker_future: Future[Any]) -> None:
            _resolve_future(worker_future.result, future, queue)
            self._submit_next(queue, formatter)

        try:
            pool.processes.submit(_run_with_formatter, formatter, task).add_done_callback(on_done)
        except RuntimeError as error:  # The pool is broken.
            future.set_exception(error)


def _run_unless_cancelled(task: _Task) -> Any:
    raise_if_cancelled()
    return task()


def _run_with_formatter(formatter: Any, task: _Task) -> Any:
    with option_formatter.set(formatter):
        return task()


def _pop_first[T](queue: deque[T]) -> T | None:
    with suppress(IndexError):  # Another thread can pop the last item between a length check and this call.
        return queue.popleft()
    return None


def _resolve_future(task: _Task, future: Future[Any], queue: _Queue) -> None:
    """An exception is stored until its turn, so that the same one is raised on any number of cores."""
    try:
        future.set_result(task())
    except Exception as error:
        queue.clear()
        future.set_exception(error)


def _initialize_worker(modules: Sequence[str], temporary_directory: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = temporary_directory
    # Unless this is set, loky prints a traceback when native code aborts, as LLVM does on a failed allocation.
    os.environ.setdefault("PYTHONFAULTHANDLER", "")
    gc.set_threshold(100_000)
    try:
        for module in modules:
            import_module(module)
    except Exception as error:
        if describe_memory_failure(error):
            os._exit(1)  # loky would log a traceback. The main process reports the terminated worker.
        raise
    gc.freeze()  # The pool collects garbage after each task, and would traverse all the libraries' objects.


@contextmanager
def _ignore_sigint() -> Iterator[None]:
    """Workers inherit the disposition, or each would print a traceback on Ctrl-C. The caller terminates them."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
