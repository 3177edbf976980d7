"""A depth network in ONNX, in each form that some runtime runs best."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from neuro_perception.export.real_layers import RealLayer, real_layers
from neuro_perception.runtime.graph import Graph, Upsample


@dataclass(frozen=True)
class Form:
    """How the graph is written. In int8 its inputs and outputs are uint8 codes."""

    int8: bool
    channels_last: bool = False
    # ONNX Runtime keeps a convolution in int8 only if it is quantised before a residual sum.
    # OpenVINO fuses the sum only if it is not.
    quantise_before_sum: bool = False

    def encode(self, graph: Graph, codes: NDArray[Any]) -> NDArray[Any]:
        """Our input as this form takes it."""
        kind = graph.tensors[graph.inputs[0]]
        values = (codes[None].astype(np.float32) - kind.zero_point) * np.float32(kind.scale)
        if self.int8:
            scale, zero_point = real_layers(graph)[1][graph.inputs[0]]
            values = np.rint(values / scale + zero_point).clip(0, 255).astype(np.uint8)
        return np.ascontiguousarray(values if self.channels_last else values.transpose(0, 3, 1, 2))

    def decode(self, graph: Graph, output: NDArray[Any]) -> NDArray[np.float32]:
        """This form's first output in our codes, unrounded."""
        kind = graph.tensors[graph.outputs[0]]
        values = (output if self.channels_last else output.transpose(0, 2, 3, 1))[0]
        values, limits = values.astype(np.float32), np.iinfo(kind.dtype)
        if self.int8:
            scale, zero_point = real_layers(graph)[1][graph.outputs[0]]
            values = (values - zero_point) * scale
        codes = values / kind.scale + kind.zero_point
        return np.asarray(np.clip(codes, limits.min, limits.max), np.float32)


def to_onnx(graph: Graph, height: int, width: int, form: Form) -> bytes:
    """A serialised model with fixed shapes, and the graph's own names for its ports."""
    return _Writer(graph, (height, width), form).write()


class _Writer:
    def __init__(self, graph: Graph, size: tuple[int, int], form: Form) -> None:
        self.graph, self.size, self.form = graph, size, form
        self.layers, self.types = real_layers(graph)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.stored: dict[str, str] = {}  # Each of our tensors: floats, or uint8 codes.

    def write(self) -> bytes:
        graph, last = self.graph, self.form.channels_last
        for name in graph.inputs:
            self.stored[name] = self.node("Transpose", name, perm=[0, 3, 1, 2]) if last else name
        for op in self.layers:
            real = self.upsample(op) if isinstance(op, Upsample) else self.convolve(op)
            int8 = self.form.int8
            self.stored[op.output] = self.quantise(real, *self.types[op.output]) if int8 else real
        for name in graph.outputs:
            kind, order = ("Transpose", {"perm": [0, 2, 3, 1]}) if last else ("Identity", {})
            self.node(kind, self.stored[name], **order)
            self.nodes[-1].output[0] = name
        ports = ([self.port(name) for name in names] for names in (graph.inputs, graph.outputs))
        body = helper.make_graph(self.nodes, "network", next(ports), next(ports), self.constants)
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        for name in (*graph.inputs, *graph.outputs) if self.form.int8 else ():
            for key, value in self.types[name]._asdict().items():
                model.metadata_props.add(key=f"{name}_{key}", value=str(value))
        return bytes(model.SerializeToString())

    def port(self, name: str) -> Any:
        rows, columns, channels = self.graph.shape(name, *self.size)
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

    def convolve(self, op: RealLayer) -> str:
        groups, reach = len(op.bias) if op.depthwise else 1, op.weights.shape[2] // 2
        attributes = {"group": groups, "pads": [reach] * 4, "strides": [op.stride] * 2}
        weights, axis = op.whole_weights() if self.form.int8 else op.weights, 0
        if op.transposed:
            sides = self.graph.shape(op.output, *self.size)[:2]
            attributes["output_padding"] = [1 - side % 2 for side in sides]
            axis = 0 if op.depthwise else 1
            weights = weights[..., ::-1, ::-1].swapaxes(0, axis)
        if self.form.int8:
            count = op.step * self.types[op.input].scale
            bias = np.rint(op.bias / count).clip(-(2**30), 2**30).astype(np.int32)
            parameters = self.scaled(weights, op.step, axis), self.scaled(bias, count, 0)
        else:
            parameters = self.constant(weights, np.float32), self.constant(op.bias, np.float32)
        kind = "ConvTranspose" if op.transposed else "Conv"
        value = self.node(kind, self.real(op.input), *parameters, **attributes)
        if op.residual is not None:
            if self.form.quantise_before_sum:
                wide = 2 * max(self.types[op.output].scale, self.types[op.residual].scale), 128
                value = self.dequantise(self.quantise(value, *wide), *wide)
            value = self.node("Add", value, self.real(op.residual))
        if op.slope == 1:
            return value
        if op.slope and self.form.quantise_before_sum:  # The same holds before a LeakyReLU.
            wide = 2 * self.types[op.output].scale, 128
            value = self.dequantise(self.quantise(value, *wide), *wide)
        return (
            self.node("LeakyRelu", value, alpha=op.slope) if op.slope else self.node("Relu", value)
        )

    def scaled(self, integers: NDArray[Any], scales: NDArray[Any], axis: int) -> str:
        whole, zeros = (self.constant(v, integers.dtype) for v in (integers, 0 * scales))
        steps = self.constant(scales, np.float32)
        return self.node("DequantizeLinear", whole, steps, zeros, axis=axis)

    def real(self, name: str) -> str:
        value = self.stored[name]
        return self.dequantise(value, *self.types[name]) if self.form.int8 else value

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
