"""`neuro-perception depth`: a recording in, depth and confidence PNGs out."""

import argparse
import dataclasses
from typing import Any

from neuro_perception import __version__
from neuro_perception.cli.options import add_command, add_out, warn
from neuro_perception.cli.pipeline_flags import add_depth, add_sweep_input
from neuro_perception.cli.pipeline_setup import check_board, setup_for_input
from neuro_perception.depth.alignment.advice import warning_of
from neuro_perception.depth.pipeline import DepthPipeline
from neuro_perception.depth.sync.frames import SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.files import versioned
from neuro_perception.notes import Notes
from neuro_perception.outputs import locked
from neuro_perception.recordings.alignment import correction_for
from neuro_perception.recordings.depth_folder import DepthFolder
from neuro_perception.recordings.frames import Recording
from neuro_perception.recordings.recording import open_recording
from neuro_perception.vehicle.setup import Setup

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


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "depth",
        run,
        "turn a bag or KITTI folder into dense depth PNGs",
        _DESCRIPTION,
        _EPILOG,
        "INPUT --out DIR [options]",
    )
    add_out(parser, "Where to write.", "DIR")
    parser.add_argument(
        "--overwrite", action="store_true", help="Also remove other PNGs from DIR's two folders."
    )
    parser.add_argument("--quiet", action="store_true", help="Print only warnings and errors.")
    add_sweep_input(parser)
    add_depth(parser)


def run(args: argparse.Namespace, notes: Notes) -> None:
    setup = setup_for_input(args, "depth", notes)
    check_board(args, setup, setup.depth.backend)
    with setup.depth_pipeline(notes) as pipeline:
        recording = open_recording(args.input, setup.choices, notes)
        with locked(args.out):
            _write(args, setup, pipeline, recording)


def _write(
    args: argparse.Namespace, setup: Setup, pipeline: DepthPipeline, recording: Recording
) -> None:
    config, choices, notes = setup.depth, setup.choices, pipeline.notes
    folder = DepthFolder(args.out, args.input, recording.names, args.overwrite)
    if alignment := correction_for(args.input, choices, config, notes):
        pipeline.fixed_correction = alignment.correction
    frames = _convert(recording, pipeline, folder, args.quiet)
    [completer] = pipeline.completers
    written = [frame for frame in frames if "skipped" not in frame]
    if not written:
        reason = frames[-1]["skipped"] if frames else "none can be read"
        raise InputError(f"no usable sweep in {args.input}: {reason}")
    if not (alignment and alignment.status != "unknown") and (
        warning := warning_of(pipeline.verdict)
    ):
        notes.remark(warning)
    if completer.backend_note:
        notes.remark(completer.backend_note)
    report = versioned("depth_run") | {
        "neuro_perception": __version__,
        "backend": completer.backend,
    }
    if alignment:
        report["alignment"] = {"status": alignment.status, "error_deg": alignment.known_error_deg}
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


def _convert(
    recording: Recording, pipeline: DepthPipeline, folder: DepthFolder, quiet: bool
) -> list[dict[str, Any]]:
    """Write every usable frame, and return each frame's entry for the report."""
    from tqdm import tqdm

    entries: list[dict[str, Any]] = []
    hidden = quiet or None  # None hides the bar where no terminal shows it.
    with tqdm(pipeline.frames(recording), total=len(recording.names), disable=hidden) as frames:
        for name, frame in frames:
            try:
                if isinstance(frame, InputError):
                    raise frame
                result = pipeline.complete(frame)
            except InputError as error:
                pipeline.notes.loss(f"skipped frame {name}: {error}")
                entries.append({"name": name, "skipped": str(error)})
                continue
            if result.problem:
                pipeline.notes.remark(f"frame {name} is blank: {result.problem}")
            folder.write(name, result.depth, result.confidence)
            entry: dict[str, Any] = {"name": name, "stamp_ns": None, "returns": int(result.returns)}
            if isinstance(frame, SweepFrame):
                entry["stamp_ns"] = frame.sweep.stamp_ns or None
                entry |= {"deskewed_by": frame.deskewed_by} if frame.deskewed_by else {}
            entries.append(entry)
    return entries
