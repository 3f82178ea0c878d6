"""Cooperative cancellation of a run from another thread."""

from contextvars import ContextVar


class CancelledError(Exception):
    """The run was cancelled through its `CancellationToken`."""


class CancellationToken:
    """Pass it to a run as `cancellation`, and call `cancel()` from any thread."""

    is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True


active_token: ContextVar[CancellationToken | None] = ContextVar("active_token", default=None)
"""Set by `RunContext`. Estimators read it here, because scikit-learn's `fit` signature cannot carry a context."""


def raise_if_cancelled() -> None:
    """Raise CancelledError if the calling thread's run is cancelled. Call it in every loop that can take long."""
    if (token := active_token.get()) and token.is_cancelled:
        raise CancelledError("The run was cancelled.")
