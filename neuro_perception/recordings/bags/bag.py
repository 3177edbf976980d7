"""A bag of any format, as one stream of records."""

import collections
import contextlib
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import zstandard

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags import mcap_file, ros1_file, sqlite_file
from neuro_perception.recordings.bags.files import storage_files
from neuro_perception.recordings.bags.storage import ZSTD_MAGIC, Record, Storage, Topic

_FORMATS: tuple[Storage, ...] = (ros1_file, mcap_file, sqlite_file)


class Bag(contextlib.AbstractContextManager["Bag"]):
    """The files of one bag. Damage goes to `notes`, and what can be read is kept."""

    def __init__(self, path: Path, notes: Notes) -> None:
        self.topics: dict[str, Topic] = {}  # Those with messages.
        self._unpacker = _Unpacker()
        self._files: list[_File] = []
        try:
            self._open(storage_files(path, notes), notes)
            if not self.topics:
                raise InputError(f"{path} holds no message that can be read")
        except BaseException:
            self._unpacker.close()
            raise

    def __exit__(self, *_: object) -> None:
        self._unpacker.close()

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of some topics, file by file, in the order in which they were recorded."""
        for file in self._files:
            if wanted := {name for name, _ in file.topics if name in topics}:
                yield from file.records(wanted)

    def _open(self, paths: list[Path], notes: Notes) -> None:
        for path in paths:
            try:
                file = _File(path, self._unpacker, notes)
            except InputError as error:
                if len(paths) == 1:
                    raise
                notes.loss(str(error))
                continue
            self._files.append(file)
            for name, topic in file.topics:
                earlier = self.topics[name].messages if name in self.topics else 0
                self.topics[name] = Topic(topic.type, earlier + topic.messages)


class _File:
    """One storage file: read by its index while that works, and salvaged from there on.

    The libraries raise errors of every kind on damaged bytes, hence the broad handlers.
    """

    def __init__(self, path: Path, unpacker: "_Unpacker", notes: Notes) -> None:
        self._path, self._unpacker, self._notes = path, unpacker, notes
        self._is_damaged = False
        plain = unpacker.plain(path)
        self._storage = _format_of(plain, path)
        try:
            topics, self._has_index = self._storage.list_topics(plain), True
        except Exception as error:
            if not isinstance(error, mcap_file.NoIndexError):
                self._on_damage(error)
            counts = collections.Counter((each.topic, each.type) for each in self._salvage(plain))
            topics = [(name, Topic(kind, count)) for (name, kind), count in counts.items()]
            self._has_index = False
        self.topics = [(name, topic) for name, topic in topics if topic.messages]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        plain = self._unpacker.plain(self._path)
        last_ns = -(2**63)
        given_at_last: collections.Counter[str] = collections.Counter()
        if self._has_index:
            try:
                for record in self._storage.read(plain, topics):
                    if record.time_ns != last_ns:
                        last_ns = record.time_ns
                        given_at_last.clear()
                    given_at_last[record.topic] += 1
                    yield record
                return
            except Exception as error:
                self._on_damage(error)
        for record in self._salvage(plain):
            if record.time_ns == last_ns and given_at_last[record.topic]:
                given_at_last[record.topic] -= 1
            elif record.time_ns >= last_ns and record.topic in topics:
                yield record

    def _salvage(self, plain: Path) -> Iterator[Record]:
        try:
            yield from self._storage.salvage(plain, self._on_damage)
        except Exception as error:
            self._on_damage(error)

    def _on_damage(self, error: Exception) -> None:
        if not self._is_damaged:
            self._is_damaged = True
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            self._notes.loss(
                f"{self._path} is truncated or damaged; keeping what can be read ({cause})"
            )


class _Unpacker:
    """Unpacks compressed files into a temporary folder, one at a time."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._source: Path | None = None

    def plain(self, path: Path) -> Path:
        """`path`, or its unpacked copy. That of a damaged file ends early, as a cut bag does."""
        if not _start_of(path).startswith(ZSTD_MAGIC):
            return path
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="neuro-perception-")
            copy = Path(self._folder.name, "unpacked")
            if self._source != path:
                self._source = None
                with (
                    path.open("rb") as packed,
                    copy.open("wb") as unpacked,
                    contextlib.suppress(zstandard.ZstdError),
                ):
                    zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
                self._source = path
        except OSError as error:
            raise InputError(
                f"cannot unpack {path} into {tempfile.gettempdir()}: {error.strerror} "
                "(TMPDIR names another folder)"
            ) from error
        return copy

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder = self._source = None


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _format_of(plain: Path, path: Path) -> Storage:
    start = _start_of(plain)
    for storage in _FORMATS:
        if start.startswith(storage.MAGIC):
            return storage
    if len(start) < 16:
        raise InputError(f"{path} is empty or truncated: it holds no message")
    raise InputError(f"{path} is not a ROS 1 bag, MCAP or SQLite file: it starts with {start!r}")
