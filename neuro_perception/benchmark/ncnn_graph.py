"""Our graph in ncnn's two files, fused as its own `ncnnoptimize` and `ncnn2int8` would leave it."""

import collections

import numpy as np

from neuro_perception.export.real_layers import RealLayer, real_layers
from neuro_perception.runtime.graph import Graph, Upsample

_MAGIC = 7767517
_INT8_TAG = 0x000D4B38


def to_ncnn(graph: Graph, height: int, width: int, int8: bool) -> tuple[str, bytes]:
    """The `.param` text and the `.bin` bytes. Its ports are floats, as ncnn's always are."""
    return _Writer(graph, (height, width), int8).write()


class _Writer:
    def __init__(self, graph: Graph, size: tuple[int, int], int8: bool) -> None:
        self.graph, self.size, self.int8 = graph, size, int8
        self.layers, types = real_layers(graph)
        # Its int8 has no zero point.
        self.scales = {n: 127 / (t.scale * max(t[1], 255 - t[1])) for n, t in types.items()}
        self.readers = collections.defaultdict(list)
        for op in self.layers:
            for name in filter(None, (op.input, getattr(op, "residual", None))):
                self.readers[name].append(op)
        self.lines: list[str] = []
        self.data = bytearray()
        self.blobs = 0
        self.copies: dict[str, list[str]] = {}  # A blob has one reader, so others get a `Split`.

    def write(self) -> tuple[str, bytes]:
        for name in self.graph.inputs:
            self.share(self.line("Input", [], [name]))
        for op in self.layers:
            self.share(self.upsample(op) if isinstance(op, Upsample) else self.convolve(op))
        return "\n".join([f"{_MAGIC}\n{len(self.lines)} {self.blobs}", *self.lines]), bytes(
            self.data
        )

    def upsample(self, op: Upsample) -> str:
        rows, columns, _ = self.graph.shape(op.output, *self.size)
        is_cut = rows % 2 or columns % 2
        doubled = f"{op.output}/doubled" if is_cut else op.output
        self.line("Interp", [self.copies[op.input].pop()], [doubled], "0=1 1=2.0 2=2.0")
        if is_cut:
            ends = f"-23309=2,0,0 -23310=2,{rows},{columns} -23311=2,1,2"
            self.line("Crop", [doubled], [op.output], ends)
        return op.output

    def convolve(self, op: RealLayer) -> str:
        count, _, side, _ = op.weights.shape
        settings = f"0={count} 1={side} 3={op.stride} 4={side // 2} 5=1 6={op.weights.size}"
        settings += f" 7={count}" * op.depthwise
        if op.transposed:
            rows, columns, _ = self.graph.shape(op.output, *self.size)
            settings += f" 15={columns % 2} 16={rows % 2}"
        if op.residual is None and op.slope != 1:
            settings += f" 9=2 -23310=1,{op.slope:e}" if op.slope else " 9=1"
        if self.is_int8(op):
            readers = self.readers[op.output]
            chained = len(readers) == 1 and not op.residual and self.is_int8(readers[0], op.output)
            settings += f" 8={(1 if op.depthwise else 2) + 100 * chained}"
            whole = op.whole_weights().tobytes()
            self.data += np.uint32(_INT8_TAG).tobytes() + whole + bytes(-len(whole) % 4)
            tail = 1 / op.step, [self.scales[op.input]], [self.scales[op.output]] * chained
            self.data += np.concatenate([op.bias, *tail]).astype(np.float32).tobytes()
        else:
            weights = op.weights[..., ::-1, ::-1] if op.transposed else op.weights
            self.data += np.r_[0, weights.ravel(), op.bias].astype(np.float32).tobytes()
        kind = ("Deconvolution" if op.transposed else "Convolution") + "DepthWise" * op.depthwise
        source = [self.copies[op.input].pop()]
        if op.residual is None:
            return self.line(kind, source, [op.output], settings)
        terms = [self.line(kind, source, [f"{op.output}/sums"], settings)]
        total = op.output if op.slope == 1 else f"{op.output}/total"
        self.line("BinaryOp", [*terms, self.copies[op.residual].pop()], [total], "0=0")
        return (
            total if op.slope == 1 else self.line("ReLU", [total], [op.output], f"0={op.slope:e}")
        )

    def is_int8(self, op: RealLayer | Upsample, reading: str | None = None) -> bool:
        plain = isinstance(op, RealLayer) and not op.transposed and reading in (None, op.input)
        return self.int8 and plain

    def share(self, name: str) -> None:
        self.copies[name] = [name]
        if (count := len(self.readers[name])) > 1:
            self.copies[name] = [f"{name}/{index}" for index in range(count)]
            self.line("Split", [name], self.copies[name])

    def line(self, kind: str, inputs: list[str], outputs: list[str], settings: str = "") -> str:
        blobs = " ".join([str(len(inputs)), str(len(outputs)), *inputs, *outputs])
        self.lines.append(f"{kind} layer{len(self.lines)} {blobs} {settings}")
        self.blobs += len(outputs)
        return outputs[0]
