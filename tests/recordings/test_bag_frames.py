import json
import tracemalloc

import numpy as np
import pytest
from bag_builder import CLOUD, PERIOD_NS, START_NS, TF, Builder, index_of, wall
from PIL import Image

from neuro_perception.cli.main import main
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.sensors.camera import Camera

CAMERA = Camera.pinhole(64, 48, 70, 70, 32, 24)


def offsets(found):
    return pytest.approx([frame.lidar_to_camera[0, 3] for frame in found], abs=1e-6)


def test_the_transform_leads_from_the_lidar_into_the_optical_frame(frames):
    (frame,) = frames(Builder().tf(0, x=0.5).info(0).cloud(0))
    np.testing.assert_allclose(frame.lidar_to_camera @ [10, 2, 1, 1], [-1.5, -1, 10, 1])


def test_tf_recorded_after_its_sweep_is_interpolated(frames):
    builder = Builder().info(0)
    for index in range(80):
        builder.cloud(index, stamp=index + 0.25).tf(index + 20, index, stamp=index, topic="/tf")
    # The last sweep is a little past the last transform, which holds.
    assert offsets(frames(builder)) == [*(np.arange(79) + 0.25), 79]


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "bare-zstd"])
def test_a_bag_written_topic_by_topic_is_read_in_order_of_time(frames, kind):
    builder, times = Builder(kind).info(0), range(0, 400, 20)
    for time in times:
        builder.tf(time, time, topic="/tf")
    for time in times:
        builder.cloud(time)
    assert offsets(frames(builder)) == list(times)


def test_calibration_recorded_last_serves_the_first_sweep(frames):
    found = frames(Builder().cloud(0).cloud(500).tf(900, 0.3).info(900))
    assert offsets(found) == [0.3, 0.3]


def test_calibration_that_changes_applies_from_then_on(frames, notes):
    builder = Builder().drive(2).cloud(2).info(2, focal=80).tf(2, 1.0).info(3, focal=0).cloud(3)
    found = frames(builder)
    assert [frame.camera.k[0] for frame in found] == [60, 60, 80, 80]
    assert offsets(found) == [0, 0, 1, 1]
    assert "changes" in notes.messages[0]
    assert "uncalibrated" in notes.messages[1]
    assert not notes.incomplete


@pytest.mark.parametrize("tf_delay", [-0.6, 0.4])
def test_time_that_jumps_back_forgets_the_earlier_transforms(frames, notes, tf_delay):
    builder = Builder().info(0)
    for time in range(40):
        lap, stamp = divmod(time, 20)
        builder.cloud(time, stamp=stamp + 0.5)
        builder.tf(time + tf_delay, 5.0 * lap, stamp=stamp + 0.3 * lap, topic="/tf")
    found = frames(builder)
    assert [index_of(frame.sweep) for frame in found] == list(range(40))
    assert offsets(found) == [0] * 20 + [5] * 20
    assert "time jumped back" in notes.messages[0]


def test_a_lidar_on_another_clock_is_named(frames):
    builder = Builder().info(0).tf(0, topic="/tf").cloud(0, stamp=370)
    assert "37.000 s after its newest transform; either" in str(frames(builder)[0])


def test_bad_messages_cost_only_themselves(frames, notes):
    builder = Builder().drive(1).cloud(1, cut=1).raw("/points", 2, CLOUD, b"\0\1\0\0junk")
    builder.raw("/tf_static", 2, TF, b"\0\1\0\0\xff").cloud(3, wall(3, 0)).cloud(4)
    first, short, junk, empty, last = frames(builder)
    assert (index_of(first.sweep), len(empty.sweep.points), index_of(last.sweep)) == (0, 0, 4)
    assert "its header needs 12,000" in str(short)
    assert "damaged" in str(junk)
    assert "/tf_static" in notes.messages[0]


def test_several_topics_of_a_type_need_a_choice(frames):
    builder = Builder().drive(1).cloud(5, topic="/rear").info(0, 90, topic="/right/camera_info")
    with pytest.raises(InputError, match="--points-topic: /points, /rear"):
        frames(builder)
    with pytest.raises(InputError, match="on /front; it has them on /points, /rear"):
        frames(builder, points_topic="/front")
    with pytest.raises(InputError, match="--camera-info-topic: /camera/camera_info, /right"):
        frames(builder, points_topic="rear")
    (frame,) = frames(builder, points_topic="rear", camera_info_topic="/right/camera_info")
    assert (index_of(frame.sweep), frame.camera.k[0]) == (5, 90)


def test_another_robots_tf_is_left_out(frames):
    builder = Builder().info(0).tf(0, 1.0, topic="/a/tf_static").tf(1, 2.0, topic="/b/tf_static")
    assert offsets(frames(builder.cloud(2, topic="/a/lidar/points"))) == [1]


def test_the_users_calibration_fills_in_for_the_bags(frames):
    with pytest.raises(InputError, match=r"no CameraInfo.*--camera"):
        frames(Builder().cloud(0))
    (frame,) = frames(Builder().cloud(0), camera=CAMERA, lidar_to_camera=np.eye(4))
    assert frame.camera == CAMERA
    assert "no transforms on /tf" in str(frames(Builder().info(0).cloud(0))[0])

    uncalibrated = Builder().tf(0, 0.2).info(0, focal=0).cloud(0)
    with pytest.raises(InputError, match="uncalibrated"):
        frames(uncalibrated)
    assert offsets(frames(uncalibrated, camera=CAMERA)) == [0.2]

    no_info = Builder().tf(0, 0.2).cloud(0)
    with pytest.raises(InputError, match="--camera-frame"):
        frames(no_info, camera=CAMERA)
    assert offsets(frames(no_info, camera=CAMERA, camera_frame="camera")) == [0.2]


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "bare-none"])
def test_sweeps_waiting_for_tf_do_not_pile_up(tmp_path, kind):
    builder, points = Builder(kind).info(0), wall(0, 8000)
    for step in range(150):
        builder.cloud(10 * step, points)
    recording = open_recording(builder.write(tmp_path), Choices(), Notes())
    tracemalloc.start()
    try:
        assert sum(isinstance(frame, InputError) for _, frame in recording.frames) == 150
        assert tracemalloc.get_traced_memory()[1] < 40 * points.nbytes
    finally:
        tracemalloc.stop()


def test_the_images_of_one_bag_are_not_replaced_by_anothers(tmp_path, capsys):
    first, second = (str(Builder().drive(n).write(tmp_path, f"bag{n}")) for n in (1, 2))
    out = "--out", str(tmp_path / "out")
    assert main(["depth", first, *out]) == main(["depth", first + "/", *out]) == 0
    assert main(["depth", second, *out]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(["depth", second, *out, "--overwrite"]) == 0


def test_the_command_turns_a_bag_into_images(tmp_path, capsys):
    path = Builder("mcap").drive(2).cloud(2, cut=8).drive(1, first=3).write(tmp_path)
    assert main(["depth", str(path), "--out", str(tmp_path / "out")]) == 3
    assert "skipped frame 0000000002: the cloud's data" in capsys.readouterr().err
    images = [np.asarray(Image.open(p)) for p in sorted(tmp_path.glob("out/depth/*"))]
    depths = [np.median(image[image > 0]) / 256 for image in images]
    assert depths == pytest.approx([10.0, 10.1, 10.3], abs=0.045)
    report = json.loads((tmp_path / "out/depth_run.json").read_text())
    assert report["frames"][3]["stamp_ns"] == START_NS + 3 * PERIOD_NS
