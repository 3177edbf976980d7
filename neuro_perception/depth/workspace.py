"""Runs a depth model on sparse images, with its memory kept from one to the next."""

from dataclasses import dataclass

import numpy as np

from neuro_perception.depth.config import DepthConfig
from neuro_perception.depth.cpu_stages import CpuStages
from neuro_perception.depth.depthnet.network import has_depthnet_ports, run_depthnet
from neuro_perception.depth.model import load_depth_graph
from neuro_perception.depth.reference.stages import ReferenceStages
from neuro_perception.depth.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    FillReport,
    Image,
    Stages,
    network_size,
)
from neuro_perception.errors import InputError
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.reference import ReferenceSession


@dataclass(frozen=True)
class Workspace:
    """Memory for one output size."""

    size: tuple[int, int]
    stages: Stages
    session: CpuSession | ReferenceSession

    def densify(
        self, sparse: Image, epipole: Image, max_gap: int
    ) -> tuple[FillReport, Image, Image]:
        """The fill's report, depth and confidence. Hidden returns are erased from `sparse`."""
        report = self.stages.prepare(sparse, epipole, max_gap, self.session.inputs["features"])
        self.session.run(report.head_rows)
        return report, *self.stages.blend(self.session.outputs["head"])


@dataclass(frozen=True)
class DepthNetWorkspace(Workspace):
    """The same for DepthNet, which takes hidden returns and valid pixels from the usual fill."""

    graph: Graph

    def densify(
        self, sparse: Image, epipole: Image, max_gap: int
    ) -> tuple[FillReport, Image, Image]:
        """See `Workspace`."""
        cells = network_size(*self.size)
        unused = np.empty((*cells, FEATURE_CHANNELS), np.int8)
        report = self.stages.prepare(sparse, epipole, max_gap, unused)
        valid = self.stages.blend(np.zeros((*cells, HEAD_CHANNELS), np.int8))[0] > 0
        rows = np.flatnonzero(valid.any(axis=1)).tolist()
        wanted = range(rows[0], rows[-1] + 1) if rows else range(0)
        depth, confidence = run_depthnet(
            self.graph, self.session, self.stages.nearest(sparse), wanted
        )
        invalid = ~(valid & (depth > 0))
        depth[invalid], confidence[invalid] = np.nan, 0
        return report, depth, confidence


class DepthRunner:
    """A model on a back end."""

    def __init__(self, config: DepthConfig) -> None:
        self._graph = load_depth_graph(config.model)
        on_cpu = config.backend != "reference"
        self._processor = Processor(config.backend, config.threads) if on_cpu else None
        self._workspace: Workspace | None = None

    @property
    def backend(self) -> str:
        """The kernels in use."""
        return self._processor.name if self._processor else "reference"

    def workspace(self, size: tuple[int, int]) -> Workspace:
        """The one for a height and a width. Only the last is kept."""
        if self._workspace is None or self._workspace.size != size:
            self._workspace = None  # Frees the old size first.
            try:
                self._workspace = self._new_workspace(size)
            except MemoryError as error:
                raise InputError(f"out of memory for a {size[1]}x{size[0]} image") from error
        return self._workspace

    def _new_workspace(self, size: tuple[int, int]) -> Workspace:
        graph, processor = self._graph, self._processor
        is_depthnet = has_depthnet_ports(graph)
        cells = size if is_depthnet else network_size(*size)
        stages = CpuStages(*size, processor) if processor else ReferenceStages(*size)
        session = (
            CpuSession(graph, *cells, processor) if processor else ReferenceSession(graph, *cells)
        )
        if is_depthnet:
            return DepthNetWorkspace(size, stages, session, graph)
        return Workspace(size, stages, session)
