import dataclasses
import hashlib
import subprocess
import sys

import numpy as np
import pytest
import robot_bag as bags
from boards import serving
from outputs import read_outputs
from PIL import Image

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.depth.completion.model import depth_model_path
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.messages.results import header
from neuro_perception.replay.output_bag import message
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

QUICK = "--scale", 0.25, "--samples", 2
WITHOUT_ROS = """
import sys
sys.modules.update(dict.fromkeys(["rclpy", "sensor_msgs", "std_msgs", "torch"]))
from neuro_perception.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def drive(path, count=3, *more):
    return bags.write_bag(
        path, bags.transforms(), bags.camera_infos(), bags.sweeps(count, 16), *more
    )


def test_both_senses_are_scored_and_recorded(replay, robot, tmp_path):
    bag, [(name, start_s, end_s)] = robot
    (labels := tmp_path / "labels.csv").write_text(f"{name},{start_s},{end_s}\nwave,2.2,2.3\n")
    status, metrics = replay(bag, *QUICK, "--labels", labels, "--record", "all")
    [result] = metrics["inputs"]
    assert (status, metrics["version"], result["status"], result["skipped"]) == (0, 1, "done", [])
    digest = hashlib.sha256(depth_model_path("").read_bytes()).hexdigest()
    assert metrics["config"]["variants"]["configured"]["depth"]["model_sha256"] == digest
    depth, events = (result[sense]["variants"]["configured"] for sense in ("depth", "events"))
    assert (result["depth"]["completed"], result["depth"]["scored"]) == (25, 2)
    assert result["depth"]["scored_against"] == "held-out rings"
    assert depth["mae_ratio"] == pytest.approx(
        depth["mae_mm"] / result["depth"]["baseline"]["mae_mm"], abs=1e-3
    )
    assert {"read", "total"} < depth["latency_ms"].keys()
    assert events["confusion"] == {"swipe_right": {"swipe_right": 1}, "wave": {"none": 1}}
    [found] = events["gestures"]  # Labels count from the bag's start, not from the first event.
    assert found["time_s"] == pytest.approx(found["recognised_s"] - bags.START_NS / 1e9, abs=1e-3)
    assert events["delay_ms"]["p50"] == pytest.approx(1e3 * (found["time_s"] - start_s), abs=1)

    topics = read_outputs(tmp_path / "result")
    right = DepthCompleter(DepthConfig(scale=0.25)).complete(
        Company(Street().sweep(3, 16)).returns().points, CAMERA, LIDAR_TO_CAMERA
    )
    assert topics["/depth/image"][1].data.tobytes() == right.depth.tobytes()
    for output in ("image", "camera_info", "confidence", "points", "obstacles", "scan"):
        assert len(topics[f"/depth/{output}"]) == 25
    assert len(topics["/tf_static"][0].transforms) == len(bags.MOUNTS)
    assert [each.label for each in topics["/gesture"]] == [name]
    distances = [thing.distance for each in topics["/motion/objects"] for thing in each.objects]
    assert 3 < np.nanmedian(distances) < 120  # The street behind the hand.


def test_it_needs_no_ros_and_gives_the_same_bag_each_time(replay, robot, tmp_path):
    arguments = "replay", robot[0], *QUICK, "--out", tmp_path / "again"
    subprocess.run([sys.executable, "-c", WITHOUT_ROS, *map(str, arguments)], check=True)
    replay(robot[0], *QUICK)
    first, second = (tmp_path / name / "outputs.mcap" for name in ("result", "again"))
    assert first.read_bytes() == second.read_bytes()


def test_a_truth_topic_and_a_truth_folder_give_the_same_scores(replay, tmp_path):
    camera = CAMERA.resized(304, 88)
    truths = [np.nan_to_num(Street().depth(3 * i, camera, LIDAR_TO_CAMERA)) for i in range(3)]
    steps = [np.rint(256 * each * (each < 100)).astype(np.uint16) for each in truths]
    (folder := tmp_path / "truth").mkdir()

    def images():
        for index, each in enumerate(steps):
            Image.fromarray(each).save(folder / f"{index}.png")
            time_ns = bags.START_NS + index * bags.SWEEP_NS
            fields = {"height": 88, "width": 304, "encoding": "32FC1", "step": 4 * 304}
            fields |= header(time_ns, "") | {"data": (each / np.float32(256)).view("u1").ravel()}
            yield time_ns, "/ground_truth", message("sensor_msgs/msg/Image", fields)

    bag = drive(tmp_path / "drive.mcap", 3, images())
    by_topic, by_folder = (
        replay(bag, "--scale", 0.25, *flags)[1]["inputs"][0]["depth"]
        for flags in ((), ("--truth", folder))
    )
    assert (by_topic["scored_against"], by_topic["scored"]) == ("/ground_truth", 3)
    assert (by_folder["scored_against"], by_folder["baseline"]) == (
        str(folder),
        by_topic["baseline"],
    )
    maes = [each["variants"]["configured"]["mae_mm"] for each in (by_topic, by_folder)]
    assert 0 < maes[0] == maes[1]

    scores = by_topic["variants"]["configured"]
    outputs = read_outputs(tmp_path / "result")["/depth/image"]
    depths = np.array([each.data.view("f4").reshape(88, 304) for each in outputs])
    assert scores["covered_percent"] == pytest.approx(100 * (depths > 0).mean(), abs=0.01)
    assert scores["holes_percent"] < 3
    true = np.array(steps) / 256
    [band] = (each for each in scores["by_range"] if (each["from_m"], each["to_m"]) == (10, 20))
    errors = np.abs(depths - true)[(depths > 0) & (true > 10) & (true <= 20)]
    assert (band["pixels"], band["mae_mm"]) == (
        len(errors),
        pytest.approx(1e3 * errors.mean(), 0.01),
    )
    known = (depths > 0) & (true > 0)
    right = sum(each["pixels"] * each["right_percent"] / 100 for each in scores["by_confidence"])
    assert right == pytest.approx((np.abs(depths - true) <= 0.1 * true)[known].sum(), abs=5)


def test_held_out_rings_score_the_baseline_as_the_model_card_does(replay, real_data):
    own, card = (
        replay(real_data / name)[1]["inputs"][0]["depth"]["baseline"]["mae_mm"]
        for name in ("kitti-object", "depth/hdl64-32-rgb")
    )
    assert own == pytest.approx(card, rel=0.1)


def test_variants_are_compared_and_held_to_limits(replay, tmp_path, capsys):
    bag = drive(tmp_path / "drive.mcap")
    with serving() as address:
        flags = *QUICK, "--compare", "model=pruned", "--compare", "backend=fpga", "--board", address
        status, metrics = replay(bag, *flags, "--max", "depth.mae_mm=1e5")
    own, pruned, board = metrics["inputs"][0]["depth"]["variants"].values()
    assert status == 0 and board["backend"] == "fpga"
    assert own["mae_mm"] == board["mae_mm"] != pruned["mae_mm"]
    between = (own["mae_mm"] + pruned["mae_mm"]) / 2
    status, metrics = replay(bag, *flags, "--max", f"depth.mae_mm={between}")
    assert status == 4 and {each["holds"] for each in metrics["limits"]} == {True, False}
    assert "already done" in capsys.readouterr().out
    assert replay(bag, *flags, "--min", "events.accuracy=0.5")[0] == 4  # Unmade is not passed.
    assert replay(bag, *flags, "--min", "depth.completed=3")[0] == 0


def test_the_config_chooses_the_camera_and_its_settings(replay, tmp_path, capsys):
    rear = dataclasses.replace(CAMERA.resized(608, 176))
    bag = drive(tmp_path / "drive.mcap", 2, bags.camera_infos(1, rear, "/rear/camera_info"))
    (config := tmp_path / "vehicle.yaml").write_text(
        "vehicle:\n  ros__parameters:\n    camera_info: [/camera/camera_info, /rear/camera_info]\n"
        "    odom: /absent\n"
        "depth_completion: {ros__parameters: {scale: 0.25, encoding: 16UC1}}\n"
        "/rear/depth_completion: {ros__parameters: {scale: 0.125}}\n"
    )
    for flags, width in (((), 304), (("--camera-info-topic", "rear/camera_info"), 76)):
        assert replay(bag, "--config", config, *flags)[0] == 0
        image = read_outputs(tmp_path / "result")["/depth/image"][0]
        assert (image.width, image.encoding) == (width, "16UC1")
    assert "using /camera/camera_info alone" in capsys.readouterr().err


def test_what_is_skipped_is_counted_with_its_reason(replay, tmp_path):
    def cut():
        for time_ns, topic, cloud in bags.sweeps(2, 16, clock_ns=50_000_000):
            yield time_ns + 50_000_000, topic, dataclasses.replace(cloud, data=cloud.data[:99])

    status, metrics = replay(drive(tmp_path / "drive.mcap", 3, cut()), *QUICK)
    [skipped] = metrics["inputs"][0]["skipped"]
    assert (status, skipped["count"]) == (3, 2) and "has 99 bytes" in skipped["reason"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--max", "mae=3"), "a limit is like"),
        (("--compare", "scale=2"), "--compare takes"),
        (("--compare", "model=absent"), "absent"),
        (("--backend", "fpga"), "--board"),
        (("--truth", "/absent"), "--truth names a topic or a folder"),
        (("--labels", "absent.csv"), "cannot read"),
        (("--jobs", 0), "--jobs"),
    ],
)
def test_bad_flags_are_named(replay, tmp_path, capsys, flags, cause):
    assert replay(drive(tmp_path / "drive.mcap", 1), *flags) == (1, None)
    assert cause in capsys.readouterr().err
