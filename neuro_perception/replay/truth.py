"""True depth from a folder or a topic."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from neuro_perception.depth.completion.stages import Image
from neuro_perception.depth.sync.clocks import JUMP_NS
from neuro_perception.errors import InputError
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.messages.image import decode_depth
from neuro_perception.messages.picture import IMAGE_TYPE
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.bags.topics import choose_topic
from neuro_perception.recordings.folders import counting_order, files_in
from neuro_perception.recordings.kitti.images import load_depth

TOLERANCE_NS = 50_000_000


class Truth(Protocol):
    source: str

    def of(self, name: str, time_ns: int) -> Image:
        """Metres, 0 where unknown. Frames are asked for in order. Raises if one has none."""


def open_truth(path: Path, wanted: str, names: list[str], notes: Notes) -> Truth | None:
    """That which is named; or a topic with `truth` in its name; or KITTI's own."""
    if wanted == "none":
        return None
    if wanted and Path(wanted).is_dir():
        return _Folder(Path(wanted), names)
    if is_bag(path):
        with Bag(path, notes) as bag:
            topics = bag.topics
        found = [
            name for name, each in topics.items() if each.type == IMAGE_TYPE and "truth" in name
        ]
        if len(found) > 1 and not wanted:
            notes.remark(f"using no truth; choose one with --truth: {', '.join(found)}")
        if not wanted and len(found) != 1:
            return None
        advice = "--truth names a topic or a folder"
        return _Topic(path, choose_topic(topics, IMAGE_TYPE, wanted or found[0], "", advice), notes)
    if wanted:
        raise InputError(f"the truth, {wanted}, is not a folder")
    own = path / "groundtruth_depth"
    return _Folder(own, names) if own.is_dir() else None


class _Folder:
    """KITTI's PNGs, paired by name, or else by order if there is one for each frame."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        files = sorted(files_in(folder, ".png"), key=counting_order)
        self.source, self._files = str(folder), {file.stem: file for file in files}
        if not self._files.keys() <= set(names) and len(files) == len(names):
            self._files = dict(zip(names, files, strict=True))
        elif self._files.keys().isdisjoint(names):
            raise InputError(
                f"the {len(files):,} PNGs in {folder} are neither named as the frames are, "
                f"like {names[0]}.png, nor as many ({len(names):,})"
            )

    def of(self, name: str, time_ns: int) -> Image:
        if name not in self._files:
            raise InputError(f"{self.source} has no PNG for it")
        return load_depth(self._files[name])


class _Topic:
    """Depth images, paired by stamp."""

    def __init__(self, path: Path, topic: str, notes: Notes) -> None:
        self.source, self._messages = topic, _messages(path, topic, notes)
        self._held, self._next = next(self._messages, None), next(self._messages, None)
        self._asked_ns = 0

    def of(self, name: str, time_ns: int) -> Image:
        has_looped, self._asked_ns = time_ns < self._asked_ns - JUMP_NS, time_ns
        while self._held and self._next:
            held_ns, next_ns = (stamp_ns(each.header.stamp) for each in (self._held, self._next))
            if has_looped:
                has_looped = next_ns > held_ns - JUMP_NS
            elif not held_ns <= next_ns <= 2 * time_ns - held_ns:
                break
            self._held, self._next = self._next, next(self._messages, None)
        if not self._held or abs(stamp_ns(self._held.header.stamp) - time_ns) > TOLERANCE_NS:
            raise InputError(f"{self.source} has no image within {TOLERANCE_NS // 10**6} ms of it")
        return decode_depth(self._held)


def _messages(path: Path, topic: str, notes: Notes) -> Iterator[Any]:
    with Bag(path, notes) as bag:
        for record in bag.records({topic}):
            try:
                yield decode(record)
            except InputError as error:
                notes.loss(f"on {topic}, {error}")
