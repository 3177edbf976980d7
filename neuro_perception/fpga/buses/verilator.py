"""The real RTL, run cycle by cycle. Its time is simulated, and so are the driver's deadlines."""

import ctypes
import functools
import hashlib
import math
import os
import shutil
import subprocess
import tempfile
import weakref
from ctypes import c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.errors import InputError
from neuro_perception.fpga.builds import Build

_MEMORY = range(0x1000_0000, 0x8000_0000)
_GUARD_BYTES = 4096  # Between buffers, so that an overrun is a bus error.
_SLICE_CYCLES = 20_000  # Python handles signals between slices.
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "destroy": (None, []),
    "reset": (None, []),
    "map": (None, [c_uint32, c_void_p, c_uint32]),
    "unmap": (None, [c_uint32]),
    "write": (None, [c_uint32, c_uint32]),
    "read": (c_uint32, [c_uint32]),
    "run": (None, [c_uint64]),
    "cycle": (c_uint64, []),
    "violation": (c_char_p, []),
    "stall": (None, [c_uint32, c_uint32]),
    "stick": (None, [c_int64]),
    "freeze": (None, [c_uint64]),
}


@functools.cache
def _library(build: Build) -> ctypes.CDLL:
    library = ctypes.CDLL(str(simulator_library(build)))
    library.board_create.restype = c_void_p
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(library, f"board_{name}")
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    return library


class _Memory:
    """With a cache between, as on the board: what is not flushed or invalidated is not seen."""

    def __init__(self, address: int, size: int) -> None:
        self.address, self.array = address, np.zeros(size, np.uint8)
        self.behind_cache = np.zeros(size, np.uint8)

    def flush(self) -> None:
        self.behind_cache[...] = self.array

    def invalidate(self) -> None:
        self.array[...] = self.behind_cache


class VerilatorBus:
    """See `Bus`. It can also misbehave, as memory under load or a broken interconnect does."""

    def __init__(self, build: Build) -> None:
        self.description = "simulated in Verilator"
        self._library, self._hertz = _library(build), build.mhz * 1e6
        self._board = self._library.board_create()
        weakref.finalize(self, self._library.board_destroy, self._board).atexit = False
        # Memory may be dropped in any thread, so it is only unmapped in the next `allocate`.
        self._mapped: dict[int, tuple[weakref.ref[_Memory], Any]] = {}

    def read(self, offset: int) -> int:
        return int(self._call("read", offset))

    def write(self, offset: int, value: int) -> None:
        self._call("write", offset, value)

    def allocate(self, size: int) -> _Memory:
        address = _MEMORY.start
        for start, (owner, array) in sorted(self._mapped.items()):
            if owner() is None:
                self._call("unmap", start)
                del self._mapped[start]
            elif address + size + _GUARD_BYTES > start:
                address = start + array.size + -array.size % _GUARD_BYTES + _GUARD_BYTES
        if address + size > _MEMORY.stop:
            raise InputError(f"the simulated board has no {size >> 20} MiB of memory left")
        memory = _Memory(address, size)
        self._mapped[address] = weakref.ref(memory), memory.behind_cache
        self._call("map", address, memory.behind_cache.ctypes.data, size)
        return memory

    def wait_for_interrupt(self, seconds: float) -> None:
        self._call("run", min(math.ceil(seconds * self._hertz), _SLICE_CYCLES))

    def now(self) -> float:
        return int(self._call("cycle")) / self._hertz

    def reset(self) -> None:
        self._call("reset")

    def stall(self, percent: int, seed: int = 0) -> None:
        """From now on, each channel of each port pauses in this share of the cycles."""
        self._call("stall", percent, seed)

    def freeze(self, cycles: int) -> None:
        """Memory pauses for this long."""
        self._call("freeze", cycles)

    def stick(self, bursts: int) -> None:
        """After this many more bursts, memory answers nothing until a reset."""
        self._call("stick", bursts)

    def _call(self, name: str, *arguments: int) -> Any:
        result = getattr(self._library, f"board_{name}")(self._board, *arguments)
        if violation := self._library.board_violation(self._board):
            raise AssertionError(f"the accelerator broke the AXI protocol: {violation.decode()}")
        return result


_HARNESS = Path(__file__).with_name("harness.cpp")
_OPTIONS = (
    *("--cc", "--exe", "--build", "-j", "0", "--prefix", "Vaccelerator", "-O3"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "fast", "--x-initial", "unique"),
    *("--output-split-cfuncs", "400"),  # The compiler takes three times as long over whole ones.
    *("-CFLAGS", "-fPIC -fvisibility=hidden -std=c++17", "-LDFLAGS", "-shared"),
    *("-MAKEFLAGS", "OPT_FAST=-O1", "-o", "board.so"),
)


def simulator_library(build: Build) -> Path:
    """From the user's cache, or built into it."""
    from neuro_perception.fpga.gateware.top import TOP, emit_verilog

    if not shutil.which("verilator"):
        raise InputError("simulating the accelerator needs Verilator 5: apt install verilator")
    verilog, harness = emit_verilog(build), _HARNESS.read_text()
    digest = hashlib.sha256(repr((verilog, harness, _OPTIONS, os.uname().machine)).encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "neuro_perception"
    library = cache / f"accelerator-{digest.hexdigest()[:16]}.so"
    if library.exists():
        return library
    cache.mkdir(parents=True, exist_ok=True)
    # Verilator's makefiles refuse a path with a space, as a home folder may have.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir=cache) as staging:
        Path(folder, "accelerator.v").write_text(verilog)
        Path(folder, "harness.cpp").write_text(harness)
        command = "verilator", *_OPTIONS, "--top-module", TOP, "accelerator.v", "harness.cpp"
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise InputError(f"Verilator could not build the accelerator:\n{result.stderr[-2000:]}")
        Path(shutil.copy(Path(folder, "obj_dir/board.so"), staging)).replace(library)
    return library
