"""`neuro-perception calibration`: checks or finds the transform from the LiDAR to the camera."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro_perception.cli.options import EXIT_STATUSES, add_command, add_settings
from neuro_perception.cli.pipeline_flags import add_sweep_input
from neuro_perception.cli.pipeline_setup import setup_for_input
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.files import versioned
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, picture_kind, write_picture
from neuro_perception.recordings.alignment import FRAMES, MAX_SWEEPS, sample_frames

if TYPE_CHECKING:
    from neuro_perception.depth.alignment.verdict import Sample
    from neuro_perception.depth.sync.frames import SweepFrame

Outcome = tuple[dict[str, Any], list[str], list[Any]]  # The JSON, the words, and the pictures.
_DESCRIPTION = f"""\
Check the calibration of a LiDAR and a camera, by how their edges line up, or find it.
It judges up to {FRAMES} frames together, spread over the first {MAX_SWEEPS} sweeps.
"""
_EPILOG = f"""\
examples:
  neuro-perception calibration drive.mcap --overlay edges.png
  neuro-perception calibration kitti/2011_09_26 --json
  neuro-perception calibration drive.mcap --solve --overlay before-after.png

{EXIT_STATUSES}
The verdict does not change the exit status.
"""


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "calibration",
        run,
        "check or find a recording's LiDAR-to-camera transform",
        _DESCRIPTION,
        _EPILOG,
        "INPUT [options]",
    )
    add_sweep_input(parser)
    parser.add_argument(
        "--solve",
        action="store_true",
        help="Find the rotation and the translation, from a guess within 10 degrees and 0.3 m.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON instead of words.")
    parser.add_argument(
        "--overlay",
        metavar="PNG",
        type=Path,
        help="Draw the last frame's edges on its image, and below it any correction.",
    )
    add_settings(parser, DepthConfig, ["image"])


def run(args: argparse.Namespace, notes: Notes) -> None:
    from PIL import Image

    from neuro_perception.recordings.recording import open_recording

    if args.overlay:
        if args.overlay.suffix.lower() != ".png":
            raise InputError(f"--overlay names a .png file, not {args.overlay}")
        claim(args.overlay, picture_kind("calibration"), [args.input])
    setup = setup_for_input(args, "depth", notes)
    recording = open_recording(args.input, setup.choices, notes)
    frames, last = sample_frames(recording, args.input, setup.depth, notes)
    if not all(
        np.allclose(each.lidar_to_camera, last.lidar_to_camera, atol=2e-3) for each in frames
    ):
        notes.remark(
            "the frames' calibrations differ: the error is the one they share, "
            "and the transform is the last frame's"
        )
    report, lines, panels = (_solved if args.solve else _checked)(frames, last)
    if args.overlay:
        write_picture(args.overlay, Image.fromarray(np.vstack(panels)), "calibration")
    report = versioned("calibration") | report | {"frames": len(frames), "warnings": notes.messages}
    print(json.dumps(report, indent=2) if args.json else "\n".join(lines))


def _checked(frames: list["Sample"], last: "SweepFrame") -> Outcome:
    from neuro_perception.depth.alignment.advice import corrected_values, seven_numbers
    from neuro_perception.depth.alignment.overlay import draw_overlay
    from neuro_perception.depth.alignment.verdict import AXES, judge

    found, given = judge(frames), last.cloud_to_camera
    angles = {
        "error_deg": found.known_error_deg,
        "estimate_deg": found.estimate_deg,
        "doubt_deg": found.doubt_deg,
    }
    report = {
        "status": found.status,
        "reason": found.reason,
        **{name: _by_axis(AXES, each) if each else None for name, each in angles.items()},
        "cause": found.cause,
        "remedy": found.remedy,
        "lidar_to_camera": seven_numbers(found.correction @ given),
        "correction": found.correction.round(7).tolist(),
    }
    lines = [f"{found.status} ({_count(frames)}): {found.reason}"]
    lines += corrected_values(found, given, last.sweep.frame_id, last.camera.frame_id)
    lines += [f"What to do: {found.remedy}."] * (found.cause not in ("", "rotation"))
    mends = [None, found] if found.status == "misaligned" else [None]
    return report, lines, [draw_overlay(frames[-1], mend) for mend in mends]


def _solved(frames: list["Sample"], last: "SweepFrame") -> Outcome:
    from neuro_perception.depth.alignment.advice import seven_numbers, transform_lines
    from neuro_perception.depth.alignment.match import Match
    from neuro_perception.depth.alignment.overlay import draw_match
    from neuro_perception.depth.alignment.solver import AXES, solve
    from neuro_perception.depth.alignment.verdict import REMEDIES, judge

    if not (found := solve([each.evidence for each in frames])):
        verdict = judge(frames)
        if verdict.is_gross or (verdict.status == "unknown" and verdict.cause != "mismatch"):
            why = f"{verdict.reason.removeprefix('cannot tell: ')}; {verdict.remedy}"
        else:
            why = f"check the guess and the clocks, or {REMEDIES['weak edges']}"
        raise InputError(f"no transform near the guess clearly fits: {why}")
    transform = found.correction @ last.cloud_to_camera
    report = {
        "status": "solved",
        "change": _by_axis(AXES, found.step),
        "uncertainty": _by_axis(AXES, found.uncertainty),
        "lidar_to_camera": seven_numbers(transform),
        "correction": found.correction.round(7).tolist(),
    }
    lines = [f"solved ({_count(frames)}). The change to the guess, in the camera's optical axes:"]
    units = ["degrees"] * 3 + ["m"] * 3
    for axis, step, doubt, unit in zip(AXES, found.step, found.uncertainty, units, strict=True):
        known = f"{step:+7.3f} +/- {doubt:.3f} {unit}"
        lines.append(
            f"  {axis:6}{'left alone: the data does not show it' if np.isnan(doubt) else known}"
        )
    lines += transform_lines(transform, last.sweep.frame_id, last.camera.frame_id)
    after = Match(frames[-1].evidence, found.correction @ last.lidar_to_camera)
    return report, lines, [draw_match(frames[-1].match), draw_match(after)]


def _by_axis(axes: Iterable[str], values: Any) -> dict[str, float | None]:
    pairs = zip(axes, values, strict=True)
    return {axis: None if np.isnan(each) else round(float(each), 3) for axis, each in pairs}


def _count(frames: list["Sample"]) -> str:
    return f"{len(frames)} frame{'s' * (len(frames) > 1)}"
