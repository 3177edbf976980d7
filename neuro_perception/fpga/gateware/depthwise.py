"""One channel's 3x3 filter. With a single weight of 1 it passes one tap on, unchanged."""

from typing import Any

from amaranth import Array, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import BANKS, Build
from neuro_perception.fpga.gateware.pipeline import (
    MARKS,
    Pipeline,
    cut,
    delayed,
    parameters,
    struct,
)


class DepthwiseUnit(wiring.Component):
    """Takes a column a cycle. A valid mark comes with the right-hand column of its window."""

    def __init__(self, build: Build) -> None:
        self._build = build
        super().__init__(
            {
                "parameter": In(isa.PARAMETER_BITS),
                "shift": In(1),
                "swap": In(1),
                "banks": In(data.ArrayLayout(signed(build.bits), BANKS)),
                "choices": In(data.ArrayLayout(2, 3)),  # The bank of each row of the window.
                "marks": In(MARKS),
                "result": Out(signed(isa.centred_bits(build))),
                "result_marks": Out(MARKS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), isa.centred_bits(self._build)
        layout = isa.filter_layout(self._build)
        word, shift, swap = (delayed(m, each) for each in (self.parameter, self.shift, self.swap))
        block = Signal(struct(layout))
        m.d.comb += block.eq(parameters(m, shift, word, isa.block_words(layout), swap))

        pipe = Pipeline(m, self.marks)
        taken = pipe.steps([*self.banks, *self.choices])
        sources = Array([*taken[:BANKS], block.zero])
        column = pipe.steps([sources[choice] for choice in taken[BANKS:]])
        column = pipe.steps([cut(value - block.zero, bits) for value in column])
        window = []
        for right in column:
            middle = delayed(m, right)
            window += [delayed(m, middle), middle, right]
        products = pipe.steps([value * block[f"weight{tap}"] for tap, value in enumerate(window)])
        value = pipe.narrowed(pipe.total([*products, block.bias]), block.shift)
        value = pipe.step(value * block.multiplier)
        value = pipe.step((value[isa.FILTER_FRACTION - 1 :].as_signed() + 1)[1:].as_signed())
        value, under, over = pipe.steps([cut(value, bits), value < block.low, value > block.high])
        value = pipe.step(Mux(under, block.low, Mux(over, block.high, value)))
        m.d.comb += [self.result.eq(value), self.result_marks.eq(pipe.marks[-1])]
        return m
