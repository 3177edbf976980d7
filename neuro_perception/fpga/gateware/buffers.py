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


def targets_of(instruction: data.View) -> Value:
    """A bit for each shared memory that it writes."""
    banks = [instruction.to_bank == bank for bank in range(builds.BANKS)]
    return Cat(*banks, instruction.to_residual)


class Writer:
    """Writes a row to the window and residual memories, as an instruction says."""

    def __init__(self, width: int) -> None:
        self.targets = Signal(_SHARED)
        self.addresses = [Signal(13, name=f"{each}_address") for each in ("window", "residual")]
        self.write, self.word = Signal(), Signal(width)

    def begin(self, instruction: data.View) -> list[Any]:
        """The statements that take up a destination."""
        return [
            self.targets.eq(targets_of(instruction)),
            self.addresses[0].eq(instruction.window_address),
            self.addresses[1].eq(instruction.residual_address),
        ]

    def advance(self, m: Module, step: Value | int = 1) -> None:
        """Add this before `begin`, which then wins."""
        with m.If(self.write):
            m.d.sync += [address.eq(address + step) for address in self.addresses]


class Buffers:
    """Row y of a tensor is in bank y mod 3, so that a window's column is read in one cycle.

    A bank is two memories, of its even and its odd words, so that a stride of 2 costs no cycle.
    """

    def __init__(self, m: Module, build: Build, library: Library) -> None:
        width = build.lanes * build.bits
        self.banks = [
            [library.ram(m, builds.BANK_WORDS // 2, width) for _ in range(2)]
            for _ in range(builds.BANKS)
        ]
        self.residual = library.ram(m, builds.RESIDUAL_WORDS, width)
        self.outbox = library.ram(m, builds.OUTBOX_WORDS, width)
        self.parameters = library.ram(m, build.parameter_words, build.lanes * isa.PARAMETER_BITS)
        self.engine, self.loader = Writer(width), Writer(width)
        for index, rams in enumerate([*self.banks, [self.residual]]):
            self._share(m, rams, index)

    def contended(self, engine_claims: Value) -> Value:
        """Whether the loader must wait. The engine cannot."""
        return (engine_claims & self.loader.targets).any()

    def _share(self, m: Module, rams: list[Any], index: int) -> None:
        engine, loader, which = self.engine, self.loader, index // builds.BANKS
        computed, loaded = (each.write & each.targets[index] for each in (engine, loader))
        address = Mux(computed, engine.addresses[which], loader.addresses[which])
        low_bits = len(rams) - 1
        line = delayed(m, address[low_bits:])
        word = delayed(m, Mux(computed, engine.word, loader.word))
        for part, ram in enumerate(rams):
            m.d.comb += [
                ram.write.eq(delayed(m, (computed | loaded) & (address[:low_bits] == part))),
                ram.write_address.eq(line),
                ram.write_data.eq(word),
            ]
