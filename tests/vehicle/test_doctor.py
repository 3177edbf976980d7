import dataclasses
import re
import sys

import numpy as np
import pytest
import robot_bag as bags
import sensor_streams as streams
from moving_rig import RigBuilder
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from neuro_perception.cli.main import main
from neuro_perception.demo.harness import cloud_message, tf_message
from neuro_perception.doctor import delivery
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.street import CAMERA, Street
from neuro_perception.vehicle.description import Vehicle


@pytest.fixture
def doctor(tmp_path, capsys, monkeypatch):
    """Returns the exit status, and the output on one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(["doctor", *map(str, arguments)]), " ".join(capsys.readouterr().out.split())

    return run


def test_a_sound_bag_gets_a_config_that_replays(doctor, robot, tmp_path):
    status, text = doctor(robot[0])
    assert status == 0 and "FAIL" not in text
    for phrase in ("/lidar/points comes at 10.0 Hz", "128x128, evt3", "one clock", "no odometry"):
        assert phrase in text
    config = Vehicle(path := tmp_path / "vehicle.yaml").config
    assert (config.points, config.events) == (bags.POINTS, bags.EVENTS)
    assert main(f"replay {robot[0]} --config {path} --out out --samples 1 --scale 0.2".split()) == 0
    path.write_text("mine")
    assert "is left as it is" in doctor(robot[0])[1] and path.read_text() == "mine"
    assert doctor(robot[0], "--out", robot[0])[0] == 1


def test_the_vehicles_own_body_goes_into_the_config(doctor, tmp_path):
    x, y = (each.ravel() for each in np.mgrid[1:2:0.04, -0.7:0.7:0.04])
    bonnet = np.c_[x, y, np.full(len(x), -0.8)]
    clouds = (np.r_[Street().sweep(place, 16).points, bonnet] for place in range(12))
    path = tmp_path / "drive.mcap"
    bags.write_bag(path, bags.transforms(), bags.camera_infos(12), streams.clouds(clouds))
    assert "never move" in doctor(path)[1]
    box = Vehicle(tmp_path / "vehicle.yaml").values("depth_completion", "/")["body_box"]
    np.testing.assert_allclose(box, (1, -0.7, -0.8, 2, 0.7, -0.8), atol=0.26)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("max_gap_deg: 2.0", "max_gap_deg: 2 leaves"),
        ("model: simulation", "max_gap_deg: 5, with the model 'simulation', leaves"),
        ("max_gap_deg: 20.0", ""),
    ],
)
def test_a_cap_that_leaves_holes_is_named(doctor, tmp_path, setting, words):
    up, around = np.meshgrid(np.radians([-12, -4, -1, 2, 5]), np.radians(np.r_[-45:45:0.2]))
    wall = 8 * np.c_[np.ones(up.size), np.tan(around.ravel()), np.tan(up.ravel())]
    path, clouds = tmp_path / "drive.mcap", streams.clouds([wall] * 2)
    bags.write_bag(path, bags.transforms(), bags.camera_infos(), clouds)
    (config := tmp_path / "mine.yaml").write_text(
        f"depth_completion:\n  ros__parameters:\n    {setting}\n"
    )
    text = doctor(path, "--config", config)[1]
    assert words in text and ("as holes" in text) == bool(words)


def uncalibrated():
    for time_ns, topic, info in bags.camera_infos():
        yield time_ns, topic, dataclasses.replace(info, k=np.zeros(9))


def events(**options):
    return bags.packets(bags.gestures(["wave"], [0], (64, 64))[0], **options)


NOT_OPTICAL = [("lidar", CAMERA.frame_id, np.eye(4))]
FAULTS = {
    "TF has no frame 'camera_optical'.*static_transform_publisher": {
        "tf": lambda: bags.transforms(bags.MOUNTS[:1])
    },
    "not an optical frame.*camera_frame": {"tf": lambda: bags.transforms(NOT_OPTICAL)},
    "uncalibrated.*camera_calibration": {"info": uncalibrated},
    "no CameraInfo to draw depth for.*camera_file": {"info": lambda: iter(())},
    "37.0 s behind /lidar/points, as between TAI and UTC.*ROS time": {
        "points": lambda: bags.sweeps(9, 16, clock_ns=37 * 10**9),
        "events": events,
    },
    "'evt21' is unknown: set the driver": {"events": lambda: events(encoding="evt21")},
    "no LiDAR and no event camera.*/camera/camera_info": {"points": lambda: iter(())},
}


@pytest.mark.parametrize("words", FAULTS)
def test_what_will_not_work_is_named_with_its_remedy(doctor, tmp_path, words):
    streams = {
        "tf": bags.transforms,
        "info": bags.camera_infos,
        "points": lambda: bags.sweeps(2, 16),
    }
    streams |= FAULTS[words]
    status, text = doctor(
        bags.write_bag(tmp_path / "a.mcap", *(each() for each in streams.values()))
    )
    assert status == 3 and re.search(f"FAIL .*{words}", text), text


def test_a_namespaced_robot_with_two_cameras_and_a_lossy_lidar(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "BUFFER_LIMITS", tmp_path)
    (tmp_path / "rmem_max").write_text("212992\n")
    large = CAMERA.resized(2432, 704)
    bag = bags.write_bag(
        tmp_path / "a.mcap",
        bags.transforms(topic="/uav/tf_static"),
        bags.transforms(NOT_OPTICAL, "/other/tf_static"),
        *(bags.camera_infos(1, large, f"/uav/{name}/camera_info") for name in ("left", "right")),
        bags.camera_infos(1, CAMERA, "/uav/depth/camera_info"),
        bags.camera_infos(1, CAMERA, "/other/camera_info"),
        (each for index, each in enumerate(bags.sweeps(13, 64, "/uav/points")) if index % 4 != 1),
        bags.sweeps(1, 16, "/uav/map"),
    )
    status, text = doctor(bag)
    assert status == 0 and "23% of it is missing" in text
    assert "sudo sysctl net.core.rmem_max=16777216" in text
    vehicle = Vehicle(tmp_path / "vehicle.yaml")
    assert (vehicle.config.points, vehicle.config.tf) == ("/uav/points", "/uav/tf")
    assert vehicle.config.camera_info == "/uav/left/camera_info, /uav/right/camera_info"
    assert vehicle.values("depth_completion", "/uav/left")["scale"] == 0.59


@pytest.mark.parametrize("kind", ["ros1", "sqlite3-message"])
def test_odometry_images_and_their_clocks(doctor, tmp_path, kind):
    builder = RigBuilder(kind).calibration().odometry(-1, 6, clock=-1_699_999_000)
    for time in range(5):
        builder.sweep(time, "untimed").image(time)
    status, text = doctor(builder.write(tmp_path))
    assert status == 3 and "/odom's stamps seem to count from its boot" in text
    assert "the points have no usable times" in text and "/camera/image_raw: cannot tell" in text


def test_a_config_that_follows_the_advice_passes(doctor, tmp_path):
    bag = bags.write_bag(tmp_path / "a.mcap", bags.camera_infos(), bags.sweeps(2, 16))
    assert doctor(bag)[0] == 3
    with (path := tmp_path / "vehicle.yaml").open("a") as file:
        file.write("depth_completion:\n  ros__parameters:\n")
        file.write("    lidar_to_camera: [0, 0, 0, 0.5, -0.5, 0.5, 0.5]\n")
    assert doctor(bag, "--config", path)[0] == 0
    path.write_text(path.read_text().replace(bags.POINTS, "/lidar/point"))
    status, said = doctor(bag, "--config", path)[:2]
    assert status == 3 and "there is no /lidar/point; did you mean /lidar/points?" in said
    assert "record a PointCloud2" not in said


def test_a_lidar_that_hangs_upside_down_gets_a_level_frame_for_obstacles(doctor, tmp_path):
    hanging = "base_link", "lidar", turn_matrix((180, 0, 0), (0, 0, 0.5))
    streams = bags.transforms([hanging, bags.MOUNTS[1]]), bags.camera_infos(), bags.sweeps(2, 16)
    doctor(bags.write_bag(tmp_path / "a.mcap", *streams))
    values = Vehicle(tmp_path / "vehicle.yaml").values("depth_completion", "/")
    assert (values["obstacle_frame"], values["obstacle_band"]) == ("base_link", (-2.5, 1.5))
    assert Vehicle(tmp_path / "vehicle.yaml").config.fixed_frame == "base_link"


def test_the_event_camera_needs_a_static_mounting(doctor, tmp_path):
    streams = bags.transforms(topic="/tf"), bags.camera_infos(), bags.sweeps(1, 16), events()
    _, text = doctor(path := bags.write_bag(tmp_path / "field test.mcap", *streams))
    assert re.search("get no distance: .* no transforms on /tf_static ->", text)
    assert f"Next: neuro-perception replay '{path}' --config" in text


def test_raw_packets_need_their_driver(doctor, tmp_path):
    builder = RigBuilder("bare-none").raw("/packets", 0, "velodyne_msgs/msg/VelodyneScan", b"\0\1")
    status, text = doctor(builder.write(tmp_path))
    assert status == 3 and "/packets has raw LiDAR packets" in text
    assert not (tmp_path / "vehicle.yaml").exists()


def test_the_live_graph_and_its_quality_of_service(harness, tmp_path):
    harness.publish_calibration()
    lidar = harness.node.create_publisher(PointCloud2, "points", qos_profile_sensor_data)
    harness.node.create_subscription(PointCloud2, "points", print, 1)
    harness.node.create_publisher(TFMessage, "tf", qos_profile_sensor_data).publish(tf_message())
    cloud = cloud_message(Street().sweep(0))

    def drive():
        cloud.header.stamp = harness.node.get_clock().now().to_msg()
        lidar.publish(cloud)

    harness.node.create_timer(0.1, drive)
    out = tmp_path / "live.yaml"
    doctor = harness.start(
        [sys.executable, "-m", "neuro_perception", "doctor", "--seconds=2", f"--out={out}"]
    )
    while doctor.process.poll() is None:
        harness.spin_for(0.1)
    text, here = " ".join(doctor.log().split()), harness.namespace
    assert doctor.process.returncode == 3, text
    assert f"no TF listener hears what {here}/harness publishes on {here}/tf " in text
    assert f"hears nothing from {here}/harness on {here}/points -> subscribe best effort" in text
    assert "depth covers" in text and Vehicle(out).config.points == f"{here}/points"
