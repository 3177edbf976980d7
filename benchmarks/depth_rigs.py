"""Depth models beside the baseline on real rigs: errors, holes, confidence, image and `extend`.

A rig is a folder. Its rig.json has a pinhole `camera` and a list `lidar_to_camera`. Each frame is
NNN.npz, with `xyz`, `held_out` and perhaps `ring`, and perhaps NNN.jpg.
"""

import argparse
import collections
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from qhull_baseline import qhull_triangulated

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.accuracy import errors, tenths
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.rings import hidden_pixels
from neuro_perception.training.crops import Rig

COLUMNS = "rmse", "mae", "holes", "sure", "sure_wrong", "camera", "outer_right", "outer_wrong"
MAX_DEPTH_M = 150
MIN_PIXELS = 200


def views(folder: Path) -> Iterator[tuple[dict[str, Any], Any, Rig]]:
    about = json.loads((folder / "rig.json").read_text())
    for path in sorted(folder.glob("*.npz")):
        picture = path.with_suffix(".jpg")
        image = np.asarray(PIL.Image.open(picture)) if picture.exists() else None
        for pose in about["lidar_to_camera"]:
            yield dict(np.load(path)), image, Rig(Camera.pinhole(**about["camera"]), np.array(pose))


def split(points: Image, is_truth: Any, rig: Rig) -> tuple[Image, Image]:
    """The input and the truth, which leaves out returns that the camera cannot see."""
    sparse, both = (rig.project(each) for each in (points[~is_truth], points))
    sparse[sparse > MAX_DEPTH_M] = both[both > MAX_DEPTH_M] = 0
    both[hidden_pixels(both)] = 0
    return sparse, both * (sparse == 0)


def outer_rings(frame: dict[str, Any], rig: Rig) -> Any:
    """The lowest and the highest sixth of the rings in view, and all beyond them."""
    ring = frame["ring"]
    seen = [each for each in np.unique(ring) if rig.project(frame["xyz"][ring == each]).any()]
    return (ring < seen[len(seen) // 6]) | (ring > seen[-1 - len(seen) // 6])


def score(folder: Path, model: str) -> tuple[dict[str, float], Any]:
    """A rig's row, and its table of confidence."""
    plain, extended = (
        DepthCompleter(DepthConfig(model=model, guided=True, extend=each)) for each in (False, True)
    )
    found, table = collections.defaultdict(list), np.zeros((3, 10))
    for frame, image, rig in views(folder):
        points, held_out = frame["xyz"], frame["held_out"]
        sparse, truth = split(points, held_out, rig)
        if min(np.count_nonzero(sparse), np.count_nonzero(known := truth > 0)) < MIN_PIXELS:
            continue
        given = points[~held_out], rig.camera, rig.pose
        ours, baseline = plain.complete(*given), qhull_triangulated(sparse, known)
        depths = {"ours": ours.depth, "baseline": baseline}
        depths |= {} if image is None else {"guided": plain.complete(*given, image).depth}
        for name, depth in depths.items():
            found[name].append(errors(depth, sparse, truth)[:2])
        is_right = np.abs(ours.depth - truth) <= 0.1 * truth
        valid = known & (ours.depth > 0)
        table += tenths(ours.confidence[valid], is_right[valid])
        found["holes"].append(~valid[baseline > 0])
        found["sure"].append(ours.confidence[known] >= 0.95)
        found["sure_wrong"].append(~is_right[known & (ours.confidence >= 0.95)])
        if "ring" in frame:
            truth = split(points, outer := outer_rings(frame, rig), rig)[1]
            ours = extended.complete(points[~outer], rig.camera, rig.pose, image)
            off = np.abs(ours.depth[truth > 0] / truth[truth > 0] - 1)
            is_claimed = ours.confidence[truth > 0] >= 0.5
            found["outer_right"].append(is_claimed & (off <= 0.1))
            found["outer_wrong"].append(is_claimed & (off > 0.25))
    row = {name: np.concatenate(found[name]).mean() for name in COLUMNS if name in found}
    means = np.mean(found["ours"], axis=0)
    row["rmse"], row["mae"] = means / np.mean(found["baseline"], axis=0)
    if "guided" in found:
        row["camera"] = np.mean(found["guided"], axis=0)[1] / means[1]
    return row, table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a rig, or a folder of rigs")
    parser.add_argument("--model", default="")
    args = parser.parse_args()
    folders = [path.parent for path in sorted(args.folder.rglob("rig.json"))]
    rows, tables = zip(*(score(folder, args.model) for folder in folders), strict=True)
    mean = {name: np.mean([row[name] for row in rows if name in row] or np.nan) for name in COLUMNS}
    print(f"{'':24}", *(f"{name:>11}" for name in COLUMNS))
    for name, row in zip([*(each.name for each in folders), "mean"], [*rows, mean], strict=True):
        print(f"{name:24}", *(f"{row.get(column, np.nan):11.3f}" for column in COLUMNS))
    for pixels, claimed, right in np.sum(tables, axis=0).T:
        if pixels:
            print(
                f"{pixels:8.0f} pixels claim {claimed / pixels:.3f}: {right / pixels:.3f} are right"
            )


if __name__ == "__main__":
    main()
