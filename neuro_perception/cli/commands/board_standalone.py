"""`neuro-perception board --velodyne`."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from neuro_perception.cli.options import add_settings, settings_from, warn
from neuro_perception.cli.pipeline_flags import add_calibration, add_config
from neuro_perception.cli.pipeline_setup import setup_from
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.errors import InputError
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.offload.completer import OffloadingCompleter, load_network
from neuro_perception.offload.link.config import OfflineFallbackConfig, ServerConfig
from neuro_perception.offload.link.shared_device import SharedDevice
from neuro_perception.offload.link.supervisor import BoardState, Supervisor
from neuro_perception.offload.standalone.config import VELODYNES, StandaloneConfig
from neuro_perception.outputs import locked

if TYPE_CHECKING:
    from neuro_perception.offload.standalone.station import Station

_OWN = ("lasers", "udp_port", "keep", "in_flight")
_PIPELINE = [
    name
    for name in DepthConfig.describe()
    if name not in ("backend", "guided") and not name.startswith("cloud_")
]
FLAGS = ("out", "config", "camera", "lidar_to_camera", "check_every", *_OWN, *_PIPELINE)


def add_standalone(parser: argparse.ArgumentParser) -> None:
    """Add `--velodyne`, and the flags that go with it."""
    group = parser.add_argument_group("standing alone, in place of the server")
    group.add_argument("--velodyne", choices=VELODYNES, help="Take this LiDAR's UDP packets.")
    group.add_argument("--out", metavar="DIR", type=Path, help="Where to write the PNGs.")
    add_config(group)
    add_calibration(parser, group)
    add_settings(group, StandaloneConfig, _OWN)
    add_settings(group, OfflineFallbackConfig, ["check_every"])
    add_settings(group, DepthConfig, _PIPELINE)


@contextlib.contextmanager
def open_station(args: argparse.Namespace) -> Iterator[tuple["Station", SharedDevice]]:
    """Everything that can be refused is, before the slow opening of the device."""
    from neuro_perception.offload.standalone.station import Receiver, RollingFolder, Station
    from neuro_perception.offload.standalone.velodyne import SweepDecoder

    setup = setup_from(args, "depth")
    camera, transform = setup.choices.camera, setup.choices.lidar_to_camera
    if not (args.out and camera and transform is not None):
        raise InputError("--velodyne needs --out, --camera and --lidar-to-camera")
    config = settings_from(args, StandaloneConfig)
    depth = setup.depth.changed({"backend": "cpu"})
    View(camera, depth)  # Refuses a crop that does not fit.
    decoder, network = SweepDecoder(config, transform), load_network(depth.model)
    host = getattr(args, "listen", ServerConfig.listen)
    with locked(args.out), contextlib.closing(Receiver(host, config.udp_port)) as receiver:
        folder = RollingFolder(args.out, config.keep)
        device = SharedDevice(open_device(settings_from(args, DeviceConfig)))
        supervisor = Supervisor(
            device,
            network,
            setup.fallback,
            waits_for_checks=True,
            is_trusted=True,
            on_change=_report,
        )
        with contextlib.closing(supervisor):
            completers = [OffloadingCompleter(depth, supervisor) for _ in range(config.in_flight)]
            yield Station(receiver, decoder, completers, camera, transform, folder, warn), device


def _report(state: BoardState) -> None:
    warn(f"the {'accelerator' if state.is_serving else 'CPU'} serves: {state.reason}")
