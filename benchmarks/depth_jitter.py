"""Plots depth error against miscalibration, in simulation, for models that differ in jitter."""

import argparse
from pathlib import Path

import numpy as np
from depth_simulated import exact_truth, frames
from matplotlib.figure import Figure

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.depth.accuracy import errors
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.training.crops import Rig

DEGREES = 0, 0.25, 0.5, 1, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="LABEL=MODEL")
    parser.add_argument("--out", type=Path, default=Path("jitter.png"))
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--frames", type=int, default=30)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    models = dict(each.split("=", 1) for each in args.models)
    completers = [DepthCompleter(DepthConfig(model=name)) for name in models.values()]
    table = np.zeros((2, len(models), len(DEGREES)))
    for frame in frames(args, "street"):
        points, camera = frame.sweep.points, frame.camera
        truth, _ = exact_truth(frame, Rig(camera, frame.lidar_to_camera).project(points))
        axis, way = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 3)))
        for column, degrees in enumerate(DEGREES):
            believed = turn_matrix(degrees * axis, 0.1 * degrees * way) @ frame.lidar_to_camera
            sparse = Rig(camera, believed).project(points)
            for row, completer in enumerate(completers):
                depth = completer.complete(points, camera, believed).depth
                table[:, row, column] += np.divide(errors(depth, sparse, truth)[:2], args.frames)
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, name, rows in zip(figure.subplots(1, 2), ("RMSE", "MAE"), table, strict=True):
        for label, row in zip(models, rows, strict=True):
            axes.plot(DEGREES, row, marker="o", label=label)
            print(f"{name:5}{label:24}", *(f"{value:6.0f}" for value in row))
        axes.set(xlabel="Error (degrees, each with 0.1 m)", ylabel=f"{name} (mm)", ylim=0)
    axes.legend()
    figure.savefig(args.out)


if __name__ == "__main__":
    main()
