"""`neuro-perception board`: serves the accelerator."""

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.fpga.link.config import ServerConfig
from neuro_perception.fpga.link.service import BoardService
from neuro_perception.fpga.link.shared_device import SharedDevice
from neuro_perception.runtime.allocator import reuse_large_blocks

_LAST_RUN_S = 3.0
_EPILOG = """\
examples:
  neuro-perception board --bitstream accelerator.bit --self-test
  neuro-perception board --bitstream accelerator.bit --listen 0.0.0.0 --secret-file secret
  neuro-perception board --bus verilator --port 7970
"""


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Register the command."""
    parser = subparsers.add_parser(
        "board",
        help="serve the FPGA accelerator, or run it on a Velodyne's packets",
        usage="%(prog)s [options]",
        description="Serve the accelerator until SIGINT or SIGTERM.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "--self-test", action="store_true", help="Compare the accelerator with the CPU, and exit."
    )
    add_settings(parser.add_argument_group("accelerator"), DeviceConfig)
    add_settings(parser.add_argument_group("server"), ServerConfig)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    config = settings_from(args, DeviceConfig)
    reuse_large_blocks()
    if args.self_test:
        from neuro_perception.fpga.self_test import self_test

        for line in self_test(open_device(config)):
            print(line, flush=True)
    else:
        _serve(config, settings_from(args, ServerConfig))


def _serve(device_config: DeviceConfig, config: ServerConfig) -> None:
    from neuro_perception.fpga.link.server import BoardServer

    server = BoardServer(config)
    device = SharedDevice(open_device(device_config))
    with _until_signal(device) as stop:
        server.start(BoardService(device))
        try:
            print(f"Serving on {server.address}: {device.description}", flush=True)
            while not stop.wait(0.2):  # A signal that another thread takes would not end a wait.
                pass
        finally:
            server.stop()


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
