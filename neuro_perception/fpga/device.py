"""What a board server computes on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from neuro_perception.errors import InputError
from neuro_perception.fpga.builds import BUILDS
from neuro_perception.fpga.buses.pynq_board import PynqBus
from neuro_perception.fpga.buses.verilator import VerilatorBus
from neuro_perception.fpga.driver import Accelerator
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph, Session
from neuro_perception.runtime.native import Processor
from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class DeviceConfig(Settings):
    """Which accelerator to open."""

    bus: str = setting(
        "pynq",
        "pynq is the FPGA, verilator its RTL in simulation, and cpu the CPU kernels in its place.",
        choices=("pynq", "verilator", "cpu"),
    )
    bitstream: str = setting("", "For pynq: the .bit file, with its .hwh beside it.")
    build: str = setting("full", "For verilator: the build to simulate.", choices=tuple(BUILDS))


class Device(Protocol):
    """One caller at a time, of the device and all its sessions. A session's memory goes with it."""

    description: str

    def session(self, graph: Graph, height: int, width: int) -> Session:
        """Raises `InputError` for a graph or a size that does not fit."""


class CpuDevice:
    """Keeps up with a LiDAR where the simulated RTL cannot, to try out the link."""

    def __init__(self) -> None:
        self._processor = Processor()
        self.description = f"CPU kernels ({self._processor.name}), no accelerator"

    def session(self, graph: Graph, height: int, width: int) -> Session:
        return CpuSession(graph, height, width, self._processor)


def open_device(config: DeviceConfig) -> Device:
    """Raises `InputError` if it cannot be had."""
    if config.bus == "cpu":
        return CpuDevice()
    if config.bus == "verilator":
        return Accelerator(VerilatorBus(BUILDS[config.build]))
    if not config.bitstream:
        raise InputError("the pynq bus needs --bitstream; with no board, use --bus verilator")
    return Accelerator(PynqBus(Path(config.bitstream)))
