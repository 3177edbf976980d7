"""What deskewing, and joining a Livox's sweeps, do to the error against exact simulated depth."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.config import SyncConfig
from neuro_perception.depth.sync.deskew import Deskewer
from neuro_perception.depth.sync.pairing import Pairer
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import PointTimes, Sweep
from neuro_perception.sensors.transforms import Matrix, TransformTree, optical_mount, turn_matrix
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, Beams, Lidar
from neuro_perception.simulation.scenes.photo import photograph
from neuro_perception.simulation.scenes.scene import Scene

PERIOD_S, PACKETS, ODOMETRY_HZ = 0.1, 100, 50
CAMERA, MOUNT = Camera.pinhole(848, 480, 430, 430, 424, 240), optical_mount(0.0, (0.05, 0, -0.08))
START_NS = 1_700_000_000 * 10**9
SINGLE, JOINED = (1,), (1, 3, 5, 10)


class Case(NamedTuple):
    kind: str
    lidar: Lidar
    speed: float
    turn_deg_s: float
    joined: tuple[int, ...]


CASES = {
    "64 rings, street": Case("street", HDL_64, 15, 10, SINGLE),
    "32 rings, room": Case("room", Lidar(32, 1024, (-22.5, 22.5)), 0.3, 60, SINGLE),
    "Mid-360, street": Case("street", MID_360, 5, 10, JOINED),
    "Mid-360, room": Case("room", MID_360, 0.3, 30, JOINED),
}
Motion = Callable[[float], Matrix]


def moving_sweep(scene: Scene, lidar: Lidar, motion: Motion, start_s: float, seed: int) -> Sweep:
    """Each packet is cast from the pose of its own time. The stamp is that of the first."""
    beams = lidar.beams(np.random.default_rng([seed, round(-start_s / PERIOD_S) + 1]))
    shot = np.arange(len(beams.laser)) % lidar.columns
    share = shot / lidar.columns if lidar.is_repeating else (shot % 10 + shot / lidar.columns) / 10
    packet, rng = (share * PACKETS).astype(int), np.random.default_rng(seed)
    points, seconds = [], []
    for index in range(PACKETS):
        time_s, own = index * PERIOD_S / PACKETS, Beams(*(each[packet == index] for each in beams))
        points.append(lidar.sweep(scene, motion(start_s + time_s), rng, own).points)
        seconds.append(np.full(len(points[-1]), time_s, np.float32))
    times, stamp = PointTimes(np.concatenate(seconds)), START_NS + round(start_s * 1e9)
    return Sweep(np.concatenate(points), stamp, "lidar", None, lambda: times, lidar.is_repeating)


def odometry(motion: Motion, rng: np.random.Generator) -> list[Pose]:
    """It runs 1% fast, and each pose has 3 mm and 0.03 degrees of noise on each axis."""
    poses = []
    for time_s in np.arange(-1.2, 0.15, 1 / ODOMETRY_HZ):
        pose = motion(1.01 * time_s) @ turn_matrix(rng.normal(0, 0.03, 3), rng.normal(0, 0.003, 3))
        place = tuple(pose[:3, 3]), tuple(Rotation.from_matrix(pose[:3, :3]).as_quat())
        poses.append(Pose(START_NS + round(time_s * 1e9), "odom", "lidar", *place))
    return poses


def assembled(sweeps: list[Sweep], poses: list[Pose], image_ns: int, count: int) -> Sweep:
    pairer, deskewer, config = Pairer(), Deskewer(), SyncConfig(livox_sweeps=count)
    for pose in poses:
        pairer.add_pose(pose)
    for sweep in sweeps[-count:]:
        if sweep is sweeps[-1]:
            pairer.add_picture(Picture(np.empty, image_ns))
        pairing = pairer.pair(sweep, config)
        result = deskewer.apply(pairing, config, TransformTree(), "camera", MOUNT)
        assert not pairing.problems, pairing.problems
    return result


def scores(
    case: Case, scene: Scene, seed: int, completer: DepthCompleter
) -> dict[str, list[float]]:
    """MAE and RMSE on the pixels that every way fills, and the share of truth that each fills."""
    rng = np.random.default_rng(seed)
    start, image_s = scene.viewpoint(rng), rng.uniform(-0.017, 0.017)  # A camera at 30 Hz.
    along = np.array([case.speed, 0, 0])  # The street's way, whichever way the sensors look.

    def motion(time_s: float) -> Matrix:
        turn = turn_matrix((0, 0.3 * np.sin(8 * time_s), case.turn_deg_s * time_s))
        return turn_matrix((0, 0, 0), along * time_s) @ start @ turn

    starts = -PERIOD_S * np.arange(max(case.joined))[::-1]
    sweeps = [moving_sweep(scene, case.lidar, motion, each, seed) for each in starts]
    poses, image_ns = odometry(motion, rng), START_NS + round(image_s * 1e9)
    ways = {
        "at rest": moving_sweep(scene, case.lidar, lambda _: motion(image_s), 0.0, seed),
        "as measured": sweeps[-1],
        **{f"deskewed, {n}": assembled(sweeps, poses, image_ns, n) for n in case.joined},
    }
    truth, _ = photograph(scene, CAMERA, motion(image_s) @ np.linalg.inv(MOUNT), rng, 1.0)
    truth[truth > 100] = np.nan
    errors = {
        name: np.abs(completer.complete(sweep.points, CAMERA, MOUNT).depth - truth) * 1000
        for name, sweep in ways.items()
    }
    common = np.isfinite(sum(errors.values()))
    return {
        name: [
            error[common].mean(),
            np.sqrt((error[common] ** 2).mean()),
            np.isfinite(error).sum() / np.isfinite(truth).sum(),
        ]
        for name, error in errors.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--frames", type=int, default=20, help="of each case")
    args = parser.parse_args()
    completer = DepthCompleter(DepthConfig(model=args.model))
    for name, case in CASES.items():
        scenes = (Scene(args.split, number, case.kind) for number in range(args.frames))
        rows = [scores(case, scene, seed, completer) for seed, scene in enumerate(scenes)]
        print(f"{name}, {case.speed} m/s, {case.turn_deg_s} degrees/s")
        for way in rows[0]:
            mae, rmse, filled = np.mean([row[way] for row in rows], axis=0)
            print(f"  {way:13} MAE {mae:4.0f} mm, RMSE {rmse:5.0f} mm, fills {filled:.0%}")


if __name__ == "__main__":
    main()
