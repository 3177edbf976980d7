"""Opens one camera of any event recording."""

from pathlib import Path

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.files import SUFFIXES, file_streams, is_event_file
from neuro_perception.recordings.events.stream import EventStream
from neuro_perception.sensors.events import Size

_DEFAULTS = EventFileConfig()


def open_events(
    path: Path,
    notes: Notes,
    name: str = "",
    size: Size | None = None,
    config: EventFileConfig = _DEFAULTS,
) -> EventStream:
    """`name` picks among several streams. `size` and `config` are for files."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        # Bags need an optional extra, which files must work without.
        from neuro_perception.recordings.bags.bag import Bag
        from neuro_perception.recordings.events.bag import bag_streams

        with Bag(path, notes) as bag:
            streams = bag_streams(path, bag.topics, notes)
        if not streams:
            present = [f"{name} ({topic.type})" for name, topic in sorted(bag.topics.items())]
            raise InputError(
                f"{path} has no message with the fields of an EventPacket or an EventArray; "
                f"it has {', '.join(present[:20])}{', ...' if len(present) > 20 else ''}"
            )
    elif is_event_file(path, config) or (path.is_file() and path.suffix in (".npy", ".npz")):
        streams = file_streams(path, notes, size, config)
    else:
        raise InputError(
            f"{path} is neither a bag nor an event file ({', '.join(SUFFIXES)}); "
            "for events with no header, give --encoding and --sensor-size"
        )
    chosen = [each for each in streams if not name or each.name.strip("/") == name.strip("/")]
    if len(chosen) != 1:
        listed = ", ".join(each.name for each in streams) or "none"
        raise InputError(f"choose one event stream of {path}; it has: {listed}")
    return chosen[0]
