"""Speed and peak memory of `replay` on 64-beam sweeps, for one bag and one ten times as long."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import robot_bag


def measure(folder: Path, count: int) -> dict[str, float]:
    streams = robot_bag.transforms(), robot_bag.camera_infos(count), robot_bag.sweeps(count)
    bag, out = robot_bag.write_bag(folder / "drive.mcap", *streams), folder / "result"
    start = time.monotonic()
    command = sys.executable, "-m", "neuro_perception", "replay", bag, "--out", out
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit("the replay failed")
    [result] = json.loads((out / "metrics.json").read_text())["inputs"]
    return {
        "sweeps": result["depth"]["completed"],
        **result["timing"],
        "whole_command_s": round(time.monotonic() - start, 1),
        "peak_mb": round(usage.ru_maxrss / 1024),
        "report_mb": round((out / "report.html").stat().st_size / 1e6, 1),
        "bag_mb": round((out / "outputs.mcap").stat().st_size / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=300, help="of the shorter (default: 300)")
    args = parser.parse_args()
    for count in (args.sweeps, 10 * args.sweeps):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(Path(folder), count)), flush=True)


if __name__ == "__main__":
    main()
