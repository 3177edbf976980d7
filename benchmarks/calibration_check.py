"""The calibration check and solver with known errors added, on simulated scenes or a recording."""

import argparse
import json
import resource
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.depth.alignment.check import gather
from neuro_perception.depth.alignment.match import step_of
from neuro_perception.depth.alignment.solver import solve
from neuro_perception.depth.alignment.verdict import Alignment, judge
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.sensors.transforms import optical_mount, turn_matrix
from neuro_perception.simulation.scenes.frames import KITTI_OFFSET
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, OS1_128, VLP_16, Beams, Lidar
from neuro_perception.simulation.scenes.photo import photograph
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.simulation.street import CAMERA

Frame = tuple[Any, Any, Any, Any]  # Points with intensity, camera, true transform and image.
Trial = tuple[np.ndarray, Alignment]  # The error that was added, and the verdict.

POOL = 8
SMALLEST_DEG, LARGEST_DEG = np.array([0.5, 0.5, 1.5]), 3.0
PANDAR_64_DEG = np.r_[-25, -19, -14:-6, np.linspace(-6, 2, 49), 3, 5, 8, 11, 15]
LIDARS = {  # With the number of sweeps that make a frame, and a ring table.
    "64 rings": (HDL_64, 1, None),
    "64 uneven rings": (replace(HDL_64, columns=1800), 1, PANDAR_64_DEG),
    "32 rings": (replace(HDL_64, lasers=32, elevations_deg=(-30.7, 10.7), crowding=0.0), 1, None),
    "16 rings": (VLP_16, 1, None),
    "OS1-128": (OS1_128, 1, None),
    "Mid-360": (MID_360, 1, None),
    "Mid-360, 5 sweeps": (MID_360, 5, None),
}


def added_error(number: int, rng: np.random.Generator) -> np.ndarray:
    """In turn pitch, yaw, roll and all three."""
    error = rng.uniform(SMALLEST_DEG, LARGEST_DEG) * rng.choice([-1, 1], 3)
    return error * np.r_[np.eye(3), np.ones((1, 3))][number % 4]


def try_errors(frames: list[Frame], errors: list[np.ndarray], trials: dict[str, list]) -> None:
    """Judge the frames one by one and together, under each error."""
    for error in errors:
        seen = [
            gather(points, camera, turn_matrix(error) @ truth, image, DepthConfig())
            for points, camera, truth, image in frames
        ]
        trials.setdefault("single", []).extend((error, judge([each])) for each in seen)
        trials.setdefault("pooled", []).append((error, judge(seen)))


def summary(trials: list[Trial]) -> dict[str, Any]:
    """What is left of an error is the angle of the whole rotation, all axes together."""
    true = [found for error, found in trials if not error.any()]
    wrong = [(error, found) for error, found in trials if error.any()]
    flagged = [(error, found) for error, found in wrong if found.status == "misaligned"]
    steps = [step_of(found.correction @ turn_matrix(error)) for error, found in flagged]
    left = np.array([np.linalg.norm(step[:3]) for step in steps])
    return {
        "true calibrations": len(true),
        "called aligned": sum(found.status == "aligned" for found in true),
        "false alarms": sum(found.status == "misaligned" for found in true),
        "taken for a gross fault": sum(found.is_gross for _, found in trials),
        "errors added": len(wrong),
        "flagged": len(flagged),
        "missed as aligned": sum(found.status == "aligned" for _, found in wrong),
        "left within 0.25 deg": int((left <= 0.25).sum()),
        "left, median and worst": np.percentile(left, [50, 100]).round(2).tolist() if steps else [],
    }


def try_solving(frames: list[Frame], rng: np.random.Generator) -> np.ndarray:
    """From 5 to 10 degrees and 0.15 to 0.3 m off, in random directions.

    Gives what is left on each axis, each one's uncertainty, and the CPU seconds.
    """
    turn, shift = (
        each / np.linalg.norm(each) * rng.uniform(0.5, 1) for each in rng.normal(size=(2, 3))
    )
    error, start = turn_matrix(10 * turn, 0.3 * shift), time.process_time()
    found = solve(
        [
            gather(points, camera, error @ truth, image, DepthConfig()).evidence
            for points, camera, truth, image in frames
        ]
    )
    left = step_of(found.correction @ error) if found else np.full(6, np.inf)
    return np.r_[left, found.uncertainty if found else left, time.process_time() - start]


