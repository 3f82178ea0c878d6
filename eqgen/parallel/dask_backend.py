"""Sends joblib's tasks to a Dask cluster."""

import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from joblib import parallel_config
from joblib.parallel import ParallelBackendBase, SequentialBackend

from eqgen.core.cancellation import raise_if_cancelled
from eqgen.core.errors import InputError
from eqgen.core.messages import TEMPLATE_DIRECTORY

_TIMEOUT_SECONDS = 10
"""For the connection to the scheduler, and then for its first worker."""
_REMEDY = "Install the same eqgen on every worker, and restart them."
_import_lock = threading.Lock()
"""Unpickling imports modules, and threads that enter a package through different ones can deadlock."""


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within the block, folds and other parallel work go to the Dask scheduler at `address`. None keeps them here."""
    if address is None:
        yield
        return
    with _connect(address) as client:
        _check_workers(client, address)
        with parallel_config(backend=DaskBackend(client, address)):
            yield


class DaskBackend(ParallelBackendBase):
    """joblib's own Dask backend leaves a task's arguments on one worker, to be lost with it, and sends out even the
    single trees of a forest. Here a task carries its arguments, and runs on one worker."""

    supports_retrieve_callback = True

    def __init__(self, client: Any, address: str) -> None:
        super().__init__(nesting_level=0)
        self.address, self.executor = address, client.get_executor(pure=False)
        self.thread_count = sum(client.nthreads().values())

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """joblib takes 1 to mean this process, even if the cluster has only one thread."""
        return 1 if n_jobs in (None, 1) else max(self.thread_count, 2)

    def get_nested_backend(self) -> tuple[Any, None]:
        return SequentialBackend(nesting_level=1), None

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        from cloudpickle import dumps

        # The scheduler deserializes what it is sent. As bytes, the task needs no eqgen there.
        task = dumps(partial(_run_if_source_matches, _hash_source(), dumps(func)))
        future: Future[Any] = self.executor.submit(lambda: pickle.loads(task)())
        if callback:
            future.add_done_callback(callback)
        return future

    def run_tasks(self, tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
        """Yield the results of `tasks` in order. After an error or a cancellation, pending tasks are withdrawn."""
        futures = [self.submit(task) for task in tasks]
        try:
            for future in futures:
                while not (future.done() or wait([future], 0.05).done):
                    raise_if_cancelled()
                yield self.retrieve_result_callback(future)
        finally:
            for future in futures:
                future.cancel()

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        from distributed import KilledWorker

        try:
            return out.result()
        except CancelledError:
            raise InputError(f"The Dask scheduler at {self.address} went away. Start it, and run this again.") from None
        except KilledWorker:
            raise InputError(
                f"Several workers of {self.address} died on one task. Give them more memory, or see their logs."
            ) from None


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. Install it with: pip install "eqgen[dask]"') from None
    remedy = "Give the address that `dask scheduler` printed, such as tcp://10.0.0.5:8786."
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError(f"The scheduler's address is empty. {remedy}")
    try:
        client = Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f'No Dask scheduler could be reached at "{address}" ({error}). {remedy}') from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield client


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
    except TimeoutError:
        raise InputError(f"The Dask scheduler has no workers. Start some with: dask worker {address}") from None
    for worker, source_hash in client.run(_hash_source, on_error="return").items():
        if isinstance(source_hash, Exception):
            raise InputError(f"The Dask worker at {worker} cannot load this eqgen ({source_hash}). {_REMEDY}")
        if source_hash != _hash_source():
            raise InputError(f"The Dask worker at {worker} has another eqgen than this machine. {_REMEDY}")


def _run_if_source_matches(source_hash: str, pickled_task: bytes) -> Any:
    """A worker may join after the others were checked."""
    if source_hash != _hash_source():
        raise InputError(f"A Dask worker that has just joined has another eqgen than this machine. {_REMEDY}")
    with _import_lock:
        task = pickle.loads(pickled_task)
    return task()


@cache
def _hash_source() -> str:
    """Return a digest of the source, since two checkouts can share a version number. Line endings are ignored."""
    paths = (*Path(__file__).parents[1].rglob("*.py"), *TEMPLATE_DIRECTORY.glob("*.toml"))
    sources = sorted(path.read_text(encoding="utf-8") for path in paths)
    return hashlib.sha256("".join(sources).encode()).hexdigest()
