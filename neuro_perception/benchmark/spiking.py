"""Times the gesture network beside snnTorch and ONNX Runtime, a step at a time on one thread."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.benchmark.peers import onnx_session
from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.runtime.spiking.graph import Spikes, SpikingGraph

Sums = NDArray[Any]  # Steps x labels.
Run = Callable[[], Sums]


def dense_steps(graph: SpikingGraph, steps: list[Spikes]) -> NDArray[np.uint8]:
    """Steps x 1 x channels x rows x columns, as the peers take them."""
    counts = np.zeros((len(steps), int(np.prod(graph.input_shape))), np.uint8)
    for row, (indices, values) in zip(counts, steps, strict=True):
        row[indices] = values
    return np.ascontiguousarray(counts.reshape(-1, 1, *graph.input_shape).transpose(0, 1, 4, 2, 3))


def onnx_run(model: bytes, frames: NDArray[Any]) -> Run:
    """Two sets of buffers hand the state to each other, so that nothing is copied or made."""
    session, ort = onnx_session(model, threads=1), importlib.import_module("onnxruntime")
    types = {"tensor(float)": "f4", "tensor(int32)": "i4", "tensor(uint8)": "u1"}
    ports = [*session.get_inputs(), session.get_outputs()[0]]
    sets = [{port.name: np.zeros(port.shape, types[port.type]) for port in ports} for _ in "ab"]
    bindings = session.io_binding(), session.io_binding()
    for binding, now, then in zip(bindings, sets, sets[::-1], strict=True):
        for port in session.get_inputs():
            binding.bind_ortvalue_input(port.name, ort.OrtValue.ortvalue_from_numpy(now[port.name]))
        for port in session.get_outputs():
            array = then[port.name.removeprefix("next_")]
            binding.bind_ortvalue_output(port.name, ort.OrtValue.ortvalue_from_numpy(array))
    frames = frames.astype(sets[0]["spikes"].dtype)
    sums = np.zeros((len(frames), *sets[0]["sums"].shape[1:]))

    def run() -> Sums:
        for array in sets[0].values():
            array[...] = 0
        for step, frame in enumerate(frames):
            sets[step % 2]["spikes"][...] = frame
            session.run_with_iobinding(bindings[step % 2])
            sums[step] = sets[1 - step % 2]["sums"]
        return sums

    return run


def _peers(graph: SpikingGraph, frames: NDArray[np.uint8]) -> Iterator[tuple[str, Run]]:
    if not {"onnx", "onnxruntime"} & set(_missing()):
        from neuro_perception.export.onnx_step import onnx_step

        for precision in ("float", "integer"):
            run = onnx_run(onnx_step(graph, precision == "integer").SerializeToString(), frames)
            yield (
                f"ONNX Runtime {importlib.import_module('onnxruntime').__version__}, {precision}",
                run,
            )
    if not {"snntorch", "torch"} & set(_missing()):
        from neuro_perception.training.spiking.snntorch_peer import snntorch_run

        yield snntorch_run(graph, frames)


def _missing() -> list[str]:
    names = "onnx", "onnxruntime", "snntorch", "torch"
    return [name for name in names if importlib.util.find_spec(name) is None]


def measure_spiking(
    graph: SpikingGraph, steps: list[Spikes], backend: str, runs: int
) -> dict[str, Any]:
    """Each run goes through all the steps from rest. Times are for one step."""
    processor = Processor(backend)
    session = SpikingSession(graph, processor)
    sums = np.zeros((len(steps), len(graph.readout.labels)))

    def ours() -> Sums:
        session.reset()
        for step, spikes in enumerate(steps):
            sums[step] = session.step(spikes)
        return sums

    answers = ours().argmax(axis=1)
    rates = session.fired() / np.prod(graph.neurons, axis=1) / len(steps)
    peers = dict(_peers(graph, dense_steps(graph, steps)))
    own, *others = time_in_turns([ours, *peers.values()], runs, "gestures")
    return {
        "steps": len(steps),
        "runs": runs,
        "backend": processor.name,
        "step_us": 1e3 * own.median / len(steps),
        "firing_rate": float(np.average(rates, weights=np.prod(graph.neurons, axis=1))),
        "layer_firing_rates": {
            op.output: r for op, r in zip(graph.layers, rates.tolist(), strict=True)
        },
        "peers": [
            {
                "name": name,
                "step_us": 1e3 * timing.median / len(steps),
                "same_answer": float(np.mean(run().argmax(axis=1) == answers)),
            }
            for (name, run), timing in zip(peers.items(), others, strict=True)
        ],
        "missing_packages": _missing(),
    }
