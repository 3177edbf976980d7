"""`neuro-perception calibration`: is the rotation from the LiDAR to the camera right?"""

import argparse
import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro_perception.cli.options import EXIT_STATUSES, add_command, add_settings
from neuro_perception.cli.pipeline_flags import add_sweep_input
from neuro_perception.cli.pipeline_setup import setup_for_input
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.files import versioned, write_atomically
from neuro_perception.notes import Notes
from neuro_perception.recordings.alignment import FRAMES, MAX_SWEEPS, sample_frames
from neuro_perception.sensors.transforms import Matrix, quaternion_of

if TYPE_CHECKING:
    from neuro_perception.depth.alignment.evidence import Evidence
    from neuro_perception.depth.alignment.verdict import Alignment

_DESCRIPTION = f"""\
Check the rotation from the LiDAR to the camera, by how depth edges and image edges line up.
It judges up to {FRAMES} frames together, spread over the first {MAX_SWEEPS} sweeps.
"""
_EPILOG = f"""\
examples:
  neuro-perception calibration drive.mcap --overlay edges.png
  neuro-perception calibration kitti/2011_09_26 --json

{EXIT_STATUSES}
The verdict does not change the exit status.
"""


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "calibration",
        run,
        "check a recording's LiDAR-to-camera rotation against its images",
        _DESCRIPTION,
        _EPILOG,
        "INPUT [options]",
    )
    add_sweep_input(parser)
    parser.add_argument("--json", action="store_true", help="Print JSON instead of words.")
    parser.add_argument(
        "--overlay",
        metavar="PNG",
        type=Path,
        help="Draw the last frame's depth edges on its image; if misaligned, corrected below it.",
    )
    add_settings(parser, DepthConfig, ["image"])


def run(args: argparse.Namespace, notes: Notes) -> None:
    from neuro_perception.depth.alignment.verdict import AXES, judge
    from neuro_perception.recordings.recording import open_recording

    if args.overlay:
        _check_overlay(args.overlay, args.input)
    setup = setup_for_input(args, "depth", notes)
    recording = open_recording(args.input, setup.choices, notes)
    frames = sample_frames(recording, args.input, setup.depth, notes)
    found, given = judge(frames), frames[-1].lidar_to_camera
    if not all(np.allclose(frame.lidar_to_camera, given, atol=2e-3) for frame in frames):
        notes.remark(
            "the frames' calibrations differ: the error is the one they share, "
            "and the transform is the last frame's"
        )
    if args.overlay:
        _write_overlay(args.overlay, frames[-1], found)
    transform = _numbers(found.correction @ given)
    if args.json:
        error = {axis: round(angle, 3) for axis, angle in zip(AXES, found.error_deg, strict=True)}
        report = {
            "status": found.status,
            "reason": found.reason,
            "error_deg": None if found.status == "unknown" else error,
            "frames": found.frames,
            "lidar_to_camera": transform,
            "correction": found.correction.round(7).tolist(),
            "warnings": notes.messages,
        }
        print(json.dumps(versioned("calibration") | report, indent=2))
    else:
        print(f"{found.status} ({found.frames} frame{'s' * (found.frames > 1)}): {found.reason}")
        if found.status == "misaligned":
            print("Corrected: --lidar-to-camera", *(f"{number:.6f}" for number in transform))


def _numbers(transform: Matrix) -> list[float]:
    """x y z qx qy qz qw."""
    return [round(float(number), 7) for number in (*transform[:3, 3], *quaternion_of(transform))]


def _check_overlay(overlay: Path, source: Path) -> None:
    if overlay.suffix.lower() != ".png" or overlay.is_dir():
        raise InputError(f"--overlay names a .png file, not {overlay}")
    # KITTI's images lie in folders below the input.
    if overlay.exists() and source.resolve() in overlay.resolve().parent.parents:
        raise InputError(f"--overlay would overwrite {overlay}, which is inside the input")


def _write_overlay(path: Path, frame: "Evidence", found: "Alignment") -> None:
    from PIL import Image

    from neuro_perception.depth.alignment.overlay import draw_overlay

    panels = [draw_overlay(frame)]
    if found.status == "misaligned":
        panels.append(draw_overlay(frame, found))
    data = io.BytesIO()
    Image.fromarray(np.vstack(panels)).save(data, "PNG")
    write_atomically(path, data.getvalue())
