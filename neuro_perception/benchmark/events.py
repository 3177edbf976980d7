"""The speed of event decoding and of what the event nodes run, on a generated 1280x720 stream."""

import collections
import importlib
import importlib.util
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.events.decoding.packets import EventMessage, PacketDecoder
from neuro_perception.events.decoding.words import WordDecoder
from neuro_perception.events.pipeline import EventPipeline
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.recordings.events.stream import CHUNK_BYTES
from neuro_perception.runtime.timing import end_stage, timing_stages
from neuro_perception.sensors.events import EVENT, PORTION, Events, Tally, first_at, in_portions
from neuro_perception.simulation.events import evt3_words, in_order, moving_discs, sensor_noise

SIZE = 1280, 720
STAGES = "decoding", "filter", "gesture", "motion"
_SECONDS, _DISCS, _NOISE_HZ = 0.2, 24, 0.5
_PACKET_US = 1000  # As Prophesee's driver sends them.
_HIGH_US = 4096  # The unit of EVT3's high time.
_HEADER = b"% evt 3.0\n% format EVT3;height=720;width=1280\n% geometry 1280x720\n% end\n"
_PEERS = "evt3", "faery"


def busy_scene() -> Events:
    """Discs that circle, and noise: 12 million events a second."""
    rng, span = np.random.default_rng(0), (0, round(1e6 * _SECONDS))
    noise = sensor_noise(SIZE, span, _NOISE_HZ, 100, rng)
    return in_order(moving_discs(SIZE, _SECONDS, _DISCS, rng), noise)


def laps(events: Events) -> Iterator[list[tuple[int, bytes]]]:
    """The events again and again, as time goes on: each packet's stamp (ns) and EVT3 words."""
    period = int(events["t"][-1]) // _HIGH_US + 1
    starts = range(0, period * _HIGH_US, _PACKET_US)
    parts = np.split(events, [first_at(events, start) for start in starts[1:]])
    packets = [(int(part["t"][0]), evt3_words(part)) for part in parts if len(part)]
    for passed in itertools.count(0, period):
        lap = []
        for start_us, words in packets:
            later = np.where(words >> 12 == 8, 0x8000 | (words + passed % 4096) & 0xFFF, words)
            lap.append((1000 * (start_us + passed * _HIGH_US), later.tobytes()))
        yield lap


class _WholePath:
    """Packets to gestures and objects, with nothing shed. Its state lasts, as a node's does."""

    def __init__(self, events: Events) -> None:
        self._laps, self._decoder = laps(events), PacketDecoder(Tally())
        self._pipeline = EventPipeline(max_rate=1e9)
        self._numbers = itertools.count(1)
        self.filtered = 0  # In the last lap.

    def milliseconds(self) -> dict[str, float]:
        """Of each stage, in one more lap."""
        spent, self.filtered = collections.defaultdict[str, float](float), 0
        lap = [
            EventMessage(t, "", SIZE, "evt3", b, next(self._numbers)) for t, b in next(self._laps)
        ]
        last = time.perf_counter()

        def note(stage: str) -> None:
            nonlocal last
            before, last = last, time.perf_counter()
            spent[stage] += 1e3 * (last - before)

        with timing_stages(note):
            for batch in in_portions(map(self._decoder.decode, lap), PORTION):
                end_stage("decoding")
                self.filtered += sum(len(b.events) for b in self._pipeline.feed(batch).filtered)
                end_stage("window")
        return {name: spent[name] for name in STAGES} | {"all": sum(spent.values())}


def measure_events(runs: int) -> dict[str, Any]:
    """Median millions of events a second, as `bench events --json` prints them."""
    events = busy_scene()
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
        **_pipeline_figures(events, len(data), runs),
        "decoders": rows,
        "missing_packages": [name for name in _PEERS if importlib.util.find_spec(name) is None],
    }


def _pipeline_figures(events: Events, packed_bytes: int, runs: int) -> dict[str, Any]:
    path = _WholePath(events)
    times = [path.milliseconds() for _ in range(runs + 1)][1:]
    medians = {name: statistics.median(each[name] for each in times) for name in times[0]}
    # A stage's limit is a copy, within the cache, of the bytes that it reads and writes.
    given, kept = events.nbytes, path.filtered * EVENT.itemsize
    traffic = packed_bytes + given, given + kept, kept, kept
    source, target = np.ones((2, PORTION * EVENT.itemsize), np.uint8)
    (copy,) = time_in_turns([lambda: np.copyto(target, source)], 50, "timing")
    return {
        "pipeline": {
            "name": "EVT3 packets to gestures and objects",
            "million_a_second": len(events) / medians["all"] / 1e3,
            "count": path.filtered,
        },
        "stages": [
            {"name": name, "ms": medians[name], "limit_ms": copy.median * size / 2 / source.nbytes}
            for name, size in zip(STAGES, traffic, strict=True)
        ],
    }


def _packets(data: bytes) -> list[bytes]:
    return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def _ours(path: Path, data: bytes) -> dict[str, Callable[[], int]]:
    packets, stream = _packets(data), open_events(path, Notes())

    def decode() -> int:
        decoder = WordDecoder("evt3", SIZE, Tally())
        return sum(len(decoder.decode(packet)) for packet in packets)

    return {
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
