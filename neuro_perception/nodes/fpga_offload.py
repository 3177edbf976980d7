"""The `fpga_offload` node: passes `cpu_kernel`'s requests to the board, and its replies back."""

import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from rclpy.node import Node
from std_msgs.msg import UInt8MultiArray

from neuro_perception.errors import InputError
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics
from neuro_perception.nodes.common.run import REPORT_PERIOD_S, every, run_node
from neuro_perception.nodes.config import OffloadNodeConfig
from neuro_perception.nodes.depth import relay
from neuro_perception.offload.link import frames
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.task import LinkError

if TYPE_CHECKING:
    from neuro_perception.offload.link.channel import Channel

GREETING_TIMEOUT_S = 2.0
MAX_REQUESTS = 8


class FpgaOffload:
    """Holds the board's address and credentials. It judges no answer, and keeps no state."""

    def __init__(self, node: Node) -> None:
        self._diagnostics = Diagnostics(node)
        self._channel: Channel | None = None
        self._unusable = self._device = ""
        self._counts, self._counting = {"replies": 0, "failures": 0}, threading.Lock()
        self._round_trip_ms = float("nan")
        self._threads = ThreadPoolExecutor(MAX_REQUESTS + 1, "relay")  # One is for greetings.
        self._room = threading.Semaphore(MAX_REQUESTS)
        self._greeting: Future[None] | None = None

        self._config = parameters.declare_settings(node, OffloadNodeConfig)
        parameters.warn_of_unknown_parameters(node)
        self._connect(self._config)
        parameters.on_change(
            node, lambda changes: self._connect(parameters.with_parameters(self._config, changes))
        )
        self._replies = node.create_publisher(UInt8MultiArray, relay.REPLIES, relay.DEPTH)
        relay.hear_frames(node, relay.REQUESTS, self._on_request)
        every(node, REPORT_PERIOD_S, self._report)
        self._greet_again()

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._threads.shutdown()

    def _connect(self, config: OffloadNodeConfig) -> None:
        """A working node refuses bad settings. Another takes them, to be mended one at a time."""
        old = self._channel
        try:
            self._channel = _open_channel(config)
        except InputError as error:
            if old:
                raise
            self._unusable = str(error)
        self._config = config
        self._diagnostics.hold("settings", "" if self._channel else self._unusable)
        if old:
            old.close()

    def _on_request(self, request: memoryview) -> None:
        try:
            ticket = frames.ticket_of(request)
        except InputError as error:
            self._diagnostics.remark(f"ignored a request: {error}")
            return
        if self._room.acquire(blocking=False):
            self._threads.submit(self._pass_on, bytes(request), ticket)
        else:
            self._fail(ticket, f"fpga_offload already has {MAX_REQUESTS} requests under way")

    def _pass_on(self, request: bytes, ticket: frames.Ticket) -> None:
        try:
            if not (channel := self._channel):
                raise LinkError(f"fpga_offload cannot work: {self._unusable}")
            start = time.monotonic()
            reply = channel.exchange(request, ticket.timeout_ms / 1000)
            self._round_trip_ms = (time.monotonic() - start) * 1000
            self._reply(reply, "replies")
        except LinkError as error:
            self._fail(ticket, str(error))
        finally:
            self._room.release()

    def _fail(self, ticket: frames.Ticket, cause: str) -> None:
        self._reply(frames.encode_error(ticket, "failed", cause), "failures")

    def _reply(self, frame: bytes, counted_as: str) -> None:
        self._replies.publish(relay.frame_message(frame))
        with self._counting:
            self._counts[counted_as] += 1

    def _greet_again(self) -> None:
        """Tells the state of the link whether or not there are sweeps."""
        if self._channel and (self._greeting is None or self._greeting.done()):
            self._greeting = self._threads.submit(self._greet, BoardClient(self._channel))

    def _greet(self, client: BoardClient) -> None:
        try:
            client.greet(GREETING_TIMEOUT_S)
            self._diagnostics.hold("link", "")
        except LinkError as error:
            self._diagnostics.hold("link", str(error))
        self._device = client.description

    def _report(self) -> None:
        values = {
            "board": self._config.board,
            "device": self._device,
            "round_trip_ms": f"{self._round_trip_ms:.2f}",
            **{name: str(count) for name, count in self._counts.items()},
        }
        state = "linked to" if self._device else "connecting to"
        self._diagnostics.publish(f"{state} {self._config.board}", self._config.board, values)
        self._greet_again()


def _open_channel(config: OffloadNodeConfig) -> "Channel":
    try:
        from neuro_perception.offload.link.channel import Channel
    except ModuleNotFoundError as error:
        raise InputError(f"{error}: pip install 'grpcio>=1.64'") from error
    return Channel(config)


def main() -> int:
    return run_node("fpga_offload", FpgaOffload)


if __name__ == "__main__":
    sys.exit(main())
