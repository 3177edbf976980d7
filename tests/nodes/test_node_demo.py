import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


def test_the_demo_draws_dense_depth_and_what_the_event_nodes_saw(tmp_path):
    demo = run(Path(sys.executable).with_name("neuro-perception"), "demo", "--out", tmp_path)
    assert demo.returncode == 0, demo.stderr
    assert str(tmp_path / "demo.png") in demo.stdout
    coloured = np.asarray(Image.open(tmp_path / "demo.png")).max(axis=2) > 100
    sparse, dense = np.hsplit(coloured[: len(coloured) // 2], 2)
    assert 0.02 < sparse.mean() < 0.2
    assert dense.mean() > 0.4
    assert "saw: wave; swipe_left; circle; a ball" in demo.stdout
    assert (np.asarray(Image.open(tmp_path / "events.png")) == (255, 0, 0)).all(axis=2).any()


def test_the_benchmarks_run():
    """Their exit status says whether a target was met, which is not for a shared machine."""
    latency, memory = (
        json.loads(run(sys.executable, BENCHMARKS / name, "--sweeps", "10").stdout)
        for name in ("node_latency.py", "node_memory.py")
    )
    assert latency["lost"] < latency["sweeps"] == 10
    assert memory["peak_mb"] >= max(memory["median_mb_by_tenth"]) - 1 > 0
