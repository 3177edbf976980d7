from types import SimpleNamespace

import pytest
from rclpy.clock import ROSClock
from rclpy.time import Time

from neuro_perception.nodes.events import silence


@pytest.fixture
def passes(monkeypatch):
    """The answers at passes of wall time, clock time, and whether there were events."""

    def run(is_simulated, *steps):
        clock, answers = ROSClock(), []
        clock._set_ros_time_is_active(is_simulated)
        meter = silence.Silence(clock)
        for wall_s, clock_s, has_events in steps:
            monkeypatch.setattr(silence, "time", SimpleNamespace(monotonic=lambda s=wall_s: s))
            clock.set_ros_time_override(Time(seconds=clock_s))
            answers.append(round(meter.measure_s(has_events), 3))
        return answers

    return run


def test_on_a_vehicle_it_is_wall_time_and_ends_with_one_flush(passes):
    steps = (0, 0, False), (1, 0, True), (1.25, 0, False), (2.5, 0, False), (3, 0, False)
    assert passes(False, *steps) == [0, 0, 0.25, 1.5, 0]


def test_a_slow_player_is_no_silence_but_a_running_clock_and_a_bags_end_are(passes):
    slow = (0, 5, True), (0.5, 5, False), (0.6, 5.05, False), (0.9, 5.05, False), (1, 5.05, True)
    still = (1.1, 5.1, False), (1.2, 5.15, False), (1.3, 5.15, False)
    ended = (2.3, 5.15, False), (2.4, 5.15, False)
    assert passes(True, *slow, *still, *ended) == [0] * 7 + [0.05, 1, 0]
