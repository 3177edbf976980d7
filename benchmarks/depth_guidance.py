"""Image guidance against LiDAR alone, on the simulator's exact truth, with good and bad images."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.stages import Image
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import SimulatedFrame, simulate_frame
from neuro_perception.simulation.scenes.scene import Scene

MAX_TRUTH_M = 100


def exposed(image: Rgb, light: float, rng: np.random.Generator) -> Rgb:
    """With the simulated camera's response and noise."""
    noise = 2 * rng.standard_normal(image.shape, np.float32)
    return (image * np.float32(light ** (1 / 1.8)) + noise).clip(0, 255).astype(np.uint8)


def depths(
    frame: SimulatedFrame, completer: DepthCompleter, rng: np.random.Generator
) -> Iterator[tuple[str, Image, Image]]:
    """Each case's name, and its depth without and with the image."""
    points, pose, image = frame.sweep.points, frame.lidar_to_camera, frame.image
    images = {
        "day": image,
        "mono": image[..., 1],
        "night, 1/1000 of the light": exposed(image, 0.001, rng),
        "overexposed 30 times": exposed(image, 30, rng),
        "blurred over 15 pixels": uniform_filter(image, (15, 15, 1)),
        "mirrored: a wrong image": image[:, ::-1],
    }
    alone = completer.complete(points, frame.camera, pose).depth
    for name, each in images.items():
        yield name, alone, completer.complete(points, frame.camera, pose, each).depth
    axis = rng.normal(size=3)
    others = {
        "calibration off by 0.5 degrees": (
            points,
            turn_matrix(0.5 * axis / np.linalg.norm(axis)) @ pose,
        ),
        "16 rings": (points[frame.sweep.ring % 4 == 0], pose),
    }
    for name, (points, pose) in others.items():
        yield (
            name,
            *(completer.complete(points, frame.camera, pose, i).depth for i in (None, image)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--frames", type=int, default=200, help="each of another scene")
    args = parser.parse_args()
    completer = DepthCompleter(DepthConfig(model=args.model, guided=True))
    rows: dict[str, list[list[float]]] = {}
    for number in range(args.frames):
        frame = simulate_frame(Scene(args.split, number), number)
        for name, *pair in depths(frame, completer, np.random.default_rng(number)):
            known = (frame.depth < MAX_TRUTH_M) & (pair[0] > 0)
            if known.any():
                errors = 1e3 * np.abs([depth[known] - frame.depth[known] for depth in pair])
                rows.setdefault(name, []).append([*errors.mean(1), *(errors**2).mean(1) ** 0.5])
    print(f"{'':32}frames  MAE mm: alone  guided  ratio  RMSE ratio  frames 1% worse")
    for name, frames in rows.items():
        alone, guided, rmse_alone, rmse_guided = np.mean(frames, axis=0)
        worse = sum(row[1] > 1.01 * row[0] for row in frames)
        print(f"{name:32}{len(frames):6}{alone:15.1f}{guided:8.1f}{guided / alone:7.3f}", end="")
        print(f"{rmse_guided / rmse_alone:12.3f}{worse:17}")


if __name__ == "__main__":
    main()
