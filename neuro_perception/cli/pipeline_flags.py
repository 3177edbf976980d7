"""The flags of the commands that run a pipeline. A thing has one flag in all of them."""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from neuro_perception.cli.options import add_settings
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.config import SyncConfig
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.offload.completer import OffloadDepthConfig
from neuro_perception.offload.link.config import LinkConfig, OfflineFallbackConfig
from neuro_perception.recordings.config import EventFileConfig, SweepFileConfig
from neuro_perception.recordings.frames import Choices

Parser = argparse.ArgumentParser
# These fields have a namesake in the depth pipeline, so their flags have a prefix.
PREFIXES = {
    GestureConfig: ("gesture_", ("model", "backend")),
    MotionConfig: ("event_", ("camera_frame",)),
}


def add_config(parser: "argparse._ActionsContainer") -> None:
    text = "The vehicle's config, as `doctor` writes it. Flags win."
    parser.add_argument("--config", metavar="FILE", type=Path, help=text)


def add_sweep_input(parser: Parser) -> None:
    """Add `INPUT`, `--config`, and the flags that say how to read sweeps with their camera."""
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=Path,
        help="A ROS 1 bag; a rosbag2 folder, .mcap or .db3; a KITTI raw, object or "
        "depth-completion folder; or .pcd, .ply, .bin, .npy or .npz sweeps.",
    )
    add_config(parser)
    add_sweep_reading(parser)


def add_sweep_reading(parser: Parser) -> None:
    """Add those flags alone."""
    add_calibration(parser, parser.add_argument_group("calibration, in place of the recording's"))
    group = parser.add_argument_group("reading sweeps")
    add_topic(group, "points", "The PointCloud2 or Livox topic, if there are several.")
    add_topic(group, "camera-info", "The CameraInfo topic, if there are several.")
    text = "The Image or CompressedImage topic, if not the one beside CameraInfo's; or none."
    add_topic(group, "image", text)
    _add_odometry(group)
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
    add_settings(
        group,
        SyncConfig,
        ("deskew", "livox_sweeps", "image_offset_s", "lidar_frame", "lidar_position"),
    )
    add_settings(group, SyncConfig, ("drop_lone_returns", "body_box"))
    add_settings(group, SweepFileConfig)


def add_calibration(parser: Parser, group: "argparse._ArgumentGroup") -> None:
    """Add `--camera` and `--lidar-to-camera` to one of the parser's groups."""
    # Before Python 3.14, argparse takes a number such as -7.5e-03 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    group.add_argument("--camera", metavar="YAML", help="A ROS, OpenCV or Kalibr calibration.")
    group.add_argument(
        "--lidar-to-camera",
        metavar="N",
        nargs="+",
        help="The transform of LiDAR points into the camera's optical frame: x y z qx qy qz qw, "
        "or a 3x4 or 4x4 matrix row by row. In metres.",
    )


def add_depth(parser: Parser) -> None:
    """Add the settings of the depth image, and of the board."""
    group = parser.add_argument_group("depth")
    names = [name for name in DepthConfig.describe() if not name.startswith("cloud_")]
    add_settings(group, OffloadDepthConfig, names)
    add_settings(group, SyncConfig, ["correct_alignment"])
    group = parser.add_argument_group("with --backend fpga")
    add_settings(group, LinkConfig, ("board", "secret_file", "tls_folder"))
    add_settings(group, OfflineFallbackConfig, ("deadline_s", "check_every"))


def add_event_reading(parser: Parser) -> None:
    """Add the flags that say how to read and clean events."""
    group = parser.add_argument_group("reading and filtering events")
    add_topic(group, "events", "The event stream, if there are several.", ["--stream"])
    add_event_files(group)
    add_settings(group, IngestConfig)


def add_event_files(parser: "argparse._ActionsContainer") -> None:
    """Add the flags for what an event file leaves unsaid."""
    add_settings(parser, EventFileConfig)
    parser.add_argument(
        "--sensor-size",
        nargs=2,
        type=int,
        metavar=("WIDTH", "HEIGHT"),
        help="For an event file that gives none, or a wrong one.",
    )


def add_gestures(parser: Parser, is_alone: bool) -> None:
    """A command that has no depth also takes the names without their prefix."""
    _add_prefixed(parser.add_argument_group("gestures"), GestureConfig, is_alone)


def add_motion(parser: Parser, is_alone: bool) -> None:
    """As `add_gestures`."""
    group = parser.add_argument_group("motion")
    _add_prefixed(group, MotionConfig, is_alone)
    add_topic(group, "imu", "The Imu topic, if there are several; or none.")
    text = "The event camera's CameraInfo topic, if there are several; or none."
    add_topic(group, "event-camera-info", text, ["--camera-info-topic"] * is_alone)
    if is_alone:
        _add_odometry(group)


def add_topic(
    parser: "argparse._ActionsContainer", name: str, text: str, aliases: Iterable[str] = ()
) -> None:
    parser.add_argument(f"--{name}-topic", *aliases, metavar="TOPIC", help=text)


def _add_odometry(group: "argparse._ArgumentGroup") -> None:
    add_topic(group, "odom", "The Odometry topic, if there are several; or none.")


def _add_prefixed(
    group: "argparse._ArgumentGroup", kind: type[GestureConfig | MotionConfig], is_alone: bool
) -> None:
    prefix, names = PREFIXES[kind]
    add_settings(group, kind, names, prefix, keeps_plain=is_alone)
    add_settings(group, kind, [name for name in kind.describe() if name not in names])
