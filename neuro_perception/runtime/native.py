"""Loads the C library, and checks every array on its way in. Calls release the GIL."""

import ctypes
import functools
import weakref
from ctypes import c_char_p, c_double, c_float, c_int32, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neuro_perception.errors import InputError

INSTRUCTION_SETS = ("avx512vnni", "avx512", "avx2", "neondot", "neon", "portable")  # Best first.
_ABI = 6
_PATH = Path(__file__).with_name("libneuro_perception_native.so")
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "np_cuda_source": (c_char_p, []),
    "np_isa_find": (c_void_p, [c_char_p]),
    "np_isa_flip": (c_int32, [c_void_p]),
    "np_peak": (c_int64, [c_void_p, c_int32, c_int64]),
    "np_pool_create": (c_void_p, [c_int32]),
    "np_pool_destroy": (None, [c_void_p]),
    "np_run": (None, [c_void_p] * 7),
    "np_project": (None, [*[c_void_p] * 5, c_int64, c_int64, c_void_p, c_int32]),
    "np_nearest": (None, [c_void_p, c_void_p, c_int32, c_int32, c_void_p, c_void_p]),
    "np_frame_create": (c_void_p, [c_int32] * 3),
    "np_frame_destroy": (None, [c_void_p]),
    "np_frame_read": (None, [c_void_p] * 4),
    "np_frame_wanted": (None, [c_void_p] * 2),
    "np_prepare": (None, [*[c_void_p] * 5, c_int32, c_void_p, c_void_p]),
    "np_blend": (None, [c_void_p] * 6),
    "np_cloud": (c_int64, [c_void_p] * 6),
    "np_guide": (None, [c_void_p] * 6),
    "np_interpolate_triangles": (
        c_int32,
        [c_void_p, c_void_p, c_int32, c_void_p, c_int32, c_void_p],
    ),
    "np_angular_neighbours": (None, [*[c_void_p] * 4, c_int32, c_void_p]),
    "np_local_moments": (None, [c_void_p, c_int32, c_float, c_void_p]),
    "np_score_edges": (None, [*[c_void_p] * 4, c_int64, c_void_p]),
    "np_lone_returns": (c_int32, [c_void_p, c_int32, c_void_p]),
    "np_points_in_line": (None, [c_void_p, c_int32, c_void_p]),
    "np_place_points": (None, [c_void_p, c_void_p, c_float, c_void_p, c_int32, *[c_void_p] * 3]),
    "np_follow_ground": (None, [c_void_p, c_void_p, c_void_p, c_int32, c_void_p]),
    "np_pick_obstacles": (c_int32, [*[c_void_p] * 3, c_int32, c_void_p, c_void_p]),
    "np_decode_room": (c_int64, [c_void_p, c_char_p, c_int64]),
    "np_decode": (c_int64, [c_void_p, c_char_p, c_int64, c_void_p]),
    "np_order_events": (c_int64, [c_void_p, c_void_p, c_int64, c_int32]),
    "np_move_events": (c_int64, [c_char_p, c_int32, c_int32, c_void_p, c_int64]),
    "np_noise_create": (c_void_p, [c_char_p]),
    "np_noise_destroy": (None, [c_void_p]),
    "np_noise_filter": (c_int64, [c_void_p, c_void_p, c_int64]),
    "np_noise_read": (None, [c_void_p] * 2),
    "np_count_voxels": (
        c_int64,
        [c_int32, c_int32, c_void_p, c_void_p, c_int64, c_void_p, c_int64],
    ),
    "np_take_voxels": (None, [c_void_p, c_void_p, c_int64, c_void_p]),
    "np_focus_confine": (None, [c_void_p, *[c_float] * 4]),
    "np_focus_create": (c_void_p, [c_int32, c_int32, c_void_p]),
    "np_focus_destroy": (None, [c_void_p]),
    "np_focus_step": (c_int64, [c_void_p, c_int64, c_void_p, c_int64, c_int32, *[c_void_p] * 2]),
    "np_focus_saliency": (None, [c_void_p] * 2),
    "np_spiking_step": (None, [*[c_void_p] * 3, c_int64, c_void_p, c_void_p, c_int64, c_void_p]),
    "np_lif_forward": (None, [c_void_p] * 6),
    "np_lif_backward": (None, [c_void_p] * 8),
    "np_sparse_convolve": (None, [*[c_void_p] * 4, c_int64, c_void_p, c_void_p, c_int32]),
    "np_motion_create": (c_void_p, [c_int32] * 3),
    "np_motion_destroy": (None, [c_void_p]),
    "np_motion_forget": (None, [c_void_p]),
    "np_motion_measure": (None, [c_void_p, c_char_p, c_int64, c_void_p, c_int64, c_void_p]),
    "np_motion_step": (
        c_int64,
        [c_void_p, c_char_p, c_int64, c_void_p, c_int64, c_double, c_void_p],
    ),
    "np_motion_slow_step": (c_int64, [c_void_p, c_void_p, c_char_p, c_double, c_void_p]),
    "np_motion_regions": (c_int64, [c_void_p] * 2),
    "np_motion_looming": (c_int64, [c_void_p] * 2),
    "np_expose": (
        c_int64,
        [c_void_p, c_void_p, c_int64, *[c_void_p] * 4, c_int64, c_void_p, c_int64],
    ),
}


