"""The node's parts, each alone."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rclpy.clock import ROSClock
from rclpy.time import Time

from neuro_perception.depth.config import DepthSettings
from neuro_perception.depth.sync.synchroniser import Synchroniser
from neuro_perception.nodes.common import run as clock
from neuro_perception.nodes.common.dds import FASTDDS_VARIABLES, default_profiles
from neuro_perception.nodes.common.diagnostics import Diagnostics, Level
from neuro_perception.nodes.common.input_topic import TopicChoice
from neuro_perception.nodes.config import WorkerConfig
from neuro_perception.nodes.depth.statistics import Statistics
from neuro_perception.notes import Notes
from neuro_perception.runtime.ordered_pool import OrderedPool
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Transform, Transforms
from neuro_perception.simulation.street import CAMERA


def test_a_busy_worker_goes_on_to_the_newest_job():
    worker, ran = OrderedPool(), []
    started, release, finished = (threading.Event() for _ in range(3))
    worker.submit(lambda _: (started.set(), release.wait(30)))
    assert started.wait(30)
    displaced = [worker.submit(lambda _, n=n: (ran.append(n), finished.set())) for n in range(3)]
    release.set()
    assert finished.wait(30)
    worker.stop()
    assert (displaced, ran) == ([False, True, True], [2])


def test_rates_and_latencies_cover_the_last_seconds_and_counts_the_whole_run():
    statistics = Statistics()
    for index in range(2000):
        statistics.add_arrival(index / 10)
        if index % 2:
            statistics.add_result(index / 10, 90 if index in (1, 1999) else 12, 8)
    values = statistics.values(199.95)
    assert (values["input_hz"], values["output_hz"]) == ("10.00", "5.00")
    assert (values["latency_ms_p50"], values["latency_ms_p99"]) == ("12.00", "90.00")
    assert float(statistics.values(205)["input_hz"]) == pytest.approx(5, abs=0.1)
    later = statistics.values(300)
    assert (later["input_hz"], later["pipeline_ms_p50"], later["received"]) == (
        "0.00",
        "nan",
        "2000",
    )


def test_a_passing_problem_is_reported_once_and_a_lasting_one_is_logged_once(vehicle, monkeypatch):
    diagnostics, logged, reports = Diagnostics(vehicle.node), [], []
    for level in ("error", "warning"):
        monkeypatch.setattr(vehicle.node.get_logger(), level, logged.append)

    def report():
        vehicle.status = None
        diagnostics.publish("well", "", {})
        reports.append(vehicle.wait_for(lambda: vehicle.status, "a report").message)

    diagnostics.hold("sweep", "bad sweep", Level.WARN)
    diagnostics.hold("sweep", "")
    diagnostics.hold("points", "no sweeps for 9 s")
    report()
    diagnostics.hold("points", "no sweeps for 10 s")
    report()
    report()
    assert reports == ["no sweeps for 9 s; bad sweep", *["no sweeps for 10 s"] * 2]
    assert sorted(logged) == ["bad sweep", "no sweeps for 9 s"]


def test_the_first_of_two_cameras_to_be_discovered_is_not_taken():
    choice = TopicChoice("/camera_info", remapped=False)
    for now, seen in [(0, ["/l"]), (0.2, ["/l"]), (0.4, ["/l", "/r"]), (9, ["/l", "/r"])]:
        choice.consider(seen, now)
        assert choice.topic == "/camera_info"


def test_a_topic_that_has_delivered_gives_way_only_to_the_default():
    choice = TopicChoice("/points", remapped=False)
    for now in (0, 2):
        choice.consider(["/front"], now)
    choice.keep()
    for now in (4, 6):
        choice.consider(["/rear"], now)
    assert choice.topic == "/front"
    choice.take_default()
    assert choice.topic == "/points"


@pytest.mark.parametrize(
    ("environment", "profile"),
    [
        ({}, "fastdds.xml"),
        ({"ROS_LOCALHOST_ONLY": "1"}, "fastdds_localhost.xml"),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "fastdds_localhost.xml"),
    ],
)
def test_the_shipped_profile_keeps_to_localhost_where_ros_does(environment, profile):
    variables = default_profiles(environment)
    assert {Path(variables[name]).name for name in FASTDDS_VARIABLES if variables[name]} == {
        profile
    }


def test_a_newer_ros_gets_the_profile_under_its_newer_name_alone(unknown_rclpy):
    assert [bool(default_profiles({})[name]) for name in FASTDDS_VARIABLES] == [False, True]


@pytest.mark.parametrize("variable", [*FASTDDS_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"])
def test_the_users_own_dds_setup_wins(variable):
    assert default_profiles({variable: "mine", "CYCLONEDDS_URI": "mine"}) == {}


@pytest.mark.parametrize("name", ["DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"])
def test_a_profile_in_the_working_folder_is_left_to_serve(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    assert default_profiles({}).keys() == {"CYCLONEDDS_URI"}


def test_sweeps_come_out_behind_transforms_that_are_steadily_late():
    sync, taken = Synchroniser(DepthSettings(is_strict=True), Notes()), []
    sync.add(CAMERA, 0)
    for tick in range(30):
        now_ns, late = tick * 10**8, tick - 4
        sync.add(Sweep(np.zeros((1, 3), "f4"), now_ns, "lidar"), now_ns)
        pose = Transform(CAMERA.frame_id, "lidar", late * 10**8, (late, 0, 0), (0, 0, 0, 1))
        sync.add(Transforms((pose,), is_static=False), now_ns)
        taken += [(f.stamp_ns // 10**8, f.lidar_to_camera[0, 3]) for f in sync.take(now_ns)]
        assert not sync.hindrance(now_ns)
    assert taken == [(tick, tick) for tick in range(26)]  # Each at its own pose, and none lost.


def test_a_wait_follows_the_clock_of_a_bag_until_that_stops(monkeypatch):
    ros, wall = ROSClock(), SimpleNamespace(monotonic_ns=lambda: 0)
    ros._set_ros_time_is_active(True)
    monkeypatch.setattr(clock, "time", wall)
    waits, read = clock.WaitClock(ros), []
    for wall_s, bag_s in [(0, 50), (0.5, 50), (0.75, 50.25), (1, 3), (1.5, 3), (2.5, 3)]:
        wall.monotonic_ns = lambda s=wall_s: round(s * 1e9)
        ros.set_ros_time_override(Time(seconds=bag_s))
        read.append(waits.now_ns() / 1e9)
    assert read == [0, 0, 0.25, 0.25, 0.25, 1.25]


def test_only_sustained_skipping_is_falling_behind():
    statistics, verdicts = Statistics(), []
    for skipped in (1, 5, 0):
        for name in ["received"] * 10 + ["skipped"] * skipped:
            statistics.count(name)
        verdicts.append(statistics.falls_behind())
    assert verdicts == [False, True, False]


@pytest.mark.parametrize(
    ("period_s", "delay_s", "right"), [(0.01, 0.05, 0.05), (0.04, 0.05, 0.11), (0.04, 0.0, 0)]
)
def test_the_wait_for_the_next_batch_alone_sheds_nothing(period_s, delay_s, right):
    config = WorkerConfig(batch_period_s=period_s, max_delay_s=delay_s)
    assert config.allowed_delay_s == pytest.approx(right)
