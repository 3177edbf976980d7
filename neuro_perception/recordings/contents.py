"""What a recording of any kind holds."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from neuro_perception.errors import InputError
from neuro_perception.messages.point_cloud import LIVOX_TYPES
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import EventFileConfig, SweepFileConfig
from neuro_perception.recordings.events.aedat import VERSION_4, version_line
from neuro_perception.recordings.events.files import file_streams, is_event_file
from neuro_perception.recordings.events.stream import EventStream
from neuro_perception.recordings.kitti.layout import Layout, find_sequences
from neuro_perception.recordings.sweep_files import load_sweep, sweep_files
from neuro_perception.sensors.events import DAMAGE, Size, Tally, describe_damage

Row = dict[str, Any]
_KINDS = {
    "PointCloud2": "points",
    "CameraInfo": "camera_info",
    **dict.fromkeys(("Image", "CompressedImage"), "images"),
    "Imu": "imu",
    **dict.fromkeys(("TFMessage", "tfMessage"), "tf"),
}


def list_streams(
    path: Path,
    notes: Notes,
    size: Size | None = None,
    events: EventFileConfig | None = None,
    sweeps: SweepFileConfig | None = None,
) -> list[Row]:
    """The `streams` of `info --json`. Event streams are read whole."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        return _of_bag(path, notes)
    events = events or EventFileConfig()
    if is_event_file(path, events):
        streams = file_streams(path, notes, size, events)
        rows = [_of_events(stream, notes) for stream in streams]
        if version_line(path) == VERSION_4:
            from neuro_perception.recordings.events.aedat4 import Aedat4

            rows += [
                _row(kind, kind, n) for kind, n in sorted(Aedat4(path).other_streams().items())
            ]
        elif samples := sum(1 for each in streams if each.gyro for _ in each.gyro()):
            rows.append(_row("imu", "imu", samples))
        return rows
    if sequences := find_sequences(path):
        kinds = dict.fromkeys((Layout.RAW, Layout.OBJECT), "points")
        return [
            _row(s.root.name, kinds.get(s.layout, "sparse_depth"), len(s.files)) for s in sequences
        ]
    if files := sweep_files(path):
        if is_event_file(files[0], events):
            raise InputError(f"{path} is a folder of event recordings: give one of them")
        try:
            load_sweep(files[0], sweeps or SweepFileConfig(), notes)
        except InputError as error:
            if len(files) == 1:
                raise
            notes.loss(str(error))
        return [_row(path.name, "points", len(files))]
    raise InputError(
        f"{path} is not a bag, an event file, a KITTI folder or sweep files; "
        "for events with no header, give --encoding and --sensor-size"
    )


def _row(name: str, kind: str, messages: int) -> Row:
    return {"name": name, "kind": kind, "messages": messages}


def _of_bag(path: Path, notes: Notes) -> list[Row]:
    # Bags need an optional extra, which files must work without.
    from neuro_perception.recordings.bags.bag import Bag
    from neuro_perception.recordings.events.bag import bag_streams

    with Bag(path, notes) as bag:
        rows = {
            name: _row(name, _KINDS.get(topic.type.rpartition("/")[2], "other"), topic.messages)
            | {"type": topic.recorded_type or topic.type}
            for name, topic in sorted(bag.topics.items())
        }
    for row in rows.values():
        if row["type"] in LIVOX_TYPES:
            row["kind"] = "points"
    for stream in bag_streams(path, bag.topics, notes):
        rows[stream.name] |= _of_events(stream, notes)
    return list(rows.values())


def _of_events(stream: EventStream, notes: Notes) -> Row:
    tally, sizes = Tally(), dict[Size, None]()
    events = on_events = duration_us = 0
    last_us: int | None = None
    with tqdm(desc=stream.name, unit=" events", unit_scale=True, leave=False, disable=None) as bar:
        for batch in stream.batches(tally):
            sizes[batch.size] = None
            if count := len(batch.events):
                first, last = batch.events["t"][[0, -1]].tolist()
                duration_us += last - (first if last_us is None else min(first, last_us))
                events, on_events = events + count, on_events + int(batch.events["on"].sum())
                last_us = last
                bar.update(count)
    if len(sizes) > 1:
        listed = ", ".join(f"{width}x{height}" for width, height in list(sizes)[:5])
        notes.remark(f"{stream.name}: the sensor's size changes: {listed}")
    if tally["time_resets"]:
        notes.remark(f"{stream.name}: time goes back {tally['time_resets']:,} times")
    for line in describe_damage(tally):
        notes.loss(f"{stream.name}: {line}")
    width, height = next(iter(sizes), (0, 0))
    return {
        "name": stream.name,
        "kind": "events",
        "width": width,
        "height": height,
        "events": events,
        "on_events": on_events,
        "duration_s": duration_us / 1e6,
        **{key: tally[key] for key in ("triggers", "strays", "time_resets")},
        "damage": {key: tally[key] for key in DAMAGE if tally[key]},
    }
