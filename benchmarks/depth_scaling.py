"""The depth pipeline's time and memory with ten times the points, and ten times the pixels."""

import argparse
import ctypes
import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

# Rings, points in a ring, and the image's scale.
CASES = {
    "120,000 points, 1216x352": (64, 1875, 1.0),
    "ten times the points": (128, 9375, 1.0),
    "ten times the pixels": (64, 1875, 10**0.5),
}


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def measure(case: str, model: str, runs: int) -> list[float]:
    """Milliseconds, and the megabytes that the first sweep and those after it add."""
    rings, columns, scale = CASES[case]
    points = Street(0).sweep(0.0, rings, columns).points
    completer = DepthCompleter(DepthConfig(model=model, scale=scale, backend="cpu"))
    ctypes.CDLL(None).malloc_trim(0)  # Or the simulator's freed memory would be used unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = kilobytes("VmRSS")
    [timing] = time_in_turns(
        [partial(completer.complete, points, CAMERA, LIDAR_TO_CAMERA)], runs, case
    )
    return [timing.median, (kilobytes("VmHWM") - before) / 1e3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--case", choices=list(CASES), help="just this one, in this process")
    args = parser.parse_args()
    if args.case:
        print(json.dumps(measure(args.case, args.model, args.runs)))
        return
    command = [sys.executable, *sys.argv, "--case"]
    rows = {case: json.loads(subprocess.check_output([*command, case])) for case in CASES}
    first_ms, first_mb = next(iter(rows.values()))
    for case, (ms, mb) in rows.items():
        print(f"{case:28}{ms:8.1f} ms{ms / first_ms:6.1f}x{mb:8.1f} MB{mb / first_mb:6.1f}x")


if __name__ == "__main__":
    main()
