"""The rate from EVT3 packets to gestures and objects, here and in version 0.1.0, in turns.

Both get the packets of `neuro-perception bench events`, or of a recording, and shed nothing.
"""

import argparse
import statistics
import struct
from pathlib import Path

from checkouts import workers

from neuro_perception.benchmark.events import SIZE, busy_scene, laps
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.events import Tally, join_events

# Each version takes the steps that its own event nodes take.
WORKER = """
import ctypes, struct, sys, time
from neuro_perception.sensors.events import Tally, in_portions
for setting in ((-3, 32 << 20), (-1, 128 << 20)):  # Freed memory is kept, as in the nodes.
    ctypes.CDLL(None).mallopt(*setting)
try:
    from neuro_perception.events.decoding.packets import EventMessage, PacketDecoder
    from neuro_perception.events.pipeline import EventPipeline
    from neuro_perception.sensors.events import PORTION
    feed = EventPipeline(max_rate=1e9).feed
except ImportError:
    from neuro_perception.events.config import IngestConfig
    from neuro_perception.events.ingest import EventIngest
    from neuro_perception.events.packets import EventMessage, PacketDecoder
    from neuro_perception.gestures.recogniser import GestureConfig, GestureRecogniser
    from neuro_perception.motion.detector import MotionConfig, MotionDetector
    ingest = EventIngest(IngestConfig(max_rate=1e9), Tally())
    stages, PORTION = (GestureRecogniser(GestureConfig()), MotionDetector(MotionConfig())), 1 << 15
    def feed(batch):
        clean = ingest.process(batch)
        return [stage.process(clean) for stage in stages]
decoder, size, number = PacketDecoder(Tally()), tuple(map(int, sys.argv[1:])), 0
for count in map(int, sys.stdin.buffer):
    lap = []
    for number in range(number + 1, number + count + 1):
        stamp, length = struct.unpack("2q", sys.stdin.buffer.read(16))
        lap.append(EventMessage(stamp, "", size, "evt3", sys.stdin.buffer.read(length), number))
    start = time.thread_time()
    for batch in in_portions(map(decoder.decode, lap), PORTION):
        feed(batch)
    print(time.thread_time() - start, flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of version 0.1.0, with its C library built")
    parser.add_argument("recording", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    args = parser.parse_args()
    if args.recording:
        batches = list(open_events(args.recording, Notes()).batches(Tally()))
        events, size = join_events([batch.events for batch in batches]), batches[0].size
        events["t"] -= events["t"][0]
    else:
        events, size = busy_scene(), SIZE
    runs = []
    with workers(WORKER, args.checkout, *size) as ask:
        for _, lap in zip(range(args.runs + 1), laps(events), strict=False):
            packets = (struct.pack("2q", stamp, len(data)) + data for stamp, data in lap)
            runs.append(ask(b"%d\n" % len(lap) + b"".join(packets)))
    here, there = (len(events) / statistics.median(s) / 1e6 for s in zip(*runs[1:], strict=True))
    print(f"Million events a second: {here:.1f} here, {there:.1f} there; {here / there:.2f} times")


if __name__ == "__main__":
    main()
