"""One thing is one box and id; a roll, a lamp or a fisheye makes none; poles and walls loom."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
from motion_scores import (
    ObjectScore,
    alerts,
    filtered,
    first_warning,
    sightings,
)

from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.motion.detector import MotionConfig, MotionDetector
from neuro_perception.events.motion.lens import Pinhole, bearing_of, distortion_of, turn_flow
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.events import EventBatch, Tally, make_events
from neuro_perception.simulation.event_camera import Footage, Pixels, film, texture
from neuro_perception.simulation.events import in_order
from neuro_perception.simulation.motion_clips import flight_clip, walker_clip
from neuro_perception.simulation.people import capsule

CONFIG = MotionConfig()
SIZE = 160, 120
T = np.arange(0, 2.4, 0.004)


def seen(batches, detector=None):
    detector, ingest = detector or MotionDetector(CONFIG), EventIngest(IngestConfig(), Tally())
    return [each for batch in batches for each in detector.process(ingest.process(batch))]


def ids(found):
    return {thing.id for each in found for thing in each.objects}


def filmed(*things):
    """Each thing is its two ends as complex numbers, and its radius. The wall is bare."""
    rows = [
        capsule(np.c_[a.real, a.imag], np.c_[b.real, b.imag], (r, r), np.array([1.0, 0, 0]))
        for a, b, r in things
    ]
    planes = np.zeros((len(rows[0]), 1, 12))
    planes[..., [0, 4, 8]] = 1
    scene = Footage(SIZE, 4000, texture(0, 0), planes, np.stack(rows, axis=1))
    return film(scene, Pixels(), np.random.default_rng(0))


def test_a_thing_that_turns_back_and_pauses_keeps_its_id():
    clock = T - np.clip(T - 0.9, 0, 0.7)  # It rests for 0.7 s, at the end of a swing.
    path = 80 + 60j + 50 * np.cos(2 * np.pi * clock / 0.9)
    found = seen(filmed((path, path, 7)))
    shown = {each.time_us // 4000: each.objects[0] for each in found if each.objects}
    assert len(ids(found)) == 1 and min(shown) < 40 and max(shown) > 590
    assert not [frame for frame in shown if 290 < frame < 400]
    assert np.median([abs(thing.x - path[frame].real) for frame, thing in shown.items()]) < 5


def test_a_thing_that_has_left_the_image_has_no_box():
    path = 30 + 60j + 450 * T[:120]
    places = [thing.x for each in seen(filmed((path, path, 7))) for thing in each.objects]
    assert SIZE[0] - 15 < max(places) <= SIZE[0]


def test_a_waving_arm_is_one_box():
    elbow = 80 + 110j + 0 * T
    found = seen(filmed((elbow, elbow - 80j * np.exp(0.6j * np.sin(15 * T)), 7)))
    assert len(ids(found)) == 1 and np.median([s.objects[0].height for s in found]) > 50


def test_two_slow_things_that_part_become_two_with_their_own_velocities():
    left, right = 70 + 60j - 25 * T, 90 + 60j + 25 * T
    last = sorted(
        seen(filmed((left, left + 15j, 6), (right, right + 15j, 6)))[-20].objects, key=lambda o: o.x
    )
    assert [thing.vx for thing in last] == pytest.approx([-25, 25], abs=12)


@pytest.mark.parametrize("kind", ["noise", "lamp"])
def test_a_patch_that_fires_without_moving_is_nothing(kind):
    rng, count = np.random.default_rng(0), 150_000
    t, (x, y) = rng.integers(10**6, size=count), rng.integers(40, 80, (2, count))
    on = rng.integers(2, size=count) if kind == "noise" else t // 4167 % 2
    assert not ids(seen([EventBatch(in_order(make_events(t, x, y, on, SIZE, Tally())), SIZE)]))


@pytest.mark.parametrize("with_gyro", [True, False])
def test_a_camera_that_rolls_before_spokes_sees_nothing(with_gyro):
    t, detector, rate = T[:200], MotionDetector(CONFIG), 4.0
    spokes = [np.exp(1j * (k * np.pi / 5 - rate * t)) for k in range(10)]
    for time_us in range(0, 800_000 * with_gyro, 2000):
        detector.ego.gyro.add(time_us, [0, 0, rate])
    centre = 79.5 + 59.5j
    found = seen(filmed(*((centre + 15 * s, centre + 110 * s, 2) for s in spokes)), detector)
    assert not ids(found) and detector.ego.source == ("imu" if with_gyro else "events")


@pytest.mark.parametrize("number", [0, 7])
def test_a_walker_is_followed_from_a_still_and_a_panning_camera(number):
    clip, score = walker_clip("validation", number), ObjectScore()
    score.add(clip, sightings(clip, filtered(clip), CONFIG, True))
    figures = score.summary()
    assert min(figures["precision"], figures["recall"]) > 0.8 and not figures["id_changes"]


@pytest.mark.parametrize("number", [6, 20])
def test_a_faint_wall_looms_too(number):
    clip = flight_clip("validation", number, False, into="wall")
    assert first_warning(clip, sightings(clip, filtered(clip), CONFIG, True))[0] >= 0.2


@pytest.mark.parametrize("into", ["pole", "wall"])
def test_a_pole_and_a_wall_loom_where_the_flight_is_headed(into):
    clip = dataclasses.replace(flight_clip("validation", 0, False, into=into), pixels=Pixels())
    found = sightings(clip, filtered(clip), CONFIG, True)
    true_s, reported_s = first_warning(clip, found)
    assert true_s >= 0.3 and reported_s == pytest.approx(true_s, rel=0.2) and alerts(found) == 1
    (threat,) = (
        o for s in found if s.time_us == 720_000 for o in s.objects if o.time_to_contact < math.inf
    )
    assert threat.bearing == pytest.approx(clip.velocity[360] / 5, abs=0.1)


LENSES = {
    "plumb_bob": (190, (-0.37, 0.15, 0, 0, -0.02)),
    "rational_polynomial": (190, (0.4, 0.05, 0, 0, 0, 0.7, 0.1, 0.01)),
    "equidistant": (110, (-0.02, 0.01, 0, 0)),
}


def lens_of(model):
    focal, d = LENSES[model]
    camera = Camera(240, 180, (focal, 0, 119.5, 0, focal, 89.5, 0, 0, 1), d, model)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints

    def pixels(rays, turn=(0, 0, 0)):
        k = np.reshape(camera.k, (3, 3))
        return project(rays[None], -np.array(turn, float), np.zeros(3), k, np.array(d))[0].reshape(
            -1, 2
        )

    return camera, pixels


@pytest.mark.parametrize("model", LENSES)
def test_bearings_and_a_turns_flow_agree_with_opencv(model):
    camera, pixels = lens_of(model)
    reach = 1.6 if model == "equidistant" else 0.55
    rays = np.c_[np.random.default_rng(0).uniform(-reach, reach, (40, 2)), np.ones(40)]
    optics = Pinhole(camera.k[0], camera.k[4], 119.5, 89.5), distortion_of(camera)
    at, turn = pixels(rays), np.array([0.004, -0.006, 0.005])
    flow = np.einsum("ijn,j->ni", turn_flow(*optics, *at.T), turn)
    assert flow == pytest.approx(pixels(rays, turn) - at, abs=0.03)
    bearings = np.array([bearing_of(*optics, *each) for each in at])
    assert bearings == pytest.approx(rays / np.linalg.norm(rays, axis=1)[:, None], abs=0.004)


def test_a_fisheye_in_a_fast_turn_sees_nothing_once_its_lens_is_known():
    camera, pixels = lens_of("equidistant")
    rng, rate = np.random.default_rng(0), 3.0
    corners = np.repeat(rng.uniform([-2.4, -0.8], [2.4, 0.8], (150, 2)), 12, axis=0)
    corners[:, 1] += np.tile(np.arange(12) * 0.009, 150)
    t = rng.uniform(0, 0.3, 160_000)
    yaw, pitch = corners[rng.integers(len(corners), size=len(t))].T
    yaw = yaw - rate * t
    rays = np.c_[np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)]
    x, y = np.rint(pixels(rays[rays[:, 2] > 0.05])).astype(int).T
    times = (1e6 * t[rays[:, 2] > 0.05]).astype(int)
    events = in_order(make_events(times, x, y, 0 * x, (240, 180), Tally()))
    counts = []
    for known in (camera, camera.rectified()):
        detector = MotionDetector(CONFIG)
        detector.camera = known
        for time_us in range(0, 300_000, 2000):
            detector.ego.gyro.add(time_us, [0, rate, 0])
        counts.append(len(ids(detector.process(EventBatch(events, (240, 180))))))
    assert counts[0] == 0 < counts[1]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("camera-roll.aedat", [0]),
        ("dark-panel.aedat4", [0]),
        ("wave-a.aedat4", [1]),
        ("no-gesture/pendulum.aedat", [1, 2]),
    ],
)
def test_real_recordings(real_data, name, counts):
    found = seen(open_events(real_data / "events" / name, Notes()).batches(Tally()))
    assert len(ids(found)) in counts and not alerts(found)


@pytest.mark.parametrize("name", ["walk-a", "walk-b", "walk-upside-down"])
def test_a_real_walker_has_one_id_for_most_of_the_time(real_data, name):
    found = seen(
        open_events(real_data / f"events/no-gesture/{name}.aedat", Notes()).batches(Tally())
    )
    windows = np.bincount([thing.id for each in found for thing in each.objects])
    assert windows.max() > max(500, 0.9 * windows.sum()) and not alerts(found)
