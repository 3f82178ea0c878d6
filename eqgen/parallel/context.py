"""The state of one run: its executor, progress callback and cancellation token."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal, Self

from eqgen.core.cancellation import CancellationToken, active_token, raise_if_cancelled
from eqgen.core.progress import ProgressCallback, ProgressEvent

if TYPE_CHECKING:
    from eqgen.parallel.executor import Executor

_logger = logging.getLogger("eqgen")


class RunContext:
    """Runs tasks on `n_jobs` cores (-1 for all), or on the Dask cluster at `scheduler`.

    Use it as a context manager, which activates `cancellation`, and on exit releases the workers or, after an
    exception, ends them. `RunContext()` is serial and silent, and needs no `with`.
    """

    def __init__(
        self,
        n_jobs: int = 1,
        progress: ProgressCallback | None = None,
        cancellation: CancellationToken | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.n_jobs, self.progress, self.cancellation, self.scheduler = n_jobs, progress, cancellation, scheduler
        self._executor: Executor | None = None
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        if self.scheduler is not None:
            from eqgen.parallel.dask_backend import cluster

            self._exit_stack.enter_context(cluster(self.scheduler))
        if self.cancellation:
            self._exit_stack.enter_context(active_token.set(self.cancellation))
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._executor and error_type is None:
            self._executor.release_workers()
        self._exit_stack.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process, a context is serial and silent."""
        return RunContext, ()

    @property
    def executor(self) -> Executor:
        if self._executor is None:
            from eqgen.parallel.executor import Executor  # Commands without parallel work do not import joblib.

            self._executor = Executor(self.n_jobs)
            self._exit_stack.callback(self._executor.stop_workers)
        return self._executor

    def run_tasks[T](
        self, tasks: Sequence[Callable[[], T]], prefer: Literal["processes", "threads", "running"] = "processes"
    ) -> Iterator[T]:
        """Yield the results of `tasks` in order. "running" uses only the worker processes that are already started."""
        return self.executor.run_tasks(tasks, prefer)

    def report_progress(self, stage: str, fraction: float, equations: Iterable[Any] = (), **values: Any) -> None:
        """Log and emit the event `stage`, a key of `reporting/messages/progress.toml`, unless the run is cancelled."""
        raise_if_cancelled()
        event = ProgressEvent(f"progress.{stage}", **values)
        event.fraction, event.equations = fraction, tuple(equations)
        _logger.info("%s", event)
        if self.progress:
            self.progress(event)
