"""Compiles the gateware into a shared library, once for each version of it."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.fpga.builds import Build

_HARNESS = Path(__file__).with_name("harness.cpp")
_OPTIONS = (
    *("--cc", "--exe", "--build", "-j", "0", "--prefix", "Vaccelerator", "-O3"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "fast", "--x-initial", "unique"),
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
