"""Progress events."""

from collections.abc import Callable
from typing import Any

from eqgen.core.messages import Message


class ProgressEvent(Message):
    """A message with the run's `stage`, its completed `fraction` in [0, 1], and the best `equations` so far."""

    fraction: float = 0.0
    equations: tuple[Any, ...] = ()

    @property
    def stage(self) -> str:
        return self.code.removeprefix("progress.")


type ProgressCallback = Callable[[ProgressEvent], object]
