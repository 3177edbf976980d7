"""`neuro-perception board`: serves the accelerator."""

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from neuro_perception.cli.commands import board_standalone
from neuro_perception.cli.options import add_command, add_settings, settings_from
from neuro_perception.errors import InputError
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.notes import Notes
from neuro_perception.offload.link.config import ServerConfig
from neuro_perception.offload.link.service import BoardService
from neuro_perception.offload.link.shared_device import SharedDevice
from neuro_perception.runtime.processes import reuse_large_blocks

_UNIT = Path(__file__).parents[2] / "offload/link/neuro-perception-board.service"
_LAST_RUN_S = 3.0
_EPILOG = """\
examples:
  neuro-perception board --bitstream accelerator.bit --self-test
  neuro-perception board --bitstream accelerator.bit --listen 0.0.0.0 --secret-file secret
  neuro-perception board --bus verilator --port 7970
  neuro-perception board --bitstream accelerator.bit --velodyne vlp-16 --listen 0.0.0.0 \\
      --camera camera.yaml --lidar-to-camera 0 -0.08 -0.27  0.5 -0.5 0.5 0.5 --out /run/depth
"""


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "board",
        run,
        "serve the FPGA accelerator, or run it on a Velodyne's packets",
        "Serve the accelerator until SIGINT or SIGTERM.",
        _EPILOG,
        "[options]",
    )
    parser.add_argument(
        "--self-test", action="store_true", help="Compare the accelerator with the CPU, and exit."
    )
    parser.add_argument("--print-unit", action="store_true", help="Print a systemd unit, and exit.")
    add_settings(parser.add_argument_group("accelerator"), DeviceConfig)
    add_settings(parser.add_argument_group("server"), ServerConfig)
    board_standalone.add_standalone(parser)


def run(args: argparse.Namespace, notes: Notes) -> None:
    reuse_large_blocks()
    if args.print_unit:
        print(_UNIT.read_text(), end="")
    elif args.self_test:
        from neuro_perception.fpga.self_test import self_test

        for line in self_test(open_device(settings_from(args, DeviceConfig))):
            print(line, flush=True)
    elif args.velodyne:
        _refuse(args, ("port", "secret_file", "tls_folder"), "is for the server, not --velodyne")
        _stand_alone(args)
    else:
        _refuse(args, board_standalone.FLAGS, "needs --velodyne")
        _serve(args)


def _refuse(args: argparse.Namespace, names: Iterable[str], why: str) -> None:
    for name in names:
        if getattr(args, name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} {why}")


def _serve(args: argparse.Namespace) -> None:
    from neuro_perception.offload.link.server import BoardServer

    server = BoardServer(settings_from(args, ServerConfig))
    device = SharedDevice(open_device(settings_from(args, DeviceConfig)))
    with _until_signal(device) as stop:
        server.start(BoardService(device))
        try:
            print(f"Serving on {server.address}: {device.description}", flush=True)
            while not stop.wait(0.2):  # A signal that another thread takes would not end a wait.
                pass
        finally:
            server.stop()


def _stand_alone(args: argparse.Namespace) -> None:
    with board_standalone.open_station(args) as (station, device), _until_signal(device) as stop:
        print(f"Listening on UDP {station.receiver.address}: {device.description}", flush=True)
        station.run(stop)
        counts = station.counts
        print(
            f"Wrote {counts['written']:,} depth images to {args.out}, {counts['accelerated']:,} "
            f"of them from the accelerator, and skipped {counts['skipped']:,} sweeps."
        )


@contextlib.contextmanager
def _until_signal(device: SharedDevice) -> Iterator[threading.Event]:
    """Yields what SIGINT and SIGTERM set. Afterwards, lets the device's last run end."""
    stop = threading.Event()
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
    if not device.retire(_LAST_RUN_S):  # A simulated one takes minutes, and Python would wait.
        sys.stdout.flush()
        os._exit(0)
