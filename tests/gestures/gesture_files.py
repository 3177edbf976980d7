"""Simulated gestures as recordings."""

import dataclasses
import functools
import struct

import numpy as np

from neuro_perception.sensors.events import join_batches
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.events import write_evt3
from neuro_perception.simulation.gesture_clips import make_clip


@functools.cache
def _filmed(action, number, size):
    clip = dataclasses.replace(
        make_clip("validation", number, action, "close", size), pixels=Pixels()
    )
    return clip, join_batches(list(clip.batches()))[0]


def filmed(action, number=3, size=(128, 128)):
    """The clip, and a copy of its raw events."""
    clip, batch = _filmed(action, number, size)
    return clip, dataclasses.replace(batch, events=batch.events.copy())


def write_raw(path, batch):
    write_evt3(path, batch)
    return str(path)


def write_dvs128(path, events):
    t, x, y, on = (events[name].astype(np.int64) for name in ("t", "x", "y", "on"))
    records = np.c_[x << 17 | y << 2 | on << 1 | 1, t].astype("<u4").tobytes()
    header = b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DVS128\r\n#!END-HEADER\r\n"
    path.write_bytes(header + struct.pack("<HHIIIIII", 1, 1, 8, 4, 0, *[len(t)] * 3) + records)
