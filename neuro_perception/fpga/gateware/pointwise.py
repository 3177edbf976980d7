"""One output channel of the multiply array, with its accumulators and its requantisation."""

from typing import Any

from amaranth import Array, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import MAX_COLUMNS, Build
from neuro_perception.fpga.gateware.library import RAM_LATENCY, Library
from neuro_perception.fpga.gateware.pipeline import (
    MARKS,
    Pipeline,
    cut,
    delayed,
    parameters,
    saturated,
    struct,
)
from neuro_perception.runtime.graph import LEAK_BITS

ADDEND_LATENCY = RAM_LATENCY + 1  # The cycles by which a pixel's residual follows its values.


class PointwiseUnit(wiring.Component):
    """Takes a pixel a cycle. Its result means something only in a row's last pass."""

    def __init__(self, build: Build, library: Library) -> None:
        self._build, self._library = build, library
        super().__init__(
            {
                "parameter": In(isa.PARAMETER_BITS),
                "shift_matrix": In(1),
                "shift_finish": In(1),
                "swap": In(1),
                "first": In(1),
                "values": In(data.ArrayLayout(signed(isa.centred_bits(build)), build.lanes)),
                "marks": In(MARKS),
                "addend": In(signed(build.bits)),
                "result": Out(signed(build.bits)),
                "result_marks": Out(MARKS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, lanes, bits = Module(), self._build.lanes, self._build.bits
        word, swap = delayed(m, self.parameter), delayed(m, self.swap)
        weights = parameters(m, delayed(m, self.shift_matrix), word[:bits], lanes, swap)
        block, words = Signal(struct(isa.FINISH)), isa.block_words(isa.FINISH)
        m.d.comb += block.eq(parameters(m, delayed(m, self.shift_finish), word, words, swap))

        pipe = Pipeline(m, self.marks)
        values = pipe.steps(list(self.values))
        products = [x * weights.word_select(n, bits).as_signed() for n, x in enumerate(values)]
        value = self._accumulated(m, pipe, pipe.total(pipe.steps(products)), block.bias, swap)
        value = self._scaled(m, pipe, pipe.narrowed(value, block.shift), block)

        value, leaked = pipe.steps([value, value[LEAK_BITS:].as_signed() * block.leak])
        leaked = cut(leaked, 32)
        value, leaked, leaks = pipe.steps([value, leaked, leaked > value])
        value = pipe.step(pipe.step(Mux(leaks, leaked, value)) + block.offset)
        codes = pipe.steps(
            [
                saturated(value[fraction:].as_signed(), bits if kind == isa.Rounding.INT16 else 8)
                for kind, fraction in isa.FRACTIONS.items()
            ]
        )
        result = pipe.step(Array([*codes, 0])[block.rounding])
        m.d.comb += [self.result.eq(result), self.result_marks.eq(pipe.marks[-1])]
        return m

    def _accumulated(
        self, m: Module, pipe: Pipeline, value: Value, bias: Value, swap: Value
    ) -> Value:
        """A pass touches each column once, and ends before the next starts: no hazards."""
        sums = self._library.ram(m, MAX_COLUMNS, 32, "block")
        reads = pipe.marks[-2 - RAM_LATENCY].valid
        earlier = delayed(m, Mux(delayed(m, self.first), bias, sums.data.as_signed()))
        value = pipe.step(cut(value + earlier, 32))
        m.d.comb += [sums.write.eq(pipe.marks[-1].valid), sums.write_data.eq(value)]
        for address, advances in (sums.address, reads), (sums.write_address, sums.write):
            m.d.sync += address.eq(Mux(swap, 0, address + advances))
        return value

    def _scaled(self, m: Module, pipe: Pipeline, value: Value, block: data.View) -> Value:
        """Times the multiplier, with the residual added before or after."""
        addend = delayed(m, self.addend, pipe.depth - ADDEND_LATENCY - 3)
        addend = delayed(m, cut(addend - block.addend_zero, isa.centred_bits(self._build)))
        addend = delayed(m, cut(addend * block.gain, 32))
        is_early = delayed(m, block.rounding == isa.Rounding.POINTWISE)
        early = delayed(m, Mux(is_early, cut(addend, 16), 0))
        late = delayed(m, Mux(is_early, 0, addend), 4)
        value = pipe.step(saturated(pipe.step(value + early), 16))
        return pipe.step(cut(pipe.step(value * block.multiplier) + late, 32))
