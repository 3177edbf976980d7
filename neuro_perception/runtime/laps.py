"""Lets a caller time the stages of a pipeline, which itself keeps no clock."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def lap(stage: str) -> None:
    """A stage has just ended."""
    if listener := _listener.get():
        listener(stage)


@contextlib.contextmanager
def hearing_laps(listener: Callable[[str], None]) -> Iterator[None]:
    """Those of this thread, within the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
