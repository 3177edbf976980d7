"""The time and memory of reading each kind of recording, at one size and at ten times that."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from depth_scaling import kilobytes
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.sensors.events import Tally

EVENTS, SWEEPS, POINTS = 1_000_000, 100, 30_000


def events(path: Path, times: int) -> None:
    import h5py

    random, count = np.random.default_rng(0), times * EVENTS
    columns = {
        name: random.integers(n, size=count, dtype="u2")
        for name, n in zip("xyp", (346, 260, 2), strict=True)
    }
    columns["t"] = np.arange(count)
    if path.suffix == ".npy":
        np.save(path, np.rec.fromarrays(list(columns.values()), names=list(columns)))
    elif path.suffix == ".npz":
        np.savez_compressed(path, **columns)
    elif path.suffix == ".csv":
        np.savetxt(path, np.array(list(columns.values())).T, "%d", ",", header=",".join(columns))
    else:
        with h5py.File(path, "w") as file:
            for name, values in columns.items():
                file.create_dataset(name, data=values, chunks=(40_000,), compression="lzf")


def sweeps(path: Path, times: int) -> None:
    header = {
        ".pcd": "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {0}\nPOINTS {0}\nDATA binary\n",
        ".ply": "ply\nformat binary_little_endian 1.0\nelement vertex {0}\n"
        + "".join(f"property float {name}\n" for name in "xyz")
        + "end_header\n",
    }[path.suffix].format(POINTS)
    points = np.random.default_rng(0).normal(0, 9, (POINTS, 3)).astype("<f4")
    path.mkdir()
    for index in range(times * SWEEPS):
        (path / f"{index}{path.suffix}").write_bytes(header.encode() + points.tobytes())


def bags(storage: str, path: Path, times: int) -> None:
    """Sweeps at 10 Hz in one bag, and odometry at 50 Hz in another."""
    path.mkdir()
    for name, rate, size in (("lidar", 10, 12 * POINTS), ("odom", 50, 700)):
        if storage == "ros1":
            writer = rosbag1.Writer(path / f"{name}.bag")
        else:
            plugin = rosbag2.StoragePlugin[storage.upper()]
            writer = rosbag2.Writer(path / name, version=8, storage_plugin=plugin)
        store = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.ROS2_HUMBLE)
        with writer:
            topic = writer.add_connection(f"/{name}", "std_msgs/msg/String", typestore=store)
            for index in range(times * SWEEPS * rate // 10):
                writer.write(topic, 1 + index * 10**9 // rate, bytes(size))


CASES: dict[str, Callable[[Path, int], None]] = {
    **{f"events.{suffix}": events for suffix in ("npy", "npz", "h5", "csv")},
    **{f"sweeps.{suffix}": sweeps for suffix in ("pcd", "ply")},
    **{f"bags-{storage}": partial(bags, storage) for storage in ("ros1", "sqlite3", "mcap")},
}


def read(path: Path) -> None:
    notes = Notes(lambda _: None)
    if path.name.startswith("events"):
        sum(1 for _ in open_events(path, notes).batches(Tally()))
    elif path.name.startswith("sweeps"):
        sum(1 for _ in read_sweeps(path))
    else:
        with Bag(path, notes) as bag:
            sum(1 for _ in bag.records(bag.topics))


def measure(path: Path) -> list[float]:
    """The least CPU seconds of three readings, and the process's peak megabytes."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        read(path)
        seconds.append(time.process_time() - start)
    return [min(seconds), kilobytes("VmHWM") / 1e3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--read", type=Path, help="just this one, in this process")
    args = parser.parse_args()
    if args.read:
        print(json.dumps(measure(args.read)))
        return
    print("| Input | CPU seconds | At ten times | Peak MB | At ten times |\n|---|---|---|---|---|")
    for name, write in CASES.items():
        results = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), times)
                command = [sys.executable, __file__, "--read", str(path)]
                results.append(json.loads(subprocess.check_output(command)))
        (seconds, memory), (longer, more) = results
        row = f"{seconds:.3f} | {longer / seconds:.1f}x | {memory:.0f} | {more / memory:.2f}x"
        print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
