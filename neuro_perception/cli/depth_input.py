"""The arguments of a command that reads sweeps with their camera."""

import argparse
import re
from pathlib import Path

import numpy as np

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.depth.sync.config import SyncConfig
from neuro_perception.errors import InputError
from neuro_perception.recordings.frames import Choices
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.transforms import Matrix, checked_transform, transform_matrix


def add_input(parser: argparse.ArgumentParser) -> None:
    """Add `INPUT`, and the flags that say how to read it."""
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=Path,
        help="A ROS 1 bag; a rosbag2 folder, .mcap or .db3; a KITTI raw, object or "
        "depth-completion folder; or .bin, .npy or .npz sweeps.",
    )
    add_choices(parser)


def add_choices(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Add those flags alone. Returns the group of the topics."""
    add_calibration(parser, parser.add_argument_group("calibration, in place of the recording's"))
    group = parser.add_argument_group("choices within a recording")
    group.add_argument(
        "--points-topic",
        metavar="TOPIC",
        help="The PointCloud2 or Livox topic, if there are several.",
    )
    group.add_argument(
        "--camera-info-topic", metavar="TOPIC", help="The CameraInfo topic, if there are several."
    )
    group.add_argument(
        "--image-topic",
        metavar="TOPIC",
        help="The Image or CompressedImage topic, if not the one beside CameraInfo's; or none.",
    )
    group.add_argument(
        "--odom-topic", metavar="TOPIC", help="The Odometry topic, if there are several."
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
    add_settings(group, SyncConfig, ("deskew", "livox_sweeps"))
    return group


def add_calibration(parser: argparse.ArgumentParser, group: "argparse._ArgumentGroup") -> None:
    """Add `--camera` and `--lidar-to-camera` to one of the parser's groups."""
    # Before Python 3.14, argparse takes a number such as -7.5e-03 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    group.add_argument("--camera", metavar="YAML", help="A ROS or OpenCV camera calibration.")
    group.add_argument(
        "--lidar-to-camera",
        metavar="N",
        nargs="+",
        help="The transform of LiDAR points into the camera's optical frame: x y z qx qy qz qw, "
        "or a 3x4 or 4x4 matrix row by row. In metres.",
    )


def choices_from(args: argparse.Namespace) -> Choices:
    """What the flags of `add_input` ask for."""
    return Choices(
        camera=load_camera(args.camera) if args.camera else None,
        lidar_to_camera=transform_from(args.lidar_to_camera) if args.lidar_to_camera else None,
        points_topic=args.points_topic,
        camera_info_topic=args.camera_info_topic,
        image_topic=args.image_topic,
        odom_topic=args.odom_topic,
        rig=settings_from(args, SyncConfig),
        image=getattr(args, "image", Choices.image),
        camera_frame=args.camera_frame,
        kitti_camera=args.kitti_camera,
    )


def transform_from(words: list[str]) -> Matrix:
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
