"""The moments that the report shows, kept on disk until it is written."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Gallery:
    """Past its limit it drops every second moment, so a recording of any length is spread evenly.

    Highlights are kept whatever happens, up to a quarter of the limit.
    """

    def __init__(self, folder: Path, limit: int, period_s: float = 0.0) -> None:
        self._file, self._limit = tempfile.TemporaryFile(dir=folder), limit  # noqa: SIM115
        self._period_s, self._last_s = period_s, -period_s
        self._regular: list[int] = []  # Offsets in the file.
        self._highlights: list[int] = []

    def wants(self, time_s: float, is_highlight: bool) -> bool:
        return self._is_kept(is_highlight) or time_s >= self._last_s + self._period_s

    def add(self, time_s: float, moment: dict[str, Any], is_highlight: bool = False) -> None:
        if self._is_kept(is_highlight):
            self._highlights.append(self._file.tell())
        else:
            self._regular.append(self._file.tell())
            self._last_s = time_s
        self._file.write(json.dumps({"time_s": round(time_s, 3), **moment}).encode() + b"\n")
        if len(self._regular) > self._limit:
            self._regular, self._period_s = self._regular[::2], 2 * self._period_s

    def moments(self) -> Iterator[bytes]:
        """As JSON, in order."""
        for offset in sorted(self._regular + self._highlights):
            self._file.seek(offset)
            yield self._file.readline()

    def close(self) -> None:
        self._file.close()

    def _is_kept(self, is_highlight: bool) -> bool:
        return is_highlight and len(self._highlights) < self._limit // 4
