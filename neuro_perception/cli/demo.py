"""`neuro-perception demo`: a generated drive through the real node."""

import argparse
import importlib.util
import io
from pathlib import Path
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically

SWEEPS = 17
BEAMS = 48
ELEVATIONS_DEG = 12.0, -16.0  # Spans the camera's view.


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="send a generated drive through the ROS 2 node, and draw the result",
        description="Start the depth_completion node, send it a generated drive over DDS on "
        "loopback, and draw the last sweep with its depth and confidence. Needs ROS 2.",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("out"), metavar="DIR", help="Gets demo.png. Default: out."
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("the demo needs ROS 2: source a distribution, or run `make demo`")

    from tqdm import tqdm

    from neuro_perception.nodes.demo_drive import drive
    from neuro_perception.simulation.picture import draw_comparison
    from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

    street = Street(seed=0)
    positions_m = range(SWEEPS)  # 36 km/h at 10 Hz.
    sweeps = [
        street.sweep(position, BEAMS, elevations_deg=ELEVATIONS_DEG) for position in positions_m
    ]
    result = drive(tqdm(sweeps, desc="through the node", unit="sweep", disable=None))
    truth = street.depth(positions_m[-1], CAMERA, LIDAR_TO_CAMERA)
    picture = draw_comparison(
        sweeps[-1], CAMERA, LIDAR_TO_CAMERA, result.depth, result.confidence, truth
    )
    png = io.BytesIO()
    picture.save(png, "PNG")
    write_atomically(args.out / "demo.png", png.getvalue())
    print(
        f"{SWEEPS} sweeps of {BEAMS} beams came back as {CAMERA.width}x{CAMERA.height} depth, "
        f"in {result.pipeline_ms:.1f} ms each on the {result.backend} back end."
    )
    print(f"Picture: {args.out / 'demo.png'}")
