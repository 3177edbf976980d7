"""The README's path: `doctor` on a bag, then the nodes with the config that it wrote."""

import functools
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import robot_bag as bags
import sensor_streams as streams

from neuro_perception import Camera, read_lidar
from neuro_perception.cli.main import main
from neuro_perception.messages.results import TOPICS
from neuro_perception.nodes.common.publishers import message_class
from neuro_perception.simulation import street
from neuro_perception.vehicle.description import Vehicle
from neuro_perception.vehicle.plan import plan

ROOT = Path(__file__).resolve().parents[2]
CAMERA = street.CAMERA.resized(304, 88)
DEPTH = [topic for topic in TOPICS if topic.startswith("depth") and topic != "depth/overlay"]
EVENTS = [topic for topic in TOPICS if not topic.startswith("depth")]


@functools.cache
def swipe():
    return bags.gestures(["swipe_right"], [0.1], (128, 128))[0]


STREAMS = {
    "lidar": lambda: [bags.camera_infos(15, CAMERA), streams.clouds([sweep()] * 15)],
    "images": lambda: [streams.images([np.zeros((88, 304), np.uint8)] * 15)],
    "odometry": lambda: [streams.odometry(1.5)],
    "rear": lambda: [bags.camera_infos(15, CAMERA, "/rear/camera_info")],
    "events": lambda: [bags.packets(swipe())],
    "imu": lambda: [streams.imu(1.5)],
    "info": lambda: [
        bags.camera_infos(15, Camera.pinhole(128, 128, 99, 99, 64, 64), "/event_camera/camera_info")
    ],
}


@functools.cache
def sweep():
    return street.Street().sweep(0, 16).points


def outputs_of(harness, tmp_path, bag, topics):
    """The first message of each topic whose type is installed, once all have come."""
    config = tmp_path / "vehicle.yaml"
    assert main(["doctor", str(bag), "--out", str(config)]) == 0
    with config.open("a") as file:
        file.write("bag_player: {ros__parameters: {delay_s: 0, loop: true}}\n")
    kinds = {t: message_class(TOPICS.get(t) or TOPICS[t.partition("/")[2]]) for t in topics}
    heard, kinds = {}, {topic: kind for topic, kind in kinds.items() if kind}
    for topic, kind in kinds.items():
        harness.node.create_subscription(kind, topic, functools.partial(heard.setdefault, topic), 9)
    command = sys.executable, "-m", "neuro_perception", "run", "--config", str(config)
    process = harness.start([*command, f"namespace:={harness.namespace}", f"bag:={bag}"])
    try:
        harness.wait_for(lambda: heard.keys() == kinds.keys(), "every output")
    finally:
        assert not kinds.keys() - heard.keys(), process.log()
    assert process.stop() == 0
    assert "Traceback" not in process.log() and "starting it again" not in process.log()
    return heard


@pytest.mark.parametrize(
    "mix",
    [
        *("lidar", "lidar images", "lidar odometry", "lidar images odometry"),
        *("events", "events imu", "events info", "events imu info"),
        *("lidar events", "lidar rear"),
    ],
)
def test_every_output_arrives(harness, tmp_path, mix):
    parts = [stream for name in mix.split() for stream in STREAMS[name]()]
    bag = bags.write_bag(tmp_path / "drive.mcap", bags.transforms(), *parts)
    topics = DEPTH * ("lidar" in mix) + ["depth/overlay"] * ("images" in mix)
    if "rear" in mix:
        topics = [f"{camera}/{topic}" for camera in ("camera", "rear") for topic in topics]
    heard = outputs_of(harness, tmp_path, bag, topics + EVENTS * ("events" in mix))
    for topic in (topic for topic in heard if topic.endswith("depth/image")):
        assert np.isfinite(np.frombuffer(heard[topic].data, "f4")).mean() > 0.3
    if "events" in mix:
        assert heard["gesture/marker"].text


def test_every_output_arrives_for_real_sweeps(harness, tmp_path, real_data):
    frames = [frame for _, frame in read_lidar(real_data / "kitti-raw").frames] * 3
    first = frames[0]
    camera = Camera(**vars(first.camera) | {"frame_id": "optical"})
    bag = bags.write_bag(
        tmp_path / "kitti.mcap",
        bags.transforms([("optical", "lidar", first.lidar_to_camera)]),
        bags.camera_infos(len(frames), camera),
        streams.clouds(frame.sweep.points for frame in frames),
        streams.images(frame.image for frame in frames),
    )
    heard = outputs_of(harness, tmp_path, bag, [*DEPTH, "depth/overlay"])
    depth = np.frombuffer(heard["depth/image"].data, "f4").reshape(camera.height, camera.width)
    assert np.isfinite(depth[-150:]).mean() > 0.8 and 5 < np.nanmedian(depth) < 30
    assert heard["depth/obstacles"].width > 100


def test_the_getting_started_commands_run_as_written(harness, tmp_path, monkeypatch):
    """The packaging tests run `make`'s and pip's installs, colcon, and the launch files."""
    pages = (ROOT / name for name in ("README.md", "docs/own-bag.md"))
    blocks = [b for page in pages for b in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
    lines = "".join(blocks).replace(".venv/bin/", "").splitlines()
    parts = [stream for name in ("lidar", "events") for stream in STREAMS[name]()]
    bags.write_bag(tmp_path / "drive.mcap", bags.transforms(), *parts)
    monkeypatch.chdir(tmp_path)
    for program, *words in dict.fromkeys(tuple(shlex.split(line, True)) for line in lines):
        if program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "ros2":
            assert (ROOT / "launch" / words[2]).is_file()
            given = dict(word.split(":=") for word in words[3:])
            assert plan(Vehicle(Path(given.pop("config")), given | {"rviz": "false"}))
        else:
            command = sys.executable, "-m", program.replace("-", "_"), *words
            process = harness.start(["env", "-C", str(tmp_path), *command])
            assert process.process.wait(120) == 0, process.log()
            assert "nothing arrives" not in process.log()
    metrics = (tmp_path / "result/metrics.json").read_text()
    assert "mae_ratio" in metrics and "swipe_right" in metrics
