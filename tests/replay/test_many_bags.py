import signal
import subprocess
import sys

import distributed
import pytest
import robot_bag as bags
from boards import until

QUICK = "--scale", "0.25", "--samples", "1"


@pytest.fixture
def inputs(tmp_path):
    paths = [tmp_path / f"{name}.mcap" for name in ("first", "junk", "last")]
    for path, count in zip(paths[::2], (2, 3), strict=True):
        bags.write_bag(path, bags.transforms(), bags.camera_infos(), bags.sweeps(count, 16))
    paths[1].write_bytes(b"not a bag, though long enough")
    return paths


def check(status, metrics, out):
    first, junk, last = metrics["inputs"]
    assert status == 3 and "is not a ROS 1 bag" in junk["error"]
    assert [each["depth"]["completed"] for each in (first, last)] == [2, 3]
    assert (out / "last/report.html").is_file() and (out / "report.html").is_file()


def test_a_bad_bag_stops_no_other_and_only_what_changed_runs_again(replay, inputs, tmp_path):
    out = tmp_path / "result"
    check(*replay(*inputs, *QUICK), out)
    outputs = [out / name / "outputs.mcap" for name in ("first", "last")]
    before = [path.stat().st_mtime_ns for path in outputs]
    inputs[2].touch()
    check(*replay(*inputs, *QUICK), out)
    assert [p.stat().st_mtime_ns == t for p, t in zip(outputs, before, strict=True)] == [
        True,
        False,
    ]


def test_a_dask_cluster_gives_the_same(replay, inputs, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        check(
            *replay(*inputs, *QUICK, "--scheduler", cluster.scheduler_address), tmp_path / "result"
        )
        assert cluster.scheduler.n_tasks == 3
    replay(inputs[2], *QUICK, out=tmp_path / "here")
    here, there = (tmp_path / each / "outputs.mcap" for each in ("here", "result/last"))
    assert here.read_bytes() == there.read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_half_done_and_resumes(
    replay, inputs, tmp_path, capsys, number
):
    long, out = tmp_path / "long.mcap", tmp_path / "result"
    bags.write_bag(long, bags.transforms(), bags.camera_infos(), bags.sweeps(150, 16))
    arguments = inputs[0], long, *QUICK, "--jobs", "1"
    command = sys.executable, "-m", "neuro_perception", "replay", *arguments, "--out", out
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        until(lambda: list(out.glob("long/.outputs*")))
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0 and list((out / "long").iterdir()) == []
    status, metrics = replay(*arguments)
    assert status == 0 and metrics["inputs"][1]["depth"]["completed"] == 150
    assert "first.mcap is already done" in capsys.readouterr().out
