"""One run of a network, and what can do it."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Graph, Session

Arrays = dict[str, NDArray[Any]]


class LinkError(RuntimeError):
    """The board gave no usable answer. The message says why."""


@dataclass(frozen=True, eq=False)
class Network:
    """A graph, and the model file that holds it."""

    graph: Graph
    file: bytes
    version: int = 1  # Of the processing around it, which stays with the host.

    @cached_property
    def digest(self) -> str:
        """Its name on the link."""
        return hashlib.sha256(self.file).hexdigest()


@dataclass(frozen=True, eq=False)
class Task:
    """Whole inputs of one height and width, and the rows that are wanted of each output."""

    network: Network
    size: tuple[int, int]
    rows: range
    inputs: Arrays

    def run_on(self, session: Session) -> Arrays:
        """The wanted rows, as copies."""
        for name, values in self.inputs.items():
            session.inputs[name][...] = values
        session.run(self.rows)
        wanted = slice(self.rows.start, self.rows.stop)
        return {name: session.outputs[name][wanted].copy() for name in self.network.graph.outputs}


class Board(Protocol):
    """A board, near or far. Any number of threads may call it."""

    description: str

    def run(self, task: Task, timeout_s: float) -> Arrays:
        """The wanted rows of each output, or `LinkError`."""


class Layout:
    """Some rows of some tensors, one after another: row, column, channel, little-endian."""

    def __init__(
        self, graph: Graph, names: tuple[str, ...], size: tuple[int, int], rows: range | None = None
    ) -> None:
        wanted = slice(None) if rows is None else slice(rows.start, rows.stop)
        self._types = {}
        for name in names:
            height, *rest = graph.shape(name, *size)
            dtype = np.dtype(graph.tensors[name].dtype).newbyteorder("<")
            self._types[name] = dtype, (len(range(height)[wanted]), *rest)
        self.bytes = sum(kind.itemsize * math.prod(shape) for kind, shape in self._types.values())

    def parts(self, arrays: Arrays) -> list[memoryview]:
        """The bytes of each tensor."""
        return [
            np.ascontiguousarray(arrays[name], dtype).reshape(-1).view(np.uint8).data
            for name, (dtype, _) in self._types.items()
        ]

    def arrays(self, payload: memoryview) -> Arrays:
        """Views into `payload`."""
        if len(payload) != self.bytes:
            raise InputError(f"the tensors take {self.bytes:,} bytes, not {len(payload):,}")
        arrays = {}
        for name, (dtype, shape) in self._types.items():
            arrays[name] = np.frombuffer(payload, dtype, math.prod(shape)).reshape(shape)
            payload = payload[arrays[name].nbytes :]
        return arrays
