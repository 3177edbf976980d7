"""AXI4 masters that never block the bus, and that end their bursts even when the core is reset.

Every burst has 16 beats and is aligned, so none crosses a 4 KiB boundary.
"""

from types import SimpleNamespace
from typing import Any

from amaranth import Elaboratable, Module, ResetInserter, Signal, Value
from amaranth.lib.fifo import SyncFIFOBuffered

from neuro_perception.fpga.builds import BEAT_BYTES, BURST_BEATS

BEAT_BITS = 8 * BEAT_BYTES
_ADDRESS = {"addr": 32, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3}
_HANDSHAKE = {"valid": 1, "ready": 1}
_INCREMENTING, _BUFFERABLE = 1, 0b0011


class Wires:
    """The pins of the design, named as Vivado expects."""

    def __init__(self) -> None:
        self.all: list[Signal] = []

    def pin(self, name: str, width: int = 1) -> Signal:
        self.all.append(Signal(width, name=name))
        return self.all[-1]

    def channel(self, prefix: str, **widths: int) -> Any:
        pins = (widths | _HANDSHAKE).items()
        return SimpleNamespace(**{name: self.pin(prefix + name, width) for name, width in pins})


class _Master(Elaboratable):
    """Starts a burst at `address` when `wanted`, and then raises `started` for a cycle."""

    def __init__(self, channel: Any, base: Value, running: Value) -> None:
        self._channel, self._base, self._running = channel, base, running
        self.address, self.wanted, self.started = Signal(32), Signal(), Signal()
        self.idle, self.failed = Signal(), Signal()
        self._in_flight = Signal(5)

    def _start_bursts(self, m: Module, may_start: Value, one_ends: Value) -> None:
        channel = self._channel
        m.d.comb += [
            channel.len.eq(BURST_BEATS - 1),
            channel.size.eq(BEAT_BYTES.bit_length() - 1),
            channel.burst.eq(_INCREMENTING),
            channel.cache.eq(_BUFFERABLE),
            channel.prot.eq(0),
            self.idle.eq(~self.started & (self._in_flight == 0)),
        ]
        m.d.sync += [
            self.started.eq(0),
            self._in_flight.eq(self._in_flight + self.started - one_ends),
        ]
        allowed = Signal()  # Judged only when the counts include the last burst.
        m.d.sync += allowed.eq(self.wanted & may_start & ~self._in_flight[-1] & ~channel.valid)
        with m.If(channel.valid):
            m.d.sync += channel.valid.eq(~channel.ready)
        with m.Elif(self._running & allowed):
            m.d.sync += [channel.valid.eq(1), self.started.eq(1)]
            m.d.sync += channel.addr.eq(self._base + self.address)

    def _clears(self, m: Module) -> Value:
        clears = Signal()
        m.d.sync += clears.eq(~self._running & self.idle)
        return clears


class ReadPort(_Master):
    """Asks only for what `beats` has room for."""

    def __init__(self, wires: Wires, name: str, base: Value, running: Value, bursts: int) -> None:
        super().__init__(wires.channel(f"{name}_ar", **_ADDRESS), base, running)
        self._data = wires.channel(f"{name}_r", data=BEAT_BITS, resp=2, last=1)
        self.beats = SyncFIFOBuffered(width=BEAT_BITS, depth=bursts * BURST_BEATS)

    def elaborate(self, platform: Any) -> Module:
        m, data, beats = Module(), self._data, self.beats
        clears = self._clears(m)
        m.submodules.beats = ResetInserter(clears)(beats)
        promised, ends = Signal(range(beats.depth + 1)), Signal()
        m.d.comb += data.ready.eq(1)
        m.d.sync += [
            beats.w_en.eq(data.valid),
            beats.w_data.eq(data.data),
            ends.eq(data.valid & data.last),
            self.failed.eq(data.valid & data.resp[1]),
            promised.eq(promised + self.started * BURST_BEATS - (beats.r_en & beats.r_rdy)),
        ]
        with m.If(clears):
            m.d.sync += promised.eq(0)
        self._start_bursts(m, promised <= beats.depth - BURST_BEATS, ends)
        return m


class WritePort(_Master):
    """Starts a burst only once all of it is in `beats`."""

    def __init__(self, wires: Wires, name: str, base: Value, running: Value) -> None:
        super().__init__(wires.channel(f"{name}_aw", **_ADDRESS), base, running)
        self._data = wires.channel(f"{name}_w", data=BEAT_BITS, strb=BEAT_BYTES, last=1)
        self._response = wires.channel(f"{name}_b", resp=2)
        self.beats = SyncFIFOBuffered(width=BEAT_BITS, depth=4 * BURST_BEATS)

    def elaborate(self, platform: Any) -> Module:
        m, data, response, beats = Module(), self._data, self._response, self.beats
        clears = self._clears(m)
        m.submodules.beats = ResetInserter(clears)(beats)
        unclaimed, ends = Signal(range(beats.depth + 1)), Signal()
        open_bursts, beat = Signal(3), Signal(range(BURST_BEATS))
        is_open = open_bursts.any()
        sent = data.valid & data.ready
        m.d.comb += [
            data.valid.eq(is_open & beats.r_rdy),
            data.data.eq(beats.r_data),
            data.strb.eq(-1),
            data.last.eq(beat.all()),
            beats.r_en.eq(is_open & data.ready),
            response.ready.eq(1),
        ]
        m.d.sync += [
            beat.eq(beat + sent),
            open_bursts.eq(open_bursts + self.started - (sent & data.last)),
            unclaimed.eq(unclaimed + beats.w_en - self.started * BURST_BEATS),
            ends.eq(response.valid),
            self.failed.eq(response.valid & response.resp[1]),
        ]
        with m.If(clears):
            m.d.sync += unclaimed.eq(0)
        self._start_bursts(m, unclaimed >= BURST_BEATS, ends)
        return m


def request_bursts(m: Module, port: _Master) -> Signal:
    """Returns the count of bursts still to start. Set it, and the port's address, after this."""
    left = Signal(16)
    m.d.comb += port.wanted.eq(left.any())
    with m.If(port.started):
        m.d.sync += [left.eq(left - 1), port.address.eq(port.address + BEAT_BYTES * BURST_BEATS)]
    return left
