"""The AXI4-Lite registers, the counters and the interrupt."""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Signal, Value

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.gateware.axi import Wires
from neuro_perception.fpga.isa import Control, Register

_ADDRESS_BITS = 12
_COUNTERS = Register.CYCLES, Register.COMPUTING, Register.LOAD_STALLS, Register.STORE_STALLS


class ControlPort(Elaboratable):
    """Registers are written whole. Each counter adds its `events` while a program runs."""

    def __init__(self, build: Build, wires: Wires) -> None:
        self._build = build
        self._aw = wires.channel("s_axi_aw", addr=_ADDRESS_BITS)
        self._w = wires.channel("s_axi_w", data=32, strb=4)
        self._b = wires.channel("s_axi_b", resp=2)
        self._ar = wires.channel("s_axi_ar", addr=_ADDRESS_BITS)
        self._r = wires.channel("s_axi_r", data=32, resp=2)
        self._interrupt = wires.pin("irq")
        self.base, self.bursts, self.running = Signal(32), Signal(16), Signal()
        self.finished, self.failed, self.ports_idle = Signal(), Signal(), Signal()
        self.events = {register: Signal(name=register.name.lower()) for register in _COUNTERS}

    def elaborate(self, platform: Any) -> Module:
        m, build = Module(), self._build
        start, stop = self._take_writes(m)
        busy, done, failed = Signal(), Signal(), Signal()
        counters = {register: Signal(32, name="counter") for register in _COUNTERS}
        for register, counter in counters.items():
            m.d.sync += counter.eq(counter + (self.running & self.events[register]))
        m.d.sync += [busy.eq(self.running | ~self.ports_idle), self._interrupt.eq(done | failed)]
        with m.If(self.running & (self.finished | self.failed)):
            m.d.sync += [self.running.eq(0), done.eq(~self.failed), failed.eq(self.failed)]
        with m.If(start & ~busy):
            m.d.sync += [self.running.eq(1), done.eq(0), failed.eq(0)]
            m.d.sync += [counter.eq(0) for counter in counters.values()]
        with m.If(stop):
            m.d.sync += [self.running.eq(0), done.eq(0), failed.eq(0)]
        self._answer_reads(
            m,
            {
                Register.ID: isa.MAGIC << 16 | isa.VERSION,
                Register.BUILD: build.mhz << 16 | build.bits << 8 | build.lanes,
                Register.REVISION: isa.REVISION,
                Register.STATUS: Cat(busy, done, failed),
                Register.BASE: self.base,
                Register.BURSTS: self.bursts,
                **counters,
            },
        )
        return m

    def _take_writes(self, m: Module) -> tuple[Value, Value]:
        aw, w, b, control = self._aw, self._w, self._b, Signal(len(Control))
        m.d.comb += [w.ready.eq(aw.ready), b.resp.eq(0)]
        m.d.sync += [aw.ready.eq(aw.valid & w.valid & ~aw.ready & ~b.valid), control.eq(0)]
        with m.If(b.ready):
            m.d.sync += b.valid.eq(0)
        with m.If(aw.ready):
            m.d.sync += b.valid.eq(1)
            with m.If(aw.addr == Register.CONTROL.value):
                m.d.sync += control.eq(w.data)
            for register, value in (Register.BASE, self.base), (Register.BURSTS, self.bursts):
                with m.If((aw.addr == register.value) & ~self.running):
                    m.d.sync += value.eq(w.data)
        return (control & Control.START.value).any(), (control & Control.STOP.value).any()

    def _answer_reads(self, m: Module, values: dict[Register, Any]) -> None:
        ar, r = self._ar, self._r
        m.d.comb += r.resp.eq(0)
        m.d.sync += ar.ready.eq(ar.valid & ~ar.ready & ~r.valid)
        with m.If(r.ready):
            m.d.sync += r.valid.eq(0)
        with m.If(ar.ready):
            m.d.sync += [r.valid.eq(1), r.data.eq(0)]
            for register, value in values.items():
                with m.If(ar.addr[2:6] == register.value >> 2):
                    m.d.sync += r.data.eq(value)
