"""One step of a spiking network as ONNX, with its state as inputs and outputs."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from neuro_perception.runtime.spiking.graph import MAX_MEMBRANE, Lif, Readout, SpikingGraph, scaled

OPSET, IR_VERSION = 13, 7


class _Builder:
    """Tensors are 1 x channels x rows x columns."""

    def __init__(self, is_integer: bool) -> None:
        self.is_integer = is_integer
        self.dtype, self.kind = (
            ("i4", TensorProto.INT32) if is_integer else ("f4", TensorProto.FLOAT)
        )
        self.spike_kind = TensorProto.UINT8 if is_integer else TensorProto.FLOAT
        self.nodes, self.constants = list[Any](), list[Any]()
        self.inputs, self.outputs = list[Any](), list[Any]()

    def node(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: str = "") -> str:
        array = np.ascontiguousarray(value, dtype or self.dtype).reshape(np.shape(value))
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def each_channel(self, values: Any) -> str:
        return self.constant(np.reshape(values, (1, -1, 1, 1)))

    def state(self, name: str, kind: int, shape: tuple[int, int, int]) -> tuple[str, str]:
        for ports, port in ((self.inputs, name), (self.outputs, f"next_{name}")):
            ports.append(helper.make_tensor_value_info(port, kind, (1, shape[2], *shape[:2])))
        return name, f"next_{name}"

    def synapses(self, op: Lif | Readout, weights: Any, spikes: str, **attributes: Any) -> str:
        """Σ weight x gain x count."""
        if not self.is_integer:
            kernel = self.constant(scaled(op, weights).transpose(0, 3, 1, 2))
            return self.node("Conv", spikes, kernel, **attributes)
        codes = self.constant(weights.transpose(0, 3, 1, 2).astype(int) + 128, "u1")
        zeros = self.constant(0, "u1"), self.constant(128, "u1")
        sums = self.node("ConvInteger", spikes, codes, *zeros, **attributes)
        return self.node("Mul", sums, self.each_channel(op.gain))

    def lif(self, op: Lif, shape: tuple[int, int, int], spikes: str) -> str:
        layout = {"strides": [op.stride] * 2, "pads": [op.padding] * 4}
        total = self.synapses(
            op, op.weights, spikes, group=shape[2] if op.depthwise else 1, **layout
        )
        membranes, next_membranes = self.state(f"{op.output}_membranes", self.kind, shape)
        next_spikes = ""
        if op.feedback is not None:
            last, next_spikes = self.state(f"{op.output}_spikes", self.spike_kind, shape)
            total = self.node("Add", total, self.synapses(op, op.feedback[:, None, None], last))
        if op.bias.any():
            total = self.node("Add", total, self.each_channel(op.bias))
        if self.is_integer:  # Div rounds towards zero.
            kept = self.node("Mul", membranes, self.each_channel(op.leak))
            kept = self.node("Div", kept, self.constant(32768))
        else:
            kept = self.node("Mul", membranes, self.each_channel(op.leak / 32768))
        limits = self.constant(-MAX_MEMBRANE), self.constant(MAX_MEMBRANE)
        charged = self.node("Clip", self.node("Add", total, kept), *limits)
        threshold = self.constant(op.threshold)
        fired = self.node("GreaterOrEqual", charged, threshold)
        after = self.node("Sub", charged, threshold) if op.reset == "subtract" else self.constant(0)
        self.node("Where", fired, after, charged, output=next_membranes)
        if op.pool == 1:
            return self.node("Cast", fired, to=self.spike_kind, output=next_spikes)
        window: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
        mean = self.node("AveragePool", self.node("Cast", fired, to=TensorProto.FLOAT), **window)
        counts = self.node("Mul", mean, self.constant(4, "f4"))
        return self.node("Cast", counts, to=self.spike_kind) if self.is_integer else counts


def onnx_step(graph: SpikingGraph, is_integer: bool = True) -> onnx.ModelProto:
    """In integers it gives the runtime's bits. In float it differs by the leak's rounding."""
    build, (rows, columns, channels) = _Builder(is_integer), graph.input_shape
    spikes, readout = "spikes", graph.readout
    build.inputs.append(
        helper.make_tensor_value_info(spikes, build.spike_kind, (1, channels, rows, columns))
    )
    shape = 1, len(readout.labels)
    build.outputs.append(helper.make_tensor_value_info("sums", build.kind, shape))
    for layer, neurons in zip(graph.layers, graph.neurons, strict=True):
        spikes = build.lif(layer, neurons, spikes)
    sums = build.synapses(readout, readout.weights, spikes)
    build.node("Flatten", build.node("Add", sums, build.each_channel(readout.bias)), output="sums")
    step = helper.make_graph(build.nodes, "step", build.inputs, build.outputs, build.constants)
    model = helper.make_model(
        step, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    helper.set_model_props(
        model, {"labels": json.dumps(readout.labels), "scale": str(readout.scale)}
    )
    return model
