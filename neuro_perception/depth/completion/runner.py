"""Chooses where a depth model runs, and keeps it running when the GPU does not."""

from collections.abc import Callable
from functools import partial

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.cuda_workspace import CudaWorkspace
from neuro_perception.depth.completion.model import load_depth_model
from neuro_perception.depth.completion.stages import Dense
from neuro_perception.depth.completion.workspace import Workspace, make_workspace
from neuro_perception.errors import InputError
from neuro_perception.runtime.cuda import device
from neuro_perception.runtime.cuda.device import GpuError
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.timing import least_milliseconds

Job = Callable[[Workspace | CudaWorkspace, int], Dense]  # With the version of its model.


class DepthRunner:
    """A model on a back end. `note` says why it is not on the GPU, if there is one."""

    def __init__(self, config: DepthConfig) -> None:
        self.graph, self.version = load_depth_model(config.model)
        self._wanted = config.backend
        self.note, self.has_failed = "", False
        on_kernels = config.backend != "reference"
        self.processor = Processor(config.backend, config.threads) if on_kernels else None
        self._workspace: Workspace | None = None
        self._gpu_workspace: CudaWorkspace | None = None
        self._is_proven = False
        self._uses_gpu = self._wanted == "cuda" or (self._wanted == "auto" and device.has_driver())
        try:
            if self._uses_gpu:
                device.Gpu()  # Compiles the kernels now, and not during the first sweep.
        except GpuError as error:
            if self._wanted == "cuda":
                raise InputError(f"cannot run the cuda back end: {error}") from error
            self._leave_gpu(f"the GPU is not used: {error}")

    @property
    def backend(self) -> str:
        """The kernels in use."""
        if self._uses_gpu:
            return "cuda"
        return self.processor.name if self.processor else "reference"

    def run(self, size: tuple[int, int], job: Job) -> Dense:
        """Do a job in a workspace of this height and width. It may be done more than once."""
        try:
            if self._uses_gpu:
                return self._on_gpu(size, job)
        except GpuError as error:
            self.has_failed = True
            self._leave_gpu(f"the GPU failed, and the CPU took over: {error}")
        return job(self.workspace(size), self.version)

    def workspace(self, size: tuple[int, int]) -> Workspace:
        """The CPU's, for a height and a width. Only the last is kept."""
        if self._workspace is None or self._workspace.size != size:
            self._workspace = None  # Frees the old size first.
            try:
                self._workspace = make_workspace(self.graph, size, self.processor)
            except MemoryError as error:
                raise InputError(f"out of memory for a {size[1]}x{size[0]} image") from error
        return self._workspace

    def _on_gpu(self, size: tuple[int, int], job: Job) -> Dense:
        """The first sweep with returns runs on both, to prove the bits and to find the faster."""
        if self._gpu_workspace is None or self._gpu_workspace.size != size:
            self._gpu_workspace, self._is_proven = None, False
            self._gpu_workspace = CudaWorkspace(self.graph, size)
        on_gpu = partial(job, self._gpu_workspace, self.version)
        found = on_gpu()
        if self._is_proven or not found[0].returns:
            return found
        on_cpu = partial(job, self.workspace(size), self.version)
        if _bits(found) != _bits(on_cpu()):
            raise GpuError("its depth differs from the CPU's")
        self._is_proven = True
        if self._wanted == "auto":
            gpu_ms, cpu_ms = (least_milliseconds(each, seconds=0) for each in (on_gpu, on_cpu))
            if cpu_ms < gpu_ms:
                self._leave_gpu(f"the GPU takes {gpu_ms:.1f} ms, and the CPU only {cpu_ms:.1f}")
        return found

    def _leave_gpu(self, note: str) -> None:
        self._uses_gpu, self._gpu_workspace, self.note = False, None, note


def _bits(dense: Dense) -> tuple[object, ...]:
    return dense[0], dense[1].tobytes(), dense[2].tobytes()
