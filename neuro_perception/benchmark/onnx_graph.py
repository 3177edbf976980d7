"""Our graph in ONNX, in each form that some peer runs best."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from neuro_perception.runtime.graph import Convolution, Depthwise, Graph, Pointwise, Upsample


@dataclass(frozen=True)
class Form:
    """How the graph is written. In int8 its input and output are codes too, as ours are."""

    int8: bool
    channels_last: bool
    # ONNX Runtime keeps a convolution in int8 only if it is quantised before a residual sum.
    # OpenVINO fuses the sum only if it is not.
    quantise_before_sum: bool = False

    def encode(self, graph: Graph, codes: NDArray[np.int8]) -> NDArray[Any]:
        """Our input as this form takes it."""
        kind, wide = graph.tensors[graph.inputs[0]], codes[None].astype(np.float32)
        values = (
            (wide + 128).astype(np.uint8) if self.int8 else (wide - kind.zero_point) * kind.scale
        )
        return np.ascontiguousarray(values if self.channels_last else values.transpose(0, 3, 1, 2))

    def decode(self, graph: Graph, output: NDArray[Any]) -> NDArray[np.float32]:
        """This form's output in our codes, unrounded."""
        kind = graph.tensors[graph.outputs[0]]
        values = (output if self.channels_last else output.transpose(0, 2, 3, 1))[0]
        values = values.astype(np.float32)
        codes = values - 128 if self.int8 else values / kind.scale + kind.zero_point
        return np.asarray(np.clip(codes, -128, 127), np.float32)


def to_onnx(graph: Graph, height: int, width: int, form: Form) -> bytes:
    """A serialised model with fixed shapes, an input `input` and an output `output`."""
    return _Writer(graph, (height, width), form).write()


class _Writer:
    def __init__(self, graph: Graph, size: tuple[int, int], form: Form) -> None:
        self.graph, self.size, self.form = graph, size, form
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.stored: dict[str, str] = {}  # Each of our tensors: floats, or uint8 codes.

    def write(self) -> bytes:
        source, result, last = self.graph.inputs[0], self.graph.outputs[0], self.form.channels_last
        self.stored[source] = (
            self.node("Transpose", "input", perm=[0, 3, 1, 2]) if last else "input"
        )
        for op in self.graph.operations:
            assert not isinstance(op, Convolution)
            real = self.upsample(op) if isinstance(op, Upsample) else self.convolve(op)
            int8 = self.form.int8
            self.stored[op.output] = self.quantise(real, *self.type_of(op.output)) if int8 else real
        if last:
            self.node("Transpose", self.stored[result], perm=[0, 2, 3, 1])
        self.nodes[-1].output[0] = "output"
        ports = [self.port("input", source)], [self.port("output", result)]
        body = helper.make_graph(self.nodes, "network", *ports, self.constants)
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def port(self, name: str, tensor: str) -> Any:
        rows, columns, channels = self.graph.shape(tensor, *self.size)
        shape = (rows, columns, channels) if self.form.channels_last else (channels, rows, columns)
        kind = TensorProto.UINT8 if self.form.int8 else TensorProto.FLOAT
        return helper.make_tensor_value_info(name, kind, [1, *shape])

    def upsample(self, op: Upsample) -> str:
        scales = self.constant([1, 1, 2, 2], np.float32)
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        doubled = self.node("Resize", self.real(op.input), "", scales, mode="nearest", **modes)
        size = self.graph.shape(op.output, *self.size)[:2]
        if not any(side % 2 for side in size):
            return doubled
        limits = (self.constant(values, np.int64) for values in ((0, 0), size, (2, 3)))
        return self.node("Slice", doubled, *limits)

    def convolve(self, op: Pointwise | Depthwise) -> str:
        source, result = self.graph.tensors[op.input], self.graph.tensors[op.output]
        unit = op.multiplier / 32768 * result.scale  # The real value of one step after the shift.
        bias = op.bias + source.zero_point * op.weights.reshape(len(unit), -1).sum(axis=1)
        offset, residual = np.full(len(unit), -result.zero_point * result.scale), None
        attributes: dict[str, Any] = {}
        if isinstance(op, Depthwise):
            weights, step = op.weights[:, None], unit
            attributes = {"group": len(unit), "pads": [1] * 4, "strides": [op.stride] * 2}
        else:
            weights, step = op.weights[:, :, None, None], unit / 2.0**op.shift
            offset -= (unit - step) / 2
            if op.residual is not None and op.gain is not None:  # Training makes it a plain sum.
                residual = op.residual
                offset += unit * op.gain * self.graph.tensors[residual].zero_point
        whole_bias = np.rint(bias + offset / step).astype(np.int32)
        parameters = self.scaled(weights, step / source.scale), self.scaled(whole_bias, step)
        value = self.node("Conv", self.real(op.input), *parameters, **attributes)
        if residual is not None:
            if self.form.quantise_before_sum:
                wide = 2 * max(result.scale, self.graph.tensors[residual].scale), 128
                value = self.dequantise(self.quantise(value, *wide), *wide)
            value = self.node("Add", value, self.real(residual))
        return self.node("Relu", value) if result.zero_point == -128 else value

    def scaled(self, integers: NDArray[Any], scales: NDArray[Any]) -> str:
        if not self.form.int8:
            return self.constant((integers.T * scales).T, np.float32)
        whole, zeros = (self.constant(v, integers.dtype) for v in (integers, 0 * scales))
        return self.node(
            "DequantizeLinear", whole, self.constant(scales, np.float32), zeros, axis=0
        )

    def type_of(self, name: str) -> tuple[float, int]:
        return self.graph.tensors[name].scale, self.graph.tensors[name].zero_point + 128

    def real(self, name: str) -> str:
        value = self.stored[name]
        return self.dequantise(value, *self.type_of(name)) if self.form.int8 else value

    def quantise(self, value: str, scale: float, zero: int) -> str:
        return self.node("QuantizeLinear", value, *self.scale_and_zero(scale, zero))

    def dequantise(self, value: str, scale: float, zero: int) -> str:
        return self.node("DequantizeLinear", value, *self.scale_and_zero(scale, zero))

    def scale_and_zero(self, scale: float, zero: int) -> tuple[str, str]:
        return self.constant(scale, np.float32), self.constant(zero, np.uint8)

    def constant(self, values: Any, dtype: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values).astype(dtype), name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name
