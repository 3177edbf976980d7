"""The simulated camera's pixels, against what their settings say."""

import dataclasses

import numpy as np
import pytest

from neuro_perception.sensors.events import join_batches
from neuro_perception.simulation.event_camera import Footage, Pixels, film, texture

IDEAL = Pixels(threshold=0.2, mismatch=0, refractory_us=0, lag_s=1e-6, shot_hz=0)


def ramp(rise=2.0, **changes):
    """The events of 32x32 pixels that brighten evenly in a second."""
    planes = np.tile([1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0.0], (501, 1, 1))
    planes[:, 0, 9] = np.linspace(0, rise, 501)
    scene = Footage((32, 32), 2000, texture(0), planes, np.empty((501, 0, 9)))
    batches = film(scene, dataclasses.replace(IDEAL, **changes), np.random.default_rng(0))
    events = join_batches(list(batches))[0].events
    assert (np.diff(events["t"]) >= 0).all()
    return events, np.bincount(events["y"] * 32 + events["x"], minlength=1024)


def test_each_threshold_crossed_is_one_event():
    (brighter, counts), (darker, fewer) = ramp(), ramp(-2.0, off_ratio=2)
    assert brighter["on"].all() and not darker["on"].any()
    assert set(counts) == {9, 10} and set(fewer) == {4, 5}


def test_mismatch_refractory_time_low_light_and_rebound():
    assert np.log(ramp(20.0, mismatch=0.2)[1]).std() == pytest.approx(0.2, abs=0.03)
    assert ramp(refractory_us=150_000)[1].max() == 5
    assert ramp(lag_s=0.1)[1].mean() == pytest.approx(ramp()[1].mean() - 1, abs=0.1)
    assert ramp(rebound=(0, 0.5))[0]["on"].mean() == pytest.approx(2 / 3, abs=0.02)


def test_shot_noise_hot_pixels_and_flicker():
    counts = ramp(0, shot_hz=2, hot_pixels=3)[1]
    assert (counts > 100).sum() == 3 and counts[counts < 100].mean() == pytest.approx(2, rel=0.1)
    times = ramp(0, flicker=0.3)[0]
    spectrum = np.abs(np.fft.rfft(np.bincount(times["t"][times["on"] == 1] // 1000)[:1000], 1000))
    assert spectrum[1:150].argmax() + 1 == 100
