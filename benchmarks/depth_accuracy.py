"""A depth model beside the baseline, on folders in KITTI's depth-completion layout."""

import argparse
from pathlib import Path

import numpy as np
from qhull_baseline import qhull_triangulated

from neuro_perception import Camera, DepthCompleter, DepthConfig, DepthImage
from neuro_perception.depth.accuracy import Image, errors
from neuro_perception.recordings.kitti.images import load_depth


def cloud_shares(result: DepthImage, truth: Image) -> tuple[float, float]:
    """The share of truth pixels that the cloud keeps, and of those, the share off by over 10%."""
    points = result.cloud()[:, :3]
    x, y = np.rint(np.reshape(result.camera.k, (3, 3))[:2] @ points.T / points[:, 2]).astype(int)
    true, found = truth[y, x], points[:, 2]
    wrong = (np.abs(found - true) > 0.1 * true)[true > 0]
    return len(wrong) / np.count_nonzero(truth > 0), float(wrong.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", default="")
    args = parser.parse_args()
    completer = DepthCompleter(DepthConfig(model=args.model))
    print("Set, RMSE and MAE in mm; over the baseline's: RMSE, MAE, iRMSE, iMAE, off by over 10%")
    for folder in args.folders:
        names = "velodyne_raw", "groundtruth_depth", "intrinsics"
        scores, clouds = [], []
        for *images, k in zip(*(sorted((folder / name).iterdir()) for name in names), strict=True):
            sparse, truth = map(load_depth, images)
            result = completer.complete_sparse(sparse, Camera(*sparse.shape[::-1], np.loadtxt(k)))
            depths = result.depth, qhull_triangulated(sparse, truth > 0)
            scores.append([errors(depth, sparse, truth) for depth in depths])
            clouds.append(cloud_shares(result, truth))
        (ours, baseline), (kept, wrong) = np.mean(scores, axis=0), np.mean(clouds, axis=0)
        ratios = " ".join(f"{ratio:.3f}" for ratio in ours / baseline)
        print(f"{folder.name:12} {ours[0]:5.0f} {ours[1]:4.0f}; {ratios}", end="; ")
        print(f"the cloud keeps {kept:.1%}, of which {wrong:.2%} are off")


if __name__ == "__main__":
    main()
