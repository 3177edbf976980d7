"""Points to depth on the GPU: one upload, one CUDA graph and one download."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.completion.cpu_stages import fill_struct, projection_struct
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports
from neuro_perception.depth.completion.stages import (
    PIXELS_PER_CELL,
    Dense,
    FillReport,
    Image,
    network_size,
)
from neuro_perception.depth.completion.view import Gaps, Projection
from neuro_perception.runtime.cuda.device import Gpu, Launch, gpu_errors
from neuro_perception.runtime.cuda.network import CudaNetwork
from neuro_perception.runtime.cuda.source import arguments, kernel_constant
from neuro_perception.runtime.graph import Graph
from neuro_perception.sensors.sweep import MAX_POINTS

_HEADER_BYTES = 256  # Before the points, and before the results.
_PROJECTION_BYTES = 120
_MARGIN = 16
_PROJECTING_THREADS = 1 << 17


class CudaWorkspace:
    """Memory for one output size. Its methods are those of `Workspace`, and raise `GpuError`."""

    def __init__(self, graph: Graph, size: tuple[int, int]) -> None:
        self.size, self._graph, self._device = size, graph, Gpu()
        device, (height, width) = self._device, size
        self._pixels = height * width
        self._cells = network_size(*size)
        self._is_depthnet = has_depthnet_ports(graph)
        with gpu_errors():
            self._staged = device.pinned(_HEADER_BYTES)
            self._given = device.zeros(_HEADER_BYTES + max(12 * MAX_POINTS, 4 * self._pixels))
            self._results = device.zeros(_HEADER_BYTES + 8 * self._pixels)
            self.network = CudaNetwork(graph, *(size if self._is_depthnet else self._cells), device)
            self._fields = self._allocate()
            self._from_points, self._from_image = self._captured(True), self._captured(False)

    def complete(self, points: Image, projection: Projection, epipole: Image, gaps: Gaps) -> Dense:
        counts = np.array([len(points), projection.quarter_turns], np.int32).tobytes()
        header = projection_struct(projection) + fill_struct(epipole, gaps) + counts
        return self._run(self._from_points, header, points)

    def densify(self, sparse: Image, epipole: Image, gaps: Gaps) -> Dense:
        """See `Workspace`, but `sparse` is left as it is."""
        return self._run(
            self._from_image, bytes(_PROJECTION_BYTES) + fill_struct(epipole, gaps), sparse
        )

    def network_alone(self) -> Callable[[], None]:
        """Runs the network on the last sweep's features, and waits. For benchmarks."""
        start = self._device.graph(self.network.launches)

        def run() -> None:
            start()
            self._device.wait()

        return run

    def _run(self, start: Callable[[], None], header: bytes, given: Image) -> Dense:
        device, size = self._device, _HEADER_BYTES + given.nbytes
        with gpu_errors():
            if size > len(self._staged):
                self._staged = device.pinned(size + size // 4)
            self._staged[: len(header)] = np.frombuffer(header, np.uint8)
            self._staged[_HEADER_BYTES:size].view(np.float32).reshape(given.shape)[...] = given
            device.upload(self._given, self._staged[:size])
            start()
            results = device.pinned(_HEADER_BYTES + 8 * self._pixels)  # The caller keeps it.
            device.download(self._results, results)
        depth, confidence = results[_HEADER_BYTES:].view(np.float32).reshape(2, *self.size)
        return _report(results), depth, confidence

    def _allocate(self) -> dict[str, int]:
        device, graph, (height, width) = self._device, self._graph, self.size
        rows, columns = (PIXELS_PER_CELL * side for side in self._cells)
        pitch, ports = columns + _MARGIN, self.network.addresses
        fields = {
            "height": height,
            "width": width,
            "rows": rows,
            "columns": columns,
            "pitch": pitch,
            "tiles": -(-columns // kernel_constant("TILE_COLUMNS")),
        }
        for name in ("keys", "sparse", "kept", *["column_keys"] * self._is_depthnet):
            fields[name] = device.zeros(4 * self._pixels)
        for name in ("widened", "above", "below", "planar", "nearest"):
            fields[name] = device.zeros(4 * (rows * pitch + _MARGIN)) + 4 * _MARGIN
        for prefix, name in zip(("output", "spread"), graph.outputs, strict=False):
            kind = graph.tensors[name]
            fields[f"{prefix}_bytes"] = np.dtype(kind.dtype).itemsize
            fields[f"{prefix}_zero"] = kind.zero_point
            fields[f"{prefix}_scale"] = int(np.float32(kind.scale).view(np.int32))
        return fields | {
            "header": self._given,
            "given": self._given + _HEADER_BYTES,
            "row_counts": device.zeros(4 * height),
            "places": device.zeros(4 * rows),
            "rough": device.zeros(rows * columns),
            "flat": device.zeros(rows * fields["tiles"]),
            "limits": device.zeros(12 * rows),
            "samples": device.zeros(4 * (kernel_constant("SPACING_SAMPLES") + 1)),
            "network_input": ports[graph.inputs[0]],
            "network_output": ports[graph.outputs[0]],
            "spread": ports[graph.outputs[-1]],
            "report": self._results,
            "depth": self._results + _HEADER_BYTES,
            "confidence": self._results + _HEADER_BYTES + 4 * self._pixels,
        }

    def _captured(self, has_points: bool) -> Callable[[], None]:
        fields, pixels = self._fields, self._pixels
        frame = arguments("frame", **fields, has_points=has_points)
        padded = fields["rows"] * fields["columns"]

        def over(**counts: int) -> list[Launch]:
            return [Launch.over(kernel, count, frame) for kernel, count in counts.items()]

        by_row = (fields["height"],), kernel_constant("ROW_THREADS"), frame
        if self._is_depthnet:
            before = over(nearest_in_columns=fields["width"], nearest_in_rows=pixels)
            after = over(add_residual=pixels)
        else:
            tiles = self._cells[0] * fields["tiles"]
            before = over(features=padded // 4, find_flat_tiles=tiles)
            after = over(blend=pixels)
        launches = [
            *(over(project=min(_PROJECTING_THREADS, pixels)) if has_points else ()),
            Launch("count_returns", *by_row),
            Launch("sample_returns", *by_row),
            Launch("measure_spacing", (1,), kernel_constant("SPACING_SAMPLES"), frame),
            *over(drop_hidden=pixels, widen=padded, carry=2 * fields["columns"]),
            Launch("limit_rows", (1,), kernel_constant("LIMIT_THREADS"), frame),
            *over(fill=padded),
        ]
        return self._device.graph([*launches, *before, *self.network.launches, *after])


def _report(results: NDArray[np.uint8]) -> FillReport:
    report = FillReport(*results[: 4 * len(FillReport._fields)].view(np.int32).tolist())
    return report if report.returns else report._replace(first_row=0)
