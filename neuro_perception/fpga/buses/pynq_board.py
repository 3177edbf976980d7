"""The ZCU104 under PYNQ 3.1. Checked against PYNQ's source, and not yet run on a board."""

import asyncio
import contextlib
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.fpga.builds import BURST_BYTES

CELL, CONTROLLER = "accelerator", "interrupts"  # As named in vivado.tcl.
_SET_ENABLES = 0x10  # A register of the AXI interrupt controller.


class _Memory:
    def __init__(self, buffer: Any) -> None:
        self.address = int(buffer.device_address)
        # A plain view, since every slice of a PYNQ buffer has a finaliser of its own.
        self._buffer, self.array = buffer, np.asarray(buffer)

    def flush(self) -> None:
        self._buffer.flush()

    def invalidate(self) -> None:
        self._buffer.invalidate()


class PynqBus:
    """See `Bus`."""

    def __init__(self, bitstream: Path) -> None:
        for path in bitstream, bitstream.with_suffix(".hwh"):
            if not path.is_file():
                raise InputError(f"cannot read {path}: there is no such file")
        self.description = f"on the FPGA ({bitstream.name})"
        # PYNQ ties the interrupt device to the current loop, once for the whole process.
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        try:
            import pynq

            self._pynq, self._overlay = pynq, pynq.Overlay(str(bitstream.absolute()))
        except ModuleNotFoundError as error:
            raise InputError(
                f"the pynq bus needs a board with PYNQ ({error}); elsewhere, use --bus verilator"
            ) from error
        except (OSError, RuntimeError, ValueError) as error:
            hint = " PYNQ needs root." if os.geteuid() else ""
            raise InputError(f"cannot load {bitstream}: {error}.{hint}") from error
        self._registers, self._controller = self._block(CELL), self._block(CONTROLLER)
        self._interrupt = self._connected_interrupt()

    def read(self, offset: int) -> int:
        return int(self._registers.read(int(offset)))

    def write(self, offset: int, value: int) -> None:
        self._registers.write(int(offset), int(value))  # It refuses subclasses of int.

    def allocate(self, size: int) -> _Memory:
        try:
            # Uncached memory would make reading the results take longer than computing them.
            memory = _Memory(self._pynq.allocate((size,), np.uint8, cacheable=True))
        except RuntimeError as error:
            raise InputError(
                f"the board has no {size >> 20} MiB of contiguous memory left: {error}"
            ) from error
        if memory.address % BURST_BYTES or memory.address + size > 1 << 31:
            raise InputError(f"the accelerator cannot reach memory at {memory.address:#x}")
        return memory

    def wait_for_interrupt(self, seconds: float) -> None:
        asyncio.set_event_loop(self._loop)  # Callers come from several threads.
        # A wait that was pending at a download swallows the next interrupt, and PYNQ then
        # leaves the line disabled for good.
        self._controller.write(_SET_ENABLES, 1)
        with contextlib.suppress(asyncio.TimeoutError):
            self._loop.run_until_complete(asyncio.wait_for(self._interrupt.wait(), seconds))

    def now(self) -> float:
        return time.monotonic()

    def reset(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._overlay.download()
        self._interrupt = self._connected_interrupt()  # A download invalidates the old one.

    def _block(self, name: str) -> Any:
        if not (found := self._overlay.ip_dict.get(name)):
            raise InputError(f"the bitstream has no block named {name}")
        return self._pynq.MMIO(found["phys_addr"], found["addr_range"])

    def _connected_interrupt(self) -> Any:
        try:
            return self._pynq.Interrupt(f"{CELL}/irq")
        except ValueError as error:
            raise InputError(f"cannot connect the accelerator's interrupt: {error}") from error
