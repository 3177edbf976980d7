"""The stages around the network, on the C library."""

import functools
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    PIXELS_PER_CELL,
    Codes,
    FillReport,
    Image,
    network_size,
)
from neuro_perception.depth.completion.view import MAX_GAP_ROWS, Gaps, Projection, View
from neuro_perception.errors import InputError
from neuro_perception.runtime.native import Processor, address, fastest_kernels, library, owned
from neuro_perception.runtime.timing import end_stage
from neuro_perception.sensors.camera import check_image_size


@functools.lru_cache(maxsize=2)
def projection_struct(projection: Projection) -> bytes:
    """`np_projection`."""
    lens = projection.lens
    return _struct(
        ("i4", 3, [projection.width, projection.height, lens.model]),
        ("f4", 12, projection.matrix),
        ("f4", 4, projection.intrinsics),
        ("f4", 8, lens.coefficients),
        ("f4", 3, [lens.max_radius**2, *projection.depth_limits]),
    )


def fill_struct(epipole: Image, gaps: Gaps) -> bytes:
    """`np_fill_settings`."""
    return struct.pack(
        "3f2i", *epipole.tolist(), min(max(gaps.most, 0), MAX_GAP_ROWS), gaps.version
    )


def cloud_struct(view: View, minimum: float, step: int) -> bytes:
    """`np_cloud_settings`."""
    return _struct(
        ("i4", 3, [view.camera.width, view.camera.height, step]),
        ("f4", 2, [minimum, view.max_jump]),
        ("f4", 12, view.to_optical),
    )


def _struct(*fields: tuple[str, int, Any]) -> bytes:
    return b"".join(np.asarray(v, dtype).reshape(count).tobytes() for dtype, count, v in fields)


def nearest_codes(sparse: Image, processor: Processor) -> NDArray[np.int16]:
    """DepthNet's input, with the same bits as `make_inputs`."""
    height, width = sparse.shape
    sparse = np.ascontiguousarray(sparse, np.float32)
    scratch = np.empty((height + 2) * width + 64, np.int32)
    codes = np.empty((height, width, 2), np.int16)
    arrays = scratch.ctypes.data, codes.ctypes.data
    library().np_nearest(processor.isa, sparse.ctypes.data, width, height, *arrays)
    return codes


class CpuStages:
    """`Stages` with the same bits as the reference."""

    def __init__(self, height: int, width: int, processor: Processor) -> None:
        check_image_size(width, height)
        self._size, self._cells = (height, width), network_size(height, width)
        self._processor = processor
        self._sparse = np.zeros(self._size, np.float32)
        frame = library().np_frame_create(width, height, processor.threads)
        self._frame = owned(self, frame, library().np_frame_destroy, f"a {width}x{height} image")
        self._is_clear = True  # Of `_sparse`.
        self._context = processor.isa, processor.pool, self._frame

    def project(self, points: Image, projection: Projection) -> Image:
        """See `Stages`. Rows of `points` may lie any distance apart, as in a `PointCloud2`."""
        if points.dtype != np.float32 or points.shape[1:] != (3,):
            raise InputError(f"expected float32 (N, 3) points, not {points.dtype} {points.shape}")
        if points.strides[1] != points.itemsize:
            points = np.ascontiguousarray(points)
        sparse = self._sparse.reshape(projection.height, projection.width)  # Perhaps on its side.
        was_clear, self._is_clear = self._is_clear, False  # First, in case of a Ctrl-C.
        library().np_project(
            *self._context,
            projection_struct(projection),
            points.ctypes.data,
            len(points),
            points.strides[0],
            sparse.ctypes.data,
            was_clear,
        )
        return sparse

    def prepare_points(
        self, points: Image, projection: Projection, epipole: Image, gaps: Gaps, features: Codes
    ) -> FillReport:
        """`project`, then `prepare`. Neither has to pass over the pixels that hold no return."""
        sparse = self.project(points, projection)
        end_stage("project")
        report = self._prepare(sparse, epipole, gaps, features, is_projected=True)
        self._is_clear = True
        return report

    def prepare(self, sparse: Image, epipole: Image, gaps: Gaps, features: Codes) -> FillReport:
        return self._prepare(sparse, epipole, gaps, features, is_projected=False)

    def _prepare(
        self, sparse: Image, epipole: Image, gaps: Gaps, features: Codes, is_projected: bool
    ) -> FillReport:
        report = np.zeros(len(FillReport._fields), np.int32)
        library().np_prepare(
            *self._context,
            fill_struct(epipole, gaps),
            address(sparse, np.float32, self._size),
            is_projected,
            address(features, np.int8, (*self._cells, FEATURE_CHANNELS)),
            report.ctypes.data,
        )
        return FillReport(*report.tolist())

    def nearest(self, sparse: Image) -> NDArray[np.int16]:
        return nearest_codes(sparse, self._processor)

    def planes(self) -> NDArray[np.uint32]:
        """The bits of the last fill's four planes, for training."""
        planes = np.empty((4, *(PIXELS_PER_CELL * side for side in self._cells)), np.uint32)
        library().np_frame_read(*self._context, planes.ctypes.data)
        return planes

    def find_wanted(self, wanted: NDArray[np.uint64]) -> None:
        """Set the bits of the cells that `blend` depends on, for `CpuSession.run_wanted`."""
        shape = self._cells[0], -(-self._cells[1] // 64)
        library().np_frame_wanted(self._frame, address(wanted, np.uint64, shape))

    def blend(self, head: Codes) -> tuple[Image, Image]:
        depth, confidence = np.empty((2, *self._size), np.float32)
        codes = address(head, np.int8, (*self._cells, HEAD_CHANNELS))
        library().np_blend(*self._context, codes, depth.ctypes.data, confidence.ctypes.data)
        return depth, confidence

    @staticmethod
    def cloud(view: View, depth: Image, confidence: Image, minimum: float, step: int) -> Image:
        if step < 1:
            raise InputError(f"the cloud's step must be at least 1, not {step}")
        size = view.camera.height, view.camera.width
        points = np.empty((depth[::step, ::step].size, 4), np.float32)
        count = library().np_cloud(
            fastest_kernels(),
            cloud_struct(view, minimum, step),
            address(view.rays, np.float32, (*size, 2)),
            address(depth, np.float32, size),
            address(confidence, np.float32, size),
            points.ctypes.data,
        )
        return points[:count]
