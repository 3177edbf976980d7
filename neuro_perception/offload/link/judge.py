"""What the board should answer, from the CPU's kernels."""

import dataclasses
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuro_perception.offload.link.task import Arrays, Network, Task
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.native import Processor

_PROBE_CODES = {"int8": (-128, 128), "int16": (0, 8192)}  # Larger ones saturate, and hide faults.


class Case(NamedTuple):
    """A task and an answer to it."""

    task: Task
    answer: Arrays

    def within(self, rows: range) -> "Case":
        """Some rows of a case that has all."""
        answer = {name: values[rows.start : rows.stop] for name, values in self.answer.items()}
        return Case(dataclasses.replace(self.task, rows=rows), answer)

    def agrees_with(self, answer: Arrays) -> bool:
        return all(np.array_equal(answer[name], own) for name, own in self.answer.items())


class Judge:
    """Of one network. Calls from several threads take turns."""

    def __init__(self, network: Network) -> None:
        self._network, self._processor = network, Processor()
        self._lock = threading.Lock()
        self._session: tuple[tuple[int, int], CpuSession] | None = None

    def solved(self, task: Task) -> Case:
        """The task with its right answer."""
        with self._lock:
            if self._session is None or self._session[0] != task.size:
                self._session = None  # Frees the old size first.
                session = CpuSession(self._network.graph, *task.size, self._processor)
                self._session = task.size, session
            return Case(task, task.run_on(self._session[1]))

    def probes(self, size: tuple[int, int]) -> Iterator[Case]:
        """Whole frames of noise. There are two, so that repeating the last answer fails."""
        graph, random = self._network.graph, np.random.default_rng(0)
        for _ in range(2):
            inputs = {}
            for name in graph.inputs:
                dtype, shape = graph.tensors[name].dtype, graph.shape(name, *size)
                inputs[name] = random.integers(*_PROBE_CODES[dtype], shape).astype(dtype)
            yield self.solved(Task(self._network, size, range(size[0]), inputs))
