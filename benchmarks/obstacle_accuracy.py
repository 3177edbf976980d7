"""Lone returns dropped and thin things kept, in real or simulated sweeps; and the time taken."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from neuro_perception import DepthPipeline
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.depth.sync.frames import SweepFrame
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.runtime.timing import least_milliseconds
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, OS1_128, VLP_16
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA

LIDARS = {"HDL-64E": HDL_64, "VLP-16": VLP_16, "OS1-128": OS1_128, "Mid-360": MID_360}
DUST_SHARE = 0.01
THINGS = 12  # Poles in a sweep, and as many wires.
HALF_BEAM = 0.0012  # Radians.
LEAST_RETURNS = 4


def thin_thing(rays: Any, is_pole: bool, reach: float, rng: np.random.Generator) -> Any:
    """Each ray's range to a pole of 2 to 8 cm or a wire of 1 cm, or infinity."""
    azimuth, slope = rng.uniform(-np.pi, np.pi), np.pi / 2 if is_pole else rng.uniform(0, 0.8)
    heading, distance = azimuth + np.pi / 2 + rng.uniform(-0.7, 0.7), rng.uniform(0.15, 1) * reach
    middle = np.r_[distance * np.cos(azimuth), distance * np.sin(azimuth), rng.uniform(-1, 0)]
    axis = np.r_[np.cos(slope) * np.cos(heading), np.cos(slope) * np.sin(heading), np.sin(slope)]
    radius, half_length = (rng.uniform(0.01, 0.04), 1.5) if is_pole else (0.005, 4.0)
    cosine = rays @ axis
    ranges = (rays @ middle - cosine * (middle @ axis)) / np.maximum(1 - cosine**2, 1e-9)
    along = ranges * cosine - middle @ axis
    miss = np.linalg.norm(rays * ranges[:, None] - middle - along[:, None] * axis, axis=1)
    is_hit = (ranges > 1) & (np.abs(along) < half_length) & (miss < radius + HALF_BEAM * ranges)
    return np.where(is_hit, ranges + rng.normal(0, 0.015, len(rays)), np.inf)


def trial(rays: Any, ranges: Any, rng: np.random.Generator) -> Counter[str]:
    """Dust takes the place of a return, from 1 m out to 0.8 of the way, and at most 25 m.

    It is lone if no other return is within 0.2 m, or within 3% of its range.
    """
    reach, owner = min(2 * np.median(ranges[ranges < np.inf]), 30), np.full(len(rays), -1)
    for number in range(2 * THINGS):
        found = thin_thing(rays, number < THINGS, reach, rng)
        owner[found < ranges], ranges = number, np.minimum(found, ranges)
    is_dust = (rng.random(len(rays)) < DUST_SHARE) & (ranges > 2) & (owner < 0)
    ranges[is_dust] = rng.uniform(1, np.minimum(0.8 * ranges[is_dust], 25))
    with np.errstate(invalid="ignore"):
        points, confidence = Company(Sweep((rays * ranges[:, None]).astype("f4"))).returns()
    is_other = (owner < 0) & ~is_dust & (ranges < np.inf)
    is_return = ranges < np.inf
    places = rays[is_return] * ranges[is_return, None]
    apart = cKDTree(places).query(places[is_dust[is_return]], 2)[0][:, 1]
    is_lone = is_dust.copy()
    is_lone[is_dust] = apart > np.maximum(0.2, 0.03 * ranges[is_dust])
    counts = Counter(
        {
            "dust": is_dust.sum(),
            "dust dropped": (confidence[is_dust] == 0).sum(),
            "lone": is_lone.sum(),
            "lone dropped": (confidence[is_lone] == 0).sum(),
            "lone out of depth": np.isnan(points[is_lone, 0]).sum(),
            "others": is_other.sum(),
            "others kept": confidence[is_other].sum(),
        }
    )
    for number in np.flatnonzero(np.bincount(owner + 1)[1:] >= LEAST_RETURNS):
        kind = "poles" if number < THINGS else "wires"
        counts += {kind: 1, f"{kind} kept": int(confidence[owner == number].mean() >= 0.5)}
    return counts


def simulated(name: str, split: str, count: int, rng: np.random.Generator) -> Iterator[Any]:
    """Every beam, so that there is rain and wire against the sky too."""
    for number in range(count):
        scene, lidar = Scene(split, number, "street"), LIDARS[name]
        pose, beams = scene.viewpoint(rng), lidar.beams(rng)
        ranges = scene.cast(pose[:3, 3], beams.directions @ pose[:3, :3].T).reach
        ranges = ranges + rng.normal(0, lidar.noise_m, len(ranges))
        yield beams.directions, np.where(ranges < lidar.max_range_m, ranges, np.inf)


def recorded(path: Path) -> Iterator[Any]:
    for sweep in read_sweeps(path):
        ranges = np.linalg.norm(sweep.points.astype(float), axis=1)
        yield sweep.points[ranges > 0] / ranges[ranges > 0, None], ranges[ranges > 0]


def shares(counts: Counter[str]) -> dict[str, str]:
    wholes = {name: counts[name.split()[0]] for name in sorted(counts) if " " in name}
    return {name: f"{counts[name] / all_:.2%} of {all_:,}" for name, all_ in wholes.items()}


def times(path: Path) -> dict[str, Any]:
    """On one thread, for the first sweep, through KITTI's camera."""
    sweep, pipeline = next(read_sweeps(path)), DepthPipeline(obstacles_all_round=True)
    returns = Company(sweep).returns()
    frame = SweepFrame(sweep, CAMERA, LIDAR_TO_CAMERA, judged=lambda: returns)
    jobs = {
        "depth": lambda: pipeline.complete(frame),
        "lone returns": lambda: Company(sweep).returns(),
        "obstacles all round": pipeline.complete(frame).obstacles,
    }
    found = {f"{name}, ms": round(least_milliseconds(job, 1.0), 2) for name, job in jobs.items()}
    return {"points": len(sweep.points)} | found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", type=Path, help="by default, the simulator")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--trials", type=int, default=12, help="for each LiDAR")
    parser.add_argument("--time", action="store_true", help="time the first recording instead")
    args, rng, total = parser.parse_args(), np.random.default_rng(0), Counter[str]()
    if args.time:
        print(json.dumps(times(args.recordings[0])))
        return
    sources = {path.name: recorded(path) for path in args.recordings} or {
        name: simulated(name, args.split, args.trials, rng) for name in LIDARS
    }
    for name, source in sources.items():
        sweeps, counts = list(source), Counter[str]()
        for number in range(args.trials):
            counts += trial(*sweeps[number % len(sweeps)], rng)
        print(name, json.dumps(shares(counts)), flush=True)
        total += counts
    print("all", json.dumps(shares(total)))


if __name__ == "__main__":
    main()