def solver_summary(trials: list[np.ndarray]) -> dict[str, Any]:
    """Errors are of all three axes together. An axis that was left alone states nothing."""
    left, stated, seconds = np.split(np.array(trials), [6, 12], axis=1)
    sizes = np.linalg.norm(left.reshape(-1, 2, 3), axis=2)
    is_solved = np.isfinite(left).all(axis=1)
    return {
        "trials": len(trials),
        "solved": int(is_solved.sum()),
        "within 0.3 deg and 0.1 m": int((sizes <= (0.3, 0.1)).all(axis=1).sum()),
        "truth within the uncertainty": int((is_solved & ~(abs(left) > stated).any(axis=1)).sum()),
        "left, median": np.median(sizes, axis=0).round(3).tolist(),
        "uncertainty, median": np.median(np.nan_to_num(stated, nan=9), axis=0).round(3).tolist(),
        "most CPU seconds": round(seconds.max(), 1),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def scan(
    scene: Scene, pose: np.ndarray, lidar: Lidar, table_deg: Any, rng: np.random.Generator
) -> np.ndarray:
    """Points with an intensity that only loosely follows their colour, and each laser's gain."""
    beams = lidar.beams(rng, half_angle=1.1)
    if table_deg is not None:
        level = beams.directions[:, :2] / np.linalg.norm(beams.directions[:, :2], axis=1)[:, None]
        up = np.radians(table_deg)[beams.laser, None]
        beams = Beams(np.c_[np.cos(up) * level, np.sin(up)].astype(np.float32), beams.laser)
    sweep = lidar.sweep(scene, pose, rng, beams)
    rays = sweep.points / np.linalg.norm(sweep.points, axis=1)[:, None] @ pose[:3, :3].T
    hits = scene.cast(pose[:3, 3], rays)
    infrared = np.random.default_rng(0).lognormal(0, 0.5, len(scene.colours))
    intensity = (scene.colours.mean(axis=1) * infrared)[hits.part]
    intensity *= np.abs((hits.normal * rays).sum(axis=1)) ** 0.3 * rng.lognormal(0, 0.15, len(rays))
    if sweep.ring is not None:
        intensity *= rng.lognormal(0, 0.15, lidar.lasers)[sweep.ring]
    return np.c_[sweep.points, np.round(100 * intensity)]


def simulated_frames(scene: Scene, number: int, names: list[str]) -> dict[str, Frame]:
    """One scene through each LiDAR, sheared by driving at up to 15 m/s."""
    rng = np.random.default_rng(number)
    pose, transform = scene.viewpoint(rng), optical_mount(0.0, KITTI_OFFSET)
    _, image = photograph(scene, CAMERA, pose @ np.linalg.inv(transform), rng)
    metres_a_radian, frames = rng.uniform(0, 15) / (20 * np.pi), {}
    for name in names:
        lidar, sweeps, table = LIDARS[name]
        points = np.concatenate([scan(scene, pose, lidar, table, rng) for _ in range(sweeps)])
        if lidar.is_repeating and scene.kind != "room":
            points[:, 0] += metres_a_radian * np.arctan2(points[:, 1], points[:, 0])
        frames[name] = points, CAMERA, transform, image
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, help="with a true calibration")
    parser.add_argument("--solve", action="store_true", help="in place of the check")
    parser.add_argument("--errors", type=int, default=40, help="to add to the recording")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--kind", choices=["street", "room"], help="of scene; by default, all")
    parser.add_argument("--pools", type=int, default=8, help=f"of {POOL} simulated scenes")
    parser.add_argument("--lidars", nargs="+", default=list(LIDARS), choices=LIDARS)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    trials: dict[str, Any] = {}
    if args.recording:
        read = islice(open_recording(args.recording, Choices(), Notes()).frames, POOL)
        frames = [(f.sweep.with_intensity(), f.camera, f.lidar_to_camera, f.image) for _, f in read]
        if args.solve:
            trials["recording"] = [try_solving(frames, rng) for _ in range(args.errors)]
        else:
            errors = [np.zeros(3), *(added_error(number, rng) for number in range(args.errors))]
            try_errors(frames, errors, trials.setdefault("recording", {}))
    for pool in range(0 if args.recording else args.pools):
        numbers = range(POOL * pool, POOL * (pool + 1))
        scenes = [
            simulated_frames(Scene(args.split, n, args.kind), n, args.lidars) for n in numbers
        ]
        errors = [np.zeros(3), added_error(pool, rng)]
        # The check must bear a translation that is about 1 cm out on each axis.
        shift = turn_matrix((0, 0, 0), rng.normal(0, 0.01, 3))
        for name in args.lidars:
            frames = [scene[name] for scene in scenes]
            if args.solve:
                trials.setdefault(name, []).append(try_solving(frames, rng))
            else:
                shifted = [(*each[:2], shift @ each[2], each[3]) for each in frames]
                try_errors(shifted, errors, trials.setdefault(name, {}))
    for name, found in trials.items():
        if args.solve:
            print(json.dumps({"input": name, **solver_summary(found)}))
        else:
            for way, each in found.items():
                print(json.dumps({"input": name, "frames": way, **summary(each)}))


if __name__ == "__main__":
    main()
