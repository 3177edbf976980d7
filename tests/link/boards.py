"""Real servers on loopback, around a device that misbehaves on request."""

import contextlib
import re
import sys
import threading
import time

import numpy as np

from neuro_perception.demo.harness import NodeProcess
from neuro_perception.fpga.device import CpuDevice
from neuro_perception.fpga.driver import DeviceError
from neuro_perception.offload.completer import load_network
from neuro_perception.offload.link.channel import Channel
from neuro_perception.offload.link.config import LinkConfig, ServerConfig
from neuro_perception.offload.link.server import BoardServer
from neuro_perception.offload.link.service import BoardService
from neuro_perception.offload.link.shared_device import SharedDevice
from neuro_perception.offload.link.task import Task
from neuro_perception.runtime.reference import evaluate

PATIENCE_S = 60.0
DEFAULT, PRUNED = load_network(""), load_network("pruned")


class MoodyDevice(CpuDevice):
    """`mood` is called before each run, and may return "wrong", "failing" or "stuck"."""

    def __init__(self):
        super().__init__()
        self.mood, self.runs, self.sessions = lambda session: None, 0, 0
        self.is_stuck, self.released = threading.Event(), threading.Event()

    def session(self, graph, height, width):
        session = super().session(graph, height, width)
        self.sessions += 1
        honest_run = session.run

        def run(rows=None):
            self.runs += 1
            mood = self.mood(session)
            if mood == "failing":
                raise DeviceError("a transfer was stuck")
            if mood == "stuck":
                self.is_stuck.set()
                self.released.wait(PATIENCE_S)
            honest_run(rows)
            if mood == "wrong":
                session.outputs[graph.outputs[0]][...] ^= 16

        session.run = run
        return session


@contextlib.contextmanager
def serving(device=None, port=0, **access):
    """Yields the address."""
    server = BoardServer(ServerConfig(port=port, **access))
    server.start(BoardService(SharedDevice(device or CpuDevice())))
    try:
        yield server.address
    finally:
        server.stop()


def channel_to(address, **access):
    return contextlib.closing(Channel(LinkConfig(board=address, **access)))


@contextlib.contextmanager
def board_command(folder, *flags, python=(sys.executable, "-m", "neuro_perception")):
    """Yields the process and its address."""
    command = [*python, "board", "--bus", "cpu", *map(str, flags)]
    board = NodeProcess(folder / "board.log", command)
    try:
        until(lambda: " on " in board.log() or board.process.poll() is not None)
        assert board.process.poll() is None, board.log()
        yield board, re.search(r"(\S+:\d+): ", board.log())[1]
    finally:
        board.stop()


def random_task(network=DEFAULT, seed=0, size=(9, 14), rows=None):
    codes = np.random.default_rng(seed).integers(-128, 128, (*size, 32), np.int8)
    return Task(network, size, rows or range(size[0]), {"features": codes})


def is_right(task, answer):
    head = evaluate(task.network.graph, task.inputs)["head"]
    return np.array_equal(answer["head"], head[task.rows.start : task.rows.stop])


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result
