"""Examples from recordings: a user's folder of labels, and DVS128 Gesture as distributed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from neuro_perception.errors import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.model import NONE, checked_label
from neuro_perception.events.windows import WINDOW_US
from neuro_perception.files import delimiter_of, read_text, split_row
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.files import is_event_file
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.events.stream import EventStream
from neuro_perception.recordings.folders import counting_order
from neuro_perception.sensors.events import EventBatch, Size, Tally, describe_damage
from neuro_perception.training.spiking.examples import UNKNOWN, Example, between, cropped_steps

MAX_SECONDS = 600  # Of a recording.
DVS128_LABELS = (
    *("hand_clapping", "right_hand_wave", "left_hand_wave", "right_arm_clockwise"),
    *("right_arm_counter_clockwise", "left_arm_clockwise", "left_arm_counter_clockwise"),
    *("arm_roll", "air_drums", "air_guitar", NONE),
)
_DVS128_CLEAR_STEPS = 70  # Its gestures repeat for seconds.
_MAX_LIST_BYTES = 1 << 20


@dataclass(frozen=True)
class Reader:
    """How recordings are read and cleaned. It should be as the node will have them."""

    notes: Notes
    ingest: IngestConfig = field(default_factory=IngestConfig)
    stream: str = ""
    size: Size | None = None
    topic: str = ""  # For a bag, as `stream` is for a file.
    files: EventFileConfig = field(default_factory=EventFileConfig)

    def open(self, path: Path) -> EventStream:
        name = self.topic if is_bag(path) else self.stream
        return open_events(path, self.notes, name, self.size, self.files)

    def batches(self, path: Path, max_seconds: int = MAX_SECONDS) -> Iterator[EventBatch]:
        """A recording's raw events, with any damage noted."""
        tally, first = Tally(), None
        for batch in self.open(path).batches(tally):
            if len(batch.events):
                first = int(batch.events["t"][0]) if first is None else first
                if abs(int(batch.events["t"][-1]) - first) > max_seconds * 10**6:
                    raise InputError(f"{path} is longer than the limit of {max_seconds} s")
                yield batch
        for damage in describe_damage(tally):
            self.notes.loss(f"{path}: {damage}")

    def example(self, label: str, batches: Iterable[EventBatch]) -> Example:
        """The gesture is somewhere in the recording."""
        steps = cropped_steps(batches, self.ingest)
        span = (min(steps), max(steps) + 1) if steps else (0, 0)
        return Example.of(label, UNKNOWN, between(steps, *span))


def recordings_in(folder: Path) -> list[Path]:
    """Event files and bags, in counting order. Text files are taken for notes, unless alone."""
    if (folder / "metadata.yaml").is_file():
        return [folder]
    paths = sorted((p for p in folder.iterdir() if p.name[0] not in "._"), key=counting_order)
    found = [path for path in paths if is_event_file(path) or is_bag(path)]
    return [path for path in found if path.suffix.lower() != ".txt"] or found


def labelled_recordings(folder: Path) -> dict[str, list[Path]]:
    """Each sub-folder is named for the gesture in its recordings."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folders = [p for p in sorted(folder.iterdir()) if p.is_dir() and p.name[0] not in "._"]
    found: dict[str, list[Path]] = {}
    for each in folders:
        if paths := recordings_in(each):
            found.setdefault(checked_label(each.name), []).extend(paths)
    if not found:
        raise InputError(f"{folder} holds no gesture: put recordings in {folder}/LABEL/")
    return found


def folder_examples(folder: Path, reader: Reader) -> tuple[list[Example], list[Example]]:
    """For training, and held out: every fifth recording of each label."""
    parts: tuple[list[Example], list[Example]] = [], []
    for label, paths in labelled_recordings(folder).items():
        for index, path in enumerate(tqdm(paths, desc=label, disable=None)):
            example = reader.example(label, reader.batches(path))
            if label != NONE and not len(example):
                reader.notes.loss(f"{path} shows no movement, and is left out")
            else:
                parts[index % 5 == 4].append(example)
    return parts


def is_dvs128(folder: Path) -> bool:
    """Going by its list of trials."""
    return (folder / "trials_to_train.txt").is_file()


def dvs128_examples(folder: Path, reader: Reader) -> tuple[list[Example], list[Example]]:
    """For training, and held out: the last sixth of the training subjects."""
    trials = _trials(folder / "trials_to_train.txt")
    subjects = sorted({trial.name.partition("_")[0] for trial in trials})
    held_out = subjects[len(subjects) - max(len(subjects) // 6, len(subjects) > 1) :]
    parts: tuple[list[Example], list[Example]] = [], []
    for trial in tqdm(trials, desc="reading trials", disable=None):
        parts[trial.name.partition("_")[0] in held_out].extend(_trial_examples(trial, reader))
    return parts


def dvs128_test_examples(folder: Path, reader: Reader) -> list[Example]:
    """Those of `trials_to_test.txt`."""
    trials = _trials(folder / "trials_to_test.txt")
    return [example for trial in trials for example in _trial_examples(trial, reader)]


def _lines(path: Path) -> list[str]:
    text = read_text(path, _MAX_LIST_BYTES)
    return [line.strip() for line in text.splitlines() if line.strip(' \t,;"\x1a')]


def _trials(listing: Path) -> list[Path]:
    return [listing.with_name(Path(line.strip('"')).name) for line in _lines(listing)]


def _trial_examples(trial: Path, reader: Reader) -> Iterator[Example]:
    table = trial.with_name(f"{trial.stem}_labels.csv")
    rows = [line for line in _lines(table) if not re.match(r"\W*(class|sep=|# )", line.lower())]
    if not rows:
        raise InputError(f"{table} lists no gesture")
    steps = cropped_steps(reader.batches(trial), reader.ingest)
    for line in rows:
        cells = list(filter(None, split_row(line, delimiter_of(line))))
        is_whole = len(cells) == 3 and all(re.fullmatch(r"\d{1,15}", cell) for cell in cells)
        kind, start_us, end_us = map(int, cells) if is_whole else (0, 0, 0)
        if not (1 <= kind <= len(DVS128_LABELS) and 0 < end_us - start_us <= MAX_SECONDS * 10**6):
            raise InputError(
                f"{table}: {line[:80]!r} is not a class of 1 to 11, a start and an end"
            )
        first, end = start_us // WINDOW_US, end_us // WINDOW_US + 1
        times = 0, min(_DVS128_CLEAR_STEPS, (end - first) * 2 // 3), end - first - 1
        yield Example.of(DVS128_LABELS[kind - 1], times, between(steps, first, end))
