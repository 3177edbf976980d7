"""Drives that are not tidy: parts of turns, clouds in the vehicle's frame, poses on TF."""

from dataclasses import replace

import numpy as np
import pytest

from neuro_perception import DepthPipeline
from neuro_perception.depth.config import DepthSettings, SyncConfig
from neuro_perception.depth.sync.synchroniser import GivenRig, Synchroniser
from neuro_perception.depth.sync.turns import Turns, come_in_parts
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Recording
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import PointTimes, Sweep
from neuro_perception.sensors.transforms import Transform, Transforms, quaternion_of, turn_matrix
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

T0, MS = 1_700_000_000 * 10**9, 10**6
POINTS = Street().sweep(0, 32).points
POINTS = POINTS[np.isfinite(POINTS).all(axis=1) & POINTS.any(axis=1)]
AZIMUTH = np.degrees(np.arctan2(POINTS[:, 1], POINTS[:, 0]))
MOUNT = turn_matrix((0, 0, 0), (0.9, 0, 1.73))


def link(parent, child, pose, stamp_ns=0):
    item = Transform(parent, child, stamp_ns, tuple(pose[:3, 3]), tuple(quaternion_of(pose)))
    return stamp_ns, Transforms((item,), is_static=not stamp_ns)


def rig(lidar="lidar"):
    return [(0, CAMERA), link(lidar, CAMERA.frame_id, np.linalg.inv(LIDAR_TO_CAMERA))]


def frames_of(messages, **settings):
    notes = Notes()
    sync = Synchroniser(DepthSettings(sync=SyncConfig(**settings)), notes)
    return list(sync.frames(sorted(messages, key=lambda each: each[0]))), notes.messages


def parts(degrees, count, sense=1):
    for number in range(count):
        inside = (sense * AZIMUTH - number * degrees) % 360 < degrees
        yield Sweep(POINTS[inside], T0 + round(number * degrees / 3.6 * MS), "lidar")


