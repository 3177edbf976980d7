"""`neuro-perception board --velodyne`."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from neuro_perception.cli.depth_input import add_calibration, transform_from
from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.cli.warnings import warn
from neuro_perception.depth.config import DepthConfig
from neuro_perception.depth.offload import OffloadingCompleter, load_network
from neuro_perception.depth.view import View
from neuro_perception.errors import InputError
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.fpga.link.config import PatientConfig, ServerConfig
from neuro_perception.fpga.link.shared_device import SharedDevice
from neuro_perception.fpga.link.supervisor import Standing, Supervisor
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.standalone.config import VELODYNES, StandaloneConfig

if TYPE_CHECKING:
    from neuro_perception.standalone.station import Station

_OWN = ("lasers", "udp_port", "keep", "in_flight")
_PIPELINE = [
    name
    for name in DepthConfig.describe()
    if name not in ("backend", "guided") and not name.startswith("cloud_")
]
FLAGS = ("out", "camera", "lidar_to_camera", "check_every", *_OWN, *_PIPELINE)


def add_standalone(parser: argparse.ArgumentParser) -> None:
    """Add `--velodyne`, and the flags that go with it."""
    group = parser.add_argument_group("standing alone, in place of the server")
    group.add_argument("--velodyne", choices=VELODYNES, help="Take this LiDAR's UDP packets.")
    group.add_argument("--out", metavar="DIR", type=Path, help="Where to write the PNGs.")
    add_calibration(parser, group)
    add_settings(group, StandaloneConfig, _OWN)
    add_settings(group, PatientConfig, ["check_every"])
    add_settings(group, DepthConfig, _PIPELINE)


@contextlib.contextmanager
def open_station(args: argparse.Namespace) -> Iterator[tuple["Station", SharedDevice]]:
    """Everything that can be refused is, before the slow opening of the device."""
    from neuro_perception.standalone.receiver import Receiver
    from neuro_perception.standalone.rolling_folder import RollingFolder
    from neuro_perception.standalone.station import Station
    from neuro_perception.standalone.velodyne import SweepDecoder

    if not (args.out and args.camera and args.lidar_to_camera):
        raise InputError("--velodyne needs --out, --camera and --lidar-to-camera")
    config, patience = settings_from(args, StandaloneConfig), settings_from(args, PatientConfig)
    depth = settings_from(argparse.Namespace(**vars(args), backend="cpu"), DepthConfig)
    camera, transform = load_camera(args.camera), transform_from(args.lidar_to_camera)
    View(camera, depth)  # Refuses a crop that does not fit.
    decoder, network = SweepDecoder(config, transform), load_network(depth.model)
    folder = RollingFolder(args.out, config.keep)
    host = getattr(args, "listen", ServerConfig.listen)
    with contextlib.closing(Receiver(host, config.udp_port)) as receiver:
        device = SharedDevice(open_device(settings_from(args, DeviceConfig)))
        supervisor = Supervisor(
            device, network, patience, waits_for_checks=True, is_trusted=True, on_change=_report
        )
        with contextlib.closing(supervisor):
            completers = [OffloadingCompleter(depth, supervisor) for _ in range(config.in_flight)]
            yield Station(receiver, decoder, completers, camera, transform, folder, warn), device


def _report(standing: Standing) -> None:
    warn(f"the {'accelerator' if standing.is_serving else 'CPU'} serves: {standing.reason}")
