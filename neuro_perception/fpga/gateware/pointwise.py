"""One output channel of the multiply array, with its accumulators and its requantisation."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import MAX_COLUMNS, MAX_PAIRED_COLUMNS, Build
from neuro_perception.fpga.gateware.library import RAM_LATENCY, Library
from neuro_perception.fpga.gateware.pipeline import (
    MARKS,
    Pipeline,
    cut,
    delayed,
    latched,
    saturated,
    shifted_in,
)
from neuro_perception.runtime.graph import LEAK_BITS

ADDEND_LATENCY = RAM_LATENCY + 1  # The cycles by which a pixel's residual follows its values.
# The fields of an instruction that say where its sums start and go.
SUMMING = data.StructLayout(
    dict.fromkeys(("first", "adds_bias", "upper", "paired", "second_first"), 1)
)
# A DSP takes 27 bits of weight: two of 7 bits, this far apart. The lower one's 32 products with
# 9-bit values sum to less than 2**19, so the two planes' sums do not mix.
_PAIR_SHIFT, _PAIRED_WEIGHT_BITS = 20, 7


class PointwiseUnit(wiring.Component):
    """Takes a pixel a cycle. Its result means something only in a row's last pass."""

    def __init__(self, build: Build, library: Library) -> None:
        self._build, self._library = build, library
        super().__init__(
            {
                "parameter": In(isa.PARAMETER_BITS),
                "shift_matrix": In(1),
                "shift_finish": In(1),
                "shifts_pairs": In(1),
                "summing": In(SUMMING),
                "values": In(data.ArrayLayout(signed(isa.centred_bits(build)), build.lanes)),
                "marks": In(MARKS),
                "addend": In(signed(build.bits)),
                "result": Out(signed(build.bits)),
                "result_marks": Out(MARKS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), self._build.bits
        word = delayed(m, self.parameter)
        block = shifted_in(m, isa.FINISH, delayed(m, self.shift_finish), word)
        pipe = Pipeline(m, self.marks)
        values = pipe.steps(list(self.values))
        products = [x * w for x, w in zip(values, self._weights(m, pipe, word), strict=True)]
        value = pipe.total(pipe.steps(products), 2 * _PAIR_SHIFT)
        value = self._accumulated(m, pipe, value, block.bias)
        value = self._scaled(m, pipe, pipe.narrowed(value, block.shift), block)

        value, leaked = pipe.steps([value, value[LEAK_BITS:].as_signed() * pipe.held(block.leak)])
        leaked = cut(leaked, 32)
        value, leaked, leaks = pipe.steps([value, leaked, leaked > value])
        value = pipe.step(Mux(leaks, leaked, value))
        value = pipe.step(value + pipe.held(block.offset))
        codes = pipe.steps(
            [
                saturated(value[fraction:].as_signed(), bits if kind == isa.Rounding.INT16 else 8)
                for kind, fraction in isa.FRACTIONS.items()
            ]
        )
        result = pipe.step(Array([*codes, 0])[pipe.held(block.rounding)])
        m.d.comb += [self.result.eq(result), self.result_marks.eq(pipe.marks[-1])]
        return m

    def _weights(self, m: Module, pipe: Pipeline, word: Value) -> list[Value]:
        """One for each input lane. Only the bits that can differ have registers."""
        bits = self._build.bits
        lower, upper = word[:8].as_signed(), word[8 : 8 + _PAIRED_WEIGHT_BITS]
        arriving = Signal(bits + _PAIRED_WEIGHT_BITS)
        with m.If(delayed(m, self.shifts_pairs)):
            m.d.comb += [arriving[:bits].eq(lower), arriving[bits:].eq(upper)]
        with m.Else():
            m.d.comb += arriving.eq(word[:bits].as_signed())
        waiting, shift, weights = arriving, delayed(m, self.shift_matrix), []
        for _ in range(self._build.lanes):
            waiting = latched(m, waiting, shift)
            active = pipe.held(waiting)
            signs = active[bits - 1].replicate(_PAIR_SHIFT - bits)
            weights.append(Cat(active[:bits], signs, active[bits:]).as_signed())
        return weights[::-1]

    def _accumulated(self, m: Module, pipe: Pipeline, total: Value, bias: Value) -> Value:
        """Returns the first plane's sums. A pass finds those of the one before long written."""
        halves = [self._library.ram(m, MAX_PAIRED_COLUMNS, 32, "block") for _ in range(2)]
        reading, column = pipe.marks[-2 - RAM_LATENCY], Signal(range(MAX_COLUMNS))
        start = Mux(self.summing.upper, MAX_PAIRED_COLUMNS, 0)
        m.d.sync += column.eq(Mux(reading.begin, start, column + reading.valid))
        is_upper = delayed(m, column[-1], RAM_LATENCY)
        sums = Array(half.data.as_signed() for half in halves)

        summing = self.summing
        own = delayed(m, Mux(pipe.held(summing.first, 1), 0, sums[is_upper]))
        other = delayed(m, Mux(pipe.held(summing.second_first, 1), 0, sums[~is_upper]))
        bias = pipe.held(Mux(summing.first | summing.adds_bias, bias, 0))
        lower = total[:_PAIR_SHIFT].as_signed()
        paired = pipe.held(summing.paired)
        value, own, second, paired = pipe.steps(
            [
                Mux(paired, lower, cut(total, 32)),
                cut(own + bias, 32),
                cut(other + total[_PAIR_SHIFT:].as_signed(), 32),
                paired,
            ]
        )
        borrowed = delayed(m, lower[-1])  # A negative lower sum has taken 1 from the upper one.
        value, second, paired = pipe.steps(
            [cut(value + own, 32), cut(second + borrowed, 32), paired]
        )
        written = delayed(m, column, RAM_LATENCY + 3)
        for index, half in enumerate(halves):
            is_own = written[-1] == index
            m.d.comb += [
                half.address.eq(column[:-1]),
                half.write.eq(pipe.marks[-1].valid & (is_own | paired)),
                half.write_address.eq(written[:-1]),
                half.write_data.eq(Mux(is_own, value, second)),
            ]
        return value

    def _scaled(self, m: Module, pipe: Pipeline, value: Value, block: data.View) -> Value:
        """Times the multiplier, with the residual added before or after."""
        addend = delayed(m, self.addend, pipe.depth - ADDEND_LATENCY - 3)
        addend = addend - pipe.held(block.addend_zero, 3)
        addend = delayed(m, cut(addend, isa.centred_bits(self._build)))
        addend = delayed(m, cut(addend * pipe.held(block.gain, 2), 32))
        is_early = pipe.held(block.rounding == isa.Rounding.POINTWISE, 1)
        early = delayed(m, Mux(is_early, cut(addend, 16), 0))
        late = delayed(m, Mux(is_early, 0, addend), 4)
        value = pipe.step(saturated(pipe.step(value + early), 16))
        return pipe.step(cut(pipe.step(value * pipe.held(block.multiplier)) + late, 32))