@pytest.mark.parametrize(("degrees", "sense"), [(180, 1), (120, -1), (144, 1), (18, -1)])
def test_parts_of_a_turn_are_joined(degrees, sense):
    each = come_in_parts(parts(degrees, 2, sense))
    assert each == -(-360 // degrees)
    clouds = [(sweep.stamp_ns, sweep) for sweep in parts(degrees, 3 * each, sense)]
    found, notes = frames_of([(0, GivenRig(has_parts=True)), *rig(), *clouds])
    assert [len(np.unique(frame.sweep.points, axis=0)) for frame in found] == [len(POINTS)] * 3
    assert found[0].stamp_ns == T0 and found[0].sweep.times.span[1] >= 0.05
    assert "joined" in notes[0]


def test_a_live_stream_is_joined_from_its_second_part_and_a_narrow_lidar_is_never_held():
    turns = Turns()
    sizes = [[len(whole.points) for whole in turns.add(each)] for each in parts(180, 5)]
    assert sizes[1:] == [[], [len(POINTS)], [], [len(POINTS)]]
    turns, narrow = Turns(), Sweep(POINTS[np.abs(AZIMUTH) < 60], T0, "lidar")
    assert [turns.add(narrow) for _ in range(3)] == [[narrow]] * 3


@pytest.mark.parametrize(
    ("lidar", "settings"),
    [
        ("lidar", {}),
        ("top", {}),
        ("top", {"lidar_frame": "top"}),
        ("", {"lidar_position": (0.9, 0.0, 1.73)}),
    ],
)
def test_a_cloud_in_the_vehicles_frame_gives_the_lidars_depth_and_obstacles_in_that_frame(
    lidar, settings
):
    def result(messages, sweep, **settings):
        recording = Recording([], iter([*messages, (T0, sweep)]))
        return next(DepthPipeline(obstacle_band=(-9.0, 9.0), **settings).run(recording))

    plain = result(rig(), Sweep(POINTS, T0, "lidar"))
    tf = [*rig(lidar), link("base_link", lidar, MOUNT)]
    if not lidar:
        tf = [(0, GivenRig(CAMERA, lidar_to_camera=LIDAR_TO_CAMERA @ np.linalg.inv(MOUNT)))]
    moved = result(tf, Sweep(POINTS + np.float32(MOUNT[:3, 3]), T0, "base_link"), **settings)
    assert moved.hidden == pytest.approx(plain.hidden, rel=0.02) and plain.hidden > 20
    assert np.isclose(moved.depth, plain.depth, 1e-3, equal_nan=True).mean() > 0.99
    assert moved.obstacle_frame == "base_link"
    lowest = [each.obstacles().points[:, 2].min() for each in (moved, plain)]
    assert lowest[0] - lowest[1] == pytest.approx(1.73, abs=0.1)


def test_without_the_lidars_place_it_warns_and_a_cloud_at_its_origin_is_left_alone():
    moved = Sweep(POINTS + np.float32(MOUNT[:3, 3]), T0, "base_link")
    assert "lidar_position" in frames_of([*rig("base_link"), (T0, moved)])[1][0]
    own = [*rig("top"), link("base_link", "top", MOUNT), (T0, Sweep(POINTS, T0, "top"))]
    (frame,), notes = frames_of(own)
    assert frame.lidar_to_cloud is None and not notes


def moving(on_tf, speed=10):
    seconds = np.float32((180 - AZIMUTH) / 3600)
    times = PointTimes(seconds, "t")
    points = POINTS - np.outer(speed * seconds, np.float32([1, 0, 0]))
    yield from (*rig(), link("base_link", "lidar", MOUNT))
    yield T0 + 100 * MS, Sweep(points, T0, "lidar", read_times=lambda: times)
    for stamp_ns in range(T0 - 300 * MS, T0 + 300 * MS, 20 * MS):
        place = speed * (stamp_ns - T0) / 1e9, 0, 0
        yield link("map", "odom", turn_matrix((0, 0, stamp_ns // MS % 7)), stamp_ns)
        if on_tf:
            yield link("odom", "base_link", turn_matrix((0, 0, 0), place), stamp_ns)
        else:
            yield stamp_ns, Pose(stamp_ns, "odom", "base_link", place, (0, 0, 0, 1))


def test_poses_on_tf_deskew_as_odometry_does():
    (by_tf,), notes = frames_of(moving(on_tf=True))
    (by_odometry,), _ = frames_of(moving(on_tf=False))
    np.testing.assert_array_equal(by_tf.sweep.points, by_odometry.sweep.points)
    np.testing.assert_allclose(by_tf.sweep.points, POINTS, atol=0.01)
    assert not notes
    assert frames_of(moving(on_tf=True), deskew=False)[0][0].deskewed_by is None


def test_an_offset_of_the_cameras_clock_is_applied():
    def picture(number):
        pixels = np.full((CAMERA.height, CAMERA.width), number, np.uint8)
        return T0 + 100 * MS * number, Picture(lambda: pixels, T0 + 100 * MS * (number + 2))

    messages = [
        *rig(),
        *map(picture, range(6)),
        (T0 + 300 * MS, Sweep(POINTS, T0 + 300 * MS, "lidar")),
    ]
    assert frames_of(messages)[0][0].image[0, 0] == 1
    assert frames_of(messages, image_offset_s=-0.2)[0][0].image[0, 0] == 3


def test_a_baseline_in_both_tf_and_p_is_named_without_any_image():
    right = replace(CAMERA, p=(*CAMERA.p[:3], -0.12 * CAMERA.p[0], *CAMERA.p[4:]))
    beside = turn_matrix((0, 0, 0), (0.12, 0, 0))
    for frame_id, cause in (("right", "baseline"), (CAMERA.frame_id, None)):
        messages = [*rig(), link(CAMERA.frame_id, "right", beside)]
        messages += [(0, replace(right, frame_id=frame_id)), (T0, Sweep(POINTS, T0, "lidar"))]
        pipeline = DepthPipeline()
        next(pipeline.run(Recording([], iter(messages))))
        assert (pipeline.verdict and pipeline.verdict.cause) == cause
        assert any("both TF and P" in each for each in pipeline.notes.messages) == bool(cause)
