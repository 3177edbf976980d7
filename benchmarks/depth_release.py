"""The time of `DepthCompleter.complete` here and in another checkout, in turns, on a KITTI frame.

The other checkout needs its C library built.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

CASES = "plain", "guided", "pruned", "large"
# It uses the public interface alone, so that any release can run it.
WORKER = """
import sys, time
import numpy as np, PIL.Image
from neuro_perception import Camera, DepthCompleter, DepthConfig
points = np.fromfile(sys.argv[1], np.float32).reshape(-1, 4)
image = np.ascontiguousarray(np.asarray(PIL.Image.open(sys.argv[2]))[-352:, 13:1229])
usual = Camera.pinhole(1216, 352, 721.5, 721.5, 596.6, 149.9)
pose = [[0, -1, 0, 0.06], [0, 0, -1, -0.08], [1, 0, 0, -0.27], [0, 0, 0, 1]]
cases = {
    "plain": ({}, usual, None),
    "guided": ({"guided": True}, usual, image),
    "pruned": ({"model": "pruned"}, usual, None),
    "large": ({}, Camera.pinhole(1920, 1200, 1139, 1139, 942, 560), None),
}
completers = {name: DepthCompleter(DepthConfig(**case[0])) for name, case in cases.items()}
for name in map(str.strip, sys.stdin):
    for _ in range(2):  # The first warms the cache.
        start = time.thread_time()
        completers[name].complete(points, cases[name][1], pose, cases[name][2])
    print(1e3 * (time.thread_time() - start), flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("sweep", type=Path, help="a .bin file")
    parser.add_argument("image", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    args = parser.parse_args()
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, args.sweep.resolve(), args.image.resolve()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
        )
        for root in (Path(__file__).resolve().parents[1], args.checkout.resolve())
    ]

    def timed(worker: "subprocess.Popen[str]", case: str) -> float:
        assert worker.stdin and worker.stdout
        print(case, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    print("case | median ms here | there")
    for case in CASES:
        runs = [[timed(worker, case) for worker in workers] for _ in range(args.runs)]
        print(case, *(f"{statistics.median(ms):.2f}" for ms in zip(*runs, strict=True)), sep=" | ")
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
