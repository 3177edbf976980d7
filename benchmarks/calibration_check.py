"""The calibration check with known errors added, on simulated scenes or on a recording."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.depth.alignment.check import gather
from neuro_perception.depth.alignment.verdict import Alignment, judge
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, OS1_128, VLP_16
from neuro_perception.simulation.scenes.scene import Scene

Frame = tuple[Any, Any, Any, Any]  # Points, camera, true transform and image.
Trial = tuple[np.ndarray, Alignment]  # The error that was added, and the verdict.

POOL = 8
SMALLEST_DEG, LARGEST_DEG = np.array([0.5, 0.5, 1.5]), 3.0
LIDARS = {  # With the number of sweeps that make a frame.
    "64 rings": (HDL_64, 1),
    "32 rings": (replace(HDL_64, lasers=32, elevations_deg=(-30.7, 10.7), crowding=0.0), 1),
    "16 rings": (VLP_16, 1),
    "OS1-128": (OS1_128, 1),
    "Mid-360": (MID_360, 1),
    "Mid-360, 5 sweeps": (MID_360, 5),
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
    turns = [found.correction @ turn_matrix(error) for error, found in flagged]
    left = np.degrees([np.arccos(min((np.trace(turn) - 2) / 2, 1)) for turn in turns])
    axes = np.reshape([np.abs(found.error_deg - error) for error, found in flagged], (-1, 3))
    return {
        "true calibrations": len(true),
        "called aligned": sum(found.status == "aligned" for found in true),
        "false alarms": sum(found.status == "misaligned" for found in true),
        "errors added": len(wrong),
        "flagged": len(flagged),
        "missed as aligned": sum(found.status == "aligned" for _, found in wrong),
        "left within 0.25 deg": int((left <= 0.25).sum()),
        "each axis within 0.25 deg": int((axes <= 0.25).all(axis=1).sum()),
        "left, median and worst": np.percentile(left, [50, 100]).round(2).tolist() if turns else [],
        "median pitch, yaw, roll": np.median(axes, axis=0).round(2).tolist() if turns else [],
    }


def simulated_frames(split: str, number: int) -> dict[str, Frame]:
    """One scene through each LiDAR, sheared by driving at up to 15 m/s, and 1 cm out of place."""
    scene, rng = Scene(split, number), np.random.default_rng(number)
    pose = scene.viewpoint(rng)
    shot = simulate_frame(scene, number, pose=pose)
    transform = turn_matrix((0, 0, 0), rng.normal(0, 0.01, 3)) @ shot.lidar_to_camera
    metres_a_radian, frames = rng.uniform(0, 15) / (20 * np.pi), {}
    for name, (lidar, sweeps) in LIDARS.items():
        beams = [lidar.beams(rng, half_angle=1.0) for _ in range(sweeps)]
        points = np.concatenate([lidar.sweep(scene, pose, rng, each).points for each in beams])
        if lidar.is_repeating and scene.kind != "room":
            points[:, 0] += metres_a_radian * np.arctan2(points[:, 1], points[:, 0])
        frames[name] = points, shot.camera, transform, shot.image
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path, help="with a true calibration")
    parser.add_argument("--errors", type=int, default=40, help="to add to the recording")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--pools", type=int, default=8, help=f"of {POOL} simulated scenes")
    args, rng, trials = parser.parse_args(), np.random.default_rng(0), {}
    if args.recording:
        read = zip(
            range(POOL), open_recording(args.recording, Choices(), Notes()).frames, strict=False
        )
        frames = [(f.sweep.points, f.camera, f.lidar_to_camera, f.image) for _, (_, f) in read]
        errors = [np.zeros(3), *(added_error(number, rng) for number in range(args.errors))]
        try_errors(frames, errors, trials.setdefault("recording", {}))
    for pool in range(0 if args.recording else args.pools):
        scenes = [simulated_frames(args.split, POOL * pool + index) for index in range(POOL)]
        errors = [np.zeros(3), added_error(pool, rng)]
        for name in LIDARS:
            try_errors([scene[name] for scene in scenes], errors, trials.setdefault(name, {}))
    for name, ways in trials.items():
        for way, found in ways.items():
            print(json.dumps({"input": name, "frames": way, **summary(found)}))


if __name__ == "__main__":
    main()
