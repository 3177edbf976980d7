"""The compute unit: streams a row through the depthwise units, straight into the array."""

from functools import partial
from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.gateware.buffers import WRITE_LATENCY, Buffers
from neuro_perception.fpga.gateware.depthwise import DepthwiseUnit
from neuro_perception.fpga.gateware.library import RAM_LATENCY, Library
from neuro_perception.fpga.gateware.pipeline import delayed
from neuro_perception.fpga.gateware.pointwise import PointwiseUnit
from neuro_perception.fpga.gateware.sequencer import Queue


class Engine(Elaboratable):
    """While a row runs, the next one's parameters are shifted in behind those in use."""

    def __init__(self, build: Build, library: Library, buffers: Buffers, queue: Queue) -> None:
        self._build, self._library, self._buffers, self._queue = build, library, buffers, queue
        self._next, self._current = (Signal.like(queue.instruction) for _ in range(2))
        self._prepared, self._swap = Signal(), Signal()
        self.busy, self.writes_soon = Signal(), Signal()

    def elaborate(self, platform: Any) -> Module:
        m, build, buffers = Module(), self._build, self._buffers
        shift_filter, shift_matrix, shift_finish = self._prepare(m)
        ended = Signal()
        marks, choices = self._scan(m, ended)
        filters, columns = (
            [self._library.place(m, name, make) for _ in range(build.lanes)]
            for name, make in (
                ("depthwise", partial(DepthwiseUnit, build)),
                ("pointwise", partial(PointwiseUnit, build, self._library)),
            )
        )
        swap = delayed(m, self._swap)
        for lane, (depthwise, pointwise) in enumerate(zip(filters, columns, strict=True)):
            parameter = buffers.parameters.data.word_select(lane, isa.PARAMETER_BITS)
            codes = [bank.data.word_select(lane, build.bits) for bank in buffers.banks]
            m.d.comb += [
                depthwise.parameter.eq(parameter),
                depthwise.shift.eq(shift_filter),
                depthwise.swap.eq(swap),
                depthwise.banks.eq(Cat(codes)),
                depthwise.choices.eq(choices),
                depthwise.marks.eq(marks),
                pointwise.parameter.eq(parameter),
                pointwise.shift_matrix.eq(shift_matrix),
                pointwise.shift_finish.eq(shift_finish),
                pointwise.swap.eq(swap),
                pointwise.first.eq(self._current.first),
                pointwise.values.eq(Cat(each.result for each in filters)),
                pointwise.marks.eq(filters[0].result_marks),
                pointwise.addend.eq(buffers.residual.data.word_select(lane, build.bits)),
            ]
        self._read_addend(m, filters[0].result_marks.valid)
        self._write(m, Cat(each.result for each in columns), columns[0].result_marks)
        m.d.comb += ended.eq(delayed(m, columns[0].result_marks.end, WRITE_LATENCY + 1))
        self._warn(m, filters[0].result_marks.valid, ended)
        return m

    def _prepare(self, m: Module) -> list[Value]:
        """Read the next instruction's three blocks. Returns when each block's words arrive."""
        queue, address = self._queue, self._buffers.parameters.address
        blocks = {
            "filter": isa.block_words(isa.filter_layout(self._build)),
            "matrix": self._build.lanes,
            "finish": isa.block_words(isa.FINISH),
        }
        left = Signal(range(max(blocks.values())))

        def begin(name: str, instruction: data.View) -> None:
            m.d.sync += [address.eq(instruction[f"{name}_block"]), left.eq(blocks[name] - 1)]
            m.next = name

        with m.FSM() as machine:
            with m.State("idle"), m.If(queue.valid):
                m.d.comb += queue.take.eq(1)
                m.d.sync += self._next.eq(queue.instruction)
                begin("filter", queue.instruction)
            for name, following in zip(blocks, ("matrix", "finish", None), strict=True):
                with m.State(name):
                    m.d.sync += [address.eq(address + 1), left.eq(left - 1)]
                    with m.If(left == 0):
                        if following:
                            begin(following, self._next)
                        else:
                            m.next = "prepared"
            with m.State("prepared"), m.If(self._swap):
                m.next = "idle"
        settled = delayed(m, machine.ongoing("prepared"), RAM_LATENCY)
        m.d.sync += self._prepared.eq(machine.ongoing("prepared") & settled)
        return [delayed(m, machine.ongoing(name), RAM_LATENCY) for name in blocks]

    def _scan(self, m: Module, ended: Value) -> tuple[Value, Value]:
        """Read the columns from -1 to one past the last. Returns their marks and banks."""
        current, column = self._current, Signal(signed(13))
        scanning, is_last = Signal(), Signal()
        m.d.sync += self._swap.eq(self._prepared & ~self.busy & ~self._swap)
        m.d.sync += [column.eq(column + 1), is_last.eq(column == current.columns - 1)]
        with m.If(is_last):
            m.d.sync += scanning.eq(0)
        with m.If(ended):
            m.d.sync += self.busy.eq(0)
        m.d.sync += self._queue.completed.eq(self._queue.completed + (ended & self.busy))
        with m.If(self._swap):
            m.d.sync += [current.eq(self._next), column.eq(-1), is_last.eq(0)]
            m.d.sync += [scanning.eq(1), self.busy.eq(1)]

        inside = scanning & ~column[-1]
        is_stored = inside & ~is_last & ~(current.spread & column[0])
        completes_window = inside & column[:-1].any() & (column[0] | ~current.strided)
        offset = delayed(m, Mux(current.spread, column[1:-1], column[:-1]))
        for index, bank in enumerate(self._buffers.banks):
            m.d.sync += bank.address.eq(current[f"bank{index}_address"] + offset)
        choices = Cat(Mux(is_stored, current[f"row{row}_bank"], isa.NO_BANK) for row in range(3))
        marks = Cat(completes_window, scanning & is_last)
        return delayed(m, marks, RAM_LATENCY + 2), delayed(m, choices, RAM_LATENCY + 2)

    def _read_addend(self, m: Module, valid: Value) -> None:
        current, column = self._current, Signal(12)
        m.d.sync += column.eq(Mux(self._swap, 0, column + valid))
        offset = Mux(current.addend_halved, column[1:], column)
        m.d.sync += self._buffers.residual.address.eq(current.addend_address + offset)

    def _write(self, m: Module, word: Value, marks: data.View) -> None:
        writer, outbox = self._buffers.engine, self._buffers.outbox
        m.d.sync += [writer.write.eq(marks.valid & self.busy)]
        m.d.comb += [
            writer.word.eq(delayed(m, word)),
            outbox.write.eq(delayed(m, writer.write & self._current.to_outbox)),
            outbox.write_data.eq(delayed(m, writer.word)),
        ]
        writer.advance(m)
        m.d.sync += outbox.write_address.eq(outbox.write_address + outbox.write)
        with m.If(self._swap):
            m.d.sync += writer.begin(self._next)
            m.d.sync += outbox.write_address.eq(self._next.outbox_address)

    def _warn(self, m: Module, enters_array: Value, ended: Value) -> None:
        """The array is deeper than the loader, which has stopped when the first pixel leaves it."""
        with m.If(enters_array):
            m.d.sync += self.writes_soon.eq(1)
        with m.If(ended):
            m.d.sync += self.writes_soon.eq(0)
