"""Building blocks of pipelines that never stall."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from neuro_perception.fpga.isa import Layout, Signed

# These travel beside the data: a pixel is here; the row ends here.
MARKS = data.StructLayout({"valid": 1, "end": 1})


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


def parameters(m: Module, shift: Value, word: Value, words: int, swap: Value) -> Value:
    """Registers whose next contents are shifted in, lowest word first, while they are in use."""
    waiting, active = (Signal(words * len(word), reset_less=True) for _ in range(2))
    with m.If(shift):
        m.d.sync += waiting.eq(Cat(waiting[len(word) :], word))
    with m.If(swap):
        m.d.sync += active.eq(waiting)
    return active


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

    def total(self, terms: Sequence[Value]) -> Value:
        """An adder tree. A graph's sums fit 32 bits."""
        while len(terms) > 1:
            pairs = [cut(a + b, 32) for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms = self.steps([*pairs, *terms[2 * len(pairs) :]])
        return terms[0]

    def narrowed(self, value: Value, shift: Value) -> Value:
        """Shift right, and saturate to 16 bits."""
        value = self.step(value >> (shift[2:] << 2)[:5])
        return self.step(saturated(self.step(value >> shift[:2]), 16))
