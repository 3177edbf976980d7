"""Holds a device to the reference back end, with a graph that uses every part of the gateware."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.fpga.device import Device
from neuro_perception.fpga.driver import Accelerator, AcceleratorSession, DeviceError
from neuro_perception.runtime.graph import Convolution, Graph, Operation, Tensor, Upsample
from neuro_perception.runtime.model_file import SHIPPED, load_model
from neuro_perception.runtime.reference import evaluate

_CHANNELS = 40  # More than one word of any build.
_SIZE = 21, 37


def self_test(device: Device) -> Iterator[str]:
    """A line for each check that passes. Raises `InputError` at the first that does not."""
    rng = np.random.default_rng(0)
    graphs = {"8-bit layers": _every_layer(rng, "int8")}
    if not isinstance(device, Accelerator) or device.build.bits == 16:
        graphs["16-bit layers"] = _every_layer(rng, "int16")
    if isinstance(shipped := load_model(SHIPPED / "depth-kitti.safetensors").graph, Graph):
        graphs["the default model"] = shipped
    for title, graph in graphs.items():
        session = device.session(graph, *_SIZE)
        for codes in session.inputs.values():
            limits = np.iinfo(codes.dtype)
            codes[...] = rng.integers(limits.min, limits.max + 1, codes.shape)
        try:
            session.run()
        except DeviceError as error:
            raise InputError(f"the self-test failed with {title}: {error}") from error
        expected = evaluate(graph, session.inputs)
        if wrong := sum(
            int((got != expected[name]).sum()) for name, got in session.outputs.items()
        ):
            raise InputError(f"the self-test failed with {title}: {wrong:,} values are wrong")
        line = f"{title}: equal to the reference"
        if isinstance(session, AcceleratorSession):
            line += f", in {session.counters.cycles:,} cycles"
        yield line


def _every_layer(rng: np.random.Generator, dtype: str) -> Graph:
    """Scaled so that values neither die away nor all saturate."""
    kind = Tensor(_CHANNELS, 1.0, -20 if dtype == "int8" else 0, dtype)

    def layer(output: str, source: str, side: int, **form: Any) -> Convolution:
        shape = _CHANNELS, side, side, 1 if form.get("depthwise") else _CHANNELS
        weights = rng.integers(-63, 64, shape).astype(dtype)
        shift = 1 if dtype == "int8" else 9
        multiplier = 2**21 / 40 / np.sqrt(weights[0].size) * rng.uniform(0.5, 1, _CHANNELS)
        if "residual" in form:
            form["gain"] = np.full(_CHANNELS, 1 << (19 if dtype == "int8" else 11), np.int32)
        bias = rng.integers(-999, 999, _CHANNELS).astype(np.int32)
        shifts = np.full(_CHANNELS, shift, np.int8)
        return Convolution(
            output, source, weights, bias, shifts, multiplier.astype(np.int16), **form
        )

    operations: tuple[Operation, ...] = (
        layer("dense", "input", 3, leak=819),
        layer("halved", "dense", 3, stride=2, depthwise=True),
        layer("small", "halved", 1, leak=819),
        layer("spread", "small", 3, stride=2, transposed=True, depthwise=True),
        layer("sum", "spread", 1, residual="dense", leak=819),
        *((Upsample("repeated", "small"),) if dtype == "int8" else ()),
    )
    tensors = dict.fromkeys(["input", *(op.output for op in operations)], kind)
    return Graph(tensors, operations, ("input",), tuple({"sum": 0, operations[-1].output: 0}))
