"""Limits BLAS to one thread while a model trains or predicts.

A threaded matrix product sums in a different order for each thread count, and training amplifies the last bit into
a different model. At these matrix sizes threads gain little.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (scipy brings a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_active_count = 0


@cache
def _get_controller() -> ThreadpoolController:
    """Cached, as finding the libraries takes milliseconds and setting their limit microseconds."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """The limit is process-wide, so the first thread to enter sets it and the last to exit restores it."""
    global _active_count
    with _lock:
        if _active_count == 0:
            _limit.enter_context(_get_controller().limit(limits=1))
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if _active_count == 0:
                _limit.close()
