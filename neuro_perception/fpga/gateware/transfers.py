"""The load and store units, which move rows between memory and the buffers."""

from typing import Any

from amaranth import Array, Elaboratable, Module, Mux, Signal

from neuro_perception.fpga.builds import BURST_BEATS
from neuro_perception.fpga.gateware.axi import BEAT_BITS, ReadPort, WritePort, request_bursts
from neuro_perception.fpga.gateware.buffers import WRITE_LATENCY, Buffers
from neuro_perception.fpga.gateware.library import RAM_LATENCY
from neuro_perception.fpga.gateware.pipeline import delayed
from neuro_perception.fpga.gateware.sequencer import Queue


class _Beats:
    """Counts off an instruction's beats, and each one's place in its word."""

    def __init__(self, m: Module) -> None:
        self.moves, self.remain, self.place = Signal(), Signal(), Signal(2)
        self._left, self._last_place = Signal(18), Signal(2)
        self.ends_word = self.place == self._last_place
        with m.If(self.moves):
            m.d.sync += [self._left.eq(self._left - 1), self.remain.eq(self._left != 1)]
            m.d.sync += self.place.eq(Mux(self.ends_word, 0, self.place + 1))

    def begin(self, instruction: Any) -> list[Any]:
        return [
            self._left.eq(instruction.bursts * BURST_BEATS),
            self.remain.eq(instruction.bursts.any()),
            self._last_place.eq(instruction.last_beat),
        ]


class Loader(Elaboratable):
    """A word of fewer beats than the widest keeps stale upper lanes, which get zero weights."""

    def __init__(self, buffers: Buffers, queue: Queue, port: ReadPort) -> None:
        self._buffers, self._queue, self._port = buffers, queue, port
        self.waits = Signal()

    def elaborate(self, platform: Any) -> Module:
        m, queue, port = Module(), self._queue, self._port
        writer, parameters = self._buffers.loader, self._buffers.parameters
        bursts, beats = request_bursts(m, port), _Beats(m)
        word = Signal(len(parameters.write_data), reset_less=True)
        busy, to_parameters = Signal(), Signal()
        m.d.comb += [
            port.beats.r_en.eq(beats.remain & ~self.waits),
            beats.moves.eq(port.beats.r_en & port.beats.r_rdy),
            writer.word.eq(word),
            parameters.write.eq(delayed(m, writer.write & to_parameters)),
            parameters.write_data.eq(delayed(m, word)),
        ]
        for place in range(len(word) // BEAT_BITS):
            with m.If(beats.place == place):
                m.d.sync += word.word_select(place, BEAT_BITS).eq(port.beats.r_data)
        m.d.sync += writer.write.eq(beats.moves & beats.ends_word)
        m.d.sync += parameters.write_address.eq(parameters.write_address + parameters.write)
        writer.advance(m)

        age = Signal(range(WRITE_LATENCY + 2))  # Of the last beat, or of the start.
        m.d.sync += age.eq(Mux(beats.remain, 0, age + 1))
        with m.If(busy & ~beats.remain & (age == WRITE_LATENCY + 1)):
            m.d.sync += [busy.eq(0), queue.completed.eq(queue.completed + 1)]
        with m.If(~busy & queue.valid):
            instruction = queue.instruction
            m.d.comb += queue.take.eq(1)
            m.d.sync += [
                busy.eq(1),
                bursts.eq(instruction.bursts),
                port.address.eq(instruction.address),
                to_parameters.eq(instruction.to_parameters),
                parameters.write_address.eq(0),
                *beats.begin(instruction),
                *writer.begin(instruction),
            ]
        return m


class Storer(Elaboratable):
    """A store is complete when memory has acknowledged all of it."""

    def __init__(self, buffers: Buffers, queue: Queue, port: WritePort) -> None:
        self._outbox, self._queue, self._port = buffers.outbox, queue, port
        self.finished = Signal()

    def elaborate(self, platform: Any) -> Module:
        m, queue, port, outbox = Module(), self._queue, self._port, self._outbox
        bursts, beats = request_bursts(m, port), _Beats(m)
        busy, has_room = Signal(), Signal()
        places = range(max(1, len(outbox.data) // BEAT_BITS))
        parts = Array(outbox.data.word_select(place, BEAT_BITS) for place in places)
        m.d.comb += [
            beats.moves.eq(beats.remain & has_room),
            port.beats.w_data.eq(delayed(m, parts[delayed(m, beats.place, RAM_LATENCY)])),
            port.beats.w_en.eq(delayed(m, beats.moves, RAM_LATENCY + 1) & busy),
        ]
        m.d.sync += has_room.eq(port.beats.w_level < port.beats.depth - 2 * (RAM_LATENCY + 2))
        with m.If(beats.moves & beats.ends_word):
            m.d.sync += outbox.address.eq(outbox.address + 1)

        with m.If(busy & ~port.wanted & port.idle):
            m.d.sync += [busy.eq(0), queue.completed.eq(queue.completed + 1)]
        with m.If(~busy & queue.valid):
            instruction = queue.instruction
            m.d.comb += queue.take.eq(1)
            m.d.sync += [
                busy.eq(1),
                bursts.eq(instruction.bursts),
                port.address.eq(instruction.address),
                outbox.address.eq(instruction.outbox_address),
                self.finished.eq(instruction.ends_program),
                *beats.begin(instruction),
            ]
        return m
