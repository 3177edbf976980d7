"""A folder of depth and confidence PNGs that never mixes two runs."""

import contextlib
import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.files import check_writable, write_atomically
from neuro_perception.messages.image import to_uint16
from neuro_perception.outputs import Kind, claim, report_kind
from neuro_perception.recordings.folders import files_in
from neuro_perception.recordings.kitti.images import STEPS_PER_METRE, encode_png

REPORT_NAME = "depth_run.json"
_REPORT = report_kind("depth_run", "a report from `depth`")
_JOURNAL_NAME = ".depth_run.journal"  # What a run has written so far, in case it is interrupted.
_PARTS = "confidence", "depth"  # Depth goes last, so that it has its confidence however a run ends.


class DepthFolder:
    """Writes `depth/NAME.png`, `confidence/NAME.png` and a report.

    Scorers pair files by sort order, so one left from an earlier run would shift all after it.
    Those written for this input are replaced. Any other PNG is refused, unless `overwrite`.
    Nothing is removed until there is an image to write.
    """

    def __init__(self, path: Path, source: Path, names: Iterable[str], overwrite: bool) -> None:
        self.report_path, self._journal = path / REPORT_NAME, path / _JOURNAL_NAME
        self._path, self._source = path, str(source.resolve())
        self._checksums: dict[str, int] = {}
        claim(self.report_path, _REPORT, [source], overwrite)
        written = self._written_before()

        def is_ours(image: Path) -> bool:
            entry = written.get(_key(image))
            return entry is not None and entry[1] in (None, zlib.crc32(image.read_bytes()))

        images = [image for part in _PARTS[::-1] for image in files_in(path / part, ".png")]
        for image in images:
            claim(image, Kind("an image from `depth`", is_ours), [source], overwrite)
        # Bags all number their frames alike, so only the input's path tells them apart.
        expected = {f"{name}.png" for name in names}
        others = [
            image
            for image in images
            if image.name not in expected or written.get(_key(image), [""])[0] != self._source
        ]
        if others and not overwrite:
            raise InputError(
                f"{path} already holds {len(others):,} PNGs that are not of this input, such as "
                f"{others[0]}: choose another --out, or remove them with --overwrite"
            )
        for part in _PARTS:
            check_writable(path / part / "0.png")
        self._stale = [self._journal, self.report_path, *images]  # Removed from the end.

    def write(self, name: str, depth: NDArray[np.float32], confidence: NDArray[np.float32]) -> None:
        """Write one frame. `depth` is in metres, with NaN where it is invalid."""
        pngs = encode_pngs(depth, confidence)[::-1]
        while self._stale:
            self._stale.pop().unlink(missing_ok=True)
        for part, png in zip(_PARTS, pngs, strict=True):
            self._checksums[key := f"{part}/{name}.png"] = zlib.crc32(png)
            with self._journal.open("a") as journal:
                print(json.dumps([key, self._source, self._checksums[key]]), file=journal)
            write_atomically(self._path / key, png)

    def write_report(self, report: Mapping[str, Any]) -> None:
        """Record how the images were made. Only a run that came to its end has a report."""
        text = json.dumps({"input": self._source, **report, "crc32": self._checksums}, indent=1)
        write_atomically(self.report_path, text.encode() + b"\n")
        self._journal.unlink(missing_ok=True)

    def _written_before(self) -> dict[str, tuple[str, int | None]]:
        """The input and the checksum of each image. A report of version 0.1.0 has only names."""
        written: dict[str, tuple[str, int | None]] = {}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            report = json.loads(self.report_path.read_bytes())
            names = [frame["name"] for frame in report["frames"] if "skipped" not in frame]
            named = dict.fromkeys(f"{part}/{name}.png" for part in _PARTS for name in names)
            written = {
                key: (report["input"], crc) for key, crc in report.get("crc32", named).items()
            }
        with contextlib.suppress(OSError, ValueError, TypeError):
            for key, source, crc in map(json.loads, self._journal.read_bytes().splitlines()):
                written[key] = source, crc
        return written


def _key(image: Path) -> str:
    return f"{image.parent.name}/{image.name}"


def encode_pngs(depth: NDArray[np.float32], confidence: NDArray[np.float32]) -> tuple[bytes, bytes]:
    """The two files of a frame."""
    depth_steps = to_uint16(depth, STEPS_PER_METRE)
    confidence_steps = to_uint16(confidence, 0xFFFF)
    confidence_steps[depth_steps == 0] = 0
    return encode_png(depth_steps), encode_png(confidence_steps)
