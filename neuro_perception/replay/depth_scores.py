"""Depth errors on a sample of frames, beside those of the classical baseline."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import QhullError

from neuro_perception.depth.accuracy import Errors, errors, tenths, triangulated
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
_RANGES_M = 0, 2, 5, 10, 20, 40, 80  # Where each band of true depth starts.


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


class PixelCounts:
    """One variant's figures that are over all pixels with truth, not per image."""

    def __init__(self) -> None:
        self._holes = self._between_returns = 0
        self._by_range, self._by_confidence = np.zeros((3, len(_RANGES_M))), np.zeros((3, 10))

    def add(self, result: DepthImage, truth: Image, baseline: Image) -> None:
        is_valid = result.depth > 0
        self._between_returns += int(np.count_nonzero(baseline))
        self._holes += int(np.count_nonzero(baseline[~is_valid]))
        true = truth[known := is_valid & (truth > 0)]
        error = np.abs(result.depth[known] - true)
        is_right, band = error <= 0.1 * true, np.searchsorted(_RANGES_M, true) - 1
        self._by_range += [
            np.bincount(band, each, len(_RANGES_M)) for each in (None, error, ~is_right)
        ]
        self._by_confidence += tenths(result.confidence[known], is_right)

    def summary(self) -> dict[str, Any]:
        bands = zip(_RANGES_M, (*_RANGES_M[1:], None), *self._by_range, strict=True)
        by_range = [
            {"from_m": start, "to_m": end, "pixels": int(pixels)}
            | {"mae_mm": round(1e3 * error / pixels, 1), "off_percent": _percent(off, pixels)}
            for start, end, pixels, error, off in bands
            if pixels
        ]
        by_confidence = [
            {"pixels": int(pixels), "claimed_percent": _percent(claimed, pixels)}
            | {"right_percent": _percent(right, pixels)}
            for pixels, claimed, right in self._by_confidence.T
            if pixels
        ]
        holes = _percent(self._holes, max(self._between_returns, 1))
        return {"holes_percent": holes, "by_range": by_range, "by_confidence": by_confidence}


class DepthScores:
    """Errors are per image, then averaged. With no truth, every second ring is held out."""

    def __init__(
        self, completers: Mapping[str, DepthCompleter], config: DepthConfig, truth: Truth | None
    ) -> None:
        self._completers, self._config, self._truth = completers, config, truth
        self.against = truth.source if truth else "held-out rings"
        self._baseline: list[Errors] = []
        self._errors: dict[str, list[Errors]] = defaultdict(list)
        self._counts: dict[str, PixelCounts] = defaultdict(PixelCounts)
        self._covered: dict[str, list[float]] = defaultdict(list)

    def add(
        self, name: str, time_ns: int, frame: Frame, results: Mapping[str, DepthImage]
    ) -> Scored:
        """Raises `InputError`, with the reason, for a frame that cannot be scored."""
        for variant, result in results.items():
            self._covered[variant].append(float((result.depth > 0).mean()))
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
            baseline = triangulated(sparse, truth > 0)
        except QhullError as error:
            raise InputError("its returns lie on one line") from error
        self._baseline.append(errors(baseline, sparse, truth))
        for variant, result in results.items():
            self._errors[variant].append(errors(result.depth, sparse, truth))
            self._counts[variant].add(result, truth, baseline)
        depths = {variant: result.depth for variant, result in results.items()}
        return Scored(truth, depths, {key: each[-1].mae for key, each in self._errors.items()})

    @property
    def count(self) -> int:
        return len(self._baseline)

    def baseline(self) -> dict[str, float]:
        return _means(self._baseline)

    def of(self, variant: str) -> dict[str, Any]:
        """With RMSE and MAE also as shares of the baseline's."""
        own, baseline = _means(self._errors[variant]), self.baseline()
        if covered := self._covered[variant]:
            own["covered_percent"] = _percent(sum(covered), len(covered))
        ratios = {
            f"{name}_ratio": round(own[f"{name}_mm"] / baseline[f"{name}_mm"], 4)
            for name in ("rmse", "mae")
            if baseline.get(f"{name}_mm")
        }
        return own | ratios | (self._counts[variant].summary() if self.count else {})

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


def _percent(part: float, whole: float) -> float:
    return round(100 * float(part / whole), 2)
