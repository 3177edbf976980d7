"""The sweeps of any recording, with no need for calibration."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.kitti.layout import Layout, find_sequences
from neuro_perception.recordings.sweep_files import SUFFIXES, load_sweep, sweep_files
from neuro_perception.sensors.calibration_files import RIG_NAME
from neuro_perception.sensors.sweep import Sweep


def read_sweeps(
    path: str | os.PathLike[str],
    topic: str | None = None,
    notes: Notes | None = None,
    *,
    config: SweepFileConfig | None = None,
) -> Iterator[Sweep]:
    """Read a bag, a KITTI folder, a folder of sweep files or one such file, in order.

    A folder with a `rig.json` is a rig, whose name is its sweeps' `frame_id`. A folder of rigs is
    read rig by rig.

    `topic` picks among a bag's clouds. An unusable sweep is skipped and named in `notes`, which
    by default logs a warning. With no usable sweep at all, this raises `InputError`.
    """
    source, notes = Path(path), notes or Notes()
    if not source.exists():
        raise InputError(f"{source} does not exist")
    found, reason = False, f"it is no bag, no KITTI folder, and has no {', '.join(SUFFIXES)} files"
    from_files = _from_files(source, config or SweepFileConfig(), notes)
    for sweep in _from_bag(source, topic, notes) if is_bag(source) else from_files:
        if isinstance(sweep, InputError):
            reason = str(sweep)
            notes.loss(f"skipped a sweep: {reason}")
        else:
            found = True
            yield sweep
    if not found:
        raise InputError(f"no usable sweep in {source}: {reason}")


def _from_bag(path: Path, topic: str | None, notes: Notes) -> Iterator[Sweep | InputError]:
    # Bags need an optional extra, which folders must work without.
    from neuro_perception.recordings.bags.bag import Bag
    from neuro_perception.recordings.bags.decoding import decode_sweep
    from neuro_perception.recordings.bags.topics import points_topic

    with Bag(path, notes) as bag:
        topic = points_topic(bag.topics, topic)
        for index, record in enumerate(bag.records({topic})):
            sweep = decode_sweep(record)
            is_error = isinstance(sweep, InputError)
            yield InputError(f"message {index} of {topic}: {sweep}") if is_error else sweep


def _from_files(path: Path, config: SweepFileConfig, notes: Notes) -> Iterator[Sweep | InputError]:
    rigs = [about.parent for about in sorted([*path.glob(RIG_NAME), *path.glob(f"*/{RIG_NAME}")])]
    files = [file for folder in rigs or [path] for file in sweep_files(folder)] or [
        file
        for sequence in find_sequences(path, (Layout.RAW, Layout.OBJECT))
        for file in sequence.files
    ]
    for file in files:
        try:
            sweep = load_sweep(file, config, notes)
            yield replace(sweep, frame_id=file.parent.name) if rigs else sweep
        except InputError as error:
            yield error
