"""The compute unit: streams a row through the depthwise units, straight into the array.

A pass starts while the one before is still in the pipeline. Its `begin` mark runs ahead of its
pixels, and each stage takes its new parameters as the mark goes by.
"""

from functools import partial
from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib import data

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import SIDE_LANE, Build
from neuro_perception.fpga.gateware.buffers import WRITE_LATENCY, Buffers, targets_of
from neuro_perception.fpga.gateware.depthwise import DepthwiseUnit
from neuro_perception.fpga.gateware.library import RAM_LATENCY, Library
from neuro_perception.fpga.gateware.pipeline import delayed, latched
from neuro_perception.fpga.gateware.pointwise import SUMMING, PointwiseUnit
from neuro_perception.fpga.gateware.scanner import Scanner
from neuro_perception.fpga.gateware.sequencer import Queue

# A pass of this many columns has written half of its row by the time that the next one starts.
_LONG_PASS = 256


class Engine(Elaboratable):
    """While a row runs, the next one's parameters are shifted in behind those in use."""

    def __init__(self, build: Build, library: Library, buffers: Buffers, queue: Queue) -> None:
        self._build, self._library, self._buffers, self._queue = build, library, buffers, queue
        self._next, self._current = (Signal.like(queue.instruction) for _ in range(2))
        self._prepared, self._start = Signal(), Signal()
        self._passes = Signal(2)  # In the pipeline: two at most.
        self.scanning = Signal()
        self.claims = Signal.like(buffers.engine.targets)  # The memories that it is about to write.

    def elaborate(self, platform: Any) -> Module:
        m, build, buffers, current = Module(), self._build, self._buffers, self._current
        scanner = Scanner(m, build, buffers, current, self._start)
        filters, columns = (
            [self._library.place(m, name, make) for _ in range(build.lanes)]
            for name, make in (
                ("depthwise", partial(DepthwiseUnit, build)),
                ("pointwise", partial(PointwiseUnit, build, self._library)),
            )
        )
        filtered, finished = filters[0].result_marks, columns[0].result_marks
        shift_filter, shift_matrix, shift_finish = self._prepare(m, filtered.begin, finished.begin)
        results = Cat(each.result for each in filters)
        is_side = latched(m, current.side, filtered.begin)
        side_values = Mux(is_side, Cat(each.centre for each in filters), results)
        for lane, (depthwise, pointwise) in enumerate(zip(filters, columns, strict=True)):
            parameter = buffers.parameters.data.word_select(lane, isa.PARAMETER_BITS)
            evens, odds = (
                Cat(word.word_select(lane, build.bits) for word in words)
                for words in zip(*scanner.words, strict=True)
            )
            m.d.comb += [
                depthwise.parameter.eq(parameter),
                depthwise.shift.eq(shift_filter),
                depthwise.evens.eq(evens),
                depthwise.odds.eq(odds),
                depthwise.reading.eq(scanner.reading),
                depthwise.marks.eq(scanner.marks),
                pointwise.parameter.eq(parameter),
                pointwise.shift_matrix.eq(shift_matrix),
                pointwise.shift_finish.eq(shift_finish),
                pointwise.shifts_pairs.eq(self._next.paired),
                pointwise.summing.eq(Cat(current[name] for name in SUMMING.members)),
                pointwise.values.eq(side_values if lane == SIDE_LANE else results),
                pointwise.marks.eq(filtered),
                pointwise.addend.eq(buffers.residual.data.word_select(lane, build.bits)),
            ]
        self._issue(m, scanner, delayed(m, finished.end, WRITE_LATENCY + 1))
        self._read_addend(m, filtered)
        self._write(m, Cat(each.result for each in columns), finished)
        return m

    def _prepare(self, m: Module, left_filters: Value, left_array: Value) -> list[Value]:
        """Read the next instruction's three blocks. Returns when each block's words arrive.

        A block's registers are free when the `begin` mark of the pass before has left its units.
        """
        queue, address = self._queue, self._buffers.parameters.address
        blocks = {
            "filter": isa.block_words(isa.filter_layout(self._build)),
            "matrix": self._build.lanes,
            "finish": isa.block_words(isa.FINISH),
        }
        left = Signal(range(max(blocks.values())))
        in_filters, in_array = Signal(), Signal()
        m.d.sync += in_filters.eq(self._start | (in_filters & ~left_filters))
        m.d.sync += in_array.eq(self._start | (in_array & ~left_array))

        def begin(name: str, instruction: data.View) -> None:
            m.d.sync += [address.eq(instruction[f"{name}_block"]), left.eq(blocks[name] - 1)]
            m.next = name

        with m.FSM() as machine:
            with m.State("idle"), m.If(queue.valid & ~in_filters):
                m.d.comb += queue.take.eq(1)
                m.d.sync += self._next.eq(queue.instruction)
                begin("filter", queue.instruction)
            for name, following in zip(blocks, ("matrix", "waiting", "prepared"), strict=True):
                with m.State(name):
                    m.d.sync += [address.eq(address + 1), left.eq(left - 1)]
                    with m.If(left == 0):
                        if following in blocks:
                            begin(following, self._next)
                        else:
                            m.next = following
            with m.State("waiting"), m.If(~in_array):
                begin("finish", self._next)
            with m.State("prepared"), m.If(self._start):
                m.next = "idle"
        # Its last words are still on their way, but they are in place before a `begin` mark is.
        m.d.comb += self._prepared.eq(machine.ongoing("prepared"))
        return [delayed(m, machine.ongoing(name), RAM_LATENCY) for name in blocks]

    def _issue(self, m: Module, scanner: Scanner, ended: Value) -> None:
        """Start each pass as soon as it cannot overtake the results of the one before.

        Once it is prepared, that one has begun to write, so only a faster reader could.
        """
        passes, is_fast = self._passes, self._next.strided | self._next.interleaved
        is_safe = delayed(m, (passes == 0) | ~is_fast | (self._current.columns >= _LONG_PASS))
        is_free = ~scanner.scanning | scanner.is_last
        m.d.sync += self._start.eq(self._prepared & is_safe & is_free & ~self._start)
        with m.If(self._start):
            m.d.sync += self._current.eq(self._next)
        completes = ended & passes.any()  # The units have no reset, and may hold a stopped run.
        m.d.sync += passes.eq(passes + self._start - completes)
        m.d.sync += self._queue.completed.eq(self._queue.completed + completes)
        m.d.comb += self.scanning.eq(scanner.scanning)
        # The pipeline is deeper than the loader, which has stopped when the first pixel leaves it.
        older = Mux(passes[1], self._buffers.engine.targets, 0)
        m.d.sync += self.claims.eq(Mux(passes.any(), targets_of(self._current), 0) | older)

    def _read_addend(self, m: Module, marks: data.View) -> None:
        address, halved, interleaved = (
            latched(m, self._current[name], marks.begin)
            for name in ("addend_address", "addend_halved", "interleaved")
        )
        column = Signal(12)
        m.d.sync += column.eq(Mux(marks.begin, 0, column + (marks.valid << interleaved)))
        m.d.sync += self._buffers.residual.address.eq(address + (column >> halved))

    def _write(self, m: Module, word: Value, marks: data.View) -> None:
        writer, outbox, current = self._buffers.engine, self._buffers.outbox, self._current
        step = 1 + latched(m, current.interleaved, marks.begin)
        to_outbox = latched(m, current.to_outbox, marks.begin)
        address = Signal.like(outbox.write_address)
        m.d.sync += writer.write.eq(marks.valid & self._passes.any())
        m.d.comb += [
            writer.word.eq(delayed(m, word)),
            outbox.write.eq(delayed(m, writer.write & to_outbox)),
            outbox.write_address.eq(delayed(m, address)),
            outbox.write_data.eq(delayed(m, writer.word)),
        ]
        writer.advance(m, step)
        with m.If(writer.write):
            m.d.sync += address.eq(address + step)
        with m.If(marks.begin):
            m.d.sync += [*writer.begin(current), address.eq(current.outbox_address)]
