"""Moving and looming objects in simulated clips, through the pipeline and the command."""

import csv
import dataclasses
import functools
import math

import numpy as np
import pytest
from bag_builder import START_NS, Builder
from event_examples import PACKET, events_of, packet, store
from motion_scores import ObjectScore, alerts, filtered, first_warning, sightings

from neuro_perception import InputError
from neuro_perception.cli.main import main
from neuro_perception.events.motion.detector import MotionConfig, MotionDetector
from neuro_perception.events.motion.ego import EgoMotion, Mountings
from neuro_perception.events.motion.stage import MotionStage
from neuro_perception.messages.inputs import IMU_TYPE, ODOMETRY_TYPE, parse_velocities
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.bag_motion import BagMotion
from neuro_perception.recordings.events.stream import MotionTopics
from neuro_perception.sensors.events import EventBatch, join_batches
from neuro_perception.sensors.odometry import Velocities
from neuro_perception.sensors.transforms import transform_matrix
from neuro_perception.simulation.event_camera import Pixels
from neuro_perception.simulation.events import evt3_words
from neuro_perception.simulation.motion_clips import SIZE, flight_clip, turning_clip

CONFIG = MotionConfig()


@functools.cache
def prepared(make, *arguments):
    clip = dataclasses.replace(make("train", *arguments), pixels=Pixels())
    return clip, join_batches(filtered(clip))


@pytest.mark.parametrize("with_imu", [True, False])
def test_objects_are_followed_while_the_camera_turns(with_imu):
    score = ObjectScore()
    for number in (0, 3, 4, 8, 9):
        clip, batches = prepared(turning_clip, number)
        score.add(clip, sightings(clip, batches, CONFIG, with_imu))
    figures = score.summary()
    assert score.right > 100 and min(figures["precision"], figures["recall"]) > 0.9
    assert figures["median_delay_ms"] <= 30 and figures["id_changes"] <= 1
    assert figures["median_velocity_error"] < 60


def test_a_busy_background_that_comes_into_view_is_no_object():
    clip = turning_clip("train", 106)  # Over four million events a second, and nothing moves.
    assert sum(len(each.objects) for each in sightings(clip, filtered(clip), CONFIG, True)) < 15


def test_two_objects_that_part_are_two():
    clip, batches = prepared(turning_clip, 77)
    late = [each for each in sightings(clip, batches, CONFIG, True) if each.time_us > 400_000]
    assert np.median([len(each.objects) for each in late]) == 2


@pytest.mark.parametrize("with_imu", [True, False])
def test_a_ball_is_flagged_in_time_and_poles_are_not(with_imu):
    for number in (2, 19):
        clip, batches = prepared(flight_clip, number, True)
        true_s, reported_s = first_warning(clip, sightings(clip, batches, CONFIG, with_imu))
        assert true_s >= 0.2 and reported_s == pytest.approx(true_s, rel=0.3)
    assert alerts(sightings(clip, batches, MotionConfig(warning_s=0), with_imu)) == 0
    assert alerts(sightings(*prepared(flight_clip, 0, False), CONFIG, with_imu)) == 0


@pytest.mark.parametrize("fault", ["reversed", "stops"])
def test_the_events_take_over_from_a_bad_gyro(fault):
    (clip, (batch,)), detector = prepared(turning_clip, 0), MotionDetector(CONFIG)
    for frame, rate in enumerate(clip.gyro[: 50 if fault == "stops" else None]):
        detector.ego.gyro.add(2000 * frame, (rate if fault == "stops" else -0.3 * rate).tolist())
    found = detector.process(batch)
    assert (detector.ego.source, detector.ego.doubts_gyro) == ("events", fault == "reversed")
    assert max((len(s.objects) for s in found if s.time_us > 500_000), default=0) <= 2


def test_batches_do_not_matter_stillness_costs_nothing_and_a_loop_gets_new_ids():
    (batch,), whole, cut = (
        prepared(turning_clip, 3)[1],
        MotionDetector(CONFIG),
        MotionDetector(CONFIG),
    )
    found = whole.process(batch) + whole.advance(10**6)
    parts = [s for p in np.array_split(batch.events, 333) for s in cut.process(EventBatch(p, SIZE))]
    assert found == parts + cut.advance(10**6) and found[0].objects and not found[-1].objects
    steps = whole.steps
    assert whole.advance(10**9) == [] and whole.steps == steps
    first, again = (
        {o.id for s in each for o in s.objects} for each in (found, whole.process(batch))
    )
    assert again and not first & again


def test_a_larger_sensor_reports_in_its_own_pixels():
    (batch,) = prepared(turning_clip, 3)[1]
    events = batch.events.copy()
    events["x"], events["y"] = 3 * events["x"] + 1, 3 * events["y"] + 1
    small, large = (
        MotionDetector(CONFIG).process(each)[5].objects[0]
        for each in (batch, EventBatch(events, (1038, 780)))
    )
    assert (large.x, large.width, large.vx) == pytest.approx(
        (3 * small.x + 1, 3 * small.width, 3 * small.vx), rel=0.02
    )
    assert large.bearing == pytest.approx(small.bearing, abs=0.01)


