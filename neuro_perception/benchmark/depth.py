"""The speed of the depth network and of the whole pipeline, on a generated 64-beam sweep."""

import contextlib
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.benchmark.peers import Peer, load_peers, missing_packages
from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.depth.completer import DepthCompleter
from neuro_perception.depth.config import DepthConfig
from neuro_perception.depth.depthnet.network import has_depthnet_ports
from neuro_perception.depth.model import load_depth_graph
from neuro_perception.depth.runner import DepthRunner
from neuro_perception.depth.view import View
from neuro_perception.errors import InputError
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

_TRIAL_RUNS = 10


def measure_depth(config: DepthConfig, runs: int) -> dict[str, Any]:
    """Median milliseconds, as `bench depth --json` prints them."""
    if config.backend == "reference":
        raise InputError("the reference back end defines results; it is not meant to be timed")
    graph = load_depth_graph(config.model)
    completer = DepthCompleter(config)
    points = Street(0).sweep(0.0).points
    view = View(CAMERA, config)
    size, projection = (view.camera.height, view.camera.width), view.projection(LIDAR_TO_CAMERA)
    is_depthnet = has_depthnet_ports(graph)
    workspace = DepthRunner(config).workspace(size)
    stages, session = workspace.stages, workspace.session
    given, head = session.inputs[graph.inputs[0]], session.outputs[graph.outputs[0]]

    def prepare() -> None:
        sparse = stages.project(points, projection)
        if is_depthnet:
            given[...] = stages.nearest(sparse)
        else:
            stages.prepare(sparse, projection.epipole, view.max_gap, given)

    prepare()
    session.run()
    ours: dict[str, Callable[[], object]] = {
        "pipeline": lambda: completer.complete(points, CAMERA, LIDAR_TO_CAMERA),
        "prepare": prepare,
        "network": session.run,
        **({} if is_depthnet else {"blend": lambda: stages.blend(head)}),
        "cloud": completer.complete(points, CAMERA, LIDAR_TO_CAMERA).cloud,
    }
    peers = _at_their_best(list(load_peers(graph, given, config.threads)), runs)
    timings = time_in_turns([*ours.values(), *(peer.run for peer in peers)], runs, "timing")
    peer_rows: list[dict[str, Any]] = [
        {
            "runtime": peer.runtime,
            "precision": peer.precision,
            "set_up": peer.set_up,
            "network_ms": timing.median,
            "mean_difference_codes": float(np.abs(peer.head - head).mean()),
        }
        for peer, timing in zip(peers, timings[len(ours) :], strict=True)
    ]
    return {
        "processor": _processor_name(),
        "backend": completer.backend,
        "threads": config.threads,
        "points": len(points),
        "height": size[0],
        "width": size[1],
        "multiplies": graph.multiplies(*given.shape[:2]),
        "precision": " and ".join(sorted({kind.dtype for kind in graph.tensors.values()})[::-1]),
        "runs": runs,
        **{f"{name}_ms": timing.median for name, timing in zip(ours, timings, strict=False)},
        "pipeline_p99_ms": timings[0].p99,
        "fastest_peer_ms": min((row["network_ms"] for row in peer_rows), default=None),
        "peers": peer_rows,
        "missing_packages": missing_packages(),
    }


def _at_their_best(peers: list[Peer], runs: int) -> list[Peer]:
    """Each runtime's fastest set-up at each precision."""
    trials = time_in_turns([peer.run for peer in peers], min(runs, _TRIAL_RUNS), "trying peers")
    slowest_first = sorted(zip(trials, peers, strict=True), key=lambda pair: -pair[0].median)
    best = {(peer.runtime, peer.precision): peer for _, peer in slowest_first}
    return [best[key] for key in sorted(best)]


def _processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith(("model name", "Model")):
                return line.partition(":")[2].strip()
    return platform.machine()
