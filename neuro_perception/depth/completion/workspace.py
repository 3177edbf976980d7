"""Runs a depth model on sparse images, with its memory kept from one to the next."""

from dataclasses import dataclass

import numpy as np

from neuro_perception.depth.completion.cpu_stages import CpuStages
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports, run_depthnet
from neuro_perception.depth.completion.reference.stages import ReferenceStages
from neuro_perception.depth.completion.stages import (
    FEATURE_CHANNELS,
    HEAD_CHANNELS,
    Dense,
    FillReport,
    Image,
    Stages,
    network_size,
)
from neuro_perception.depth.completion.view import Gaps, Projection
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.graph import Graph, Session
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.reference import ReferenceSession
from neuro_perception.runtime.timing import end_stage


@dataclass(frozen=True)
class Workspace:
    """Memory for one output size."""

    size: tuple[int, int]
    stages: Stages
    session: Session

    def complete(self, points: Image, projection: Projection, epipole: Image, gaps: Gaps) -> Dense:
        """`densify` from points, in the image that the projection's quarter turns give."""
        sparse = turned(self.stages.project(points, projection), projection.quarter_turns)
        end_stage("project")
        return self.densify(sparse, epipole, gaps)

    def densify(self, sparse: Image, epipole: Image, gaps: Gaps) -> Dense:
        """The fill's report, depth and confidence. Hidden returns are erased from `sparse`."""
        return self._finish(
            self.stages.prepare(sparse, epipole, gaps, self.session.inputs["features"])
        )

    def _finish(self, report: FillReport) -> Dense:
        end_stage("fill")
        self._run_network(report)
        end_stage("network")
        return report, *self.stages.blend(self.session.outputs["head"])

    def _run_network(self, report: FillReport) -> None:
        self.session.run(report.head_rows)


@dataclass(frozen=True)
class CpuWorkspace(Workspace):
    """The same bits, from a network that computes only what the blend depends on."""

    stages: CpuStages
    session: CpuSession

    def complete(self, points: Image, projection: Projection, epipole: Image, gaps: Gaps) -> Dense:
        if projection.quarter_turns:
            return super().complete(points, projection, epipole, gaps)
        features = self.session.inputs["features"]
        return self._finish(self.stages.prepare_points(points, projection, epipole, gaps, features))

    def _run_network(self, report: FillReport) -> None:
        self.stages.find_wanted(self.session.wanted)
        self.session.run_wanted()


@dataclass(frozen=True)
class DepthNetWorkspace(Workspace):
    """The same for DepthNet, which takes hidden returns and valid pixels from the usual fill."""

    graph: Graph

    def densify(self, sparse: Image, epipole: Image, gaps: Gaps) -> Dense:
        cells = network_size(*self.size)
        unused = np.empty((*cells, FEATURE_CHANNELS), np.int8)
        report = self.stages.prepare(sparse, epipole, gaps, unused)
        valid = self.stages.blend(np.zeros((*cells, HEAD_CHANNELS), np.int8))[0] > 0
        rows = np.flatnonzero(valid.any(axis=1)).tolist()
        wanted = range(rows[0], rows[-1] + 1) if rows else range(0)
        codes = self.stages.nearest(sparse)
        end_stage("fill")
        depth, confidence = run_depthnet(self.graph, self.session, codes, wanted)
        end_stage("network")
        invalid = ~(valid & (depth > 0))
        depth[invalid], confidence[invalid] = np.nan, 0
        return report, depth, confidence


def make_workspace(graph: Graph, size: tuple[int, int], processor: Processor | None) -> Workspace:
    """For a height and a width: on the C kernels, or with no processor on the reference."""
    cells = session_size(graph, size)
    stages = CpuStages(*size, processor) if processor else ReferenceStages(*size)
    session = CpuSession(graph, *cells, processor) if processor else ReferenceSession(graph, *cells)
    return workspace_around(graph, size, stages, session)


def session_size(graph: Graph, size: tuple[int, int]) -> tuple[int, int]:
    """The height and width of a graph's input, for those of an image."""
    return size if has_depthnet_ports(graph) else network_size(*size)


def workspace_around(
    graph: Graph, size: tuple[int, int], stages: Stages, session: Session
) -> Workspace:
    """The kind of workspace that feeds this graph."""
    if has_depthnet_ports(graph):
        return DepthNetWorkspace(size, stages, session, graph)
    if isinstance(stages, CpuStages) and isinstance(session, CpuSession):
        return CpuWorkspace(size, stages, session)
    return Workspace(size, stages, session)


def turned(image: Image, quarter_turns: int) -> Image:
    """Anticlockwise."""
    return np.ascontiguousarray(np.rot90(image, quarter_turns)) if quarter_turns else image
