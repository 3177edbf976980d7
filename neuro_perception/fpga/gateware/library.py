"""Modules that are emitted once and placed many times, which keeps every tool after us fast."""

from collections.abc import Callable
from typing import Any

from amaranth import ClockSignal, Instance, Module, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from neuro_perception.fpga.gateware.pipeline import delayed

RAM_LATENCY = 2
_SLICE_BITS = 64  # One UltraRAM is 72 wide.


def _ram_signature(words: int, width: int) -> wiring.Signature:
    address = In(range(words))
    writing = {"write": In(1), "write_address": address, "write_data": In(width)}
    return wiring.Signature({**writing, "address": address, "data": Out(width)})


class Ram(wiring.Component):
    """One port writes and one reads. Nothing relies on its first contents."""

    def __init__(self, words: int, width: int, style: str) -> None:
        self._words, self._width, self._style = words, width, style
        super().__init__(_ram_signature(words, width))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.words = words = memory.Memory(
            shape=self._width, depth=self._words, init=[], attrs={"ram_style": self._style}
        )
        write, read = words.write_port(), words.read_port()
        m.d.comb += [
            write.en.eq(self.write),
            write.addr.eq(self.write_address),
            write.data.eq(self.write_data),
            read.addr.eq(self.address),
            self.data.eq(delayed(m, read.data)),
        ]
        return m


class Library:
    """The modules that have been placed, by name. They have no reset."""

    def __init__(self) -> None:
        self.modules: dict[str, wiring.Component] = {}

    def place(self, m: Module, name: str, make: Callable[[], wiring.Component]) -> Any:
        """Add an instance to `m`, and return its ports."""
        name = f"neuro_perception_{name}"
        if name not in self.modules:
            self.modules[name] = make()
        signature = self.modules[name].signature
        ports = signature.create(path=(name.rpartition("_")[2],))
        wires = [
            ("i" if member.flow == In else "o", path[0], Value.cast(signal))
            for path, member, signal in signature.flatten(ports)
        ]
        m.submodules += Instance(name, ("i", "clk", ClockSignal()), ("i", "rst", 0), *wires)
        return ports

    def ram(self, m: Module, words: int, width: int, style: str = "ultra") -> Any:
        """Place UltraRAM or, with the style `block`, block RAM. Returns the ports of a `Ram`."""
        bits = min(width, _SLICE_BITS)
        whole = _ram_signature(words, width).create(path=("ram",))
        for index in range(width // bits):
            part = self.place(m, f"{style}_ram{words}x{bits}", lambda: Ram(words, bits, style))
            m.d.comb += [
                part.write.eq(whole.write),
                part.write_address.eq(whole.write_address),
                part.write_data.eq(whole.write_data.word_select(index, bits)),
                part.address.eq(whole.address),
                whole.data.word_select(index, bits).eq(part.data),
            ]
        return whole
