"""`neuro-perception demo`: generated events and a generated drive through the real nodes."""

import argparse
import importlib.util
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import add_command, add_out
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, locked, picture_kind, write_picture

SWEEPS = 17
BEAMS = 48
ELEVATIONS_DEG = 12.0, -16.0  # Spans the camera's view.
_SIZES = {"demo.png": (2492, 820), "events.png": (1390, 260)}


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "demo",
        run,
        "send generated events and sweeps through the ROS 2 nodes, and draw the results",
        "Start the nodes, send them simulated gestures, a flying ball and a LiDAR "
        "drive over DDS on loopback, and draw what comes back. Needs ROS 2.",
        "",
    )
    add_out(parser, "Gets events.png and demo.png.", "DIR", default="out")


def run(args: argparse.Namespace, notes: Notes) -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("the demo needs ROS 2: source a distribution, or run `make demo`")
    for name, size in _SIZES.items():
        claim(args.out / name, picture_kind("demo", size))
    with locked(args.out):
        _depth_half(args.out)
        _event_half(args.out)


def _save(picture: Any, path: Path) -> None:
    write_picture(path, picture, "demo")
    print(f"Picture: {path}")


def _event_half(out: Path) -> None:
    if importlib.util.find_spec("event_camera_msgs") is None:
        raise InputError("the demo needs event_camera_msgs: run rosdep install, or `make demo`")

    from neuro_perception.demo.pictures import draw_panels
    from neuro_perception.demo.scenes import show

    panels = show()
    print(f"The event nodes saw: {'; '.join(panel.caption for panel in panels)}.")
    _save(draw_panels(panels), out / "events.png")


def _depth_half(out: Path) -> None:
    from tqdm import tqdm

    from neuro_perception.demo.pictures import draw_comparison
    from neuro_perception.demo.scenes import drive
    from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

    street = Street(seed=0)
    positions_m = range(SWEEPS)  # 36 km/h at 10 Hz.
    sweeps = [
        street.sweep(position, BEAMS, top_to_bottom_deg=ELEVATIONS_DEG) for position in positions_m
    ]
    result = drive(tqdm(sweeps, desc="through the node", unit="sweep", disable=None))
    truth = street.depth(positions_m[-1], CAMERA, LIDAR_TO_CAMERA)
    picture = draw_comparison(
        sweeps[-1], CAMERA, LIDAR_TO_CAMERA, result.depth, result.confidence, truth
    )
    print(
        f"{SWEEPS} sweeps of {BEAMS} beams came back as {CAMERA.width}x{CAMERA.height} depth, "
        f"in {result.pipeline_ms:.1f} ms each on the {result.backend} back end."
    )
    _save(picture, out / "demo.png")
