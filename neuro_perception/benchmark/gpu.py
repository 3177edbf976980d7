"""The depth pipeline on the GPU, and its network beside torch in half precision."""

import dataclasses
import importlib
import importlib.util
from functools import partial
from typing import Any

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.cuda_workspace import CudaWorkspace
from neuro_perception.depth.completion.model import load_depth_model
from neuro_perception.depth.completion.view import View
from neuro_perception.errors import InputError
from neuro_perception.export.real_layers import real_layers
from neuro_perception.runtime.cuda.device import gpu_errors
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street


def measure_gpu(config: DepthConfig, runs: int) -> dict[str, Any]:
    """Median milliseconds, each with the wait for its result."""
    completer = DepthCompleter(dataclasses.replace(config, backend="cuda"))
    graph, version = load_depth_model(config.model)
    points = Street(0).sweep(0.0).points
    pipeline = partial(completer.complete, points, CAMERA, LIDAR_TO_CAMERA)
    view = View(CAMERA, config)
    workspace, projection = (
        CudaWorkspace(graph, pipeline().depth.shape),
        view.projection(LIDAR_TO_CAMERA),
    )
    workspace.complete(points, projection, projection.epipole, view.gaps(version))
    with gpu_errors():
        calls: dict[str, Any] = {"pipeline": pipeline, "network": workspace.network_alone()}
        if (
            importlib.util.find_spec("torch")
            and importlib.import_module("torch").cuda.is_available()
        ):
            from neuro_perception.training.torch_peer import graphed_half

            rows, columns, _ = workspace.network.shape(graph.inputs[0])
            calls["torch"] = graphed_half(graph, real_layers(graph)[0], (rows, columns))
        timings = time_in_turns(list(calls.values()), runs, "GPU")
    if completer.has_fallen_back:
        raise InputError(completer.backend_note)
    figures = {f"{name}_ms": timing.median for name, timing in zip(calls, timings, strict=True)}
    return {"points": len(points), "runs": runs, "pipeline_p99_ms": timings[0].p99, **figures}
