"""Quick forms of what bounds training, for the arctan surrogate and a reset to 0."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuro_perception.errors import InputError
from neuro_perception.runtime.cuda.device import Gpu, GpuError, Launch, gpu_errors
from neuro_perception.runtime.cuda.source import arguments
from neuro_perception.runtime.native import Processor, address, library
from neuro_perception.runtime.spiking.graph import Shape
from neuro_perception.training.spiking.neurons import FEEDBACK_GRADIENT, FLOOR, arctan_slope

_processor = functools.cache(Processor)


@dataclass(frozen=True, eq=False)
class SparseFrames:
    """Spikes over clips x steps of a shape. A voxel may come twice."""

    clips: int
    steps: int
    shape: Shape
    frames: NDArray[np.int32]
    indices: NDArray[np.int32]
    counts: NDArray[np.float32]

    def __post_init__(self) -> None:
        ends = (self.frames, self.clips * self.steps), (self.indices, int(np.prod(self.shape)))
        if len(self.frames) and not all(0 <= a.min() <= a.max() < end for a, end in ends):
            raise InputError("an example holds spikes outside the network's input")

    def dense(self, device: torch.device | None = None) -> Tensor:
        """Clips x steps x rows x columns x channels."""
        dense = torch.zeros(self.clips * self.steps, int(np.prod(self.shape)), device=device)
        frames, indices, counts = (
            torch.from_numpy(each).to(dense.device)
            for each in (self.frames, self.indices, self.counts)
        )
        dense.view(-1).index_add_(0, frames.long() * dense.shape[1] + indices, counts)
        return dense.view(self.clips, self.steps, *self.shape)


class _SparseConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, given: SparseFrames, stride: int, pad: int) -> Tensor:
        kernel, channels = weights.shape[0], weights.shape[3]
        sides = [(side + 2 * pad - kernel) // stride + 1 for side in given.shape[:2]]
        shape = np.array([*given.shape, *sides, channels, kernel, stride, pad], np.int64)
        maps = torch.zeros(given.clips, given.steps, *sides, channels)
        ctx.given, ctx.shape, ctx.weights_shape = given, shape, weights.shape
        _convolve(shape, given, weights.contiguous(), maps, is_backward=False)
        return maps

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        weights = torch.zeros(ctx.weights_shape)
        _convolve(ctx.shape, ctx.given, weights, gradient.contiguous(), is_backward=True)
        return weights, None, None, None


def _convolve(
    shape: NDArray[np.int64], given: SparseFrames, weights: Tensor, maps: Tensor, is_backward: bool
) -> None:
    count = len(given.frames)
    library().np_sparse_convolve(
        shape.ctypes.data,
        address(given.frames, np.int32, (count,)),
        address(given.indices, np.int32, (count,)),
        address(given.counts, np.float32, (count,)),
        count,
        weights.data_ptr(),
        maps.data_ptr(),
        is_backward,
    )


def sparse_convolution(given: SparseFrames, weights: Tensor, stride: int, padding: int) -> Tensor:
    """`weights` are out x side x side x in."""
    if weights.shape[3] != given.shape[2]:
        raise InputError(f"spikes of {given.shape[2]} channels, for a layer of {weights.shape[3]}")
    ordered = weights.permute(1, 2, 3, 0)
    maps: Tensor = _SparseConvolution.apply(ordered, given, stride, padding)  # type: ignore[no-untyped-call]
    return maps


@functools.cache
def _gpu() -> Gpu | None:
    try:
        return Gpu()
    except GpuError:
        return None


def _is_on_gpu(tensor: Tensor) -> bool:
    return not tensor.is_cpu


def can_fuse(currents: Tensor) -> bool:
    """Whether `pooled_lif` takes them. On a GPU it needs CuPy."""
    return currents.is_cpu or (currents.is_cuda and _gpu() is not None)


def _on_gpu(kernel: str, shape: NDArray[np.int64], *tensors: Tensor) -> None:
    names = "clips steps height width channels pool currents leak first spikes leak_gradient"
    values = *shape.tolist(), *(each.data_ptr() for each in tensors)
    packed = arguments("lif_clips", **dict(zip(names.split(), values, strict=False)))
    device = _gpu()
    assert device is not None
    launch = Launch.over(kernel, tensors[2].numel(), packed)
    with gpu_errors():
        device.launch(launch, torch.cuda.current_stream().cuda_stream)


class _PooledLif(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, currents: Tensor, leak: Tensor, first: Tensor, pool: int
    ) -> tuple[Tensor, Tensor]:
        clips, steps, rows, columns, channels = currents.shape
        ctx.shape = np.array([*currents.shape, pool], np.int64)
        ctx.arrays = currents.detach().contiguous(), leak.detach().contiguous(), first.contiguous()
        spikes = currents.new_zeros(clips, steps, rows // pool, columns // pool, channels)
        if _is_on_gpu(currents):
            _on_gpu("lif_forward", ctx.shape, *ctx.arrays, spikes)
        else:
            pointers = (array.data_ptr() for array in (*ctx.arrays, spikes))
            library().np_lif_forward(_processor().isa, ctx.shape.ctypes.data, *pointers)
        last = ctx.arrays[0][:, -1]
        last = last * (last < 1)
        ctx.mark_non_differentiable(last)
        return spikes, last

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (membranes, leak, first), ctx.arrays = ctx.arrays, None
        if _is_on_gpu(membranes):
            by_neuron = torch.empty_like(first)
            _on_gpu(
                "lif_backward", ctx.shape, membranes, leak, first, gradient.contiguous(), by_neuron
            )
            return membranes, by_neuron.sum(dim=(0, 1, 2)), None, None
        others = gradient.contiguous(), torch.zeros_like(leak), torch.empty_like(first[0])
        pointers = (array.data_ptr() for array in (membranes, leak, first, *others))
        library().np_lif_backward(_processor().isa, ctx.shape.ctypes.data, *pointers)
        return membranes, others[1], None, None


def pooled_lif(currents: Tensor, leak: Tensor, first: Tensor, pool: int) -> tuple[Tensor, Tensor]:
    """Pooled spikes at every step, and the last membranes. This overwrites `currents`."""
    spikes, last = _PooledLif.apply(currents, leak, first, pool)  # type: ignore[no-untyped-call]
    return spikes, last


class _RecurrentLif(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, currents: Tensor, leak: Tensor, feedback: Tensor, membrane: Tensor, last: Tensor
    ) -> tuple[Tensor, Tensor]:
        charged, weights = currents.transpose(0, 1).contiguous().clone(), feedback.T.contiguous()
        spikes, kept = charged.new_empty(2, len(charged) + 1, *last.shape)
        spikes[0], kept[0] = last, membrane
        steps = (each.unbind() for each in (charged, spikes, kept, spikes[1:], kept[1:]))
        for now, last, membrane, fired, left in zip(*steps, strict=False):
            now.addmm_(last, weights).addcmul_(leak, membrane).clamp_(min=FLOOR)
            torch.ge(now, 1, out=fired)
            torch.addcmul(now, now, fired, value=-1, out=left)
        ctx.save_for_backward(leak, feedback)
        ctx.history, membrane = (charged, spikes, kept), kept[-1].clone()
        ctx.mark_non_differentiable(membrane)
        return spikes[1:].transpose(0, 1), membrane

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        (leak, feedback), (charged, spikes, kept) = ctx.saved_tensors, ctx.history
        is_free = charged > FLOOR
        slope, carry = is_free * arctan_slope(charged - 1), is_free * (1 - spikes[1:]) * leak
        total, weights = gradient.transpose(0, 1).contiguous().clone(), FEEDBACK_GRADIENT * feedback
        later = torch.zeros_like(total[0])
        for now, steep, keeps in reversed(list(zip(total, slope, carry, strict=True))):
            later = now.addmm_(later, weights).mul_(steep).addcmul_(keeps, later)
        by_feedback = total.flatten(0, 1).T @ spikes[:-1].flatten(0, 1)
        return total.transpose(0, 1), (total * kept[:-1]).sum(dim=(0, 1)), by_feedback, None, None


def recurrent_lif(
    currents: Tensor, leak: Tensor, feedback: Tensor, membrane: Tensor, last: Tensor
) -> tuple[Tensor, Tensor]:
    """Spikes as clips x steps x neurons, and the last membranes, with no graph for each step."""
    spikes, membrane = _RecurrentLif.apply(currents, leak, feedback, membrane, last)  # type: ignore[no-untyped-call]
    return spikes, membrane
