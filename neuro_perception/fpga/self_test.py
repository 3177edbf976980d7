"""Holds a device to the reference back end, with a graph that uses every part of the gateware."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.fpga.device import Device
from neuro_perception.fpga.driver import Accelerator, AcceleratorSession, DeviceError
from neuro_perception.runtime.graph import Convolution, Graph, Operation, Session, Tensor, Upsample
from neuro_perception.runtime.model_file import SHIPPED, load_model
from neuro_perception.runtime.reference import evaluate

_CHANNELS = 40  # More than one word of any build.
_SIZE = 9, 37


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
        for _ in range(2):  # The second run finds its weights on the chip.
            _check(title, graph, session, rng)
        line = f"{title}: equal to the reference"
        if isinstance(session, AcceleratorSession):
            line += f", in {session.counters.cycles:,} cycles"
        yield line


def _check(title: str, graph: Graph, session: Session, rng: np.random.Generator) -> None:
    for codes in session.inputs.values():
        limits = np.iinfo(codes.dtype)
        codes[...] = rng.integers(limits.min, limits.max + 1, codes.shape)
    try:
        session.run()
    except DeviceError as error:
        raise InputError(f"the self-test failed with {title}: {error}") from error
    expected = evaluate(graph, session.inputs)
    if wrong := sum(int((got != expected[name]).sum()) for name, got in session.outputs.items()):
        raise InputError(f"the self-test failed with {title}: {wrong:,} values are wrong")


def _every_layer(rng: np.random.Generator, dtype: str) -> Graph:
    """Scaled so that values neither die away nor all saturate."""
    widths = {"input": 2, "copies": 2, "filtered": 2, "lone": 2, "narrow": 2, "side": 1}

    def layer(output: str, source: str, side: int, **form: Any) -> Convolution:
        outputs, inputs = (widths.get(name, _CHANNELS) for name in (output, source))
        shape = outputs, side, side, 1 if form.get("depthwise") else inputs
        weights = rng.integers(-63, 64, shape).astype(dtype)
        shift = int(weights[0].size > 9) if dtype == "int8" else 9
        multiplier = 2**21 / 40 / np.sqrt(weights[0].size) * rng.uniform(0.5, 1, outputs)
        multiplier = multiplier.clip(max=32767)
        if "residual" in form:
            form["gain"] = np.full(outputs, 1 << (19 if dtype == "int8" else 11), np.int32)
        bias = rng.integers(-999, 999, outputs).astype(np.int32)
        shifts = np.full(outputs, shift, np.int8)
        return Convolution(
            output, source, weights, bias, shifts, multiplier.astype(np.int16), **form
        )

    repeats = (Upsample("repeated", "small"),) if dtype == "int8" else ()
    operations: tuple[Operation, ...] = (
        layer("copies", "input", 1),
        layer("filtered", "copies", 3, depthwise=True),
        layer("stem", "filtered", 1),
        layer("dense", "stem", 3, leak=819),
        layer("halved", "dense", 3, stride=2, depthwise=True),
        layer("small", "halved", 1, leak=819),
        layer("spread", "small", 3, stride=2, transposed=True, depthwise=True),
        layer("sum", "spread", 1, residual="dense", leak=819),
        layer("lone", "small", 3, stride=2, transposed=True),
        layer("smooth", "sum", 3, depthwise=True),
        layer("narrow", "smooth", 1),
        layer("side", "sum", 1),
        *repeats,
    )
    tensors = {
        name: Tensor(widths.get(name, _CHANNELS), 1.0, -20 if dtype == "int8" else 0, dtype)
        for name in ("input", *(op.output for op in operations))
    }
    outputs = "sum", "lone", "narrow", "side", *(op.output for op in repeats)
    return Graph(tensors, operations, ("input",), outputs)
