"""The int8 model beside its float weights, on a folder in KITTI's depth-completion layout."""

import argparse
from pathlib import Path

import numpy as np

from neuro_perception.depth.model import SHIPPED_MODEL, load_depth_graph
from neuro_perception.depth.view import MAX_GAP_ROWS
from neuro_perception.recordings.kitti.images import load_depth
from neuro_perception.training.checkpoint import checkpoint_path, load_checkpoint
from neuro_perception.training.evaluation import compare
from neuro_perception.training.examples import make_example


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with velodyne_raw and groundtruth_depth")
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    args = parser.parse_args()
    inputs, truths = (
        map(load_depth, sorted((args.folder / name).glob("*.png")))
        for name in ("velodyne_raw", "groundtruth_depth")
    )
    no_parallax = np.zeros(3, np.float32)
    images = [
        make_example(sparse, truth, no_parallax, MAX_GAP_ROWS)
        for sparse, truth in zip(inputs, truths, strict=True)
    ]
    network = load_checkpoint(checkpoint_path(args.model))
    scores = compare(network, load_depth_graph(str(args.model)), images)
    for name, row in scores.items():
        print(f"{name:12} RMSE {row['rmse']:7.1f} mm   MAE {row['mae']:6.1f} mm")
    print(f"int8 / float RMSE: {scores['int8']['rmse'] / scores['float']['rmse']:.4f}")


if __name__ == "__main__":
    main()
