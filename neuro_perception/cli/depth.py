"""`neuro-perception depth`: a recording in, depth and confidence PNGs out."""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro_perception import __version__
from neuro_perception.cli.options import INCOMPLETE, add_settings, settings_from
from neuro_perception.cli.warnings import warn
from neuro_perception.depth.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.recordings.frames import Choices, Frame, Recording, SparseFrame
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.transforms import Matrix, checked_transform, transform_matrix

if TYPE_CHECKING:
    from neuro_perception.depth.completer import DepthCompleter, DepthImage
    from neuro_perception.recordings.depth_folder import DepthFolder

_DESCRIPTION = """\
Turn each LiDAR sweep of a recording into a dense depth image.

  DIR/depth/       16-bit PNGs as in KITTI: metres = value / 256, and 0 is invalid
  DIR/confidence/  16-bit PNGs: confidence = value / 65535
  DIR/depth_run.json  the settings, each frame's stamp, and what was skipped
"""
_EPILOG = """\
examples:
  neuro-perception depth drive.mcap --out result
  neuro-perception depth kitti/2011_09_26 --out result
  neuro-perception depth drive.bag --out result --camera camera.yaml \\
      --lidar-to-camera 0 -0.08 -0.27  0.5 -0.5 0.5 0.5

exit status: 0 done; 1 failed; 2 bad usage; 3 done, but part of the input was unusable
"""


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the command."""
    parser = subparsers.add_parser(
        "depth",
        help="turn a bag or KITTI folder into dense depth PNGs",
        usage="%(prog)s INPUT --out DIR [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    # Before Python 3.14, argparse takes a number such as -7.5e-03 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=Path,
        help="A ROS 1 bag; a rosbag2 folder, .mcap or .db3; a KITTI raw, object or "
        "depth-completion folder; or .bin, .npy or .npz sweeps.",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="Where to write.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Remove PNGs of another input from DIR's folders."
    )
    parser.add_argument("--quiet", action="store_true", help="Print only warnings and errors.")
    _add_input_flags(parser)
    names = [name for name in DepthConfig.describe() if not name.startswith("cloud_")]
    add_settings(parser.add_argument_group("pipeline"), DepthConfig, names)


def _add_input_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("calibration, in place of the recording's")
    group.add_argument("--camera", metavar="YAML", help="A ROS or OpenCV camera calibration.")
    group.add_argument(
        "--lidar-to-camera",
        metavar="N",
        nargs="+",
        help="The transform of LiDAR points into the camera's optical frame: x y z qx qy qz qw, "
        "or a 3x4 or 4x4 matrix row by row. In metres.",
    )
    group = parser.add_argument_group("choices within a recording")
    group.add_argument(
        "--points-topic", metavar="TOPIC", help="The PointCloud2 topic, if there are several."
    )
    group.add_argument(
        "--camera-info-topic", metavar="TOPIC", help="The CameraInfo topic, if there are several."
    )
    group.add_argument(
        "--camera-frame", metavar="FRAME", help="The camera's optical frame, if not CameraInfo's."
    )
    group.add_argument(
        "--kitti-camera",
        type=int,
        choices=range(4),
        default=Choices.kitti_camera,
        help="0 and 1 are left and right grey, 2 and 3 left and right colour. Default: 2.",
    )


def run(args: argparse.Namespace) -> int:
    """Run the command and return its exit status."""

    from neuro_perception.depth.completer import DepthCompleter
    from neuro_perception.recordings.depth_folder import DepthFolder
    from neuro_perception.recordings.recording import open_recording

    config, choices = settings_from(args, DepthConfig), _choices(args)
    completer = DepthCompleter(config)
    notes = Notes(warn)
    recording = open_recording(args.input, choices, notes)
    folder = DepthFolder(args.out, args.input, recording.names, args.overwrite)
    frames = _convert(recording, completer, folder, notes, args.quiet)
    written = [frame for frame in frames if "skipped" not in frame]
    if not written:
        reason = frames[-1]["skipped"] if frames else "none can be read"
        raise InputError(f"no usable sweep in {args.input}: {reason}")
    report = {"version": __version__, "backend": completer.backend}
    details = {"settings": dataclasses.asdict(config), "warnings": notes.messages, "frames": frames}
    folder.write_report({**report, **details})
    if not any(frame["returns"] for frame in written):
        raise InputError(
            "every image is blank: the sweeps are empty, or no point falls inside the image. Check "
            "that the transform leads into the camera's optical frame (x right, y down, z forward)"
        )
    if skipped := len(frames) - len(written):
        summary = f"skipped {skipped:,} of {len(frames):,} frames; {folder.report_path} names them"
        warn(summary)
    if not args.quiet:
        plural = "" if len(written) == 1 else "s"
        print(f"Wrote {len(written):,} depth image{plural} to {args.out} ({completer.backend}).")
    return INCOMPLETE if notes.incomplete else 0


def _choices(args: argparse.Namespace) -> Choices:
    return Choices(
        camera=load_camera(args.camera) if args.camera else None,
        lidar_to_camera=_transform(args.lidar_to_camera) if args.lidar_to_camera else None,
        points_topic=args.points_topic,
        camera_info_topic=args.camera_info_topic,
        camera_frame=args.camera_frame,
        kitti_camera=args.kitti_camera,
    )


def _transform(words: list[str]) -> Matrix:
    """Commas and brackets are ignored, so that a list can be pasted."""
    try:
        values = [float(word) for word in re.findall(r"[^\s,;\[\]()]+", " ".join(words))]
        if len(values) == 7:
            return transform_matrix(values[:3], values[3:])
        if len(values) in (12, 16):
            return checked_transform(np.reshape(values, (-1, 4)))
    except ValueError as error:
        raise InputError(f"--lidar-to-camera: {error}") from error
    raise InputError(
        "--lidar-to-camera takes 7 numbers (x y z qx qy qz qw), "
        f"or 12 or 16 (a matrix row by row), not {len(values)}"
    )


def _convert(
    recording: Recording,
    completer: "DepthCompleter",
    folder: "DepthFolder",
    notes: Notes,
    quiet: bool,
) -> list[dict[str, Any]]:
    """Write every usable frame, and return each frame's entry for the report."""
    from tqdm import tqdm

    entries: list[dict[str, Any]] = []
    hidden = quiet or None  # None hides the bar where no terminal shows it.
    with tqdm(recording.frames, total=len(recording.names), unit="frame", disable=hidden) as frames:
        for name, frame in frames:
            try:
                if isinstance(frame, InputError):
                    raise frame
                image = _complete(completer, frame)
            except InputError as error:
                notes.loss(f"skipped frame {name}: {error}")
                entries.append({"name": name, "skipped": str(error)})
                continue
            if not image.returns:
                notes.remark(f"frame {name} is blank: {_why_blank(frame)}")
            folder.write(name, image.depth, image.confidence)
            stamp_ns = None if isinstance(frame, SparseFrame) else frame.sweep.stamp_ns or None
            entries.append({"name": name, "stamp_ns": stamp_ns, "returns": int(image.returns)})
    return entries


def _complete(completer: "DepthCompleter", frame: Frame) -> "DepthImage":
    if isinstance(frame, SparseFrame):
        return completer.complete_sparse(frame.depth, frame.camera)
    return completer.complete(frame.sweep.points, frame.camera, frame.lidar_to_camera)


def _why_blank(frame: Frame) -> str:
    if isinstance(frame, SparseFrame):
        return "the sparse image has no return within the crop and the depth limits"
    if not len(frame.sweep.points):
        return "the cloud is empty"
    if not frame.sweep.count_returns():
        return "every point is NaN, infinite or zero; is the LiDAR blocked?"
    return "no point falls inside the image and the depth limits"
