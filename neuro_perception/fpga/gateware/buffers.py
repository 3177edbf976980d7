"""The memories on the chip, and the sharing of their write ports."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from neuro_perception.fpga import builds, isa
from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.gateware.library import Library
from neuro_perception.fpga.gateware.pipeline import delayed

WRITE_LATENCY = 2  # From a `Writer`'s inputs until a read finds the word.
_SHARED = builds.BANKS + 1  # The window's banks, then the residual memory.


class Writer:
    """Writes a row to the window and residual memories, as an instruction says."""

    def __init__(self, width: int) -> None:
        self.targets = Signal(_SHARED)
        self.addresses = [Signal(13, name=f"{each}_address") for each in ("window", "residual")]
        self.write, self.word = Signal(), Signal(width)

    def begin(self, instruction: data.View) -> list[Any]:
        """The statements that take up a destination."""
        banks = [instruction.to_bank == bank for bank in range(builds.BANKS)]
        return [
            self.targets.eq(Cat(*banks, instruction.to_residual)),
            self.addresses[0].eq(instruction.window_address),
            self.addresses[1].eq(instruction.residual_address),
        ]

    def advance(self, m: Module) -> None:
        """Add this before `begin`, which then wins."""
        m.d.sync += [address.eq(address + self.write) for address in self.addresses]


class Buffers:
    """Row y of a tensor is in bank y mod 3, so that a window's column is read in one cycle."""

    def __init__(self, m: Module, build: Build, library: Library) -> None:
        width = build.lanes * build.bits
        self.banks = [library.ram(m, builds.BANK_WORDS, width) for _ in range(builds.BANKS)]
        self.residual = library.ram(m, builds.RESIDUAL_WORDS, width)
        self.outbox = library.ram(m, builds.OUTBOX_WORDS, width)
        self.parameters = library.ram(m, build.parameter_words, build.lanes * isa.PARAMETER_BITS)
        self.engine, self.loader = Writer(width), Writer(width)
        for index, ram in enumerate([*self.banks, self.residual]):
            self._share(m, ram, index)

    def contended(self, engine_writes_soon: Value) -> Value:
        """Whether the loader must wait. The engine cannot."""
        return engine_writes_soon & (self.engine.targets & self.loader.targets).any()

    def _share(self, m: Module, ram: Any, index: int) -> None:
        engine, loader, which = self.engine, self.loader, index // builds.BANKS
        computed, loaded = (each.write & each.targets[index] for each in (engine, loader))
        address = Mux(computed, engine.addresses[which], loader.addresses[which])
        m.d.comb += [
            ram.write.eq(delayed(m, computed | loaded)),
            ram.write_address.eq(delayed(m, address)),
            ram.write_data.eq(delayed(m, Mux(computed, engine.word, loader.word))),
        ]
