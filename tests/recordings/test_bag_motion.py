"""Deskewing and joining, judged by how flat a wall comes out."""

import numpy as np
import pytest
from bag_builder import LIDAR_IN_CAMERA, PERIOD_NS, START_NS
from moving_rig import DRIVERS, RigBuilder, off_wall, scan

from neuro_perception.depth.config import SyncConfig
from neuro_perception.recordings.contents import list_streams
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.sensors.transforms import transform_matrix

FLAT_M = 0.01


def drive(count=1, driver="ouster", kind="bare-none", **options):
    builder = RigBuilder(kind).calibration()
    for start in range(count):
        builder.sweep(start, driver, **options)
    return builder


def time_of(frame):
    return (frame.sweep.stamp_ns - START_NS) / PERIOD_NS


def is_flat(frame):
    return bool(off_wall(frame.sweep.points[2:], time_of(frame)) < FLAT_M)


@pytest.mark.parametrize("driver", [name for name in DRIVERS if name != "untimed"])
def test_every_drivers_sweep_is_brought_to_its_images_time(frames, notes, driver):
    stamp_at = DRIVERS[driver][-1]
    assert off_wall(scan(0)[0], stamp_at) > 1
    builder = drive(1, driver).odometry(-1, 3).image(stamp_at - 0.4).image(stamp_at + 0.3)
    (frame,) = frames(builder)
    assert time_of(frame) == stamp_at + 0.3
    assert is_flat(frame)
    assert frame.sweep.count_returns() == 1998
    assert frame.deskewed_by.startswith(DRIVERS[driver][0] + ": ")
    assert not notes.messages


def test_without_an_image_it_is_brought_to_its_own_stamp(frames):
    (frame,) = frames(drive(1, "velodyne", "ros1").odometry(-1, 3))
    assert (time_of(frame), is_flat(frame)) == (1, True)


def test_a_given_transform_stands_in_for_the_lidars_own(frames):
    builder = drive().odometry(-1, 3)
    del builder.records[0]
    (frame,) = frames(builder, lidar_to_camera=transform_matrix((0, 0, 0), LIDAR_IN_CAMERA))
    assert is_flat(frame)


@pytest.mark.parametrize(
    ("driver", "odometry", "choices", "remark"),
    [
        ("untimed", {}, {}, "no usable point times"),
        ("ouster", {"child": "imu"}, {}, "no transform from 'lidar' to 'imu'"),
        ("ouster", {"child": ""}, {}, "child_frame_id is empty"),
        ("ouster", {}, {"rig": SyncConfig(deskew=False)}, ""),
    ],
)
def test_what_cannot_be_deskewed_stays_as_it_is(frames, notes, driver, odometry, choices, remark):
    (frame,) = frames(drive(1, driver).odometry(-1, 3, **odometry).image(0.2), **choices)
    np.testing.assert_array_equal(frame.sweep.points[2:], scan(0)[0][2:])
    assert (time_of(frame), frame.deskewed_by, frame.image[0, 0, 0]) == (0, None, 2)
    assert [remark in message for message in notes.messages] == [True] * bool(remark)
    assert not notes.incomplete


def test_odometry_that_stops_is_carried_on_only_briefly(frames, notes):
    found = frames(drive(6).odometry(-1, 2))
    assert [frame.deskewed_by is not None for frame in found] == [True] * 3 + [False] * 3
    assert all(map(is_flat, found[:3]))
    assert notes.messages == ["not using odometry: the odometry ends 0.22 s too early"]


@pytest.mark.parametrize("stray", [False, True])
def test_a_jump_in_the_odometry_never_bends_a_sweep(frames, notes, stray):
    builder = drive(9, "livox").odometry(-1, 4.4).odometry(4.4, 4.6, shift=2)
    found = frames(builder.odometry(4.6, 11, shift=0 if stray else 2))
    assert all(is_flat(frame) for frame in found if frame.deskewed_by)
    assert sum(frame.deskewed_by is None for frame in found) <= 1
    assert len(found[-1].sweep.points) >= 8000


def test_a_looped_bag_starts_afresh(frames):
    builder = RigBuilder("bare-none").calibration()
    for loop in (0, 12):
        for start in range(8):
            builder.sweep(start, "livox", loop=loop)
        builder.odometry(-1, 9, shift=loop, loop=loop)
    found = frames(builder)
    assert all(map(is_flat, found))
    assert [len(frame.sweep.points) // 2000 for frame in found] == [1, 2, 3, 4, 5, 5, 5, 5] * 2


@pytest.mark.parametrize(
    ("clocks", "words"),
    [
        ((37, 0, 0), ["camera is 37.0 s behind the LiDAR, as between TAI and UTC", "odometry is"]),
        ((0, 0, 5), ["the odometry is 5.1 s ahead of the LiDAR"]),
        ((-1_699_999_000, 0, 0), ["the LiDAR's stamps seem to count from its boot"]),
    ],
)
def test_an_offset_between_clocks_is_named_and_costs_no_frame(frames, notes, clocks, words):
    builder = drive(5, clock=clocks[0]).odometry(-1, 7, clock=clocks[2])
    for time in range(6):
        builder.image(time - 1, np.zeros((48, 64), np.uint8), "mono8", clock=clocks[1])
    assert [len(frame.sweep.points) for frame in frames(builder)] == [2000] * 5
    assert all(word in "\n".join(notes.messages) for word in words)
    assert len(notes.messages) <= 4


def test_slow_sensors_are_not_taken_for_an_offset(frames, notes):
    builder = RigBuilder("bare-none").calibration()
    for start in range(0, 25, 6):
        builder.sweep(start).image(start, delay=1.5)
    assert [frame.image[0, 0, 0] for frame in frames(builder)] == [0, 60, 120, 180, 240]
    assert not notes.messages


def test_of_several_odometries_none_is_guessed(frames, notes):
    builder = drive().odometry(-1, 3, topic="/wheels").odometry(-1, 3, topic="/slam")
    assert not is_flat(frames(builder)[0])
    assert notes.messages == ["using no odometry; choose one with --odom-topic: /slam, /wheels"]
    assert is_flat(frames(builder, odom_topic="slam")[0])


@pytest.mark.parametrize(
    ("package", "kind"), [("livox_ros_driver", "ros1"), ("livox_ros_driver2", "mcap")]
)
def test_livox_messages_are_read_and_joined(frames, notes, tmp_path, package, kind):
    builder = drive(3, package, kind)
    path = builder.write(tmp_path)
    sweep = list(read_sweeps(path))[2]
    np.testing.assert_array_equal(sweep.points, scan(2)[0])
    assert sweep.ring is None
    assert {row["name"]: row["kind"] for row in list_streams(path, notes)}["/points"] == "points"
    assert [len(frame.sweep.points) for frame in frames(builder)] == [2000] * 3

    found = frames(builder.odometry(-1, 5), rig=SyncConfig(livox_sweeps=2))
    assert [len(frame.sweep.points) for frame in found] == [2000, 4000, 4000]
    np.testing.assert_array_equal(found[2].sweep.intensity, np.tile(sweep.intensity, 2))
    assert all(map(is_flat, found))


@pytest.mark.parametrize(("damage", "cause"), [(-9, "shorter than"), (9, "not Livox's")])
def test_a_damaged_livox_message_costs_only_itself(frames, damage, cause):
    builder = drive(2, "livox_ros_driver2")
    *start, data = builder.records[-1]
    builder.records[-1] = *start, (data + bytes(9))[: len(data) + damage]
    good, bad = frames(builder)
    assert len(good.sweep.points) == 2000
    assert cause in str(bad)
