"""Exported depth networks compute ours in ONNX Runtime, and the other peers do too."""

import numpy as np
import onnx
import pytest
import torch

from neuro_perception import Camera, DepthConfig
from neuro_perception.benchmark import peers
from neuro_perception.cli.main import main
from neuro_perception.depth.completion.model import NAMED_MODELS, load_depth_graph
from neuro_perception.depth.completion.view import View
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.export.onnx_graph import Form
from neuro_perception.export.real_layers import real_layers
from neuro_perception.runtime.model_file import checkpoint_path
from neuro_perception.runtime.native import Processor
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street
from neuro_perception.training.checkpoint import load_checkpoint
from neuro_perception.training.depthnet.network import DepthNet
from neuro_perception.training.torch_peer import torch_network

WIDTH, HEIGHT = 203, 91  # Odd at several levels.


def run(name):
    graph = load_depth_graph(name)
    view = View(Camera.pinhole(WIDTH, HEIGHT, 400, 400, 100, 20), DepthConfig())
    workspace, projection = (
        make_workspace(graph, (HEIGHT, WIDTH), Processor()),
        view.projection(LIDAR_TO_CAMERA),
    )
    workspace.complete(Street(0).sweep(0.0).points, projection, projection.epipole, view.gaps())
    workspace.session.run()
    given, outputs = workspace.session.inputs[graph.inputs[0]], workspace.session.outputs
    if name.startswith("depthnet"):
        # Their int8 layers saturate on this scene, and floats do not: the trained network judges.
        network = load_checkpoint(DepthNet(name), checkpoint_path(NAMED_MODELS[name]))
        padded = np.pad(given, ((1, 1), (1, 1), (0, 0)))[None] / np.float32(128)
        outputs = {
            port: values[0, :, :, None].detach().numpy() / graph.tensors[port].scale
            for port, values in zip(graph.outputs, network(torch.from_numpy(padded)), strict=True)
        }
    return graph, given, outputs


def assert_close(found, expected, what):
    """Rounding differs, so this compares with how much the output varies."""
    share = 0.15 if expected.dtype == np.int8 else 0.02
    assert np.sqrt(np.mean(np.square(found - expected))) < share * expected.std(), what


@pytest.mark.parametrize(
    ("shipped", "name", "flags"),
    [
        ("depth", "kitti-v1", []),
        ("depth-kitti", "", []),
        ("depth-kitti", "", ["--float"]),
        ("depth-kitti-pruned", "pruned", []),
        ("depthnet", "depthnet", []),
        ("depthnet-ds", "depthnet-ds", []),
    ],
)
def test_the_export_computes_our_network(tmp_path, shipped, name, flags):
    out = tmp_path / "out.onnx"
    assert (
        main(["export", shipped, "--out", str(out), "--size", str(WIDTH), str(HEIGHT), *flags]) == 0
    )
    onnx.checker.check_model(model := onnx.load(out), full_check=True)
    graph, given, ours = run(name)
    types = {entry.key: float(entry.value) for entry in model.metadata_props}
    assert bool(types) == (not flags and "features" in graph.inputs)
    session = peers.onnx_session(out.read_bytes(), 1)
    found = session.run(list(ours), {graph.inputs[0]: Form(bool(types)).encode(graph, given)})
    for (port, codes), values in zip(ours.items(), found, strict=True):
        real = (values - types.get(f"{port}_zero_point", 0.0)) * types.get(f"{port}_scale", 1.0)
        assert_close(real[0].transpose(1, 2, 0) / graph.tensors[port].scale, codes, port)


@pytest.mark.parametrize("name", ["", "depthnet", "depthnet-ds"])
def test_torch_and_the_float_peers_compute_our_network(name):
    graph, given, ours = run(name)
    form, expected = Form(int8=False), ours[graph.outputs[0]]
    network = torch_network(
        graph, real_layers(graph)[0], torch.from_numpy(form.encode(graph, given))
    )
    assert_close(form.decode(graph, network()[0].numpy()), expected, "torch")
    floats = [peer for peer in peers.load_peers(graph, given, 1) if peer.precision == "float32"]
    assert {peer.runtime.split()[0] for peer in floats} == {"ONNX", "OpenVINO", "ncnn"}
    for peer in floats:
        assert_close(peer.head, expected, (peer.runtime, peer.set_up))


def test_what_has_no_such_form_is_refused(tmp_path, capsys):
    assert main(["export", "depth", "--out", str(tmp_path / "a.nir")]) == 1
    assert main(["export", "depth", "--out", str(tmp_path / "a.onnx"), "--size", "0", "5"]) == 1
    assert "no NIR form" in capsys.readouterr().err and not list(tmp_path.iterdir())
