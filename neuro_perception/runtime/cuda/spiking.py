"""Runs a spiking graph on the GPU, and on the CPU once that fails."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.cuda.device import Gpu, GpuError, Launch, gpu_errors
from neuro_perception.runtime.cuda.source import arguments, kernel_constant
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import Lif, Spikes, SpikingGraph, scaled


class CudaSpikingSession:
    """As `SpikingSession`. After a `failure` it goes on from rest, on the CPU."""

    def __init__(self, graph: SpikingGraph) -> None:
        self.graph, self.failure = graph, ""
        self._cpu, self._device = SpikingSession(graph, Processor()), Gpu()
        self._fired = np.zeros(len(graph.layers), np.int64)
        self._state: list[tuple[int, int]] = []  # What a reset clears: addresses and sizes.
        self._membranes: list[int] = []
        with gpu_errors():
            device = self._device
            self._counts = device.pinned(math.prod(graph.input_shape))
            # The layers' spikes so far, then the read-out's sums.
            self._results = device.pinned(self._fired.nbytes + 4 * len(graph.readout.labels))
            self._input, self._output = map(device.zeros, (len(self._counts), len(self._results)))
            self._run = device.graph(self._launches())

    def step(self, spikes: Spikes) -> NDArray[np.int32]:
        """The read-out's sums. They last until the next call."""
        if not self.failure:
            indices, counts = spikes
            inside = indices < len(self._counts)
            self._counts[:] = 0
            self._counts[indices[inside]] = counts[inside]
            with self._falling_back():
                self._device.upload(self._input, self._counts)
                self._run()
                self._device.download(self._output, self._results)
                self._fired[:] = self._results[: self._fired.nbytes].view(np.int64)
                return self._results[self._fired.nbytes :].view(np.int32)
        return self._cpu.step(spikes)

    def reset(self) -> None:
        """Put every neuron at rest."""
        self._cpu.reset()
        with self._falling_back():
            for address, size in () if self.failure else self._state:
                self._device.clear(address, size)

    def membranes(self, layer: int) -> NDArray[np.int16]:
        """A layer's membranes."""
        if not self.failure:
            with self._falling_back():
                found = np.empty(self.graph.neurons[layer], np.int16)
                self._device.download(self._membranes[layer], found)
                return found
        return self._cpu.membranes(layer)

    def fired(self) -> NDArray[np.int64]:
        """Each layer's spikes so far."""
        return self._fired + self._cpu.fired()

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        try:
            with gpu_errors():
                yield
        except GpuError as error:
            self.failure = f"the GPU failed, and the CPU took over: {error}"

    def _new_state(self, size: int) -> int:
        self._state.append((self._device.zeros(size), size))
        return self._state[-1][0]

    def _launches(self) -> list[Launch]:
        graph, device, given, launches = self.graph, self._device, self._input, []
        shapes = *graph.neurons, (1, 1, len(graph.readout.labels))
        for index, (op, (rows, columns, channels)) in enumerate(
            zip(graph.operations, shapes, strict=True)
        ):
            fields: dict[str, Any] = dict(
                zip(("in_height", "in_width", "in_channels"), graph.inputs[index], strict=True)
            )
            fields |= {
                "input": given,
                "width": columns,
                "channels": channels,
                "stride": 1,
                "pool": 1,
            }
            synapses = [op.weights.reshape(channels, -1)]
            if isinstance(op, Lif):
                self._membranes.append(self._new_state(2 * rows * columns * channels))
                given = self._new_state(math.prod(graph.inputs[index + 1]))
                fields |= {
                    name: getattr(op, name) for name in ("stride", "padding", "pool", "threshold")
                }
                fields |= {"is_depthwise": op.depthwise, "subtracts": op.reset == "subtract"}
                fields |= {"output": given, "membranes": self._membranes[-1]}
                fields |= {"leak": device.constant(op.leak), "fired": self._output + 8 * index}
                if op.feedback is not None:
                    synapses.append(op.feedback)
                    fields["before"] = self._new_state(channels)
            else:
                fields["sums"] = self._output + self._fired.nbytes
            fields["weights"] = device.constant(scaled(op, np.hstack(synapses)).T.astype(np.int16))
            fields |= {"bias": device.constant(op.bias), "kernel": op.weights.shape[1]}
            packed, lanes = arguments("spiking_layer", **fields), kernel_constant("LANES")
            blocks = rows * columns // fields["pool"] ** 2, -(-channels // lanes)
            launches.append(
                Launch("spiking_step", blocks, lanes * kernel_constant("SLICES"), packed)
            )
            launches += [Launch.over("keep_spikes", channels, packed)] * ("before" in fields)
        return launches
