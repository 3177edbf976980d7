"""A folder of the newest depth and confidence PNGs."""

import re
from collections import deque
from pathlib import Path

from neuro_perception.files import check_writable, write_atomically
from neuro_perception.recordings.folders import files_in

_NAME = re.compile(r"sweep-(\d{10})-\d+\.png")


class RollingFolder:
    """Names sort by number, which goes on from an earlier run's: a board's clock may jump back.

    Only files with such names are ever removed.
    """

    def __init__(self, path: Path, keep: int) -> None:
        self._depth, self._confidence, self._keep = path / "depth", path / "confidence", keep
        names = set()
        for folder in (self._depth, self._confidence):
            check_writable(folder / "sweep.png")
            names |= {file.name for file in files_in(folder, ".png") if _NAME.fullmatch(file.name)}
        self._names = deque(sorted(names))
        self._next = int(self._names[-1].split("-")[1]) + 1 if names else 0

    def write(self, stamp_ns: int, depth_png: bytes, confidence_png: bytes) -> None:
        """Makes room first. Depth is the last to come and the first to go."""
        while self._keep and len(self._names) >= self._keep:
            oldest = self._names.popleft()
            for folder in (self._depth, self._confidence):
                (folder / oldest).unlink(missing_ok=True)
        name = f"sweep-{self._next:010d}-{stamp_ns}.png"
        self._next += 1
        if self._keep:
            self._names.append(name)
        write_atomically(self._confidence / name, confidence_png)
        write_atomically(self._depth / name, depth_png)
