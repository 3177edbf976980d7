"""Fetches the program, and lets each instruction go when what it waits for is complete."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Signal, Value
from amaranth.lib.fifo import SyncFIFOBuffered

from neuro_perception.fpga import isa
from neuro_perception.fpga.gateware.axi import BEAT_BITS, ReadPort, request_bursts
from neuro_perception.fpga.gateware.pipeline import struct

QUEUE_DEPTH = 32


class Queue(Elaboratable):
    """One unit's instructions. The unit raises `take` while `valid`, and counts `completed`."""

    def __init__(self, unit: isa.Unit, counts: list[Signal]) -> None:
        self.instruction = Signal(struct(isa.INSTRUCTIONS[unit]))
        self.valid, self.take, self.completed = Signal(), Signal(), counts[unit]
        self.awaited = Signal(len(isa.Unit))  # The units that hold up the next instruction.
        self.waiting = SyncFIFOBuffered(width=len(self.instruction.as_value()), depth=QUEUE_DEPTH)
        self._counts = counts

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.waiting = waiting = self.waiting
        held, compared = Signal(), Signal()
        waits = zip(isa.WAITS, self._counts, strict=True)
        m.d.comb += waiting.r_en.eq(~held)
        m.d.sync += [
            self.awaited.eq(Cat(held & (self.instruction[name] > count) for name, count in waits)),
            compared.eq(held),
            self.valid.eq(compared & ~self.awaited.any()),
        ]
        with m.If(~held):
            m.d.sync += [held.eq(waiting.r_rdy), self.instruction.eq(waiting.r_data)]
        with m.If(self.take):
            m.d.sync += [held.eq(0), compared.eq(0), self.valid.eq(0)]
        return m


class Sequencer(Elaboratable):
    """Starts at address 0 when its reset ends. Instructions of no unit are padding."""

    def __init__(self, port: ReadPort, bursts: Value) -> None:
        counts = [Signal(isa.COUNT_BITS, name=f"{unit.name.lower()}s") for unit in isa.Unit]
        self.queues = [Queue(unit, counts) for unit in isa.Unit]
        self._port, self._bursts = port, bursts

    def elaborate(self, platform: Any) -> Module:
        m, beats = Module(), self._port.beats
        m.submodules += self.queues
        left = request_bursts(m, self._port)
        instruction = Signal(8 * isa.INSTRUCTION_BYTES, reset_less=True)
        unit = instruction[: isa.HEADER["unit"]]
        m.d.comb += [queue.waiting.w_data.eq(instruction) for queue in self.queues]
        with m.FSM():
            with m.State("start"):
                m.d.sync += left.eq(self._bursts)
                m.next = "low"
            for half, (name, following) in enumerate((("low", "high"), ("high", "dispatch"))):
                with m.State(name):
                    m.d.comb += beats.r_en.eq(1)
                    m.d.sync += instruction.word_select(half, BEAT_BITS).eq(beats.r_data)
                    with m.If(beats.r_rdy):
                        m.next = following
            with m.State("dispatch"):
                m.next = "low"
                for index, queue in enumerate(self.queues):
                    with m.If(unit == index):
                        m.d.comb += queue.waiting.w_en.eq(1)
                        with m.If(~queue.waiting.w_rdy):
                            m.next = "dispatch"
        return m
