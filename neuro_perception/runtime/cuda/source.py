"""The kernels' text, how it is compiled, and the structs that they take."""

import ctypes
import functools
import re
import sys
from pathlib import Path

from neuro_perception.runtime.native import library

# These keep the CPU's bits. CuPy's own kernel classes would flush denormals.
OPTIONS = "--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"


@functools.cache
def source() -> str:
    """One translation unit, which needs no header."""
    return re.sub(r"(?m)^#(include|pragma once).*$", "", library().np_cuda_source().decode())


def _load_nvrtc_wheel() -> None:
    """CuPy 13, the last for numpy 1, looks for NVRTC only among the system's libraries."""
    found = (Path(folder, "nvidia/cuda_nvrtc/lib/libnvrtc.so.12") for folder in sys.path)
    if path := next(filter(Path.is_file, found), None):
        ctypes.CDLL(str(path))


def compiled(architecture: str) -> bytes:
    """Machine code for a GPU such as `sm_87`, or PTX for `compute_87`. It needs no GPU."""
    _load_nvrtc_wheel()
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(source(), "neuro_perception.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}"])
        return bytes((nvrtc.getCUBIN if architecture.startswith("sm") else nvrtc.getPTX)(program))
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"{error}: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)


def kernel_constant(name: str) -> int:
    """A number that the kernels define."""
    return int(re.findall(rf"\b{name} = (\d+)", source())[0])


def arguments(struct: str, **values: int) -> list[int]:
    """The fields of a struct in their order. Those that are not given are 0."""
    fields = _fields(struct)
    if unknown := values.keys() - set(fields):
        raise KeyError(f"{struct} has no {unknown}")
    return [int(values.get(name, 0)) for name in fields]


@functools.cache
def _fields(struct: str) -> list[str]:
    body = re.findall(rf"(?s)ARGUMENTS {struct} {{(.*?)}};", source())[0]
    return re.findall(r"(\w+)[,;]", re.sub(r"//.*", "", body))
