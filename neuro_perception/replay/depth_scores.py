"""Depth errors on a sample of frames, beside those of the classical baseline."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import QhullError

from neuro_perception.depth.accuracy import Errors, errors, triangulated
from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.reference.stages import ReferenceStages
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.completion.view import View, resampled
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.depth.rings import hidden_pixels, sort_into_rings
from neuro_perception.depth.sync.frames import Frame, SparseFrame, SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.replay.truth import Truth
from neuro_perception.sensors.sweep import Sweep

NAMES = "rmse_mm", "mae_mm", "irmse_per_km", "imae_per_km", "off_percent"
_MIN_PIXELS = 10


class Scored(NamedTuple):
    """What one frame's scores were taken from."""

    truth: Image
    depths: dict[str, Image]  # By variant.
    mae_mm: dict[str, float]


def sparse_image(frame: Frame, config: DepthConfig, points: Image | None = None) -> Image:
    """A frame's returns, or some of them, in the output image."""
    view = View(frame.camera, config)
    size = view.camera.height, view.camera.width
    if isinstance(frame, SparseFrame):
        return resampled(frame.depth, config, size)
    chosen = frame.sweep.points if points is None else points
    return ReferenceStages(*size).project(chosen, view.projection(frame.corrected))


class DepthScores:
    """Each figure is per image, then averaged. With no truth, every second ring is held out."""

    def __init__(
        self, completers: Mapping[str, DepthCompleter], config: DepthConfig, truth: Truth | None
    ) -> None:
        self._completers, self._config, self._truth = completers, config, truth
        self.against = truth.source if truth else "held-out rings"
        self._baseline: list[Errors] = []
        self._errors: dict[str, list[Errors]] = defaultdict(list)

    def add(
        self, name: str, time_ns: int, frame: Frame, results: Mapping[str, DepthImage]
    ) -> Scored:
        """Raises `InputError`, with the reason, for a frame that cannot be scored."""
        if self._truth:
            sparse = sparse_image(frame, self._config)
            truth = self._fitted(self._truth.of(name, time_ns), frame, sparse)
        elif isinstance(frame, SweepFrame):
            sparse, truth, results = self._held_out(frame)
        else:
            raise InputError("projected depth has no rings to hold out: give --truth")
        if min(np.count_nonzero(sparse), np.count_nonzero(truth)) < _MIN_PIXELS:
            raise InputError("too few returns or true depths fall inside the image")
        try:
            self._baseline.append(errors(triangulated(sparse, truth > 0), sparse, truth))
        except QhullError as error:
            raise InputError("its returns lie on one line") from error
        depths = {variant: result.depth for variant, result in results.items()}
        for variant, depth in depths.items():
            self._errors[variant].append(errors(depth, sparse, truth))
        return Scored(truth, depths, {key: each[-1].mae for key, each in self._errors.items()})

    @property
    def count(self) -> int:
        return len(self._baseline)

    def baseline(self) -> dict[str, float]:
        return _means(self._baseline)

    def of(self, variant: str) -> dict[str, Any]:
        """With RMSE and MAE also as shares of the baseline's."""
        own, baseline = _means(self._errors[variant]), self.baseline()
        return own | {
            f"{name}_ratio": round(own[f"{name}_mm"] / baseline[f"{name}_mm"], 4)
            for name in ("rmse", "mae")
            if baseline.get(f"{name}_mm")
        }

    def _fitted(self, truth: Image, frame: Frame, sparse: Image) -> Image:
        if truth.shape == (frame.camera.height, frame.camera.width):
            return resampled(truth, self._config, (len(sparse), sparse.shape[1]))
        if truth.shape != sparse.shape:
            raise InputError(
                f"its truth is {truth.shape[1]}x{len(truth)}, and the depth image "
                f"{sparse.shape[1]}x{len(sparse)}"
            )
        return truth

    def _held_out(self, frame: SweepFrame) -> tuple[Image, Image, dict[str, DepthImage]]:
        if not (rings := sort_into_rings(frame.sweep)):
            raise InputError("the sweep has too few returns to hold any out")
        # The outermost rings stay: beyond them the baseline would have to extrapolate.
        is_kept = ((rings.ring.max() - rings.ring) % 2 == 0) | (rings.ring == 0)
        kept = np.ascontiguousarray(rings.points[is_kept])
        sparse = sparse_image(frame, self._config, kept)
        truth = sparse_image(frame, self._config, rings.points)
        truth[hidden_pixels(truth)] = 0
        truth[sparse > 0] = 0
        given = Company(Sweep(kept)).returns().points if frame.judged else kept
        results = {
            variant: completer.complete(given, frame.camera, frame.corrected, frame.image)
            for variant, completer in self._completers.items()
        }
        return sparse, truth, results


def _means(rows: list[Errors]) -> dict[str, float]:
    return dict(zip(NAMES, np.mean(rows, axis=0).round(3).tolist(), strict=True)) if rows else {}
