"""The speed of the depth network and of the whole pipeline, on a generated 64-beam sweep."""

import contextlib
import dataclasses
import os
import platform
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.benchmark.peers import Peer, load_peers, missing_packages
from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports
from neuro_perception.depth.completion.model import load_depth_model
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.completion.view import View
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor, available_instruction_sets, library
from neuro_perception.runtime.timing import Call, least_milliseconds
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street


def multiplying(
    graph: Graph, height: int, width: int, processor: Processor
) -> Callable[[], None] | None:
    """Does as many multiplications as the network, and nothing else. None without such kernels."""
    rounds = {}
    for size, dtype in ((1, "int8"), (2, "int16")):
        if not (per_round := library().np_peak(processor.isa, size, 1)):
            return None
        rounds[size] = graph.multiplies(height, width, dtype) // per_round

    def run() -> None:
        for size, count in rounds.items():
            library().np_peak(processor.isa, size, count)

    return run


def moving(read: int, written: int) -> Callable[[], None]:
    """Copies as many bytes as a stage has to read and write."""
    source, target = np.ones((2, (read + written) // 2), np.uint8)
    return lambda: np.copyto(target, source)


class _Contestant:
    """Our stages on one instruction set, each ready to be called alone."""

    def __init__(self, config: DepthConfig, points: Image) -> None:
        graph, version = load_depth_model(config.model)
        self.graph = graph
        self.processor = Processor(config.backend, config.threads)
        view, completer = View(CAMERA, config), DepthCompleter(config)
        self.size = view.camera.height, view.camera.width
        projection = view.projection(LIDAR_TO_CAMERA)
        gaps = view.gaps(version)
        workspace = make_workspace(graph, self.size, self.processor)
        stages, session = workspace.stages, workspace.session
        workspace.complete(points, projection, projection.epipole, gaps)
        features, head = session.inputs[graph.inputs[0]], session.outputs[graph.outputs[0]]
        # The network alone computes every tile, so no row of its input may repeat the one above.
        alone = CpuSession(graph, len(features), features.shape[1], self.processor)
        self.given, self.head = alone.inputs[graph.inputs[0]], alone.outputs[graph.outputs[0]]
        self.given[...] = features
        self.given[:, 0, 0] = np.arange(len(features)) % 2
        alone.run()
        whole, sparse = stages.project(points, projection).copy(), np.empty(self.size, np.float32)

        def prepare() -> None:
            sparse[...] = whole  # With its hidden returns back in.
            stages.prepare(sparse, projection.epipole, gaps, features)

        pipeline = partial(completer.complete, points, CAMERA, LIDAR_TO_CAMERA)
        cloud = pipeline().cloud
        self.calls: dict[str, Call] = {
            "pipeline": pipeline,
            "project": partial(stages.project, points, projection),
            "prepare": prepare,
            "network": alone.run,
            "blend": partial(stages.blend, head),
            "cloud": cloud,
        }
        if has_depthnet_ports(graph):
            self.calls["prepare"] = partial(stages.nearest, whole)
            del self.calls["blend"]
        self._bytes = whole.nbytes, points.nbytes, cloud().nbytes

    def limits(self) -> dict[str, Call]:
        """For each stage, the least work that it could be done with."""
        image, points, cloud = self._bytes
        found = {
            "project": moving(points, image),
            "prepare": moving(image, image + self.given.nbytes),
            "network": multiplying(
                self.graph, len(self.given), self.given.shape[1], self.processor
            ),
            "blend": moving(image + self.head.nbytes, 2 * image),
            "cloud": moving(2 * image + cloud // 2, cloud),
        }
        return {name: call for name, call in found.items() if call and name in self.calls}


def measure_depth(config: DepthConfig, runs: int) -> dict[str, Any]:
    """Median milliseconds on a named instruction set, as `bench depth --json` prints them."""
    points = Street(0).sweep(0.0).points
    ours = _Contestant(config, points)
    peers = _at_their_best(load_peers(ours.graph, ours.given, config.threads))
    calls: dict[Any, Call] = {**ours.calls, **{peer: peer.run for peer in peers}}
    if config.threads == 1:
        calls |= {f"{stage}_limit": call for stage, call in ours.limits().items()}
    for other in (others := _other_set_ups(config)):
        theirs = _Contestant(other, points).calls
        calls |= {(other, stage): theirs[stage] for stage in ("network", "pipeline")}
    timings = dict(zip(calls, time_in_turns(list(calls.values()), runs, "timing"), strict=True))
    return {
        "processor": _processor_name(),
        "backend": config.backend,
        "threads": config.threads,
        "points": len(points),
        "height": ours.size[0],
        "width": ours.size[1],
        "multiplies": ours.graph.multiplies(len(ours.given), ours.given.shape[1]),
        "precision": " and ".join(sorted({t.dtype for t in ours.graph.tensors.values()})[::-1]),
        "runs": runs,
        **{f"{key}_ms": timing.median for key, timing in timings.items() if isinstance(key, str)},
        "pipeline_p99_ms": timings["pipeline"].p99,
        "fastest_peer_ms": min((timings[peer].median for peer in peers), default=None),
        "peers": [_peer_row(peer, timings[peer].median, ours.head) for peer in peers],
        "other_set_ups": [
            {"backend": other.backend, "threads": other.threads}
            | {f"{stage}_ms": timings[other, stage].median for stage in ("network", "pipeline")}
            for other in others
        ],
        "missing_packages": missing_packages(),
    }


def _peer_row(peer: Peer, milliseconds: float, head: NDArray[Any]) -> dict[str, Any]:
    """A peer's result, with how far its output is from ours."""
    return {
        "runtime": peer.runtime,
        "precision": peer.precision,
        "set_up": peer.set_up,
        "network_ms": milliseconds,
        "mean_difference_codes": float(np.abs(peer.head - head).mean()),
    }


def _other_set_ups(config: DepthConfig) -> list[DepthConfig]:
    """The older instruction sets, and twice the threads where there are cores for them."""
    names = available_instruction_sets()
    older = names[names.index(config.backend) + 1 : -1]
    others = [dataclasses.replace(config, backend=name) for name in older]
    if 2 * config.threads <= min(len(os.sched_getaffinity(0)), 64):
        others.append(dataclasses.replace(config, threads=2 * config.threads))
    return others


def _at_their_best(peers: Iterable[Peer]) -> list[Peer]:
    """Each runtime's fastest set-up at each precision. The others would hold gigabytes."""
    best: dict[tuple[str, str], tuple[float, Peer]] = {}
    for peer in peers:
        key, found = (peer.runtime, peer.precision), least_milliseconds(peer.run)
        if key not in best or found < best[key][0]:
            best[key] = found, peer
    return [best[key][1] for key in sorted(best)]


def _processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith(("model name", "Model")):
                return line.partition(":")[2].strip()
    return platform.machine()
