"""A bag of any format, as one stream of records."""

import collections
import contextlib
import functools
import heapq
import itertools
import operator
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import zstandard

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE
from neuro_perception.messages.inputs import TF_TYPES
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags import mcap_file, ros1_file, sqlite_file
from neuro_perception.recordings.bags.event_types import event_type
from neuro_perception.recordings.bags.files import storage_files
from neuro_perception.recordings.bags.storage import ZSTD_MAGIC, Record, Storage, Topic

_FORMATS: tuple[Storage, ...] = (ros1_file, mcap_file, sqlite_file)
MAX_MERGED = 64
# Every recorder may have these, so they do not make two files parts of one recording.
_COMMON_TYPES = (
    *TF_TYPES,
    *("rosgraph_msgs/msg/Log", "rosgraph_msgs/msg/Clock", "diagnostic_msgs/msg/DiagnosticArray"),
    *("rcl_interfaces/msg/Log", "rcl_interfaces/msg/ParameterEvent"),
    "rosbag2_interfaces/msg/WriteSplitEvent",
)


class Bag(contextlib.AbstractContextManager["Bag"]):
    """The files of one drive. Damage goes to `notes`, and what can be read is kept.

    Files with the same topics are parts of one recording, and follow each other. Recordings of
    different topics are merged by time.
    """

    def __init__(self, path: Path, notes: Notes) -> None:
        self.topics: dict[str, Topic] = {}  # Those with messages.
        self._unpackers = [_Unpacker()]
        try:
            files = self._open(storage_files(path, notes), notes)
            if not self.topics:
                raise InputError(f"{path} holds no message that can be read")
            self._first, self._merged = _schedule(_recordings(files), notes)
            for parts in self._merged[1:]:  # They are open at the same time.
                self._unpackers.append(_Unpacker())
                for file in parts:
                    file.unpacker = self._unpackers[-1]
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        for unpacker in self._unpackers:
            unpacker.close()

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of some topics, in the order in which they were recorded."""
        yield from _in_turn(self._first, topics)
        streams = [_in_turn(parts, topics) for parts in self._merged]
        yield from heapq.merge(*streams, key=operator.attrgetter("time_ns"))

    def _open(self, paths: list[Path], notes: Notes) -> list["_File"]:
        files = []
        for path in paths:
            try:
                file = _File(path, self._unpackers[0], notes)
            except InputError as error:
                if len(paths) == 1:
                    raise
                notes.loss(str(error))
                continue
            files += [file] if file.topics else []
            for name, topic in file.topics:
                earlier = self.topics[name].messages if name in self.topics else 0
                self.topics[name] = topic._replace(messages=earlier + topic.messages)
        return files


def _in_turn(files: list["_File"], topics: Collection[str]) -> Iterator[Record]:
    for file in files:
        if wanted := {name for name, _ in file.topics if name in topics}:
            yield from file.records(wanted)


def _recordings(files: list["_File"]) -> list[list["_File"]]:
    """The parts of each, which share most of their topics: a slow one may be missing from any."""
    found: list[tuple[set[str], list[_File]]] = []
    for file in files:
        own = {name for name, topic in file.topics if topic.type not in _COMMON_TYPES}
        own = own or {name for name, _ in file.topics}
        for names, parts in found:
            if 2 * len(own & names) > min(len(own), len(names)):
                names |= own
                parts.append(file)
                break
        else:
            found.append((own, [file]))
    for _, parts in found:
        if len(parts) > 1:  # Parts whose times overlap, as simulated ones do, keep their order.
            by_time = sorted(parts, key=operator.attrgetter("span"))
            if all(a.span[1] <= b.span[0] for a, b in itertools.pairwise(by_time)):
                parts[:] = by_time
    return [parts for _, parts in found]


def _schedule(
    recordings: list[list["_File"]], notes: Notes
) -> tuple[list["_File"], list[list["_File"]]]:
    """The files to read first, and the recordings to merge. A calibration holds whenever it was
    recorded."""
    if len(recordings) == 1:
        return [], recordings
    if len(recordings) > MAX_MERGED:
        raise InputError(
            f"{len(recordings)} bags differ in their topics; the limit is {MAX_MERGED}"
        )
    spans = [(min(f.span[0] for f in each), max(f.span[1] for f in each)) for each in recordings]
    first, merged = [], []
    for parts, (start, end) in zip(recordings, spans, strict=True):
        is_alone = sum(start <= other[1] and other[0] <= end for other in spans) == 1
        types = {topic.type for file in parts for _, topic in file.topics}
        if is_alone and types <= {*_COMMON_TYPES, CAMERA_INFO_TYPE}:
            first += parts
        else:
            merged.append((parts, is_alone))
    apart = [str(parts[0].path) for parts, is_alone in merged if is_alone]
    if apart and len(merged) > 1:
        notes.remark(f"recorded at another time than the other bags: {', '.join(apart[:5])}")
    return first, [parts for parts, _ in merged]


class _File:
    """One storage file: read by its index while that works, and salvaged from there on.

    The libraries raise errors of every kind on damaged bytes, hence the broad handlers.
    """

    def __init__(self, path: Path, unpacker: "_Unpacker", notes: Notes) -> None:
        self.path = path
        self.unpacker = unpacker
        self._notes = notes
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
        self._conversions: dict[str, Callable[[Record], Record]] = {}
        self.topics = [(name, self._known(name, topic)) for name, topic in topics if topic.messages]

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        """When its first and its last message were recorded."""
        if self._has_index:
            with contextlib.suppress(Exception):  # Reading its messages names the damage.
                return self._storage.time_span(self.unpacker.plain(self.path))
        start, end = 2**63, -(2**63)
        for record in self._recorded({name for name, _ in self.topics}):
            start, end = min(start, record.time_ns), max(end, record.time_ns)
        return start, end

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for record in self._recorded(topics):
            convert = self._conversions.get(record.topic)
            yield convert(record) if convert else record

    def _known(self, name: str, topic: Topic) -> Topic:
        if not (known := event_type(topic, lambda: next(self._recorded({name}), None))):
            return topic._replace(definition="")
        self._conversions[name] = known.convert
        return Topic(known.name, topic.messages, recorded_type=topic.type)

    def _recorded(self, topics: Collection[str]) -> Iterator[Record]:
        plain = self.unpacker.plain(self.path)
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
                f"{self.path} is truncated or damaged; keeping what can be read ({cause})"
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
                copy.unlink(missing_ok=True)  # A reader that has it open keeps what it had.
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
