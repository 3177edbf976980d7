"""The reference stages, joined up."""

import numpy as np

from neuro_perception.depth.completion.depthnet.network import make_inputs
from neuro_perception.depth.completion.reference import (
    blend,
    features,
    fill,
    project,
    returns,
    tiles,
)
from neuro_perception.depth.completion.stages import Codes, FillReport, Image
from neuro_perception.depth.completion.view import Gaps, View


class ReferenceStages:
    """`Stages` in numpy."""

    project = staticmethod(project.project)
    nearest = staticmethod(make_inputs)

    def __init__(self, height: int, width: int) -> None:
        self._size = height, width

    def prepare(self, sparse: Image, epipole: Image, gaps: Gaps, out: Codes, /) -> FillReport:
        reach, ring_gap, support = returns.measure_spacing(sparse, gaps.most)
        hidden = returns.find_hidden(sparse, epipole, reach, ring_gap)
        sparse[hidden] = 0
        self._fill, limits = fill.make_fill(sparse, reach, ring_gap, support, gaps)
        out[...] = features.make_features(self._fill)
        rows = np.nonzero(sparse)[0].tolist()
        span = (rows[0], rows[-1] + 1) if rows else (0, 0)
        if rows:
            support = max(support, limits.beyond(*span))
        report = FillReport(len(rows), int(hidden.sum()), reach, ring_gap, support, *span)
        self._flat = None
        if gaps.version >= 2:
            out[...] = tiles.repeat_sky(out, report.head_rows)
            self._flat = tiles.flat_pixels(out)
        return report

    def blend(self, head: Codes) -> tuple[Image, Image]:
        return blend.blend(self._fill, head, *self._size, self._flat)

    @staticmethod
    def cloud(view: View, depth: Image, confidence: Image, minimum: float, step: int) -> Image:
        return project.cloud(view, depth, confidence, minimum, step)
