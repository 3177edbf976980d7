"""The speed of event decoding and of the whole ingestion path, on a generated 1280x720 stream."""

import importlib
import importlib.util
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.events.decoding.words import WordDecoder
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.voxels import Voxeliser
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.events.stream import CHUNK_BYTES
from neuro_perception.sensors.events import Tally
from neuro_perception.simulation.events import evt3_words, in_order, moving_discs, sensor_noise

SIZE = 1280, 720
_SECONDS, _DISCS, _NOISE_HZ = 0.2, 24, 0.5
_HEADER = b"% evt 3.0\n% format EVT3;height=720;width=1280\n% geometry 1280x720\n% end\n"
_PEERS = "evt3", "faery"


def measure_events(runs: int) -> dict[str, Any]:
    """Median millions of events a second, as `bench events --json` prints them."""
    rng, span = np.random.default_rng(0), (0, round(1e6 * _SECONDS))
    noise = sensor_noise(SIZE, span, _NOISE_HZ, 100, rng)
    events = in_order(moving_discs(SIZE, _SECONDS, _DISCS, rng), noise)
    data = evt3_words(events).tobytes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.raw")
        path.write_bytes(_HEADER + data)
        contestants = {**_ours(path, data), **_peers(path, data)}
        counts = [count() for count in contestants.values()]
        timings = time_in_turns(list(contestants.values()), runs, "timing")
    rows = [
        {"name": name, "million_a_second": len(events) / timing.median / 1e3, "count": count}
        for name, timing, count in zip(contestants, timings, counts, strict=True)
    ]
    return {
        "events": len(events),
        "width": SIZE[0],
        "height": SIZE[1],
        "runs": runs,
        "pipeline": rows[0],
        "decoders": rows[1:],
        "missing_packages": [name for name in _PEERS if importlib.util.find_spec(name) is None],
    }


def _packets(data: bytes) -> list[bytes]:
    return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def _ours(path: Path, data: bytes) -> dict[str, Callable[[], int]]:
    packets, stream = _packets(data), open_events(path, Notes())

    def decode() -> int:
        decoder = WordDecoder("evt3", SIZE, Tally())
        return sum(len(decoder.decode(packet)) for packet in packets)

    # These last from run to run, as they do in a node.
    ingest, voxeliser = EventIngest(IngestConfig(max_rate=1e9), Tally()), Voxeliser(SIZE)

    def voxelise() -> int:
        batches = map(ingest.process, stream.batches(Tally()))
        grids = (grid for batch in batches for grid in voxeliser.add(batch.events))
        return sum(len(grid.indices) for grid in grids)

    return {
        "decode, filter and voxelise": voxelise,
        "neuro_perception, packets": decode,
        "neuro_perception, file": lambda: sum(len(b.events) for b in stream.batches(Tally())),
    }


def _peers(path: Path, data: bytes) -> dict[str, Callable[[], int]]:
    found: dict[str, Callable[[], int]] = {}
    if importlib.util.find_spec("evt3"):
        evt3, packets = importlib.import_module("evt3"), _packets(data)

        def feed() -> int:
            decoder = evt3.Decoder()
            return sum(len(decoder.feed(packet)) for packet in packets)

        found["evt3, packets"] = feed
        found["evt3, file"] = lambda: sum(map(len, evt3.decode_file_batches(str(path))))
    if importlib.util.find_spec("faery"):
        faery = importlib.import_module("faery")
        found["faery, file"] = lambda: sum(map(len, faery.events_stream_from_file(path)))
    return found
