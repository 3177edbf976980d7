"""One channel's 3x3 filter. With a single weight of 1 it passes one tap on, unchanged."""

from typing import Any

from amaranth import Array, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import BANKS, Build
from neuro_perception.fpga.gateware.pipeline import MARKS, Pipeline, cut, delayed, shifted_in

# What to make of the even and the odd column that each bank gives in a cycle.
READING = data.StructLayout(
    {
        "banks": data.ArrayLayout(2, 3),  # Of each row of the window.
        "odd": 1,  # Which of the two is the window's right-hand column,
        "padding": 1,  # unless that lies outside the input, or between its spread columns.
        "strided": 1,  # The even one is the window's middle column.
        "packed": 1,  # The two are the channels of one pixel.
    }
)


class DepthwiseUnit(wiring.Component):
    """Takes a window's right-hand column each cycle. A valid mark comes with that column."""

    def __init__(self, build: Build) -> None:
        self._build = build
        codes = In(data.ArrayLayout(signed(build.bits), BANKS))
        super().__init__(
            {
                "parameter": In(isa.PARAMETER_BITS),
                "shift": In(1),
                "evens": codes,
                "odds": codes,
                "reading": In(READING),
                "marks": In(MARKS),
                "result": Out(signed(isa.centred_bits(build))),
                "centre": Out(signed(isa.centred_bits(build))),  # Of the result's window.
                "result_marks": Out(MARKS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), isa.centred_bits(self._build)
        layout = isa.filter_layout(self._build)
        block = shifted_in(m, layout, delayed(m, self.shift), delayed(m, self.parameter))
        pipe = Pipeline(m, self.marks)
        window = self._window(m, pipe, block)
        window_depth = pipe.depth

        bias = delayed(m, pipe.held(block.bias))
        weights = [pipe.held(block[f"weight{tap}"]) for tap in range(9)]
        products = pipe.steps([x * weight for x, weight in zip(window, weights, strict=True)])
        value = pipe.narrowed(pipe.total([*products, bias]), block.shift)
        value = pipe.step(value * pipe.held(block.multiplier))
        value = pipe.step((value[isa.FILTER_FRACTION - 1 :].as_signed() + 1)[1:].as_signed())
        low, high = pipe.held(block.low), pipe.held(block.high)
        value, under, over = pipe.steps([cut(value, bits), value < low, value > high])
        value = pipe.step(Mux(under, delayed(m, low), Mux(over, delayed(m, high), value)))
        m.d.comb += [
            self.result.eq(value),
            self.centre.eq(delayed(m, window[4], pipe.depth - window_depth)),
            self.result_marks.eq(pipe.marks[-1]),
        ]
        return m

    def _window(self, m: Module, pipe: Pipeline, block: data.View) -> list[Value]:
        """The nine taps less their zero point, row by row."""
        bits = isa.centred_bits(self._build)
        odd = Mux(self.reading.packed, pipe.held(block.packed_channel), self.reading.odd)
        readings = [self.reading]
        for _ in range(3):
            readings.append(READING(delayed(m, readings[-1].as_value())))

        odd, *codes = pipe.steps([odd, *self.evens, *self.odds])
        evens, odds = Array([*codes[:BANKS], 0]), Array([*codes[BANKS:], 0])
        rights = [Mux(odd, odds[bank], evens[bank]) for bank in readings[1].banks]
        codes = pipe.steps([*rights, *(evens[bank] for bank in readings[1].banks)])
        zero = pipe.held(block.zero)
        codes = pipe.steps([cut(code - zero, bits) for code in codes])

        reading, taps = readings[3], []
        for bank, new, even in zip(reading.banks, codes[:3], codes[3:], strict=True):
            left, middle, right = (Signal(signed(bits), reset_less=True) for _ in range(3))
            is_empty = bank == isa.NO_BANK
            m.d.sync += [
                left.eq(Mux(reading.strided, right, middle)),
                middle.eq(Mux(reading.strided, Mux(is_empty, 0, even), right)),
                right.eq(Mux(is_empty | reading.padding, 0, new)),
            ]
            taps += [left, middle, right]
        pipe.steps([])
        return taps
