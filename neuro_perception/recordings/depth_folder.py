"""A folder of depth and confidence PNGs that never mixes two runs."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.files import check_writable, write_atomically
from neuro_perception.messages.image import to_uint16
from neuro_perception.recordings.folders import files_in
from neuro_perception.recordings.kitti.images import STEPS_PER_METRE, encode_png

REPORT_NAME = "depth_run.json"


class DepthFolder:
    """Writes `depth/NAME.png`, `confidence/NAME.png` and a report.

    Scorers pair files by sort order, so one left from an earlier run would shift all after it.
    This input's files are replaced. Any other PNG is refused, unless `overwrite`.
    Nothing is removed until there is an image to write.
    """

    def __init__(self, path: Path, source: Path, names: Iterable[str], overwrite: bool) -> None:
        self.report_path = path / REPORT_NAME
        self._depth, self._confidence = path / "depth", path / "confidence"
        for folder in (self._depth, self._confidence):
            check_writable(folder / "0.png")
        images = files_in(self._depth, ".png") + files_in(self._confidence, ".png")
        expected = {f"{name}.png" for name in names}
        self._source = str(source.resolve())
        # Bags all number their frames alike, so only the report tells them apart.
        same_input = _reported_input(self.report_path) in (None, self._source)
        others = [image for image in images if not (same_input and image.name in expected)]
        if others and not overwrite:
            raise InputError(
                f"{path} already holds {len(others):,} PNGs that are not of this input, such as "
                f"{others[0]}: choose another --out, or remove them with --overwrite"
            )
        self._stale = [self.report_path, *images]

    def write(self, name: str, depth: NDArray[np.float32], confidence: NDArray[np.float32]) -> None:
        """Write one frame. `depth` is in metres, with NaN where it is invalid."""
        depth_png, confidence_png = encode_pngs(depth, confidence)
        while self._stale:
            self._stale.pop().unlink(missing_ok=True)
        # Depth goes last, so that each depth image has its confidence however the run ends.
        write_atomically(self._confidence / f"{name}.png", confidence_png)
        write_atomically(self._depth / f"{name}.png", depth_png)

    def write_report(self, report: Mapping[str, Any]) -> None:
        """Record how the images were made. Only a run that came to its end has a report."""
        text = json.dumps({"input": self._source, **report}, indent=1)
        write_atomically(self.report_path, text.encode() + b"\n")


def encode_pngs(depth: NDArray[np.float32], confidence: NDArray[np.float32]) -> tuple[bytes, bytes]:
    """The two files of a frame."""
    depth_steps = to_uint16(depth, STEPS_PER_METRE)
    confidence_steps = to_uint16(confidence, 0xFFFF)
    confidence_steps[depth_steps == 0] = 0
    return encode_png(depth_steps), encode_png(confidence_steps)


def _reported_input(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())["input"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
