"""The presets for iniVation's cameras, with the frames and the axes that their drivers send."""

import pytest
from bag_builder import START_NS, Builder
from event_examples import ARRAY, PACKET, event_array, events_of, packet, store

from neuro_perception.cli.main import main
from neuro_perception.events.decoding.records import encode_libcaer
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.messages.inputs import IMU_TYPE
from neuro_perception.notes import Notes
from neuro_perception.replay.output_bag import message, typestore
from neuro_perception.sensors.odometry import Velocities
from neuro_perception.sensors.transforms import Transform, Transforms
from neuro_perception.vehicle.description import Vehicle, event_cameras
from neuro_perception.vehicle.setup import Setup

OPTICAL = (-0.5, 0.5, -0.5, 0.5)
IN_NAMESPACE = {"event_camera": "dvs", "namespace": "robot", "events": "events", "imu": "imu"}


@pytest.mark.parametrize(
    ("arguments", "frame", "has_tf", "rotation_deg", "right"),
    [
        ({"event_camera": "inivation"}, "imu", False, 0, (-1, 2, -3)),
        ({"event_camera": "inivation"}, "imu", False, 180, (1, -2, -3)),
        ({"event_camera": "inivation"}, "imu", True, 0, (-2, -3, 1)),
        ({"event_camera": "inivation"}, "other", False, 0, None),
        ({"event_camera": "dvs"}, "base_link", True, 0, (1, 2, 3)),
        ({"event_camera": "dvs", "imu": "/imu/data"}, "base_link", True, 0, (-2, -3, 1)),
        ({"event_camera": "dvs", "events": "/e", "imu": "/imu"}, "base_link", True, 0, (-2, -3, 1)),
        (IN_NAMESPACE, "base_link", True, 0, (-2, -3, 1)),
    ],
)
def test_the_gyro_reaches_the_images_axes(arguments, frame, has_tf, rotation_deg, right):
    config = Vehicle(None, arguments).settings("motion", MotionConfig, "/")
    setup = Setup(motion=config, ingest=IngestConfig(rotation_deg=rotation_deg))
    pipeline = setup.event_pipeline(Notes(), gestures=False, motion=True)
    stage = pipeline.stages.motion
    stage.events_frame = "camera"
    stage.add(Transforms((Transform(frame, "camera", 0, (0, 0, 0), OPTICAL),) * has_tf, True))
    pipeline.add(Velocities(0, frame, (1, 2, 3)))
    assert stage.detector.ego.gyro.during(0) == (right and pytest.approx(right))


EVENTS = events_of((START_NS // 1000, 1, 1, 1))
LIBCAER = packet(encode_libcaer(EVENTS, START_NS // 1000), "libcaer", START_NS, base=START_NS)


@pytest.mark.parametrize(
    ("kind", "data", "frame", "driver"),
    [
        (PACKET, LIBCAER, "imu", "libcaer_driver"),
        (ARRAY, event_array(EVENTS, frame=""), "base_link", "rpg_dvs_ros"),
        (PACKET, LIBCAER, "base_link", "none"),
    ],
    ids=["libcaer", "dvs", "the vehicle's"],
)
def test_the_doctor_knows_a_cameras_own_imu(tmp_path, kind, data, frame, driver):
    builder, out = Builder(), tmp_path / "vehicle.yaml"
    builder.store = store(False)
    reading = typestore().serialize_cdr(
        message(IMU_TYPE, {"header": {"frame_id": frame}}), IMU_TYPE
    )
    builder.raw("/davis/events", 0, kind, data).raw("/davis/imu", 0, IMU_TYPE, bytes(reading))
    main(["doctor", str(builder.write(tmp_path)), "--out", str(out)])
    vehicle = Vehicle(out)
    assert vehicle.settings("motion", MotionConfig, "/").builtin_imu == driver
    assert vehicle.config.imu == ("none" if driver == "none" else "/davis/imu")


def test_the_doctor_sets_it_only_for_the_camera_that_has_one(tmp_path):
    builder, out = Builder(), tmp_path / "vehicle.yaml"
    builder.store = store(False)
    reading = message(IMU_TYPE, {"header": {"frame_id": "base_link"}})
    data = bytes(typestore().serialize_cdr(reading, IMU_TYPE))
    for place in ("/davis", ""):
        builder.raw(f"{place}/events", 0, ARRAY, event_array(EVENTS, frame=""))
        builder.raw(f"{place}/imu", 0, IMU_TYPE, data)
    main(["doctor", str(builder.write(tmp_path)), "--out", str(out)])
    vehicle = Vehicle(out)
    assert {
        topics["events"]: vehicle.settings("motion", MotionConfig, namespace).builtin_imu
        for namespace, topics in event_cameras(vehicle.config)
    } == {"/davis/events": "rpg_dvs_ros", "/events": "none"}
