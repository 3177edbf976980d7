"""A depth model against the simulator's truth and sky, and the removal of see-through returns."""

import argparse
from collections.abc import Iterator

import numpy as np
from qhull_baseline import qhull_triangulated
from scipy.ndimage import distance_transform_edt

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.accuracy import errors
from neuro_perception.depth.completion.stages import Image
from neuro_perception.simulation.scenes.frames import KITTI_OFFSET, SimulatedFrame, simulate_frame
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, OS1_128, VLP_16, Lidar
from neuro_perception.simulation.scenes.scene import Scene
from neuro_perception.training.crops import Rig
from neuro_perception.training.examples import make_example

SMALL_RIG = {"camera": Camera.pinhole(848, 480, 430, 430, 424, 240), "offset": (0.05, 0, -0.08)}
CASES = {
    "64 rings, street": ("street", {"lidar": HDL_64}),
    "16 rings, street": ("street", {"lidar": VLP_16}),
    "Mid-360, street": ("street", {"lidar": MID_360, **SMALL_RIG}),
    "Mid-360, room": ("room", {"lidar": MID_360, **SMALL_RIG}),
    "32 rings, room": ("room", {"lidar": Lidar(32, 1024, (-22.5, 22.5)), **SMALL_RIG}),
    "128 rings, drone": ("aerial", {"lidar": OS1_128, **SMALL_RIG}),
}
OFFSETS = {"above": (0, 0, -0.5), "beside": (0, 0.5, 0), "behind": (0.5, 0, 0)}
MAX_TRUTH_M = 100
OPEN_SKY_DEG = 1.0  # From any surface.


def frames(args: argparse.Namespace, kind: str, **rig: object) -> Iterator[SimulatedFrame]:
    for number in range(args.frames):
        scene = Scene(args.split, number, kind)
        # The camera takes the viewpoint, so that a low one does not put it under the road.
        pose = scene.viewpoint(np.random.default_rng(number))
        pose[:3, 3] -= pose[:3, :3] @ rig.get("offset", KITTI_OFFSET)
        yield simulate_frame(scene, number, pose=pose, **rig)


def exact_truth(frame: SimulatedFrame, sparse: Image) -> tuple[Image, Image]:
    """Every second pixel that the baseline's triangles cover, and the baseline there."""
    wanted = np.zeros(sparse.shape, bool)
    wanted[::2, ::2] = frame.depth[::2, ::2] < MAX_TRUTH_M
    baseline = qhull_triangulated(sparse, wanted)
    return np.where(baseline > 0, frame.depth, 0), baseline


def compared(frame: SimulatedFrame, completer: DepthCompleter) -> list[tuple[float, ...]]:
    """Our RMSE and MAE and the baseline's; then both again, on the pixels that we fill."""
    sparse = Rig(frame.camera, frame.lidar_to_camera).project(frame.sweep.points)
    truth, baseline = exact_truth(frame, sparse)
    ours = completer.complete(frame.sweep.points, frame.camera, frame.lidar_to_camera).depth
    truths = truth, np.where(ours > 0, truth, 0)
    return [errors(depth, sparse, each)[:2] for each in truths for depth in (ours, baseline)]


def sky_filled(frame: SimulatedFrame, completer: DepthCompleter) -> list[list[int]]:
    """Of all sky and of open sky: its pixels, those with a depth, and those with `extend` too."""
    given = frame.sweep.points, frame.camera, frame.lidar_to_camera, frame.image
    extended, is_sky = completer.complete(*given), np.isnan(frame.depth)
    is_open = distance_transform_edt(is_sky) > frame.camera.k[0] * np.radians(OPEN_SKY_DEG)
    filled = is_sky, extended.unextended().depth > 0, extended.depth > 0
    return [[int(each[sky].sum()) for each in filled] for sky in (is_sky, is_open)]


def removals(frame: SimulatedFrame) -> list[int]:
    """See-through returns and those of them removed, then the same for visible ones.

    A return is see-through when the camera's line to it is blocked over a tenth of the way before
    it, by anything but glass.
    """
    rig, points = Rig(frame.camera, frame.lidar_to_camera), frame.sweep.points
    sparse = rig.project(points)
    make_example(*rig.crop(sparse, sparse))  # Erases the hidden returns.
    optical = points @ rig.pose[:3, :3].T + rig.pose[:3, 3]
    z = optical[:, 2]
    x, y = np.rint(np.reshape(rig.camera.k, (3, 3))[:2] @ optical.T / z.clip(1e-3)).astype(int)
    inside = (z > 0.1) & (x >= 0) & (x < rig.camera.width) & (y >= 0) & (y < rig.camera.height)
    is_removed = sparse[y[inside], x[inside]] < 0.9 * z[inside]
    is_through = (frame.hidden_by_m > 0.1 * np.linalg.norm(optical, axis=1))[inside]
    return [int(each.sum()) for m in (is_through, ~is_through) for each in (m, m & is_removed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--frames", type=int, default=20, help="of each case")
    args = parser.parse_args()
    completer = DepthCompleter(DepthConfig(model=args.model))
    extending = DepthCompleter(DepthConfig(model=args.model, extend=True))
    for name, (kind, rig) in CASES.items():
        found = [
            (compared(f, completer), sky_filled(f, extending)) for f in frames(args, kind, **rig)
        ]
        rows = np.mean([each for each, _ in found], axis=0)
        everywhere, filled = (rows[::2] / rows[1::2]).round(2)
        print(f"{name:18} RMSE and MAE in mm {rows[0].round()}", end="; ")
        print(f"over the baseline's {everywhere}; the same where we fill {filled}")
        counts = np.sum([each for _, each in found], axis=0)
        for sky, (pixels, plain, extended) in zip(("all", "open"), counts, strict=True):
            if pixels and kind == "street":
                print(f"{'':18} {sky} sky with a depth: {plain / pixels:.1%}", end="; ")
                print(f"with extend and the image {extended / pixels:.1%}")
    for name, offset in OFFSETS.items():
        counts = np.sum([removals(f) for f in frames(args, "street", offset=offset)], axis=0)
        print(f"LiDAR 0.5 m {name}: {counts[1] / counts[0]:.1%} of {counts[0]} see-through", end="")
        print(f" returns removed, and {counts[3] / counts[2]:.2%} of {counts[2]} visible ones")


if __name__ == "__main__":
    main()
