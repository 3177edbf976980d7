"""The power that each sense adds to an idle machine, at the pace of real sensors."""

import dataclasses
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from neuro_perception.benchmark.power_sensors import Sensor, find_sensor
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.sensors.events import join_events
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street
from neuro_perception.vehicle.setup import Setup

SECONDS = 10.0  # Of each of the three.
_SWEEP_S = 0.1
_PACKET_US = 10_000
_SAMPLE_S = 0.047  # Out of step with the sweeps.


def measure_power(config: DepthConfig) -> dict[str, Any]:
    """Idle, with depth at 10 Hz, and with gestures on a wave without end."""
    if isinstance(sensor := find_sensor(), str):
        return {"sensor": None, "cause": sensor}
    completer, points = DepthCompleter(config), Street(0).sweep(0.0).points

    def sweep() -> None:
        completer.complete(points, CAMERA, LIDAR_TO_CAMERA)

    sweep()
    packet = _waving()
    idle, _ = _paced(sensor, lambda: None, _SWEEP_S)
    depth, sweeps_a_second = _paced(sensor, sweep, _SWEEP_S)
    gestures, _ = _paced(sensor, packet, _PACKET_US / 1e6)
    return {
        "sensor": sensor.name,
        "backend": completer.backend,
        "idle_watts": idle,
        "depth_watts": depth - idle,
        "joules_a_sweep": (depth - idle) / sweeps_a_second,
        "gesture_watts": gestures - idle,
    }


def _paced(sensor: Sensor, work: Callable[[], None], period_s: float) -> tuple[float, float]:
    """The mean watts, and the calls a second."""
    start = time.monotonic()

    def sample() -> float:
        sensor.watts()
        watts: list[float] = []
        while not watts or time.monotonic() < start + SECONDS:
            time.sleep(_SAMPLE_S)
            watts.append(sensor.watts())
        return statistics.fmean(watts)

    with ThreadPoolExecutor(1) as pool:
        mean, calls = pool.submit(sample), 0
        while not calls or not mean.done():
            work()
            calls += 1
            time.sleep(max(start + calls * period_s - time.monotonic(), 0))
    try:
        return mean.result(), calls / (time.monotonic() - start)
    except (ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"the power sensor stopped answering: {error}") from error


def _waving() -> Callable[[], None]:
    """Each call takes 10 ms of a 346x260 camera through the filter, the crop and the network."""
    clip = make_clip("validation", 0, "wave", "close", (346, 260))
    batches = list(clip.batches())
    events = join_events([batch.events for batch in batches])
    packets = [
        events[events["t"] // _PACKET_US == n] for n in range(events["t"][-1] // _PACKET_US + 1)
    ]
    pipeline = Setup().event_pipeline(Notes(), gestures=True, motion=False)
    numbers = itertools.count()

    def packet() -> None:
        lap, number = divmod(next(numbers), len(packets))
        moved = packets[number].copy()
        moved["t"] += lap * len(packets) * _PACKET_US
        pipeline.feed(dataclasses.replace(batches[0], events=moved))

    return packet
