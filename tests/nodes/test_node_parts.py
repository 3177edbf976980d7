"""The node's logic that needs no ROS."""

import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from neuro_perception import InputError
from neuro_perception.nodes.common.dds import FASTDDS_VARIABLES, default_profiles
from neuro_perception.nodes.common.input_topic import TopicChoice
from neuro_perception.nodes.depth.statistics import Statistics
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard
from neuro_perception.nodes.waiting_sweeps import WaitingSweeps
from neuro_perception.runtime.ordered_pool import OrderedPool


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


def test_a_passing_problem_is_reported_once_and_a_lasting_one_is_new_once():
    board, bad = ProblemBoard(), Problem(Level.WARN, "bad sweep")
    board.set("sweep", bad)
    board.set("sweep", None)
    silent = [Problem(Level.ERROR, f"no sweeps for {seconds} s") for seconds in (9, 10)]
    board.set("points", silent[0])
    assert board.report() == ([silent[0], bad], [silent[0], bad])
    board.set("points", silent[1])
    assert board.report() == board.report() == ([silent[1]], [])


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
    assert {Path(variables[name]).name for name in FASTDDS_VARIABLES} == {profile}


@pytest.mark.parametrize("variable", [*FASTDDS_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"])
def test_the_users_own_dds_setup_wins(variable):
    assert default_profiles({variable: "mine", "CYCLONEDDS_URI": "mine"}) == {}


def test_sweeps_come_out_behind_transforms_that_are_steadily_late():
    statistics, taken = Statistics(), []
    waiting = WaitingSweeps(statistics)
    for tick in range(30):

        def calibrate(stamp, tolerance_ns, newest=tick - 4):
            if stamp > newest and not tolerance_ns:
                raise InputError("not yet")
            return tolerance_ns

        waiting.add(SimpleNamespace(header=tick), tick / 10)
        if found := waiting.take(calibrate, tick / 10):
            taken.append((found[0].header, found[2]))
        assert waiting.overdue(tick / 10) is None
    assert taken == [(stamp, 0) for stamp in range(26)]
    assert statistics.counts["skipped"] == statistics.counts["unusable"] == 0


def test_only_sustained_skipping_is_falling_behind():
    statistics, verdicts = Statistics(), []
    for skipped in (1, 5, 0):
        for name in ["received"] * 10 + ["skipped"] * skipped:
            statistics.count(name)
        verdicts.append(statistics.falls_behind())
    assert verdicts == [False, True, False]
