"""Building blocks of pipelines that never stall."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neuro_perception.fpga.isa import Layout, Signed, block_words

# These travel beside the data: a pixel is here; a pass ends here; a pass begins after this.
MARKS = data.StructLayout({"valid": 1, "end": 1, "begin": 1})


def struct(layout: Layout) -> data.StructLayout:
    return data.StructLayout(
        {name: signed(bits) if isinstance(bits, Signed) else bits for name, bits in layout.items()}
    )


def delayed(m: Module, value: Value, cycles: int = 1) -> Value:
    assert cycles >= 0, "the value comes too late"
    for _ in range(cycles):
        register = Signal(value.shape(), reset_less=True, name="stage")
        m.d.sync += register.eq(value)
        value = register
    return value


def cut(value: Value, bits: int) -> Value:
    """For a signed value that is known to fit, or whose overflow later cancels."""
    return value[:bits].as_signed() if len(value) > bits else value


def saturated(value: Value, bits: int) -> Value:
    top = value[bits - 1 :]
    limit = Cat((~value[-1]).replicate(bits - 1), value[-1])
    return Mux(top.all() | ~top.any(), value[:bits], limit).as_signed()


def latched(m: Module, value: Value, enable: Value) -> Value:
    register = Signal(value.shape(), reset_less=True, name="latched")
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register


def shifted_in(m: Module, layout: Layout, shift: Value, word: Value) -> data.View:
    """The next pass's block of parameters, which arrives lowest word first."""
    waiting = Signal(block_words(layout) * len(word), reset_less=True)
    with m.If(shift):
        m.d.sync += waiting.eq(Cat(waiting[len(word) :], word))
    return struct(layout)(waiting[: sum(layout.values())])


class Pipeline:
    """Adds stages, and keeps the marks level with the data. `marks[n]` are n stages old."""

    def __init__(self, m: Module, marks: data.View) -> None:
        self._m, self.marks = m, [marks]

    @property
    def depth(self) -> int:
        return len(self.marks) - 1

    def steps(self, values: Sequence[Value]) -> list[Value]:
        self.marks.append(MARKS(delayed(self._m, self.marks[-1].as_value())))
        return [delayed(self._m, value) for value in values]

    def step(self, value: Value) -> Value:
        return self.steps([value])[0]

    def held(self, value: Value, back: int = 0) -> Value:
        """A parameter of the newest stage, or of one before. It changes as a pass gets there."""
        return latched(self._m, value, self.marks[-1 - back].begin)

    def total(self, terms: Sequence[Value], bits: int = 32) -> Value:
        """An adder tree. A graph's sums fit 32 bits."""
        while len(terms) > 1:
            pairs = [cut(a + b, bits) for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms = self.steps([*pairs, *terms[2 * len(pairs) :]])
        return terms[0]

    def narrowed(self, value: Value, shift: Value) -> Value:
        """Shift right, and saturate to 16 bits."""
        value = self.step(value >> (self.held(shift[2:]) << 2)[:5])
        return self.step(saturated(self.step(value >> self.held(shift[:2])), 16))
