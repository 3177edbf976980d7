"""Every call to CuPy: memory, copies, launches and graphs, all on one stream."""

import ctypes
import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.runtime.cuda.source import compiled

THREADS = 256


class GpuError(InputError):
    """There is no GPU to use, or it has failed."""


class Launch(NamedTuple):
    """One run of a kernel."""

    kernel: str
    blocks: tuple[int, ...]
    threads: int
    arguments: list[int]

    @classmethod
    def over(cls, kernel: str, count: int, arguments: list[int]) -> "Launch":
        """With at least so many threads."""
        return cls(kernel, (-(-count // THREADS),), THREADS, arguments)


@contextmanager
def gpu_errors() -> Iterator[None]:
    """CuPy's errors share no base class, and a missing library can raise nearly anything."""
    try:
        yield
    except GpuError:
        raise
    except Exception as error:
        raise GpuError(f"{type(error).__name__}: {str(error).strip()[:300]}") from error


def has_driver() -> bool:
    """Without one there is no need to import CuPy, which takes a second."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@functools.cache
def _kernels(cupy: Any) -> Any:
    module = cupy.cuda.Module()
    module.load(compiled(f"sm_{cupy.cuda.Device().compute_capability}"))
    return module


class Gpu:
    """A stream on the current GPU. What it allocates lives as long as it does."""

    def __init__(self) -> None:
        if not has_driver():
            raise GpuError("no NVIDIA driver is installed")
        try:
            self._cupy = cupy = importlib.import_module("cupy")
        except ImportError as error:
            raise GpuError("CuPy cannot be imported: install the `cuda` extra") from error
        with gpu_errors():
            self._module, self._runtime = _kernels(cupy), cupy.cuda.runtime
            self._stream = cupy.cuda.Stream(non_blocking=True)
        self._memory: list[Any] = []

    def zeros(self, size: int) -> int:
        """The address of so many bytes."""
        self._memory.append(self._cupy.cuda.Memory(max(size, 1)))
        self.clear(address := int(self._memory[-1].ptr), size)
        return address

    def constant(self, array: NDArray[Any]) -> int:
        """The address of a copy."""
        address = self.zeros(array.nbytes)
        self.upload(address, array := np.ascontiguousarray(array))
        self.wait()
        return address

    def pinned(self, size: int) -> NDArray[np.uint8]:
        """Host memory that the GPU copies directly. CuPy reuses it once the array is gone."""
        return np.frombuffer(self._cupy.cuda.alloc_pinned_memory(size), np.uint8, size)

    def clear(self, address: int, size: int) -> None:
        """Set bytes to zero."""
        self._runtime.memsetAsync(address, 0, size, self._stream.ptr)

    def upload(self, address: int, array: NDArray[Any]) -> None:
        """The array must stay as it is until the next download."""
        kind = self._runtime.memcpyHostToDevice
        self._runtime.memcpyAsync(address, array.ctypes.data, array.nbytes, kind, self._stream.ptr)

    def download(self, address: int, array: NDArray[Any]) -> None:
        """Waits for all the work before it."""
        kind = self._runtime.memcpyDeviceToHost
        self._runtime.memcpyAsync(array.ctypes.data, address, array.nbytes, kind, self._stream.ptr)
        self.wait()

    def wait(self) -> None:
        """Until the stream is idle."""
        self._stream.synchronize()

    def launch(self, launch: Launch, stream: int | None = None) -> None:
        """On this stream, or on another's, such as torch's."""
        # CuPy passes an array of one element by value.
        struct = np.array([(launch.arguments,)], [("fields", np.int64, (len(launch.arguments),))])
        target = self._stream if stream is None else self._cupy.cuda.ExternalStream(stream)
        kernel = self._module.get_function(launch.kernel)
        kernel(launch.blocks, (launch.threads,), (struct,), stream=target)

    def graph(self, launches: Iterable[Launch]) -> Callable[[], None]:
        """A function that starts all of them, as one CUDA graph."""
        self._stream.begin_capture()
        try:
            for launch in launches:
                self.launch(launch)
        finally:
            captured = self._stream.end_capture()
        return functools.partial(captured.launch, self._stream)
