"""Depth errors on a sample of frames, beside those of the classical baseline."""

import functools
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.accuracy import Errors, errors, tenths, triangulated
from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.cpu_stages import CpuStages
from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.completion.view import View, resampled
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.depth.rings import hidden_pixels, sort_into_rings
from neuro_perception.depth.sync.frames import Frame, SparseFrame, SweepFrame
from neuro_perception.errors import InputError
from neuro_perception.replay.truth import Truth
from neuro_perception.runtime.native import Processor
from neuro_perception.sensors.sweep import Sweep

NAMES = "rmse_mm", "mae_mm", "irmse_per_km", "imae_per_km", "off_percent"
_MIN_PIXELS = 10
_MOST_WAITING = 2
_RANGES_M = 0, 2, 5, 10, 20, 40, 80  # Where each band of true depth starts.


class Scored(NamedTuple):
    """What one frame's scores were taken from."""

    truth: Image
    depths: dict[str, Image]  # By variant.
    mae_mm: dict[str, float]


def sparse_image(frame: Frame, config: DepthConfig, points: Image | None = None) -> Image:
    """A frame's returns, or some of them, in the output image."""
    view = _view_of(frame.camera, config)
    size = view.camera.height, view.camera.width
    if isinstance(frame, SparseFrame):
        return resampled(frame.depth, config, size)
    chosen = frame.sweep.points if points is None else points
    return _stages(*size).project(chosen, view.projection(frame.corrected)).copy()


_view_of = functools.lru_cache(maxsize=1)(View)


@functools.lru_cache(maxsize=1)
def _stages(height: int, width: int) -> CpuStages:
    return CpuStages(height, width, Processor())


def _baseline_of(
    sparse: Image, truth: Image, valid: Mapping[str, NDArray[np.bool_]]
) -> tuple[Errors, int, dict[str, int]]:
    """Its errors, the truth pixels inside its triangles, and each variant's holes among those."""
    baseline = triangulated(sparse, truth > 0)
    is_inside = baseline > 0
    holes = {variant: int(np.count_nonzero(is_inside & ~each)) for variant, each in valid.items()}
    return errors(baseline, sparse, truth), int(np.count_nonzero(is_inside)), holes


class PixelCounts:
    """One variant's figures that are over all pixels with truth, not per image."""

    def __init__(self) -> None:
        self.holes = self.between_returns = 0
        self._by_range, self._by_confidence = np.zeros((3, len(_RANGES_M))), np.zeros((3, 10))

    def add(self, result: DepthImage, truth: Image) -> None:
        known = np.flatnonzero((result.depth > 0) & (truth > 0))
        true = truth.take(known)
        error = np.abs(result.depth.take(known) - true)
        is_right, band = error <= 0.1 * true, np.searchsorted(_RANGES_M, true) - 1
        self._by_range += [
            np.bincount(band, each, len(_RANGES_M)) for each in (None, error, ~is_right)
        ]
        self._by_confidence += tenths(result.confidence.take(known), is_right)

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
        holes = _percent(self.holes, max(self.between_returns, 1))
        return {"holes_percent": holes, "by_range": by_range, "by_confidence": by_confidence}


class DepthScores:
    """Errors are per image, then averaged. With no truth, every second ring is held out."""

    def __init__(
        self,
        completers: Mapping[str, DepthCompleter],
        config: DepthConfig,
        truth: Truth | None,
        worker: Executor,
    ) -> None:
        """The baseline needs nothing of the pipeline, so it is left to the `worker`."""
        self._worker = worker
        self._waiting: deque[Future[tuple[Errors, int, dict[str, int]]]] = deque()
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
        rows, columns = np.divmod(np.flatnonzero(sparse > 0), sparse.shape[1])
        rows, columns = rows - rows[0], columns - columns[0]
        if not (rows * columns[-1] - columns * rows[-1]).any():
            raise InputError("its returns lie on one line")
        self._collect(_MOST_WAITING)
        valid = {variant: result.depth > 0 for variant, result in results.items()}
        self._waiting.append(self._worker.submit(_baseline_of, sparse, truth, valid))
        for variant, result in results.items():
            self._errors[variant].append(errors(result.depth, sparse, truth))
            self._counts[variant].add(result, truth)
        depths = {variant: result.depth for variant, result in results.items()}
        return Scored(truth, depths, {key: each[-1].mae for key, each in self._errors.items()})

    @property
    def count(self) -> int:
        return len(self._baseline) + len(self._waiting)

    def baseline(self) -> dict[str, float]:
        self._collect(0)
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

    def _collect(self, left: int) -> None:
        while len(self._waiting) > left:
            baseline, inside, holes = self._waiting.popleft().result()
            self._baseline.append(baseline)
            for variant, count in holes.items():
                self._counts[variant].holes += count
                self._counts[variant].between_returns += inside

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
        kept = rings.points.compress(is_kept, axis=0)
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
