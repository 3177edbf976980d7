"""Reads a pass's rows from the window banks, one column of the result each cycle."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.gateware.buffers import Buffers
from neuro_perception.fpga.gateware.depthwise import READING
from neuro_perception.fpga.gateware.library import RAM_LATENCY
from neuro_perception.fpga.gateware.pipeline import MARKS, delayed

_TO_DATA = RAM_LATENCY + 2  # Cycles from a column's number to its words.


class Scanner:
    """Counts the window's right-hand column, from -1, after each `start`.

    `words[bank][parity]`, `reading` and `marks` are level with each other.
    """

    def __init__(
        self, m: Module, build: Build, buffers: Buffers, current: data.View, start: Value
    ) -> None:
        self._m, self._build = m, build
        self.scanning, self.is_last = Signal(), Signal()
        column = Signal(signed(13))
        left = Signal(13)  # Of the input's columns, from this one on.
        begins, step = delayed(m, start), 1 + current.strided
        with m.If(begins):
            m.d.sync += left.eq(current.columns - current.strided)
        with m.Else():
            m.d.sync += left.eq(left - step)
        is_short = current.columns <= 2 * current.strided
        m.d.sync += column.eq(column + step)
        m.d.sync += self.is_last.eq(Mux(begins, is_short, left <= step + current.strided))
        with m.If(self.is_last):
            m.d.sync += self.scanning.eq(0)
        with m.If(start):
            m.d.sync += [column.eq(-1), self.is_last.eq(0), self.scanning.eq(1)]

        pixel_bits = (build.lanes // isa.PACKED_CHANNELS).bit_length() - 1
        offset = Mux(current.packed, column[pixel_bits:-1], column[:-1] >> current.spread)
        line = delayed(m, offset[1:])
        for index, bank in enumerate(buffers.banks):
            address = delayed(m, current[f"bank{index}_address"][1:] + line)
            m.d.comb += [half.address.eq(address) for half in bank]

        reading, marks = Signal(READING), Signal(MARKS)
        m.d.comb += [
            reading.banks.eq(Cat(current[f"row{row}_bank"] for row in range(3))),
            reading.odd.eq(offset[0]),
            reading.padding.eq(begins | (left == 0) | (current.spread & column[0])),
            reading.strided.eq(current.strided),
            reading.packed.eq(current.packed),
            marks.valid.eq(self.scanning & ~begins & column.any()),
            marks.end.eq(self.scanning & self.is_last),
            marks.begin.eq(begins),
        ]
        self.reading = READING(delayed(m, reading.as_value(), _TO_DATA + 1))
        self.marks = MARKS(delayed(m, marks.as_value(), _TO_DATA + 1))
        pixel = delayed(m, column[: pixel_bits + 1], _TO_DATA)
        self.words = [self._unpacked([half.data for half in bank], pixel) for bank in buffers.banks]

    def _unpacked(self, words: list[Value], pixel: Value) -> list[Value]:
        """The two words as they are or, if packed, a pixel's two channels in every lane."""
        m, build = self._m, self._build
        codes = delayed(m, Cat(words).word_select(pixel, isa.PACKED_CHANNELS * build.bits))
        return [
            Mux(
                self.reading.packed,
                codes.word_select(channel, build.bits).replicate(build.lanes),
                delayed(m, word),
            )
            for channel, word in enumerate(words)
        ]
