"""Exception and warning types, and the detection of out-of-memory errors."""

import errno
import re
from collections.abc import Iterator

# ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY, ERROR_NO_SYSTEM_RESOURCES and ERROR_COMMITMENT_LIMIT.
_WINDOWS_MEMORY_CODES = (8, 14, 1450, 1455)
# The dynamic loader, threads, C++ extensions and tracebacks from other processes report the failure only as text.
MEMORY_FAILURE_PATTERN = re.compile(
    r"^[\w.]*MemoryError\b|OutOfMemoryError|std::bad_alloc|Cannot allocate memory|can't start new thread"
    r"|failed to map segment from shared object|cannot map zero-fill pages|paging file is too small",
    re.MULTILINE,
)


class InputError(ValueError):
    """Bad input. The message says where, what, and how to correct it; the command line prints it and exits with 2."""


class RangeWarning(UserWarning):
    """An equation was evaluated outside its range of validity."""


def describe_memory_failure(error: BaseException) -> str | None:
    """Return one sentence if `error`, or an error that it wraps, means that memory ran out; otherwise None."""
    for cause in _walk_causes(error, set()):
        if _is_allocation_failure(cause):
            detail = str(cause).partition("\n")[0].rstrip(".")
            return f"Out of memory ({detail})." if detail else "Out of memory."
        # loky's classes are matched by name, because importing joblib needs memory.
        if type(cause).__name__ == "TerminatedWorkerError":
            return "A worker process was terminated, most likely because the system ran out of memory."
    return None


def _is_allocation_failure(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno == errno.ENOMEM or getattr(error, "winerror", None) in _WINDOWS_MEMORY_CODES
    if isinstance(error, ImportError | OSError | RuntimeError) or type(error).__name__ == "_RemoteTraceback":
        return bool(MEMORY_FAILURE_PATTERN.search(str(error)))
    return isinstance(error, MemoryError)


def _walk_causes(error: BaseException | None, visited_ids: set[int]) -> Iterator[BaseException]:
    """Yield `error` and all that it chains or groups, including a context suppressed by `from None`."""
    if error is None or id(error) in visited_ids:
        return
    visited_ids.add(id(error))
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__, error.__context__, *members):
        yield from _walk_causes(cause, visited_ids)
