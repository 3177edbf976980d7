"""The benchmark compares like with like. No test here judges a time."""

import json
import subprocess
import sys

import numpy as np

from neuro_perception.benchmark import events, peers
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.rings import sort_into_rings
from neuro_perception.runtime.reference import evaluate
from neuro_perception.simulation.street import Street
from neuro_perception.training.examples import make_example
from neuro_perception.training.views import validation_crops

SIGNAL_AFTER_PEERS = """
import signal
import numpy as np
from neuro_perception.benchmark.peers import load_peers
from neuro_perception.depth.completion.model import load_depth_graph
graph = load_depth_graph()
features = np.zeros((33, 81, graph.tensors["features"].channels), np.int8)
loaded = list(load_peers(graph, features, 1))
while loaded:
    del loaded[0]
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("heard")
"""


def test_every_set_up_of_every_peer_computes_our_network():
    view = make_example(*next(validation_crops([sort_into_rings(Street().sweep(0.0))], 2)))
    graph, features = load_depth_graph(), view.features[0, 30:63, :81].numpy()
    ours = evaluate(graph, {"features": features})["head"]
    loaded = list(peers.load_peers(graph, features, threads=1))
    assert len(loaded) >= 12 and ours.std() > 5
    for peer in loaded:
        assert np.abs(peer.head - ours).mean() < 0.1 * ours.std(), peer


def test_ctrl_c_is_heard_after_the_peers_are_freed():
    done = subprocess.run(
        [sys.executable, "-c", SIGNAL_AFTER_PEERS], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stdout) == (0, "heard\n"), done.stderr


def test_the_json_names_the_fastest_of_all_peers_at_both_precisions(capsys):
    assert main(["bench", "depth", "--json", "--runs", "2", "--scale", "0.25"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {"network_ms", "pipeline_ms"} <= set(result) and result["points"] == 120_000
    assert result["fastest_peer_ms"] == min(peer["network_ms"] for peer in result["peers"])
    kinds = {(peer["runtime"].split()[0], peer["precision"]) for peer in result["peers"]}
    assert kinds >= {
        (name, p) for name in ("ONNX", "OpenVINO", "ncnn") for p in ("float32", "int8")
    }


def test_the_table_says_when_the_peers_are_missing(capsys, monkeypatch):
    monkeypatch.setattr(peers.importlib.util, "find_spec", lambda name: None)
    assert main(["bench", "depth", "--runs", "1"]) == 0
    assert "Not installed: onnx, onnxruntime, openvino, ncnn" in capsys.readouterr().out


def test_every_event_decoder_finds_the_same_number_of_events(capsys, monkeypatch):
    monkeypatch.setattr(events, "_SECONDS", 0.01)
    assert main(["bench", "events", "--json", "--runs", "1"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [row["count"] for row in result["decoders"]] == [result["events"]] * 5
    assert result["events"] / 2 < result["pipeline"]["count"] < result["events"]
    assert all(stage["ms"] > 0 for stage in result["stages"])
    assert main(["bench", "events", "--runs", "1"]) == 0
    assert "faery, file" in capsys.readouterr().out


def test_the_gesture_peers_give_our_answers(capsys, monkeypatch):
    monkeypatch.setattr("neuro_perception.cli.commands.bench.MAX_GESTURE_STEPS", 100)
    assert main(["bench", "gestures", "--json", "--runs", "1"]) == 0
    result = json.loads(capsys.readouterr().out)
    floating, integer, snntorch = (peer["same_answer"] for peer in result["peers"])
    assert integer == 1 and min(floating, snntorch) > 0.8
    assert 0.005 < result["firing_rate"] < 0.15


def test_each_stage_has_its_limit_and_the_multiplies_are_all_done(capsys, monkeypatch):
    monkeypatch.setattr(peers.importlib.util, "find_spec", lambda name: None)
    assert main(["bench", "depth", "--json", "--runs", "1", "--scale", "0.25"]) == 0
    stages = "project", "prepare", "network", "blend", "cloud"
    assert {f"{stage}_limit_ms" for stage in stages} <= set(json.loads(capsys.readouterr().out))
    graph = load_depth_graph("depthnet-ds")
    by_type = [graph.multiplies(256, 1216, dtype) for dtype in ("int8", "int16")]
    assert sum(by_type) == graph.multiplies(256, 1216) and min(by_type) > 0


def test_the_sparse_table_has_every_kind_of_layer(capsys):
    assert main(["bench", "sparse", "--runs", "1"]) == 0
    assert [len(line.split()) for line in capsys.readouterr().out.splitlines()[2:6]] == [
        15,
        15,
        15,
        14,
    ]


def test_what_cannot_be_timed_is_refused(capsys):
    assert main(["bench", "--runs", "0"]) == main(["bench", "--backend", "reference"]) == 1
    assert capsys.readouterr().err.count("error:") == 2
