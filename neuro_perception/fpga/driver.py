"""Runs graphs on the accelerator, over either bus."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import BEAT_BYTES, Build
from neuro_perception.fpga.compiler.program import Program, compile_graph
from neuro_perception.fpga.isa import Control, Register, Status
from neuro_perception.runtime.graph import Graph


class Memory(Protocol):
    """Contiguous memory that the accelerator can reach. It is freed with this object."""

    address: int
    array: NDArray[np.uint8]

    def flush(self) -> None:
        """Let the accelerator see what was written to `array`."""

    def invalidate(self) -> None:
        """Let `array` show what the accelerator wrote."""


class Bus(Protocol):
    """Times are on the accelerator's own clock."""

    description: str

    def read(self, offset: int) -> int:
        """A register."""

    def write(self, offset: int, value: int) -> None:
        """A register."""

    def allocate(self, size: int) -> Memory:
        """Raises `InputError` if there is not that much."""

    def wait_for_interrupt(self, seconds: float) -> None:
        """Return on the interrupt or after that time, and perhaps for no reason."""

    def now(self) -> float:
        """Seconds."""

    def reset(self) -> None:
        """Reset the accelerator and its interconnect. Memory keeps its contents."""


# A run may take this many times the cycles that it would with no overlap, and this much longer.
PATIENCE, SLACK_S = 4, 0.001
_POLL_S = 0.005  # A lost interrupt costs no more than this.


class Counters(NamedTuple):
    """Cycles of the last run."""

    cycles: int
    computing: int
    load_stalls: int
    store_stalls: int


class DeviceError(RuntimeError):
    """A run failed. The device has been reset, and the next run may work."""


class Accelerator:
    """See `Device`."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        magic, version = divmod(bus.read(Register.ID), 1 << 16)
        if magic != isa.MAGIC:
            raise InputError("the bitstream does not hold the neuro_perception accelerator")
        if version != isa.VERSION:
            raise InputError(
                f"the bitstream is of version {version}, and this release drives {isa.VERSION}: "
                "make a new one with `neuro-perception gateware`"
            )
        self.revision = min(bus.read(Register.REVISION), isa.REVISION)  # Later ones run ours.
        word = bus.read(Register.BUILD)
        self.build = Build(lanes=word & 0xFF, bits=word >> 8 & 0xFF, mhz=word >> 16)
        self.description = f"{self.build}, {bus.description}"
        if self.revision < isa.REVISION:
            self.description += ", an older and slower bitstream"

    def session(self, graph: Graph, height: int, width: int) -> "AcceleratorSession":
        program = compile_graph(graph, self.build, height, width, self.revision)
        memory = self._bus.allocate(program.size)
        return AcceleratorSession(self, program, memory, graph, (height, width))

    def ran_last(self, address: int) -> bool:
        """Whether no other program has started since this one, and nothing has reset the chip.

        The chip is asked, since another driver or a new download would not tell us.
        """
        return self._bus.read(Register.BASE) == address != 0

    def execute(self, program: Program, address: int) -> Counters:
        """Run what is at this address. Whatever happens, the accelerator is idle afterwards."""
        bus, limit_s = self._bus, PATIENCE * program.serial_cycles / self.build.mhz / 1e6 + SLACK_S
        try:
            bus.write(Register.BASE, address)
            bus.write(Register.BURSTS, program.code_bursts)
            bus.write(Register.CONTROL, Control.START)
            status = self._wait(lambda now: bool(now & (Status.DONE | Status.BUS_ERROR)), limit_s)
            counters = Counters(*(bus.read(Register[name.upper()]) for name in Counters._fields))
        finally:
            remedy = self._stop()
        if status & Status.BUS_ERROR:
            raise DeviceError(f"memory refused a transfer of the accelerator, which was {remedy}")
        if not status & Status.DONE:
            raise DeviceError(f"no end within {1e3 * limit_s:.0f} ms: the accelerator was {remedy}")
        return counters

    def _stop(self) -> str:
        self._bus.write(Register.CONTROL, Control.STOP)
        if not self._wait(lambda now: not now & Status.BUSY, SLACK_S) & Status.BUSY:
            return "stopped"
        self._bus.reset()
        return "stuck in a transfer, and has been reset"

    def _wait(self, is_over: Callable[[Status], bool], seconds: float) -> Status:
        """The last look comes after the deadline, so that a late host blames no one."""
        deadline = self._bus.now() + seconds
        while True:
            left = deadline - self._bus.now()
            status = Status(self._bus.read(Register.STATUS))
            if is_over(status) or left <= 0:
                return status
            self._bus.wait_for_interrupt(min(left, _POLL_S))


class AcceleratorSession:
    """See `Session`. Every row is computed, and only the wanted ones are copied back."""

    def __init__(
        self,
        accelerator: Accelerator,
        program: Program,
        memory: Memory,
        graph: Graph,
        size: tuple[int, int],
    ) -> None:
        self._accelerator, self.program, self._memory = accelerator, program, memory
        self.counters = Counters(0, 0, 0, 0)
        self._succeeded = False  # The last run did, and so left whole parameters on the chip.
        self.inputs, self.outputs = (
            {name: np.zeros(graph.shape(name, *size), graph.tensors[name].dtype) for name in names}
            for names in (graph.inputs, graph.outputs)
        )
        memory.array[: len(program.image)] = np.frombuffer(program.image, np.uint8)

    def run(self, rows: range | None = None) -> None:
        """Raises `DeviceError` if the accelerator fails."""
        for name, codes in self.inputs.items():
            for channels, words in self._planes(name, codes):
                words[...] = channels
        self._choose_start()
        self._memory.flush()
        self._succeeded = False
        self.counters = self._accelerator.execute(self.program, self._memory.address)
        self._succeeded = True
        self._memory.invalidate()
        wanted = slice(None) if rows is None else slice(max(rows.start, 0), max(rows.stop, 0))
        for name, codes in self.outputs.items():
            for channels, words in self._planes(name, codes):
                channels[wanted] = words[wanted]

    def _choose_start(self) -> None:
        """The first instruction loads the parameters, unless ours are still on the chip."""
        start = self.program.keeping_parameters
        if not (self._succeeded and self._accelerator.ran_last(self._memory.address)):
            start = self.program.image[: len(start)]
        self._memory.array[: len(start)] = np.frombuffer(start, np.uint8)

    def _planes(self, name: str, codes: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
        """Views of each plane in `codes` and in the accelerator's memory."""
        build, extent = self._accelerator.build, self.program.extents[name]
        start, kind = self.program.addresses[name], np.dtype(f"<i{build.bits // 8}")
        for plane, beats in enumerate(extent.beats):
            channels = codes[..., plane * build.lanes : (plane + 1) * build.lanes]
            pixel = codes.shape[2] * kind.itemsize if extent.packed else beats * BEAT_BYTES
            strides = extent.row_beats * BEAT_BYTES, pixel, kind.itemsize
            yield (
                channels,
                np.ndarray(channels.shape, kind, self._memory.array.data, start, strides),
            )
            start += extent.pitch * beats * BEAT_BYTES
