"""`neuro-perception depth`: a recording in, depth and confidence PNGs out."""

import argparse
import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuro_perception import __version__
from neuro_perception.cli.depth_board import add_board, completer_from
from neuro_perception.cli.depth_input import add_input, choices_from
from neuro_perception.cli.options import INCOMPLETE, add_settings, settings_from
from neuro_perception.cli.warnings import warn
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.files import versioned
from neuro_perception.offload.completer import OffloadDepthConfig
from neuro_perception.recordings.alignment import correction_for
from neuro_perception.recordings.frames import Frame, Recording, SparseFrame
from neuro_perception.recordings.notes import Notes

if TYPE_CHECKING:
    from neuro_perception.depth.alignment.check import Alignment
    from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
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
  neuro-perception depth drive.mcap --out result --backend fpga --board 127.0.0.1:7970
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
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="Where to write.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Remove PNGs of another input from DIR's folders."
    )
    parser.add_argument("--quiet", action="store_true", help="Print only warnings and errors.")
    add_input(parser)
    names = [name for name in DepthConfig.describe() if not name.startswith("cloud_")]
    group = parser.add_argument_group("pipeline")
    add_settings(group, OffloadDepthConfig, names)
    add_settings(group, SyncConfig, ["correct_alignment"])
    add_board(parser)


def run(args: argparse.Namespace) -> int:
    """Run the command and return its exit status."""

    from neuro_perception.recordings.depth_folder import DepthFolder
    from neuro_perception.recordings.recording import open_recording

    config, choices = settings_from(args, OffloadDepthConfig), choices_from(args)
    notes = Notes(warn)
    with completer_from(args, config, notes) as completer:
        recording = open_recording(args.input, choices, notes)
        folder = DepthFolder(args.out, args.input, recording.names, args.overwrite)
        alignment = correction_for(args.input, choices, config, notes)
        complete = partial(_complete, completer, config.guided, alignment)
        frames = _convert(recording, complete, folder, notes, args.quiet)
    written = [frame for frame in frames if "skipped" not in frame]
    if not written:
        reason = frames[-1]["skipped"] if frames else "none can be read"
        raise InputError(f"no usable sweep in {args.input}: {reason}")
    if completer.backend_note:
        notes.remark(completer.backend_note)
    report = versioned("depth_run") | {
        "neuro_perception": __version__,
        "backend": completer.backend,
    }
    if alignment:
        report["alignment"] = {"status": alignment.status, "error_deg": alignment.error_deg}
    settings = dataclasses.asdict(config) | dataclasses.asdict(choices.rig)
    details = {"settings": settings, "warnings": notes.messages, "frames": frames}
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


def _convert(
    recording: Recording,
    complete: Callable[[Frame], "DepthImage"],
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
                image = complete(frame)
            except InputError as error:
                notes.loss(f"skipped frame {name}: {error}")
                entries.append({"name": name, "skipped": str(error)})
                continue
            if not image.returns:
                notes.remark(f"frame {name} is blank: {_why_blank(frame)}")
            folder.write(name, image.depth, image.confidence)
            stamp_ns = None if isinstance(frame, SparseFrame) else frame.sweep.stamp_ns or None
            entries.append({"name": name, "stamp_ns": stamp_ns, "returns": int(image.returns)})
            if not isinstance(frame, SparseFrame) and frame.deskewed_by:
                entries[-1]["deskewed_by"] = frame.deskewed_by
    return entries


def _complete(
    completer: "DepthCompleter", is_guided: bool, alignment: "Alignment | None", frame: Frame
) -> "DepthImage":
    image = frame.image if is_guided else None
    if isinstance(frame, SparseFrame):
        return completer.complete_sparse(frame.depth, frame.camera, image)
    transform = alignment.correction @ frame.lidar_to_camera if alignment else frame.lidar_to_camera
    return completer.complete(frame.sweep.points, frame.camera, transform, image)


def _why_blank(frame: Frame) -> str:
    if isinstance(frame, SparseFrame):
        return "the sparse image has no return within the crop and the depth limits"
    if not len(frame.sweep.points):
        return "the cloud is empty"
    if not frame.sweep.count_returns():
        return "every point is NaN, infinite or zero; is the LiDAR blocked?"
    return "no point falls inside the image and the depth limits"
