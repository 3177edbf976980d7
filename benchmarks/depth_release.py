"""The time of `DepthCompleter.complete` here and in another checkout, in turns, on a KITTI frame.

The other checkout needs its C library built. Beside them runs the first release's network alone,
in whichever of ONNX Runtime and OpenVINO is the faster in float.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from checkouts import workers

from neuro_perception.benchmark.peers import Peer, load_peers
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.runtime.timing import time_ratio

CASES = "plain", "guided", "cluttered", "pruned", "large", "two threads"
# It uses the public interface alone, so that any release can run it.
WORKER = """
import sys, time
import numpy as np, PIL.Image
from neuro_perception import Camera, DepthCompleter, DepthConfig
points = np.fromfile(sys.argv[1], np.float32).reshape(-1, 4)
image = np.ascontiguousarray(np.asarray(PIL.Image.open(sys.argv[2]))[-352:, 13:1229])
usual = Camera.pinhole(1216, 352, 721.5, 721.5, 596.6, 149.9)
pose = np.array([[0, -1, 0, 0.06], [0, 0, -1, -0.08], [1, 0, 0, -0.27], [0, 0, 0, 1]])
# 64 rings from the image's top to its bottom, on patches of 2 degrees at random ranges.
left, up = np.meshgrid(np.linspace(-np.pi, np.pi, 1980), np.linspace(0.21, -0.28, 64))
ranges = np.random.default_rng(0).uniform(5, 40, (16, 180)).repeat(4, 0).repeat(11, 1)
rays = np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)
clutter = np.stack(ranges * rays, axis=-1).astype(np.float32).reshape(-1, 3)
cases = {
    "plain": ({}, usual, None),
    "guided": ({"guided": True}, usual, image),
    "cluttered": ({}, usual, None),
    "two threads": ({"threads": 2}, usual, None),
    "pruned": ({"model": "pruned"}, usual, None),
    "large": ({}, Camera.pinhole(1920, 1200, 1139, 1139, 942, 560), None),
}
completers = {name: DepthCompleter(DepthConfig(**case[0])) for name, case in cases.items()}
for name in map(str.strip, sys.stdin):
    clock = time.perf_counter if name == "two threads" else time.thread_time
    sweep = clutter if name == "cluttered" else points
    for _ in range(2):  # The first warms the cache.
        start = clock()
        completers[name].complete(sweep, cases[name][1], pose, cases[name][2])
    print(1e3 * (clock() - start), flush=True)
"""


def fastest_float_peer() -> Peer:
    features = np.random.default_rng(0).integers(-60, 60, (88, 304, 32), np.int8)
    peers = load_peers(load_depth_graph("kitti-v1"), features, 1)
    best, *others = (p for p in peers if p.precision != "int8" and "ncnn" not in p.runtime)
    for other in others:
        best = other if time_ratio(other.run, best.run) < 1 else best
    return best


def peer_milliseconds(peer: Peer) -> float:
    peer.run()
    start = time.thread_time()
    peer.run()
    return 1e3 * (time.thread_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("sweep", type=Path, help="a .bin file")
    parser.add_argument("image", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    args = parser.parse_args()
    peer = fastest_float_peer()
    runs: dict[str, list[list[float]]] = {case: [] for case in CASES}
    with workers(WORKER, args.checkout, args.sweep.resolve(), args.image.resolve()) as ask:
        for case in CASES * args.runs:
            runs[case].append([*ask(f"{case}\n".encode()), peer_milliseconds(peer)])
    medians = {case: [*map(statistics.median, zip(*runs[case], strict=True))] for case in CASES}
    print(f"The engine is {peer.runtime}, {peer.precision}, {peer.set_up}, on one thread.")
    print("case | median ms here | there | the engine | times as fast as it | time over plain")
    for case, (here, there, engine) in medians.items():
        figures = here, there, engine, engine / here, here / medians["plain"][0]
        print(case, *(f"{figure:.2f}" for figure in figures), sep=" | ")


if __name__ == "__main__":
    main()