def imu(builder, time, rate, frame="lidar"):
    new = builder._new
    vector, spread = new("geometry_msgs/msg/Vector3", *map(float, rate)), np.zeros(9)
    level = new("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0)
    fields = builder._header(time, frame), level, spread, vector, spread, vector, spread
    return builder._add("/imu", time, IMU_TYPE, *fields)


@pytest.mark.parametrize("kind", ["ros1", "sqlite3"])
def test_velocities_are_read_from_both_serialisations(kind):
    builder = imu(Builder(kind), 2, (1, 2, 3), "odd")
    part = functools.partial(
        lambda name, *values: builder._new(f"geometry_msgs/msg/{name}", *values)
    )
    pose = part("Pose", part("Point", 7.0, 7.0, 7.0), part("Quaternion", 0.0, 0.0, 0.0, 1.0))
    twist = part("Twist", part("Vector3", 4.0, 5.0, 6.0), part("Vector3", 1.0, 2.0, 3.0))
    fields = (
        part("PoseWithCovariance", pose, np.ones(36)),
        part("TwistWithCovariance", twist, np.ones(36)),
    )
    builder._add("/odom", 2, ODOMETRY_TYPE, builder._header(2, "map"), "base", *fields)
    found = [
        parse_velocities(data, name, ros1=builder.ros1) for _, name, _, data in builder.records
    ]
    stamp = START_NS + 200_000_000
    assert found == [(stamp, "odd", (1, 2, 3), None), (stamp, "base", (1, 2, 3), (4, 5, 6))]
    with pytest.raises(InputError, match="shorter"):
        parse_velocities(builder.records[0][3][:60], IMU_TYPE, ros1=builder.ros1)


def test_odometry_is_moved_to_the_camera_and_nonsense_is_refused():
    vehicle, ego = Mountings(), EgoMotion(1.0)
    with pytest.raises(InputError, match="no transform from 'base'"):
        vehicle.tell(ego, Velocities(0, "base", (0, 0, 1)), "optical")
    # The camera looks forward from 2 m ahead, so a turn to the left also moves it left.
    vehicle.tree.add(
        "base", "optical", transform_matrix((2, 0, 0), (-0.5, 0.5, -0.5, 0.5)), 0, True
    )
    vehicle.tell(ego, Velocities(0, "base", (0, 0, 1), (5, 0, 0)), "optical")
    assert ego.odometry_turn.during(0) == pytest.approx([0, -1, 0])
    assert ego.velocity.during(0) == pytest.approx([-2, 0, 5])
    assert ego.odometry_turn.during(20) is None and ego.gyro.during(0) is None
    with pytest.raises(InputError, match="not within"):
        vehicle.tell(ego, Velocities(0, "base", (0, math.nan, 1)), "optical")


def test_the_command_uses_a_bags_imu_through_its_transform(tmp_path, capsys):
    clip, (batch,) = prepared(turning_clip, 0)
    builder, rows = Builder().tf(0), {}
    builder.store = store(False)
    parts = np.split(batch.events, np.flatnonzero(np.diff(batch.events["t"] // 10_000)) + 1)
    for index, part in enumerate(parts):
        stamp_ns = START_NS + 1000 * int(part["t"][1])
        data = packet(evt3_words(part).tobytes(), stamp_ns=stamp_ns, seq=index + 1, frame="camera")
        x, y, z = clip.gyro[5 * index + 2]
        imu(builder.raw("/events", index / 10, PACKET, data), index / 10 + 0.05, (z, -x, -y))
    bag, out = str(builder.write(tmp_path)), tmp_path / "a.csv"
    for name, options in {
        "imu": [],
        "none": ["--imu-topic", "none"],
        "lost": ["--camera-frame", "x"],
    }.items():
        assert main(["motion", bag, "--out", str(out), "--min-support", "0", *options]) == 0
        rows[name], errors = (
            list(csv.DictReader(out.read_text().splitlines())),
            capsys.readouterr().err,
        )
        assert ("no transform from 'lidar' to 'x'" in errors) if name == "lost" else not errors
    assert rows["imu"] != rows["none"] == rows["lost"]
    last = rows["imu"][-15]
    box = clip.boxes[round((float(last["time_s"]) - START_NS / 1e9) / 0.002), 0]
    assert last["label"] == "moving" and box[0] < float(last["x"]) < box[2]


def test_late_events_join_the_next_window_so_that_no_step_runs_twice():
    (batch,), detector, times = prepared(turning_clip, 3)[1], MotionDetector(CONFIG), []
    for part in np.array_split(batch.events, 12):
        found = detector.process(EventBatch(part, SIZE))
        times += [each.time_us for each in found + detector.advance(int(part["t"][-1]) + 20_000)]
    assert len(times) > 10 and times == sorted(set(times))


def test_a_bags_imu_outlives_a_wild_stamp_and_a_clock_that_starts_again(tmp_path):
    builder, stage = Builder(), MotionStage(MotionConfig(camera_frame="lidar"), Notes())
    for rate, stamps in enumerate([[*range(10), 36_000, *range(10, 30)], range(30)]):
        for stamp in stamps:
            imu(builder, stamp, (rate, 0, 0))
    builder.records = [
        (topic, kind, START_NS + i, data)
        for i, (topic, kind, _, data) in enumerate(builder.records)
    ]
    times_us = [START_NS // 1000 + 100_000 * stamp for stamp in range(30)] * 2
    batches = [EventBatch(events_of((each, 0, 0, 0)), SIZE) for each in times_us]
    motion, rates = BagMotion(builder.write(tmp_path), "/events", MotionTopics(), Notes()), []
    for each in motion.merged(batches, "lidar", is_strict=False):
        if isinstance(each, EventBatch):
            rates.append(stage.detector.ego.gyro.during(int(each.events["t"][0]) // 10_000)[0])
        else:
            stage.add(each)
    assert rates == [0] * 30 + [1] * 30


def test_a_bags_own_file_is_not_overwritten(tmp_path, capsys):
    bag = imu(Builder(), 0, (0, 0, 0)).write(tmp_path)
    assert main(["motion", str(bag), "--out", str(next(bag.glob("*.db3")))]) == 1
    assert "would overwrite the input" in capsys.readouterr().err