@functools.cache
def library() -> ctypes.CDLL:
    """The C library, with the prototypes of its headers."""
    try:
        loaded = ctypes.CDLL(str(_PATH))
    except OSError as error:
        raise InputError(f"cannot load the C kernels; reinstall the package: {error}") from error
    if loaded.np_abi() != _ABI:
        raise InputError(f"{_PATH} was built from another version; reinstall the package")
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def available_instruction_sets() -> list[str]:
    """The kernels that this processor runs, fastest first."""
    return [name for name in INSTRUCTION_SETS if library().np_isa_find(name.encode())]


@functools.cache
def fastest_kernels() -> int:
    """For work that has no `Processor`: all kernels give the same bits."""
    return int(library().np_isa_find(available_instruction_sets()[0].encode()))


def address(array: NDArray[Any], dtype: DTypeLike, shape: tuple[int, ...]) -> int:
    """Where an array's data is, once it is known to be exactly what C expects."""
    if array.dtype != np.dtype(dtype) or array.shape != shape or not array.flags.carray:
        raise InputError(
            f"expected a contiguous, writable {np.dtype(dtype)} array of shape {shape}, "
            f"not {array.dtype} {array.shape}"
        )
    return int(array.ctypes.data)


def owned(owner: object, handle: int | None, destroy: Any, what: str) -> int:
    """Tie a C object's life to a Python one's."""
    if not handle:
        raise InputError(f"out of memory or threads: cannot create {what}")
    # At exit another thread may still be inside a call, so leave it to the system.
    weakref.finalize(owner, destroy, handle).atexit = False
    return handle


class Processor:
    """One instruction set's kernels and the threads that run them. One caller at a time."""

    def __init__(self, name: str = "auto", threads: int = 1) -> None:
        available = available_instruction_sets()
        # Beside a GPU, the best kernels are the ones to fall back on.
        self.name = available[0] if name in ("auto", "cpu", "cuda") else name
        if self.name not in available:
            raise InputError(
                f"this processor cannot run the {name} back end; it runs {', '.join(available)}"
            )
        if not 1 <= threads <= 64:
            raise InputError(f"threads must be 1 to 64, not {threads}")
        self.threads = threads
        self.isa: int = library().np_isa_find(self.name.encode())
        self.flip: int = library().np_isa_flip(self.isa)
        pool = library().np_pool_create(threads)
        self.pool = owned(self, pool, library().np_pool_destroy, f"{threads} threads")
