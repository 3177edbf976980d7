"""The few calls of PYNQ 3.1 that we make, with the rules that its source sets on them."""

import asyncio
from types import SimpleNamespace

import numpy as np

from neuro_perception.fpga.isa import Register, Status

BLOCKS, SPAN = {"accelerator": 0x8000_0000, "interrupts": 0x8001_0000}, 0x1000


class _Buffer(np.ndarray):
    pass


class FakePynq:
    def __init__(self, bus):
        self._bus, self.downloads, self.has_memory = bus, 0, True
        self._loop, self._is_enabled = None, True

    def Overlay(self, bitfile_name):  # noqa: N802
        assert type(bitfile_name) is str
        cells = {name: {"phys_addr": at, "addr_range": SPAN} for name, at in BLOCKS.items()}
        return SimpleNamespace(ip_dict=cells, download=self._download)

    def MMIO(self, base_addr, length=4):  # noqa: N802
        assert length == SPAN
        if base_addr == BLOCKS["interrupts"]:
            return SimpleNamespace(write=self._write_controller)
        return SimpleNamespace(read=self._bus.read, write=self._write)

    def Interrupt(self, pinname):  # noqa: N802
        assert pinname == "accelerator/irq"
        self._loop = self._loop or asyncio.get_event_loop()
        made_at = self.downloads

        async def wait():
            assert made_at == self.downloads, "a download invalidates an interrupt"
            assert asyncio.get_running_loop() is self._loop, "no other loop hears it"
            assert self._is_enabled, "the line stays disabled after a download"
            while not self._bus.read(Register.STATUS) & (Status.DONE | Status.BUS_ERROR):
                self._bus.wait_for_interrupt(1e-6)
                await asyncio.sleep(0)

        return SimpleNamespace(wait=wait)

    def allocate(self, shape, dtype="u4", cacheable=0):
        if not self.has_memory:
            raise RuntimeError("BO allocation failed")
        memory = self._bus.allocate(shape[0] * np.dtype(dtype).itemsize)
        buffer = memory.array.view(_Buffer)
        buffer.device_address = memory.address
        buffer.flush, buffer.invalidate = memory.flush, memory.invalidate
        return buffer

    def _write(self, offset, data):
        if type(data) is not int:
            raise ValueError("Data type must be int or bytes.")
        self._bus.write(offset, data)

    def _write_controller(self, offset, data):
        self._is_enabled |= (offset, data) == (0x10, 1)

    def _download(self):
        self.downloads += 1
        self._is_enabled = False
        self._bus.reset()
