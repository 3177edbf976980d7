"""Builds the C kernels' test runners into build/runners. As a script, it builds all of them."""

import functools
import platform
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
_SANITIZE = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
_SANITIZED = "-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_FLAGS=-O1 {_SANITIZE}"
_ARM = (
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
)
OPTIONS = {"sanitized": _SANITIZED, "arm": _ARM, "arm-sanitized": (*_ARM, *_SANITIZED)}
if platform.machine() == "x86_64":  # The emulation is built on AVX2.
    OPTIONS["avx512-emulated"] = (*_SANITIZED, "-DNP_EMULATE_AVX512=ON")


@functools.cache
def build(name, jobs=2):
    folder = HERE.parents[1] / "build/runners" / name
    for arguments in (("-S", HERE, "-B", folder, *OPTIONS[name]), ("--build", folder, f"-j{jobs}")):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return folder / "runner"


if __name__ == "__main__":
    for each in OPTIONS:
        build(each, jobs=1)
