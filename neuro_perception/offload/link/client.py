"""A client's side of the protocol."""

import itertools
import secrets
import time
from collections.abc import Sequence
from typing import Any, Protocol

from neuro_perception.errors import InputError
from neuro_perception.offload.link import frames
from neuro_perception.offload.link.frames import Frame, Ticket
from neuro_perception.offload.link.task import Arrays, Layout, LinkError, Task


class Transport(Protocol):
    """Carries frames. Any number of threads may call it."""

    def exchange(self, request: bytes, timeout_s: float) -> bytes | memoryview:
        """The reply, unchecked, or `LinkError`."""


class _UnknownModelError(LinkError):
    """The board has not had the model, or has dropped it since."""


class BoardClient:
    """An `Accelerator` at the far end of a transport."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self.description = transport, ""
        self._id, self._sequence = secrets.randbits(64), itertools.count()

    def greet(self, timeout_s: float) -> None:
        """Learn the `description`, or raise `LinkError`."""
        self._ask(timeout_s, "hello")

    def run(self, task: Task, timeout_s: float) -> Arrays:
        """See `Accelerator`. Uploads the model if the board lacks it."""
        deadline = time.monotonic() + timeout_s
        try:
            return self._run(task, timeout_s)
        except _UnknownModelError:
            self._ask(deadline - time.monotonic(), "load", [task.network.file])
            return self._run(task, deadline - time.monotonic())

    def _run(self, task: Task, timeout_s: float) -> Arrays:
        graph, (height, width) = task.network.graph, task.size
        reply = self._ask(
            timeout_s,
            "run",
            Layout(graph, graph.inputs, task.size).parts(task.inputs),
            model=task.network.digest,
            height=height,
            width=width,
            first_row=task.rows.start,
            end_row=task.rows.stop,
        )
        try:
            return Layout(graph, graph.outputs, task.size, task.rows).arrays(reply.payload)
        except InputError as error:
            raise LinkError(f"a damaged reply: {error}") from error

    def _ask(
        self, timeout_s: float, kind: str, payload: Sequence[bytes | memoryview] = (), **fields: Any
    ) -> Frame:
        ticket = Ticket.lasting(self._id, next(self._sequence), timeout_s)
        try:
            request = frames.encode(ticket, kind, payload, **fields)
        except InputError as error:
            raise LinkError(f"the model or the image is too large: {error}") from error
        try:
            reply = frames.decode(self._transport.exchange(request, ticket.timeout_ms / 1000))
            if reply.ticket != ticket:
                raise InputError("it answers another request")
            if reply.field("kind", str) != "ok":
                is_unknown = reply.field("code", str) == "unknown_model"
                raise (_UnknownModelError if is_unknown else LinkError)(reply.field("message", str))
            self.description = reply.field("device", str)
        except InputError as error:
            raise LinkError(f"a damaged reply: {error}") from error
        return reply
