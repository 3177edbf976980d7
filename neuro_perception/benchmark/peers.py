"""ONNX Runtime, OpenVINO and ncnn on our graph, in every set-up that could be their fastest."""

import importlib
import importlib.util
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.benchmark.ncnn_graph import to_ncnn
from neuro_perception.errors import InputError
from neuro_perception.runtime.graph import Convolution, Graph

Run = Callable[[], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Peer:
    """One runtime in one set-up, with its input already in place."""

    runtime: str
    precision: str
    set_up: str
    run: Run
    head: NDArray[np.float32]  # What it computed, in our codes.


def missing_packages() -> list[str]:
    """What has to be installed for every peer to run."""
    names = ("onnx", "onnxruntime", "openvino", "ncnn")
    return [name for name in names if importlib.util.find_spec(name) is None]


def load_peers(graph: Graph, features: NDArray[Any], threads: int) -> Iterator[Peer]:
    """The set-ups of the peers that are installed."""
    missing = missing_packages()
    if "onnx" in missing:
        return
    from neuro_perception.export.onnx_graph import Form, to_onnx

    height, width, _ = features.shape
    kinds = (False, False), (True, False), (True, True)
    for (int8, early), channels_last in itertools.product(kinds, (False, True)):
        form = Form(int8, channels_last, early)
        model, given = to_onnx(graph, height, width, form), form.encode(graph, features)
        set_up = ("NHWC" if channels_last else "NCHW") + (", sums of int8" if early else "")
        for package, start in (("onnxruntime", _onnx_runtime), ("openvino", _openvino)):
            if package in missing:
                continue
            for runtime, precision, run in start(model, given, threads):
                head = form.decode(graph, run())
                yield Peer(runtime, "int8" if int8 else precision, set_up, run, head)
    if "ncnn" not in missing:
        form = Form(int8=False)
        for runtime, precision, set_up, run in _ncnn(graph, form.encode(graph, features), threads):
            yield Peer(runtime, precision, set_up, run, form.decode(graph, run()[None]))


def onnx_session(model: bytes, threads: int) -> Any:
    """An ONNX Runtime session with every optimisation."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    ort = importlib.import_module("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    # Its threads spin within a run, but not on into the next contestant's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _onnx_runtime(
    model: bytes, given: NDArray[Any], threads: int
) -> Iterator[tuple[str, str, Run]]:
    session, ort = onnx_session(model, threads), importlib.import_module("onnxruntime")
    name, binding = session.get_inputs()[0].name, session.io_binding()
    outputs: list[NDArray[Any]] = [each.copy() for each in session.run(None, {name: given})]
    binding.bind_cpu_input(name, given)
    for port, output in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(port.name, ort.OrtValue.ortvalue_from_numpy(output))

    def run() -> NDArray[Any]:
        session.run_with_iobinding(binding)
        return outputs[0]

    yield f"ONNX Runtime {ort.__version__}", "float32", run


@cache
def _openvino_core() -> tuple[str, Any]:
    """Only one: each swaps the signal stack, and two freed oldest first make any signal a crash."""
    # Importing OpenVINO reports to its maker, unless this module cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    ov = importlib.import_module("openvino")
    return f"OpenVINO {ov.__version__.partition('-')[0]}", ov.Core()


def _openvino(model: bytes, given: NDArray[Any], threads: int) -> Iterator[tuple[str, str, Run]]:
    runtime, core = _openvino_core()
    able = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    halves = {"BF16": ("bf16", "bfloat16"), "FP16": ("f16", "float16")}
    for hint, precision in [("f32", "float32"), *(halves[key] for key in halves if key in able)]:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": hint,
        }
        request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
        request.get_input_tensor().data[...] = given

        def run(request: Any = request) -> NDArray[Any]:
            output: NDArray[Any] = request.infer(share_outputs=True)[0]
            return output

        yield runtime, precision, run


def _ncnn(graph: Graph, given: NDArray[Any], threads: int) -> Iterator[tuple[str, str, str, Run]]:
    ncnn = importlib.import_module("ncnn")
    image = ncnn.Mat(given[0]).clone()
    has_dense_3x3 = any(
        isinstance(op, Convolution) and op.side == 3 and not op.depthwise for op in graph.operations
    )
    for precision, winograd in itertools.product(("float32", "bfloat16", "int8"), (True, False)):
        if not winograd and not has_dense_3x3:
            continue
        net = ncnn.Net()
        net.opt.num_threads, net.opt.openmp_blocktime, net.opt.use_vulkan_compute = (
            threads,
            0,
            False,
        )
        net.opt.use_bf16_storage, net.opt.use_winograd_convolution = (
            precision == "bfloat16",
            winograd,
        )
        text, data = to_ncnn(graph, given.shape[2], given.shape[3], precision == "int8")
        with tempfile.TemporaryDirectory() as folder:
            (weights := Path(folder, "model.bin")).write_bytes(data)
            if net.load_param_mem(text) or net.load_model(str(weights)):
                raise InputError("ncnn cannot load this network")

        def run(net: Any = net) -> NDArray[Any]:
            with net.create_extractor() as extractor:
                extractor.input(graph.inputs[0], image)
                outputs = [extractor.extract(name)[1] for name in graph.outputs]
            return np.asarray(outputs[0])

        yield f"ncnn {ncnn.__version__}", precision, "NCHW" + ", no Winograd" * (not winograd), run
