"""A stand-in for the little of CuPy that we call, which runs the real kernels on the host."""

import ctypes
import functools
import mmap
import re
import subprocess
import tempfile
import types
from pathlib import Path

import numpy as np

from neuro_perception.runtime.cuda.source import source

KERNELS = re.findall(r"(?m)^KERNEL (?:__launch_bounds__\(\w+\) )?(\w+)", source())
# A GPU faults on a misaligned access, and so does this build.
FLAGS = "-O1 -std=c++17 -ffp-contract=off -fno-strict-aliasing -U_FORTIFY_SOURCE -fPIC -shared"
CHECKS = "-fsanitize=alignment,bounds,shift-exponent -fsanitize-undefined-trap-on-error"


@functools.cache
def kernels():
    with tempfile.TemporaryDirectory() as folder:
        text, built = Path(folder, "kernels.cpp"), Path(folder, "kernels.so")
        launchers = "".join(f"LAUNCHER({name})\n" for name in KERNELS)
        text.write_text(Path(__file__).with_name("host.h").read_text() + source() + launchers)
        subprocess.run(["c++", *FLAGS.split(), *CHECKS.split(), text, "-o", built], check=True)
        return ctypes.CDLL(str(built))


class Memory:
    """Starts as junk, and ends at a page that cannot be touched."""

    def __init__(self, size):
        size += -size % 8
        pages = size + -size % mmap.PAGESIZE
        self._map = mmap.mmap(-1, pages + mmap.PAGESIZE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + pages), mmap.PAGESIZE, 0)
        self.ptr = start + pages - size
        ctypes.memset(self.ptr, 0xAB, min(size, 1 << 20))


class HostCupy:
    """Work waits in its stream until that is synchronised. `calls` lists what was asked for."""

    def __init__(self):
        self.calls, self.broken, self._streams = [], False, {}
        runtime = types.SimpleNamespace(
            memcpyAsync=self._copy,
            memsetAsync=self._set,
            memcpyHostToDevice="upload",
            memcpyDeviceToHost="download",
        )
        self.cuda = types.SimpleNamespace(
            runtime=runtime,
            Device=lambda: types.SimpleNamespace(compute_capability="87"),
            Memory=Memory,
            Module=lambda: types.SimpleNamespace(
                load=lambda cubin: None, get_function=self._kernel
            ),
            Stream=lambda non_blocking: Stream(self),
            ExternalStream=lambda ptr: types.SimpleNamespace(add=lambda name, work: work()),
            alloc_pinned_memory=lambda size: bytearray(b"\xcd" * size),
        )

    def _copy(self, dst, src, size, kind, stream):
        self._streams[stream].add(kind, lambda: ctypes.memmove(dst, src, size))

    def _set(self, ptr, value, size, stream):
        self._streams[stream].add("clear", lambda: ctypes.memset(ptr, value, size))

    def _kernel(self, name):
        def launch(grid, block, args, stream):
            (struct,) = args
            assert struct.size == 1 and min(grid) > 0 and 0 < block[0] <= 1024
            shape, data = np.array([*(*grid, 1)[:2], *block], np.uint32).tobytes(), struct.tobytes()
            function = getattr(kernels(), f"launch_{name}")
            function.restype = ctypes.c_bool

            def work():
                assert function(shape, data, ctypes.c_size_t(len(data))), name

            stream.add(name, work)

        return launch


class Stream:
    def __init__(self, gpu):
        self._gpu, self._queue, self._captured = gpu, [], None
        self.ptr = id(self)
        gpu._streams[self.ptr] = self

    def add(self, name, work):
        if self._captured is None:
            self._gpu.calls.append(name)
        (self._queue if self._captured is None else self._captured).append(work)

    def synchronize(self):
        assert self._captured is None
        queue, self._queue = self._queue, []
        if self._gpu.broken:
            raise RuntimeError("cudaErrorLaunchFailure: unspecified launch failure")
        for work in queue:
            work()

    def begin_capture(self):
        self._captured = []

    def end_capture(self):
        captured, self._captured = self._captured, None
        return types.SimpleNamespace(
            launch=lambda stream: stream.add("graph", lambda: [work() for work in captured])
        )
